"""Users, jobs and Playguard in any order, each acting on what it read at any earlier time."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from fleet.deploy.outcome import Outcome
from fleet.store import chats, healing, transitions
from fleet.store.db import transaction
from tests.support.records import DEPLOYED, USER, pending_chat

AGE = st.sampled_from([0, 0, 0, 1, 2, 5])
PROBES = {
    "promote": healing.promote,
    "forgive": healing.forgive,
    "notice": lambda db, chat: healing.set_notice(db, chat, "slow"),
    "recover": lambda db, chat: healing.stamp_recovery(db, chat, "gone", True, ""),
}
REQUESTS = {
    transitions.request_start: "run",
    transitions.request_restart: "run",
    transitions.request_stop: "stop",
    transitions.request_credential_removal: "stop",
    transitions.request_purge: "purge",
}


class Chat(RuleBasedStateMachine):
    def __init__(self, db, first):
        super().__init__()
        self.db, self.history, self.asked = db, [first], "run"

    @property
    def now(self):
        return chats.get(self.db, self.history[0].id)

    def read(self, age):
        return self.history[max(-len(self.history), -1 - age)]

    @rule(request=st.sampled_from(list(REQUESTS)))
    def a_user_asks(self, request):
        request(self.db, self.now, USER)
        if self.asked != "purge":  # nothing takes back an accepted purge
            self.asked = REQUESTS[request]

    @rule()
    def a_user_edits(self):
        before = self.now
        transitions.stamp_drift(self.db, before, USER, "edit")
        assert self.now.status == {"error": "pending"}.get(before.status, before.status)
        assert self.now.has_work or not before.live

    @rule(forget=st.booleans())
    def a_credential_is_removed(self, forget):
        before = self.now
        transitions.take_down(self.db, before, USER, "removed", forget)
        assert not before.live or (self.now.playbook, self.now.has_work) == ("stop", True)

    @rule(age=AGE, result=st.sampled_from(["ok", "ok", "temporary", "terminal"]))
    def a_job_ends(self, age, result):
        read, before = self.read(age), self.now
        if read.has_work:
            self.finish(read, result)
        if read.generation != before.generation or not before.has_work:
            assert self.now == before

    def finish(self, read, result):
        if result == "ok" and read.playbook == "deploy":
            transitions.mark_running(self.db, read, DEPLOYED, "image")
        elif result == "ok" and read.wanted == "run" and not read.quiesced:
            transitions.mark_cleared_out(self.db, read)
        elif result == "ok":
            if transitions.mark_stopped(self.db, read) and self.asked == "purge":
                assert read.playbook == "purge"
                self.asked = "stop"
        elif result == "terminal" and read.playbook == "deploy":
            transitions.mark_failed(self.db, read, Outcome())
        else:
            transitions.mark_retrying(self.db, read, Outcome())

    @rule(age=AGE, response=st.sampled_from(list(PROBES)))
    def a_probe_is_acted_on(self, age, response):
        before = self.now
        PROBES[response](self.db, self.read(age))
        assert self.now.status in (before.status, "running", "pending")
        if not before.settled:
            assert self.now == before

    @rule(age=AGE)
    def the_marquee_goes(self, age):
        healing.quiesce(self.db, self.read(age), USER, "gone")

    @rule()
    def the_marquee_returns(self):
        healing.reactivate(self.db, self.now, USER)

    @invariant()
    def the_row_says_what_the_user_asked_for(self):
        chat, last = self.now, self.history[-1]
        assert chat.wanted == self.asked
        assert chat.generation >= max(
            last.generation, chat.applied_generation, chat.failed_generation
        )
        assert not chat.quiesced or (chat.wanted, chat.status) == ("run", "stopped")
        if not chat.has_work:
            assert chat.wanted != "purge"
            assert chat.status in (
                ("running", "error") if chat.playbook == "deploy" else ("stopped",)
            )
        if chat != last:
            self.history.append(chat)

    def teardown(self):
        """Once jobs succeed, the chat arrives, from wherever it was."""
        try:
            healing.reactivate(self.db, self.now, USER)
            transitions.retry(self.db, self.now, USER, "mended")
            for _ in range(2):
                self.finish(self.now, "ok")
            assert not self.now.has_work
            assert self.now.status == ("running" if self.asked == "run" else "stopped")
        finally:
            self.db.rollback()


def test_no_order_of_events_loses_what_the_user_asked_for(marquee):
    first = pending_chat(marquee)
    quick = settings(
        max_examples=80,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    with transaction() as db:
        run_state_machine_as_test(lambda: Chat(db, first), settings=quick)
