"""The connection test: each thing that a Marquee needs, whether it has it, and the fix."""

from pydantic import BaseModel

from fleet.marquees.config import MarqueeConfig
from fleet.settings import settings
from fleet.tls.served_certificate import Served
from host.facts import CLOSES_THE_HOST

SET_UP = "Set the Marquee up, which installs it."
NEEDS_REPOSITORY = (
    "This release has no Compose v2. Give the Marquee Docker's own apt repository, as "
    "--docker-repository: the address is on Docker's install page for the distribution."
)


class Host(BaseModel):
    system: str
    sudo: bool
    has_docker: bool
    docker: str
    compose: str
    has_apt: bool
    can_get_compose: bool
    port_holder: str
    memory_mb: int
    free_disk_mb: int | None
    firewall_script: str
    firewall_loaded: bool | None  # only root can read the rules


class Finding(BaseModel):
    name: str
    found: str
    fix: str = ""  # empty when all is well


def _finding(name: str, well: object, found: str, otherwise: str, fix: str) -> Finding:
    return Finding(name=name, found=found) if well else Finding(name=name, found=otherwise, fix=fix)


def of_host(config: MarqueeConfig, host: Host) -> list[Finding]:
    user, port = config.ssh_user or "the workers' user", config.https_port
    free, needed = host.free_disk_mb, settings().min_free_disk_mb
    room = "cannot be seen" if free is None else f"{free:,} MB free"
    is_written = CLOSES_THE_HOST in host.firewall_script
    guarded = is_written if host.firewall_loaded is None else host.firewall_loaded
    compose_fix = SET_UP if host.can_get_compose or config.docker_repository else NEEDS_REPOSITORY
    return [
        Finding(name="SSH", found=f"{host.system}, as {user}"),
        _finding(
            *("sudo", host.sudo, "works", "asks for a password, or is missing"),
            f"Setup needs it to install anything. Allow `{user} ALL=(ALL) NOPASSWD: ALL`.",
        ),
        _finding(
            *("Docker", host.docker, host.docker),
            f"does not answer {user}" if host.has_docker else "missing",
            "Set the Marquee up, which starts it and grants access." if host.has_docker else SET_UP,
        ),
        _finding("Compose", host.compose, host.compose, "no version 2 or newer", compose_fix),
        _finding(
            *(f"Port {port}", not host.port_holder, "free for Traefik"),
            *(f"held by {host.port_holder}", "Stop that, or give the Marquee another HTTPS port."),
        ),
        _finding("Disk", free is None or free >= needed, room, room, f"Deploys need {needed} MB."),
        _finding(
            *("Firewall", guarded, "private networks are closed"),
            "private networks are open",
            SET_UP if config.firewall else "Turn the Marquee's firewall rule on.",
        ),
    ]


def obstacles(config: MarqueeConfig, host: Host) -> list[Finding]:
    """List what a setup would not mend, and would stop at."""
    lacks = not (host.docker and host.compose)
    if lacks and not host.has_apt:
        fix = "Install both. Only on Debian and Ubuntu can a setup do that."
        return [Finding(name="Docker and Compose v2", found="missing", fix=fix)]
    needs_sudo = lacks or (config.firewall and not host.firewall_script)
    mended = {"Docker", "Firewall", "" if needs_sudo else "sudo"}
    return [f for f in of_host(config, host) if f.fix not in ("", SET_UP) and f.name not in mended]


def of_ssh_failure(reason: str) -> Finding:
    fix = "Check the address, port, user and key, and that the host has python3."
    return Finding(name="SSH", found=reason, fix=fix)


def of_dns(config: MarqueeConfig, wildcard: list[str], host: list[str]) -> Finding:
    """Judge the DNS records.

    `wildcard` and `host` are the addresses that a Genie's name and the host's resolve to.
    """
    fix = f"Create the DNS record `*.{config.root_domain} A {next(iter(host), 'HOST-ADDRESS')}`."
    if config.root_domain.endswith(".localhost"):
        return Finding(name="Wildcard DNS", found="browsers send *.localhost to loopback")
    if not wildcard:
        return Finding(name="Wildcard DNS", found="does not resolve", fix=fix)
    found = f"leads to {', '.join(wildcard)}"
    unless = f"Unless that is this host too: {fix}"
    return _finding("Wildcard DNS", set(wildcard) & set(host), found, found, unless)


def of_certificate(config: MarqueeConfig, served: Served | None, warning: str) -> Finding:
    if served and served.until and not served.problem:
        return Finding(name="Certificate", found=f"valid until {served.until:%Y-%m-%d}")
    if served is None and config.tls == "per-name":
        return Finding(name="Certificate", found="ordered for each Genie when it starts")
    if served is None:
        fix = f"Set the Marquee up, and let port {config.https_port} through any firewall."
        return Finding(name="Certificate", found="none is served", fix=fix)
    fixes = {
        "own": "Give the whole chain, and its authority if that is not a public one.",
        "private-ca": "Set the Marquee up again.",
    }
    fix = warning or fixes.get(config.tls, "It is being ordered, which can take minutes.")
    return Finding(name="Certificate", found=served.problem, fix=fix)
