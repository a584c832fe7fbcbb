"""Whether an Agent has what its auth mode needs, and credentials that change while it runs."""

import contextlib
import functools
import time
from collections.abc import Callable
from datetime import UTC, datetime
from uuid import UUID

from fleet.access.policy import Actor
from fleet.agents import git_urls, github_app, login_files, mcp_wiring
from fleet.agents.providers import PROVIDERS
from fleet.deploy.failures import Cause, StepError
from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.settings import settings
from fleet.store import agents, events, logins, users
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from jobs.rules import grants, withdrawals

# Each GitHub server's token, and when it expires.
Minted = dict[str, tuple[str, float]]


def restate(db: Db, agent_id: UUID) -> Agent:
    """Set the Agent's status from the credentials that it has now."""
    agent = agents.get(db, agent_id)
    config = agent.config()
    agent = with_deploy_key(db, agent)
    if config.needs_login:
        ends = [login.expires_at for login in logins.of_agent(db, agent_id)]
        last = None if None in ends else max(filter(None, ends), default=None)
        return agents.set_status(db, agent, authenticated=bool(ends), expires_at=last)
    usable = config.has_key(users.platform_key(db, agent.owner_id))
    return agents.set_status(db, agent, authenticated=usable, expires_at=None)


def with_deploy_key(db: Db, agent: Agent) -> Agent:
    """Make the key that a repository over SSH needs, unless the Agent has one."""
    lacks_it = git_urls.ssh_host(agent.git_url) and not agent.deploy_key
    return agents.renew_deploy_key(db, agent.id) if lacks_it else agent


def follow_platform_key(db: Db, actor: Actor, agent: Agent, removed: bool) -> None:
    """Give the Agent its owner's key. With `removed`, the one that it had must go at once."""
    if agent.auth == "mana" and agent.status != "revoked":
        restate(db, agent.id)
    if agent.auth != "mana" and not settings().fibe_mcp_url:
        return
    if removed:
        reason = "Removed: platform API key."
        withdrawals.withdraw_credentials(db, actor, agent.id, reason, agent.auth == "mana")
    else:
        grants.pass_on(db, actor, agent, [grants.PLATFORM_KEY], "Changed: platform API key.")


def check_login(db: Db, agent: Agent, marquee: Marquee) -> logins.Login | None:
    """Returns the login to use there, if the Agent needs one."""
    if not agent.config().needs_login:
        return None
    login = logins.find(db, agent.id, marquee.id)
    if not (login and login.usable):
        message = (
            f"{agent.name} needs a login of its own on {marquee.name}, because a token that "
            "rotates works in one place only. Log in there first."
        )
        raise StepError(Cause.UNUSABLE_AGENT, message)
    return login


def copy_back(genie: Genie) -> None:
    """Keep the token that the CLI has refreshed. This is no drift: the Genie has it already."""
    if genie.agent.auth != "oauth":
        return
    with transaction() as db:
        login = logins.find(db, genie.agent.id, genie.marquee.id)
    held = login and genie_client.held_login(genie.endpoint, genie.chat.password)
    if not (login and held) or held.id != str(login.id) or held.file == login.file:
        return
    expires_at: datetime | None
    if held.file is None:  # the CLI logged out, or threw away a token that was refused
        if not login.usable:
            return
        file, expires_at = login.file, datetime.now(UTC)
    else:
        try:
            expiry = login_files.expiry(PROVIDERS[genie.agent.provider], held.file)
        except FleetError:
            return  # half written; the next round reads it again
        file, expires_at = held.file, expiry
    with transaction() as db:
        agents.hold(db, genie.agent.id)
        if logins.refresh(db, login, file, expires_at):
            restate(db, genie.agent.id)
            kind = "login-refreshed" if held.file else "login-ended"
            events.record(db, PLAYGUARD, kind, genie.agent.id, f"On {genie.marquee.name}.")


def mint_github_tokens(agent: Agent) -> Minted:
    """Mint a token for each installation.

    A deploy goes on without one that fails. Playguard keeps trying, and says why.
    """
    minted = {}
    for name, installation in mcp_wiring.github_names(agent.github_installations).items():
        with contextlib.suppress(FleetError):
            minted[name] = github_app.mint(installation, agent.github_repositories)
    return minted


def renew_github_tokens(genie: Genie, held_inside: dict[str, float]) -> list[str]:
    """Renew the tokens that end soon, wherever they are held. Return what went wrong."""
    chat = genie.chat
    if not (genie.agent.github_installations and "mcp:github" in chat.at_gateway):
        give = functools.partial(genie_client.give_token, genie.endpoint, chat.password)
        return _renew(genie.agent, held_inside, give)
    with contextlib.closing(genie.marquee.gateway_link(genie.installation)) as link:
        try:
            give = functools.partial(link.give_token, chat.id)
            return _renew(genie.agent, link.token_expiries(chat.id), give)
        except OSError:
            return []  # the Marquee says that its gateway is silent


def _renew(
    agent: Agent, expiries: dict[str, float], give: Callable[[str, str, float], None]
) -> list[str]:
    """The Agent's config, not the Genie, says what may be minted."""
    problems = []
    for name, installation in mcp_wiring.github_names(agent.github_installations).items():
        if name in expiries and expiries[name] < time.time() + settings().github_renew_seconds:
            try:
                give(name, *github_app.mint(installation, agent.github_repositories))
            except FleetError as error:
                problems.append(str(error))
    return problems
