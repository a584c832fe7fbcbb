"""Clone the Agent's repository into the workspace, once."""

import asyncio
import os
import shutil
from pathlib import Path

from runtime.genie import cli_settings, config
from runtime.genie.config import Config
from runtime.genie.tasks.redaction import Redactor
from runtime.genie.workspace import directory, preparing

SUBMODULES = ("submodule", "update", "--init", "--recursive")


def is_due(settings: Config) -> bool:
    url = settings.git["url"]
    return bool(url) and url not in (cli_settings.read(_record()) or {})


async def once(settings: Config) -> list[str]:
    """Return a notice if it failed. It is then tried again at the next start."""
    if not is_due(settings):
        return []
    url, branch, notices = settings.git["url"], settings.git["branch"], []
    target = config.WORKSPACE / directory.name_of(url)
    if not os.path.lexists(target):
        draft = config.RECORDS / "clone"
        await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)
        which = ("--branch", branch) if branch else ()
        clone = ("clone", "--progress", *which, "--", url, str(draft))
        if problem := await _git(settings, f"Cloning {url}", config.RECORDS, *clone):
            return [f"{url} was not cloned: {problem}{_advice(problem)}"]
        draft.rename(target)
        if (target / ".gitmodules").exists() and (
            problem := await _git(settings, "Cloning its submodules", target, *SUBMODULES)
        ):
            notices.append(f"The submodules of {url} were not cloned: {problem}")
    directory.note_clone(target.name)
    cli_settings.write(_record(), (cli_settings.read(_record()) or {}) | {url: target.name})
    return notices


async def _git(settings: Config, heading: str, folder: Path, *arguments: str) -> str:
    environment = settings.tool_environment() | {"GIT_TERMINAL_PROMPT": "0"}
    command = [config.program("git"), *arguments]
    status, output = await preparing.run(heading, command, folder, environment)
    said = preparing.last_words(Redactor(settings.tasks["secrets"]).clean(output))
    return (said or f"Git exited with status {status}.") if status else ""


def _advice(problem: str) -> str:
    if "(publickey" in problem:
        return " Add the Agent's deploy key to the repository, and restart the Genie."
    return " Give the Agent a Git token." if "terminal prompts disabled" in problem else ""


def _record() -> Path:
    return config.RECORDS / "cloned.json"
