"""The relay follows a server's redirects, and takes its token to no other host."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest

from lab.services import http
from lab.shell import free_port
from runtime.genie.outbound import mcp_relay


def through_the_relay(url):
    async def call():
        server = {"url": url, "headers": {"Authorization": "token"}, "relayPort": free_port()}
        await mcp_relay.Relay({"wiki": server}).start()
        relayed = f"http://127.0.0.1:{server['relayPort']}/mcp"
        async with aiohttp.request("POST", relayed, data=b"hello") as reply:
            return reply.status, await reply.text()

    with ThreadPoolExecutor() as apart:  # the browser's tests leave a loop running in this thread
        return apart.submit(asyncio.run, call()).result()


def echo(request, body):
    return 200, {}, f"{request.path} {request.headers['Authorization']} {body.decode()}".encode()


@pytest.fixture(autouse=True)
def _no_renewed_tokens(monkeypatch, tmp_path):
    monkeypatch.setattr(mcp_relay, "RENEWED", tmp_path / "tokens.json")


@pytest.mark.parametrize(
    ("status", "location"),
    [
        (307, "{url}/mcp/?a=%2F"),
        (301, "/mcp/?a=%2F"),
        # A server behind a proxy often knows neither its outer scheme nor its port.
        (308, "https://127.0.0.1/mcp/?a=%2F"),
    ],
)
def test_a_redirect_on_the_same_host_keeps_the_token_and_the_body(status, location):
    def answer(request, body):
        moved = status, {"Location": location.format(url=url)}, b""
        return moved if request.path == "/mcp" else echo(request, body)

    with http.service("127.0.0.1", answer) as url:
        assert through_the_relay(f"{url}/mcp") == (200, "/mcp/?a=%2F token hello")


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"])
def test_another_host_or_port_does_not_get_the_token(address):
    with (
        http.service(address, echo) as other,
        http.service("127.0.0.1", lambda *_: (307, {"Location": f"{other}/x"}, b"")) as url,
    ):
        assert through_the_relay(f"{url}/mcp") == (200, "/x None hello")


def test_endless_redirects_end_in_a_message():
    def answer(request, _):
        return 307, {"Location": f"{request.path}x"}, b""

    with http.service("127.0.0.1", answer) as url:
        assert through_the_relay(f"{url}/mcp") == (502, "127.0.0.1 redirects too often.")
