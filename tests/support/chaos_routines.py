"""The routines of a chaos run: each due time has one firing, and that at most one task."""

from collections import Counter

from fleet.store import timers
from lab.shell import wait_for
from tests.support.records import do, sql
from tests.support.routines import add_routine, firings_of, fresh_routine


class ChaosRoutines:
    def __init__(self, tasks, chats):
        self.tasks, self.due_times = tasks, []
        # A task's folder is named after it.
        prompt = f"run the command: curl -sS -m 20 {tasks.url}/$(basename $PWD); sleep 3"
        self.by_agent = {
            chat.agent_id: add_routine(chat, f"routine {number}", prompt=prompt)
            for number, chat in enumerate(chats)
        }

    def ring(self, chat):
        """Let the next time come, unless the last one has not been seen to yet."""
        routine = self.by_agent[chat.agent_id]
        query = """UPDATE timers SET due_at = now() WHERE subject_id = %s AND due_at > now()
                   RETURNING due_at"""
        self.due_times += [(routine.id, at.isoformat()) for (at,) in sql(query, routine.id)]

    def check(self, seconds):
        ids = [routine.id for routine in self.by_agent.values()]
        wait_for(lambda: not any(do(timers.due, each) for each in ids), "the routines", seconds)
        fired = [each for routine in self.by_agent.values() for each in firings_of(routine)]
        assert Counter((each.routine_id, each.key) for each in fired) == Counter(self.due_times)
        made = {
            task_id for (task_id,) in sql("SELECT id FROM tasks WHERE author LIKE '%%routine%%'")
        }
        assert made == {each.task_id for each in fired} - {None}
        assert {each.state for each in fired} <= {"started", "ended", "skipped"}
        assert not any(fresh_routine(routine).paused for routine in self.by_agent.values())
        for task_id in made:
            self.tasks.adopt(task_id)
        print(f"    firings: {dict(Counter(each.state for each in fired))}", flush=True)
