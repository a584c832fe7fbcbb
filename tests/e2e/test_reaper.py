import contextlib
import json
import uuid

import pytest

from fleet.deploy.genie_file import volume_names
from fleet.store.db import database_url
from jobs.actions import chats
from jobs.playguard import reaper
from lab.shell import run, wait_for
from tests.support.geniectl import OtherPlane
from tests.support.guard import Project
from tests.support.host import LIGHT, STATE
from tests.support.marks import long
from tests.support.records import API_KEY, USER, fresh, kinds, sql

STRANGER = """
services: {web: {image: "%s", volumes: ["posts:/posts"]}}
volumes: {posts: {}}
"""
# All or none at a time: taking them one by one can deadlock with the running control plane.
LOCK_EVERY_TABLE = """DO $$ BEGIN LOOP BEGIN
    EXECUTE (SELECT 'LOCK ' || string_agg(quote_ident(table_name), ',') || ' NOWAIT'
             FROM information_schema.tables WHERE table_schema = 'public');
    EXIT;
EXCEPTION WHEN lock_not_available THEN PERFORM pg_sleep(0.02); END; END LOOP; END $$"""


def everything(host):
    ids = host.sh("docker ps -aq --no-trunc")
    return sorted(ids.split()), host.networks(), host.volumes(), host.projects()


def stranger(host, project):
    host.sh(f"docker compose -p {project} -f - up -d", stdin=STRANGER % host.tiny_image())


@contextlib.contextmanager
def restored_afterwards(fleet, folder):
    """What happens in the block is lost, as when yesterday's dump is restored."""
    run("pg_dump", "--clean", "--file", folder / "dump.sql", database_url())
    yield
    run(
        "psql",
        "--single-transaction",
        "--set=ON_ERROR_STOP=1",
        f"--command={LOCK_EVERY_TABLE}",
        "--file",
        folder / "dump.sql",
        database_url(),
    )


def test_the_scheduled_reaper_removes_a_project_whose_row_was_deleted(fleet, genie):
    chat, host = genie, fleet.mq1

    sql("DELETE FROM chats WHERE id = %s", chat.id)
    sql("UPDATE duties SET began_at = NULL WHERE name = 'reaper'")

    wait_for(lambda: "reaped" in kinds(fleet.marquee()), "the reaper")
    assert host.containers() == host.networks() == host.volumes() == host.projects() == []


def of_a_second_control_plane(fleet, host):
    with fleet.lending(host), OtherPlane(fleet.lab.folder / "second", {}) as second:
        second.add_marquee(host.machine, fleet.lab.ssh_key)
        theirs = ("agent", "add", "theirs", "--provider", "claude-code", "--image", LIGHT)
        second.ctl(*theirs, "--api-key-stdin", stdin=API_KEY)
        second.ctl("start", "theirs", "--wait")
        assert json.loads(second.ctl("ls", "--json"))[0]["project"] == "genie-jafar"


def with_another_installations_labels(fleet, host):
    Project(host, slot=1, installation=str(uuid.uuid4())).fill()


@pytest.mark.parametrize(
    "theirs", [with_another_installations_labels, long(of_a_second_control_plane)]
)
def test_it_leaves_alone_what_is_stopped_foreign_hand_run_or_another_installations(
    fleet, operator, configure, theirs
):
    host = fleet.mq1
    stopped = fleet.stop(fleet.start_with_note())
    stranger(host, "genie-blog")
    host.sh(f"docker run --name finished {host.tiny_image()} curl")
    operator.succeed("deploy")
    theirs(fleet, host)
    before = everything(host)
    assert len(before[3]) == 3

    configure(prune_after_seconds=0.001)
    reaper.reap(str(stopped.marquee_id))
    reaper.maintain(str(stopped.marquee_id))

    assert everything(host) == before
    assert fleet.marquee().unknown_projects == []


@pytest.mark.long
def test_it_lists_and_leaves_a_project_that_is_newer_than_a_restored_dump(fleet, tmp_path):
    with restored_afterwards(fleet, tmp_path):
        chat = fleet.start_with_note()
    before = everything(fleet.mq1)

    reaper.reap(str(chat.marquee_id))

    assert sql("SELECT FROM chats") == []
    assert everything(fleet.mq1) == before
    assert "newer than the database, and are left alone: genie-aladdin" in fleet.ctl(
        "marquee", "ls"
    )


@pytest.mark.long
def test_it_keeps_volumes_that_the_same_agent_now_uses_under_another_slot(fleet, genie):
    old = genie
    sql("DELETE FROM chats WHERE id = %s", old.id)
    # Hidden from the start, which would otherwise retire it and take its slot.
    claim = f"{STATE}/projects/genie-aladdin/owner.json"
    fleet.mq1.sh(f"mv {claim} /tmp")
    new = fleet.stop(fleet.start_again(old))
    fleet.mq1.sh(f"mv /tmp/owner.json {claim}")
    assert new.project == "genie-jafar"

    reaper.reap(str(old.marquee_id))

    assert (fleet.mq1.containers(), fleet.mq1.projects()) == ([], ["genie-jafar"])
    assert fleet.mq1.volumes() == sorted(volume_names(old.agent_id))
    assert fleet.inside(fleet.start_again(new), "cat note") == "precious"


def test_a_new_chat_moves_past_a_strangers_project_of_its_name(fleet):
    stranger(fleet.mq1, "genie-aladdin")
    before = everything(fleet.mq1)

    chat = fleet.start()
    assert chat.project == "genie-jafar"
    fleet.until(chats.purge(USER, chat.id, "reviewer"), "stopped")

    assert everything(fleet.mq1) == before


def test_a_restored_database_catches_up_with_the_host(fleet, genie, tmp_path):
    with restored_afterwards(fleet, tmp_path):
        fleet.start_again(fleet.stop(genie))

    fleet.stop(genie)

    assert "caught-up" in kinds(genie)
    assert (fleet.mq1.containers(), fleet.mq1.stored(genie.agent_id)) == ([], "precious")


@pytest.mark.long
def test_a_purge_that_comes_back_with_a_restored_database_needs_confirming_again(
    fleet, genie, tmp_path
):
    with fleet.mq1.without_ssh():
        fleet.when(chats.purge(USER, genie.id, "reviewer"), lambda now: now.attempts)
        sql("UPDATE chats SET next_try_at = now() + interval '1 hour'")
        wait_for(fleet.is_idle, "the attempt to end")
        with restored_afterwards(fleet, tmp_path):
            pass

    sql("UPDATE chats SET next_try_at = NULL")

    fleet.until(genie, "stopped")
    assert "Confirm it again" in fresh(genie).summary
    assert fleet.mq1.stored(genie.agent_id) == "precious"
