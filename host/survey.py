"""Runs on the Marquee and changes nothing: how are Docker, Traefik and the Genies?

The controller pipes this file to python3, so it uses the standard library of Python 3.8 alone.
The answer is read by fleet/marquees/survey.py.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import re
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

PROJECTS = Path.home() / ".genie-fleet/projects"
TRAEFIK, GATEWAY = "genie-traefik", "genie-gateway"
CHAT_LABEL = "genie-fleet.chat"
DOCKER_SECONDS = 15


def docker(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["docker", *arguments]
    try:
        return subprocess.run(
            command, capture_output=True, errors="replace", text=True, timeout=DOCKER_SECONDS
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", "Docker does not answer.")
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def survey(
    suspects: dict[str, str], https_port: int, mark_format: str, library: str
) -> dict[str, Any]:
    """Look at the host.

    `suspects` gives the host name of each chat that is to be looked at closely.
    """
    listing = docker("ps", "--all", "--quiet", "--filter", f"label={CHAT_LABEL}")
    if listing.returncode:
        return {"docker_problem": listing.stderr.strip()[-300:] or "docker ps failed."}
    inspection = docker("container", "inspect", TRAEFIK, GATEWAY, *listing.stdout.split())
    # A container may be missing. Any other error must not be taken to mean that it is.
    errors = [line for line in inspection.stderr.splitlines() if "no such" not in line.lower()]
    if inspection.returncode and (errors or not inspection.stdout):
        return {"docker_problem": " ".join(errors)[-300:] or "docker inspect failed."}
    containers = [describe(raw) for raw in json.loads(inspection.stdout)]
    with ThreadPoolExecutor(8) as pool:
        closer = [each for each in containers if each["chat"] in suspects]
        list(pool.map(lambda each: look_closely(each, suspects[each["chat"]], https_port), closer))
    for gateway in (each for each in containers if each["name"] == GATEWAY):
        gateway["answers"] = gateway["state"] == "running" and answers_inside(GATEWAY)
    return {
        "containers": containers,
        "projects": projects(),
        "volumes": data_volumes(mark_format),
        "tls_reason": tls_reason(),
        "free_disk_mb": free_disk_mb(library),
    }


def free_disk_mb(library: str) -> int | None:
    command = ["sh", "-c", library + "docker_free_mb"]
    with contextlib.suppress(ValueError, subprocess.TimeoutExpired):
        return int(subprocess.run(command, capture_output=True, timeout=DOCKER_SECONDS).stdout)
    return None


def describe(raw: dict[str, Any]) -> dict[str, Any]:
    state = raw["State"]
    started = datetime.fromisoformat(state["StartedAt"][:19] + "+00:00")
    return {
        "name": raw["Name"].lstrip("/"),
        "chat": (raw["Config"]["Labels"] or {}).get(CHAT_LABEL, ""),
        "state": state["Status"],
        "held": state["Paused"]
        and is_held((raw["Config"]["Labels"] or {}).get("genie-fleet.agent")),
        "health": (state.get("Health") or {}).get("Status", ""),
        "exit_code": state["ExitCode"],
        "restarts": raw["RestartCount"],
        "seconds_up": (datetime.now(timezone.utc) - started).total_seconds(),
        "networks": list(raw["NetworkSettings"]["Networks"] or ()),
    }


def is_held(agent: str | None) -> bool:
    """Whether a run, such as a backup, has this Agent's lock."""
    try:
        with (PROJECTS.parent / "locks" / str(agent)).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def look_closely(container: dict[str, Any], host_name: str, https_port: int) -> None:
    logs = docker("logs", "--tail", "20", container["name"])
    container["log_tail"] = (logs.stdout + logs.stderr)[-4000:]
    if container["state"] == "running":
        inside = answers_inside(container["name"])
        # At its process limit a container can run no curl, and its server may still answer.
        container["routed"] = is_routed(host_name, https_port)
        container["answers"] = container["routed"] or inside


def answers_inside(name: str) -> bool:
    curl = "curl -fs --noproxy '*' -m 2 http://127.0.0.1:${GENIE_PORT:-3000}/api/health"
    return docker("exec", name, "/bin/sh", "-c", curl).returncode == 0


def is_routed(host_name: str, port: int) -> bool:
    """Ask a Genie through this host's Traefik. The certificate is not verified."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        plain = socket.create_connection(("127.0.0.1", port), timeout=2)
        with context.wrap_socket(plain, server_hostname=host_name) as connection:
            connection.sendall(f"GET /api/health HTTP/1.0\r\nHost: {host_name}\r\n\r\n".encode())
            return b" 200 " in connection.recv(32)
    except OSError:
        return False


def data_volumes(mark_format: str) -> dict[str, str] | None:
    """Give each data volume's mark by its Agent's id, or None if Docker did not say."""
    listing = docker("volume", "ls", "--format", "{{.Name}} " + mark_format)
    found = re.findall(r"^genie-(\S+)-data (\S+)$", listing.stdout, re.MULTILINE)
    return None if listing.returncode else dict(found)


def projects() -> list[dict[str, Any]]:
    found = []
    for claim in sorted(PROJECTS.glob("*/owner.json")):
        with contextlib.suppress(OSError, ValueError):
            folder, live = claim.parent, claim.with_name("live")
            deploy = folder / "deploys" / (live.read_text().strip() if live.exists() else "none")
            state = {
                "staged": (deploy / "compose.yml").exists(),
                "has_route": (PROJECTS.parent / f"edge/dynamic/route-{folder.name}.yml").exists(),
            }
            found.append({"name": folder.name, **state, **json.loads(claim.read_text())})
    return found


def tls_reason() -> str:
    ordered = PROJECTS.parent / "edge/dynamic/order.yml"
    since = ordered.stat().st_mtime if ordered.exists() else 0
    logs = docker("logs", "--tail", "200", "--since", f"{since:.3f}", TRAEFIK)
    lines = re.sub(r"\x1b\[[0-9;]*m", "", logs.stdout + logs.stderr).splitlines()
    errors = [line for line in lines if re.search(r"ERR.*(?i:certificate|acme|tls)", line)]
    # That one is logged until the first order is through, however well it goes.
    errors = [line for line in errors if "unable to find certificate for domains" not in line]
    cause = re.search(r'error="(.+?[^\\])"', errors[-1]) if errors else None
    return cause[1].replace("\\n", " ")[-500:] if cause else "".join(errors[-1:])[-500:]


def main(request: dict[str, Any]) -> None:
    found = survey(
        request["suspects"], int(request["https_port"]), request["mark_format"], request["library"]
    )
    print(json.dumps({"rc": 0, "stdout": json.dumps({"survey": found})}))
