"""Where an Agent starts when no Marquee is named, and what to say before it starts elsewhere."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from uuid import UUID

from fleet.store.chats import Chat

LONG_AGO = datetime.min.replace(tzinfo=UTC)


def usual(known: Sequence[Chat]) -> Chat | None:
    """Choose among an Agent's chats: one that runs or is on its way, or else the newest data."""

    def rank(chat: Chat) -> tuple[bool, bool, bool, datetime]:
        runs = chat.wanted == "run" and chat.status in ("running", "pending")
        is_whole = not (chat.incomplete or chat.data_problem)
        return runs, chat.moved_to is None, is_whole, chat.data_at or LONG_AGO

    return max(_with_data(known) or (known if len(known) == 1 else []), key=rank, default=None)


def warning(name: str, marquee_id: UUID, known: Sequence[Chat], names: Mapping[UUID, str]) -> str:
    """Say if a start there would not be on the Agent's newest data. `names` are the Marquees'."""
    here = next((chat for chat in known if chat.marquee_id == marquee_id), None)
    if here and here.condition == "moved" and here.moved_to:
        return (
            f"{name} was moved to {names[here.moved_to]}. "
            f"On {names[marquee_id]} it starts on the older copy of its data."
        )
    if (here is None or here.is_empty) and (holders := _with_data(known)):
        elsewhere = ", ".join(sorted(names[chat.marquee_id] for chat in holders))
        return f"{name} starts empty on {names[marquee_id]}. Its data stays on {elsewhere}."
    return ""


def _with_data(known: Sequence[Chat]) -> list[Chat]:
    """List the chats that have data, or are on their way to it."""
    return [
        chat
        for chat in known
        if chat.wanted != "purge" and (chat.data_at or chat.volume or chat.condition == "pending")
    ]
