"""How much an Agent may hold."""

from collections.abc import Sequence

from fleet.errors import FleetError
from fleet.settings import MB, settings


def check_limits(skill_count: int, file_sizes: Sequence[int]) -> None:
    limits = settings()
    if skill_count > limits.max_skills:
        raise FleetError(f"An Agent can have at most {limits.max_skills} skills.")
    if len(file_sizes) > limits.max_files:
        raise FleetError(f"An Agent can have at most {limits.max_files} mounted files.")
    if max(file_sizes, default=0) > limits.max_file_bytes:
        raise FleetError(f"A mounted file can be at most {limits.max_file_bytes / MB:g} MB.")
    if sum(file_sizes) > limits.max_total_file_bytes:
        total = limits.max_total_file_bytes / MB
        raise FleetError(f"An Agent's mounted files can total at most {total:g} MB.")
