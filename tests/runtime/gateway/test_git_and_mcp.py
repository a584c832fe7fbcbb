"""A Git or MCP token goes only where it is meant to, and never comes back."""

import base64
import json

import pytest

from lab.services import http
from tests.support.services import recorder

TOKEN = "git-canary-token"
LOGIN = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


def with_git(gateway, url):
    return gateway.genie(git_host=url, git_token=TOKEN)


def with_mcp(gateway, url, transport="http"):
    server = {"url": url, "headers": {"X-Key": TOKEN}, "type": transport}
    genie = gateway.genie(mcp_servers={"wiki": server})

    def send(request, server="wiki"):
        headers = {"Authorization": f"Bearer {genie.token}", "X-Genie-Mcp": server}
        return genie.send(*request.split(), b"hello", headers)

    return send


@pytest.mark.parametrize(
    ("request_", "shown"),
    [
        ("GET /team/app.git/info/refs?service=git-upload-pack", LOGIN),
        ("POST /group/part/app/git-receive-pack", LOGIN),
        ("PUT /team/app.git/info/lfs/objects/ab12/5", LOGIN),
        ("POST /api/v1/repos/team/app/pulls", LOGIN),
        ("GET /api/v1/repos/team/app/pulls/main/genie/0123456789ab", LOGIN),
        ("GET /api/v3/repos/team/app/pulls/7", f"Bearer {TOKEN}"),
        ("POST /api/v1/users/team/tokens", None),
        ("POST /api/v1/user/keys?/info/lfs/x", None),
        ("POST /api/v1/repos/team/app/pulls/7/merge", None),
        ("PUT /api/v3/repos/team/app/pulls/7/merge", None),
        ("PUT /api/v1/repos/team/app/collaborators/info/lfs/x", None),
        ("POST /team/app.git/info/lfs/../../../../api/v1/user/keys", None),
        ("POST /team/app.git/info/lfs/%2e%2e/%2E%2E%2f%2e%2e/settings", None),
        ("DELETE /team/app.git/info/refs", None),
        ("GET /user/settings", None),
    ],
)
def test_the_git_token_is_for_git_and_pull_requests_alone(gateway, request_, shown):
    method, path = request_.split()
    with recorder("127.0.0.1") as (url, seen):
        status = with_git(gateway, url).send(method, f"/git{path}").status

    sent = [(each.path, each.headers["Authorization"]) for each in seen]
    assert (status, sent) == ((200, [(path, shown)]) if shown else (403, []))


def test_git_is_asked_for_the_genies_token_as_a_password(gateway):
    with recorder("127.0.0.1") as (url, seen):
        genie, path = with_git(gateway, url), "/git/a/b/info/refs"
        login = base64.b64encode(f"anyone:{genie.token}".encode()).decode()

        assert genie.send("GET", path, None, {}).headers["WWW-Authenticate"].startswith("Basic")
        assert genie.send("GET", path, None, {"Authorization": f"Basic {login}"}).status == 200

    assert len(seen) == 1


def test_a_moved_repository_is_reached_through_the_gateway_and_another_host_is_not(gateway):
    with recorder("127.0.0.1") as (elsewhere, seen):

        def move(request, _):
            place = "" if "renamed" in request.path else elsewhere
            return 301, {"Location": f"{place}/team/new.git/info/refs"}, b""

        with http.service("127.0.0.1", move) as url:
            genie = with_git(gateway, url)
            places = [
                genie.send("GET", f"/git/team/{name}/info/refs").headers["Location"]
                for name in ("renamed", "gone")
            ]

    ends = ("http://127.0.0.1:39098/git", elsewhere)
    assert (places, seen) == ([f"{each}/team/new.git/info/refs" for each in ends], [])


def test_a_list_of_large_files_does_not_give_the_token_away(gateway):
    def batch(request, _):
        quoted = {"Authorization": request.headers["Authorization"]}
        actions = {
            "upload": {"href": f"{url}/a/b.git/info/lfs/objects/1", "header": quoted},
            "verify": {"href": "https://other.test/verify", "header": quoted},
            "download": {"href": "https://store.test/1?signed"},
        }
        return 200, {}, {"objects": [{"actions": actions}]}

    with http.service("127.0.0.1", batch) as url:
        genie = with_git(gateway, url)
        answer = genie.send("POST", "/git/a/b.git/info/lfs/objects/batch", {}).read()

    assert json.loads(answer)["objects"][0]["actions"] == {
        "upload": {
            "href": "http://127.0.0.1:39098/git/a/b.git/info/lfs/objects/1",
            "header": {"Authorization": f"Bearer {genie.token}"},
        },
        "verify": {
            "href": "https://other.test/verify",
            "header": {"Authorization": "Basic [redacted]"},
        },
        "download": {"href": "https://store.test/1?signed"},
    }


def test_an_mcp_server_gets_its_headers_and_query_at_its_own_address_alone(gateway):
    with recorder("127.0.0.1") as (url, seen):
        send = with_mcp(gateway, f"{url}/mcp?key=secret")
        refused = [send("POST /admin"), send("POST /mcp?key=x"), send("POST /mcp", "another")]

        assert [each.status for each in (send("POST /mcp"), *refused)] == [200, 403, 403, 403]

    [request] = seen
    assert (request.path, request.headers["X-Key"]) == ("/mcp?key=secret", TOKEN)
    assert "genie" not in str(request.headers).lower()


def test_an_sse_server_also_gets_messages_where_it_asks_for_them(gateway):
    with recorder("127.0.0.1") as (url, seen):
        send = with_mcp(gateway, f"{url}/sse", "sse")
        statuses = [send(each).status for each in ("GET /sse", "POST /messages?s=1", "GET /admin")]

    assert (statuses, [each.path for each in seen]) == ([200, 200, 403], ["/sse", "/messages?s=1"])


def test_an_mcp_server_may_redirect_within_itself_only(gateway):
    with recorder("127.0.0.1") as (elsewhere, seen):

        def answer(request, body):
            places = {"/near": "/near/", "/far": f"{elsewhere}/far"}
            if request.path in places:
                return 307, {"Location": places[request.path]}, b""
            return 200, {}, body + b" " + request.headers["X-Key"].encode()

        with http.service("127.0.0.1", answer) as url:
            near, far = (with_mcp(gateway, f"{url}/{p}")(f"POST /{p}") for p in ("near", "far"))

            assert near.read().decode() == f"hello {TOKEN}"

    assert (far.status, seen) == (307, [])
