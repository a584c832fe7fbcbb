"""How a playbook run went. The callback plugin writes it; jobs and operators' scripts read it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

DEPLOY_STEPS = ("render", "stage-files", "docker-auth", "compose-up", "traefik-join", "health-wait")
STEPS = ("gate", *DEPLOY_STEPS, "teardown", "delete-data", "backup", "restore", "verify")

Result = Literal["running", "ok", "temporary", "terminal", "cancelled", "interrupted"]


class Step(BaseModel):
    name: str
    seconds: float | None = None


class Outcome(BaseModel):
    result: Result = "running"
    step: str = ""
    cause: str = ""
    reason: str = ""
    log_tail: str = ""
    progress: str = ""
    notices: list[str] = []
    steps: list[Step] = []
    facts: dict[str, Any] = {}

    def line(self) -> str:
        if self.result == "ok":
            return " ".join(["OUTCOME ok", self.facts.get("url", ""), *self.notices]).strip()
        return f"OUTCOME {self.result} at {self.step}: {' '.join(self.reason.split())}"

    def write(self, path: Path) -> None:
        """Write the file atomically, since a job reads it while the run goes on."""
        draft = path.with_name(f"{path.name}.draft")
        draft.write_text(self.model_dump_json(indent=2))
        draft.replace(path)
