import contextlib
import dataclasses
import socket
import struct
import time
from unittest import mock

import pytest
from cryptography import x509

from fleet.genies.probes import Endpoint, Health, probe
from fleet.tls import certificates
from lab.shell import free_port
from tests.support.servers import answering, hanging, raw_server

CA = certificates.new_ca("test")
GOOD = certificates.wildcard(CA, "mq.test")


@pytest.fixture(autouse=True)
def impatient(configure):
    configure(probe_seconds=0.5)


def probed(port, name="aladdin.mq.test"):
    return probe(Endpoint(f"https://{name}:{port}", "127.0.0.1", CA.certificate))


def resetting(connection):
    connection.recv(65536)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def sending(start, then=lambda connection: None):
    def behave(connection):
        connection.recv(65536)
        connection.sendall(start)
        then(connection)

    return behave


def dripping(connection):
    for _ in range(100):
        connection.sendall(b"x")
        time.sleep(0.1)


HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"
OK = answering(200)
CASES = {
    "healthy": (OK, GOOD, Health.HEALTHY),
    "self-signed": (OK, certificates.new_ca("TRAEFIK DEFAULT CERT"), Health.TLS_ERROR),
    "expired": (OK, certificates.issue(CA, x509.DNSName("*.mq.test"), days=0.5), Health.TLS_ERROR),
    "wrong name": (OK, certificates.wildcard(CA, "other.test"), Health.TLS_ERROR),
    "unknown CA": (
        OK,
        certificates.wildcard(certificates.new_ca("x"), "mq.test"),
        Health.TLS_ERROR,
    ),
    "closed in the handshake": (sending(b""), None, Health.TLS_ERROR),
    "plain HTTP port": (OK, None, Health.TLS_ERROR),
    "reset in the handshake": (resetting, None, Health.UNREACHABLE),
    "handshake stalls": (hanging, None, Health.TIMEOUT),
    "no response": (hanging, GOOD, Health.TIMEOUT),
    "body stalls": (sending(HEAD, hanging), GOOD, Health.TIMEOUT),
    "body drips": (sending(HEAD, dripping), GOOD, Health.TIMEOUT),
    "headers drip": (sending(b"HTTP/1.1 200 OK\r\nX: ", dripping), GOOD, Health.TIMEOUT),
    "redirect body drips": (
        sending(HEAD.replace(b"200", b"302"), dripping),
        GOOD,
        Health.UNREACHABLE,
    ),
    "closed after the request": (sending(b""), GOOD, Health.UNREACHABLE),
    "body cut short": (sending(HEAD + b"{"), GOOD, Health.UNREACHABLE),
    "redirect": (answering(302, headers="Location: /login\r\n"), GOOD, Health.UNREACHABLE),
    "no router": (answering(404), GOOD, Health.UNREACHABLE),
    "dead backend": (answering(502), GOOD, Health.UNREACHABLE),
}


@pytest.mark.parametrize(("behave", "certificate", "health"), CASES.values(), ids=CASES)
def test_what_a_server_does(behave, certificate, health, configure):
    if health != Health.TIMEOUT:
        configure(probe_seconds=5)
    with raw_server(behave, certificate) as port:
        assert probed(port).health == health


def test_refused():
    assert probed(free_port()).health == Health.REFUSED


def test_a_connection_that_never_opens():
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as server,
        # One waiting connection fills the backlog, so the next one's SYN is dropped.
        socket.create_connection(server.getsockname()),
    ):
        assert probed(server.getsockname()[1]).health == Health.TIMEOUT


@pytest.mark.parametrize(
    ("resolver", "health"),
    [
        (socket.gaierror(-2, "no such name"), Health.DNS_FAILURE),
        (lambda *_, **__: time.sleep(5), Health.TIMEOUT),
    ],
)
def test_dns(resolver, health):
    # The resolver is the one thing replaced: a real query would leave the machine.
    with mock.patch("socket.getaddrinfo", side_effect=resolver):
        assert probe(Endpoint("https://aladdin.mq.test")).health == health


@pytest.mark.parametrize("name", ["a..test", "x" * 64 + ".test"])
def test_a_name_that_cannot_be_looked_up_is_an_outcome_and_no_crash(name):
    assert probe(Endpoint(f"https://{name}")).health == Health.UNREACHABLE


def test_the_environments_proxy_and_ca_bundle_are_ignored(monkeypatch, configure):
    configure(probe_seconds=5)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "/absent.pem")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)

    with raw_server(OK, GOOD) as port:
        assert probed(port).health == Health.HEALTHY


def test_a_shared_connection_is_reused_and_one_that_has_gone_bad_counts_for_nothing():
    connections = []

    def twice(connection):
        connections.append(connection)
        for _ in range(2):
            answering(200)(connection)

    with raw_server(twice, certificates.wildcard(CA, "mq.test")) as port:
        own = [Endpoint(f"https://{n}.mq.test:{port}", "127.0.0.1", CA.certificate) for n in "abc"]
        with contextlib.closing(own[0].connections()) as kept:
            healths = [probe(dataclasses.replace(each, kept=kept)).health for each in own]
    assert healths == [Health.HEALTHY] * 3
    assert len(connections) == 2
