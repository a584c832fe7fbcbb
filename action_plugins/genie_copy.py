"""Stream a data volume to or from the Agent's repository, through a script on the Marquee.

The repository is opened here, so the Marquee gets no credential for it. `action` is one of:

    save    the script's output becomes a snapshot
    find    names the snapshot to restore, and its size
    feed    that snapshot is the script's input
"""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from fleet.backups import restic
from fleet.settings import MB
from fleet.support import strict_yaml
from fleet.support.validation import plainly
from host import guard
from plugin_utils.action import GenieAction, HostCommandError, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        path, text = self.read_file(args["store"], "backups file", "genie_chat_backups_file")
        with plainly(str(path)):
            store = restic.Store.model_validate(strict_yaml.load(text, path))
        repository = restic.Repository(store, args.get("repository") or self.target.agent)
        if args["action"] == "find":
            found = repository.find(str(args["snapshot"]))
            return {"facts": {"snapshot": found.id, "mb": found.bytes // MB + 1}}
        if self._task.check_mode:
            return {"changed": True}
        if args["action"] == "feed":
            self._feed(repository, args)
            return {"changed": True, "fed": True}
        return self._save(repository, args)

    def _save(self, repository: restic.Repository, args: dict[str, Any]) -> Result:
        filing = restic.Filing(**args["filing"])
        kept = self.read_genie(args["file"]).backups_kept
        saved = repository.save(filing, self._output(args), kept, args["known_volumes"])
        return {"changed": True, "facts": saved.facts(), "notices": saved.notices}

    def _output(self, args: dict[str, Any]) -> Iterator[bytes]:
        with self._script(args["script"], "out", args["arguments"]) as script:
            assert script.stdout
            size = 0
            while chunk := script.stdout.read(MB):
                size += len(chunk)
                self.report(f"Backing up: {size // MB} MB")
                yield chunk

    def _feed(self, repository: restic.Repository, args: dict[str, Any]) -> None:
        snapshot, size = args["snapshot"]["snapshot"], args["snapshot"]["mb"]
        with self._script(args["script"], "in", args.get("arguments", [])) as script:
            assert script.stdin
            with contextlib.suppress(BrokenPipeError), script.stdin:  # its reply says why
                for count, chunk in enumerate(repository.read(snapshot), 1):
                    script.stdin.write(chunk)
                    self.report(f"{args['doing']}: {count} of {size} MB")

    @contextlib.contextmanager
    def _script(
        self, script: str, direction: str, arguments: list[str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        command = self.on_marquee(self.guarded_stream(script, direction, arguments))
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        pipes[f"std{direction}"] = subprocess.PIPE
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(command, stderr=errors, **pipes)
            try:
                if process.stdout:
                    _skip_to_the_stream(process)
                yield process
                process.wait()
            finally:
                process.kill()
                process.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if process.returncode == 255:
            raise AnsibleConnectionFailure(said)
        replies = [line for line in said.splitlines() if line.startswith('{"rc": ')]
        reply: Result = (
            json.loads(replies[-1]) if replies else {"rc": process.returncode or 1, "stderr": said}
        )
        if reply["rc"]:
            raise HostCommandError(**reply)


def _skip_to_the_stream(process: subprocess.Popen[bytes]) -> None:
    """A user's shell profile may print first, and that would spoil the archive."""
    for line in process.stdout or ():
        if line == guard.STREAM_BEGINS:
            return
