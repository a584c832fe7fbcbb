"""How much an Agent may hold."""

from collections.abc import Sequence

from fleet.errors import FleetError
from fleet.settings import MB, settings


def check_skills(count: int, total_bytes: int) -> None:
    limits = settings()
    if count > limits.max_skills:
        raise FleetError(f"An Agent can have at most {limits.max_skills} skills.", "skills")
    if total_bytes > limits.max_total_skill_bytes:
        total = limits.max_total_skill_bytes / MB
        raise FleetError(f"An Agent's skills can total at most {total:g} MB.", "skills")


def check_files(file_sizes: Sequence[int]) -> None:
    limits = settings()
    if len(file_sizes) > limits.max_files:
        raise FleetError(f"An Agent can have at most {limits.max_files} mounted files.", "files")
    if max(file_sizes, default=0) > limits.max_file_bytes:
        most = limits.max_file_bytes / MB
        raise FleetError(f"A mounted file can be at most {most:g} MB.", "files")
    if sum(file_sizes) > limits.max_total_file_bytes:
        total = limits.max_total_file_bytes / MB
        raise FleetError(f"An Agent's mounted files can total at most {total:g} MB.", "files")
