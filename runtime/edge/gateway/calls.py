"""Answer what a Genie sends to its socket. The socket says who asks, and the token confirms it."""

import base64
import contextlib
import hmac
import sqlite3
import uuid
from collections import Counter

from aiohttp import web

from runtime.edge.gateway import git, mcp, model, terms
from runtime.edge.gateway.grants import Grant, Grants
from runtime.edge.gateway.refusals import RefusalError
from runtime.edge.gateway.spend import budgets
from runtime.edge.gateway.spend.journal import Journal
from runtime.edge.gateway.terms import Token
from runtime.edge.gateway.upstream import KEY_HEADERS, Upstreams

MOST_AT_ONCE = 128  # for each Genie


class Calls:
    def __init__(self, grants: Grants, journal: Journal, upstreams: Upstreams) -> None:
        self._grants, self._journal, self._upstreams = grants, journal, upstreams
        self.models = model.Models(journal, upstreams)
        self.open: Counter[str] = Counter()

    async def handle(self, chat: str, request: web.BaseRequest) -> web.StreamResponse:
        as_text = request.path.startswith(f"{git.PREFIX}/") and "/api/v" not in request.path
        self.open[chat] += 1
        try:
            response = await self._answer(chat, request)
        except RefusalError as refusal:
            response = refusal.response(as_text)
        except sqlite3.Error as error:
            message = f"The Marquee's gateway cannot record this call: {error}."
            response = RefusalError(503, message).response(as_text)
        finally:
            self.open[chat] -= 1
        # Each call has a connection of its own, so an update leaves none idle on the old gateway.
        response.force_close()
        return response

    async def _answer(self, chat: str, request: web.BaseRequest) -> web.StreamResponse:
        if self.open[chat] > MOST_AT_ONCE:
            raise RefusalError(429, f"A Genie can have {MOST_AT_ONCE} calls open at once.")
        grant, token, key_header = _admit(self._grants.of(chat), request)
        if terms.MCP_HEADER in request.headers:
            return await mcp.handle(self._upstreams, request, grant)
        if request.rel_url.raw_path.startswith(f"{git.PREFIX}/"):
            return await git.handle(self._upstreams, request, grant)
        if request.path == "/budget":
            binding = budgets.binding(self._journal, grant, token)
            return web.json_response({"used_up": budgets.used_up(self._journal, binding)})
        return await self.models.handle(request, grant, token, key_header)


def _admit(grant: Grant | None, request: web.BaseRequest) -> tuple[Grant, Token, str]:
    """Return the grant, the token that was shown, and the header that it came in."""
    for header in KEY_HEADERS:
        with contextlib.suppress(ValueError):
            token = _token_in(request.headers.get(header, ""))
            if grant and hmac.compare_digest(token.secret.encode(), grant.token.encode()):
                return grant, token, header
    raise RefusalError(401, "That is not this Genie's token.")


def _token_in(value: str) -> Token:
    scheme, _, text = value.rpartition(" ")
    if scheme.lower() == "basic":
        text = base64.b64decode(text).decode().rpartition(":")[2]
    token = Token.read(text)
    return token._replace(task=token.task and str(uuid.UUID(token.task)))
