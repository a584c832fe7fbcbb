"""Runs on the Marquee: one shell script, under the host lock, if the project is ours to change.

The controller pipes this file to python3, so it uses the standard library of Python 3.8 alone.
plugin_utils/scripts.py writes the request, and explains each kind of access.
Its state is in ~/.genie-fleet:

    locks/<agent>           held during every change, and inherited by the command
    generations/<chat>      the newest generation seen and the run that brought it; outlives a purge
    incomplete/<agent>      there while the data volume holds a restore that is not verified
    volumes/<agent>         the mark and identity of the data volume that it had, until a purge
    gateway/chats/<chat>/   the keys that the gateway holds for a Genie, until a stop
    projects/<project>/     owner.json, and the files of its deploys
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

STATE = Path.home() / ".genie-fleet"
TIMED_OUT = 124
VOLUME_MARK = (
    '{{or (.Label "genie-fleet.volume") (and (.Label "genie-fleet.installation") "first") '
    '"by-hand"}}'
)
VOLUME = "{{.Name}} " + VOLUME_MARK + ' {{.Label "genie-fleet.installation"}}'
ENGINE = "{{.NCPU}} {{.IndexServerAddress}} {{.Driver}} {{.DockerRootDir}}"
FIRST_STEPS = ("claim", "enter")
# What host/lib/common.sh prints on standard error.
CHANGED = "genie-fleet-changed\n"
REFUSAL = "\ngenie-fleet-refusal "


class RefusalError(Exception):
    def __init__(self, cause: str, message: str, rc: int = 1, **details: Any) -> None:
        self.reply = {"rc": rc, "cause": cause, "stdout": "", "stderr": message, **details}


class Guard:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.access = request["access"]
        self.changed = False
        self.owner = request["owner"]
        self.project = request["project"]
        self.folder = STATE / "projects" / self.project
        self.fence = STATE / "generations" / self.owner["chat"]
        self.deadline = time.monotonic() + request["seconds"]

    def run(self) -> dict[str, Any]:
        if self.access == "look":
            return self.execute({})
        if self.request["check_mode"]:
            if self.access in FIRST_STEPS:
                self.check_generation()
            return self.execute({"owned": self.check_owner()})
        for name in ("locks", "generations", "projects"):
            STATE.mkdir(mode=0o700, exist_ok=True)
            (STATE / name).mkdir(exist_ok=True)
        if self.access == "pull":
            # It changes nothing of the chat's, so it takes no lock and a newer run may end it.
            return self.execute({}, until_superseded=True)
        with (STATE / "locks" / self.owner["agent"]).open("w") as lock:
            self.wait_for(lock.fileno())
            if self.access == "hold":  # it concerns the volumes alone, and so has no generation
                return self.execute({"owned": self.check_owner()}, lock=lock.fileno())
            generation = self.check_generation()
            if self.access == "claim":
                self.retire_predecessors(lock.fileno())
            owned = self.check_owner()
            if self.access == "claim":
                self.claim()
            if self.access in FIRST_STEPS:
                write(self.fence, json.dumps([generation, self.request["run"]]))
            return self.execute({"owned": owned}, lock=lock.fileno())

    def wait_for(self, lock: int) -> None:
        while True:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > self.deadline:
                    raise RefusalError("", "An earlier change still runs.", TIMED_OUT) from None
                time.sleep(0.05)

    def check_generation(self) -> int:
        """Refuse a first step that is older than the host, and a later one of a replaced run."""
        seen, run = read_json(self.fence) or (0, "")
        if self.access not in FIRST_STEPS:
            if run != self.request["run"]:
                raise RefusalError("superseded", "A newer run has taken this Genie over.")
            return int(seen)
        generation = self.request["generation"] or seen + 1
        if generation < seen:
            message = f"The Marquee has seen generation {seen}, and this run has {generation}."
            raise RefusalError("stale-generation", message, host_generation=seen)
        return int(generation)

    def retire_predecessors(self, lock: int) -> None:
        """Take down this Agent's earlier chats, which would write to the same volumes.

        There is one after a Marquee was removed and added again. The volumes are kept.
        """
        for file in list(STATE.glob("projects/*/owner.json")):
            other = read_json(file) or {}
            chat, project = str(other.get("chat")), file.parent.name
            is_known = chat in (self.owner["chat"], *self.request["siblings"])
            if not is_known and other == {**self.owner, "chat": chat}:
                names = {"chat": chat, "project": project, "folder": str(file.parent)}
                names.update(container=f"{project}-{chat[:8]}", network=f"{project}_default")
                reply = self.execute(names, lock, script="retire")
                if reply["rc"]:
                    raise RefusalError("", reply["stderr"], reply["rc"])

    def check_owner(self) -> str:
        """Refuse another's project. A panel's teardown gets "false" instead, and leaves it."""
        claim = read_json(self.folder / "owner.json")
        # A touch replaces nothing in Docker, so the claim is proof enough.
        members, volumes = (set(), set()) if self.access == "touch" else self.docker_objects()
        if volumes - {self.owner["installation"]}:
            message = "This Agent's volumes on the Marquee belong to another installation."
            raise RefusalError("bad-input", message)
        if claim in (None, self.owner) and members <= {self.owner["chat"]}:
            return "true"
        if self.request["may_be_foreign"] and self.owner["chat"] not in members:
            return "false"
        whose = "someone else"
        if claim and claim != self.owner:
            whose = "another hand-run Genie" if claim["installation"] == "hand" else "a panel"
        message = f"The project {self.project} on this Marquee belongs to {whose}. It is unchanged."
        raise RefusalError("foreign-project", message)

    def docker_objects(self) -> tuple[set[str], set[str]]:
        """List the chats that label the project's parts, and the installations on its volumes."""
        in_project = f"label=com.docker.compose.project={self.project}"
        in_ours = f"name=genie-{self.owner['agent']}-"
        chat = '{{.Label "genie-fleet.chat"}}'
        questions: list[tuple[str, ...]] = [
            ("ps", "--all", "--filter", in_project, "--format", chat),
            ("network", "ls", "--filter", in_project, "--format", chat),
            ("volume", "ls", "--filter", in_project, "--format", chat),
            ("volume", "ls", "--filter", in_ours, "--format", VOLUME),
        ]
        if self.access == "claim":  # for its script, which need not wait for it then
            questions.append(("info", "--format", ENGINE))
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        listings = [subprocess.Popen(["docker", *each], **pipes) for each in questions[::-1]][::-1]
        found = []
        try:
            for listing in listings:
                output, errors = listing.communicate(timeout=60)
                if listing.returncode:
                    raise RefusalError("", errors, listing.returncode)
                found.append(set(output.splitlines()))
        except subprocess.TimeoutExpired:
            raise RefusalError("", "Docker does not answer.", TIMED_OUT) from None
        finally:
            for listing in listings:
                listing.kill()
        rows = [line.split(" ", 2) for line in found[3]]
        volumes = {name: installation for name, _, installation in rows}
        mark = "".join(
            mark for name, mark, _ in rows if name == f"genie-{self.owner['agent']}-data"
        )
        members = found[0] | found[1] | found[2]
        self.request["variables"].update(
            found_volumes=" ".join(volumes), volume_mark=mark, has_parts=str(bool(members)).lower()
        )
        if self.access == "claim":
            told = "".join(found[4]).split(" ", 3)
            for index, name in enumerate(("cpus", "registry_index", "driver", "docker_root")):
                self.request["variables"][name] = told[index]
        # A volume without our label was made by hand under our name, as when data is restored.
        return members, set(volumes.values()) - {""}

    def claim(self) -> None:
        for other in STATE.glob("projects/*/owner.json"):
            if other.parent != self.folder and read_json(other) == self.owner:
                message = f"This Genie already has the project {other.parent.name}. Keep its slot."
                raise RefusalError("bad-input", message)
        self.folder.mkdir(exist_ok=True)
        draft = self.folder / f"owner.{self.request['run']}"
        draft.write_text(json.dumps(self.owner))
        # Another Agent holds another lock, so the link decides who gets the name.
        with contextlib.suppress(FileExistsError):
            os.link(draft, self.folder / "owner.json")
            self.changed = True
        draft.unlink()
        if read_json(self.folder / "owner.json") != self.owner:
            raise RefusalError("foreign-project", f"{self.project} was just taken by someone else.")
        (self.folder / "deploys").mkdir(exist_ok=True)
        # What failed attempts staged. The newest stays, for a run of the later steps alone.
        live = (self.folder / "live").read_text().strip() if (self.folder / "live").exists() else ""
        for old in sorted((self.folder / "deploys").iterdir(), key=os.path.getmtime)[:-1]:
            if old.name != live:
                subprocess.run(["rm", "-rf", str(old)])

    def execute(
        self,
        found: dict[str, str],
        lock: int | None = None,
        until_superseded: bool = False,
        script: str = "",
    ) -> dict[str, Any]:
        variables = {"state": str(STATE), "folder": str(self.folder), **found}
        stream = self.request.get("stream")
        # Files, not pipes: the command must be able to finish after this process is gone.
        with contextlib.ExitStack() as files:
            given, output, errors = (
                files.enter_context(tempfile.TemporaryFile()) for _ in range(3)
            )
            given.write(self.request["input"].encode())
            given.seek(0)
            command = subprocess.Popen(
                ["sh", "-euc", self.request["library"] + (script or self.request["script"])],
                stdin=subprocess.PIPE if stream == "in" else given,
                stdout=subprocess.PIPE if stream == "out" else output,
                stderr=errors,
                cwd="/",
                env={**os.environ, **self.request["variables"], **variables},
                pass_fds=() if lock is None else (lock,),
                start_new_session=True,
            )
            if stream:
                relay(command, self.request["stall_seconds"])
            try:
                self.watch(command, until_superseded)
            except RefusalError:
                os.killpg(command.pid, signal.SIGKILL)
                raise
            output.seek(0)
            errors.seek(0)
            stdout, stderr = (file.read().decode(errors="replace") for file in (output, errors))
        self.changed = self.changed or CHANGED in stderr
        stderr = stderr.replace(CHANGED, "")
        if command.returncode and REFUSAL in stderr:
            before, _, refusal = stderr.rpartition(REFUSAL)
            cause, _, message = refusal.partition(" ")
            raise RefusalError(cause, message, log_tail=before.strip())
        said = {"stdout": stdout.strip(), "stderr": stderr.strip()}
        return {"rc": command.returncode, "changed": self.changed, **said}

    def watch(self, command: subprocess.Popen[bytes], until_superseded: bool) -> None:
        while command.poll() is None:
            if time.monotonic() > self.deadline:
                raise RefusalError("", "The attempt ran out of time.", TIMED_OUT)
            if until_superseded and read_json(self.fence)[1] != self.request["run"]:
                raise RefusalError("superseded", "A newer run has taken this Genie over.")
            time.sleep(0.1 if until_superseded else 0.004)


def relay(command: subprocess.Popen[bytes], stall_seconds: float) -> None:
    """Pass the stream between the script and the controller.

    If the controller falls silent, the script's pipe closes, so that it ends and thaws the Genie.
    """
    sending = command.stdin is None
    pipe: Any = command.stdin or command.stdout
    with contextlib.suppress(OSError), pipe:
        if sending:
            os.set_blocking(1, False)
        source, sink = (pipe.fileno(), 1) if sending else (0, pipe.fileno())
        while sending or select.select([0], [], [], stall_seconds)[0]:
            if not (chunk := os.read(source, 1 << 20)):
                return
            while chunk:
                if sending and not select.select([], [1], [], stall_seconds)[1]:
                    return
                chunk = chunk[os.write(sink, chunk) :]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text())
    except FileNotFoundError:
        return None


def write(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def main(request: dict[str, Any]) -> None:
    try:
        reply = Guard(request).run()
    except RefusalError as refusal:
        reply = refusal.reply
    except OSError as error:
        reply = {"rc": 1, "stdout": "", "stderr": str(error)}
    print(json.dumps(reply), file=sys.stderr if request.get("stream") else sys.stdout)
