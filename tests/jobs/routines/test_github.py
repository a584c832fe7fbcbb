"""GitHub's events, from the payloads that it documents, against the stand-in for its API."""

import copy
import json
from urllib.parse import urlencode

import pytest

from fleet.errors import FleetError
from fleet.routines.forge import Forge
from fleet.store import transitions
from jobs.actions import routines as actions
from jobs.actions import tasks as task_actions
from jobs.routines import forge_calls
from lab import npm
from lab.services.github import OWNER, TOKEN, ScriptedGitHub
from tests.support.records import DEPLOYED, USER, do, edit_agent, fresh, running_chat, sql
from tests.support.routines import (
    add_routine,
    deliver,
    firings_of,
    fresh_routine,
    states,
    tasks_of,
    work_off,
)
from tests.support.tasks import changes, end, now, story

pytestmark = pytest.mark.slow  # the payloads are installed in the lab, once
REPOSITORY, SENDER = "Codertocat/Hello-World", "Codertocat"


@pytest.fixture(scope="module")
def documented():
    return npm.github_webhooks()


@pytest.fixture
def example(documented):
    def find(kind, action, **parts):
        """Each of `parts` is laid over the part of that name."""
        found = next(each for each in documented[kind] if each["action"] == action)
        return copy.deepcopy(found) | {name: found[name] | part for name, part in parts.items()}

    return find


@pytest.fixture
def github(tmp_path):
    with ScriptedGitHub(tmp_path / "github", "127.0.0.1") as forge:
        forge.permissions[SENDER] = "write"
        yield forge


@pytest.fixture
def chat(marquee, github):
    url = f"{github.url}/{REPOSITORY}.git"
    return running_chat(marquee, git_url=url, git_token=TOKEN, git_forge="github")


@pytest.fixture
def routine(chat):
    return add_routine(chat, trigger="forge", label="Bug", prompt="Mend it.")


@pytest.fixture
def comment(routine, example):
    def send(body, **parts):
        event = example("issue_comment", "created", comment={"body": body}, **parts)
        receipt = deliver(routine, event, "issue_comment")
        work_off(routine)
        return receipt

    return send


def finish(routine, github, **more):
    pull = {"url": f"{github.url}/{REPOSITORY}/pull/2", "is_pushed": True}
    task = end(tasks_of(routine)[-1], changes=changes("a"), pull=pull, **more)
    work_off(routine)
    return task


def test_of_all_documented_events_only_the_label_is_accepted(routine, documented):
    accepted = {
        (kind, event.get("action"))
        for kind, events in documented.items()
        for event in events
        if deliver(routine, event, kind).result == "accepted"
    }

    assert accepted == {("issues", "labeled")}


@pytest.mark.parametrize("as_a_form", [False, True])
def test_a_label_makes_one_task_and_its_result_one_comment(routine, example, github, as_a_form):
    event = example("issues", "labeled")
    body = urlencode({"payload": json.dumps(event)}).encode() if as_a_form else event

    results = [deliver(routine, body, "issues").result for _ in range(2)]
    work_off(routine)

    [task] = tasks_of(routine)
    assert (results, task.wants_pull_request) == (["accepted", "repeated"], True)
    assert task.title == f"{event['issue']['title']} (#1)"
    said = dict(story(task))
    assert said["prompt"].startswith(f"Mend it.\n\n{SENDER}, who may write")
    assert "spelled" not in said["prompt"]
    assert json.loads(said["payload"])["issue"]["body"] == event["issue"]["body"]

    finish(routine, github, reply="Mended, @genie says.", check={"status": 0, "output": ""})
    work_off(routine)

    [posted] = github.comments[1]
    for words in ("Mended, @genie says.", f"{REPOSITORY}/pull/2", "The check passed"):
        assert words in posted["body"]
    own = example("issue_comment", "created", comment=posted)
    assert deliver(routine, own, "issue_comment").detail == "It is the Genie's own comment."
    assert deliver(routine, body, "issues").task == task.id


@pytest.mark.parametrize(
    ("kind", "action", "part"),
    [
        ("pull_request_review_comment", "created", "comment"),
        ("pull_request_review", "submitted", "review"),
    ],
)
def test_a_mention_on_its_pull_request_waits_for_the_turn_and_continues_the_task(
    routine, example, github, kind, action, part
):
    deliver(routine, example("issues", "labeled"), "issues")
    work_off(routine)
    task = finish(routine, github)
    github.pulls = [{}, {}]

    for words in ("@Genie, rename it", "And a test please, @genie."):
        deliver(routine, example(kind, action, **{part: {"body": words}}), kind)
        work_off(routine)

    assert (states(routine), now(task).turn) == (["ended", "started", "waiting"], 2)
    finish(routine, github, reply="Renamed.")
    finish(routine, github, state="failed", detail="/srv/private broke")
    assert (tasks_of(routine), now(task).turn) == ([now(task)], 3)
    assert [each["body"].split("\n\n")[-1] for each in github.comments[2]] == [
        "Renamed.",
        "The task has failed.",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "@genie2 hi",
        "@genie-bot",
        "me@genie.test",
        "> @genie do it\n\nNo.",
        "`@genie`",
        "@genie/team",
    ],
)
def test_what_only_looks_like_a_mention_is_none(comment, text):
    assert comment(text).result == "ignored"


