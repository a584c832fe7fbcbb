"""Every use of Ansible's private API. tests/roles/test_internals.py is its contract.

The plugins need the first half. The second half is for the warm process alone, which
GENIE_WARM_ANSIBLE=false turns off. Ansible reads its settings when this module is imported.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from ansible import constants
from ansible.plugins.action import ActionBase


class ActionPlugin(ActionBase):
    """ActionBase, with public names for what it keeps behind underscores."""

    uses_connection = True
    _supports_check_mode = True

    def __init_subclass__(cls) -> None:
        cls._requires_connection = cls.uses_connection

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def diff_mode(self) -> bool:
        return bool(self._task.diff)

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def template(self, value: Any) -> Any:
        return self._templar.template(value)

    @contextlib.contextmanager
    def decrypted(self, path: Path) -> Iterator[Path]:
        """Yield the file itself or, if ansible-vault has encrypted it, a temporary plain copy."""
        readable = self._loader.get_real_file(str(path))
        try:
            yield Path(readable)
        finally:
            self._loader.cleanup_tmp_file(readable)

    def execute(self, command: str, stdin: str) -> tuple[int, str, str]:
        """Run a command as the SSH user, and return its exit code, standard output and error."""
        code, *said = self._connection.exec_command(command, stdin.encode() or None, sudoable=False)
        stdout, stderr = (each.decode(errors="replace") for each in said)
        return code, stdout, stderr

    def ssh_command(self) -> list[str]:
        """Return the connection's own command, ending in the host, so that its session is used."""
        connection = self._connection
        command = connection._build_command(connection.get_option("ssh_executable"), "ssh")
        return [*map(os.fsdecode, command), str(connection.get_option("host"))]


def temporary_folder() -> Path:
    """Return the private folder that Ansible removes when it exits."""
    return Path(constants.DEFAULT_LOCAL_TMP)


# The warm process

# Each run loads every plugin of these kinds, and parses its documentation for its options.
PLUGIN_KINDS = ("become", "cache", "callback", "connection", "inventory", "shell", "strategy")
SAMPLE = "{{ x | default(1) | bool | lower | length }}{{ 1 is defined }}"


def warm_up(roles: Iterable[Path]) -> None:
    """Do the imports and the loading that every run would do."""
    import ansible.cli.playbook  # noqa: F401
    from ansible.plugins import loader
    from ansible.template import Templar, trust_as_template

    loader.init_plugin_loader()
    actions = []
    for role in roles:
        loader.add_all_plugin_dirs(str(role))  # a run that added one would drop what is loaded
        actions += [path.stem for path in role.glob("action_plugins/*.py")]
    for kind in PLUGIN_KINDS:
        list(getattr(loader, f"{kind}_loader").all(class_only=True))
    for kind in ("filter", "test"):
        list(getattr(loader, f"{kind}_loader").all())
    for name in actions:
        loader.action_loader.get(name, class_only=True)
    loader.lookup_loader.get("ansible.builtin.template", class_only=True)
    Templar().template(trust_as_template(SAMPLE))


def run_warm(command: list[str], temporary: Path) -> NoReturn:
    """Run ansible-playbook in a fork of a process that has warmed up, and raise SystemExit."""
    from ansible.cli import CLI
    from ansible.cli.playbook import PlaybookCLI

    class Loaded(CLI):
        def run(self) -> None:
            self.parse()  # CLI.run would also set the plugin loader up again, and warn

    class WarmPlaybookCLI(PlaybookCLI, Loaded):
        pass

    constants.set_constant("DEFAULT_LOCAL_TMP", str(temporary))
    WarmPlaybookCLI.cli_executor(command)
    raise SystemExit
