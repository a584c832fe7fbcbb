import pytest

from fleet.deploy.failures import NOT_SENT, Cause, Failure, backoff_seconds, classify

# The old image store's words, and then Docker 29's, as its users report them.
BUSY = (
    "toomanyrequests: You have reached your pull rate limit",
    "error from registry: You have reached your unauthenticated pull rate limit",
    "error from registry: service unavailable",
    'failed to resolve reference "x:1": unexpected status from HEAD request to '
    "https://registry.test/v2/x/manifests/1: 503 Service Unavailable",
)


@pytest.mark.parametrize(
    "failure",
    [
        *(Failure("", code) for code in (-1, -9, -15, 124, 129, 137, 143, 255)),
        Failure("Timed out after 5 seconds.", timed_out=True),
        Failure("ssh: connect to host x port 22: No route to host", unreachable=True),
        Failure(f"{NOT_SENT} mkdir: cannot create directory", 1),
        Failure("Error response from daemon: received unexpected HTTP status: 503", 1),
        Failure("Error response from daemon: No such container: 2bcc", 1, starts_traefik=True),
        *(Failure(text, 1, pulls=True) for text in BUSY),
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
        (Failure("manifest for x:1 not found: manifest unknown", 1, pulls=True), "does not exist"),
        (
            Failure('failed to resolve reference "x:1": x:1: not found', 1, pulls=True),
            "does not exist",
        ),
        (Failure("sh: 1: exec: python3: not found", 127, pulls=True), "has no python3"),
        (Failure("bind: address already in use", 1, starts_traefik=True), "holds the HTTPS port"),
        (
            Failure("pull access denied for x, repository does not exist", 1, pulls=True),
            "credentials",
        ),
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


@pytest.mark.parametrize(
    "failure",
    [
        Failure("[Errno 13] Permission denied: '/home/deploy/.genie-fleet/locks'", 1),
        Failure("[Errno 13] Permission denied: '/home/deploy/.genie-fleet/locks'", 1, pulls=True),
        Failure("sh: 12: docker: not found", 127, pulls=True),
        Failure("tar: x: Cannot open: Permission denied (os error 13)", 2),
        Failure("cat: unauthorized.txt: 403 Forbidden; address already in use; rate limit", 1),
    ],
    ids=str,
)
def test_a_pattern_of_another_step_gives_no_advice(failure):
    assert classify(failure).reason == f"{failure.text}. Mend the cause, then retry."


def test_backoff_doubles_up_to_its_cap_with_jitter():
    for failures, most in ((0, 5), (1, 10), (2, 20), (6, 300), (10_000, 300)):
        waits = {backoff_seconds(failures) for _ in range(20)}
        assert len(waits) > 1
        assert all(0.75 * most <= wait <= most for wait in waits)
