"""How a change reaches a Genie: through its gateway at once, or else by a redeploy."""

from collections.abc import Collection
from typing import Any

from fleet.access.policy import Actor
from fleet.agents.config import AgentConfig
from fleet.deploy.genie_file import GenieFile
from fleet.gateway import destinations, grant
from fleet.genies import client as genie_client
from fleet.settings import settings
from fleet.store import chats, grants, prices, transitions, users
from fleet.store.agents import Agent
from fleet.store.chats import Chat
from fleet.store.db import Db
from fleet.store.events import PLAYGUARD
from fleet.store.overview import Genie

PLATFORM_KEY = "platform API key"


def pass_on(db: Db, actor: Actor, agent: Agent, changed: Collection[str], reason: str) -> None:
    """Bring these changed settings, which are stored, to the Agent's Genies."""
    grants.raise_number(db, agent.id)
    config = agent.config()
    for chat in chats.of_agent(db, agent.id):
        is_well = chat.status == "running" and chat.failed_generation != chat.generation
        if not (is_well and all(_is_taken(chat, config, name) for name in changed)):
            transitions.stamp_drift(db, chat, actor, reason)


def _is_taken(chat: Chat, config: AgentConfig, name: str) -> bool:
    if name == PLATFORM_KEY:
        users_of_it = {"model": config.auth == "mana", "mcp:fibe": settings().fibe_mcp_url}
        return all(route in chat.at_gateway for route, uses in users_of_it.items() if uses)
    if name == "allowed_hosts" and not config.allowed_hosts:
        return False  # its network is made anew
    is_unprepared = any(words in chat.runtime_notice for words in genie_client.UNPREPARED)
    if name in ("git_token", "allowed_hosts") and is_unprepared:
        return False  # this may be what the clone or the setup script lacked
    return destinations.TAKEN_BY.get(name) in chat.at_gateway


def redeploy_where_lost(db: Db) -> None:
    """Only a deploy can make a grant, so that a stop's removal of one is final."""
    for chat in grants.lost(db):
        if chat.settled and chat.status == "running":
            transitions.stamp_drift(db, chat, PLAYGUARD, "Its gateway had lost its keys.")


def settings_of(db: Db, genie: Genie) -> dict[str, Any]:
    """Collect the keys of a Genie file that its grant depends on."""
    agent = genie.agent
    return agent.config().model_dump() | {
        "id": agent.id,
        "slot": genie.chat.slot,
        "password": genie.chat.password,
        "model_url": agent.model_url or settings().model_url,
        "platform_key": users.platform_key(db, agent.owner_id),
        "prices": prices.every(db),
        "grant_number": genie.chat.grant_number,
        "image_may_hold_keys": agent.image_may_hold_keys,
    }


def current(db: Db, genie: Genie) -> dict[str, Any]:
    """Return the grant for the Genie that runs, which may still await a redeploy."""
    # The gateway drops a route that is not named, and adds none that the deploy lacked.
    is_usable = genie.agent.status not in ("revoked", "deleting")
    file = GenieFile.model_validate(settings_of(db, genie) | {"gateway": is_usable})
    return grant.document(file, genie.target)
