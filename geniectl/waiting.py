"""`--wait`: follow a job until it has a result."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import click

from fleet.errors import FleetError, NotFoundError
from geniectl.client import call
from geniectl.output import note

POLL_SECONDS = 0.15
GATEWAY_SECONDS = 60
Json = dict[str, Any]


class StillOwedError(click.ClickException):
    exit_code = 75  # EX_TEMPFAIL

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} It will be tried again.")


def polled(operation: str, **arguments: Any) -> Iterator[Json]:
    """Yield each state in turn, and show each new line of progress."""
    said = {""}
    while True:
        state = call(operation, **arguments)
        yield state
        progress = state["progress"]
        for line in [progress] if isinstance(progress, str) else [state["detail"], *progress]:
            if line not in said:
                said.add(line)
                note(f"  {line}")
        time.sleep(POLL_SECONDS)


def for_genie(asked: Json) -> Json:
    attempts = asked["attempts"]
    for genie in polled("get_genie", genie=asked["id"]):
        # A finished purge and a withdrawn one both turn into a stop.
        if asked["wanted"] not in (genie["wanted"], "purge"):
            raise FleetError(f"A later request took its place: {genie['wanted']}.")
        if not genie["has_work"]:
            break
        attempts = min(attempts, genie["attempts"])  # a new generation counts from zero
        if genie["attempts"] > attempts:
            raise StillOwedError(genie["detail"])
    failed = genie["failed_generation"] == genie["generation"] or genie["quiesced"]
    if asked["wanted"] == "purge":
        failed = genie["purged_generation"] < asked["generation"]
    if failed and asked["wanted"] != "stop":
        raise FleetError(genie["detail"])
    return genie


def for_agent(agent_id: str) -> None:
    # A deleted Agent's rows go once every purge is done.
    with contextlib.suppress(NotFoundError):
        for genie in call("get_agent", agent=agent_id)["genies"]:
            if genie["has_work"]:
                for_genie(genie)
            elif genie["awaits_its_grant"]:
                _for_gateway(genie["id"])


def _for_gateway(genie_id: str) -> None:
    until = time.monotonic() + GATEWAY_SECONDS
    while call("get_genie", genie=genie_id)["awaits_its_grant"]:
        if time.monotonic() > until:
            raise StillOwedError("The change has not reached the Marquee's gateway yet.")
        time.sleep(POLL_SECONDS)


def for_deletion(agent_id: str) -> None:
    for_agent(agent_id)
    with contextlib.suppress(NotFoundError):
        while call("get_agent", agent=agent_id)["status"] == "deleting":
            time.sleep(POLL_SECONDS)
        raise FleetError("The deletion was withdrawn. Confirm it again.")


def for_setup(name: str, provider: str = "") -> Json:
    """Wait for the setup. With a provider, only the lack of its image is a failure."""
    for marquee in polled("get_marquee", marquee=name):
        lacks = [why for each, why in marquee["image_problems"].items() if provider in ("", each)]
        if marquee["setup"] == "ready" and lacks:
            raise FleetError(" ".join(lacks))
        if marquee["setup"] == "ready":
            break
        if marquee["setup"] != "pending":
            raise FleetError(marquee["setup_detail"])
        if marquee["setup_attempts"]:
            raise StillOwedError(marquee["setup_detail"])
    return marquee


def for_leftover(marquee: str, leftover_id: str) -> None:
    while found := [x for x in call("list_leftovers", marquee=marquee) if x["id"] == leftover_id]:
        [leftover] = found
        if leftover["detail"]:
            raise (StillOwedError if leftover["wanted"] else FleetError)(leftover["detail"])
        if not leftover["wanted"]:
            return
        time.sleep(POLL_SECONDS)
