"""What the chat's job does with each outcome, and with what users ask for meanwhile."""

import json
from datetime import UTC, datetime

import pytest

from fleet.agents.skills import Skill
from fleet.errors import FleetError
from fleet.store import installation
from fleet.tls import certificates
from jobs.actions import agents, availability, chats, vault
from jobs.playguard import alerts
from jobs.playguard.sweep import sweep
from jobs.queue import reachability
from tests.support.records import USER, do, edit_agent, fresh, kinds, pending_chat, runs_of, sql
from tests.support.scripted_hosts import temporary, terminal
from tests.support.servers import answering, raw_server


@pytest.fixture
def chat(marquee, hosts):
    """A running chat, whose first deploy is off the record."""
    started = pending_chat(marquee)
    hosts.settle()
    hosts.plays.clear()
    return fresh(started)


@pytest.fixture
def genie_says(configure):
    """A TLS server at every Genie's address. Yields a function that sets its answer."""
    answers = [answering(200)]
    configure(probe_seconds=10)
    certificate = certificates.wildcard(do(installation.get).ca, "mq1.test")
    with raw_server(lambda connection: answers[-1](connection), certificate) as port:
        sql("UPDATE marquees SET https_port = %s", port)
        yield lambda status, **body: answers.append(answering(status, json.dumps(body).encode()))


def results(chat):
    return [run.result for run in runs_of(chat)]


# Retries


def test_a_temporary_failure_waits_and_is_tried_until_it_works(marquee, hosts):
    chat = pending_chat(marquee)
    hosts.script["deploy"] = [temporary(), temporary()]

    hosts.run(chat)
    hosts.run(chat)  # too early

    waiting = fresh(chat)
    assert (waiting.status, waiting.attempts, waiting.recovery_action) == ("pending", 1, "redeploy")
    assert waiting.next_try_at > datetime.now(UTC)
    hosts.settle()
    assert results(chat) == ["temporary", "temporary", "ok"]
    assert kinds(chat) == ["start", "retrying", "running"]


@pytest.mark.parametrize(
    "mend",
    [
        lambda chat: chats.start(USER, chat.agent_id),
        lambda chat: edit_agent(chat, env={"A": "1"}),
        lambda chat: [availability.set_funded(USER, chat.marquee_id, to) for to in (False, True)],
    ],
    ids=["Retry", "an edit", "restored funding"],
)
def test_a_terminal_failure_is_not_tried_again_until_something_changes(marquee, hosts, mend):
    chat = pending_chat(marquee)
    hosts.script["deploy"] = [terminal()]
    hosts.settle()
    assert (fresh(chat).status, results(chat)) == ("error", ["terminal"])

    mend(chat)
    hosts.settle()

    assert (fresh(chat).status, results(chat)) == ("running", ["terminal", "ok"])


def test_a_crash_loop_backs_off_alerts_once_and_shows_its_last_lines(marquee, hosts):
    chat = pending_chat(marquee)
    hosts.script["deploy"] = [temporary(cause="crashed", log_tail="out of oil")] * 5
    waits = []

    for _ in range(5):
        hosts.next_round()
        alerts.review()
        waits.append(fresh(chat).next_try_at - runs_of(chat)[-1].finished_at)

    assert waits == sorted(waits)
    assert kinds(chat).count("crash-loop") == 1
    assert sql("SELECT kind, cleared_at FROM incidents") == [("crash-loop", None)]
    assert (fresh(chat).log_tail, "keeps crashing" in fresh(chat).summary) == ("out of oil", True)


def test_a_new_chat_moves_past_a_foreign_project_and_a_deployed_one_does_not(marquee, hosts):
    chat, taken = pending_chat(marquee), terminal(cause="foreign-project")
    hosts.script["deploy"] = [taken, taken]
    hosts.settle()
    assert [play.genie.slot for play in hosts.plays] == [0, 1, 2]

    sql("UPDATE chats SET compose = 'services: {}'")
    hosts.script["deploy"] = [taken]
    chats.restart(USER, chat.id)
    hosts.settle()

    assert (fresh(chat).status, fresh(chat).slot) == ("error", 2)


