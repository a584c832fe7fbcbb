"""What is done to a task between its turns. Each of these is safe to repeat."""

import os
import time
from urllib.parse import urlsplit

from runtime.genie.config import Config
from runtime.genie.tasks import records
from runtime.genie.tasks.checkout import Checkout
from runtime.genie.tasks.forge import Forge, web_address
from runtime.genie.tasks.records import Json, Task, TaskError
from runtime.genie.tasks.redaction import Redactor
from runtime.genie.workspace import git

DAY = 24 * 3600
# A folder that holds nothing of its own is kept this long, since a reply can use its caches.
SPARE_FOLDER_SECONDS = 7 * DAY


async def publish(task: Task, settings: Config, redactor: Redactor, body: str) -> Json:
    """Push the branch, and return the `url` of its pull request, or the `problem`."""
    checkout = Checkout(task, settings)
    try:
        if not task.head:
            raise TaskError("This Genie has none of its commits.")
        await checkout.push(redactor.secrets)
        address = web_address(task.url, settings.git["site"])
        reached = git.as_it_is_reached(settings, address)
        kind = "github" if urlsplit(address).hostname == "github.com" else settings.tasks["forge"]
        proxy = settings.proxy if reached == address else None
        forge = Forge(reached, kind, await checkout.credential(reached), proxy)
        pull = await forge.open_pull_request(task, body)
        task.pull_number = pull["number"]
        task.save()
        outcome = {"url": pull["html_url"]}
    except (TaskError, OSError) as error:
        outcome = {"problem": redactor.cut(str(error), 2000)}
    except (KeyError, TypeError, AttributeError):
        outcome = {"problem": "The forge did not answer as GitHub or Gitea does."}
    return outcome | {"is_pushed": bool(task.head) and task.pushed == task.head}


async def discard(task: Task, settings: Config) -> Json:
    try:
        await Checkout(task, settings).remove(with_commits=True)
    except (TaskError, OSError) as error:
        return {"problem": str(error)}
    return {}


async def tidy(task: Task, settings: Config) -> None:
    """Remove an old folder that holds nothing of its own, and transcripts past their time."""
    turns = records.turns(".end", task.id)
    idle = time.time() - max(turn.start.stat().st_mtime for turn in turns)
    checkout = Checkout(task, settings)
    is_spare = task.has_folder and idle > SPARE_FOLDER_SECONDS
    if is_spare and await checkout.holds_nothing_of_its_own():
        await checkout.remove(with_commits=False)
    if 0 < settings.tasks["days"] * DAY < idle:
        for turn in turns:
            # The emptied files stay, so that the turn is never accepted a second time.
            if (end := records.read(turn.end)) and "reply" in end:
                turn.events.unlink(missing_ok=True)
                turn.unlisted.unlink(missing_ok=True)
                began = turn.start.stat().st_mtime
                records.write(turn.end, {key: end[key] for key in ("state", "detail")})
                records.write(turn.start, {})
                os.utime(turn.start, (began, began))
