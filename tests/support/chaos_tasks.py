"""The tasks of a chaos run: none may be lost, and none may run twice."""

import contextlib
from collections import Counter

from fleet.errors import FleetError, NotFoundError
from fleet.store import chats, tasks, turns
from lab.services import http
from lab.shell import wait_for
from tests.support.records import do
from tests.support.tasks import hand_over, now, transcript


class ChaosTasks:
    def __init__(self, fleet):
        self.fleet = fleet
        self.handed = {}  # by what each calls
        self.purged = set()
        self.runs = Counter()

    @contextlib.contextmanager
    def counting(self):
        """Each task's side effect is a call to here, where no restore can undo it."""

        def count(request, _):
            self.runs[request.path[1:]] += 1
            return 200, {}, b"counted"

        with http.service(self.fleet.lab.gateway, count) as self.url:
            yield

    def hand_over(self, chat, seconds):
        name = str(len(self.handed))
        command = f"curl -sS -m 20 {self.url}/{name}; sleep {seconds}"
        try:
            self.handed[name] = hand_over(chat, f"run the command: {command}", pinned=True)
        except FleetError as refusal:
            assert "is being purged" in str(refusal)

    def adopt(self, task_id):
        """Hold a routine's task to the same promises."""
        self.handed.setdefault(task_id.hex[:12], do(tasks.get, task_id))

    def note_purge(self, chat):
        self.purged |= {task.id for task in self.handed.values() if task.agent_id == chat.agent_id}

    def check(self, seconds):
        states = Counter(self._check(n, task, seconds) for n, task in self.handed.items())
        print(f"    tasks: {dict(states)}", flush=True)

    def _check(self, number, task, seconds):
        try:
            task = wait_for(lambda: self._at_rest(task), f"the task {task.short_id}", seconds)
        except NotFoundError:
            assert (task.id in self.purged, self.runs[number] <= 1) == (True, True)
            return "purged"
        said = transcript(task)
        kinds = Counter(each.kind for each in said)
        assert task.state in ("done", "interrupted", "queued"), task.detail
        assert max(self.runs[number], *kinds.values()) == kinds["prompt"] == 1, (self.runs, said)
        if task.state == "done":
            assert kinds == dict.fromkeys(("prompt", "tool", "text", "end"), 1)
            assert self.runs[number] == 1 or "curl: " in said[1].output
        return task.state

    def _at_rest(self, task):
        """It has ended, or else its Genie is stopped and it says so."""
        task, turn = now(task), do(turns.last, task.id)
        if task.chat_id is None:  # a routine's, which any Genie may take
            is_alone = not any(chat.is_on_call for chat in do(chats.of_agent, task.agent_id))
            return is_alone and "Waiting for a start" in task.detail and task
        if do(chats.get, task.chat_id).status != "stopped":
            return turn.stage == "collected" and not task.is_open and task
        return (not task.is_open or "Waiting for a start" in task.detail) and task
