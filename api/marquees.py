"""Operations on Marquees, which go by their names."""

from typing import Annotated, Any
from uuid import UUID

from api import views
from api.genies import Text
from api.operation import Version, operation, some_fields_of
from api.views import Done, LeftoverView, MarqueeView
from fleet.access.policy import Actor, Right
from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.marquees.config import MarqueeConfig
from fleet.store import leftovers as stored_leftovers
from fleet.store import marquees as stored
from fleet.store.db import snapshot, transaction
from fleet.store.revisions import Seen
from jobs.actions import availability, leftovers, marquees

Config = Annotated[dict[str, Any], some_fields_of(MarqueeConfig)]


@operation("GET /marquees", Right.MONITOR)
def list_marquees(actor: Actor) -> list[MarqueeView]:
    """List the Marquees."""
    with snapshot() as db:
        return [views.of_marquee(db, each) for each in stored.every(db)]


@operation("GET /marquees/{marquee}", Right.MONITOR, Right.MARQUEES)
def get_marquee(actor: Actor, marquee: str) -> MarqueeView:
    """Show a Marquee."""
    with snapshot() as db:
        return views.of_marquee(db, stored.named(db, marquee))


@operation("POST /marquees", Right.MARQUEES)
def add_marquee(actor: Actor, config: Config, providers: tuple[str, ...] = ()) -> MarqueeView:
    """Add a Marquee and set it up, with these providers' images.

    With an address and no `ssh_key`, a key is made.
    """
    return get_marquee(actor, marquees.add(actor, config, providers).name)


@operation("PATCH /marquees/{marquee}", Right.MARQUEES)
def change_marquee(
    actor: Actor,
    marquee: str,
    config: Config | None = None,
    registry: Registry | None = None,
    funded: bool | None = None,
    enabled: bool | None = None,
    version: Version = None,
) -> MarqueeView:
    """Change a Marquee, add a registry login, or switch its funding or availability."""
    switches = {"funded": funded, "enabled": enabled}
    changed = marquees.change(
        actor, _id(marquee), config or {}, registry, (), Seen(version), **switches
    )
    return get_marquee(actor, changed.name)


@operation("DELETE /marquees/{marquee}", Right.MARQUEES)
def remove_marquee(actor: Actor, marquee: str, confirm: str = "") -> Done:
    """Forget a Marquee and its chats. Nothing on the host is stopped or deleted."""
    return Done(notice=" ".join(marquees.remove(actor, _id(marquee), confirm)))


@operation("POST /marquees/{marquee}/setup", Right.MARQUEES)
def set_up_marquee(actor: Actor, marquee: str) -> MarqueeView:
    """Set a Marquee up again."""
    marquees.set_up_again(actor, _id(marquee))
    return get_marquee(actor, marquee)


@operation("POST /marquees/{marquee}/images", Right.MARQUEES)
def get_images(actor: Actor, marquee: str, providers: tuple[str, ...] = ()) -> MarqueeView:
    """Get or update runtime images: by default, every provider's."""
    marquees.set_up_again(actor, _id(marquee), providers or list(PROVIDERS))
    return get_marquee(actor, marquee)


@operation("DELETE /marquees/{marquee}/images", Right.MARQUEES)
def give_up_image(actor: Actor, marquee: str, provider: str) -> MarqueeView:
    """Stop asking for an image that could not be fetched."""
    marquees.give_up_image(actor, _id(marquee), provider)
    return get_marquee(actor, marquee)


@operation("POST /marquees/{marquee}/checkup", Right.MARQUEES)
def check_marquee(actor: Actor, marquee: str) -> MarqueeView:
    """Test the connection. The findings are in `checkup` once `checkup_wanted` is false."""
    marquees.request_checkup(actor, _id(marquee))
    return get_marquee(actor, marquee)


@operation("POST /marquees/{marquee}/trust", Right.MARQUEES)
def trust_host_key(actor: Actor, marquee: str, fingerprint: str) -> MarqueeView:
    """Trust the changed host key that has this fingerprint."""
    marquees.trust_host_key(actor, _id(marquee), fingerprint)
    return get_marquee(actor, marquee)


@operation("POST /marquees/{marquee}/token", Right.MARQUEES)
def new_report_token(actor: Actor, marquee: str) -> Text:
    """Make the token that can report this Marquee's infrastructure. The old one stops working."""
    return Text(text=availability.new_report_token(actor, _id(marquee)))


@operation("PUT /marquees/{marquee}/infrastructure", Right.MARQUEES)
def report_infrastructure(actor: Actor, marquee: str, state: str) -> availability.Report:
    """Report `present`, `empty` or `gone`. The Marquee's own report token will do for this."""
    return availability.report_infrastructure(actor, _id(marquee), state)


@operation("GET /marquees/{marquee}/leftovers", Right.MARQUEES)
def list_leftovers(actor: Actor, marquee: str) -> list[LeftoverView]:
    """List its projects from before a removal, or newer than a restored database."""
    with transaction() as db:
        found = stored_leftovers.on_marquee(db, stored.named(db, marquee).id)
    return [LeftoverView.of(each) for each in found]


@operation("POST /leftovers/{leftover}/stop", Right.MARQUEES)
def stop_leftover(actor: Actor, leftover: UUID) -> Done:
    """Remove a leftover's container and credentials. Its data is kept."""
    leftovers.stop(actor, leftover)
    return Done()


@operation("POST /leftovers/{leftover}/purge", Right.MARQUEES)
def purge_leftover(actor: Actor, leftover: UUID, confirm: str = "") -> Done:
    """Remove a leftover and DELETE its data. `confirm` is its `name`."""
    leftovers.purge(actor, leftover, confirm)
    return Done()


def _id(name: str) -> UUID:
    with transaction() as db:
        return stored.named(db, name).id
