from concurrent.futures import ThreadPoolExecutor

from fleet.agents.skills import Skill
from fleet.genies import client as genie_client
from jobs.actions import agents, chats
from jobs.actions.agents import MountedFile
from lab.services.model import HOLD, PREFIX
from lab.shell import wait_for
from tests.support.records import USER, edit_agent, fresh, kinds, runs_of, sql

SKILLS = "ls ~/.claude/skills"


def story(chat):
    """A CLI that has just drawn its first screen counts as busy for a moment."""
    return [kind for kind in kinds(chat) if kind != "waiting"]


def applied_while_running(fleet, chat):
    def applied(now):
        assert now.status == "running"
        return not now.has_work

    return fleet.when(chat, applied)


def test_a_changed_skill_file_and_key_go_live_and_the_status_stays_running(fleet):
    chat = fleet.start_with_note(
        skills=[Skill(name="knots", body="bowline"), Skill(name="juggling", body="balls")],
        files=[MountedFile(name="a", content=b"old"), MountedFile(name="b", content=b"old")],
    )

    edit_agent(chat, skills=[Skill(name="knots", body="reef")], skills_enabled={"juggling": False})
    applied_while_running(fleet, chat)
    assert fleet.inside(chat, f"{SKILLS}; cat ~/.claude/skills/*/SKILL.md") == "knots\nreef"

    edit_agent(chat, files=[MountedFile(name="a", content=b"new")], removed_files=["b"])
    applied_while_running(fleet, chat)
    assert fleet.inside(chat, "ls; cat a") == "a\nnote\nnew"

    edit_agent(chat, fields={"api_key": "sk-the-rotated-key"})
    applied_while_running(fleet, chat)
    assert fleet.inside(chat, "echo $ANTHROPIC_API_KEY") == "sk-the-rotated-key"


def test_changes_saved_during_a_deploy_are_applied_by_one_more(fleet):
    chat = fleet.start()
    with fleet.mq1.holding_the_lock(chat.agent_id):
        edit_agent(chat, skills=[Skill(name="s0", body="x")])
        wait_for(lambda: fleet.mq1.pids("^python3 -I"), "the deploy to reach the host")
        for number in range(1, 6):
            edit_agent(chat, skills=[Skill(name=f"s{number}", body="x")])

    applied_while_running(fleet, chat)

    assert fleet.inside(chat, SKILLS).split() == [f"s{number}" for number in range(6)]
    assert len(runs_of(chat)) == 3


def test_a_failing_redeploy_of_a_working_genie_does_not_flap(fleet):
    chat = fleet.start()
    container = fleet.mq1.inspect(fleet.container(chat))["Id"]

    edit_agent(chat, fields={"image": "no/Capitals/allowed"})

    fleet.when(chat, lambda now: now.status == "running" and not now.has_work)
    fleet.sweeps(4)
    assert story(chat) == ["start", "running", "drift", "error", "promoted"]
    assert "The last change was never applied." in fresh(chat).summary
    assert fleet.mq1.inspect(fleet.container(chat))["Id"] == container


def test_a_redeploy_that_fails_temporarily_leaves_the_old_genie_serving(fleet, web):
    chat = fleet.start()

    edit_agent(chat, files=[MountedFile(name="guide", url=f"{web.url}/guide")])

    fleet.when(chat, lambda now: now.attempts >= 2)
    assert story(chat) == ["start", "running", "drift", "retrying"]
    assert fresh(chat).status == "pending"
    assert fleet.answers(chat)


def busy_with_a_change_waiting(fleet, pool, chat):
    asked = len(fleet.model.requests)
    turn = pool.submit(genie_client.ask, fleet.genie(chat).endpoint, chat.password, HOLD)
    wait_for(lambda: len(fleet.model.requests) > asked, "the turn to reach the model")
    edit_agent(chat, env={"ASKED": str(asked)})
    fleet.when(chat, lambda now: "waiting for the Genie to be idle" in now.summary)
    return turn


def test_drift_waits_for_a_busy_genie_but_not_for_ever_and_revoke_never_waits(fleet):
    chat = fleet.start(image="")
    with ThreadPoolExecutor() as pool:
        turn = busy_with_a_change_waiting(fleet, pool, chat)
        fleet.sweeps(2)
        assert len(runs_of(chat)) == 1
        fleet.model.release.set()
        assert turn.result() == f"{PREFIX} {HOLD}"
        applied_while_running(fleet, chat)
        fleet.model.release.clear()

        for end_the_wait, status in (
            (lambda: chats.apply_now(USER, chat.id), "running"),
            (lambda: sql("UPDATE chats SET drift_since = now() - interval '31 min'"), "running"),
            (lambda: agents.revoke(USER, chat.agent_id), "stopped"),
        ):
            turn = busy_with_a_change_waiting(fleet, pool, chat)
            end_the_wait()
            fleet.until(chat, status)
            assert turn.exception() is not None
