"""Runs on the Marquee and changes nothing: what does it have, and what does it lack?

The controller pipes this file to python3, so it uses the standard library of Python 3.8 alone.
The answer is read by fleet/marquees/checkup.py.
"""

from __future__ import annotations

import ipaddress
import json
import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

FIREWALL = Path("/usr/local/sbin/genie-fleet-firewall")
FIREWALL_LINK = Path("/etc/systemd/system/docker.service.wants/genie-fleet-firewall.service")
SOCKET = Path("/var/run/docker.sock")
LISTENING = "0A"
CLOSES_THE_HOST = "-A GENIE-FLEET -m addrtype --dst-type LOCAL -j REJECT"


def said(*command: str) -> str | None:
    """Run a command and return its output, or None if it failed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.strip()


def text_of(path: str | Path) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def port_holder(port: int, sudo: list[str] | None, docker_answers: bool) -> str:
    """Name what holds the port, unless that is our own Traefik."""
    listing = said("docker", "ps", "--format", "{{.Names}} {{.Ports}}") if docker_answers else ""
    for line in (listing or "").splitlines():
        if re.search(rf":{port}->\d+/tcp", line):
            name = line.split()[0]
            return "" if name == "genie-traefik" else f"the container {name}"
    table = text_of("/proc/net/tcp") + text_of("/proc/net/tcp6")
    if not re.search(rf"^ *\d+: \w+:{port:04X} \S+ {LISTENING} ", table, re.MULTILINE):
        return ""
    sockets = said(*(sudo or []), "ss", "-Hltnp", f"sport = :{port}") or ""
    named = re.search(r'"(.+?)",pid=(\d+)', sockets)
    if named and named[1] == "docker-proxy" and not docker_answers:
        return ""  # it may be ours; Docker itself will refuse if it is not
    return f"{named[1]} (process {named[2]})" if named else "another program"


def ip(*arguments: str) -> str:
    program = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or "ip"
    return said(program, *arguments) or ""


def networks(docker_answers: bool) -> list[str]:
    """List the IPv4 networks and addresses that the host's routes and its Docker use."""
    used = ip("-4", "route", "show", "table", "all")
    ids = (said("docker", "network", "ls", "--quiet") or "").split() if docker_answers else []
    subnets = "{{range .IPAM.Config}}{{.Subnet}} {{end}}"
    if ids:
        # A network that goes meanwhile fails the command, which still prints the others.
        inspect = ["docker", "network", "inspect", "--format", subnets, *ids]
        used += " " + subprocess.run(inspect, capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"\d+\.\d+\.\d+\.\d+(?:/\d+)?", used)))


def own_range(docker_answers: bool) -> str:
    """Find the Genies' range in its file or, if that was deleted, from Traefik's network."""
    recorded = text_of(Path.home() / ".genie-fleet/edge/subnets").strip()
    if recorded or not docker_answers:
        return recorded
    subnet = "{{(index .IPAM.Config 0).Subnet}}"
    edge = said("docker", "network", "inspect", "--format", subnet, "genie-0-edge")
    return str(ipaddress.ip_network(edge).supernet(new_prefix=20)) if edge else ""


def apt_offers_compose(release: dict[str, str]) -> bool:
    """Whether the release packages Compose v2, or a source that the host has already does."""
    first_with_it = {"debian": 13, "ubuntu": 20}.get(release.get("ID", ""), 0)
    number = release.get("VERSION_ID", "").partition(".")[0]
    if not number.isdigit() or int(number) >= first_with_it:
        return True
    names = ("docker-compose", "docker-compose-v2", "docker-compose-plugin")
    policy = said("env", "LC_ALL=C", "apt-cache", "policy", *names) or ""
    return any(int(major) >= 2 for major in re.findall(r"Candidate: (?:\d+:)?(\d+)", policy))


def facts(port: int, library: str) -> dict[str, Any]:
    sudo: list[str] | None = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if sudo and said(*sudo, "true") is None:
        sudo = None
    info = said("docker", "info", "--format", "{{.ServerVersion}} {{.MemTotal}}")
    # With no engine it may still succeed, and leave the fields empty.
    engine = re.fullmatch(r"(\S+) (\d+)", info or "")
    version, memory = engine.groups() if engine else ("", "0")
    compose = (said("docker", "compose", "version", "--short") or "").lstrip("v")
    free_mb = said("sh", "-c", library + "docker_free_mb")
    release = dict(re.findall(r'^(\w+)="?(.*?)"?$', text_of("/etc/os-release"), re.MULTILINE))
    rules = None if sudo is None else said(*sudo, "iptables", "--wait", "--list-rules") or ""
    return {
        "home": str(Path.home()),
        "user": pwd.getpwuid(os.geteuid()).pw_name,
        "uid": os.geteuid(),
        "has_systemd": Path("/run/systemd/system").is_dir(),
        "socket_group": SOCKET.stat().st_gid if SOCKET.exists() else 0,
        "subnets": own_range(bool(engine)),
        "mtu": int(said("sh", "-c", library + "smallest_mtu") or 1500),
        "networks": networks(bool(engine)),
        "addresses": re.findall(r" inet6? ([0-9a-f.:]+)", ip("-oneline", "address")),
        "system": release.get("PRETTY_NAME") or os.uname().sysname,
        "codename": release.get("UBUNTU_CODENAME") or release.get("VERSION_CODENAME", ""),
        "has_apt": bool(shutil.which("apt-get")),
        "sudo": sudo is not None,
        "has_docker": bool(shutil.which("docker")),
        "docker": version,
        "compose": compose,
        "can_get_compose": bool(compose) or apt_offers_compose(release),
        "port_holder": port_holder(port, sudo, bool(engine)),
        "memory_mb": int(memory) >> 20,
        "free_disk_mb": int(free_mb) if free_mb else None,
        "firewall_script": text_of(FIREWALL),
        "firewall_enabled": FIREWALL_LINK.exists(),
        "firewall_loaded": None if rules is None else CLOSES_THE_HOST in rules,
    }


def main(request: dict[str, Any]) -> None:
    found = facts(int(request["https_port"]), request["library"])
    print(json.dumps({"rc": 0, "stdout": json.dumps({"host": found})}))
