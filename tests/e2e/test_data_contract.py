"""Stop is not delete. Each test looks at the real containers, networks and volumes."""

import json

import pytest

from fleet.deploy.genie_file import volume_names
from fleet.errors import FleetError
from jobs.actions import agents, availability, chats
from jobs.playguard import reaper
from lab.shell import wait_for
from tests.support.host import STATE
from tests.support.records import API_KEY, USER, edit_agent, fresh, kinds, sql
from tests.support.volumes import in_workspace


def volumes(chat):
    return sorted(volume_names(chat.agent_id))


def test_stop_removes_the_container_and_network_and_keeps_volumes_row_and_slot(fleet):
    chat = fleet.start_with_note()

    stopped = fleet.stop(chat)

    assert (fleet.mq1.containers(), fleet.mq1.networks()) == ([], [])
    assert fleet.mq1.volumes() == volumes(chat)
    assert fleet.mq1.stored(chat.agent_id) == "precious"
    assert stopped.slot == chat.slot
    assert fleet.mq1.sh(f"ls {STATE}/projects/{chat.project}") == "owner.json"


def test_restart_reuses_the_volumes_even_after_a_rename(fleet):
    chat = fleet.start_with_note()
    fleet.inside(chat, "echo npm >~/.npm/x; echo build >~/.cache/x")
    before = fleet.mq1.inspect(fleet.container(chat))["Id"]

    fleet.ctl("agent", "set", "reviewer", "--name", "critic")
    fleet.ctl("restart", "critic", "--on", "mq1", "--wait")

    assert fleet.mq1.inspect(fleet.container(chat))["Id"] != before
    assert fleet.mq1.volumes() == volumes(chat)
    assert fleet.inside(chat, "cat note ~/.npm/x ~/.cache/x").split() == [
        "precious",
        "npm",
        "build",
    ]


def test_purge_deletes_the_data_keeps_the_row_and_spares_the_neighbour(fleet):
    chat, neighbour = fleet.start_with_note(), fleet.start_with_note("neighbour")
    purge = ("purge", "reviewer", "--on", "mq1", "--wait", "--confirm")
    assert "type the Agent's name" in fleet.refused(*purge, "neighbour")
    assert fresh(chat).generation == chat.generation

    fleet.ctl(*purge, "reviewer")

    assert (fresh(chat).status, fresh(chat).slot) == ("stopped", chat.slot)
    assert fleet.mq1.containers() == [fleet.container(neighbour)]
    assert fleet.mq1.networks() == [f"{neighbour.project}_default"]
    assert fleet.mq1.volumes() == volumes(neighbour)
    assert fleet.mq1.projects() == [neighbour.project]
    assert fleet.inside(fleet.start_again(chat), "ls") == ""


def test_every_cleanup_leaves_a_stopped_genie_its_files(fleet, configure):
    chat = fleet.stop(fleet.start_with_note())
    configure(prune_after_seconds=0.001)

    reaper.maintain(str(chat.marquee_id))
    reaper.reap(str(chat.marquee_id))

    assert fleet.inside(fleet.start_again(chat), "cat note") == "precious"


def test_maintenance_prunes_only_what_this_installation_left(fleet, configure):
    chat, host = fleet.stop(fleet.start_with_note()), fleet.mq1
    ours, tiny = fleet.genie(chat).installation.id, host.tiny_image()
    for name, owner in (("ours", ours), ("theirs", "another")):
        label, volume = f"genie-fleet.installation={owner}", volumes(chat)[1]
        host.sh(
            f"docker run --name {name} --label {label} -v {volume}:/v -v /anonymous {tiny} curl"
        )
    our_image, their_image = (
        host.sh(f"tar -c /etc/{file} | docker import -") for file in ("passwd", "group")
    )
    host.sh(f"install -d -o deploy {STATE}/loaded; echo {our_image} >>{STATE}/loaded/{ours}")
    volumes_before = host.volumes()

    reaper.maintain(str(chat.marquee_id))
    assert host.containers("status=exited") == ["ours", "theirs"]  # not stopped for an hour yet
    configure(prune_after_seconds=0.001)
    reaper.maintain(str(chat.marquee_id))

    assert host.containers("status=exited") == ["theirs"]
    assert host.sh("docker images -q --no-trunc --filter dangling=true").split() == [their_image]
    assert host.volumes() == volumes_before
    assert (fresh(chat).status, host.stored(chat.agent_id)) == ("stopped", "precious")
    host.sh(f"docker rmi {their_image}")


