"""Look at a Genie while someone watches: whether it is busy, its log, and what it uses."""

import contextlib
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from redis import RedisError

from fleet.access.policy import Actor, Right
from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import Health, Probe, concurrently, probe
from fleet.marquees import ssh
from fleet.store import access, copies, events, overview
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from fleet.store.db import Db, transaction
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from jobs.queries import waiting_rooms
from jobs.queue import queues, redis_keys

FRESH_SECONDS, KEPT_SECONDS = 4, 30
SECONDS = 20
MOST_LOG_BYTES = 200_000
# From /proc, since `docker stats` has nothing on hosts that mix cgroup versions. A tick is 10 ms.
MEASURE = r"""
ticks() { sed 's/.*) //' /proc/[0-9]*/stat | awk '{ n += $12 + $13 + $14 + $15 } END { print n }'; }
ticks; sleep 1; ticks
cat /proc/[0-9]*/smaps_rollup | awk '/^Pss:/ { n += $2 } END { print n }'
"""


@dataclass(frozen=True)
class Usage:
    cpu_percent: int | None = None
    memory_mb: int | None = None
    data_mb: int | None = None


def activities(genies: Sequence[Genie]) -> dict[UUID, str]:
    """Return whether each Genie was last heard to be busy, waiting or idle.

    Stale answers are renewed in the background, so that no page waits for a host.
    """
    running = [genie for genie in genies if genie.chat.condition == "running"]
    try:
        with queues.redis().pipeline(transaction=False) as pipeline:
            for genie in running:
                pipeline.set(redis_keys.activity_asked(genie.chat.id), 1, nx=True, ex=FRESH_SECONDS)
                pipeline.get(redis_keys.activity(genie.chat.id))
            replies = pipeline.execute()
    except RedisError:
        return {}
    if stale := [genie for genie, won in zip(running, replies[::2], strict=True) if won]:
        threading.Thread(target=concurrently, args=[ask_activity, stale, 8], daemon=True).start()
    return {
        g.chat.id: state.decode() for g, state in zip(running, replies[1::2], strict=True) if state
    }


def ask_activity(genie: Genie) -> str:
    state = genie_client.activity(genie.endpoint, genie.chat.password).state
    state = state if state in ("busy", "waiting", "idle") else ""
    with contextlib.suppress(RedisError):
        queues.redis().set(redis_keys.activity(genie.chat.id), state, ex=KEPT_SECONDS)
    return state


def copy_to_mention(db: Db, chat: Chat) -> Copy | None:
    """Find the Genie's backup, restore or move that is under way, or whose bad end still counts."""
    own = (c for c in copies.latest(db, chat.agent_id) if chat.id in (c.source_id, c.target_id))
    if (copy := next(own, None)) is None or copy.finished_at is None:
        return copy
    # A failed backup counts for as long as there is data. Anything else, until someone acts.
    lasting = (copy.kind, copy.state) == ("backup", "failed")
    acts = ["purge"] if lasting else ["purge", "start", "restart", "stop"]
    over = copy.state == "done" or events.any_since(db, chat.id, acts, copy.finished_at)
    return None if over else copy


def reach(actor: Actor, chat_id: UUID) -> tuple[Probe, bool]:
    """Ask whether the Genie answers just now, and whether its terminal says when it has loaded."""
    with transaction() as db:
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.OPEN, genie.agent)
    with waiting_rooms.READS.place(genie.marquee.id):
        answer = probe(genie.endpoint)
        if answer.health != Health.HEALTHY:
            return answer, False
        return answer, genie_client.activity(genie.endpoint, genie.chat.password).announces_terminal


def log(actor: Actor, chat_id: UUID, lines: int = 200) -> str:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.INSPECT, genie.agent)
        redactor = Redactor(*genie.secrets(db))
    if genie.chat.status == "stopped":
        return ""
    script = f"docker logs --timestamps --tail {lines:d} {genie.target.container} 2>&1"
    text = _read(genie.marquee, f"{script} | tail -c {MOST_LOG_BYTES}")
    if text.startswith("Error response from daemon: No such container"):
        return ""
    # A line that was cut may hold the end of a secret, which would not be recognised.
    return redactor.clean(text.partition("\n")[2] if len(text.encode()) >= MOST_LOG_BYTES else text)


def usage(chat_id: UUID) -> Usage:
    with transaction() as db:
        genie = overview.get(db, chat_id)
    if genie.chat.status == "stopped":
        return Usage()
    # The size is kept for a minute, since measuring it reads every folder.
    key, size = redis_keys.data_size(chat_id), None
    with contextlib.suppress(RedisError):
        size = queues.redis().get(key)
    script = MEASURE + ("" if size else "timeout 10 du -sxm /data | cut -f 1")
    command = shlex.join(["docker", "exec", genie.target.container, "sh", "-c", script])
    said = _read(genie.marquee, f"{command} 2>/dev/null | head -c 100").split()
    if len(said) < 3 or not all(word.isdecimal() for word in said):
        return Usage()
    before, after, memory_kb, *measured = map(int, said)
    if measured:
        with contextlib.suppress(RedisError):
            queues.redis().set(key, measured[0], ex=60)
    return Usage(
        max(after - before, 0), memory_kb // 1024, int(size) if size else next(iter(measured), None)
    )


@contextlib.contextmanager
def on_host(marquee: Marquee, argv: Sequence[str], terminal: bool = False) -> Iterator[list[str]]:
    """Yields the local command that runs this one there. It is for reading, and for `exec`."""
    with tempfile.TemporaryDirectory(prefix="genie-ssh-") as folder:
        if not marquee.address:
            yield list(argv)
            return
        yield [
            *("ssh", "-t" if terminal else "-T", "-oLogLevel=ERROR"),
            *ssh.options(Path(folder), marquee.config().ssh_key, marquee.host_key),
            *("-p", str(marquee.ssh_port), "-l", marquee.ssh_user, marquee.address),
            shlex.join(argv),
        ]


def _read(marquee: Marquee, script: str) -> str:
    with waiting_rooms.READS.place(marquee.id):
        return _run(marquee, script)


def _run(marquee: Marquee, script: str) -> str:
    unreachable = FleetError(f"{marquee.name} cannot be reached over SSH.")
    if marquee.address and not ssh.answers(marquee.address, marquee.ssh_port):
        raise unreachable
    with on_host(marquee, ["sh", "-c", script]) as command:
        try:
            done = subprocess.run(command, capture_output=True, input=b"", timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise FleetError(f"Docker on {marquee.name} does not answer.") from None
    if done.returncode == 255:
        raise unreachable
    return done.stdout.decode(errors="replace")
