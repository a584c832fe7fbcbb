import pytest

from fleet.deploy.failures import Cause, Failure, backoff_seconds, classify


@pytest.mark.parametrize(
    "failure",
    [
        *(Failure("", code) for code in (-1, -9, -15, 124, 129, 137, 143, 255)),
        Failure("Timed out after 5 seconds.", timed_out=True),
        Failure("ssh: connect to host x port 22: No route to host", unreachable=True),
        Failure("rsync error: error in socket IO (code 10)", 10),
        Failure("Error response from daemon: received unexpected HTTP status: 503", 1),
        Failure("toomanyrequests: You have reached your pull rate limit", 1),
        Failure("write /var/lib/docker/x: no space left on device", 1),
        Failure("Cannot pause container 0a1b: OCI runtime pause failed: unable to freeze", 1),
        Failure("x", cause=Cause.QUARANTINED),
    ],
    ids=str,
)
def test_temporary(failure):
    assert classify(failure).temporary


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (Failure("x@y: Permission denied (publickey).", 255, unreachable=True), "authorized_keys"),
        (Failure("Host key verification failed.", 255, unreachable=True), "host key"),
        (Failure("manifest for x:1 not found: manifest unknown", 1), "does not exist"),
        (Failure("pull access denied for x, repository does not exist", 1), "credentials"),
        (
            Failure("permission denied while trying to connect to the Docker daemon", 1),
            "docker group",
        ),
        (Failure("a timeout in the text of a known cause", cause=Cause.BAD_INPUT), "known cause"),
        (Failure("something nobody has seen before", 1), "Mend the cause"),
        (Failure("", 2), "Exit code 2"),
        (Failure("the real cause\nWARNING: No swap limit\nWARNING: IPv4 is off", 2), "real cause"),
    ],
)
def test_terminal_with_what_to_do(failure, advice):
    verdict = classify(failure)

    assert not verdict.temporary
    assert advice in verdict.reason


def test_backoff_doubles_up_to_its_cap_with_jitter():
    for failures, most in ((0, 5), (1, 10), (2, 20), (6, 300), (10_000, 300)):
        waits = {backoff_seconds(failures) for _ in range(20)}
        assert len(waits) > 1
        assert all(0.75 * most <= wait <= most for wait in waits)
