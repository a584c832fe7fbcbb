"""Close the private networks of an installation from format 1, and keep its addresses open."""

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from fleet.agents import model_apis
from fleet.gateway import allow_lists, destinations, networks
from fleet.settings import Settings
from fleet.store import agents, events, installation, marquees
from fleet.store.db import Db
from fleet.store.events import JOB


def allow_once(db: Db) -> None:
    if not installation.take_owed_kept_addresses(db):
        return
    urls = [url for agent in agents.every(db) for url in destinations.configured(agent.config())]
    kept = sorted(set(_exceptions([*urls, *destinations.of_the_installation()])))
    for marquee in marquees.every(db):
        marquees.set_state(db, marquee.id, private_allow=kept)
        if marquee.setup != "waiting":
            marquees.request_setup(db, marquee.id)
        if kept:
            events.record(db, JOB, "edited", marquee.id, f"Kept reachable: {', '.join(kept)}.")


def _exceptions(urls: Iterable[str]) -> Iterator[str]:
    """Only the Marquee could tell which names are private, so all but the well-known are kept."""
    public = [*model_apis.URLS, Settings.model_fields["github_mcp_url"].default]
    well_known = [*allow_lists.FORGES, *(urlsplit(url).hostname or "" for url in public)]
    for url in urls:
        host, _, port = networks.host_and_port(url).rpartition(":")
        with contextlib.suppress(ValueError):
            allowed = networks.parse(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
            if not (allow_lists.covers(well_known, host) or _was_closed(url, allowed)):
                yield str(allowed)


def _was_closed(url: str, allowed: networks.Allowed) -> bool:
    is_link_local = allowed.network and ipaddress.ip_network(allowed.network).is_link_local
    return bool(is_link_local) or networks.is_loopback(url)
