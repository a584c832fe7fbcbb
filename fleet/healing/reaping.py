"""Which projects on a Marquee are this installation's orphans."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fleet.genies import slots
from fleet.marquees.survey import Project

SLOTS = {slots.project_name(slot): slot for slot in range(len(slots.NAMES))}


@dataclass(frozen=True)
class Verdicts:
    orphans: list[Project]
    unknown: list[Project]  # made by this installation, but later than what its database knows


def sort_out(
    projects: Iterable[Project],
    installation: str,
    with_rows: Collection[str],
    issued: Collection[str],
) -> Verdicts:
    """Sort a host's projects into orphans and unknown ones.

    `with_rows` are the chat ids on any Marquee, `issued` all those ever given to this one.
    """
    rowless = [
        project
        for project in projects
        if project.installation == installation
        and project.chat not in with_rows
        and project.name in SLOTS
    ]
    return Verdicts(
        [each for each in rowless if each.chat in issued],
        [each for each in rowless if each.chat not in issued],
    )
