"""What a routine is made of."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from fleet.agents.config import Approval
from fleet.agents.fields import BranchName, Line
from fleet.errors import FleetError
from fleet.routines.cron import Expression, Zone
from fleet.spend.prices import Dollars
from fleet.support.declarations import setting, settings_of
from fleet.support.validation import ANY_CASE, Input, Name, matching, plainly, storable

MOST_PROMPT_CHARACTERS = 100_000
MORE = "More"
_SCHEDULE, _FORGE = ("trigger", ("schedule",)), ("trigger", ("forge",))
_NO_FORGE, _NO_SCHEDULE = ("trigger", ("schedule", "webhook")), ("trigger", ("webhook", "forge"))


def _prompt(text: str) -> str:
    if not storable(text).strip():
        raise ValueError("Say what it should do")
    if len(text) > MOST_PROMPT_CHARACTERS:
        raise ValueError(f"Give at most {MOST_PROMPT_CHARACTERS:,} characters")
    return text.replace("\r\n", "\n")


class RoutineConfig(Input):
    name: Name = setting(..., "Name", "Renaming it keeps its webhook's address.")
    agent: Name = setting(..., "Agent", "The Agent that gets its tasks. It cannot be changed.")
    prompt: Annotated[str, AfterValidator(_prompt)] = setting(
        ..., "Prompt", "What each of its tasks is told.", lines=6
    )
    trigger: Annotated[Literal["schedule", "webhook", "forge"], ANY_CASE] = setting(
        "schedule",
        "Trigger",
        "What makes a task.",
        choices={
            "schedule": "A schedule",
            "webhook": "A signed POST",
            "forge": "A label or a mention, on GitHub or Gitea",
        },
    )
    cron: Expression = setting(
        "",
        "Schedule",
        "Minute, hour, day of the month, month and weekday, such as `0 7 * * mon-fri`.",
        only_with=_SCHEDULE,
    )
    time_zone: Zone = setting(
        "UTC", "Time zone", "That of the schedule, such as `Europe/Berlin`.", only_with=_SCHEDULE
    )
    label: Line = setting(
        "genie", "Label", "An issue that gets it is worked on. Empty means none.", only_with=_FORGE
    )
    mention: Annotated[
        str, matching(r"([@/]\w[\w.-]{0,99})?", "Give one word that begins with @ or /")
    ] = setting(
        "@genie",
        "Mention",
        "A comment that has it is answered. Empty means none.",
        only_with=_FORGE,
    )
    secret: Annotated[
        str, matching(r"([ -~]{16,4096})?", "Give one line of 16 or more ASCII characters")
    ] = setting(
        "",
        "Secret",
        "What the sender signs with. If you give none, you get one to copy.",
        secret=True,
        pasted=True,
        only_with=_NO_SCHEDULE,
    )
    overlap: Annotated[Literal["skip", "queue"], ANY_CASE] = setting(
        "skip",
        "If its last task is open",
        "What it does if it is due while its last task is open.",
        choices={"skip": "Skip this time", "queue": "Wait for that to end"},
        only_with=_NO_FORGE,
    )
    pull_request: bool = setting(
        False,
        "Pull request",
        "Whether each task opens one. A task from a forge always does.",
        only_with=_NO_FORGE,
    )
    marquee: Line = setting(
        "", "Marquee", "Where its tasks run. Empty means the least busy Genie.", section=MORE
    )
    approval: Annotated[Literal["", Approval], ANY_CASE] = setting(
        "",
        "Approvals",
        "Its tasks can be stricter than their Agent.",
        section=MORE,
        choices={
            "": "As its Agent",
            "ask": "Ask before acting",
            "edits": "Ask, except to edit its files",
        },
    )
    base: BranchName = setting(
        "", "Base branch", "What its tasks build on. Empty means its Agent's branch.", section=MORE
    )
    budget_usd: Dollars = setting(
        0,
        "Budget for a task, $",
        "What each task may cost. 0 means as its Agent says.",
        section=MORE,
    )
    paused: bool = setting(False, "Paused", "While it is paused it makes no task.", section=MORE)

    @model_validator(mode="after")
    def _can_be_triggered(self) -> Self:
        if self.trigger == "schedule" and not self.cron:
            raise FleetError("Give a schedule, or choose another trigger", "cron")
        if self.trigger == "forge" and not (self.label or self.mention):
            raise FleetError("Give a label, a mention or both", "label")
        return self

    def shown(self) -> dict[str, Any]:
        """Return the settings that are no secret, and that its trigger uses."""
        return self.model_dump(exclude={"secret", *unused_by(self.trigger)})


SETTINGS = settings_of(RoutineConfig)


def changed(current: Mapping[str, Any], given: Mapping[str, Any]) -> RoutineConfig:
    """Lay a change over the stored settings. Those that a new trigger does not use are dropped."""
    values = {**current, **given}
    trigger = str(values.get("trigger", "schedule")).strip().lower()
    unused = unused_by(trigger) if trigger in SETTINGS["trigger"].choices else []
    for name in unused:
        if given.get(name) not in (None, ""):
            raise FleetError(f"`{name}` does nothing with the trigger `{trigger}`.", name)
    with plainly():
        return RoutineConfig.model_validate({k: v for k, v in values.items() if k not in unused})


def unused_by(trigger: str) -> list[str]:
    return [
        n for n, each in SETTINGS.items() if each.only_with and trigger not in each.only_with[1]
    ]