def test_while_one_job_finds_out_whether_a_marquee_answers_the_others_step_back(marquee, hosts):
    scout, other = (pending_chat(marquee, name) for name in ("scout", "other"))
    sql("UPDATE marquees SET address = '127.0.0.1'")
    hosts.script["deploy"] = [lambda: hosts.run(other)]

    hosts.run(scout)
    assert (results(scout), results(other)) == (["ok"], [])

    reachability.note(marquee.id, reachability.DOWN)
    hosts.run(other)
    assert (hosts.playbooks, "cannot be reached" in fresh(other).detail) == (["deploy"], True)


# The user wins


@pytest.mark.parametrize(
    ("ask", "playbook", "story"),
    [
        (lambda chat: chats.stop(USER, chat.id), "stop", ["stop", "stopped"]),
        (lambda chat: chats.purge(USER, chat.id, "reviewer"), "purge", ["purge", "purged"]),
    ],
)
def test_a_stop_or_purge_cancels_a_deploy(chat, hosts, ask, playbook, story):
    hosts.script["deploy"] = [lambda: ask(chat)]

    chats.restart(USER, chat.id)
    hosts.settle()

    assert (hosts.playbooks, results(chat)[1:]) == (["deploy", playbook], ["cancelled", "ok"])
    assert kinds(chat)[-3:] == ["restart", *story]


def test_a_stop_purge_or_delete_stays_owed_until_the_host_confirms_it(marquee, hosts):
    stopped, purged, deleted = (pending_chat(marquee, name) for name in "abc")
    hosts.settle()
    hosts.script = {"stop": [temporary(), terminal()], "purge": [temporary(), terminal()] * 2}
    chats.stop(USER, stopped.id)
    chats.purge(USER, purged.id, "b")
    agents.delete(USER, deleted.agent_id, "c")

    for _ in range(2):
        hosts.next_round()
        agents.finish_deletions()
        for now in map(fresh, (stopped, purged, deleted)):
            assert (now.status, "is owed" in now.summary) == ("running", True)
    with pytest.raises(FleetError, match="still owed"):
        chats.start(USER, purged.agent_id)

    hosts.settle()
    agents.finish_deletions()
    assert sql("SELECT status FROM chats") == [("stopped",)] * 2
    assert sql("SELECT name FROM agents ORDER BY 1") == [("a",), ("b",)]


# Drift


def test_changes_saved_during_a_deploy_are_applied_by_one_more(chat, hosts):
    def edit_five_times():
        for number in range(1, 6):
            edit_agent(chat, skills=[Skill(name=f"s{number}", body="x")])

    hosts.script["deploy"] = [edit_five_times]

    edit_agent(chat, skills=[Skill(name="s0", body="x")])
    while hosts.next_round():
        assert fresh(chat).status == "running"

    staged = [[skill.name for skill in play.genie.skills] for play in hosts.plays]
    assert staged == [["s0"], [f"s{number}" for number in range(6)]]


@pytest.mark.parametrize("name", ["setup", "packages"])
def test_another_script_or_package_list_cancels_the_deploy_of_the_last(chat, hosts, name):
    hosts.script["deploy"] = [lambda: edit_agent(chat, fields={name: "mended"})]

    edit_agent(chat, fields={name: "hangs"})
    hosts.settle()

    assert (results(chat)[1:], fresh(chat).settled) == (["cancelled", "ok"], True)
    assert "mended" in getattr(hosts.plays[-1].genie, name)


def test_a_failing_redeploy_of_a_working_genie_does_not_flap(genie_says, chat, hosts):
    hosts.script["deploy"] = [terminal()]

    edit_agent(chat, env={"A": "1"})
    for _ in range(4):
        hosts.settle()
        sweep()

    assert kinds(chat) == ["start", "running", "drift", "error", "promoted"]
    assert "The last change was never applied." in fresh(chat).summary


