"""Each of backup, restore and move is cut off in the middle of its stream."""

import contextlib
import time

import psutil
import pytest

from fleet.backups import restic
from fleet.errors import FleetError
from fleet.store import backups as stored
from fleet.store import chats as stored_chats
from fleet.store import copies
from jobs.actions import backups, chats
from jobs.queue import queues, redis_keys
from jobs.work import backups as backup_work
from lab.shell import run, wait_for
from tests.support.host import STATE
from tests.support.records import USER, do, fresh, kinds, sql
from tests.support.volumes import LISTING, grow, in_workspace

MEGABYTES = 48


@pytest.fixture
def source(fleet):
    chat = fleet.start_with_note()
    fleet.quick_repository(chat)
    grow(fleet.mq1, chat.agent_id, MEGABYTES)
    return chat


def in_the_middle(fleet, command):
    """Freezes restic once it has moved a part of the stream, and returns it."""

    def find():
        for process in psutil.Process(fleet.plane.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                moved = (
                    process.name() == "restic"
                    and command in process.cmdline()
                    and process.io_counters()
                )
                if (
                    moved
                    and (moved.read_chars if command == "backup" else moved.write_chars) > 3 << 20
                ):
                    process.suspend()
                    return process
        return None

    for _ in range(12_000):
        if process := find():
            return process
        time.sleep(0.005)
    raise AssertionError(f"restic never got into its {command}")


def kill_the_worker(fleet, copy, frozen):
    killed = []
    for process in fleet.playbook_processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "warm_client" in str(process.cmdline()) and "inspect" not in str(process.cmdline()):
                for each in process.parents()[:2][::-1]:
                    each.kill()
                    killed.append(each)
    with contextlib.suppress(psutil.NoSuchProcess):
        frozen.resume()
    assert killed, "The run was not found."


def cut_the_link(fleet, copy, frozen):
    with (fleet.mq1 if do(copies.get, copy.id).stage == "save" else fleet.mq2).cut_off():
        frozen.resume()
        wait_for(lambda: do(copies.get, copy.id).detail, "the attempt to fail")


def intact(fleet, source, host):
    return in_workspace(host, source.agent_id, LISTING) == in_workspace(
        fleet.mq1, source.agent_id, LISTING
    )


def request(fleet, source, kind):
    if kind == "backup":
        return backups.back_up(USER, source.id)
    if kind == "move":
        return backups.move(USER, source.id, fleet.marquee("mq2").id)
    fleet.finish(backups.back_up(USER, source.id))
    return backups.restore(USER, source.agent_id, fleet.marquee("mq2").id)


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "command", "fault"),
    [
        ("move", "backup", kill_the_worker),
        ("move", "dump", cut_the_link),
        ("move", "dump", kill_the_worker),
        ("move", "backup", cut_the_link),
        *(("backup", "backup", fault) for fault in (kill_the_worker, cut_the_link)),
        *(("restore", "dump", fault) for fault in (kill_the_worker, cut_the_link)),
    ],
)
def test_it_is_tried_again_and_loses_nothing(fleet, source, kind, command, fault):
    copy = request(fleet, source, kind)

    fault(fleet, copy, in_the_middle(fleet, command))

    assert (ended := fleet.finish(copy, 240)).state == "done", ended.detail
    assert ("interrupted",) in (results := sql("SELECT result FROM runs")) or (
        "temporary",
    ) in results
    [snapshot] = restic.Repository(do(backup_work.store_of), str(source.agent_id)).snapshots()
    assert snapshot.bytes > MEGABYTES << 20
    assert fleet.mq1.stored(source.agent_id) == "precious"
    assert kind == "backup" or intact(fleet, source, fleet.mq2)
    if kind == "move":
        fleet.until(do(stored_chats.get, copy.target_id), "running")
        assert (fresh(source).status, fleet.mq1.containers()) == ("stopped", [])
    else:
        wait_for(lambda: fleet.answers(source), "the source to answer")


def test_playguard_leaves_a_frozen_genie_alone_and_a_stop_wins_over_a_backup(fleet, source):
    copy = backups.back_up(USER, source.id)
    in_the_middle(fleet, "backup")

    fleet.guard(lambda: queues.redis().keys(redis_keys.last_look("*")), "a look at the host")

    assert fleet.mq1.inspect(fleet.container(source))["State"]["Paused"]
    assert (fresh(source), "repaired" in kinds(fleet.marquee())) == (source, False)
    fleet.stop(source)
    assert (do(copies.get, copy.id).state, do(stored.of_agent, source.agent_id)) == (
        "cancelled",
        [],
    )
    assert fleet.mq1.containers("name=genie-copy") == []


@pytest.mark.long
def test_a_full_repository_keeps_the_last_good_backup_and_the_genie_runs_again(fleet):
    source = fleet.start_with_note()
    folder = fleet.plane.home / f"backups/{source.agent_id}"
    folder.mkdir(parents=True)
    run("mount", "-t", "tmpfs", "-o", "size=8m", "small", folder)
    try:
        good = fleet.finish(backups.back_up(USER, source.id))
        grow(fleet.mq1, source.agent_id, MEGABYTES)

        for kind in ("backup", "move"):
            failed = fleet.finish(request(fleet, source, kind), 240)
            assert (failed.state, "no space left" in failed.detail) == ("failed", True), (
                failed.detail
            )
            fleet.until(source, "running")
            wait_for(lambda: fleet.answers(source), "the Genie to answer")

        assert sql("SELECT kind FROM incidents WHERE cleared_at IS NULL") == [("backup",)]
        assert [each.id for each in do(stored.of_agent, source.agent_id)] == good.snapshots
        fleet.ctl("restore", "reviewer", "--on", "mq2", "--wait")
        assert fleet.mq2.stored(source.agent_id) == "precious"
    finally:
        run("umount", "--lazy", folder)


@pytest.mark.long
def test_a_target_that_fills_up_stays_incomplete_until_a_retry_overwrites_it(fleet, source):
    copy = request(fleet, source, "move")
    frozen, target = in_the_middle(fleet, "dump"), do(stored_chats.get, copy.target_id)
    data = f"/var/lib/docker/volumes/genie-{source.agent_id}-data/_data"
    wait_for(lambda: fleet.mq2.sh(f"ls {data}/workspace/big 2>/dev/null || true"), "a part of it")
    # The disk is full from here on, for this attempt and for those that follow.
    fleet.mq2.sh(
        f"mount -t tmpfs -o size=1m small {data}; docker kill genie-copy-{source.agent_id}"
    )
    try:
        frozen.resume()
        failed = fleet.finish(copy)
    finally:
        fleet.mq2.sh(f"umount --lazy {data}")

    assert (failed.state, "disk is too full" in failed.detail) == ("failed", True), failed.detail
    fleet.until(source, "running")
    with pytest.raises(FleetError, match="unfinished restore"):
        chats.start(USER, source.agent_id, target.marquee_id)
    sql("UPDATE chats SET incomplete = false")  # as a database that is older than the restore
    refused = fleet.until(chats.start(USER, source.agent_id, target.marquee_id).chat, "error")
    assert "unfinished restore" in refused.detail
    fleet.stop(target)

    fleet.ctl("restore", "reviewer", "--on", "mq2", "--wait")
    assert intact(fleet, source, fleet.mq2)
    assert fleet.mq2.sh(f"ls {STATE}/incomplete") == ""
