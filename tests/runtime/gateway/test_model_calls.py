"""What the gateway lets through to a model, and what it counts."""

import contextlib
import http.client
import json
import shutil
import socket
import uuid

import pytest

from lab.services import http as services
from lab.services.model import CUT, FAIL, HOLD, PAUSE, RATE_LIMIT, RETRY_AFTER, USE_CACHE
from runtime.edge.gateway import model as model_calls
from runtime.edge.gateway import serve, terms
from runtime.edge.gateway.spend.journal import Journal
from runtime.edge.gateway.terms import Token
from tests.support.local_gateway import APIS, KEY, MODEL, USD, LocalGateway, question
from tests.support.servers import raw_server
from tests.support.services import recorder

COUNTS = ("input_tokens", "cache_read_tokens", "output_tokens", "is_complete")


def counts(entry):
    return tuple(entry[name] for name in COUNTS)


def read_until(response, words):
    seen = b""
    while words.encode() not in seen:
        line = response.readline()
        assert line, seen
        seen += line
    return seen.decode()


@pytest.mark.parametrize(
    ("api", "plain", "cached"),
    [
        ("messages", USD, 0.00096),
        ("responses", 0.00315, 0.002205),
        ("chat", None, None),  # its price depends on the hour
        ("gemini", 0.00225, 0.00144),
    ],
)
def test_the_model_gets_the_key_and_the_counts_are_its_own(gateway, model, api, plain, cached):
    genie = gateway.genie(model_url=model.url)

    assert [genie.ask(text, api)[0] for text in ("Hi", USE_CACHE)] == [200, 200]

    assert [each.api_key for each in model.answered] == [KEY, KEY]
    first, second = gateway.entries(2)
    assert (counts(first), counts(second)) == ((1000, 0, 100, True), (1000, 600, 100, True))
    assert first["model"] == APIS[api][2]
    assert 0 < second["cost_usd"] < first["cost_usd"]
    if plain:
        assert (first["cost_usd"], second["cost_usd"]) == pytest.approx((plain, cached))


def test_an_unstreamed_side_call_is_counted_under_its_own_model(gateway, model):
    genie, path = gateway.genie(model_url=model.url), "/v1beta/models/gemini-3.5-flash-lite"

    genie.send("POST", f"/model{path}:generateContent", question("gemini", "Which?")).read()
    genie.send("POST", f"/model{path}:countTokens", question("gemini", "Which?")).read()

    [entry] = gateway.entries(1)
    assert (entry["model"], counts(entry)) == ("gemini-3.5-flash-lite", (1000, 0, 100, True))


@pytest.mark.parametrize("api", APIS)
def test_a_stream_arrives_as_it_comes_and_is_counted_whole_if_the_genie_leaves(gateway, model, api):
    with gateway.genie(model_url=model.url).begin(f"First {PAUSE} the rest", api) as response:
        assert PAUSE not in read_until(response, "First")

    model.release.set()

    assert counts(gateway.entries(1)[0]) == (1000, 0, 100, True)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_the_model_cuts_has_what_it_reported_and_is_marked(gateway, model, api):
    gateway.genie(model_url=model.url).ask(f"First {CUT} the rest", api)

    reported = (1000, 0, 1) if api == "messages" else (0, 0, 0)
    assert counts(gateway.entries(1)[0]) == (*reported, False)


def test_leaving_before_the_count_makes_no_call_free(gateway, model, monkeypatch):
    monkeypatch.setattr(model_calls, "PARTING_SECONDS", 0.1)
    with gateway.genie(model_url=model.url).begin(f"{'Long ' * 800} {PAUSE}", "responses") as begun:
        read_until(begun, "Long")

    [entry] = gateway.entries(1)

    assert (entry["input_tokens"] > 1000, entry["cost_usd"] > 0) == (True, True)
    assert not entry["is_complete"]


def test_an_answer_that_breaks_off_does_not_look_complete(gateway):
    def break_off(connection):
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nHi\r\n")

    with raw_server(break_off) as port, pytest.raises(http.client.IncompleteRead):
        gateway.genie(model_url=f"http://127.0.0.1:{port}").ask()


