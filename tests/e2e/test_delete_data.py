"""The one script that deletes data, run directly on a real host."""

import pytest

from plugin_utils.scripts import Access
from tests.support.guard import Project, new_id
from tests.support.host import STATE

EVERYTHING = {"container", "network", "folder", "volumes"}


@pytest.fixture
def project(fleet):
    return Project(fleet.mq1).fill()


def delete(project, keep_volumes=False, surveyed_mark="mark", **options):
    inputs = {"keep_volumes": keep_volumes, "surveyed_mark": surveyed_mark}
    operation = "reap" if options.get("orphan") else "purge"
    return project.but().role_step(
        Access.ENTER, "project/absent.sh", inputs=inputs, operation=operation, **options
    )


def test_a_purge_deletes_the_volume_that_it_was_confirmed_for_and_nothing_else(project):
    neighbour = Project(project.host, slot=1).fill()

    assert delete(project, expected_volume="another")["cause"] == "data-missing"
    assert delete(project, expected_volume="mark", check_mode=True)["changed"]
    assert project.parts() == EVERYTHING

    replies = [delete(project, expected_volume="mark") for _ in range(2)]

    assert [(each["rc"], each["changed"]) for each in replies] == [(0, True), (0, False)]
    assert (project.parts(), neighbour.parts()) == (set(), EVERYTHING)


def test_a_purge_of_a_chat_that_never_got_its_name_spares_whoever_has_it(project):
    latecomer = project.but(agent=new_id(), chat=new_id())

    assert delete(latecomer)["rc"] == delete(latecomer, orphan=True)["rc"] == 0

    assert project.parts() == EVERYTHING


def claim_elsewhere(project):
    project.but(chat=new_id(), slot=1).step(Access.CLAIM, siblings=[project.chat])
    return {}


def lose_the_claim(project):
    project.host.sh(f"rm {STATE}/projects/{project.target.project}/owner.json")
    return {}


@pytest.mark.parametrize(
    ("meanwhile", "left"),
    [
        (lambda _: {}, set()),
        (lambda _: {"keep_volumes": True}, {"volumes"}),
        (lambda _: {"surveyed_mark": "an earlier one"}, {"volumes"}),
        (claim_elsewhere, {"volumes"}),
        (lose_the_claim, EVERYTHING),
    ],
    ids=["nothing", "a new chat", "a restore", "another project", "no claim"],
)
def test_a_reap_checks_again_what_has_happened_since_the_survey(project, meanwhile, left):
    assert delete(project, orphan=True, **meanwhile(project))["rc"] == 0

    assert project.parts() == left
