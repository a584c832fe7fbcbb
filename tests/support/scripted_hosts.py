"""Run the real jobs on real Postgres and Redis, with the playbooks' outcomes made up."""

import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fleet.deploy import genie_file
from fleet.deploy.outcome import Outcome
from fleet.store import chats, copies
from jobs.ansible.playbooks import Session
from jobs.work import backups, converge
from tests.support.records import DEPLOYED, do, sql

SUCCESS = {
    "deploy": DEPLOYED.model_copy(update={"facts": DEPLOYED.facts | {"volume": "volume"}}),
    "backup": Outcome(result="ok", facts={"snapshot": "5" * 64}),
}


def temporary(reason="A hiccup.", **more):
    return Outcome(result="temporary", step="compose-up", reason=reason, **more)


def terminal(reason="Broken.", **more):
    return Outcome(result="terminal", step="compose-up", reason=reason, **more)


@dataclass
class Play:
    playbook: str
    marquee: str
    variables: dict
    genie: genie_file.GenieFile


class ScriptedHosts:
    """Every playbook succeeds, unless `script` has an answer left for it.

    An answer is an outcome, or a function that is called in the middle of the run and may return
    one. After a function, the job gets its chance to cancel the run, as it would with a real one.
    """

    def __init__(self):
        self.plays = []
        self.script = {}

    @property
    def playbooks(self):
        return [play.playbook for play in self.plays]

    def run(self, chat):
        converge.converge(str(chat.id), self._session)

    def carry_out(self, copy):
        backups.carry_out(str(copy.id), str(copy.repository_id), self._session)
        return do(copies.get, copy.id)

    def next_round(self):
        """Skip every wait, and run what is due once. Return whether anything was."""
        for table in ("chats", "copies"):
            sql(f"UPDATE {table} SET next_try_at = now() WHERE next_try_at IS NOT NULL")
        return bool([*map(self.carry_out, do(copies.due)), *map(self.run, do(chats.due))])

    def settle(self):
        assert not all(self.next_round() for _ in range(20)), self.playbooks

    @contextlib.contextmanager
    def _session(self, marquee):
        with tempfile.TemporaryDirectory() as folder:
            yield _Session(Path(folder), marquee, self)


class _Session(Session):
    def __init__(self, folder, marquee, hosts):
        super().__init__(folder, marquee)
        self.name, self.hosts = marquee.name, hosts

    def play(self, playbook, variables, keep_going=None, seconds=None):
        path = Path(variables["genie_chat_file"])
        genie = genie_file.parse(path.read_text(), path)
        self.hosts.plays.append(Play(playbook, self.name, variables, genie))
        answers = self.hosts.script.get(playbook)
        answer = answers.pop(0) if answers else None
        if callable(answer):
            answer = answer()
            if not keep_going(Outcome()):
                return Outcome(result="cancelled")
        if isinstance(answer, Outcome):
            return answer
        return SUCCESS.get(playbook, Outcome(result="ok"))