def test_a_redeploy_turns_pending_only_when_it_fails_temporarily(chat, hosts):
    hosts.script["deploy"] = [temporary()] * 2

    edit_agent(chat, env={"A": "1"})
    assert fresh(chat).status == "running"
    hosts.next_round()
    hosts.next_round()

    assert kinds(chat) == ["start", "running", "drift", "retrying"]
    assert (fresh(chat).status, fresh(chat).attempts) == ("pending", 2)


@pytest.mark.parametrize(
    ("end_the_wait", "playbook"),
    [
        (lambda chat, says: says(200, state="idle"), "deploy"),
        (lambda chat, _: chats.apply_now(USER, chat.id), "deploy"),
        (lambda *_: sql("UPDATE chats SET drift_since = now() - interval '31 min'"), "deploy"),
        (lambda chat, _: agents.revoke(USER, chat.agent_id), "stop"),
    ],
    ids=["idle", "Apply now", "half an hour", "revoke"],
)
def test_drift_waits_for_a_busy_genie(genie_says, chat, hosts, end_the_wait, playbook):
    genie_says(200, state="busy")
    edit_agent(chat, env={"A": "1"})
    for _ in range(3):
        hosts.next_round()
    assert (hosts.plays, "waiting for the Genie to be idle" in fresh(chat).summary) == ([], True)

    end_the_wait(chat, genie_says)
    hosts.settle()

    assert hosts.playbooks == [playbook]


def test_rotating_a_vault_entry_redeploys_every_linked_running_genie(marquee, hosts):
    vault.put(USER, "key", "sk-first")
    for name in "ab":
        pending_chat(marquee, name, links={"api_key": "key"})
    pending_chat(marquee, "unlinked")
    hosts.settle()
    hosts.plays.clear()

    vault.put(USER, "key", "sk-second")
    hosts.settle()

    deployed = sorted((play.genie.name, play.genie.api_key) for play in hosts.plays)
    assert deployed == [("a", "sk-second"), ("b", "sk-second")]


# Quiesce


def test_quiesced_chats_are_stopped_and_return_with_their_marquee(genie_says, marquee, hosts):
    quiesced, stopped = (pending_chat(marquee, name) for name in ("quiesced", "stopped"))
    hosts.settle()
    chats.stop(USER, stopped.id)
    hosts.settle()
    hosts.plays.clear()
    availability.set_enabled(USER, marquee.id, False)
    genie_says(502)

    for _ in range(3):
        sweep()
    hosts.settle()
    assert (fresh(quiesced).status, fresh(quiesced).wanted) == ("stopped", "run")
    availability.set_enabled(USER, marquee.id, True)
    hosts.settle()

    played = [(play.playbook, play.genie.name) for play in hosts.plays]
    assert played == [("stop", "quiesced"), ("deploy", "quiesced")]
    assert [fresh(each).status for each in (quiesced, stopped)] == ["running", "stopped"]


# A restored database


def test_a_database_that_is_behind_the_host_catches_up(chat, hosts):
    hosts.script["stop"] = [temporary(cause="stale-generation", facts={"host_generation": 9})]

    chats.stop(USER, chat.id)
    hosts.settle()

    assert [play.variables["genie_chat_job"]["generation"] for play in hosts.plays] == [2, 10]
    assert kinds(chat)[-2:] == ["caught-up", "stopped"]


def test_a_purge_that_was_confirmed_in_another_database_becomes_a_stop(chat, hosts):
    chats.purge(USER, chat.id, "reviewer")
    sql("UPDATE chats SET purge_confirmed_in = 'another'")

    hosts.settle()

    assert (hosts.playbooks, "Confirm it again" in fresh(chat).summary) == (["stop"], True)
