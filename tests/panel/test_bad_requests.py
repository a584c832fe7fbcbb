"""Bad input is a 400, and a database that goes is a 503. Neither is ever a 500."""

import contextlib
import socket
from unittest import SkipTest

import psycopg
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from hypothesis.strategies import booleans
from schemathesis import GenerationMode

from api import OPERATIONS, openapi
from fleet.errors import FleetError
from fleet.store import agents
from fleet.store.db import database_url
from jobs.actions.people import tokens
from tests.support.furnished import furnish
from tests.support.marks import long
from tests.support.records import PASSWORD, USER, add_agent, add_user, sql

JSON = {"Content-Type": "application/json"}
NAMES = {"agent": "reviewer", "marquee": "mq3", "to": "mq3", "user": "carol", "provider": "gemini"}
BODIES = {
    "invalid character": r'{"change": {"config": {"name": "\ud800", "provider": "gemini"}}}',
    "invalid character.": r'{"change": {"env": {"\ud800": ""}}}',
    "nested too deeply": "[" * 100_000,
    "nested too deeply.": '{"change": {"config": {"name": ' + "[" * 200 + "]" * 200 + "}}}",
    "Give an http://": '{"change": {"files": [{"name": "f", "url": "http://[127.0.0.1/x"}]}}',
    "Send a JSON object": '{"change": ' + "9" * 5000 + "}",
}


@pytest.mark.parametrize("words", BODIES)
def test_json_that_no_program_should_send_is_refused_by_its_cause(stranger, api, words):
    reply = stranger.client.post("/api/agents", data=BODIES[words], headers=api.headers | JSON)

    assert (reply.status_code, words in reply.json["error"]) == (400, True), reply.text


def test_a_postgres_that_goes_in_the_middle_of_a_request_is_a_503(admin, api, monkeypatch):
    agent, get = add_agent(), agents.get

    def after_a_restart(db, *arguments):
        with psycopg.connect(database_url()) as other:
            other.execute("SELECT pg_terminate_backend(%s, 5000)", [db.info.backend_pid])
        return get(db, *arguments)

    with monkeypatch.context() as restarting:
        restarting.setattr(agents, "get", after_a_restart)
        form = {"prompt": "x", "once": "made-up"}
        replies = [
            api(f"GET /api/agents/{agent.id}"),
            admin.get(f"/agents/{agent.id}"),
            admin.post(f"/agents/{agent.id}", form, headers={"X-Panel": "form"}),
        ]

    for reply in replies:
        assert (reply.status_code, "The database does not answer" in reply.text) == (503, True)
    assert admin.post(f"/agents/{agent.id}", form).status_code == 303
    assert sql("SELECT prompt FROM agents") == [("x",)]


@pytest.mark.parametrize("wanted", ["//other.test", "/\\other.test", "https://other.test", "/\t/a"])
def test_a_login_leads_nowhere_outside_the_panel(admin, stranger, wanted):
    form = {"name": "admin", "password": PASSWORD, "next": wanted}

    assert stranger.post("/login", form).location == "/"


@pytest.fixture
def offline(monkeypatch):
    """Made-up addresses lead nowhere: no name resolves, and no host is scanned."""

    def unknown(*arguments, **options):
        raise socket.gaierror("Name or service not known")

    def no_server(account):
        raise FleetError("No SSH server answers.")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setattr("fleet.marquees.ssh.shown_host_key", no_server)
    monkeypatch.setattr("jobs.actions.availability.PROBE_ROUNDS", 1)


@pytest.mark.slow
@pytest.mark.parametrize("examples", [5, long(150)])
def test_schemathesis_finds_no_500(app, offline, examples):
    world, schema = furnish(), schemathesis.openapi.from_dict(openapi.document())
    # Every other case names things that exist, or most would end at a 404.
    real = {"agent": world.chat.agent_id, "genie": world.chat.id, "marquee": "mq2"}
    real["task"] = world.paths["done"].removeprefix("/tasks/")
    statuses = set()
    last = ("delete_agent", "remove_marquee", "purge_genie", "revoke_agent")

    for name, operation in sorted(OPERATIONS.items(), key=lambda each: each[0] in last):
        token = tokens.add(USER, add_user(f"for {name}", "admin").id, "fuzz")
        described = schema[f"/api{operation.path}"][operation.method]
        for mode in GenerationMode:
            seen = fuzz(app, described.as_strategy(generation_mode=mode), token, real, examples)
            assert seen or mode == GenerationMode.NEGATIVE, name
            statuses |= seen

    assert statuses >= {200, 400, 404}


def fuzz(app, cases, token, real, examples):
    statuses = set()

    @seed(1)
    @settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, booleans())
    def send(case, exists):
        for key in real.keys() & (case.path_parameters or {}).keys() if exists else ():
            case.path_parameters[key] = str(real[key])
        for part in (case.body, case.query) if exists else ():
            if isinstance(part, dict):
                part.update({key: NAMES[key] for key in NAMES.keys() & part.keys()})
        reply = case.call(app=app, headers={"Authorization": f"Bearer {token}"})
        statuses.add(reply.status_code)
        assert reply.status_code < 500, case.as_curl_command()

    with contextlib.suppress(Unsatisfiable, SkipTest):  # some take no input to get wrong
        send()
    return statuses
