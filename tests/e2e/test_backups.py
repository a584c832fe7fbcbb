import json
import subprocess
import time

import psutil
import pytest
from playwright.sync_api import expect

from fleet.backups import restic
from fleet.store import backups as stored
from jobs.actions import chats, marquees
from jobs.work import backups as backup_work
from lab.control_plane import GENIECTL
from lab.services.model import PREFIX
from lab.services.s3 import s3
from lab.shell import LabError, wait_for
from tests.support.geniectl import OtherPlane
from tests.support.host import LIGHT, PRIVATE_IMAGE, REGISTRY_LOGIN
from tests.support.records import API_KEY, USER, do, edit_agent, fresh, kinds, sql
from tests.support.volumes import AWKWARD, DEEP, LISTING, grow, in_workspace


def test_a_genie_outlives_its_marquee_with_every_file_and_its_conversation(fleet):
    lost = fleet.mq1
    chat = fleet.start(image="")
    fleet.ctl("ask", "reviewer", "The password is swordfish")
    fleet.inside(chat, "echo canary >~/.claude/.credentials.json")
    for script in (AWKWARD, DEEP):
        in_workspace(lost, chat.agent_id, script)
    before = in_workspace(lost, chat.agent_id, LISTING)

    assert "backup: done" in fleet.ctl("backup", "reviewer", "--on", "mq1", "--wait")

    assert fleet.answers(chat)
    password = fleet.ctl("control-plane", "backup-password")
    assert lost.sh("grep -rlFf - /home /tmp /etc /var/log || true", password) == ""
    with lost.cut_off():
        fleet.ctl("marquee", "remove", "mq1", "--confirm", "mq1")
    stored_bytes = b"".join(
        p.read_bytes() for p in (fleet.plane.home / "backups").rglob("*") if p.is_file()
    )
    assert b"swordfish" not in stored_bytes
    repository = restic.Repository(do(backup_work.store_of), str(chat.agent_id))
    archive = b"".join(repository.read(repository.find("").id))
    assert (b"swordfish" in archive, API_KEY[-20:].encode() in archive) == (True, False)

    fleet.ctl("restore", "reviewer", "--on", "mq2", "--wait")

    assert in_workspace(fleet.mq2, chat.agent_id, LISTING) == before
    assert fleet.mq2.stored(chat.agent_id, "home/.claude/.credentials.json") is None
    assert "never overwritten" in fleet.refused("restore", "reviewer", "--on", "mq2", "--wait")
    fleet.ctl("start", "reviewer", "--wait")
    assert fleet.ctl("ask", "reviewer", "What was it?") == f"{PREFIX} What was it?"
    assert "swordfish" in fleet.model.asked("What was it?").text
    assert "never overwritten" in fleet.refused("restore", "reviewer", "--on", "mq2")


def test_a_move_in_the_panel_keeps_the_source_and_a_purge_keeps_the_backups(fleet, page):
    source = fleet.start_with_note()
    fleet.quick_repository(source)
    page.goto(f"{fleet.plane.url}/genies/{source.id}")
    page.get_by_text("Move it to another Marquee…").click()
    page.get_by_role("button", name="Move").click()

    expect(page.locator("#state")).to_contain_text("A move is under way")
    expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()
    assert fleet.ctl("exec", "reviewer", "--on", "mq2", "--", "cat", "note") == "precious"
    assert (fresh(source).status, fleet.mq1.containers()) == ("stopped", [])
    back = ("move", "reviewer", "--from", "mq2", "--to", "mq1", "--wait")
    assert "never overwritten" in fleet.refused(*back)
    assert (len(fleet.mq2.containers()), fleet.mq1.stored(source.agent_id)) == (1, "precious")

    [backup] = do(stored.of_agent, source.agent_id)
    repository = restic.Repository(do(backup_work.store_of), str(source.agent_id))
    for remove in (False, True):
        assert len(repository.snapshots()) == 1
        page.goto(f"{fleet.plane.url}/genies/{source.id}")
        page.get_by_text("Purge this Genie…").click()
        expect(page.locator(".danger")).to_contain_text(backup.id[:8])
        page.get_by_label("Also remove these backups").set_checked(remove)
        page.get_by_label("Type reviewer").fill("reviewer")
        page.get_by_role("button", name="Purge this Genie").click()
        expect(page.get_by_text("Purged. Its data is deleted.")).to_be_visible()
    wait_for(lambda: not do(stored.of_agent, source.agent_id), "the removal")
    assert repository.snapshots() == []
    assert list((fleet.plane.home / f"backups/{source.agent_id}/data").glob("*/*")) == []


