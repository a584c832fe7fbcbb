"""Follow the steps, classify a failure, and end the run with one outcome line and file."""

import os
import time
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from fleet.deploy.failures import Failure, classify
from fleet.deploy.outcome import STEPS, Outcome, Step

# They report nothing while they work, so their task's name is shown as the progress.
SLOW_MODULES = ("ansible.builtin.apt", "ansible.builtin.service")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "genie_outcome"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self._outcome = Outcome()
        self._step_began = 0.0
        self._file = os.environ.get("GENIE_OUTCOME_FILE")
        # At once, so that a run that dies early never leaves the last run's "ok" behind.
        self._save()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        name = next((step for step in STEPS if step in task.tags), None)
        if task.action in SLOW_MODULES and (file := os.environ.get("GENIE_PROGRESS_FILE")):
            Path(file).write_text(task.name)
        if name and name != self._outcome.step:
            self._end_step()
            self._outcome.step = name
            self._outcome.steps.append(Step(name=name))
            self._save()

    def v2_runner_on_ok(self, result: Any) -> None:
        self._outcome.facts |= result.result.get("facts", {})
        self._outcome.notices += result.result.get("notices", [])

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self._fail(result, unreachable=False)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._fail(result, unreachable=True)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        outcome = self._outcome
        if not stats.processed:
            outcome.result, outcome.step = "terminal", "gate"
            outcome.reason = "No host of the inventory's group `marquees` was selected."
        elif outcome.result == "running":
            outcome.result = "ok"
        self._end_step()
        self._save()
        Display().display(outcome.line())

    def _fail(self, task_result: Any, unreachable: bool) -> None:
        result = task_result.result
        result = next((item for item in result.get("results", []) if item.get("failed")), result)
        task = task_result.task
        starts_traefik = "starts-traefik" in task.tags
        failure = Failure(
            text=str(result.get("stderr") or result.get("msg", "")),
            exit_code=result.get("rc"),
            cause=result.get("cause", ""),
            unreachable=unreachable,
            timed_out="timedout" in result,
            pulls=starts_traefik or task.action.endswith("genie_image"),
            starts_traefik=starts_traefik,
        )
        verdict = classify(failure)
        outcome = self._outcome
        outcome.result = "temporary" if verdict.temporary else "terminal"
        outcome.step = outcome.step or task.name
        outcome.cause = "unreachable" if unreachable else failure.cause
        outcome.reason = verdict.reason
        outcome.log_tail = result.get("log_tail", "")[-4000:]
        if "host_generation" in result:
            outcome.facts["host_generation"] = result["host_generation"]

    def _end_step(self) -> None:
        now = time.monotonic()
        if self._outcome.steps:
            self._outcome.steps[-1].seconds = round(now - self._step_began, 2)
        self._step_began = now

    def _save(self) -> None:
        if self._file:
            self._outcome.write(Path(self._file))
