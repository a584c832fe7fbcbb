"""Routines over HTTP: the webhook, the API and the pages."""

import re

import pytest

from tests.support.records import add_marquee, at_once, running_chat, sql
from tests.support.routines import add_routine, signature, states, tasks_of
from tests.support.tasks import end, story


@pytest.fixture
def chat(app):
    return running_chat(add_marquee(), env={"CANARY": "canary-in-the-mine"})


def post(app, routine_id, body, signed=None):
    headers = {"X-Hub-Signature-256": signature(body) if signed is None else signed}
    return app.test_client().post(f"/hooks/{routine_id}", data=body, headers=headers)


def test_a_signed_post_makes_one_task_however_often_it_comes(app, chat):
    routine, body = add_routine(chat, trigger="webhook"), b'{"alert": "canary-in-the-mine"}'

    answers = at_once(lambda _: post(app, routine.id, body), range(6))

    [task] = tasks_of(routine)
    assert sorted(each.status_code for each in answers) == [200] * 5 + [202]
    assert {each.json["task"] for each in answers} == {str(task.id)}
    assert story(task) == [("prompt", "say Hello"), ("payload", '{"alert": "[redacted]"}')]


@pytest.mark.parametrize(
    "signed", ["", "sha256=", "é", signature(b"other"), signature(b"1", "guess")]
)
def test_a_bad_signature_stores_nothing(app, chat, signed):
    routine = add_routine(chat, trigger="webhook")

    assert post(app, routine.id, b"1", signed).status_code == 403
    assert states(routine) == []


def test_what_cannot_be_a_payload_and_what_has_no_webhook_is_refused(app, chat):
    routine, scheduled = add_routine(chat, trigger="webhook"), add_routine(chat, "other")

    bodies = (b"\xff", b"x" * 300_000, b"x" * 3_000_000)
    assert [post(app, routine.id, each).status_code for each in bodies] == [400, 400, 413]
    assert post(app, scheduled.id, b"1", signature(b"1", "")).status_code == 404
    assert post(app, routine.id, b"a\0b").status_code == 202


def test_posts_queue_in_their_order_or_are_skipped_and_the_sender_is_told(app, chat, api):
    queueing = add_routine(chat, trigger="webhook", overlap="queue")
    skipping = add_routine(chat, "other", trigger="webhook")

    results = [
        [post(app, r.id, b"%d" % n).json["result"] for n in range(3)] for r in (queueing, skipping)
    ]

    assert results == [["accepted"] * 3, ["accepted", "skipped", "skipped"]]
    end(tasks_of(queueing)[0])
    post(app, queueing.id, b"3")
    assert [dict(story(task))["payload"] for task in tasks_of(queueing)] == ["0", "1"]
    api(f"PATCH /api/routines/{skipping.id}", config={"paused": True})
    assert post(app, skipping.id, b"9").json["detail"] == "The routine was paused."


def test_a_secret_is_shown_once_and_a_new_one_ends_the_old(app, chat, api, admin, person):
    config = {"name": "hook", "agent": "reviewer", "prompt": "Private words", "trigger": "webhook"}
    made = api("POST /api/routines", config=config).json
    old, page = made["secret"], f"/routines/{made['id']}"
    assert made["url"].endswith(f"/hooks/{made['id']}")

    admin.post(f"{page}/secret")
    assert "new-token" not in admin.get("/account").text
    new = re.search(r'id="new-secret">(.+?)<', admin.get(page).text)[1]

    assert [post(app, made["id"], b"1", signature(b"1", s)).status_code for s in (old, new)] == [
        403,
        202,
    ]
    seen = [admin.get(page).text, api("GET /api/routines").text, api("GET /api/export").text]
    assert new not in str([seen, sql("SELECT routines::text FROM routines"), sql("TABLE events")])
    viewer = person("viewer", "viewer")
    shown = [
        viewer.get(page),
        viewer.api("GET /api/routines"),
        viewer.api(f"GET /api{page}/firings"),
    ]
    assert [(each.status_code, "Private" in each.text) for each in shown] == [(200, False)] * 3


def test_a_new_trigger_drops_the_old_ones_settings(app, chat, admin, api):
    routine = add_routine(chat)

    admin.post(f"/routines/{routine.id}", {"trigger": "webhook", "cron": "typed before that"})

    [changed] = api("GET /api/routines").json
    assert (changed["next_times"], "cron" in changed["config"]) == ([], False)
    assert "new-secret" in admin.get(f"/routines/{routine.id}").text
    again = api(f"PATCH /api/routines/{routine.id}", config=changed["config"])
    assert again.json["version"] == changed["version"]
    assert (
        "needs a repository"
        in api(f"PATCH /api/routines/{routine.id}", config={"trigger": "forge"}).text
    )