@pytest.mark.long
def test_a_move_to_a_marquee_that_lacks_the_image_is_refused_before_anything_stops(fleet, genie):
    source = genie
    fleet.quick_repository(source)
    move = ("move", "reviewer", "--from", "mq1", "--to", "mq2", "--wait")

    fleet.mq2.serve_private_image()
    sql("UPDATE agents SET image = %s", PRIVATE_IMAGE)
    assert "registry denied the image" in fleet.refused(*move)
    sql("UPDATE agents SET image = '', provider = 'cursor'")
    assert "lacks the image genie-runtime:cursor-latest" in fleet.refused(*move)

    assert (fresh(source), fleet.mq2.volumes()) == (source, [])
    sql("UPDATE agents SET image = %s, provider = 'claude-code'", PRIVATE_IMAGE)
    marquees.change(USER, fleet.marquee("mq2").id, {"registries": [REGISTRY_LOGIN]})
    assert "move: done" in fleet.ctl(*move)


@pytest.mark.long
def test_scheduled_backups_are_deduplicated_thinned_and_outlive_a_deleted_agent(fleet):
    chat = fleet.start_with_note()
    grow(fleet.mq1, chat.agent_id, 30)
    done = "SELECT snapshots[1] FROM copies WHERE state = 'done' ORDER BY created_at"

    edit_agent(chat, fields={"backup_hours": 0.0001, "backups_kept": 2})
    wait_for(lambda: len(sql(done)) >= 3, "three backups", 180)
    edit_agent(chat, fields={"backup_hours": 0})
    wait_for(lambda: not sql("SELECT FROM copies WHERE state = 'owed'"), "the last one")

    listed = json.loads(fleet.ctl("backups", "reviewer", "--json"))
    assert [(each["id"],) for each in listed[::-1]] == sql(done)[-2:]
    files = (fleet.plane.home / f"backups/{chat.agent_id}").rglob("*")
    assert 30 < sum(path.stat().st_size for path in files) / 2**20 < 45
    assert (fresh(chat).generation, "drift" in kinds(chat)) == (chat.generation, False)

    fleet.ctl("agent", "delete", "reviewer", "--confirm", "reviewer", "--wait")
    fleet.ctl("agent", "add", "heir", "--provider", "claude-code", "--image", LIGHT)
    fleet.ctl(
        "restore", "heir", "--on", "mq1", "--snapshot", listed[1]["snapshot"].upper(), "--wait"
    )
    assert fleet.mq1.stored(sql("SELECT id FROM agents")[0][0]) == "precious"


@pytest.mark.long
def test_a_control_plane_restored_from_yesterday_reaps_and_purges_nothing(fleet):
    old, doomed = fleet.start_with_note("old"), fleet.start_with_note("doomed", on="mq2")
    with fleet.mq2.without_ssh():
        chats.purge(USER, doomed.id, "doomed")
        fleet.ctl("control-plane", "backup", "--wait")
        fleet.when(doomed, lambda now: now.attempts)
        new = fleet.start_with_note("new")
        fleet.plane.stop()
    volumes = fleet.mq1.volumes()
    timers = {"reaper_seconds": 2, "backup_repository": fleet.plane.home / "backups"}
    plane = OtherPlane(fleet.lab.folder / "restored", timers)
    try:
        with pytest.raises(LabError, match="None of the encryption keys"):
            plane.ctl("control-plane", "restore")
        (plane.home / "keys").write_text((fleet.plane.home / "keys").read_text())
        plane.ctl("control-plane", "restore")
        with pytest.raises(LabError, match="not empty"):
            plane.ctl("control-plane", "restore")
        with plane:
            wait_for(lambda: new.project in plane.ctl("marquee", "ls"), "the reaper's look")
            wait_for(lambda: "Confirm it again" in plane.ctl("ls"), "the purge to be withdrawn")
            assert plane.ctl("exec", "old", "--", "cat", "note") == "precious"
            assert "reaped" not in plane.ctl("audit")
            assert fleet.mq2.stored(doomed.agent_id) == "precious"
    finally:
        fleet.plane.start()
    assert fleet.mq1.volumes() == volumes
    assert fleet.mq1.containers() == sorted(map(fleet.container, (old, new)))


