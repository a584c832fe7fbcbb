"""Run the Agent's setup script until it has succeeded once, and again when it changes."""

import hashlib
from pathlib import Path

from runtime.genie import cli_settings, config
from runtime.genie.config import Config
from runtime.genie.tasks.redaction import Redactor
from runtime.genie.workspace import clone, directory, git, preparing, staged_files


def is_due() -> bool:
    return _script().exists() and cli_settings.read(_record()) != _as_done()


async def run(settings: Config) -> list[str]:
    """Run it, print its last lines, and return a notice if it failed."""
    has_interpreter = _script().read_bytes().startswith(b"#!")
    command = ["/usr/bin/env", "--default-signal", *(() if has_interpreter else ("bash", "-e"))]
    status, output = await preparing.run(
        "Running the setup script",
        [*command, _script()],
        directory.current(settings),
        settings.tool_environment(),
    )
    output = Redactor(settings.tasks["secrets"]).clean(output)
    print(f"The setup script's output:\n{output}", flush=True)
    if status:
        return [f"The setup script failed with status {status}: {preparing.last_words(output)}"]
    cli_settings.write(_record(), _as_done())
    return []


async def run_now(settings: Config, if_due: bool) -> list[str]:
    """Run it apart from a start: by hand, or as a deploy's trial beside the running Genie."""
    if not _script().exists():
        return ["This Agent has no setup script."]
    if if_due and not is_due():
        return []
    git.configure(settings)
    preparing.begin_log()
    if notices := await clone.once(settings):
        print(*notices, sep="\n", flush=True)
    staged_files.link_files(directory.current(settings))
    return await run(settings)


def _as_done() -> dict[str, str]:
    return {"succeeded": hashlib.sha256(_script().read_bytes()).hexdigest()}


def _script() -> Path:
    return config.STAGED / "setup"


def _record() -> Path:
    return config.RECORDS / "setup.json"
