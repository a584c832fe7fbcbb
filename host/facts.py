"""Runs on the Marquee and changes nothing: what does it have, and what does it lack?

The controller pipes this file to python3, so it uses the standard library of Python 3.8 alone.
The answer is read by fleet/marquees/checkup.py.
"""

from __future__ import annotations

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


def networks(docker_answers: bool) -> list[str]:
    """List the IPv4 networks and addresses that the host's routes and its Docker use."""
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or "ip"
    used = said(ip, "-4", "route", "show", "table", "all") or ""
    ids = (said("docker", "network", "ls", "--quiet") or "").split() if docker_answers else []
    subnets = "{{range .IPAM.Config}}{{.Subnet}} {{end}}"
    if ids:
        # A network that goes meanwhile fails the command, which still prints the others.
        inspect = ["docker", "network", "inspect", "--format", subnets, *ids]
        used += " " + subprocess.run(inspect, capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"\d+\.\d+\.\d+\.\d+(?:/\d+)?", used)))


def facts(port: int) -> dict[str, Any]:
    sudo: list[str] | None = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if sudo and said(*sudo, "true") is None:
        sudo = None
    info = said("docker", "info", "--format", "{{.ServerVersion}} {{.MemTotal}} {{.DockerRootDir}}")
    # With no engine it may still succeed, and leave the fields empty.
    engine = re.fullmatch(r"(\S+) (\d+) (.+)", info or "")
    version, memory, root = engine.groups() if engine else ("", "0", "/var/lib")
    release = dict(re.findall(r'^(\w+)="?(.*?)"?$', text_of("/etc/os-release"), re.MULTILINE))
    rules = None if sudo is None else said(*sudo, "iptables", "--wait", "--list-rules") or ""
    return {
        "home": str(Path.home()),
        "user": pwd.getpwuid(os.geteuid()).pw_name,
        "uid": os.geteuid(),
        "has_systemd": Path("/run/systemd/system").is_dir(),
        "socket_group": SOCKET.stat().st_gid if SOCKET.exists() else 0,
        "subnets": text_of(Path.home() / ".genie-fleet/edge/subnets").strip(),
        "networks": networks(bool(engine)),
        "system": release.get("PRETTY_NAME") or os.uname().sysname,
        "has_apt": bool(shutil.which("apt-get")),
        "sudo": sudo is not None,
        "has_docker": bool(shutil.which("docker")),
        "docker": version,
        "compose": (said("docker", "compose", "version", "--short") or "").lstrip("v"),
        "rsync": bool(shutil.which("rsync")),
        "port_holder": port_holder(port, sudo, bool(engine)),
        "memory_mb": int(memory) >> 20,
        # Docker Desktop keeps its disk in a VM, where this cannot see it.
        "free_disk_mb": shutil.disk_usage(root).free >> 20 if Path(root).is_dir() else None,
        "firewall_script": text_of(FIREWALL),
        "firewall_enabled": FIREWALL_LINK.exists(),
        "firewall_loaded": None if rules is None else "-j GENIE-FLEET" in rules,
    }


def main(request: dict[str, Any]) -> None:
    found = facts(int(request["https_port"]))
    print("\n" + json.dumps({"rc": 0, "stdout": json.dumps({"host": found})}))
