"""Each cause is provoked for real, for a job.

A hand run uses the same classifier. `make test` checks that for one cause of each class, and
`make test-long` for all of them.
"""

import contextlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.agents.config import Registry
from fleet.store import overview
from jobs.actions import agents, chats, marquees
from jobs.actions.edits import Edit, MountedFile
from lab.shell import run, wait_for
from tests.support.host import LIGHT, PRIVATE_IMAGE, REGISTRY, REGISTRY_LOGIN, STATE
from tests.support.marks import long
from tests.support.records import USER, add_agent, do, fresh, kinds, runs_of, sql

STALLING_IMAGE = "127.0.0.1:5001/slow:1"


class Both:
    """One Genie for a job and, with `by_hand`, one for a hand run, deployed side by side."""

    def __init__(self, fleet, operator, by_hand):
        self.by_hand, self.count = by_hand, 2 if by_hand else 1
        self.fleet, self.operator, self.host = fleet, operator, fleet.mq1
        self.agent = add_agent(image=LIGHT)
        self.agent_ids = (self.agent.id, operator.genie["id"])
        self.marquee_id = fleet.marquee().id
        # The row comes first, with no work owed, so that a test can know its container's name.
        chat_id = uuid.uuid4()
        sql(
            """INSERT INTO chats (id, agent_id, marquee_id, slot, project, sealed_password,
                                  status, wanted, applied_generation)
               SELECT %s, %s, %s, 0, 'genie-aladdin', sealed_session_key, 'stopped', 'stop', 1
               FROM installation""",
            *(chat_id, self.agent.id, self.marquee_id),
        )
        genie = do(overview.get, chat_id)
        self.chat = genie.chat
        self.containers = (genie.target.container, operator.target.container)

    def use_image(self, image):
        agents.change(USER, self.agent.id, Edit({"image": image}))
        self.operator.genie["image"] = image

    def mount(self, url):
        agents.change(USER, self.agent.id, Edit(files=[MountedFile(name="guide", url=url)]))
        self.operator.genie["files"] = [{"name": "guide", "url": url}]

    def log_in(self, **login):
        marquees.change(USER, self.marquee_id, {}, Registry(**REGISTRY_LOGIN | login))
        self.operator.genie["registries"] = [REGISTRY_LOGIN | login]

    def deploy(self, meanwhile=None):
        # As a start does, but past the action's own early refusals.
        sql("UPDATE chats SET wanted = 'run', status = 'pending', generation = generation + 1")
        with ThreadPoolExecutor() as pool:
            by_hand = self.by_hand and pool.submit(self.operator.play, "deploy")
            if meanwhile:
                meanwhile()
            return self.fleet.first_result(self.chat), by_hand and by_hand.result()

    def expect(self, result, step, reason, meanwhile=None):
        job, hand = self.deploy(meanwhile)
        for outcome in (job, hand.outcome) if hand else (job,):
            assert (outcome.result, outcome.step) == (result, step), outcome.reason
            assert reason in outcome.reason
        if hand:
            assert (hand.exit_code == 0) == (result == "ok")
            assert hand.output.splitlines()[-1].startswith(f"OUTCOME {result}")
        consequence = {"ok": "running", "temporary": "retrying", "terminal": "error"}[result]
        assert consequence in kinds(self.chat)

    def signal_both(self, pattern, signal):
        def send():
            wait_for(lambda: len(self.host.pids(pattern)) == self.count, pattern)
            self.host.sh(f"kill -{signal} {' '.join(self.host.pids(pattern))}")

        return send

    @contextlib.contextmanager
    def stuck_at_the_host_lock(self):
        first, second = map(self.host.holding_the_lock, self.agent_ids)
        with first, second:
            yield


@pytest.fixture(params=[pytest.param(False, id="job"), long(True, id="job and hand run")])
def both(fleet, operator, request):
    return Both(fleet, operator, by_hand=request.param)


always_by_hand_too = pytest.mark.parametrize("both", [True], indirect=True)


# Temporary


@always_by_hand_too
def test_ssh_that_is_refused(both):
    with both.host.without_ssh():
        both.expect("temporary", "gate", "cannot be reached over SSH")

    both.fleet.until(both.chat, "running")


