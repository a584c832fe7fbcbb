"""Stop is not delete. Each test looks at the real containers, networks and volumes."""

import json

from fleet.deploy.genie_file import volume_names
from jobs.actions import availability, chats
from jobs.actions.edits import MountedFile
from jobs.playguard import reaper
from tests.support.host import STATE
from tests.support.records import API_KEY, USER, edit_agent, fresh, kinds, sql
from tests.support.volumes import in_workspace


def volumes(chat):
    return sorted(volume_names(chat.agent_id))


def test_restart_reuses_the_volumes_through_a_rename_and_spares_the_genies_own_files(fleet, genie):
    fleet.inside(genie, "echo npm >~/.npm/x; echo build >~/.cache/x")
    before = fleet.mq1.inspect(fleet.container(genie))["Id"]

    fleet.ctl("agent", "set", "reviewer", "--name", "critic")
    edit_agent(genie, files=[MountedFile(name="note", content=b"mounted")])
    fleet.ctl("restart", "critic", "--on", "mq1", "--wait")

    assert fleet.mq1.inspect(fleet.container(genie))["Id"] != before
    assert fleet.mq1.volumes() == volumes(genie)
    kept = fleet.inside(genie, "cat note ~/.npm/x ~/.cache/x")
    assert kept.split() == ["precious", "npm", "build"]
    edit_agent(genie, fields={"name": "reviewer"}, removed_files=["note"])
    fleet.ctl("restart", "reviewer", "--wait")
    assert fleet.inside(genie, "cat note") == "precious"


def test_purge_deletes_the_data_keeps_the_row_and_spares_the_neighbour(fleet, genie):
    chat, neighbour = genie, fleet.start_with_note("neighbour")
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


def test_a_stop_keeps_the_data_and_every_cleanup_leaves_it_alone(fleet, genie, configure):
    chat, host = fleet.stop(genie), fleet.mq1

    assert (host.containers(), host.networks(), host.volumes()) == ([], [], volumes(chat))
    assert (chat.slot, host.sh(f"ls {STATE}/projects/{chat.project}")) == (genie.slot, "owner.json")

    host.sh("docker image prune --force")  # what earlier tests have replaced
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
    reaper.reap(str(chat.marquee_id))

    assert host.containers("status=exited") == ["theirs"]
    assert host.sh("docker images -q --no-trunc --filter dangling=true").split() == [their_image]
    assert host.volumes() == volumes_before
    assert (fresh(chat).status, host.stored(chat.agent_id)) == ("stopped", "precious")
    host.sh(f"docker rmi {their_image}; docker rm --volumes theirs")
    assert fleet.inside(fleet.start_again(chat), "cat note") == "precious"


def test_a_stop_stays_owed_while_ssh_is_down_and_needs_no_funding(fleet, genie):
    availability.set_funded(USER, genie.marquee_id, False)
    assert "not funded" in fleet.refused("purge", "reviewer", "--confirm", "reviewer")
    assert "purge" not in kinds(genie)

    with fleet.mq1.without_ssh():
        assert "will be tried again" in fleet.refused("stop", "reviewer", "--wait")
        [row] = json.loads(fleet.ctl("ls", "--json"))
        assert (row["status"], "is owed" in row["detail"]) == ("running", True)

    fleet.until(genie, "stopped")
    assert (fleet.mq1.containers(), fleet.mq1.stored(genie.agent_id)) == ([], "precious")


def test_delete_purges_every_marquee_before_the_rows_go(fleet, genie):
    second = chats.start(USER, genie.agent_id, fleet.marquee("mq2").id)
    assert "Its data stays on mq1" in second.notice
    fleet.until(second.chat, "running")

    fleet.ctl("agent", "delete", "reviewer", "--confirm", "reviewer", "--wait")

    assert sql("SELECT FROM agents") == sql("SELECT FROM chats") == []
    for host in fleet.hosts.values():
        assert host.containers() == host.networks() == host.volumes() == host.projects() == []


def test_revoke_removes_the_credentials_from_the_host_and_keeps_the_data(fleet, genie):
    fleet.inside(
        genie, f"echo {API_KEY} >~/.claude/.credentials.json; echo mine >~/.claude/CLAUDE.md"
    )
    search = f"grep -rlF {API_KEY[-20:]} {STATE} /var/lib/docker/volumes || true"
    holders = sorted(path.rpartition("/")[2] for path in fleet.mq1.sh(search).split())
    assert holders == [".credentials.json", "deployed.json"]  # the second is the gateway's
    earlier = "mkdir ~/.codex; echo token >~/.codex/auth.json"  # as another provider left it
    fleet.inside(genie, f"{earlier}; rm /data/.genie/credentials.json; chmod 555 ~/.claude")

    fleet.ctl("agent", "revoke", "reviewer", "--wait")

    assert (fresh(genie).status, fleet.mq1.containers()) == ("stopped", [])
    assert fleet.mq1.sh(search) == ""
    assert fleet.mq1.stored(genie.agent_id, "home/.claude/CLAUDE.md") == "mine"
    assert fleet.mq1.stored(genie.agent_id, "home/.codex/auth.json") is None
    assert "revoked" in fleet.refused("start", "reviewer")
    in_workspace(fleet.mq1, genie.agent_id, "chmod 755 ../home/.claude")
    edit_agent(genie, fields={"api_key": "sk-another-made-up-key"})
    assert fleet.inside(fleet.start_again(genie), "cat note") == "precious"


def test_a_key_that_is_unlinked_leaves_the_host_at_once(fleet):
    fleet.ctl("vault", "set", "key", stdin=API_KEY)
    chat = fleet.start_with_note(links={"api_key": "key"})

    edit_agent(chat, links={"api_key": None})

    assert "not authenticated" in fleet.until(chat, "error").summary
    assert fleet.mq1.containers() == []
    assert fleet.mq1.sh(f"grep -rlF {API_KEY[-20:]} {STATE} /var/lib/docker/volumes || true") == ""
    assert fleet.mq1.stored(chat.agent_id) == "precious"
