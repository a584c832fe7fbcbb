"""A backup goes only when its retention or its owner says so. These use the real restic."""

import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

import pytest

from fleet.backups import restic, retention
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError, ForbiddenError, UnconfirmedError
from fleet.store import backups as stored
from fleet.store import copies, transitions
from jobs.actions import agents, backups, chats, marquees
from jobs.actions.edits import Edit
from jobs.actions.people import sharing
from jobs.work import backups as backup_work
from lab.shell import wait_for
from tests.support import repositories
from tests.support.records import (
    USER,
    add_backup,
    add_user,
    do,
    fresh,
    running_chat,
    sql,
)
from tests.support.servers import serving

FILING = restic.Filing("mq1", "volume")


@pytest.fixture
def chat(marquee):
    return do(transitions.set_volume, running_chat(marquee), "volume")


@pytest.fixture
def repository(tmp_path):
    repositories.create(tmp_path / "agent", "x")
    return restic.Repository(restic.Store(repository=str(tmp_path), password="x"), "agent")


def snapshot(name, days_ago, volume="new", by_teammate=False):
    taken_at = datetime.now(UTC) - timedelta(days_ago)
    return restic.Snapshot(name, "mq1", taken_at, 0, volume, by_teammate=by_teammate)


def test_retention_counts_each_volume_and_the_teammates_backups_apart():
    others = [snapshot("lost", 9, "old"), snapshot("theirs", 8, by_teammate=True)]
    own = [snapshot("oldest", 3), snapshot("older", 2), snapshot("saved", 0)]

    assert [each.id for each in retention.pushed_out(others + own, own[-1], 2)] == ["oldest"]


def test_the_snapshot_that_was_just_saved_stays_although_another_clock_ran_ahead():
    ahead, saved = snapshot("ahead", -1), snapshot("saved", 0)

    assert retention.pushed_out([ahead, saved], saved, 1) == [ahead]


def test_only_the_owner_keeps_fewer_backups_and_is_told_which_go(chat):
    owner, mate = add_user("owner", "operator"), add_user("mate", "operator")
    sharing.share(USER, chat.agent_id, ["mate"], "owner")
    oldest, older, _newest = (add_backup(chat, days) for days in (3, 2, 1))
    of_a_lost_volume = add_backup(chat, 9, volume="lost")

    with pytest.raises(ForbiddenError):
        agents.change(mate.actor, chat.agent_id, Edit({"backups_kept": 2}, confirm="reviewer"))
    agents.change(owner.actor, chat.agent_id, Edit({"backups_kept": 3}))
    with pytest.raises(UnconfirmedError, match=f"DELETE these: {older[:8]}.*{oldest[:8]}") as told:
        agents.change(owner.actor, chat.agent_id, Edit({"backups_kept": 2}))

    assert of_a_lost_volume[:8] not in str(told.value)
    assert sql("SELECT backups_kept FROM agents") == [(3,)]
    confirmed = Edit({"backups_kept": 2}, confirm="reviewer")
    assert agents.change(owner.actor, chat.agent_id, confirmed).backups_kept == 2
    assert backups.back_up(mate.actor, chat.id).by_teammate


def test_a_purge_finds_the_backups_of_a_marquee_that_was_renamed(chat):
    backup = add_backup(chat, 1)
    marquees.change(USER, chat.marquee_id, {"name": "renamed"})

    chats.purge(USER, chat.id, "reviewer", with_backups=True)

    assert sql("SELECT snapshots FROM copies WHERE kind = 'forget'") == [([backup],)]
    assert do(stored.find, backup).marquee == "renamed"


def test_no_purge_or_deletion_cancels_a_backup(chat):
    backup = backups.back_up(USER, chat.id)

    with pytest.raises(FleetError, match="a backup of it is under way"):
        chats.purge(USER, chat.id, "reviewer")
    with pytest.raises(FleetError, match="a backup of it is under way"):
        agents.delete(USER, chat.agent_id, "reviewer")

    assert (do(copies.get, backup.id), fresh(chat)) == (backup, chat)


class Forbidding(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(403)

    def do_HEAD(self):
        self.send_error(403)

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("fault", ["403", "an unmounted disk"])
def test_a_repository_that_cannot_be_read_gives_its_error_and_changes_no_row(
    chat, configure, tmp_path, fault
):
    backup = add_backup(chat, 1)
    with serving(Forbidding) as server:
        where = f"s3:http://127.0.0.1:{server.port}/bucket" if fault == "403" else tmp_path
        configure(backup_repository=where, backup_s3_key_id="made-up", backup_s3_secret="made-up")
        removal = backups.remove(USER, [backup], "reviewer")

        backup_work.carry_out(str(removal.id), str(removal.repository_id))

        if fault == "403":
            with pytest.raises(FleetError, match="Access Denied"):
                restic.Repository(do(backup_work.store_of), str(chat.agent_id)).find("")
    now = do(copies.get, removal.id)
    assert now.state == "owed"
    assert ("Access Denied" if fault == "403" else "Is its disk mounted?") in now.detail
    assert sql("SELECT id FROM backups") == [(backup,)]


def test_backups_that_vanish_from_the_repository_are_put_on_record(chat):
    backup = add_backup(chat, 1)
    facts = restic.Stock([], removed=[]).facts()

    do(backup_work._record, backups.back_up(USER, chat.id), Outcome(result="ok", facts=facts))

    assert backup[:8] in str(sql("SELECT detail FROM events WHERE kind = 'backups-vanished'"))


def test_a_live_lock_stays_and_a_stale_one_goes(repository, tmp_path, configure):
    configure(repository_lock_seconds=0.1)
    saved = repository.save(FILING, [b"precious"], 7).saved
    command = [
        shutil.which("restic"),
        "--no-cache",
        f"--repo={tmp_path}/agent",
        "backup",
        "--stdin",
    ]

    with subprocess.Popen(command, env={"RESTIC_PASSWORD": "x"}, stdin=subprocess.PIPE) as other:
        locks = wait_for(lambda: list(tmp_path.glob("agent/locks/" + "?" * 64)), "its lock")
        with pytest.raises(FleetError, match="already locked"):
            repository.remove([saved])
        assert all(lock.exists() for lock in locks)
        other.kill()

    configure(repository_lock_seconds=60)
    assert repository.remove([saved]).snapshots == []


def test_a_stream_that_breaks_off_is_no_backup(repository):
    def breaking():
        yield b"half"
        raise OSError("cut")

    with pytest.raises(OSError, match="cut"):
        repository.save(FILING, breaking(), 7)
    assert repository.snapshots() == []
