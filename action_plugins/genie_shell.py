"""Run a script on the Marquee through host/guard.py.

`mode` says what the script is:

    claim   a deploy's first step: takes the project's name, and changes nothing else
    enter   a teardown's first step
    change  a later step, refused once a newer run has begun
    touch   a later step that replaces nothing in Docker, so its objects are not listed first
    hold    under the lock, for what concerns the volumes alone
    pull    a download, which holds no lock and is ended by a newer run
    look    read-only

The script gets $project, $container, $network, $volumes, $image, $folder, $run and the owner's
ids as variables, and `arguments` as "$@". A claim also gets $engine, and a change
$found_volumes and $volume_mark. It can use the functions of fleet/host_*.sh, and may end
with `refuse CAUSE MESSAGE`. With `report`, its output is JSON for the outcome's facts.
"""

import json
from typing import Any

from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        mode = args.get("mode", "change")
        script = args["script"]
        if self._task.check_mode and mode not in ("claim", "hold", "look"):
            if mode != "enter":
                return {"changed": True}
            script = ""  # ownership is still checked
        result = self.on_host(
            script, mode, args.get("arguments", ()), args.get("may_be_foreign", False)
        )
        if args.get("report") and not result.get("failed"):
            result["facts"] = json.loads(result.pop("stdout"))
        return result | {"changed": mode in ("enter", "change", "touch")}
