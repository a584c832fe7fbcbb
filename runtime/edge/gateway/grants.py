"""What each Genie may use. fleet/gateway/grant.py writes it, and a stop removes its folder.

chats/<chat>/deployed.json   from the deploy
chats/<chat>/told.json       what the control plane has sent since: keys, budgets and names
chats/<chat>/minted.json     short-lived tokens that it has renewed
"""

import functools
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Route:
    url: str
    is_trusted: bool  # an admin gave the URL, so it may be a private address
    key: str = field(default="", repr=False)
    user: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    transport: str = ""
    expires: float | None = None


@dataclass(frozen=True)
class Grant:
    chat: str
    installation: str
    agent: str
    number: int
    token: str = field(repr=False)
    routes: dict[str, Route]
    budget: float
    task_budget: float
    prices: dict[str, dict[str, float]]
    hosts: list[str]  # empty unless it has an allow-list


class Grants:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def chats(self) -> list[str]:
        return [path.parent.name for path in self._folder.glob("*/deployed.json")]

    def of(self, chat: str) -> Grant | None:
        deployed, told, minted = (self._read(chat, each) for each in ("deployed", "told", "minted"))
        if not deployed:
            return None
        now = deployed | told
        routes = {
            # A key goes to no other address than the one that came with it.
            name: (now["routes"][name] if now["routes"][name]["url"] == route["url"] else route)
            for name, route in deployed["routes"].items()
            if name in now["routes"]
        }
        for name, route in routes.items():
            if "expires" in route:
                routes[name] = minted.get(name) or deployed["routes"][name]
        return Grant(
            chat=chat,
            **{key: deployed[key] for key in ("installation", "agent", "token")},
            **{key: now[key] for key in ("number", "budget", "task_budget", "prices")},
            routes={name: Route(**route) for name, route in routes.items()},
            hosts=now["hosts"] or deployed["hosts"],
        )

    def tell(self, chat: str, grant: Json) -> None:
        self._write(chat, "told", grant)

    def renew(self, chat: str, name: str, token: str, expires: float) -> None:
        renewed = {"headers": {"Authorization": f"Bearer {token}"}, "expires": expires}
        route = self._read(chat, "deployed")["routes"][name] | renewed
        self._write(chat, "minted", self._read(chat, "minted") | {name: route})

    def _read(self, chat: str, name: str) -> Json:
        path = self._folder / chat / f"{name}.json"
        try:
            found = path.stat()
            return _parsed(path, found.st_ino, found.st_mtime_ns)
        except (FileNotFoundError, ValueError):  # a power cut may have emptied it
            return {}

    def _write(self, chat: str, name: str, document: Json) -> None:
        draft = self._folder / chat / f"{name}.draft"
        with draft.open("w") as file:
            json.dump(document, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(draft.with_suffix(".json"))


@functools.lru_cache(maxsize=1000)
def _parsed(path: Path, *version: int) -> Json:
    return dict(json.loads(path.read_bytes()))
