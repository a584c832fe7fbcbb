"""What a Start form offers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from fleet.store import chats, marquees
from fleet.store.agents import Agent
from fleet.store.db import Db
from jobs.rules import placement


@dataclass(frozen=True)
class Choices:
    labels: dict[UUID, str]
    usual: UUID | None


def choices(db: Db, agents: Sequence[Agent]) -> dict[UUID, Choices]:
    """For each Agent, label every Marquee with what a start there would find."""
    names, known = marquees.names(db), defaultdict(list)
    for chat in chats.of_agents(db, [agent.id for agent in agents]):
        known[chat.agent_id].append(chat)
    return {agent.id: _choices(names, known[agent.id]) for agent in agents}


def _choices(names: dict[UUID, str], known: list[chats.Chat]) -> Choices:
    labels, usual = dict(names), placement.usual(known)
    if usual and not usual.is_empty:
        labels = {key: f"{name} (starts empty)" for key, name in names.items()}
        for chat in known:
            if not chat.is_empty and chat.marquee_id in names:
                note = " (older copy)" if chat.condition == "moved" else ""
                labels[chat.marquee_id] = names[chat.marquee_id] + note
    return Choices(labels, usual.marquee_id if usual else None)
