"""Which operations are tools, and what a call of one does."""

import time
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from api import OPERATIONS
from fleet.errors import NotFoundError
from fleet.support.validation import Input, plainly

Call = Callable[..., Any]
# A list, so that a new operation is no tool until someone has decided that. None may delete data,
# show a secret or answer an approval. None may edit an Agent either, which can do all three.
READING = (
    *("get_me", "list_agents", "list_marquees", "list_incidents", "list_spend", "list_backups"),
    *("list_genies", "find_genie", "get_genie", "get_usage", "list_genie_events"),
    *("list_tasks", "get_task", "list_task_events", "get_task_diff"),
    *("list_routines", "list_firings"),
)
ACTING = (
    *("run_task", "reply_to_task", "cancel_task", "publish_task", "run_routine"),
    *("start_genie", "stop_genie", "restart_genie", "wake_genie"),
)
# With these, `start_genie` would give lost data up.
WITHHELD = ("empty", "confirm")
WAIT = "wait_for_task"
POLL_SECONDS = 0.5


class Wait(Input):
    """Wait until a task has ended or needs a person, and show it. Else ask again."""

    task: str
    seconds: Annotated[float, Field(ge=0, le=600)] = 50  # many clients give a tool a minute


def offered(call: Call) -> dict[str, tuple[str, dict[str, Any]]]:
    """Describe each tool that the caller has a right to, and its arguments."""
    rights, tools = set(call("get_me")["rights"]), {}
    for name in (*READING, *ACTING):
        operation = OPERATIONS[name]
        if rights.intersection(operation.rights):
            schema = operation.arguments.model_json_schema()
            fields = {
                key: each for key, each in schema["properties"].items() if key not in WITHHELD
            }
            about = "Start an Agent on a Marquee, both by name." if name == "start_genie" else ""
            tools[name] = (
                about or operation.function.__doc__ or "",
                schema | {"properties": fields},
            )
    return tools | {WAIT: (Wait.__doc__ or "", Wait.model_json_schema())}


def use(call: Call, name: str, arguments: dict[str, Any]) -> Any:
    if name == WAIT:
        with plainly():
            return _wait(call, Wait.model_validate(arguments))
    if name not in (*READING, *ACTING) or arguments.keys() & set(WITHHELD):
        raise NotFoundError("That is not offered here. A person can do it in the panel.")
    given = {key: value for key, value in arguments.items() if value is not None}
    OPERATIONS[name].checked(given)  # here, since a path cannot be made without its parts
    return call(name, **given)


def _wait(call: Call, wait: Wait) -> Any:
    until = time.monotonic() + wait.seconds
    while True:
        task = call("get_task", task=wait.task)
        is_busy = task["state"] in ("queued", "working") or task["chore"]
        if not is_busy or time.monotonic() >= until:
            return task
        time.sleep(POLL_SECONDS)