def test_errors_and_rate_limits_arrive_unchanged_and_cost_nothing(gateway, model):
    genie = gateway.genie(model_url=model.url)

    with genie.begin(RATE_LIMIT) as response:
        assert (response.status, response.headers["Retry-After"]) == (429, RETRY_AFTER)
        error = {"type": "rate_limit_error", "code": 429, "message": "Told to refuse."}
        assert response.read().decode() == json.dumps({"error": error})
    assert genie.ask(FAIL)[0] == 400
    genie.ask()

    assert len(gateway.entries(1)) == 1


def test_the_apis_own_headers_pass_and_a_key_that_an_error_quotes_does_not(gateway):
    def complain(request, body):
        said = f"{request.headers['anthropic-beta']}: {request.headers['x-api-key']} is wrong"
        return 401, {"Set-Cookie": "session=1", "X-Key": KEY}, said.encode()

    with services.service("127.0.0.1", complain) as url:
        genie = gateway.genie(model_url=url)
        headers = {"x-api-key": genie.token, "anthropic-beta": "new"}
        response = genie.send("POST", "/model/v1/messages", {}, headers)

    assert (response.status, response.read()) == (401, b"new: [redacted] is wrong")
    assert (response.headers["Set-Cookie"], response.headers["X-Key"]) == (None, "[redacted]")


def test_a_token_works_only_on_its_own_socket_and_only_until_a_stop(gateway, model):
    one, other = (gateway.genie(model_url=model.url) for _ in range(2))

    assert [other.ask(token=token)[0] for token in (one.token, KEY, "é", "a_b_c")] == [401] * 4
    assert one.ask()[0] == 200
    shutil.rmtree(gateway.folder / "chats" / one.chat)

    with contextlib.suppress(ConnectionError):  # its socket may be closed by now
        assert one.ask()[0] == 401
    assert other.ask()[0] == 200
    assert len(model.answered) == 2


@pytest.mark.parametrize(
    "request_",
    [
        "GET /model/team/v1/models",
        "GET /model/team/v1/messages",
        "DELETE /model/team/v1/responses",
        "POST /model/team/v1/files",
        "POST /model/team/v1/messages/batches",
        "POST /model/team/v1/organizations/api_keys",
        "POST /model/team/v1/files?/v1/messages",
        "POST /model/team/v1/messages/../files",
        "POST /model/team/v1/files/../messages",
        "POST /model/team/v1beta/models/..%2Ffiles%3F:generateContent",
        "POST /model/other/v1/messages",
        "POST /model/v1/messages",
        "POST /model@127.0.0.2/team/v1/messages",
        "POST /api/sync",
    ],
)
def test_no_path_but_a_model_call_gets_the_key(gateway, request_):
    with recorder("127.0.0.1") as (url, seen):
        genie = gateway.genie(model_url=f"{url}/team/")

        assert genie.send(*request_.split(), {}).status == 403
        assert genie.send("POST", "/model/team/v1/messages", {}).status == 200

    assert [each.path for each in seen] == ["/team/v1/messages"]


@pytest.mark.parametrize(
    "body",
    [b"[]", b"{", b'{"background": true}', b"[" * 100_000, b"[" + b"[]," * 600_000],
    ids=lambda body: body[:12].decode(),
)
def test_a_call_that_could_not_be_counted_is_refused(gateway, model, body):
    genie = gateway.genie(model_url=model.url)

    assert genie.send("POST", "/model/v1/responses", body).status in (400, 403, 413)
    assert model.requests == []


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"])
def test_a_redirect_takes_the_key_to_no_other_host_or_port(gateway, address):
    with recorder(address) as (elsewhere, seen):
        moved = 307, {"Location": f"{elsewhere}/v1/messages"}, b""
        with services.service("127.0.0.1", lambda *_: moved) as url:
            response = gateway.genie("hand", model_url=url).begin()

    assert (response.status, response.headers["Location"]) == (307, moved[1]["Location"])
    assert seen == []


def test_a_used_up_budget_stops_the_next_call_and_outlives_a_restart(short_path, model):
    with LocalGateway(short_path) as gateway:
        genie = gateway.genie(model_url=model.url, budget_usd=2 * USD)
        assert [genie.ask()[0] for _ in range(3)] == [200, 200, 402]

    with LocalGateway(short_path):
        status, said = genie.ask()

    assert (status, len(model.answered)) == (402, 2)
    assert json.loads(said)["error"]["message"] == (
        f"{terms.OVER_BUDGET}. The Agent's budget for this month, $0.003, is used up."
    )


