from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.agents.skills import Skill, SkillFile
from jobs.actions.edits import MountedFile
from lab.services.model import HOLD, PREFIX
from lab.shell import wait_for
from tests.support import asking, calling
from tests.support.records import edit_agent, fresh, kinds, runs_of
from tests.support.tasks import result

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
    fleet.ctl("vault", "set", "Anthropic", stdin="sk-first\n")
    script = SkillFile("scripts/tie.sh", b"#!/bin/sh\ncat ${0%/*}/../knot\n", True)
    chat = fleet.start_with_note(
        skills=[Skill(name="knots", body="bowline"), Skill(name="juggling", body="balls")],
        files=[MountedFile(name="a", content=b"old"), MountedFile(name="b", content=b"old")],
        links={"api_key": "anthropic"},
    )

    edit_agent(
        chat,
        skills=[
            Skill(name="knots", body="reef", files=(script, SkillFile("knot", b"tied", False)))
        ],
        skills_enabled={"juggling": False},
        files=[MountedFile(name="a", content=b"new")],
        removed_files=["b"],
    )
    applied_while_running(fleet, chat)
    assert fleet.inside(chat, f"{SKILLS}; cat ~/.claude/skills/*/SKILL.md") == "knots\nreef"
    assert fleet.inside(chat, "~/.claude/skills/knots/scripts/tie.sh") == "tied"
    assert fleet.inside(chat, "ls; cat a") == "a\nnote\nnew"

    fleet.ctl("vault", "set", "anthropic", "--wait", stdin="sk-second\r\n")
    assert calling.key_that_the_model_gets(fleet, fleet.container(chat)) == "sk-second"
    assert "sk-" not in fleet.ctl("vault", "ls", "--json")


@pytest.mark.long
def test_a_redeploy_that_fails_temporarily_leaves_the_old_genie_serving(fleet, genie, web):

    edit_agent(genie, files=[MountedFile(name="guide", url=f"{web.url}/guide")])

    fleet.when(genie, lambda now: now.attempts >= 2)
    assert story(genie) == ["drift", "retrying"]
    assert fresh(genie).status == "pending"
    assert fleet.answers(genie)


def test_drift_waits_until_the_real_cli_has_finished_its_turn(fleet):
    chat = fleet.start(image="")
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(asking.ask, fleet.genie(chat).endpoint, chat.password, HOLD)
        wait_for(lambda: fleet.model.requests, "the turn to reach the model")

        edit_agent(chat, env={"SEASON": "winter"})

        fleet.when(chat, lambda now: "waiting for" in now.summary)
        fleet.sweeps(2)
        assert len(runs_of(chat)) == 1
        fleet.model.release.set()
        assert turn.result() == f"{PREFIX} {HOLD}"
    [listed] = fleet.tasks()
    assert result(fleet.task_reaches(listed, "done")).reply == turn.result()
    applied_while_running(fleet, chat)