@pytest.mark.parametrize("permission", ["read", "none", None])
def test_someone_without_write_access_starts_nothing_and_cannot_pause_it(
    routine, comment, github, permission
):
    github.permissions = {SENDER: permission} if permission else {}

    for number in range(4):
        comment(f"@genie {number}")

    assert (states(routine), fresh_routine(routine).paused) == (["refused"] * 4, False)
    assert (sql("SELECT FROM tasks"), github.comments) == ([], {})
    assert sql("SELECT FROM firings WHERE sealed_payload IS NOT NULL") == []


def test_a_bot_another_repository_and_an_account_that_the_genie_can_write_as_start_nothing(
    routine, comment, github, chat
):
    github.permissions[OWNER] = "admin"
    assert comment("@genie 1", sender={"type": "Bot", "login": "app[bot]"}).result == "ignored"
    assert comment("@genie 2", sender={"login": "Genie"}).result == "ignored"
    assert comment("@genie 3", repository={"full_name": "Codertocat/other"}).result == "ignored"

    comment("@genie 4", sender={"login": OWNER})  # a person, whose token the Genie cannot use so
    edit_agent(chat, fields={"github_token": "for the MCP server"})
    comment("@genie 5", sender={"login": OWNER})

    assert states(routine) == ["started", "refused"]


def test_a_mention_on_anothers_pull_request_builds_on_its_branch_unless_that_is_a_forks(
    routine, comment, github
):
    github.pulls = [
        {"state": "open", "head": {"ref": "topic", "repo": {"full_name": name}}}
        for name in (REPOSITORY, "stranger/Hello-World")
    ]

    for number in (1, 2):
        comment("@genie help", issue={"number": number, "pull_request": {"url": ""}})

    assert [task.base for task in tasks_of(routine)] == ["topic", ""]


def test_a_mention_after_a_discard_makes_a_new_task(routine, comment, github):
    comment("@genie 1")
    task_actions.discard(USER, finish(routine, github).id, "reviewer")

    comment("@genie 2")

    assert len(tasks_of(routine)) == 2


def test_an_outage_and_a_lost_answer_cost_no_task_and_double_no_comment(
    routine, comment, github, monkeypatch
):
    send, faults = Forge._send, {"GET": 2, "POST": 1}

    def unreliably(forge, method, *more):
        answer = send(forge, method, *more)
        faults[method] -= 1
        return (502, False, b"") if faults[method] >= 0 else answer

    monkeypatch.setattr(Forge, "_send", unreliably)
    comment("@genie go")
    assert "HTTP 502. It is tried again." in firings_of(routine)[0].detail
    work_off(routine), work_off(routine)
    finish(routine, github)
    assert firings_of(routine)[0].comment

    work_off(routine)

    assert (len(github.comments[1]), firings_of(routine)[0].comment) == (1, "")


def test_a_wrong_token_pauses_it_and_a_redelivery_works_once_that_is_mended(routine, comment, chat):
    edit_agent(chat, fields={"git_token": "wrong"})
    for number in range(3):
        comment(f"@genie {number}")
    assert "HTTP 401. Check the Git token." in firings_of(routine)[0].detail
    assert fresh_routine(routine).paused

    edit_agent(chat, fields={"git_token": TOKEN})
    do(transitions.mark_running, fresh(chat), DEPLOYED, "image")
    actions.change(USER, routine.id, {"paused": False})
    comment("@genie 0")

    assert states(routine) == ["refused", "refused", "started"]


def test_the_token_goes_to_no_private_address_that_an_admin_has_not_opened(
    routine, comment, configure
):
    configure(download_allow="192.0.2.0/24")
    sql("UPDATE marquees SET private_allow = '{127.0.0.0/8}'")  # a Marquee's loopback is not ours

    comment("@genie go")

    assert "127.0.0.1 is not a public address" in firings_of(routine)[0].detail


def test_nothing_of_one_repository_goes_to_the_agents_next_one(routine, comment, github, chat):
    comment("@genie 1"), comment("@genie 2")

    edit_agent(chat, fields={"git_url": f"{github.url}/Codertocat/public.git"})
    finish(routine, github, reply="Private words")

    assert (states(routine), github.comments) == (["ended", "skipped"], {})
    comment("@genie 3", repository={"full_name": "Codertocat/public"})
    assert len(tasks_of(routine)) == 2


def test_two_programs_that_answer_each_other_come_to_an_end(routine, comment, monkeypatch):
    monkeypatch.setattr(forge_calls, "MOST_TURNS_A_DAY", 2)

    for number in range(3):
        comment(f"@genie {number}")

    assert states(routine) == ["started", "waiting", "skipped"]


@pytest.mark.parametrize("body", [b"", b"[]", b'{"action": 1}', b"\xff", b"payload="])
def test_a_body_that_is_no_event_is_refused_plainly(routine, body):
    with pytest.raises(FleetError, match=r"not JSON|not an event"):
        deliver(routine, body, "issues")
