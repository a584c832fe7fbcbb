"""A data volume's identity, by which a chat knows its own volume and snapshots are filed.

A volume gets a random identity as a label when it is made. Docker cannot label an existing one,
so a volume of format 1, or one that was made by hand, has an identity that begins "unlabelled-".
A volume's *mark* is what Docker alone can say: its label, or else "first" or "by-hand".
"""

from urllib.parse import quote

UNLABELLED = "unlabelled-"
MARKS_WITHOUT_LABEL = ("first", "by-hand")
MISSING = (
    "Its data volume is gone from this Marquee, although nobody purged it. "
    "Restore a backup, or confirm an empty start."
)
REPLACED = (
    "Its data volume on this Marquee is not the one that it had. Confirm an empty start, "
    "which uses the volume that is there, or purge that and restore a backup."
)


def unlabelled(place: str) -> str:
    return UNLABELLED + quote(place, safe="")


def problem(expected: str, mark: str) -> str:
    """Say what is wrong with the volume that a survey found. An empty mark means none."""
    if not mark:
        return MISSING
    could_be_it = expected.startswith(UNLABELLED) and mark in MARKS_WITHOUT_LABEL
    return "" if mark == expected or could_be_it else REPLACED
