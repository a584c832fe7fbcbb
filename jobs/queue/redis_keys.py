"""Every key that is kept in Redis, beside RQ's own. Any of them may be lost at any time."""

from uuid import UUID

# For each chat, in how many sweeps in a row its probe timed out.
TIMEOUTS = "genie:timeouts"
# For each unavailable Marquee, in how many sweeps in a row none of its chats answered.
SILENCES = "genie:silences"


def queued(work: str) -> str:
    """Holds the id of the job that waits to do this work."""
    return f"genie:queued:{work}"


def lock(work: str) -> str:
    """Holds the token of the job that is doing this work."""
    return f"genie:lock:{work}"


def heartbeat(work: str) -> str:
    """Exists while the holder of that lock is alive."""
    return f"genie:heartbeat:{work}"


def worker_alive(queue: str) -> str:
    """Exists while a worker serves this queue."""
    return f"genie:pulse:{queue}"


def reachability(marquee_id: UUID | str) -> str:
    """Holds whether SSH got through to the Marquee just now."""
    return f"genie:link:{marquee_id}"


def reachability_scout(marquee_id: UUID | str) -> str:
    """Exists while one job finds that out, so that the others need not."""
    return f"genie:link-scout:{marquee_id}"


def last_look(marquee_id: UUID | str) -> str:
    """Holds the chats for which Playguard last inspected the Marquee and found nothing to do."""
    return f"genie:rest:{marquee_id}"


def activity(chat_id: UUID) -> str:
    """Holds whether the Genie last said that it is busy, waiting or idle."""
    return f"genie:activity:{chat_id}"


def activity_asked(chat_id: UUID) -> str:
    """Exists while that answer is fresh enough."""
    return f"genie:asked:{chat_id}"


def answer(errand: str) -> str:
    """Holds what the errand's last job found, for a few seconds."""
    return f"genie:answer:{errand}"


def data_size(chat_id: UUID) -> str:
    """Holds the size of the data volume, in MB."""
    return f"genie:size:{chat_id}"
