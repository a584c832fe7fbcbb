"""Set the home and the workspace up, and keep them usable. No failure here ends the Genie."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from runtime.genie import cli_settings, config, credentials
from runtime.genie.config import Config
from runtime.genie.notices import Notices
from runtime.genie.workspace import (
    clone,
    directory,
    git,
    lock,
    preparing,
    repair,
    setup,
    staged_files,
)

RELINK_SECONDS = 2


class Keeper:
    def __init__(self, settings: Config, notices: Notices) -> None:
        self._settings, self._notices = settings, notices
        self._is_prepared = asyncio.Event()
        self._lock = lock.hold()

    def open(self) -> None:
        """Do what is quick, and what must be done before anyone gets in."""
        self._repair()
        with self._notices.of_failure("The CLI's directory could not be recorded"):
            directory.note_first_start(self._settings)
        with self._notices.of_failure("The CLI's credentials could not be written"):
            credentials.prepare(self._settings)
        with self._notices.of_failure("Git could not be set up"):
            git.configure(self._settings)

    async def prepare(self, show: Callable[[Sequence[str]], Awaitable[None]]) -> None:
        """Clone the repository and run the setup script, with their output in the terminal."""
        settings = self._settings
        with self._lock:
            if clone.is_due(settings) or setup.is_due():
                with self._notices.of_failure("The setup's log could not be begun"):
                    preparing.begin_log()
                await show(["/usr/bin/tail", "--lines=+1", "-F", str(preparing.log())])
            with self._notices.of_failure("The repository was not cloned"):
                self._notices.set("clone", await clone.once(settings))
            self._repair()
            self._apply_settings()
            with self._notices.of_failure("The links of an earlier deploy could not be removed"):
                staged_files.drop_stale(settings, directory.current(settings))
            self._link_instructions()
            self._link_files()
            with self._notices.of_failure("The setup script did not run"):
                if setup.is_due():
                    self._notices.set("setup", await setup.run(settings))
        self._is_prepared.set()

    def is_prepared(self) -> bool:
        return self._is_prepared.is_set()

    async def ready(self) -> None:
        """Wait for the preparation, and mend what has broken since. A CLI is about to start."""
        await self._is_prepared.wait()
        self._repair()
        self._link_instructions()
        self._link_files()
        if not self._settings_are_intact():
            await asyncio.sleep(0.3)  # a CLI may be in the middle of writing one
            if not self._settings_are_intact():
                self._apply_settings()

    async def keep_linked(self, folders_of_tasks: Callable[[], Iterable[Path]]) -> None:
        """Put back the mounted files that a `git clean` or an `rm` has taken."""
        await self._is_prepared.wait()
        while True:
            await asyncio.sleep(RELINK_SECONDS)
            self._link_files()
            with self._notices.of_failure("A task's mounted files could not be linked"):
                for folder in filter(Path.is_dir, folders_of_tasks()):
                    staged_files.link_all(config.STAGED / "files", folder)
            if not setup.is_due():  # someone has run it by hand
                self._notices.set("setup")

    def _repair(self) -> None:
        settings, home = self._settings, config.HOME
        files = [home / name for name in settings.settings]
        of_the_cli = [home / settings.skills_path, *(file.parent for file in files)]
        with self._notices.of_failure("The home or the workspace could not be mended"):
            for folder in (config.DATA, home, config.WORKSPACE):
                self._notices.add("repairs", repair.folder(folder, is_expected=True))
            for folder in (config.RECORDS, *of_the_cli):
                self._notices.add("repairs", repair.tree(folder))
            for file in files:
                self._notices.add("repairs", repair.file(file))

    def _link_instructions(self) -> None:
        with self._notices.of_failure("The prompt and the skills could not be linked"):
            start = directory.current(self._settings)
            self._notices.set("instructions", staged_files.link_instructions(self._settings, start))

    def _link_files(self) -> None:
        with self._notices.of_failure("The mounted files could not be linked"):
            self._notices.set("directory", directory.problems(self._settings))
            self._notices.set("files", staged_files.link_files(directory.current(self._settings)))

    def _apply_settings(self) -> None:
        with self._notices.of_failure("The CLI's settings could not be written"):
            record = config.RECORDS / "settings.json"
            self._notices.add("repairs", cli_settings.apply(config.HOME, self._wanted(), record))

    def _settings_are_intact(self) -> bool:
        wanted = self._wanted().items()
        return all(cli_settings.has(config.HOME / name, keys) for name, keys in wanted)

    def _wanted(self) -> dict[str, dict[str, Any]]:
        folders = [directory.checkout(self._settings), directory.current(self._settings)]
        return dict(_trusting(self._settings.settings, list(map(str, dict.fromkeys(folders)))))


def _trusting(settings: Any, folders: list[str]) -> Any:
    """Say of these folders whatever the settings say of the workspace, which is to trust it."""
    workspace = str(config.WORKSPACE)
    if isinstance(settings, list) and workspace in settings:
        return list(dict.fromkeys([*settings, *folders]))
    if not isinstance(settings, dict):
        return settings
    more = dict.fromkeys(folders, settings[workspace]) if workspace in settings else {}
    return {key: _trusting(value, folders) for key, value in (settings | more).items()}
