"""A task's states and limits."""

from typing import Literal, get_args

from fleet.settings import MB

State = Literal["queued", "working", "waiting", "done", "failed", "cancelled", "interrupted"]
STATES: tuple[State, ...] = get_args(State)
OPEN: tuple[State, ...] = ("queued", "working", "waiting")
# The inbox's sections.
GROUPS: dict[str, tuple[State, ...]] = {
    "needs-you": ("waiting", "interrupted"),
    "working": ("working", "queued"),
    "done": ("done",),
    "failed": ("failed", "cancelled"),
}

Decision = Literal["allow", "allow-task", "deny", "answer"]

MOST_PROMPT_BYTES = MB
MOST_QUEUED = 1000
