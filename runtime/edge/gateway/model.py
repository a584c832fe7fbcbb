"""A model call: allow it, add the key, and count its tokens."""

import asyncio
import contextlib
import json
import re
import sqlite3
import time
import uuid
from typing import Any

from aiohttp import web
from yarl import URL

from runtime import forwarding
from runtime.edge.gateway import terms, upstream
from runtime.edge.gateway.grants import Grant, Route
from runtime.edge.gateway.refusals import RefusalError
from runtime.edge.gateway.spend import budgets, prices, usage
from runtime.edge.gateway.spend.journal import Journal
from runtime.edge.gateway.terms import Token
from runtime.edge.gateway.upstream import Body, Upstreams

Json = dict[str, Any]
PREFIX = "/model"
_GEMINI_MODEL = r"/models/(?P<model>\w[\w.@-]*)"
# Each call, and the API that reports its tokens. To count a prompt's tokens costs nothing.
CALLS = {
    "/messages": usage.MESSAGES,
    "/responses(/compact)?": usage.RESPONSES,
    "/chat/completions": usage.CHAT,
    f"{_GEMINI_MODEL}:(generate|streamGenerate)Content": usage.GEMINI,
    f"/messages/count_tokens|/responses/input_tokens|{_GEMINI_MODEL}:countTokens": None,
}
# Most APIs give the count last. So a call that its Genie has left is followed this much longer.
PARTING_SECONDS = 30
# A request's parsed form takes far more memory than its text, and all Genies share that.
MOST_JSON_PARTS = 1_000_000


class Models:
    def __init__(self, journal: Journal, upstreams: Upstreams) -> None:
        self.journal, self.upstreams = journal, upstreams
        self.open_ids: set[str] = set()

    async def handle(
        self, request: web.BaseRequest, grant: Grant, token: Token, key_header: str
    ) -> web.StreamResponse:
        if (route := grant.routes.get("model")) is None:
            raise RefusalError(403, "The gateway holds no key for this Genie's model.")
        call = _Call(self, request, grant, route, token, key_header)
        running = asyncio.create_task(call.run())
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:  # the Genie has hung up
            asyncio.get_running_loop().call_later(PARTING_SECONDS, running.cancel)
            await asyncio.gather(running, return_exceptions=True)
            raise


class _Call:
    def __init__(
        self,
        models: Models,
        request: web.BaseRequest,
        grant: Grant,
        route: Route,
        token: Token,
        key_header: str,
    ) -> None:
        self._models, self._journal = models, models.journal
        self._request, self._grant, self._route, self._token = request, grant, route, token
        self._key = {
            key_header: f"Bearer {route.key}" if key_header == "authorization" else route.key
        }
        self._api, self._model = _recognise(request, URL(route.url))
        self._id, self._at = str(uuid.uuid4()), time.time()

    async def run(self) -> web.StreamResponse:
        with self._models.upstreams.body() as body:
            await body.fill(self._request)
            if self._api is None:
                async with self._send(body) as answer:
                    return await upstream.pass_back(self._request, answer, [self._route.key])
            self._prepare(body)
            self._check_budgets()
            return await self._counted(self._api, body)

    def _prepare(self, body: Body) -> None:
        """Find the model's name, and see to it that the answer will have a count."""
        content = body.read()
        if sum(map(content.count, (b",", b"[", b"{"))) > MOST_JSON_PARTS:
            raise RefusalError(413, "The request has too many parts.")
        try:
            asked = json.loads(content) | {}
        except (ValueError, TypeError, RecursionError):
            raise RefusalError(
                400, "A model call is a JSON object, and is not compressed."
            ) from None
        self._model = self._model or str(asked.get("model", ""))[:200]
        if asked.get("background"):
            raise RefusalError(403, "A call in the background could not be counted.")
        if self._api == usage.CHAT and asked.get("stream"):
            given = asked.get("stream_options")
            options = (given if isinstance(given, dict) else {}) | {"include_usage": True}
            if options != given:
                body.replace(json.dumps(asked | {"stream_options": options}).encode())

    def _check_budgets(self) -> None:
        binding = budgets.binding(self._journal, self._grant, self._token)
        if why := budgets.used_up(self._journal, binding):
            raise RefusalError(402, f"{terms.OVER_BUDGET}. {why}")
        if binding and self._entry(usage.Meter(usage.CHAT, False))["cost_usd"] is None:
            raise RefusalError(
                402,
                f"The model {self._model} has no price, so a budget could not be kept. "
                "An admin can give it one with `geniectl price set`.",
            )

    async def _counted(self, api: usage.Api, body: Body) -> web.StreamResponse:
        meter, is_taken = usage.Meter(api, False), False

        def watch(chunk: bytes) -> None:
            if meter.feed(chunk):
                with contextlib.suppress(sqlite3.Error):  # the end tries again
                    self._journal.note(self._entry(meter))

        self._journal.note(self._entry(meter))
        self._models.open_ids.add(self._id)
        try:
            async with self._send(body) as answer:
                is_taken = answer.status < 300
                meter = usage.Meter(api, answer.content_type == "text/event-stream")
                return await upstream.pass_back(self._request, answer, [self._route.key], watch)
        except asyncio.CancelledError:
            is_taken = True
            if not meter.is_final:
                meter.estimate(body.size)
            raise
        finally:
            self._models.open_ids.discard(self._id)
            if is_taken:
                meter.end()
                self._journal.note(self._entry(meter))
                self._journal.close(self._id)
            else:
                self._journal.drop(self._id)

    def _send(self, body: Body) -> contextlib.AbstractAsyncContextManager[Any]:
        path = self._request.rel_url.raw_path_qs.removeprefix(PREFIX)
        url = forwarding.on_the_server(URL(self._route.url), path)
        headers = self._key | body.headers()
        return self._models.upstreams.send(self._request, self._route, url, headers, body.data)

    def _entry(self, meter: usage.Meter) -> Json:
        grant = self._grant
        model, cost = prices.of_call(meter, self._model, self._route.url, grant.prices)
        return {
            **{"kind": "call", "id": self._id, "at": self._at, "installation": grant.installation},
            **{"chat": grant.chat, "agent": grant.agent, "task": self._token.task},
            **{"model": re.sub("[^!-~]", "?", model), "cost_usd": cost, **meter.counts()},
            "is_complete": meter.is_final,
        }


def _recognise(request: web.BaseRequest, base: URL) -> tuple[usage.Api | None, str]:
    """Return the call's API, and its model if the path names that. Refuse any other request."""
    start = re.escape(PREFIX + base.raw_path.rstrip("/"))
    for pattern, api in CALLS.items():
        found = re.fullmatch(rf"{start}(/v\d\w*)?({pattern})", request.rel_url.raw_path, re.ASCII)
        if found and request.method == "POST":
            return api, found.groupdict().get("model") or ""
    raise RefusalError(403, "A Genie's token is good for model calls only.")
