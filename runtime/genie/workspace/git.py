"""The Agent's Git identity, its token and its deploy key. None of them is written to the volume."""

import os
import subprocess
import sys
from urllib.parse import urlsplit

from runtime.genie import config
from runtime.genie.config import Config

HELPER = "!/usr/local/bin/genie git-credential"


def configure(settings: Config) -> None:
    """Write Git's system config, so that the user's own ~/.gitconfig wins and is kept."""
    config.SCRATCH.mkdir(exist_ok=True)
    config.GIT_CONFIG.write_text("[include]\n\tpath = /etc/gitconfig\n")
    for key, value in (
        ("user.name", settings.git["name"] or "Genie"),
        ("user.email", settings.git["email"] or f"genie@{urlsplit(settings.origin).hostname}"),
        ("credential.helper", settings.git["token"] and HELPER),
        *((f"url.{to}.insteadOf", start) for start, to in settings.git["through"].items()),
    ):
        if value:
            command = [config.program("git"), "config", "--file", str(config.GIT_CONFIG)]
            # Away from the home, where a broken ~/.gitconfig would stop it.
            alone = {"GIT_CONFIG_GLOBAL": os.devnull}
            subprocess.run([*command, "--add", "--", key, value], check=True, cwd="/", env=alone)
    if ssh := settings.git["ssh"]:
        _configure_ssh(ssh, settings.proxy)


def as_it_is_reached(settings: Config, url: str) -> str:
    """Return the gateway's address for a URL of the Git host, as Git itself would."""
    for start, to in settings.git["through"].items():
        if url.lower().startswith(start.lower()):
            return str(to) + url[len(start) :]
    return url


def answer_credential_request(settings: Config, action: str) -> None:
    asked = dict(line.rstrip("\n").partition("=")[::2] for line in sys.stdin)
    origin = f"{asked.get('protocol')}://{asked.get('host')}".lower()
    if action == "get" and origin == settings.git["origin"]:
        print(f"username={settings.git['user']}\npassword={settings.git['token']}")


def _configure_ssh(ssh: dict[str, str], proxy: str | None) -> None:
    """Offer the deploy key to the repository's host alone. The image's ssh_config includes this."""
    key, pinned = config.SCRATCH / "deploy_key", config.SCRATCH / "known_hosts"
    lines = [f"Host {ssh['host']}", "CheckHostIP no", "UpdateHostKeys no"]
    if proxy:
        lines.append(f"ProxyCommand nc -X connect -x {urlsplit(proxy).netloc} %h %p")
    if ssh["key"]:
        key.touch(0o600)
        key.write_text(ssh["key"])
        lines.append(f"IdentityFile {key}")
    if ssh["hostKey"]:
        pinned.write_text(f"* {ssh['hostKey']}\n")
        lines += ["StrictHostKeyChecking yes", f"UserKnownHostsFile {pinned}"]
    else:
        first_seen = config.RECORDS / "known_hosts"
        lines += ["StrictHostKeyChecking accept-new", f"UserKnownHostsFile {first_seen}"]
    file = config.SCRATCH / "ssh_config"
    file.touch(0o600)
    file.write_text("".join(f"{line}\n" for line in lines))