@pytest.mark.long
def test_by_hand_a_genie_moves_and_a_move_that_fails_starts_the_source_again(fleet, operator):
    store = {"repository": str(operator.folder / "backups"), "password": "made-up"}
    (operator.folder / "backups.yml").write_text(json.dumps(store), "utf-8-sig")
    operator.add_host(fleet.mq2.machine)
    options = ("-e", f"genie_chat_backups_file={operator.folder}/backups.yml")
    options += ("-e", "genie_chat_from=mq1 genie_chat_to=mq2")
    operator.succeed("deploy", "--limit", "mq1")
    fleet.mq1.sh(
        f"docker exec {operator.target.container} sh -c 'echo precious >/data/workspace/note'"
    )

    (operator.folder / "backups").write_text("a file in the repository's way")
    assert "backup repository failed" in operator.play("move", *options).output
    (operator.folder / "backups").unlink()
    assert (fleet.mq1.containers(), fleet.mq2.containers()) == ([operator.target.container], [])

    operator.succeed("move", *options)
    assert (fleet.mq1.containers(), fleet.mq2.containers()) == ([], [operator.target.container])
    assert [host.stored(operator.genie["id"]) for host in (fleet.mq1, fleet.mq2)] == [
        "precious"
    ] * 2


def peak_megabytes(fleet, *command):
    """Of all the control plane's processes, while the command runs. Also what it printed."""
    peak, options = 0, {"env": fleet.plane.environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([GENIECTL, *command, "--wait"], **options) as process:
        while process.poll() is None:
            total = 0
            for part in psutil.Process(fleet.plane.process.pid).children(recursive=True):
                try:
                    total += part.memory_full_info().pss
                except psutil.NoSuchProcess:
                    continue
            peak = max(peak, total)
            time.sleep(0.2)
        said = process.stderr.read()
    assert process.returncode == 0, said
    return peak / 2**20, said


@pytest.mark.long
def test_a_gigabyte_moves_in_the_memory_that_a_tenth_takes(fleet):
    peaks = []
    for name, megabytes in (("small", 103), ("large", 1030)):
        chat = fleet.start(name)
        grow(fleet.mq1, chat.agent_id, megabytes)
        before = in_workspace(fleet.mq1, chat.agent_id, LISTING)

        peak, said = peak_megabytes(fleet, "move", name, "--to", "mq2")

        peaks.append(peak)
        assert in_workspace(fleet.mq2, chat.agent_id, LISTING) == before
    print(f"Peak PSS in MB: {peaks}")
    assert peaks[1] < 1.5 * peaks[0]
    assert all(said.count(doing) > 1 for doing in ("Backing up: ", "Restoring: ", "Verifying: "))


@pytest.mark.long
def test_backups_go_to_s3(fleet, tmp_path):
    with s3(tmp_path) as settings, fleet.with_settings(**settings):
        chat = fleet.start_with_note()
        fleet.ctl("move", "reviewer", "--to", "mq2", "--wait")
        fleet.ctl("control-plane", "backup", "--wait")

    assert fleet.mq2.stored(chat.agent_id) == "precious"
    assert {path.name for path in tmp_path.glob("bucket/genies/*")} == {
        str(chat.agent_id),
        "control-plane",
    }
    assert settings["backup_s3_secret"] not in str(sql("TABLE runs"))