def test_ssh_that_drops_in_the_middle_of_a_task(both):
    def drop():
        wait_for(lambda: len(both.host.pids("^python3 -I")) == both.count, "the wait for the lock")
        both.host.sh(f"kill -KILL {' '.join(both.host.pids('^sshd-session'))}")

    with both.stuck_at_the_host_lock():
        both.expect("temporary", "gate", "cannot be reached over SSH", drop)


@pytest.mark.parametrize(("signal", "code"), [("KILL", 137), long("TERM", 143)])
def test_a_docker_command_that_is_killed(both, signal, code):
    both.use_image(STALLING_IMAGE)

    with both.host.stalling_registry():
        kill = both.signal_both("^docker --config .* pull", signal)
        both.expect("temporary", "compose-up", f"exit code {code}", kill)


def test_a_script_that_is_ended_by_a_signal(both):
    both.use_image(STALLING_IMAGE)

    with both.host.stalling_registry():
        kill = both.signal_both("^sh -euc .*pull --quiet", "HUP")
        both.expect("temporary", "compose-up", "exit code -1", kill)


@pytest.mark.long
def test_an_attempt_that_reaches_its_limit_leaves_nothing_running(both):
    both.use_image(STALLING_IMAGE)
    both.operator.environment["GENIE_DEPLOY_SECONDS"] = "20"

    with both.fleet.with_settings(
        deploy_seconds=20, backoff_first_seconds=600, backoff_cap_seconds=600
    ):
        with both.host.stalling_registry():
            both.expect("temporary", "compose-up", "ran out of time")
            assert both.host.pids("pull") == []
        wait_for(lambda: not both.fleet.playbook_processes(), "Ansible and ssh to end", 30)


def test_a_stale_container_with_the_name_is_cleaned_up_once(both):
    for name in both.containers:
        both.host.sh(f"docker create --name {name} {LIGHT}")

    both.expect("ok", "health-wait", "")


def test_a_name_conflict_that_survives_its_cleanup(both):
    squatters = [both.host.sh(f"docker create --name {name} {LIGHT}") for name in both.containers]
    # An immutable file cannot be deleted, so Docker cannot remove these containers.
    pins = " ".join(f"/var/lib/docker/containers/{squatter}/pin" for squatter in squatters)
    both.host.sh(f"touch {pins}; chattr +i {pins}")
    try:
        both.expect("temporary", "compose-up", "outlived its cleanup")
    finally:
        both.host.sh(f"chattr -i {pins}")

    both.fleet.until(both.chat, "running")


def test_a_download_that_fails(both, web):
    web.pages["/guide"] = 503
    both.mount(f"{web.url}/guide")

    both.expect("temporary", "stage-files", "Could not download guide: HTTP 503")

    waiting = fresh(both.chat)
    assert (waiting.status, waiting.recovery_action) == ("pending", "redeploy")
    assert waiting.attempts and waiting.next_try_at
    web.pages["/guide"] = b"at last"
    assert both.fleet.inside(both.fleet.until(both.chat, "running"), "cat guide") == "at last"


def test_a_registry_that_is_down(both):
    both.use_image(STALLING_IMAGE)

    both.expect("temporary", "compose-up", "connection refused")


@pytest.mark.long
def test_a_docker_that_is_down(both):
    with both.host.without_docker():
        both.expect("temporary", "gate", "Cannot connect to the Docker daemon")

    both.fleet.until(both.chat, "running", guarded=True)


def test_a_traefik_that_is_down_is_then_repaired(both):
    both.host.sh("docker stop genie-traefik")
    if both.by_hand:  # first, since the job's failure has Traefik repaired
        by_hand = both.operator.play("deploy").outcome
        assert (by_hand.result, by_hand.step) == ("temporary", "traefik-join")
        both.by_hand = False

    both.expect("temporary", "traefik-join", "Traefik is not running")

    both.fleet.until(both.chat, "running")


def test_a_container_that_exits_at_once_shows_its_last_lines(both):
    both.use_image(both.host.tiny_image("stillborn", "LIFE=0"))

    both.expect("temporary", "health-wait", "exited soon after it started")

    assert "the lamp ran out of oil" in fresh(both.chat).log_tail


def test_a_quarantined_marquee(both):
    sql("UPDATE marquees SET status = 'quarantined' WHERE name = 'mq1'")
    both.operator.host["marquee_status"] = "quarantined"

    both.expect("temporary", "gate", "quarantined")


