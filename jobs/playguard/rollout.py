"""Roll a new runtime image through a Marquee's idle Genies, one at a time."""

from uuid import UUID

from fleet.genies import client as genie_client
from fleet.genies.probes import Health, probe
from fleet.settings import settings
from fleet.store import events, images, marquees, overview, transitions, turns
from fleet.store.db import Db, transaction
from fleet.store.events import PLAYGUARD
from fleet.store.images import Image
from fleet.store.overview import Genie
from jobs.rules import tasks as task_rules


def advance_all() -> None:
    with transaction() as db:
        rolling = images.in_state(db, "rolling")
    for image in rolling:
        _advance(image)


def leave_failed_images(db: Db, marquee_id: UUID) -> None:
    """Redeploy a Genie whose image's CLI failed, now that the previous image is back."""
    failed = {each.image_id for each in images.on_marquee(db, marquee_id) if each.state == "failed"}
    for genie in overview.live(db, marquee_id) if failed else ():
        if genie.chat.image_id in failed and genie.chat.settled:
            transitions.stamp_drift(db, genie.chat, PLAYGUARD, "Changed: runtime image.")


def _advance(image: Image) -> None:
    with transaction() as db:
        users = [
            genie
            for genie in overview.live(db, image.marquee_id)
            if genie.agent.provider == image.provider and not genie.agent.image
        ]
    if trial := next((genie for genie in users if genie.chat.id == image.trying_chat), None):
        chat = trial.chat
        if chat.attempts or chat.failed_generation == chat.generation:
            return _give_up(image, trial)
        soaked = chat.settled and chat.has_run_for(settings().rollout_soak_seconds)
        if not soaked or probe(trial.endpoint).health not in (Health.HEALTHY, Health.TLS_ERROR):
            return None
        if genie_client.activity(trial.endpoint, chat.password).cli_is_down:
            return _give_up(image, trial)
    behind = [g for g in users if g.chat.status == "running" and g.chat.image_id != image.image_id]
    chosen = next((genie for genie in behind if _is_idle(genie)), None)
    with transaction() as db:
        if not behind:
            if images.advance(db, image, "current"):
                events.record(db, PLAYGUARD, "rolled-out", image.marquee_id, image.provider)
        elif not chosen:
            images.advance(db, image, "rolling", detail=_waiting_for(db, behind))
        elif images.advance(db, image, "rolling", chosen.chat.id, f"Trying {chosen.agent.name}."):
            transitions.stamp_drift(db, chosen.chat, PLAYGUARD, "Changed: runtime image.")
    return None


def _waiting_for(db: Db, behind: list[Genie]) -> str:
    named = task_rules.names(turns.under_way(db, [genie.chat.id for genie in behind]))
    return f"Waiting for Genies to be idle{named and f', and for {named}'}."


def _is_idle(genie: Genie) -> bool:
    """Whether the Genie is idle and well. One in trouble would prove nothing about the image."""
    if not genie.chat.settled or genie.chat.attempts:
        return False
    activity = genie_client.activity(genie.endpoint, genie.chat.password)
    return activity.state == "idle" and not (activity.recently_open or activity.cli_is_down)


def _give_up(image: Image, trial: Genie) -> None:
    """Stop the roll-out.

    The setup puts the previous image back, and then retries the chats that failed.
    """
    detail = (
        f"The new {image.provider} image failed on {trial.agent.name}, so the previous one stays. "
        f"{trial.chat.summary or genie_client.CLI_IS_DOWN}"
    )
    with transaction() as db:
        if images.advance(db, image, "failed", detail=detail):
            events.record(db, PLAYGUARD, "rollout-failed", image.marquee_id, detail)
            marquees.request_setup(db, image.marquee_id)
