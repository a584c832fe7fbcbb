"""What a Genie can reach. Every address here is on the lab's own links."""

import contextlib
import json
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from lab.services import http
from lab.shell import run, wait_for
from tests.support.calling import status
from tests.support.marks import long
from tests.support.records import edit_agent, runs_of

# These stand for public addresses. They are reserved for examples, and lead only to a lab host.
PUBLIC, OWN_PUBLIC = "198.51.100.2", "198.51.100.1"
PRIVATE, OWN_PRIVATE = "10.232.0.2", "10.232.0.1"
# It answers for every name, and writes each question down.
RESOLVER = f"""
import socket, sys, threading
def serve(server):
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        print(question, file=open("/tmp/questions", "a"))
        address = socket.inet_aton("{PRIVATE}" if b"inner" in question else "{PUBLIC}")
        answer = bytes.fromhex("c00c00010001000000000004") + address if question[-3] == 1 else b""
        head = query[:2] + bytes([0x81, 0x80, 0, 1, 0, bool(answer), 0, 0, 0, 0])
        server.sendto(head + question + answer, client)
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 53))
open("/tmp/questions", "w")
threading.Thread(target=serve, args=[server], daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""
WEB = """
import http.server, sys, threading
server = http.server.ThreadingHTTPServer(("", 8080), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def neighbour(fleet):
    """Link mq2 to mq1, at a private and a public address, with a web server and a name for each."""
    one, other = fleet.mq1, fleet.mq2
    ends = ("netns", str(one.machine.init_pid), "type", "veth", "peer", "name", "next-door")
    run("ip", "link", "add", "next-door", *ends, "netns", str(other.machine.init_pid))
    with contextlib.ExitStack() as stack:
        stack.callback(one.sh, "ip link delete next-door")
        for host, addresses in ((one, (OWN_PUBLIC, OWN_PRIVATE)), (other, (PUBLIC, PRIVATE))):
            for address in addresses:
                host.sh(f"ip address add {address}/30 dev next-door; ip link set next-door up")
        stack.enter_context(one.running("python3", "-c", RESOLVER))
        stack.enter_context(other.running("env", "-C", "/srv", "python3", "-c", WEB))
        yield SimpleNamespace(questions=lambda: one.sh("cat /tmp/questions"))


def reached(fleet, chat, *places):
    """Return those of these HOST:PORT that take a connection from the Genie."""
    tries = (f"! nc -z -w 3 {each.replace(':', ' ')} 2>/dev/null || echo {each}" for each in places)
    return fleet.inside(chat, "\n".join(tries)).split()


def fetched(fleet, chat, url, options=""):
    command = f"curl -s -m 20 -o /dev/null -w '%{{http_connect}} %{{http_code}}' {options} {url}"
    return max(fleet.inside(chat, f"{command} || true").split())


def test_private_networks_and_the_host_are_closed_until_an_admin_allows_them(fleet, neighbour):
    host = fleet.mq1
    with http.service(fleet.lab.gateway, lambda *_: (200, {}, b"")) as url:
        # Traefik serves a panel from there, and only Traefik may.
        panel, sshd = url.removeprefix("http://"), f"{host.machine.address}:22"
        with fleet.allowing(options=("--panel-upstream", url)):
            chat = fleet.start()
            bridge = host.sh(f"docker exec {fleet.container(chat)} hostname -i").rpartition(".")[0]
            own = [sshd, f"{OWN_PUBLIC}:22", f"{bridge}.1:22"]
            closed = [*own, f"{PRIVATE}:22", f"{PRIVATE}:8080", panel]

            assert reached(fleet, chat, *closed, f"{PUBLIC}:22") == [f"{PUBLIC}:22"]
            assert fleet.inside(chat, "grep -v ' lo$' /proc/net/if_inet6 || true") == ""
            assert status(fleet, chat) == 200  # the installation's own model URL is an admin's
            for place in (panel, f"{OWN_PUBLIC}:22", "inner.test:8080"):
                edit_agent(chat, fields={"model_url": f"http://{place}", "api_key": "sk-again"})
                assert status(fleet, fleet.restarted(chat)) == 403

            with fleet.allowing(sshd, "inner.test:8080", panel):
                assert reached(fleet, chat, *closed) == [sshd, f"{PRIVATE}:8080", panel]
                assert status(fleet, chat) == 501  # from the neighbour's web server


@pytest.mark.long
def test_turning_the_firewall_off_opens_them_and_on_closes_them_again(fleet, genie):
    sshd = f"{fleet.mq1.machine.address}:22"

    with fleet.allowing(options=("--no-firewall",)):
        assert reached(fleet, genie, sshd) == [sshd]

    assert reached(fleet, genie, sshd) == []


def test_an_allow_list_lets_its_names_through_and_nothing_else(fleet, neighbour, page):
    chat = fleet.start()
    assert fetched(fleet, chat, "http://open.test:8080") == "200"

    fleet.ctl("agent", "set", "reviewer", "--allowed-hosts", "listed.test,*.inner.test", "--wait")

    for options in ("", "--proxytunnel"):
        urls = ("listed.test", "unlisted.test", PUBLIC, "a.inner.test")
        answers = [fetched(fleet, chat, f"http://{each}:8080", options) for each in urls]
        assert answers == ["200", "403", "403", "403"]
    assert status(fleet, chat) == 200
    # Nor is there a way around the proxy, be it to an address that other Genies may reach.
    model = fleet.model.url.removeprefix("http://")
    assert reached(fleet, chat, f"{PUBLIC}:8080", "listed.test:8080", model) == []
    bridge = fleet.inside(chat, "hostname -i").rpartition(".")[0]
    query = r"printf '\0\1\1\0\0\1\0\0\0\0\0\0\6direct\0\0\1\0\1'"
    fleet.inside(
        chat, f"getent hosts leak.test || true; {query} | nc -u -w 1 {bridge}.1 53 || true"
    )
    asked = neighbour.questions()
    assert [name in asked for name in ("open", "leak", "direct", "unlisted")] == [1, 0, 0, 0]

    page.goto(f"{fleet.plane.url}/genies/{chat.id}")
    expect(page.get_by_role("row", name=PUBLIC)).to_contain_text("Only a name can be allowed")
    page.get_by_role("button", name="Allow unlisted.test").click()

    wait_for(lambda: fetched(fleet, chat, "http://unlisted.test:8080") == "200", "the name")
    refused = json.loads(fleet.ctl("refused", "reviewer", "--json"))
    assert ([each["name"] for each in refused], len(runs_of(chat))) == ([PUBLIC], 2)
    fleet.ctl("agent", "set", "reviewer", "--allowed-hosts", "", "--wait")
    assert reached(fleet, chat, f"{PUBLIC}:8080") == [f"{PUBLIC}:8080"]


@pytest.mark.parametrize("allowed", [long("a.inner.test:8080"), long(f"{PRIVATE}:8080")])
def test_a_listed_name_with_a_private_address_also_takes_an_admin(fleet, neighbour, allowed):
    chat = fleet.start(allowed_hosts="*.inner.test, @npm, @pypi")
    registries = fleet.inside(chat, "cat /opt/gateway/presets/* | grep -o '//[^/ ]*'").split()

    with fleet.allowing(allowed):
        answers = [fetched(fleet, chat, f"http://a.inner.test:{port}", "-p") for port in (8080, 22)]

    assert answers == ["200", "403"]
    # The lab's resolver leads the presets' names to the neighbour too.
    assert [fetched(fleet, chat, f"http:{each}:8080") for each in registries] == ["200"] * 3


@pytest.mark.long
def test_under_an_allow_list_its_repository_stays_reachable_over_ssh(fleet):
    gitea = fleet.lab.gitea
    gitea.new_repository("shut")
    url = gitea.call("GET", "/repos/team/shut")["ssh_url"]
    chat = fleet.request_start(git_url=url, allowed_hosts="none")
    key = fleet.ctl("agent", "deploy-key", "reviewer")
    gitea.call("POST", "/repos/team/shut/keys", {"title": "Genie", "key": key})
    fleet.until(chat, "running")

    assert fleet.inside(fleet.restarted(chat), "git fetch; ls") == "README.md"
    assert fetched(fleet, chat, gitea.url) == "403"
