"""Pebble as the certificate authority, with a scripted acme-dns and its DNS zone."""

import contextlib
import ipaddress
import json
import secrets
import socketserver
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import dns.flags
import dns.message
import dns.rdatatype
import dns.rrset
from cryptography import x509

from fleet.support import web
from fleet.tls import certificates
from lab.shell import background, free_port, wait_for

EAB_KID = "kid-1"
ZONE = "test."


class Acme(contextlib.ExitStack):
    """`records` maps a name and a type to values. A name may begin with `*.`."""

    def __init__(self, address: str, folder: Path, tls_port: int) -> None:
        super().__init__()
        self._address, self._folder, self._tls_port = address, folder, tls_port
        self.eab_key = secrets.token_urlsafe(32)
        self.accounts: dict[str, dict[str, str]] = {}
        self.records: dict[tuple[str, str], list[str]] = {
            (ZONE, "SOA"): [f"ns.{ZONE} hostmaster.{ZONE} 1 60 60 60 1"]
        }

    def __enter__(self) -> Self:
        port = free_port()
        self.resolver = f"{self._address}:{port}"
        self._serve(socketserver.ThreadingUDPServer((self._address, port), _OverUdp))
        self._serve(socketserver.ThreadingTCPServer((self._address, port), _OverTcp))
        api = self._serve(ThreadingHTTPServer((self._address, 0), _AcmeDns))
        self.acme_dns_url = f"http://{self._address}:{api.server_port}"
        self._start_pebble()
        return self

    def issued(self) -> int:
        return (self._folder / "pebble.log").read_text().count("Issued certificate serial")

    def orders(self) -> int:
        return (self._folder / "pebble.log").read_text().count("Added order")

    def answer(self, wire: bytes) -> bytes:
        query = dns.message.from_wire(wire)
        reply = dns.message.make_response(query, recursion_available=True)
        reply.flags |= dns.flags.AA
        name = query.question[0].name.to_text().lower()
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        if alias := self.records.get((name, "CNAME")):
            reply.answer.append(dns.rrset.from_text(name, 0, "IN", "CNAME", *alias))
            name = alias[0]
        wildcard = f"*.{name.partition('.')[2]}"
        if values := self.records.get((name, kind)) or self.records.get((wildcard, kind)):
            reply.answer.append(dns.rrset.from_text(name, 0, "IN", kind, *values))
        return reply.to_wire()

    def _serve(self, server: Any) -> Any:
        server.acme, server.daemon_threads = self, True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.enter_context(server)
        self.callback(server.shutdown)
        return server

    def _start_pebble(self) -> None:
        ca = certificates.new_ca("Pebble's listener")
        listener = certificates.issue(ca, x509.IPAddress(ipaddress.ip_address(self._address)))
        (self._folder / "listener.pem").write_text(listener.certificate + listener.key)
        listen, manage = (f"{self._address}:{free_port()}" for _ in range(2))
        config = {
            "listenAddress": listen,
            "managementListenAddress": manage,
            "certificate": "listener.pem",
            "privateKey": "listener.pem",
            "httpPort": 80,
            "tlsPort": self._tls_port,
            "externalAccountBindingRequired": True,
            "externalAccountMACKeys": {EAB_KID: self.eab_key},
        }
        (self._folder / "pebble.json").write_text(json.dumps({"pebble": config}))
        quick = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"}
        log = self.enter_context((self._folder / "pebble.log").open("w"))
        command = ("pebble", "-config", "pebble.json", "-dnsserver", self.resolver)
        options = {"cwd": self._folder, "stdout": log, "stderr": log}
        self.enter_context(background(*command, env={"PATH": "/usr/bin", **quick}, **options))
        trust = ssl.create_default_context(cadata=ca.certificate)

        def root() -> str | None:
            url = f"https://{manage}/roots/0"
            with contextlib.suppress(OSError):
                return web.request("GET", url, timeout=(2, 2), trust=trust).text
            return None

        self.directory = f"https://{listen}/dir"
        self.authorities = ca.certificate + wait_for(root, "Pebble")


class _OverUdp(socketserver.DatagramRequestHandler):
    server: Any

    def handle(self) -> None:
        self.wfile.write(self.server.acme.answer(self.rfile.read()))


class _OverTcp(socketserver.StreamRequestHandler):
    server: Any

    def handle(self) -> None:
        reply = self.server.acme.answer(self.rfile.read(int.from_bytes(self.rfile.read(2))))
        self.wfile.write(len(reply).to_bytes(2) + reply)


class _AcmeDns(BaseHTTPRequestHandler):
    server: Any

    def do_POST(self) -> None:
        acme, body = self.server.acme, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path == "/register":
            account = {name: str(uuid.uuid4()) for name in ("username", "password", "subdomain")}
            account["fulldomain"] = f"{account['subdomain']}.auth.test"
            acme.accounts[account["username"]] = account
            return self._reply(201, account)
        account, update = acme.accounts.get(self.headers["X-Api-User"], {}), json.loads(body)
        offered = self.headers["X-Api-Key"], update["subdomain"]
        if offered != (account.get("password"), account.get("subdomain")):
            return self._reply(401, {"error": "forbidden"})
        key = f"{account['fulldomain']}.", "TXT"
        acme.records[key] = [*acme.records.get(key, []), f'"{update["txt"]}"'][-2:]
        return self._reply(200, {"txt": update["txt"]})

    def _reply(self, status: int, body: dict[str, str]) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments: Any) -> None:
        pass
