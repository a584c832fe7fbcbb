"""Send the rendered files, the prompt, the skills and the mounted files in one stream."""

from typing import Any

from fleet.deploy import staging, summary
from fleet.gateway import grant
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_stage
short_description: Send a Genie's files to the Marquee
description:
  - Sends what genie_render wrote, the prompt, the skills and the mounted files to a new folder.
  - It sends nothing if the live deploy has the same. With --diff it shows what differs, and no
    secret.
options:
  force:
    description: Send the files even if nothing differs.
    type: bool
    default: false
  recovery:
    description: If a download fails, use the live deploy's copy of that file.
    type: bool
    default: false
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        genie, deploy = self.read_genie(), self.local_folder / "deploy"
        failed = staging.gather(genie, deploy / "genie", args["recovery"])
        notices = [f"{why} The last good copy is used." for why in failed.values()]
        result: Result = {"changed": True, "notices": notices}
        if not self.attempt.by_job:  # a job always recreates, so it has nothing to compare
            wanted = summary.of(genie, deploy, grant.parts(self.grant_of(genie)))
            (deploy / "summary.txt").write_text(wanted)
            standing, _, live = self.look("stage/live-summary.sh").partition("\n")
            live = f"{live}\n" if live else ""
            result["changed"] = args["force"] or standing != "newest" or live != wanted
            if self.diff_mode:
                result["diff"] = {"before": live, "after": wanted}
        if result["changed"] and not self.check_mode:
            # Readable by the container's user, whatever its uid. ~/.genie-fleet keeps others out.
            self.marquee.send(deploy, self.remote_folder, self.attempt.seconds_left)
            if failed:
                self.run_script("stage/last-copies.sh", Access.TOUCH, names="\n".join(failed))
        return result
