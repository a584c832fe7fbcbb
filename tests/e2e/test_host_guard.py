"""host/guard.py on a real host: whose script may run, and when."""

import pytest

from plugin_utils.scripts import Access
from tests.support.guard import Project, new_id
from tests.support.host import STATE

SPEAK = "echo ran"


@pytest.fixture
def project(fleet):
    return Project(fleet.mq1)


def ended(reply):
    return reply.get("cause") or reply["stdout"] or reply["rc"]


def test_a_project_is_claimed_once_and_by_one_owner(project):
    assert project.step(Access.CLAIM, check_mode=True)["rc"] == 0
    assert project.host.projects() == []
    assert [project.but().step(Access.CLAIM)["changed"] for _ in range(2)] == [True, False]

    rival = project.but(agent=new_id(), chat=new_id())
    assert ended(rival.step(Access.CLAIM, SPEAK)) == "foreign-project"
    assert ended(rival.but(installation="hand").step(Access.ENTER, operation="stop")) == (
        "foreign-project"
    )
    # A panel's teardown is told that the project is not its own, and goes on.
    assert ended(rival.step(Access.ENTER, 'echo "$owned"', operation="stop")) == "false"
    assert "Keep its slot" in project.but(slot=1).step(Access.CLAIM)["stderr"]
    assert project.owner_on_host() == project.target.owner


def test_a_strangers_project_and_another_installations_volumes_are_refused(project):
    project.host.sh("docker network create --label com.docker.compose.project=genie-aladdin theirs")
    assert ended(project.step(Access.CLAIM, SPEAK)) == "foreign-project"

    data = project.target.volumes[0]
    project.host.sh(f"docker volume create --label genie-fleet.installation=theirs {data}")
    for access in (Access.CLAIM, Access.ENTER, Access.HOLD):
        refusal = project.but(slot=1).step(access, SPEAK, operation="purge")
        assert "another installation" in refusal["stderr"]
    assert project.host.projects() == []


def test_an_older_generation_and_a_run_that_was_replaced_are_refused(project):
    project.step(Access.CLAIM, generation=5)
    assert ended(project.step(Access.CHANGE, SPEAK)) == "ran"

    stale = project.but().step(Access.ENTER, SPEAK, generation=4)
    assert (ended(stale), stale["host_generation"]) == ("stale-generation", 5)

    assert ended(project.but().step(Access.ENTER, SPEAK, generation=5)) == "ran"
    for access in (Access.CHANGE, Access.TOUCH, Access.PULL):
        assert ended(project.step(access, f"sleep 9; {SPEAK}")) == "superseded"


def test_a_change_waits_for_the_lock_and_no_script_outlives_its_time(project):
    with project.host.holding_the_lock(project.agent):
        assert ended(project.step(Access.CLAIM, SPEAK, seconds=0.3)) == 124
        assert ended(project.step(Access.LOOK, SPEAK)) == "ran"

    assert ended(project.step(Access.LOOK, "sleep 600 & sleep 600", seconds=0.3)) == 124
    assert project.host.pids("^sleep 600") == []


def test_an_earlier_chat_of_the_agent_is_retired_unless_it_is_a_sibling(project):
    project.fill()
    successor = project.but(chat=new_id(), slot=1)

    successor.step(Access.CLAIM, siblings=[project.chat])
    assert project.parts() == {"container", "network", "folder", "volumes"}

    assert successor.step(Access.CLAIM)["changed"]
    assert project.parts() == {"volumes"}


def test_inputs_stay_text_and_check_mode_ends_at_the_first_change(project):
    text = "$(id) `id` 'a' \"b\" \\\n*"
    assert ended(project.step(Access.LOOK, 'printf %s "$text"', inputs={"text": text})) == text

    reply = project.step(Access.CLAIM, f"changing; touch {STATE}/canary", check_mode=True)

    assert (reply["rc"], reply["changed"]) == (0, True)
    assert "canary" not in project.host.sh(f"ls {STATE}")
