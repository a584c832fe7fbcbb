"""Put a Genie to sleep that has been idle for as long as its Agent allows."""

from fleet.genies import client as genie_client
from fleet.store import agents, sleep
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.queue import queues


def consider(genie: Genie, activity: genie_client.Activity) -> list[str]:
    """Ask for its sleep if that is due. Return why it never can sleep, if so."""
    marquee, minutes = genie.marquee, genie.agent.sleep_after_minutes
    if not minutes:
        return []
    if activity.idle_seconds is None:
        return [f"Sleep {genie_client.NEEDS_NEW_IMAGE}"]
    # Where no deploy would work, it could not be woken.
    is_well = marquee.state.operational and marquee.status == "active"
    is_reached = not (marquee.ssh_problem or marquee.silent_since)
    if activity.idle_seconds < minutes * 60 or not (is_well and is_reached):
        return []
    with transaction() as db:
        # A task is stored under this lock, so it is either seen here or sees the sleep.
        agent = agents.get(db, genie.agent.id, "FOR UPDATE")
        is_due = agent.sleep_after_minutes == minutes and not agent.obstacle
        is_spare = is_due and not sleep.is_needed(db, genie.chat)
        asleep = sleep.fall_asleep(db, genie.chat, minutes) if is_spare else None
    if asleep:
        queues.enqueue_chat(asleep)
    return []