@pytest.mark.long
def test_a_disk_that_is_nearly_full(both):
    free_mb = int(both.host.sh("df -Pm /var/lib/docker | awk 'NR == 2 {print $4}'"))
    both.operator.environment["GENIE_MIN_FREE_DISK_MB"] = str(2 * free_mb)

    with both.fleet.with_settings(min_free_disk_mb=2 * free_mb):
        both.expect("temporary", "gate", "disk is nearly full")
        assert both.host.volumes() == []


# Terminal


@always_by_hand_too
def test_an_unusable_agent(both):
    sql("UPDATE agents SET expires_at = now()")
    both.operator.genie["api_key"] = ""

    both.expect("terminal", "gate", "is not authenticated")

    assert both.host.projects() == []


def test_a_rejected_ssh_key(both, tmp_path):
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "other")
    marquees.change(USER, both.marquee_id, {"ssh_key": (tmp_path / "other").read_text()})
    both.operator.host["ansible_ssh_private_key_file"] = str(tmp_path / "other")

    both.expect("terminal", "gate", "rejected the SSH key")


def test_a_changed_host_key(both):
    other = both.fleet.mq2.machine.host_key
    marquees.change(USER, both.marquee_id, {"host_key": other})
    (both.operator.folder / "known_hosts").write_text(f"{both.host.machine.address} {other}\n")

    both.expect("terminal", "gate", "host key is not the trusted one")


def test_a_402_is_not_retried_until_funding_returns(both, web):
    web.pages["/bill"] = 402
    marquees.change(USER, both.marquee_id, {"funding_url": f"{web.url}/bill"})
    both.operator.host["marquee_funding_url"] = f"{web.url}/bill"

    both.expect("terminal", "gate", "not funded (402)")

    web.pages["/bill"] = 500
    both.fleet.sweeps(4)
    assert (fresh(both.chat).status, len(runs_of(both.chat))) == ("error", 1)
    web.pages["/bill"] = b"paid"
    both.fleet.until(both.chat, "running", guarded=True)


def test_no_root_domain(both):
    sql("UPDATE marquees SET root_domain = '' WHERE name = 'mq1'")
    del both.operator.host["marquee_root_domain"]

    both.expect("terminal", "gate", "no root domain")


def test_an_image_that_does_not_exist(both):
    both.host.serve_private_image()
    both.log_in()
    both.use_image(f"{REGISTRY}/private/genie:absent")

    both.expect("terminal", "compose-up", "The image does not exist")

    assert "private/genie:absent" in fresh(both.chat).detail


def test_a_private_registry_refuses_a_wrong_password_and_serves_the_right_one(both):
    both.host.serve_private_image()
    both.use_image(PRIVATE_IMAGE)
    both.log_in(password="wrong-password")

    both.expect("terminal", "compose-up", "The registry denied the image")

    both.log_in()
    chat = both.fleet.until(both.chat, "running")
    assert chat.image_digest.startswith(f"{REGISTRY}/private/genie@sha256:")
    if both.by_hand:
        both.host.sh(f"docker rmi --force {PRIVATE_IMAGE}")
        both.operator.succeed("deploy")
    assert both.host.sh("ls /home/deploy/.docker/config.json 2>/dev/null || true") == ""
    assert (
        both.host.sh(f"stat -c %a {STATE}/projects/{chat.project}/deploys/*/docker/config.json")
        == "600"
    )


def test_a_genie_that_answers_without_a_password_is_not_left_routed(both):
    both.use_image(both.host.tiny_image("open", "OPEN_API=1"))

    both.expect("terminal", "health-wait", "without a password")

    assert both.host.containers() == []


def test_an_unknown_failure_is_terminal_until_the_user_retries(both):
    both.host.sh(f"docker network create --subnet $(cat {STATE}/edge/subnets | cut -d/ -f1)/28 a")
    both.operator.genie["slot"] = 1
    base = both.host.sh(f"cut -d. -f1-3 {STATE}/edge/subnets")
    both.host.sh(f"docker network create --subnet {base}.16/28 b")

    both.expect("terminal", "compose-up", "Pool overlaps")

    both.host.sh("docker network rm a b")
    both.fleet.sweeps(2)
    assert (fresh(both.chat).status, len(runs_of(both.chat))) == ("error", 1)
    both.fleet.until(chats.start(USER, both.agent.id).chat, "running")
