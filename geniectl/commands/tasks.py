"""Hand over tasks, follow them and answer them."""

import sys
from typing import Any

import click

from fleet.errors import FleetError
from fleet.spend.prices import dollars
from fleet.support import texts
from fleet.tasks.reports import visible
from fleet.tasks.states import STATES
from geniectl import following, options, output
from geniectl.client import call
from geniectl.commands.genies import id_of

Json = dict[str, Any]
# Its Genie is known. `--on` is taken so that a script can pass it to every command.
ignored_on = click.option("--on", expose_value=False, hidden=True)
task_id = click.argument("task_id", metavar="ID", type=options.TEXT)
one_task = options.several(task_id, ignored_on, options.as_json)
message = options.several(
    click.argument("text", type=options.TEXT),
    click.option("--start", is_flag=True, help="Start a Genie for it, if none runs."),
    click.option("--key", type=options.TEXT, help="A repeat with the same key acts only once."),
    click.option("--wait", is_flag=True, help="Wait for the turn's end, and print its reply."),
    options.as_json,
)
request_option = click.option("--request", metavar="ID", help="By default, the oldest that waits.")


@click.group()
def task() -> None:
    """Hand Agents tasks, and come back to their results."""


@task.command()
@options.name
@message
@click.option("--on", metavar="MARQUEE", type=options.TEXT, help="By default, the least busy.")
@click.option("--pr", "pull_request", is_flag=True, help="Open a pull request when it is done.")
@click.option("--base", metavar="BRANCH", type=options.TEXT, help="In place of the default one.")
@click.option(
    "--approval",
    type=click.Choice(["ask", "edits", "unattended"], case_sensitive=False),
    help="A stricter mode than the Agent's.",
)
@click.option(
    "--budget-usd", metavar="USD", help="What it may cost. By default, as its Agent says."
)
def run(name: str, text: str, on: str | None, wait: bool, **terms: Any) -> None:
    """Hand the Agent NAME a task. A TEXT of - is read from standard input."""
    report(call("run_task", agent=name, text=_read(text), marquee=on, **terms), wait)


@task.command()
@task_id
@message
@click.option("--on", metavar="MARQUEE", type=options.TEXT, help="Go on in another Genie.")
def reply(task_id: str, text: str, on: str | None, wait: bool, **choices: Any) -> None:
    """Begin another turn, continue an interrupted task, or answer its question."""
    text, requests = _read(text), call("get_task", task=task_id)["requests"]
    if question := next((each for each in requests if each["kind"] == "question"), None):
        answer = {"request": question["id"], "decision": "answer", "text": text}
        return report(call("answer_task", task=task_id, **answer), wait)
    return report(call("reply_to_task", task=task_id, text=text, marquee=on, **choices), wait)


@task.command()
@click.argument("name", type=options.TEXT, required=False)
@click.option("--on", metavar="MARQUEE", type=options.TEXT, help="Only those on this Marquee.")
@click.option("--state", type=click.Choice(STATES, case_sensitive=False))
@click.option("--count", default=100, show_default=True)
@options.as_json
def ls(name: str | None, on: str | None, state: str | None, count: int) -> None:
    """List the tasks and asks of one Agent or of all, the last to change first."""
    found = call("list_tasks", agent=name, marquee=on, state=state, count=count)
    rows = [
        each | {"task": each["id"][:8], "detail": each["detail"] or each["problem"]}
        for each in found
    ]
    output.listing(rows, "task", "agent", "marquee", "state", "title", "detail")


@task.command()
@one_task
@click.option("--wait", is_flag=True, help="Until its turn has ended.")
def show(task_id: str, wait: bool) -> None:
    """Show a task: its state, what it waits for, its reply and its changes."""
    report(call("get_task", task=task_id), wait, in_full=True)


@task.command()
@one_task
def diff(task_id: str) -> None:
    """Print what a task has changed, as a patch."""
    found = call("get_task_diff", task=task_id)
    if output.wants_json():
        return output.result(found)
    patch = found["patch"]
    click.echo(visible(patch) if sys.stdout.isatty() else patch.encode(), nl=False)
    return output.note("It is too large, so its end is left out." if found["is_cut"] else "")


@task.command()
@one_task
@click.option("--follow", "-f", is_flag=True, help="Go on until its turn has ended.")
def log(task_id: str, follow: bool) -> None:
    """Print a task's transcript."""
    following.print_log(task_id, follow)


@task.command()
@one_task
@request_option
@click.option("--for-task", is_flag=True, help="Allow the same again without asking.")
def approve(task_id: str, request: str | None, for_task: bool) -> None:
    """Allow what a task waits to do. `task show` says what that is."""
    _decide(task_id, request, "allow-task" if for_task else "allow", "")


