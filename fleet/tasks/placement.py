"""Decide which Genie takes each queued task of one Agent, or say what the task waits for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol
from uuid import UUID

from fleet.store.chats import Chat


class Queued(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def chat_id(self) -> UUID | None: ...


@dataclass(frozen=True)
class Place:
    chat: Chat | None
    detail: str
    sleeper: Chat | None = None  # to be woken for it


def place(
    queued: Sequence[Queued],
    genies: Mapping[str, Chat],
    under_way: Counter[tuple[UUID, str]],
    at_once: int,
) -> list[Place]:
    """Place the tasks in their order.

    `genies` are the Agent's by their Marquees' names. `under_way` counts by Genie and kind.
    """
    load, places = under_way.copy(), []
    woken: set[UUID] = set()
    for task in queued:
        most = at_once if task.kind == "task" else 1  # asks share one conversation
        choices = {name: chat for name, chat in genies.items() if task.chat_id in (None, chat.id)}
        ready = [name for name, chat in choices.items() if is_ready(chat)]
        name = min(ready, key=lambda each: (load[genies[each].id, task.kind], each), default="")
        if name and load[genies[name].id, task.kind] < most:
            load[genies[name].id, task.kind] += 1
            places.append(Place(genies[name], f"Handing it to its Genie on {name}."))
        elif sleeper := _to_wake(choices, woken):
            woken.add(choices[sleeper].id)
            places.append(Place(None, f"Waking its Genie on {sleeper}.", choices[sleeper]))
        elif name and task.kind == "ask":
            places.append(Place(None, "Waiting for the asks before it."))
        elif name:
            full = f"{' and '.join(sorted(ready))} {'each run' if ready[1:] else 'runs'}"
            places.append(Place(None, f"Waiting for a free place: {full} {most} at once."))
        else:
            places.append(Place(None, _why_none_is_ready(choices)))
    return places


def is_ready(chat: Chat) -> bool:
    """Whether it can take a turn. If a change is owed it takes none, or that would never come."""
    return chat.condition == "running" and chat.settled and not chat.awaits_its_grant


def _to_wake(choices: Mapping[str, Chat], woken: set[UUID]) -> str:
    """Name a sleeper for a task that has no place, unless another Genie is on its way."""
    sleepers = sorted(name for name, chat in choices.items() if chat.asleep)
    if any(chat.condition == "pending" and not chat.attempts for chat in choices.values()):
        return ""
    waking = [name for name in sleepers if choices[name].id in woken]
    return next(iter(waking or sleepers), "")


def waiting_for(name: str, chat: Chat) -> str:
    if chat.asleep:
        return f"Its Genie on {name} is asleep."
    if not chat.live:
        return f"Waiting for a start: its Genie on {name} is {chat.condition.replace('-', ' ')}."
    if chat.status == "error":
        return f"Waiting for a start: its Genie on {name} has failed."
    if chat.status == "pending":
        return f"Waiting for its Genie on {name} to start."
    if chat.has_work or chat.awaits_its_grant:
        return f"Waiting for a change to be applied to its Genie on {name}."
    return f"Waiting for its Genie on {name} to answer."


def _why_none_is_ready(choices: Mapping[str, Chat]) -> str:
    live = {name: chat for name, chat in choices.items() if chat.live}
    if not live and len(choices) != 1:
        return "Waiting for a start: none of its Agent's Genies runs."
    return " ".join(waiting_for(name, chat) for name, chat in sorted((live or choices).items()))