def test_a_stop_purge_or_delete_stays_owed_while_ssh_is_down(fleet):
    stopped, purged, deleted = (fleet.start_with_note(name) for name in ("a", "b", "c"))

    with fleet.mq1.without_ssh():
        assert "will be tried again" in fleet.refused("stop", "a", "--wait")
        chats.purge(USER, purged.id, "b")
        agents.delete(USER, deleted.agent_id, "c")
        for chat in (purged, deleted):
            fleet.when(chat, lambda now: now.attempts)
        for row in json.loads(fleet.ctl("ls", "--json")):
            assert row["status"] == "running"
            assert "is owed" in row["detail"]
        with pytest.raises(FleetError, match="still owed"):
            chats.start(USER, purged.agent_id)

    fleet.until(stopped, "stopped")
    fleet.until(purged, "stopped")
    wait_for(lambda: not sql("SELECT FROM agents WHERE name = 'c'"), "the Agent's rows to go")
    assert fleet.mq1.containers() == []
    assert fleet.mq1.volumes() == volumes(stopped)


def test_an_unfunded_marquee_refuses_a_purge_and_still_stops(fleet):
    chat = fleet.start_with_note()
    availability.set_funded(USER, chat.marquee_id, False)

    assert "not funded" in fleet.refused("purge", "reviewer", "--confirm", "reviewer")
    assert "purge" not in kinds(chat)
    fleet.ctl("stop", "reviewer", "--wait")

    assert (fleet.mq1.containers(), fleet.mq1.stored(chat.agent_id)) == ([], "precious")


def test_delete_purges_every_marquee_before_the_rows_go(fleet):
    chat = fleet.start_with_note()
    second = chats.start(USER, chat.agent_id, fleet.marquee("mq2").id)
    assert "Its data stays on mq1" in second.notice
    fleet.until(second.chat, "running")

    fleet.ctl("agent", "delete", "reviewer", "--confirm", "reviewer", "--wait")

    assert sql("SELECT FROM agents") == sql("SELECT FROM chats") == []
    for host in fleet.hosts.values():
        assert host.containers() == host.networks() == host.volumes() == host.projects() == []


def test_revoke_removes_the_credentials_from_the_host_and_keeps_the_data(fleet):
    chat = fleet.start_with_note()
    fleet.inside(
        chat, f"echo {API_KEY} >~/.claude/.credentials.json; echo mine >~/.claude/CLAUDE.md"
    )
    search = f"grep -rlF {API_KEY[-20:]} {STATE} /var/lib/docker/volumes || true"
    assert len(fleet.mq1.sh(search).split()) == 3
    fleet.inside(chat, "rm /data/.genie/credentials.json; chmod 555 ~/.claude")

    fleet.ctl("agent", "revoke", "reviewer", "--wait")

    assert (fresh(chat).status, fleet.mq1.containers()) == ("stopped", [])
    assert fleet.mq1.sh(search) == ""
    assert fleet.mq1.stored(chat.agent_id, "home/.claude/CLAUDE.md") == "mine"
    assert "revoked" in fleet.refused("start", "reviewer")
    in_workspace(fleet.mq1, chat.agent_id, "chmod 755 ../home/.claude")
    edit_agent(chat, fields={"api_key": "sk-another-made-up-key"})
    assert fleet.inside(fleet.start_again(chat), "cat note") == "precious"


def test_a_key_that_is_unlinked_leaves_the_host_at_once(fleet):
    fleet.ctl("vault", "set", "key", stdin=API_KEY)
    chat = fleet.start_with_note(links={"api_key": "key"})

    edit_agent(chat, links={"api_key": None})

    assert "not authenticated" in fleet.until(chat, "error").summary
    assert fleet.mq1.containers() == []
    assert fleet.mq1.sh(f"grep -rlF {API_KEY[-20:]} {STATE} /var/lib/docker/volumes || true") == ""
    assert fleet.mq1.stored(chat.agent_id) == "precious"


def test_revoke_also_removes_what_an_earlier_provider_left(fleet):
    chat = fleet.start()
    fleet.inside(chat, "echo token >~/.claude/.credentials.json")
    fleet.stop(chat)
    edit_agent(chat, fields={"provider": "cursor", "image": ""})

    fleet.ctl("agent", "revoke", "reviewer", "--wait")

    assert fleet.mq1.stored(chat.agent_id, "home/.claude/.credentials.json") is None


def test_a_mounted_file_never_replaces_a_file_of_the_genies_own(fleet):
    chat = fleet.start_with_note()

    edit_agent(chat, files=[agents.MountedFile(name="note", content=b"mounted")])
    fleet.ctl("restart", "reviewer", "--wait")
    assert fleet.inside(chat, "cat note") == "precious"

    edit_agent(chat, removed_files=["note"])
    fleet.ctl("restart", "reviewer", "--wait")
    assert fleet.inside(chat, "cat note") == "precious"
