"""Users, dying workers and a forgetful Redis, in the middle of a deploy."""

import contextlib
import json
import time
from pathlib import Path

import psutil
import pytest

from fleet.deploy.genie_file import volume_names
from fleet.deploy.outcome import DEPLOY_STEPS
from jobs.actions import chats
from jobs.queue import queues
from lab.shell import wait_for
from tests.support.marks import long
from tests.support.records import USER, edit_agent, fresh, kinds, runs_of


def command(fleet):
    """What the job started for its deploy."""
    for process in fleet.playbook_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "deploy.yml" in str(process.cmdline()):
                return process
    return None


def playbook(fleet):
    """The Ansible that runs for that command, and its folder."""
    with contextlib.suppress(AttributeError, KeyError, OSError, IndexError, psutil.NoSuchProcess):
        folder = Path(command(fleet).cwd())
        return psutil.Process(int((folder / "process").read_text().split()[0])).children()[
            0
        ], folder
    return None


def freeze_a_restart_at(fleet, chat, step):
    """A step can last a few milliseconds, so the playbook runs in slices shorter than that."""
    chats.restart(USER, chat.id)
    process, folder = wait_for(lambda: playbook(fleet), "the playbook")
    for _ in range(100_000):
        process.suspend()
        with contextlib.suppress(FileNotFoundError):
            reached = [
                each["name"] for each in json.loads((folder / "outcome.json").read_text())["steps"]
            ]
            if step in reached:
                return process, reached[-1] == step
        process.resume()
        time.sleep(0.002)
    raise AssertionError(f"The deploy never reached {step}")


def frozen_at(fleet, chat, step):
    while True:
        process, on_the_spot = freeze_a_restart_at(fleet, chat, step)
        if on_the_spot:
            return process
        process.resume()
        fleet.until(chat, "running")


@pytest.mark.parametrize("step", [s if s == "compose-up" else long(s) for s in DEPLOY_STEPS])
def test_the_user_wins_at_every_step_and_only_purge_loses_data(fleet, genie, step):
    chat, host = genie, fleet.mq1

    frozen_at(fleet, chat, step)
    fleet.stop(chat)

    assert kinds(chat)[-3:] == ["restart", "stop", "stopped"]
    assert (runs_of(chat)[-2].result, runs_of(chat)[-2].step) == ("cancelled", step)
    assert host.containers() == host.networks() == []
    assert host.volumes() == sorted(volume_names(chat.agent_id))
    assert host.stored(chat.agent_id) == "precious"

    frozen_at(fleet, chat, step)
    fleet.until(chats.purge(USER, chat.id, "reviewer"), "stopped")

    assert kinds(chat)[-3:] == ["restart", "purge", "purged"]
    assert host.containers() == host.networks() == host.volumes() == host.projects() == []


def test_a_stop_ends_a_slow_pull(fleet):
    with fleet.mq1.stalling_registry():
        chat = fleet.request_start(image="127.0.0.1:5001/slow:1")
        wait_for(lambda: fleet.mq1.pids("^docker .* pull"), "the pull")

        fleet.stop(chat)

        assert [run.result for run in runs_of(chat)] == ["cancelled", "ok"]
        wait_for(lambda: not fleet.mq1.pids("pull"), "the pull to end", 30)


def test_a_stop_waits_on_the_host_for_a_compose_up_that_outlived_its_playbook(fleet, genie):
    chat, host = genie, fleet.mq1
    # With its shim frozen, the old container cannot be stopped.
    shim = host.sh(f"ps -o ppid= -p {host.inspect(fleet.container(chat))['State']['Pid']}")
    host.sh(f"kill -STOP {shim}")
    try:
        chats.restart(USER, chat.id)
        [compose] = wait_for(lambda: host.pids("^docker compose .* up"), "compose up")
        chats.stop(USER, chat.id)
        wait_for(lambda: len(host.pids("^python3 -I")) == 2, "the stop to reach the host")
        assert host.pids("^docker (compose|network)") == [compose]
    finally:
        host.sh(f"kill -CONT {shim}")

    fleet.until(chat, "stopped")
    assert host.containers() == host.networks() == []


def test_a_killed_worker_is_taken_over_and_leaves_nothing_behind(fleet, genie):
    chat = genie
    with fleet.mq1.holding_the_lock(chat.agent_id):
        chats.restart(USER, chat.id)
        wait_for(lambda: fleet.mq1.pids("^python3 -I"), "the deploy to reach the host")
        job = command(fleet).parent()
        job.parent().kill()
        job.kill()

    fleet.until(chat, "running")

    assert [run.result for run in runs_of(chat)] == ["interrupted", "ok"]
    wait_for(fleet.is_idle, "the job to end")
    assert fleet.playbook_processes() == fleet.mq1.pids("^(python3|sh|docker|tar)") == []
    assert list(Path(fleet.plane.environment["TMPDIR"]).glob("genie-run-*")) == []
    assert fleet.inside(chat, "cat note") == "precious"


def test_a_killed_playbook_is_a_temporary_failure(fleet, genie):

    frozen_at(fleet, genie, "compose-up").kill()

    fleet.until(genie, "running")
    assert [run.result for run in runs_of(genie)][-2:] == ["temporary", "ok"]


def test_the_chat_converges_when_redis_is_flushed_in_the_middle_of_its_deploy(fleet, genie):
    first = frozen_at(fleet, genie, "compose-up")

    earlier = len(runs_of(genie))
    edit_agent(genie, env={"SEASON": "winter"})
    # Until a second job has taken the lock that the first one lost.
    wait_for(lambda: queues.redis().flushall() and len(runs_of(genie)) > earlier, "a second job")
    with contextlib.suppress(psutil.NoSuchProcess):
        first.resume()

    running = fleet.until(genie, "running")
    wait_for(lambda: not fleet.playbook_processes(), "the stale run to end")
    assert fresh(genie) == running
    assert fleet.mq1.containers() == [fleet.container(genie)]
    assert fleet.inside(genie, "echo $SEASON") == "winter"


@pytest.mark.long
def test_a_hundred_jobs_leave_no_process_network_or_volume(fleet):
    chat = fleet.start()

    for _ in range(50):
        fleet.until(chats.purge(USER, chat.id, "reviewer"), "stopped")
        assert fleet.mq1.networks() == fleet.mq1.volumes() == []
        fleet.start_again(chat)

    wait_for(fleet.is_idle, "the last job to end")
    assert fleet.playbook_processes() == []
    assert "retrying" not in kinds(chat)
