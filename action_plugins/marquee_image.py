"""Stream a `docker save` archive to the Marquee, unless it has those images already."""

import shlex
from pathlib import Path
from typing import Any

from fleet.images import archive_contents
from fleet.settings import settings
from jobs.plugin_base import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        archive = Path(args["archive"]).expanduser()
        wanted = archive_contents(archive)
        inspect = shlex.join(["docker", "image", "inspect", "--format", "{{.Id}}", *wanted])
        present = self._low_level_execute_command(inspect, sudoable=False)["stdout"].split()
        if present == list(wanted.values()):
            return {"changed": False}
        if self._task.check_mode:
            return {"changed": True}
        # Maintenance removes only images that are listed here.
        record = f'"$HOME"/.genie-fleet/loaded/{shlex.quote(args["installation"])}'
        note = f"mkdir -p ~/.genie-fleet/loaded && echo {shlex.join(wanted.values())} >>{record}"
        self._low_level_execute_command(note, sudoable=False)
        command = ["docker", "load", "--quiet"]
        if not self.is_local:
            ssh, host = self.ssh_command()
            command = [*ssh, host, *command]
        with archive.open("rb") as file:
            return self.run_local(command, settings().deploy_seconds, stdin=file)
