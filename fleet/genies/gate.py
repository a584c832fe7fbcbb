"""What must hold before a deploy does any Docker work."""

from dataclasses import dataclass

from fleet.deploy.failures import Cause, StepError

GONE = ("gone", "empty")


@dataclass(frozen=True)
class MarqueeState:
    root_domain: str
    funded: bool = True
    status: str = "active"
    infra_state: str = ""

    @property
    def operational(self) -> bool:
        return self.funded and self.status != "disabled" and self.infra_state not in GONE

    def describe(self) -> str:
        funding = "funded" if self.funded else "unfunded"
        return f"status {self.status}, {funding}, Terraform state {self.infra_state or 'unknown'}"


def check_agent(name: str, status: str) -> None:
    if status != "authenticated":
        advice = "It is being deleted." if status == "deleting" else "Give it a key or a login."
        message = f"The Agent {name} is not authenticated: its status is {status}. {advice}"
        raise StepError(Cause.UNUSABLE_AGENT, message)


def check_funding(marquee: MarqueeState) -> None:
    if not marquee.funded:
        raise StepError(Cause.UNFUNDED, "The Marquee is not funded (402). Restore its funding.")


def check_marquee(marquee: MarqueeState) -> None:
    check_funding(marquee)
    if not marquee.operational:
        message = f"The Marquee is unavailable ({marquee.describe()}). Bring it back first."
        raise StepError(Cause.MARQUEE_UNAVAILABLE, message)
    if not marquee.root_domain:
        raise StepError(Cause.NO_ROOT_DOMAIN, "The Marquee has no root domain. Give it one.")
    if marquee.status == "quarantined":
        raise StepError(Cause.QUARANTINED, "The Marquee is quarantined until its Docker is well.")
