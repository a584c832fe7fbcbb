"""The job that gives a Marquee its Traefik, certificate and images."""

from uuid import UUID

from fleet import keys
from fleet.failures import backoff_seconds
from fleet.images import TRAEFIK_IMAGE
from fleet.settings import settings
from fleet.store import events, installation, marquees, runs
from fleet.store.db import transaction
from jobs import availability, inventory, lock, playbooks


def set_up(marquee_id: str) -> None:
    with lock.held(f"setup:{marquee_id}") as held:
        with transaction() as db:
            if not held or UUID(marquee_id) not in marquees.setups_due(db):
                return
            marquee = marquees.get(db, UUID(marquee_id))
            this = installation.get(db)
            run = runs.begin(db, marquee.id, "provision", marquee.setup_generation)
        with playbooks.session(marquee) as session:
            key = keys.decrypt(marquee.sealed_certificate_key)
            session.redactor.add(key)
            archives = sorted(settings().images_dir.glob("*.tar"))
            variables = {
                "marquee_certificate_file": session.write("wildcard.pem", marquee.certificate),
                "marquee_key_file": session.write("wildcard.key", key),
                "marquee_image_archives": [inventory.unsafe(str(path)) for path in archives],
                "marquee_traefik_image": TRAEFIK_IMAGE,
                "marquee_installation": str(this.id),
            }
            outcome = session.play("provision", variables, lambda progress: not held.lost)
        with transaction() as db:
            runs.save(db, run, outcome, session.log)
            if outcome.result == "ok":
                if marquees.finish_setup(db, marquee, "ready", ""):
                    events.record(db, events.JOB, "set-up", marquee.id)
                    availability.retry_chats(db, events.JOB, marquee.id, "The Marquee was set up.")
            elif outcome.result == "terminal":
                marquees.finish_setup(db, marquee, "failed", outcome.reason)
            else:
                wait = backoff_seconds(marquee.setup_attempts)
                marquees.finish_setup(db, marquee, "pending", outcome.reason, wait)
