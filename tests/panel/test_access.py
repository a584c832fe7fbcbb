import pytest

from fleet.store import installation
from jobs.actions import availability
from jobs.actions.people import users
from panel.app import create_app
from tests.support.records import (
    PASSWORD,
    USER,
    add_agent,
    add_marquee,
    admin_id,
    do,
    fresh,
    fresh_marquee,
    running_chat,
    sql,
)


def test_guesses_are_throttled_and_do_not_lock_the_user_out_elsewhere(admin, stranger):
    statuses = [stranger.log_in("a guess").status_code for _ in range(6)]

    assert statuses == [401] * 5 + [429]
    assert stranger.log_in().status_code == 429
    assert stranger.log_in(environ_base={"REMOTE_ADDR": "192.0.2.7"}).location == "/"
    sql("UPDATE login_attempts SET at = at - interval '16 minutes'")
    assert stranger.log_in().location == "/"


def test_ones_own_password_changes_only_with_the_current_one(admin, stranger):
    new = {"password": "another made-up password"}

    assert admin.post("/account/password", new | {"current": "a guess"}).status_code == 403
    assert admin.post("/account/password", new | {"current": PASSWORD}).location == "/account"

    assert admin.get("/").status_code == 200
    assert stranger.log_in(new["password"]).location == "/"


def test_every_reply_carries_the_security_headers(stranger):
    for path in ("/login", "/absent", "/api/genies"):
        headers = stranger.get(path).headers
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == (
            "nosniff",
            "no-store",
        )


def test_a_wrong_password_is_refused_and_a_new_one_ends_old_sessions(admin, stranger):
    assert stranger.log_in("a guess").status_code == 401

    users.set_password(USER, admin_id(), "another made-up password")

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


def test_a_logout_ends_every_copy_of_the_cookie_and_no_other_session(app, admin, stranger):
    thief = app.test_client()
    thief.set_cookie("panel", admin.client.get_cookie("panel").value)
    stranger.log_in()
    assert thief.get("/").status_code == 200

    admin.post("/logout")

    assert (thief.get("/").location, stranger.get("/").status_code) == ("/login", 200)


def test_a_session_ends_after_twelve_idle_hours(admin):
    sql("UPDATE sessions SET used_at = now() - interval '11 hours'")
    assert admin.get("/").status_code == 200
    sql("UPDATE sessions SET used_at = used_at - interval '11 hours'")
    assert admin.get("/").status_code == 200
    sql("UPDATE sessions SET used_at = used_at - interval '13 hours'")
    assert admin.get("/").location == "/login"


@pytest.mark.parametrize(
    ("peer", "secret", "believed"),
    [
        ("10.213.0.2", "", False),
        ("10.213.0.2", "a guess", False),
        ("10.213.0.2", "the real one", True),
        ("127.0.0.1", "", True),
    ],
)
def test_only_the_real_proxy_names_the_clients_address(store, configure, peer, secret, believed):
    configure(behind_proxy=True)
    app = create_app()
    app.config["WTF_CSRF_ENABLED"] = False
    secret = do(installation.get).proxy_secret if secret == "the real one" else secret

    statuses = [
        app.test_client()
        .post(
            "/login",
            data={"name": "admin", "password": "a guess"},
            headers={"X-Forwarded-For": f"192.0.2.{number}", "X-Genie-Proxy": secret},
            environ_base={"REMOTE_ADDR": peer},
        )
        .status_code
        for number in range(6)
    ]

    assert statuses == [401] * 5 + [401 if believed else 429]
