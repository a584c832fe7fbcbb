"""The base of every action plugin: it validates the arguments, and turns errors into results."""

import functools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from fleet.deploy.failures import Cause, StepError
from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import texts
from plugin_utils import internals
from plugin_utils.connection import CommandError, Connection

Result = dict[str, Any]


class Action(internals.ActionPlugin):
    """A subclass's module declares its options in DOCUMENTATION, which ansible-doc shows too."""

    _reported_at = 0.0

    def perform(self, args: dict[str, Any]) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        _, args = self.validate_argument_spec(self._argument_spec())
        try:
            return self.perform(plain(args))
        except CommandError as error:
            return error.result
        except FleetError as error:
            cause = error.cause if isinstance(error, StepError) else Cause.BAD_INPUT
            return {"failed": True, "cause": cause.value, "msg": str(error)}

    def _argument_spec(self) -> dict[str, Any]:
        documentation = sys.modules[type(self).__module__].DOCUMENTATION
        options = yaml.load(documentation, yaml.CSafeLoader)["options"]
        for option in options.values():
            del option["description"]
        return dict(options)

    @functools.cached_property
    def marquee(self) -> Connection:
        return Connection(self, self.report)

    def variable(self, name: str) -> Any:
        """Read a variable that may hold secrets. A task's argument could be shown in a log."""
        value = self.variables.get(name)
        return value and plain(self.template(value))

    def script(self, role: str, name: str) -> str:
        """Read a script from the role that this plugin came with, in a checkout or a collection."""
        plugin = Path(str(sys.modules[type(self).__module__].__file__)).resolve()
        root = next(each for each in plugin.parents if (each / "roles" / role).is_dir())
        return (root / "roles" / role / "files" / name).read_text()

    def read_file(self, name: str, what: str, variable: str) -> tuple[Path, str]:
        """Read a file that may be encrypted with ansible-vault."""
        path = Path(name).expanduser().absolute()
        if not path.is_file():
            raise FleetError(f"There is no {what} at {path}. Name one in {variable}.")
        try:
            with self.decrypted(path) as readable:
                content = texts.read_bytes(readable, 4 * settings().max_text_bytes)
        except AnsibleError as error:
            raise FleetError(f"Cannot read {path}: {error}") from None
        return path, texts.decode(content, str(path))

    def report(self, progress: str, always: bool = False) -> None:
        """Show progress on the operator's terminal, and to the job that follows this run."""
        if always or time.monotonic() - self._reported_at > 1:
            self._reported_at = time.monotonic()
            Display().display(f"  {progress}")
            if file := os.environ.get("GENIE_PROGRESS_FILE"):
                Path(file).write_text(progress)


def plain(value: Any) -> Any:
    """Copy a value without Ansible's own types, which YAML cannot write."""
    return json.loads(json.dumps(value, default=str))
