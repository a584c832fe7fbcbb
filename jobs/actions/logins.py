"""OAuth: broker a provider's own login, or take a credential file that exists already."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from fleet import gate, genie_api, login_files
from fleet.errors import FleetError
from fleet.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import agents, chats, events, installation, logins, marquees, runs, transitions
from fleet.store.db import transaction
from fleet.store.events import Actor
from jobs import credentials, login_container, queues
from jobs.actions.agents import Edit, apply_edit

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
        agent, marquee = agents.get(db, agent_id, "FOR UPDATE"), marquees.get(db, marquee_id)
        expires_at = login_files.expiry(PROVIDERS[agent.provider], file)
        # Left in place, a long-lived token would outrank this login.
        apply_edit(db, actor, agent_id, Edit({"auth": "oauth"}, links={"oauth_token": None}))
        if not logins.replace(db, agent_id, marquee_id, file, expires_at).usable:
            raise FleetError("That login has expired, and has no token to refresh it with.")
        credentials.restate(db, agent_id)
        events.record(db, actor, "logged-in", agent_id, f"On {marquee.name}.")
        if chat := chats.find(db, agent_id, marquee_id):
            transitions.stamp_drift(db, chat, actor, "Changed: login.")


class Broker:
    """One attempt. Its container ends by itself, so a broker that dies leaves nothing for long."""

    def __init__(self, actor: Actor, agent_id: UUID, marquee_id: UUID) -> None:
        self._actor, self._agent_id, self._marquee_id = actor, agent_id, marquee_id
        self._id, self._password = uuid4(), secrets.token_urlsafe(32)
        self._deadline = time.monotonic() + settings().login_seconds
        self._last = Progress("starting")
        with transaction() as db:
            login_files.login_of(PROVIDERS[agents.get(db, agent_id).provider])
            marquee = marquees.get(db, marquee_id)
            gate.check_marquee(marquee.state)
            name = login_container.name_of(str(self._id))
            self._endpoint = marquee.endpoint(name, installation.get(db).ca_certificate)
        password_hash = hashlib.sha256(self._password.encode()).hexdigest()
        queues.enqueue_login(self._id, agent_id, marquee_id, password_hash)

    def poll(self) -> Progress:
        if time.monotonic() > self._deadline:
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
        """A container that is still starting is waited for, briefly, so that it can be ended."""
        for _ in range(30):
            never_started = self._failed_start() is not None
            ended = self._call("DELETE") is not None
            if ended or never_started or time.monotonic() > self._deadline:
                return
            time.sleep(0.5)

    def _failed_start(self) -> runs.Run | None:
        with transaction() as db:
            return next((run for run in runs.latest(db, self._id) if run.result != "ok"), None)

    def _call(self, method: str, body: Any = None) -> dict[str, Any] | None:
        return genie_api.call(self._endpoint, self._password, method, "/api/login", body)
