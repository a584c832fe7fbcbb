"""What a task from a forge is told, and the comment that reports its end."""

from uuid import UUID

from fleet.routines.forge_events import OWN_MARK, Event
from fleet.settings import settings
from fleet.store.tasks import Task
from fleet.store.transcripts import Result

MOST_REPLY_CHARACTERS = 50_000  # GitHub takes 65,536 in all
MOST_TITLE_CHARACTERS = 60
ENDS = {
    "failed": "The task has failed.",
    "cancelled": "The task was cancelled.",
    "interrupted": "The task was interrupted. Mention it to let it go on.",
}


def prompt(stored: str, event: Event, goes_on: bool) -> str:
    """Write a turn's prompt. Of the event, it has only a login and a number."""
    if event.kind == "label":
        asked = f"has labelled {event.place} for you. The payload has it."
    else:
        asked = f"has commented on {event.place}. Do what that comment in the payload asks."
    said = (
        f"{event.sender}, who may write to the repository, {asked} "
        "Your changes are pushed to a pull request, and your last message is posted as a comment."
    )
    return said if goes_on else f"{stored.rstrip()}\n\n{said}"


def title(event: Event) -> str:
    is_long = len(event.title) > MOST_TITLE_CHARACTERS
    cut = f"{event.title[: MOST_TITLE_CHARACTERS - 1]}…" if is_long else event.title
    return f"{cut} (#{event.issue})"


def comment(firing_id: UUID, task: Task, state: str, result: Result) -> str:
    """Report a turn's end. Why one failed stays in the panel, since an issue may be public."""
    panel = settings().public_url.rstrip("/")
    facts = [
        f"[Task {task.short_id}]({panel}/tasks/{task.id})" if panel else f"Task {task.short_id}"
    ]
    if state == "done" and task.changed_files and task.problem:
        facts.append("Its pull request could not be opened or updated")
    elif task.pull_request:
        facts.append(f"Pull request: {task.pull_request}")
    if result.check_status is not None:
        facts.append(f"The check {'failed' if result.check_status else 'passed'}")
    reply = result.reply.strip() or "The task is done."
    reply = reply if len(reply) <= MOST_REPLY_CHARACTERS else f"{reply[:MOST_REPLY_CHARACTERS]}…"
    # The facts come first, where no unclosed block of the reply can swallow them.
    return f"{OWN_MARK} {firing_id} -->\n{' · '.join(facts)}\n\n{ENDS.get(state, reply)}"