@task.command()
@one_task
@request_option
@click.option("--note", default="", type=options.TEXT, help="What it should do instead.")
def deny(task_id: str, request: str | None, note: str) -> None:
    """Refuse what a task waits to do."""
    _decide(task_id, request, "deny", note)


@task.command()
@one_task
def cancel(task_id: str) -> None:
    """End a task's open turn. What it has changed is kept."""
    report(call("cancel_task", task=task_id), wait=False)


@task.command()
@one_task
@click.argument("usd", type=options.TEXT)
def budget(task_id: str, usd: str) -> None:
    """Set what a task may cost in all. One that waits for its budget then goes on."""
    report(call("set_task_budget", task=task_id, budget_usd=usd), wait=False)


@task.command()
@one_task
@options.wait
def pr(task_id: str, wait: bool) -> None:
    """Push a task's branch and open its pull request. Later turns update it."""
    found = call("publish_task", task=task_id)
    _report_chore(following.until_it_ends(found) if wait else found)


@task.command()
@one_task
@options.confirm
@options.wait
def discard(task_id: str, confirm: str, wait: bool) -> None:
    """DELETE a task's folder and its unpushed commits. Its transcript stays."""
    found = call("discard_task", task=task_id, confirm=confirm)
    _report_chore(following.until_it_ends(found) if wait else found)


@click.command()
@options.name
@options.on
@options.as_json
@click.argument("text", type=options.TEXT)
def ask(name: str, on: str | None, text: str) -> None:
    """Run one headless turn and print the reply. `task show` can fetch it later too."""
    asked = call("ask_genie", genie=id_of(name, on), text=text, wait=False)["task"]
    ended = following.until_it_ends(call("get_task", task=asked), quietly=True)
    output.result({"text": ended["reply"], "task": asked}, ended["reply"])
    if ended["state"] != "done":
        raise FleetError(ended["detail"])


def _read(text: str) -> str:
    return texts.decode(sys.stdin.buffer.read(), "The prompt") if text == "-" else text


def _decide(task_id: str, request_id: str | None, decision: str, note: str) -> None:
    found = call("get_task", task=task_id)
    waiting = [each for each in found["requests"] if request_id in (None, each["id"])]
    if not (waiting or request_id):
        raise FleetError(f"It waits for no approval that you may give. It is {found['state']}.")
    answer = {"request": request_id or waiting[0]["id"], "decision": decision, "text": note}
    found = call("answer_task", task=task_id, **answer)
    for each in waiting[:1]:
        output.note(
            f"{'Denied' if decision == 'deny' else 'Allowed'}: {each['text'] or each['title']}"
        )
    report(found, wait=False)


def report(found: Json, wait: bool, in_full: bool = False) -> None:
    output.note(found["notice"])
    if wait:
        output.note(following.headline(found))
        found = following.until_it_ends(found)
    output.result(found, _in_full(found) if wait or in_full else following.headline(found))
    if wait and (found["state"] != "done" or found["problem"]):
        is_done = found["state"] == "done"
        raise FleetError(found["problem"] if is_done else f"The task ended as {found['state']}.")


def _report_chore(found: Json) -> None:
    owed = found["chore"] and "Its Genie does that as soon as it runs and answers."
    output.result(found, owed or found["pull_request"] or following.headline(found))
    if found["problem"]:
        raise FleetError(found["problem"])


def _in_full(found: Json) -> str:
    files = [
        f"  {each['path']}  "
        + ("binary" if each["binary"] else "+{added} -{removed}".format(**each))
        for each in found["files"]
    ]
    check = found["check"]
    verdict = check and (f"failed with status {check['status']}" if check["status"] else "passed")
    parts = [
        "\n".join(filter(None, [following.headline(found), found["title"]])),
        *map(following.request_text, found["requests"]),
        found["reply"],
        files and "\n".join([f"Changed on {found['branch'] or 'its Genie'}:", *files]),
        check and f"The check {verdict}.\n{check['output'] if check['status'] else ''}".strip(),
        found["pull_request"] and f"Pull request: {found['pull_request']}",
        found["problem"],
        found["input_tokens"] and _spend(found),
        found["chore"] and f"Its Genie is still to {found['chore']} it.",
        found["is_discarded"] and "It was discarded.",
    ]
    return "\n\n".join(str(part) for part in parts if part)


def _spend(found: Json) -> str:
    budget = f" of {dollars(found['budget_usd'])}" if found["budget_usd"] else ""
    tokens = "{input_tokens:,} tokens in, {output_tokens:,} out".format(**found)
    return f"Spent: {dollars(found['cost_usd'])}{budget} ({tokens})."


COMMANDS = (task, ask)
