import re

import pytest

from jobs.actions import availability, users
from tests.support.records import (
    USER,
    add_agent,
    add_marquee,
    fresh,
    fresh_marquee,
    running_chat,
    sql,
)


def test_every_route_needs_a_login_or_a_token(app, stranger):
    chat = running_chat(add_marquee())
    examples = {"uuid": str(chat.id), "int": "1", "name": "mq1"}
    answers = {}
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+).*?>", r"\1", rule.rule)
        path = re.sub(r"<(\w+).*?>", lambda found: examples.get(found[1], "icon.svg"), path)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            send = {"GET": stranger.get, "POST": stranger.post, "PUT": stranger.client.put}[method]
            socket = {"Upgrade": "websocket", "Connection": "upgrade"} if rule.websocket else {}
            with send(path, headers=socket) as reply:
                answers[rule.endpoint] = reply.location or reply.status_code

    assert len(answers) > 20
    assert {name: answer for name, answer in answers.items() if answer != "/login"} == {
        "static": 200,
        "login.form": 200,
        "login.submit": 400,
        "api.report_infrastructure": 401,
    }


def test_a_wrong_password_is_refused_and_a_new_one_ends_old_sessions(admin, stranger):
    assert stranger.log_in("a guess").status_code == 401

    users.set_password(USER, "admin", "another made-up password")

    assert admin.get("/").location == "/login"


@pytest.mark.parametrize("origin", ["http://aladdin.localhost", "http://localhost:81", "null"])
def test_another_origin_cannot_act_even_with_the_token(admin, origin):
    chat = running_chat(add_marquee())

    assert admin.post(f"/genies/{chat.id}/stop", headers={"Origin": origin}).status_code == 403
    assert admin.client.post(f"/genies/{chat.id}/stop").status_code == 400
    assert fresh(chat) == chat


def test_a_report_token_works_for_its_own_marquee_until_it_is_replaced(stranger):
    mq1, _mq2 = add_marquee(), add_marquee("mq2")
    old, token = (availability.new_report_token(USER, mq1.id) for _ in range(2))

    def report(name, token, state):
        url, headers = f"/api/marquees/{name}/infrastructure", {"Authorization": f"Bearer {token}"}
        return stranger.client.put(url, json={"state": state}, headers=headers).status_code

    assert [
        report("mq2", token, "gone"),
        report("mq1", old, "gone"),
        report("mq2", "", "gone"),
    ] == [401] * 3
    assert (report("mq1", token, "melted"), fresh_marquee(mq1).infra_state) == (400, "")
    assert (report("mq1", token, "Empty"), fresh_marquee(mq1).infra_state) == (200, "empty")
    assert token not in str(sql("SELECT * FROM marquees"))


@pytest.mark.parametrize("origin", [{}, {"Origin": "http://aladdin.localhost"}])
def test_a_websocket_needs_the_panels_own_origin(admin, origin):
    path = f"/agents/{add_agent().id}/login/{add_marquee().id}"

    reply = admin.get(path, headers={"Upgrade": "websocket", "Connection": "upgrade", **origin})

    assert reply.status_code == 403
