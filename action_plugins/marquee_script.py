"""Run one of the role's shell scripts. It prints `changed` last if it changed anything.

`reads` marks one that may run in check mode. With `doing`, its lines are shown as progress.
Each can use the functions of fleet/host_routes.sh, and $mark_format to list volumes' marks.
"""

import shlex
from pathlib import Path
from typing import Any

from host.guard import VOLUME_MARK
from plugin_utils.action import GenieAction, Result, prelude

AS_ROOT = '[ "$(id -u)" = 0 ] || sudo="sudo -n"; ${sudo:-} '


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        if self._task.check_mode and not args.get("reads"):
            return {"skipped": True}
        script = Path(self._find_needle("files", args["name"])).read_text()
        script = f"mark_format={shlex.quote(VOLUME_MARK)}\n{prelude('routes')}{script}"
        command = shlex.join(["sh", "-euc", script, "sh", *args.get("arguments", ())])
        prefix = AS_ROOT if args.get("as_root") else ""
        output = self.stream(prefix + command, doing=args.get("doing", ""))
        return {"stdout": output, "changed": output.endswith("changed")}
