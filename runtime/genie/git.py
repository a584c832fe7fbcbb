"""The Agent's Git identity, its credential, and the repository that is cloned once."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from runtime.genie import cli_settings
from runtime.genie.config import GIT_CONFIG, RECORDS, WORKSPACE, Config

CLONED = RECORDS / "cloned.json"


def configure(config: Config) -> None:
    """Write Git's system config, so that the user's own ~/.gitconfig wins and is kept."""
    GIT_CONFIG.parent.mkdir(exist_ok=True)
    GIT_CONFIG.write_text("[include]\n\tpath = /etc/gitconfig\n")
    for key, value in (
        ("user.name", config.git["name"] or "Genie"),
        ("user.email", config.git["email"] or f"genie@{urlsplit(config.origin).hostname}"),
        ("credential.helper", config.git["token"] and "!genie git-credential"),
    ):
        if value:
            subprocess.run(["git", "config", "--file", GIT_CONFIG, "--", key, value], check=True)


def answer_credential_request(config: Config, action: str) -> None:
    asked = dict(line.rstrip("\n").partition("=")[::2] for line in sys.stdin)
    if (
        action == "get"
        and f"{asked.get('protocol')}://{asked.get('host')}".lower() == config.git["origin"]
    ):
        print(f"username={config.git['user']}\npassword={config.git['token']}")


async def clone_once(config: Config) -> list[str]:
    """Returns a notice if it failed. It is then tried again at the next start."""
    url = config.git["url"]
    cloned = cli_settings.read(CLONED) or {}
    if not url or url in cloned:
        return []
    target = WORKSPACE / PurePosixPath(urlsplit(url).path).name.removesuffix(".git")
    if not target.exists():
        draft = RECORDS / "clone"
        shutil.rmtree(draft, ignore_errors=True)
        git = await asyncio.create_subprocess_exec(
            *("git", "clone", "--quiet", "--", url, draft),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=config.cli_environment() | {"GIT_TERMINAL_PROMPT": "0"},
        )
        _, errors = await git.communicate()
        if git.returncode or target.exists():
            return [f"{url} was not cloned: {errors.decode(errors='replace').strip()[-200:]}"]
        draft.rename(target)
    cli_settings.write(CLONED, cloned | {url: target.name})
    return []
