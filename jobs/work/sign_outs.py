"""The job that tells Genies which panel sessions have ended, so that they close those terminals."""

from uuid import UUID

from fleet.genies import client as genie_client
from fleet.genies.probes import concurrently
from fleet.store import overview, sessions
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.queue import lock


def tell_genies() -> None:
    with lock.held("sign-outs") as held:
        with transaction() as db:
            untold = sessions.untold_chats(db) if held else []
            owed = [(overview.get(db, each), sessions.ended_in(db, each)) for each in untold]
        told = concurrently(_tell, owed)
        with transaction() as db:
            for (genie, ended), heard in zip(owed, told, strict=True):
                if heard:
                    sessions.mark_told(db, genie.chat, ended)
                else:
                    sessions.try_later(db, genie.chat)


def _tell(owed: tuple[Genie, list[UUID]]) -> bool:
    genie, ended = owed
    return genie_client.end_sessions(genie.endpoint, genie.chat.password, list(map(str, ended)))
