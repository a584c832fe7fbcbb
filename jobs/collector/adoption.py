"""List the asks that were sent straight to a Genie, so that they are collected like any other."""

from collections.abc import Mapping
from uuid import UUID

from fleet.access.redaction import Redactor
from fleet.store import tasks, transcripts, turns
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.rules import tasks as task_rules

AUTHOR = "the Genie's own API"


def adopt(genie: Genie, prompts: Mapping[UUID, str]) -> None:
    for task_id, text in prompts.items():
        with transaction() as db:
            if turns.exists(db, task_id):
                continue
            prompt = Redactor(*genie.secrets(db)).clean(text)
            of = {"agent_id": genie.agent.id, "chat_id": genie.chat.id, "kind": "ask"}
            told = {"title": task_rules.title(prompt), "author": AUTHOR}
            tasks.create(db, id=task_id, turn=1, state="working", **of, **told)
            turns.create(db, task_id, 1, None, id=task_id, stage="accepted", state="working")
            transcripts.append(db, task_id, 1, {"kind": "prompt", "key": AUTHOR, "text": prompt})
