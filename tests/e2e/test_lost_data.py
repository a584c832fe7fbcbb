"""A missing volume is an incident, and never a fresh start."""

import json

import pytest
from playwright.sync_api import expect

from fleet.backups import restic
from fleet.deploy.genie_file import volume_names
from jobs.playguard import reaper
from jobs.work import backups as backup_work
from lab.shell import wait_for
from tests.support.host import STATE
from tests.support.records import do, fresh, sql


def incidents():
    return [kind for (kind,) in sql("SELECT kind FROM incidents WHERE cleared_at IS NULL")]


def back_up(fleet):
    return json.loads(fleet.ctl("backup", "reviewer", "--wait", "--json"))["snapshots"][0]


def snapshots(chat):
    repository = restic.Repository(do(backup_work.store_of), str(chat.agent_id))
    return [each.id for each in repository.snapshots()]


def test_a_pruned_volume_starts_nothing_and_a_new_one_pushes_out_none_of_its_backups(fleet, page):
    chat, host = fleet.start_with_note(backups_kept=1), fleet.mq1
    fleet.quick_repository(chat)
    good = back_up(fleet)
    fleet.stop(chat)
    host.sh("docker volume prune --all --force")

    assert "data volume is gone" in fleet.refused("start", "reviewer", "--wait")
    assert host.containers() == host.volumes() == []
    fleet.guard(lambda: incidents() == ["data-missing"], "the incident")
    assert "data volume is gone" in fleet.refused("backup", "reviewer")
    assert "type the Agent's name" in fleet.refused("start", "reviewer", "--empty")

    page.goto(f"{fleet.plane.url}/genies/{chat.id}")
    page.locator("summary", has_text="Start without that data").click()
    page.locator("#confirm-empty").press_sequentially("reviewer", delay=200)  # as the page polls
    page.get_by_role("button", name="Start without that data").click()
    expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()
    fleet.guard(lambda: incidents() == [], "the incident to clear")
    _, of_the_new_volume = back_up(fleet), back_up(fleet)
    assert snapshots(chat) == [good, of_the_new_volume]

    # The confirmation was for that once. A survey notices the next loss before any start does.
    fleet.stop(chat)
    host.sh("docker volume prune --all --force")
    reaper.reap(str(chat.marquee_id))
    expect(page.get_by_text("Its data is missing")).to_be_visible()
    page.get_by_label("Backup to restore").select_option(good)
    page.get_by_role("button", name="Restore it here").click()
    fleet.when(chat, lambda now: not now.data_problem and not now.incomplete)
    wait_for(lambda: not sql("SELECT FROM copies WHERE state = 'owed'"), "the restore")
    assert fleet.inside(fleet.start_again(chat), "cat note") == "precious"


@pytest.mark.long
def test_a_host_that_is_rebuilt_under_its_old_name_gets_a_restore_and_no_empty_genie(fleet):
    with fleet.spare() as host:
        fleet.add_spare()
        chat = fleet.start_with_note(on="spare", image=host.light_image())
        good = back_up(fleet)

        fleet.rebuild(host)

        assert "data volume is gone" in fleet.until(chat, "error").summary
        wait_for(lambda: "data-missing" in incidents(), "the incident")
        # Also if the Marquee is removed and added again, which makes a new chat.
        fleet.ctl("marquee", "remove", "spare", "--confirm", "spare")
        fleet.add_spare()
        assert "data volume is gone" in fleet.refused(
            "start", "reviewer", "--on", "spare", "--wait"
        )
        assert host.volumes() == []

        fleet.ctl("restore", "reviewer", "--on", "spare", "--wait")
        fleet.ctl("start", "reviewer", "--wait")
        assert fleet.ctl("exec", "reviewer", "--", "cat", "note") == "precious"
        assert snapshots(chat) == [good]


def test_a_replaced_volume_is_neither_used_nor_backed_up_nor_purged_unasked(fleet, genie):
    chat, host = fleet.stop(genie), fleet.mq1
    fleet.quick_repository(chat)
    data = volume_names(chat.agent_id)[0]
    host.sh(f"docker volume rm {data}; docker volume create {data}; rm {STATE}/volumes/*")
    purge = ("purge", "reviewer", "--confirm", "reviewer", "--wait")

    for command in (("backup", "reviewer", "--wait"), purge, ("start", "reviewer", "--wait")):
        sql("UPDATE chats SET data_problem = ''")
        assert "not the one that it had" in fleet.refused(*command)

    assert (data in host.volumes(), snapshots(chat)) == (True, [])
    fleet.ctl(*purge)
    assert (host.volumes(), fresh(chat).summary) == ([], "")


@pytest.mark.long
def test_by_hand_a_missing_volume_takes_a_confirmation_too(fleet, operator):
    operator.succeed("deploy")
    fleet.mq1.sh(f"docker rm --force {operator.target.container}; docker volume prune -af")
    empty = {"genie_chat_start_empty": True}

    assert operator.play("deploy").outcome.cause == "data-missing"
    assert "genie_chat_confirm" in operator.play("deploy", "-e", json.dumps(empty)).outcome.reason
    assert fleet.mq1.volumes() == []
    operator.succeed("deploy", "-e", json.dumps(empty | {"genie_chat_confirm": "by hand"}))


@pytest.mark.long
def test_what_a_removed_marquee_left_is_told_of_and_can_be_stopped_and_purged(fleet, page):
    deleted, kept = (fleet.start_with_note(name) for name in ("deleted", "kept"))
    host, containers = fleet.mq1, [fleet.container(each) for each in (deleted, kept)]
    fleet.ctl("marquee", "remove", "mq1", "--confirm", "mq1")
    page.goto(f"{fleet.plane.url}/agents/{deleted.agent_id}")
    expect(page.locator(".danger")).to_contain_text("stays on the removed Marquee mq1")
    fleet.plane.add_marquee(host.machine, fleet.lab.ssh_key)
    wait_for(lambda: kept.project in fleet.ctl("marquee", "leftovers", "mq1"), "a survey")

    done = fleet.run("agent", "delete", "deleted", "--confirm", "deleted", "--wait")

    assert f"{deleted.project} is left over on mq1, with its data" in done.stderr
    wait_for(lambda: host.containers() == containers[1:], "its key to leave the host")
    fleet.ctl("marquee", "stop-leftover", "mq1", kept.project, "--wait")
    assert host.containers() == []
    assert [host.stored(each.agent_id) for each in (deleted, kept)] == ["precious"] * 2

    purge = ("marquee", "purge-leftover", "mq1", kept.project, "--wait", "--confirm")
    assert "type its name: kept" in fleet.refused(*purge, "deleted")
    page.goto(f"{fleet.plane.url}/marquees/{fleet.marquee().id}")
    page.get_by_text(f"Purge {deleted.project}…").click()
    page.get_by_label("Type deleted").fill("deleted")
    page.get_by_role("button", name=f"Purge {deleted.project}").click()
    expect(page.locator("#leftovers")).not_to_contain_text(deleted.project)
    assert host.volumes() == sorted(volume_names(kept.agent_id))
    fleet.ctl(*purge, "kept")
    assert host.volumes() == host.projects() == []
    assert fleet.marquee().warnings == []
