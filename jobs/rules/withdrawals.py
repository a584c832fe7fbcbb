"""Take a credential or a right away from running Genies at once.

A redeploy would not do: it waits for a busy Genie, and if it fails the old container runs on.
"""

import secrets
from collections.abc import Iterable
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor
from fleet.store import access, chats, grants, leftovers, transitions
from fleet.store.chats import Chat
from fleet.store.db import Db
from jobs.rules import backups as backup_rules


def take_down(db: Db, actor: Actor, chat: Chat, reason: str, wipe: bool = False) -> None:
    """Remove the container now, and deploy afterwards. `wipe` also clears the data volume."""
    if chat.live:
        backup_rules.cancel_backup(db, actor, chat, reason)  # first, as a stop locks them
    transitions.take_down(db, chat, actor, reason, wipe)


def withdraw_credentials(db: Db, actor: Actor, agent_id: UUID, reason: str, wipe: bool) -> None:
    leftovers.request_stops(db, agent_id)
    grants.raise_number(db, agent_id)  # the gateway may be reached sooner than the host's sshd
    for chat in chats.of_agent(db, agent_id):
        take_down(db, actor, chat, reason, wipe)


def replace_passwords(db: Db, actor: Actor, chat_ids: Iterable[UUID]) -> None:
    for chat in chats.with_ids(db, sorted(chat_ids)):
        access.clear_visits(db, chat.id)
        take_down(db, actor, chat, "Someone lost access, so it restarts with a new password.")
        transitions.set_password(db, chat, actor, keys.encrypt(secrets.token_urlsafe(24)))
