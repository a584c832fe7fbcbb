"""Search all that a Genie has for parts of secrets."""

import json

from fleet.backups import restic
from jobs.actions import backups
from jobs.work.backups import store_of
from tests.support.records import USER, do

# As root on the Marquee: the arguments, variables and memory of each of the container's processes.
IN_PROCESSES = """
import contextlib, json, sys
parts, found = [each.encode() for each in json.load(sys.stdin)], set()
for pid in sys.argv[1:]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in open(f"/proc/{pid}/smaps").read().split("VmFlags")[:-1]:
            region = next(each for each in line.splitlines() if "-" in each.split()[0]).split()
            start, end = (int(each, 16) for each in region[0].split("-"))
            if region[1].startswith("rw") and "Rss:                   0 kB" not in line:
                for offset in range(start, min(end, start + 2**30), 2**24):
                    with contextlib.suppress(OSError):
                        memory.seek(offset)
                        chunk = memory.read(min(2**24 + 64, end - offset))
                        found |= {each.decode() for each in parts if each in chunk}
print(*found)
"""


def found_in(fleet, chat, parts):
    """Return the parts that are in its processes, in its files and volumes, and in a backup."""
    host, container = fleet.host(chat), fleet.container(chat)
    host.sh("cat >/tmp/search.py", IN_PROCESSES)
    pids = f"$(docker top {container} -o pid | tail -n +2)"
    folders = f"$(docker diff {container} | sed -n 's/^A //p') /genie /data /dev/shm"
    grep = f"docker exec -i {container} grep -rahosFf - -D skip {folders} | sort -u"
    fleet.quick_repository(chat)
    [snapshot] = fleet.finish(backups.back_up(USER, chat.id)).snapshots
    archive = b"".join(restic.Repository(do(store_of), str(chat.agent_id)).read(snapshot))
    inspected = json.dumps(host.inspect(container))
    return {
        "processes": set(host.sh(f"python3 /tmp/search.py {pids}", json.dumps(parts)).split()),
        "files": {*host.sh(grep, "\n".join(parts)).split(), *(p for p in parts if p in inspected)},
        "backup": {each for each in parts if each.encode() in archive},
    }
