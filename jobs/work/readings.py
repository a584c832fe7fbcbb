"""Errands that read a host: its key, and the log and usage of a Genie that cannot tell them."""

import contextlib
import shlex
import subprocess
from uuid import UUID

from redis import RedisError

from fleet.access import keys
from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.genies.client import Usage
from fleet.marquees import ssh, ssh_pool
from fleet.marquees.ssh_pace import SshError
from fleet.settings import settings
from fleet.store import overview
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
from jobs.queue import queues, redis_keys

SECONDS = 15
MOST_LOG_BYTES = 200_000
# From /proc, since `docker stats` has nothing on hosts that mix cgroup versions. A tick is 10 ms.
MEASURE = r"""
ticks() { sed 's/.*) //' /proc/[0-9]*/stat | awk '{ n += $12 + $13 + $14 + $15 } END { print n }'; }
ticks; sleep 1; ticks
cat /proc/[0-9]*/smaps_rollup | awk '/^Pss:/ { n += $2 } END { print n }'
"""


def host_key(address: str, port: str, user: str, sealed_key: str) -> str:
    return ssh.shown_host_key(ssh.Account(address, int(port), user, keys.decrypt(sealed_key)))


def log(chat_id: str, lines: str) -> str:
    with transaction() as db:
        genie = overview.get(db, UUID(chat_id))
        redactor = Redactor(*genie.secrets(db))
    script = f"docker logs --timestamps --tail {int(lines)} {genie.target.container} 2>&1"
    text = _read(genie.marquee, f"{script} | tail -c {MOST_LOG_BYTES}")
    if text.startswith("Error response from daemon: No such container"):
        return ""
    # A line that was cut may hold the end of a secret, which would not be recognised.
    return redactor.clean(text.partition("\n")[2] if len(text.encode()) >= MOST_LOG_BYTES else text)


def usage(chat_id: str) -> dict[str, int | None]:
    with transaction() as db:
        genie = overview.get(db, UUID(chat_id))
    # The size is kept for a minute, since measuring it reads every folder.
    key = redis_keys.data_size(genie.chat.id)
    size = queues.redis().get(key)
    script = MEASURE + ("" if size else "timeout 10 du -sxm /data | cut -f 1")
    command = shlex.join(["docker", "exec", genie.target.container, "sh", "-c", script])
    said = _read(genie.marquee, f"{command} 2>/dev/null | head -c 100").split()
    if len(said) < 3 or not all(word.isdecimal() for word in said):
        return {}
    before, after, memory_kb, *measured = map(int, said)
    if measured:
        with contextlib.suppress(RedisError):
            queues.redis().set(key, measured[0], ex=60)
    return Usage(
        cpu_percent=max(after - before, 0),
        memory_mb=memory_kb // 1024,
        data_mb=int(size) if size else next(iter(measured), None),
    ).model_dump()


def _read(marquee: Marquee, script: str) -> str:
    unreachable = FleetError(f"{marquee.name} cannot be reached over SSH.")
    try:
        if not marquee.address:
            local = subprocess.run(["sh", "-c", script], capture_output=True, timeout=SECONDS)
            return local.stdout.decode(errors="replace")
        with ssh_pool.shared(marquee.account) as connection:
            connection.open(2 * settings().probe_seconds)
            done = connection.run(script, SECONDS)
    except SshError:
        raise unreachable from None
    except subprocess.TimeoutExpired:
        raise FleetError(f"Docker on {marquee.name} does not answer.") from None
    if done.returncode == ssh.FAILED:
        raise unreachable
    return done.stdout
