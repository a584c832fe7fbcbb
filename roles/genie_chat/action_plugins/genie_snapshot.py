"""Stream a data volume to or from the Agent's backup repository."""

import contextlib
from collections.abc import Iterator
from typing import Any

from fleet.backups import restic
from fleet.settings import MB, settings
from fleet.support import strict_yaml
from fleet.support.validation import plainly
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction

DOCUMENTATION = """
module: genie_snapshot
short_description: Save, find, restore or verify a snapshot of a data volume
description:
  - The repository is opened on the controller, so the Marquee gets no credential for it.
  - It also reads the variable genie_chat_backups_settings, which no log shows.
options:
  state:
    description:
      - C(saved) freezes the Genie and takes a new snapshot.
      - C(found) reports a snapshot's id and size.
      - C(restored) fills an empty or incomplete volume from it.
      - C(verified) compares the volume with it.
    type: str
    required: true
    choices: [saved, found, restored, verified]
  store:
    description: The backups file, as in inventory/backups.example.yml.
    type: str
    default: ""
  repository:
    description: The id of the Agent whose repository it is. Empty means this one.
    type: str
    default: ""
  snapshot:
    description: Its id. For C(found), the beginning will do, and empty means the newest.
    type: raw
    default: ""
  size_mb:
    description: The size that C(found) reported.
    type: int
    default: 0
  volume_mark:
    description: For C(saved), the mark that genie_volume reported. Another volume is refused.
    type: str
  filing:
    description: For C(saved), what the snapshot is filed under.
    type: dict
  known_volumes:
    description: For C(saved), the volume of each snapshot that has no tag for it.
    type: dict
    default: {}
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        name = args["repository"] or self.attempt.target.agent
        repository = restic.Repository(self._store(args["store"]), name)
        if args["state"] == "found":
            found = repository.find(str(args["snapshot"]))
            return {"changed": False, "facts": {"snapshot": found.id, "mb": found.bytes // MB + 1}}
        if self.check_mode:
            return {"skipped": True} if args["state"] == "verified" else {"changed": True}
        if args["state"] == "saved":
            return self._save(repository, args)
        if args["state"] == "restored":
            needed_mb = args["size_mb"] + settings().min_free_disk_mb
            self._feed("restore", "Restoring", repository, args, needed_mb=needed_mb)
            return {"changed": True}
        self._feed("verify", "Verifying", repository, args)
        return {"changed": False, "verified": True}

    def _store(self, file: str) -> restic.Store:
        given, document = self.variable("genie_chat_backups_settings") or {}, {}
        if file or not given:
            path, text = self.read_file(file, "backups file", "genie_chat_backups_file")
            document = strict_yaml.load_mapping(text, path, "repository and password")
            secrets = {key: document.get(key) for key in ("password", "env") if key not in given}
            strict_yaml.refuse_templates(secrets, path, "genie_chat_backups_settings")
        with plainly(file or "genie_chat_backups_settings"):
            return restic.Store.model_validate(document | given)

    def _save(self, repository: restic.Repository, args: dict[str, Any]) -> Result:
        filing, kept = restic.Filing(**args["filing"]), self.read_genie().backups_kept
        archive = self._archive(args["volume_mark"])
        saved = repository.save(filing, archive, kept, args["known_volumes"])
        return {"changed": True, "facts": saved.facts(), "notices": saved.notices}

    def _archive(self, mark: str) -> Iterator[bytes]:
        with self.stream_script("snapshot/save.sh", "out", identified_mark=mark) as output:
            size = 0
            while chunk := output.read(MB):
                size += len(chunk)
                self.report(f"Backing up: {size // MB} MB")
                yield chunk

    def _feed(
        self,
        script: str,
        doing: str,
        repository: restic.Repository,
        args: dict[str, Any],
        **inputs: int,
    ) -> None:
        with (
            self.stream_script(f"snapshot/{script}.sh", "in", **inputs) as pipe,
            contextlib.suppress(BrokenPipeError),  # the script's reply says why
            pipe,
        ):
            for count, chunk in enumerate(repository.read(args["snapshot"]), 1):
                pipe.write(chunk)
                self.report(f"{doing}: {count} of {args['size_mb']} MB")
