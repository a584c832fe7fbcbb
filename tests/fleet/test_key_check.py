import json

import pytest

from fleet.agents import key_check
from fleet.errors import FleetError
from lab.services import http
from lab.shell import free_port

# As each API's documentation gives them.
GOOGLES_REFUSAL = {"error": {"code": 400, "details": [{"reason": "API_KEY_INVALID"}]}}
RESTRICTED = {"error": {"message": "Missing scopes: api.model.read"}}


def doubt(api, status, body=None, heard=None):
    def answer(request, _):
        (heard if heard is not None else []).append(request)
        return status, {"Location": "/elsewhere"}, json.dumps(body).encode()

    with http.service("127.0.0.1", answer) as url:
        return key_check.doubt(api, "made-up", url)


@pytest.mark.parametrize(
    ("api", "path", "header", "value"),
    [
        ("anthropic", "/v1/models", "x-api-key", "made-up"),
        ("openai", "/v1/models", "Authorization", "Bearer made-up"),
        ("gemini", "/v1beta/models", "x-goog-api-key", "made-up"),
        ("openrouter", "/v1/key", "Authorization", "Bearer made-up"),
        ("compatible", "/v1/models", "Authorization", "Bearer made-up"),
    ],
)
def test_each_api_is_asked_in_its_own_way(api, path, header, value):
    assert doubt(api, 200, heard=(heard := [])) == ""
    assert [(each.path, each.headers[header]) for each in heard] == [(path, value)]


@pytest.mark.parametrize(("status", "body"), [(401, {}), (400, GOOGLES_REFUSAL)])
def test_a_refused_key_is_an_error(status, body):
    with pytest.raises(FleetError, match="refuses it"):
        doubt("gemini", status, body)


@pytest.mark.parametrize(("status", "body"), [(401, RESTRICTED), (404, {}), (503, {}), (302, {})])
def test_any_other_answer_refuses_nothing_and_is_not_followed(status, body):
    assert f"HTTP {status}" in doubt("openai", status, body, heard := [])
    assert len(heard) == 1


def test_so_does_no_answer():
    assert "does not answer" in key_check.doubt("openai", "k", f"http://127.0.0.1:{free_port()}")
    assert "not checked" in key_check.doubt("", "k", "")
