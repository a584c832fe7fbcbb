"""Find the conditions that open an incident, from the records alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from fleet.genies.client import CLI_IS_DOWN
from fleet.spend.budgets import WARN_AT, Standing
from fleet.spend.prices import dollars
from fleet.store.agents import Agent
from fleet.store.copies import Copy
from fleet.store.images import Image
from fleet.store.marquees import Marquee, has_lasted
from fleet.store.overview import Genie
from fleet.store.routines import Routine

TITLES = {
    "terminal-error": "Failed",
    "data-missing": "Data missing",
    "crash-loop": "Keeps crashing",
    "silent-genie": "Not answering",
    "silent-host": "Not answering",
    "ssh": "No SSH access",
    "quiesce": "Genies stopped",
    "quarantine": "Quarantined",
    "low-disk": "Low disk",
    "certificate": "Certificate trouble",
    "host-key": "Host key changed",
    "setup": "Setup failed",
    "image-update": "Image update failed",
    "backup": "Backup failed",
    "expired-credentials": "Credentials expired",
    "gateway": "Gateway not answering",
    "budget-low": "Budget nearly used up",
    "budget": "Budget used up",
    "routine-paused": "Routine paused",
}


@dataclass(frozen=True)
class Condition:
    """Something that needs a person's attention.

    With no detail it is undecided, as during a retry. That neither opens nor clears an incident.
    """

    kind: str
    subject_id: UUID
    detail: str


def of_genie(genie: Genie) -> Iterator[Condition]:
    chat = genie.chat
    if chat.data_problem:
        yield Condition("data-missing", chat.id, chat.data_problem)
    if not chat.live:
        return
    if chat.failed_generation == chat.generation and not chat.data_problem:
        yield Condition("terminal-error", chat.id, chat.detail or "Its last deploy failed.")
    elif chat.has_work:
        yield Condition("terminal-error", chat.id, "")
    if chat.crash_looping:
        yield Condition("crash-loop", chat.id, "Its container keeps exiting. Its page has the log.")
    elif CLI_IS_DOWN in chat.runtime_notice:
        yield Condition("crash-loop", chat.id, "Its CLI keeps exiting. Its page has the log.")
    elif chat.has_work or chat.attempts:
        yield Condition("crash-loop", chat.id, "")
    if chat.silence:
        # A Marquee that is cut off has one incident for all of its Genies.
        explained = genie.marquee.silent_since or genie.marquee.https_silent_since
        is_news = has_lasted(chat.silent_since) and not explained
        yield Condition("silent-genie", chat.id, chat.summary if is_news else "")


def of_agent(agent: Agent) -> Iterator[Condition]:
    if agent.current_status == "expired":
        yield Condition("expired-credentials", agent.id, "Log it in again, or give it a new key.")


def of_budget(agent_id: UUID, standing: Standing) -> Iterator[Condition]:
    if standing.is_used_up:
        advice = "Its model calls are refused until its owner raises that, or the month ends."
        yield Condition("budget", agent_id, f"It has spent {standing} this month. {advice}")
    if standing.is_low:
        # Once it is used up, the warning is no news, and is not over either.
        warning = f"It has spent {WARN_AT:.0%} of its {dollars(standing.budget)} for this month."
        yield Condition("budget-low", agent_id, "" if standing.is_used_up else warning)


def of_routine(routine: Routine) -> Iterator[Condition]:
    if routine.pause_reason:
        yield Condition("routine-paused", routine.id, routine.pause_reason)


def of_backup(last: Copy) -> Iterator[Condition]:
    if last.state == "failed":
        yield Condition("backup", last.source_id or last.subject_id, last.detail)


def of_marquee(marquee: Marquee, quiesced: int, images: Sequence[Image]) -> Iterator[Condition]:
    stopped = (
        f"It is unavailable ({marquee.state.describe()}), so {quiesced} of its Genies stopped."
    )
    quarantined = marquee.status == "quarantined"
    setup_failed = marquee.setup == "failed" and not marquee.offered_host_key
    setting_up = marquee.setup == "pending"
    no_https = marquee.https_warning if has_lasted(marquee.https_silent_since) else ""
    explained = marquee.silent_since or marquee.offered_host_key or setup_failed
    no_ssh = marquee.ssh_warning if has_lasted(marquee.ssh_problem_since) and not explained else ""
    failed_update = " ".join(image.detail for image in images if image.state == "failed")
    for kind, detail, undecided in (
        ("silent-host", marquee.silence or no_https, False),
        ("ssh", no_ssh, marquee.ssh_warning or setting_up),
        ("quiesce", stopped if quiesced else "", False),
        ("quarantine", f"Docker is unwell. {marquee.docker_problem}" if quarantined else "", False),
        ("gateway", marquee.gateway_warning if marquee.has_gateway else "", False),
        ("low-disk", marquee.disk_warning, False),
        ("certificate", marquee.tls_warning, setting_up or marquee.served_problem),
        ("host-key", marquee.host_key_warning, False),
        ("setup", marquee.setup_detail if setup_failed else "", setting_up),
        ("image-update", failed_update, setting_up or any(i.state == "rolling" for i in images)),
    ):
        if detail or undecided:
            yield Condition(kind, marquee.id, detail)
