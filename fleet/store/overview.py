"""A chat together with its Agent and Marquee, as every screen and job needs it."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from fleet import login_files, slots
from fleet.probes import Endpoint
from fleet.store import agents, chats, installation, logins, marquees, users
from fleet.store.db import Db
from fleet.target import Target


@dataclass(frozen=True)
class Genie:
    chat: chats.Chat
    agent: agents.Agent
    marquee: marquees.Marquee
    installation: installation.Installation

    @property
    def target(self) -> Target:
        return Target(
            installation=str(self.installation.id),
            chat=str(self.chat.id),
            agent=str(self.agent.id),
            slot=self.chat.slot,
            root_domain=self.marquee.root_domain,
            https_port=self.marquee.https_port,
        )

    @property
    def endpoint(self) -> Endpoint:
        return self.marquee.endpoint(slots.NAMES[self.chat.slot], self.installation.ca_certificate)

    @property
    def setup_wait(self) -> str:
        if self.chat.status != "pending" or self.marquee.ever_ready:
            return ""
        return f"Waiting for the Marquee's setup. {self.marquee.setup_detail}".strip()

    @property
    def detail(self) -> str:
        return self.chat.summary or self.setup_wait

    def secrets(self, db: Db) -> list[str]:
        platform_key = users.platform_key(db, self.agent.owner_id)
        login = logins.find(db, self.agent.id, self.marquee.id)
        return [
            *(*self.agent.config().secrets(), self.chat.password, platform_key, platform_key[-20:]),
            *(registry.password for registry in self.marquee.config().registries),
            *(login_files.secrets(login.file) if login else ()),
        ]

    def listing(self) -> dict[str, Any]:
        next_try = self.chat.next_try_at
        return {
            "agent": self.agent.name,
            "marquee": self.marquee.name,
            "status": self.chat.status,
            "project": self.chat.project,
            "url": self.target.url,
            "detail": self.detail,
            "id": str(self.chat.id),
            "wanted": self.chat.wanted,
            "attempts": self.chat.attempts,
            "next_try_at": next_try.isoformat() if next_try else None,
        }


def get(db: Db, chat_id: UUID) -> Genie:
    # The chat first: config that is newer than its generation only costs one more deploy.
    chat = chats.get(db, chat_id)
    agent, marquee = agents.get(db, chat.agent_id), marquees.get(db, chat.marquee_id)
    return Genie(chat, agent, marquee, installation.get(db))


def every(db: Db, marquee_id: UUID | None = None) -> list[Genie]:
    listed = chats.on_marquee(db, marquee_id) if marquee_id else chats.every(db)
    agent_by_id = {agent.id: agent for agent in agents.every(db)}
    marquee_by_id = {marquee.id: marquee for marquee in marquees.every(db)}
    this = installation.get(db)
    return [
        Genie(chat, agent_by_id[chat.agent_id], marquee_by_id[chat.marquee_id], this)
        for chat in listed
        if chat.agent_id in agent_by_id  # it may have been deleted between the two queries
    ]


def live(db: Db, marquee_id: UUID | None = None) -> list[Genie]:
    return [genie for genie in every(db, marquee_id) if genie.chat.live]
