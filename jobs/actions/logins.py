"""OAuth: broker a provider's own login, or take a credential file that exists already."""

import secrets
import time
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.agents import login_files
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError, at
from fleet.genies import client as genie_client
from fleet.genies import gate
from fleet.settings import settings
from fleet.store import (
    access,
    agents,
    chats,
    events,
    installation,
    logins,
    marquees,
    runs,
    tokens,
    transitions,
)
from fleet.store.db import transaction
from jobs.actions.agents import apply_edit
from jobs.actions.edits import Edit
from jobs.queue import queues
from jobs.rules import credentials
from jobs.work import logins as login_work

ENDINGS = ("done", "failed")


@dataclass(frozen=True)
class Progress:
    state: str  # starting, waiting, checking, done or failed
    url: str = ""
    device_code: str = ""
    wants_code: bool = False
    detail: str = ""


def store(actor: Actor, agent_id: UUID, marquee_id: UUID, file: str) -> None:
    with transaction() as db:
        actor = access.admit(db, actor)
        agent, marquee = agents.get(db, agent_id, "FOR UPDATE"), marquees.get(db, marquee_id)
        access.check(db, actor, Right.EDIT, agent)
        with at("file"):
            expires_at = login_files.expiry(PROVIDERS[agent.provider], file)
            login_files.check_env(PROVIDERS[agent.provider], agent.config().env)
        # Left in place, a long-lived token would outrank this login.
        apply_edit(db, actor, agent_id, Edit({"auth": "oauth"}, links={"oauth_token": None}))
        if not logins.replace(db, agent_id, marquee_id, file, expires_at).usable:
            raise FleetError("That login has expired, and has no token to refresh it with.", "file")
        credentials.restate(db, agent_id)
        events.record(db, actor, "logged-in", agent_id, f"On {marquee.name}.")
        if chat := chats.find(db, agent_id, marquee_id):
            transitions.stamp_drift(db, chat, actor, "Changed: login.")


def begin(actor: Actor, agent_id: UUID, marquee_id: UUID) -> str:
    """Returns a sealed handle, with which any panel process can go on with the attempt."""
    with transaction() as db:
        agent = agents.get(db, agent_id)
        access.check(db, actor, Right.EDIT, agent)
        login_files.check_env(PROVIDERS[agent.provider], agent.config().env)
        gate.check_marquee(marquees.get(db, marquee_id).state)
    attempt_id, password = uuid4(), secrets.token_urlsafe(32)
    queues.enqueue_login(attempt_id, agent_id, marquee_id, tokens.hashed(password))
    deadline = time.time() + settings().login_seconds
    return keys.encrypt(f"login {attempt_id} {agent_id} {marquee_id} {password} {deadline}")


class Broker:
    """One login attempt. Its container ends by itself, even if the broker dies."""

    def __init__(self, actor: Actor, handle: str) -> None:
        match keys.decrypt(handle).split():
            case ["login", attempt_id, agent_id, marquee_id, password, deadline]:
                self._password = password
                self._id, self._agent_id, self._marquee_id = map(
                    UUID, (attempt_id, agent_id, marquee_id)
                )
            case _:
                raise FleetError("That is not the handle of a login.")
        self._actor, self._deadline, self._last = actor, float(deadline), Progress("starting")
        with transaction() as db:
            access.check(db, actor, Right.EDIT, agents.get(db, self._agent_id))
            name, ca = login_work.name_of(attempt_id), installation.get(db).ca_certificate
            self._endpoint = marquees.get(db, self._marquee_id).endpoint(name, ca)

    def poll(self) -> Progress:
        if time.time() > self._deadline:
            return Progress("failed", detail="The login timed out. Start it again.")
        if (seen := self._call("GET")) is None:
            failed = self._failed_start()
            return Progress("failed", detail=failed.reason) if failed else self._last
        if file := seen.get("file"):
            store(self._actor, self._agent_id, self._marquee_id, str(file))
            return Progress("done")
        url = str(seen["url"])
        self._last = Progress(
            state=seen["state"] if seen["state"] != "done" else "failed",
            url=url if url.startswith("https://") else "",  # it becomes a link
            device_code=str(seen["device_code"]),
            wants_code=bool(seen["wants_code"]),
            detail=str(seen["detail"]),
        )
        return self._last

    def send_code(self, code: str) -> None:
        self._call("POST", {"code": code.strip()})

    def close(self) -> None:
        """End the login's container. Wait briefly for one that is still starting."""
        for _ in range(30):
            never_started = self._failed_start() is not None
            ended = self._call("DELETE") is not None
            if ended or never_started or time.time() > self._deadline:
                return
            time.sleep(0.5)

    def _failed_start(self) -> runs.Run | None:
        with transaction() as db:
            return next((run for run in runs.latest(db, self._id) if run.result != "ok"), None)

    def _call(self, method: str, body: Any = None) -> dict[str, Any] | None:
        return genie_client.call(self._endpoint, self._password, method, "/api/login", body)
