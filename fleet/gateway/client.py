"""The control plane's side of a gateway's routes."""

import dataclasses
import json
from typing import Annotated, Any, Literal, TypeVar
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from fleet.genies.client import bearer
from fleet.genies.probes import Endpoint
from fleet.settings import MB

T = TypeVar("T")
NAME = "gateway"  # it answers at this name below the root domain
# How long the gateway holds its answer back for news. A new key waits at most this long.
WAIT_SECONDS = 1
SECONDS = 10
Count = Annotated[int, Field(ge=0, le=10**12)]
Text = Annotated[str, Field(pattern=r"^[!-~]{0,253}$")]


class Entry(BaseModel):
    id: UUID
    at: Annotated[float, Field(ge=0, lt=2**33)]
    chat: UUID
    agent: UUID


class Call(Entry):
    kind: Literal["call"]
    task: Annotated[UUID | None, BeforeValidator(lambda task: task or None)]
    model: Text
    input_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    output_tokens: Count
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
    is_complete: bool


class Refusal(Entry):
    kind: Literal["refusal"]
    name: Text


class News(BaseModel):
    journal: UUID
    entries: list[Annotated[Call | Refusal, Field(discriminator="kind")]]
    grants: dict[UUID, int]  # the number of the grant that it holds for each chat


_NEWS, _EXPIRIES = TypeAdapter(News), TypeAdapter(dict[str, float])
_NOTHING = TypeAdapter(object)


class Link:
    """Calls to one gateway, over a connection that is kept. They raise OSError if it is silent."""

    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self._kept, self._key = endpoint.connections(), key
        self._endpoint = dataclasses.replace(endpoint, kept=self._kept)

    def sync(
        self, journal: UUID | None, cursor: UUID | None, accounts: dict[str, Any], wait: bool
    ) -> News:
        asked = {"journal": str(journal), "cursor": str(cursor), "accounts": accounts}
        body = asked | {"wait": WAIT_SECONDS if wait else 0}
        return self._call(_NEWS, "POST", "/api/sync", body)

    def tell(self, chat_id: UUID, grant: dict[str, Any]) -> None:
        self._call(_NOTHING, "PUT", f"/api/chats/{chat_id}/grant", grant)

    def token_expiries(self, chat_id: UUID) -> dict[str, float]:
        return self._call(_EXPIRIES, "GET", f"/api/chats/{chat_id}/tokens")

    def give_token(self, chat_id: UUID, name: str, token: str, expires: float) -> None:
        body = {"token": token, "expires": expires}
        self._call(_NOTHING, "PUT", f"/api/chats/{chat_id}/tokens/{name}", body)

    def close(self) -> None:
        self._kept.close()

    def _call(self, answer: TypeAdapter[T], method: str, path: str, body: Any = None) -> T:
        sent = None if body is None else json.dumps(body).encode()
        status, content = self._endpoint.exchange(
            method, path, bearer(self._key), sent, SECONDS, 4 * MB
        )
        if status != 200:
            raise ConnectionError(f"HTTP {status}")
        try:
            return answer.validate_json(content)
        except ValueError:
            raise ConnectionError("its answer cannot be read") from None
