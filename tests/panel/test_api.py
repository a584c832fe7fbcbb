import base64

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from api import OPERATIONS
from fleet.settings import MB
from fleet.store import runs
from jobs.playguard import alerts
from tests.support.records import API_KEY, DEPLOYED, add_agent, add_marquee, do, running_chat, sql
from tests.support.routines import add_routine, deliver
from tests.support.tasks import changes, end, hand_over

AGENT = {"name": "a/b", "provider": "claude-code", "api_key": API_KEY}


def test_every_read_answers_as_the_openapi_document_says_and_holds_no_secret(api):
    chat = running_chat(add_marquee(), env={"TOKEN": "canary"})
    do(runs.record, chat.id, "deploy", DEPLOYED, "log")
    task = end(hand_over(chat, "canary"), changes=changes("canary"), reply=API_KEY)
    sql("UPDATE chats SET status = 'stopped'; UPDATE agents SET expires_at = now()")
    alerts.review()
    api("PUT /api/vault", name="entry", value="canary-too")
    contract = api("GET /api/openapi.json").json
    validate(contract)
    [(run_id,)] = sql("SELECT id FROM runs")
    values = {"genie": chat.id, "agent": chat.agent_id, "marquee": "mq1", "run": run_id}
    values["copy_id"] = api(f"POST /api/genies/{chat.id}/backup").json["id"]
    values["task"] = task.id
    values["routine"] = (routine := add_routine(chat, trigger="webhook", secret="canary" * 3)).id
    deliver(routine, b"canary", secret="canary" * 3)
    queries = {"find_genie": "?agent=reviewer", "find_agent": "?name=reviewer"}
    queries["find_routine"] = "?name=nightly"

    for each in (each for each in OPERATIONS.values() if each.method == "GET"):
        reply = api(f"GET /api{each.path.format(**values)}{queries.get(each.name, '')}")

        promised = contract["paths"][f"/api{each.path}"]["get"]["responses"]["200"]["content"]
        assert reply.status_code == 200, each.name
        Draft202012Validator(promised["application/json"]["schema"] | contract).validate(reply.json)
        assert not [x for x in ("canary", API_KEY, chat.password, "PRIVATE") if x in reply.text]


def test_a_genies_whole_life_is_audited_with_its_actor(api):
    add_marquee()
    agent = api("POST /api/agents", change={"config": AGENT}).json
    api(f"PATCH /api/agents/{agent['id']}", change={"config": {"prompt": "x"}})
    genie = api("POST /api/genies", agent="a/b").json
    for action in ("restart", "stop", "password"):
        api(f"POST /api/genies/{genie['id']}/{action}")
    assert "Nothing was deleted" in api(f"POST /api/genies/{genie['id']}/purge").json["error"]
    api(f"DELETE /api/agents/{agent['id']}", confirm="a/b")

    audit = api("GET /api/audit?search=token+test").json[::-1]

    assert [(event["kind"], event["subject"]) for event in audit] == [
        *((kind, "a/b") for kind in ("created", "edited")),
        *((kind, "a/b on mq1") for kind in ("start", "restart", "stop", "password-shown")),
        *(("delete", "a/b"), ("purge", "a/b on mq1")),
    ]
    assert {event["actor"] for event in audit} == {"admin (token test)"}


def files(count, size):
    content = base64.b64encode(bytes(size)).decode()
    return {"files": [{"name": f"f{number}", "content": content} for number in range(count)]}


CHANGES = {
    "prompt: It is larger than 1 MB": lambda: {"config": {"prompt": "é" * (MB // 2 + 1)}},
    "larger than 1 MB": lambda: {"skills": [{"name": "s", "body": "x" * (MB + 1)}]},
    "at most 500 skills": lambda: {"skills": [{"name": f"s{n}", "body": "x"} for n in range(501)]},
    "at most 200 mounted files": lambda: files(201, 1),
    "at most 50 MB": lambda: files(1, 50 * MB + 1),
    "outside the skill": lambda: {
        "skills": [{"name": "s", "body": "x", "files": [{"path": "../x", "content": ""}]}]
    },
    "either its content or a URL": lambda: {"files": [{"name": "f"}]},
    "promt: Unknown key": lambda: {"config": {"promt": "x"}},
    "Unknown provider": lambda: {"config": {"provider": 7}},
    "not valid text": lambda: {"removed_files": ["\0"]},
}


@pytest.mark.parametrize("cause", CHANGES)
def test_input_that_is_wrong_or_past_a_limit_is_refused_by_its_cause(api, cause):
    agent = add_agent()
    before = sql("TABLE agents"), sql("TABLE events")

    reply = api(f"PATCH /api/agents/{agent.id}", change=CHANGES[cause]())

    assert (reply.status_code, cause in reply.json["error"]) == (400, True), reply.text
    assert (sql("TABLE agents"), sql("TABLE events")) == before
    assert sql("TABLE skills") == sql("TABLE mounted_files") == []


def test_files_past_the_total_are_refused(api, configure):
    configure(max_total_file_bytes=MB)
    reply = api(f"PATCH /api/agents/{add_agent().id}", change=files(2, MB // 2 + 1))
    assert "total at most 1 MB" in reply.json["error"]


def test_metrics_count_the_fleet(api):
    running_chat(add_marquee())

    families = text_string_to_metric_families(api("GET /metrics").text)

    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert (samples["genie_chats", "mq1", "running"], samples["genie_chats", "mq1", "error"]) == (
        1,
        0,
    )
    assert samples["genie_marquee_ready", "mq1"] == samples["genie_agents", "authenticated"] == 1


@pytest.mark.parametrize("server", ["DATABASE_URL", "REDIS_URL"])
def test_the_panel_is_alive_but_not_ready_without_a_server(
    stranger, monkeypatch, configure, server
):
    assert stranger.get("/readyz").status_code == 200
    nowhere = {"DATABASE_URL": "postgresql://@/?host=/absent", "REDIS_URL": "unix:///absent"}
    monkeypatch.setenv(server, nowhere[server])
    configure()

    assert (stranger.get("/healthz").status_code, stranger.get("/readyz").status_code) == (200, 503)
