"""What the gate finds out about one run, for the tasks that follow. None of it is a secret."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from fleet.deploy import compose
from fleet.deploy.genie_file import GenieFile
from fleet.genies.target import BY_HAND, Target


@dataclass(frozen=True)
class Attempt:
    operation: str
    target: Target
    run: str  # a random id
    deadline: float
    image: str
    has_own_image: bool = False
    packages: list[str] = field(default_factory=list)
    has_setup: bool = False
    needs_the_workspace: bool = False
    file: str = ""
    copy: str = ""  # the parts of one restore know each other by this
    generation: int = 0  # 0 means one more than the host has seen
    siblings: list[str] = field(default_factory=list)  # the Agent's other chats
    orphan: bool = False
    staged_mb: int = 0
    # fleet/genies/volumes.py explains these.
    expected_volume: str = ""
    unlabelled_volume: str = ""
    start_empty: bool = False

    @property
    def by_job(self) -> bool:
        return self.target.installation != BY_HAND

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.time())

    def as_fact(self, genie: GenieFile) -> dict[str, Any]:
        """Turn it into the fact genie_attempt. Its key `genie` is for the Compose template."""
        return asdict(self) | {"genie": compose.template_values(genie, self.target)}

    @classmethod
    def from_fact(cls, fact: dict[str, Any]) -> Self:
        values = {name: fact[name] for name in cls.__dataclass_fields__}
        values["target"] = Target(**fact["target"])
        return cls(**values)
