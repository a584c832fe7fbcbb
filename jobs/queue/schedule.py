"""The tick: fire routines, and enqueue whatever else Postgres says is due.

Any number of these may run. The collector of tasks runs in this process too.
"""

import itertools
import logging
import threading
import time

from redis import RedisError

from fleet.access.keys import MissingKeyError
from fleet.marquees import ssh_pool
from fleet.settings import settings
from fleet.store import chats, copies, duties, firings, leftovers, marquees, sessions, timers
from fleet.store.db import DATABASE_AWAY, transaction
from jobs.actions.agents import finish_deletions
from jobs.collector import rounds as collector_rounds
from jobs.playguard import backup_schedule
from jobs.queue import queues
from jobs.routines import firing

log = logging.getLogger(__name__)


def run_forever() -> None:
    threading.Thread(target=collector_rounds.run_forever, daemon=True).start()
    is_new = True
    for count in itertools.count():
        try:
            if is_new:
                backup_schedule.review_the_control_planes()
                is_new = False
            tick()
            if count % 5 == 0:
                close_unwanted_connections()
        except (*DATABASE_AWAY, RedisError, MissingKeyError) as error:
            log.warning("This tick was skipped: %s", error)
        time.sleep(settings().tick_seconds)


def close_unwanted_connections() -> None:
    """Close this machine's SSH connections whose Marquee is gone, or has other keys now."""
    if ssh_pool.names():
        with transaction() as db:
            wanted = [each.account for each in marquees.every(db) if each.address]
        ssh_pool.close_all_but(wanted)


def tick() -> None:
    finish_deletions()
    firing.tick()
    with transaction() as db:
        due_setups, due_chats = marquees.setups_due(db), chats.due(db)
        due_checkups, due_copies = marquees.checkups_due(db), copies.due(db)
        due_duties = [duty.name for duty in duties.every(db) if duty.due]
        untold, left = sessions.untold_chats(db), {each.marquee_id for each in leftovers.due(db)}
        backups_are_due = any(each.kind != "routine" for each in timers.due(db))
        with_forge_calls = {each.routine_id for each in firings.due_at_the_forge(db)}
    if backups_are_due:
        queues.enqueue_backup_timers()
    for routine_id in with_forge_calls:
        queues.enqueue_forge(routine_id)
    for marquee_id in filter(None, left):
        queues.enqueue_leftovers(marquee_id)
    if untold:
        queues.enqueue_sign_outs()
    for name in due_duties:
        queues.enqueue_duty(name)
    for marquee_id in due_setups:
        queues.enqueue_setup(marquee_id)
    for marquee_id in due_checkups:
        queues.enqueue_checkup(marquee_id)
    for copy in due_copies:
        queues.enqueue_copy(copy)
    for chat in due_chats:
        queues.enqueue_chat(chat)