def test_a_tasks_budget_binds_that_task_alone(gateway, model):
    genie = gateway.genie(model_url=model.url, task_budget_usd=USD)
    usual, richer = (str(Token(genie.token, str(uuid.uuid4()), usd)) for usd in (0, 2 * USD))

    assert [genie.ask(token=usual)[0] for _ in range(2)] == [200, 402]
    assert [genie.ask(token=richer)[0] for _ in range(3)] == [200, 200, 402]
    assert [genie.ask()[0] for _ in range(2)] == [200, 200]

    tasks = [Token.read(each).task for each in (usual, richer, richer)]
    assert [each["task"] for each in gateway.entries(5)] == [*tasks, "", ""]


def test_a_model_with_no_price_costs_none_and_not_zero_and_passes_no_budget(gateway, model):
    price = {"Ours": {"input": 2, "output": 10, "cache_read": 1}}
    free, limited, priced = (
        gateway.genie(model_url=model.url, **fields)
        for fields in ({}, {"budget_usd": 5}, {"budget_usd": 5, "prices": price})
    )

    assert free.ask(model="ours")[0] == 200
    assert "ours has no price" in limited.ask(model="ours")[1]
    assert priced.ask(USE_CACHE, model="ours")[0] == 200

    assert [each["cost_usd"] for each in gateway.entries(2)] == [None, pytest.approx(0.0024)]


@pytest.mark.parametrize("host", ["127.0.0.1", "a.localhost.test", "2130706433", "[::ffff:7f00:1]"])
def test_an_operators_url_reaches_no_private_address_until_an_admin_allows_it(
    short_path, model, host, monkeypatch
):
    lookup = socket.getaddrinfo
    monkeypatch.setattr("socket.getaddrinfo", lambda _, *a, **k: lookup("127.0.0.1", *a, **k))
    port = model.server_port
    route = {"url": f"http://{host}:{port}", "key": KEY, "is_trusted": False}
    document = {"installation": "panel", "agent": "a", "token": "t", "number": 0, "hosts": []}
    document |= {"budget": 0, "task_budget": 0, "prices": {}, "routes": {"model": route}}

    def answer(*allowed):
        with LocalGateway(short_path, allowed) as gateway:
            return gateway.deploy(str(uuid.uuid4()), document).ask()

    # A name is no exception for loopback, where the gateway's own ports are.
    status, said = answer(f"127.0.0.1:{port + 1}", "a.localhost.test")
    assert (status, "`private_allow`" in said, model.requests) == (403, True, [])
    if host in ("127.0.0.1", "a.localhost.test"):
        assert answer(f"127.0.0.1:{port}")[0] == 200


def test_an_update_takes_the_new_calls_and_the_old_gateway_finishes_its_own(
    short_path, model, monkeypatch
):
    monkeypatch.setattr(serve, "SETTLING_SECONDS", 0)
    with LocalGateway(short_path) as old:
        genie = old.genie(model_url=model.url)
        response = genie.begin(f"First {PAUSE} the rest")
        read_until(response, "First")
        with LocalGateway(short_path) as new:
            old.tell_to_end()
            assert [genie.ask()[0] for _ in range(5)] == [200] * 5
            assert not old.ended.done()

            model.release.set()

            assert "the rest" in response.read().decode()
            old.ended.result(60)
            assert genie.ask()[0] == 200
            assert [counts(each) for each in new.entries(7)] == [(1000, 0, 100, True)] * 7


def test_a_call_that_a_crash_left_open_is_counted_once_with_what_was_known(short_path, model):
    with LocalGateway(short_path) as gateway:
        genie = gateway.genie(model_url=model.url)
        genie.ask()
        [whole] = gateway.entries(1)
    left = whole | {"id": str(uuid.uuid4()), "output_tokens": 1, "is_complete": False}
    Journal(gateway.folder / "journal.db", "1").note(left)

    for _ in range(2):
        with LocalGateway(short_path) as gateway:
            assert gateway.entries(2) == [whole, left]


def test_one_genies_open_calls_hold_up_no_other(gateway, model, monkeypatch):
    monkeypatch.setattr("runtime.edge.gateway.calls.MOST_AT_ONCE", 3)
    greedy, other = (gateway.genie(model_url=model.url) for _ in range(2))
    held = [greedy.begin(f"First {PAUSE}") for _ in range(3)]

    assert (greedy.ask(HOLD)[0], other.ask()[0]) == (429, 200)

    model.release.set()
    assert all(MODEL in each.read().decode() for each in held)
