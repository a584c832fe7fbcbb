"""No token outlives or outranks what made it."""

from jobs.actions.people import users
from jobs.playguard.upkeep import upkeep
from tests.panel.conftest import Api
from tests.support.records import USER, add_marquee, add_user, fresh, running_chat, sql


def made_by(app, maker, name, **limits):
    reply = maker("POST /api/tokens", name=name, **limits)
    assert reply.status_code == 200, reply.text
    return Api(app, reply.json["text"])


def works(api):
    return api("GET /api/me").status_code == 200


def revoke(api, name):
    [token] = [each for each in api("GET /api/tokens").json if each["name"] == name]
    assert api(f"DELETE /api/tokens/{token['id']}").status_code == 200


def test_a_token_is_hashed_capped_by_its_user_and_revocable(person, api):
    someone = person("someone", "operator")
    assert someone.api("POST /api/tokens", name="more", role="admin").status_code == 403
    assert someone.api("POST /api/tokens", name="theirs", user="admin").status_code == 403
    assert someone.api.headers["Authorization"].split()[1] not in str(sql("TABLE api_tokens"))

    users.set_role(USER, someone.user.id, "viewer")
    assert someone.api("GET /api/me").json == {
        **{"name": "someone (token test)", "role": "viewer"},
        "rights": ["see", "monitor", "account"],
    }

    [own] = someone.api("GET /api/tokens").json
    api(f"DELETE /api/tokens/{own['id']}")
    assert someone.api("GET /api/me").status_code == 401


def test_revoking_a_token_revokes_all_that_it_made(app, api):
    add_user("other", "operator")
    first = made_by(app, api, "first")
    second, theirs = made_by(app, first, "second"), made_by(app, first, "theirs", user="other")
    third = made_by(app, second, "third")
    assert all(map(works, (second, theirs, third)))

    revoke(api, "first")

    assert [works(each) for each in (first, second, theirs, third, api)] == [False] * 4 + [True]


def test_a_token_expires_and_so_do_those_that_it_made(app, api):
    first = made_by(app, api, "first", days=1)
    made = [first, made_by(app, first, "longer", days=30), made_by(app, first, "endless")]

    sql("UPDATE api_tokens SET expires_at = expires_at - interval '23 hours'")
    assert all(map(works, made))
    sql("UPDATE api_tokens SET expires_at = expires_at - interval '2 hours'")

    assert not any(map(works, made))
    assert "Expired" in api("GET /api/tokens").json[-1]["limits"]


def test_a_limited_token_makes_no_wider_one_and_reads_no_password(app, api):
    chat = running_chat(add_marquee())
    first = made_by(app, api, "first", operations=["Account", "stop"])

    assert first("POST /api/tokens", name="wider", operations=["open"]).status_code == 403
    for token in (first, made_by(app, first, "second")):
        assert token(f"POST /api/genies/{chat.id}/password").status_code == 403
        assert token(f"GET /api/agents/{chat.agent_id}").json["config"] is None
        assert token(f"POST /api/genies/{chat.id}/stop").status_code == 200


def test_limits_that_make_no_sense_are_refused(api):
    running_chat(add_marquee())

    for limits, words in (
        ({"days": 0}, "days"),
        ({"operations": ["fly"]}, "'ask'"),
        ({"operations": []}, "operations"),
        ({"agents": []}, "at least one Agent"),
        ({"agents": ["nobody"]}, "no Agent named"),
        ({"agents": ["reviewer"], "operations": ["vault"]}, "concerns no single Agent"),
        ({"role": "viewer", "operations": ["ask"]}, "takes the role operator"),
    ):
        assert words in api("POST /api/tokens", name="ci", **limits).json["error"]
    assert sql("SELECT name FROM api_tokens") == [("test",)]


def test_a_token_that_an_admin_made_for_another_ends_with_their_role(app, person):
    boss, _ = person("boss", "admin"), add_user("other", "admin")
    boss_made = made_by(app, boss.api, "for other", user="other")

    notice = users.set_role(USER, boss.user.id, "operator")

    assert (works(boss_made), works(boss.api), "for other" in notice) == (False, True, True)


def test_a_password_that_a_token_has_read_ends_with_that_token(app, api):
    marquee = add_marquee()
    revoked, expired, unread = (running_chat(marquee, name) for name in "abc")
    made_by(app, api, "revoked")(f"POST /api/genies/{revoked.id}/password")
    made_by(app, api, "expired", days=1)(f"POST /api/genies/{expired.id}/password")

    revoke(api, "revoked")
    assert (fresh(revoked).password != revoked.password, fresh(expired)) == (True, expired)
    sql("UPDATE api_tokens SET expires_at = now() WHERE name = 'expired'")
    upkeep()

    assert (fresh(expired).password != expired.password, fresh(unread)) == (True, unread)


def test_the_account_page_makes_a_limited_token(admin):
    running_chat(add_marquee())
    form = {"name": "ci", "role": "operator", "days": "7", "agent": "reviewer", "allow": "ask"}

    page = admin.post("/account/tokens", form, follow_redirects=True).text

    assert "Only for: reviewer. Only to: ask. Expires" in page
