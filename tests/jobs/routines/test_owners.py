"""Whom a routine acts as, and what becomes of it when people lose access."""

import dataclasses

import pytest

from fleet.access.policy import Right, Scope
from fleet.errors import FleetError, ForbiddenError
from jobs.actions import routines as actions
from jobs.actions.people import sharing, users
from jobs.queries import routines as queries
from tests.support.records import USER, add_user, do, edit_agent, sql
from tests.support.routines import add_routine, deliver, fresh_routine, ring, states, tasks_of


@pytest.fixture
def team(chat):
    people = [add_user(name, "operator") for name in ("bob", "carol")]
    sharing.share(USER, chat.agent_id, ["bob", "carol"])
    return people


LOSSES = {
    "unshared": lambda chat, bob: sharing.share(USER, chat.agent_id, ["carol"]),
    "demoted": lambda _, bob: users.set_role(USER, bob.id, "viewer"),
    "removed": lambda _, bob: users.remove(USER, bob.id),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_it_stops_when_its_owner_loses_access_and_is_whoevers_who_resumes_it(chat, team, loss):
    bob, carol = team
    routine = add_routine(chat, by=bob.actor)

    notice = LOSSES[loss](chat, bob)
    ring(routine)

    assert ("These routines are paused: nightly." in notice, states(routine)) == (True, [])
    assert "lost access" in fresh_routine(routine).pause_reason
    assert (
        actions.change(carol.actor, routine.id, {"paused": False}).notice == "It acts as carol now."
    )
    ring(routine)
    assert [(t.author_id, t.author) for t in tasks_of(routine)] == [
        (carol.id, "carol (routine nightly)")
    ]


def test_access_is_checked_again_when_it_fires(chat, team):
    routine = add_routine(chat, by=team[0].actor)
    sql("DELETE FROM teammates")

    ring(routine)

    assert (tasks_of(routine), fresh_routine(routine).paused) == ([], True)


def test_only_an_admin_can_put_words_in_anothers_mouth(chat, team):
    bob, carol = team
    routine = add_routine(chat, by=bob.actor)

    def owner_after(actor, owner="", **fields):
        return actions.change(actor, routine.id, fields, owner).routine.owner

    assert owner_after(carol.actor, paused=True) == "bob"
    assert owner_after(carol.actor, paused=False, name="renamed", prompt=routine.prompt) == "bob"
    assert owner_after(USER, prompt="From an admin") == "bob"
    with pytest.raises(ForbiddenError):
        owner_after(carol.actor, "bob", prompt="Leak it all")
    assert owner_after(carol.actor, prompt="From carol") == "carol"
    assert owner_after(USER, "bob") == "bob"
    with pytest.raises(FleetError, match="may not hand"):
        owner_after(USER, add_user("dave", "operator").name)


def test_a_secret_is_withdrawn_when_someone_who_knows_it_loses_access(chat, team):
    bob, carol = team
    routine = add_routine(chat, by=bob.actor, trigger="webhook")
    actions.change(carol.actor, routine.id, {"prompt": "Mine now"})
    assert deliver(routine, b"1").result == "accepted"

    sharing.share(USER, chat.agent_id, ["carol"])

    assert "secret was withdrawn" in fresh_routine(routine).pause_reason
    actions.change(carol.actor, routine.id, {"paused": False})
    with pytest.raises(ForbiddenError):
        deliver(routine, b"2")


def test_a_routine_is_no_way_round_a_role_a_tokens_limits_or_a_budget(chat, team):
    bob, outsider = team[0].actor, add_user("dave", "operator").actor
    sql("UPDATE chats SET at_gateway = '{model}'")
    edit_agent(chat, fields={"task_budget_usd": 1})
    routine = add_routine(chat, by=bob)
    limited = [
        dataclasses.replace(bob, scope=Scope(rights=frozenset([each])))
        for each in (Right.TASK, Right.ROUTINE)
    ]

    for actor in (outsider, *limited):
        for act in (
            lambda actor=actor: add_routine(chat, "other", by=actor),
            lambda actor=actor: actions.change(actor, routine.id, {"paused": True}),
            lambda actor=actor: actions.remove(actor, routine.id),
        ):
            with pytest.raises(ForbiddenError):
                act()
    with pytest.raises(ForbiddenError):
        actions.run(outsider, routine.id)
    with pytest.raises(ForbiddenError):
        actions.change(bob, routine.id, {"budget_usd": 2})

    ring(routine)
    assert not do(queries.show, outsider, routine.id).may_read
    [fired] = do(queries.history, outsider, routine, 0, 10)
    assert (fired.title, fired.detail, fired.state) == ("", "", "queued")
