import json

from click.testing import CliRunner

from fleet.store import sleep, transitions
from fleet.store.chats import CONDITIONS
from geniectl.main import main
from jobs.actions import backups, chats
from tests.support.records import USER, add_marquee, do, fresh, pending_chat, sql
from tests.support.scripted_hosts import ScriptedHosts, terminal


def test_the_list_the_page_the_api_and_geniectl_name_every_state_alike(admin, api):
    mq1, mq2, hosts = add_marquee(), add_marquee("mq2"), ScriptedHosts()
    at_first_running = "running not-answering stopped moved purged stopping purging unmoved asleep"
    made = {name: pending_chat(mq1, name) for name in at_first_running.split()}
    hosts.settle()
    do(transitions.mark_stopped, do(sleep.fall_asleep, fresh(made["asleep"]), 5))
    chats.stop(USER, made["stopped"].id)
    chats.purge(USER, made["purged"].id, "purged")
    backups.move(USER, made["moved"].id, mq2.id)
    hosts.settle()
    hosts.script = {"restore": [terminal()], "deploy": [terminal()]}
    ids = {name: chat.id for name, chat in made.items()}
    ids["never-started"] = backups.move(USER, ids.pop("unmoved"), mq2.id).target_id
    ids["error"] = pending_chat(mq1, "error").id
    hosts.settle()
    ids["pending"] = pending_chat(mq1, "pending").id
    chats.stop(USER, ids["stopping"])
    chats.purge(USER, ids["purging"], "purging")
    sql("UPDATE chats SET silent_since = now() WHERE id = %s", ids["not-answering"])
    sql("UPDATE marquees SET https_port = 9")

    listed = json.loads(CliRunner().invoke(main, ["ls", "--json"]).stdout)
    table = CliRunner().invoke(main, ["ls"]).stdout

    assert ids.keys() == set(CONDITIONS)
    for condition, chat_id in ids.items():
        badge = f'<span class="badge {condition}">'
        genie = api(f"GET /api/genies/{chat_id}").json
        assert (genie["condition"], genie in listed) == (condition, True)
        assert [genie["status"], condition, genie["url"]] in [
            row.split()[2:5] for row in table.splitlines()
        ]
        assert badge in admin.get(f"/genies/{chat_id}").text.partition("</h1>")[0]
        row = admin.get(f"/?status={condition}").text.partition(f'data-key="{chat_id}"')[2]
        assert badge in row.partition("</tr>")[0]
    assert api(f"GET /api/genies/{ids['moved']}").json["moved_to"] == "mq2"
