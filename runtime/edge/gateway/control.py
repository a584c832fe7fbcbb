"""The routes for a control plane. It can send keys, and can read none."""

import asyncio
import hashlib
import time
from pathlib import Path

from aiohttp import web

from runtime.edge.gateway import asleep
from runtime.edge.gateway.grants import Grant, Grants
from runtime.edge.gateway.spend.journal import Journal

BATCH = 500
POLL_SECONDS = 0.05


class Control:
    def __init__(self, keys: Path, grants: Grants, journal: Journal) -> None:
        self._keys, self._grants, self._journal = keys, grants, journal

    def application(self) -> web.Application:
        application = web.Application(client_max_size=16 * 1024 * 1024)
        chat = "/api/chats/{chat:[0-9a-f-]{36}}"
        application.add_routes(
            [
                web.get("/api/health", self.health),
                web.route("*", "/asleep", asleep.page),
                web.post("/api/sync", self.sync),
                web.put(f"{chat}/grant", self.tell),
                web.get(f"{chat}/tokens", self.expiries),
                web.put(f"{chat}/tokens/{{name}}", self.renew),
            ]
        )
        return application

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def sync(self, request: web.Request) -> web.Response:
        """Take in the accounts, and give the entries after the cursor. Wait a little for one."""
        installation = self._installation(request)
        asked = await request.json()
        # What was spent `elsewhere` is right only for the journal that the caller had in mind.
        if asked["journal"] == self._journal.id:
            self._journal.tell(installation, asked["accounts"])
        self._journal.mark_collected(installation, asked["cursor"])
        until = time.monotonic() + asked["wait"]
        while not (entries := self._journal.after(installation, asked["cursor"], BATCH)):
            if time.monotonic() >= until:
                break
            await asyncio.sleep(POLL_SECONDS)
        grants = filter(None, map(self._grants.of, self._grants.chats()))
        numbers = {each.chat: each.number for each in grants if each.installation == installation}
        return web.json_response(
            {"journal": self._journal.id, "entries": entries, "grants": numbers}
        )

    async def tell(self, request: web.Request) -> web.Response:
        self._grants.tell(self._grant(request).chat, await request.json())
        return web.json_response({})

    async def expiries(self, request: web.Request) -> web.Response:
        routes = self._grant(request).routes.items()
        return web.json_response(
            {name.removeprefix("mcp:"): r.expires for name, r in routes if r.expires is not None}
        )

    async def renew(self, request: web.Request) -> web.Response:
        grant, name = self._grant(request), f"mcp:{request.match_info['name']}"
        if name not in grant.routes:
            raise web.HTTPNotFound
        renewed = await request.json()
        self._grants.renew(grant.chat, name, renewed["token"], renewed["expires"])
        return web.json_response({})

    def _installation(self, request: web.Request) -> str:
        """Name the caller's installation, for which a setup has left the hash of a key."""
        shown = request.headers.get("Authorization", "").removeprefix("Bearer ")
        digest = hashlib.sha256(shown.encode(errors="replace")).hexdigest()
        for file in self._keys.glob("*"):
            if file.read_text().strip() == digest:
                return file.name
        raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})

    def _grant(self, request: web.Request) -> Grant:
        installation, grant = (
            self._installation(request),
            self._grants.of(request.match_info["chat"]),
        )
        if grant is None or grant.installation != installation:
            raise web.HTTPNotFound
        return grant
