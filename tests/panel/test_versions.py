"""With a version, the API replaces nothing that has changed since it was read."""

from fleet.store import agents
from tests.support.records import add_agent, add_marquee, add_user, at_once, do, fresh_marquee


def test_an_agents_change_from_an_old_version_merges_or_conflicts(api):
    agent = add_agent(env={"A": "1"})
    route = f"/api/agents/{agent.id}"
    version = api(f"GET {route}").json["version"]

    def change(**parts):
        return api(f"PATCH {route}", change=parts, version=version)

    assert change(config={"prompt": "first"}, env={"A": "canary"}).json["version"] > version
    assert change(config={"model": "m", "prompt": "first"}, env={"B": "2"}).status_code == 200
    for parts, where in (
        ({"config": {"prompt": "second", "cpus": 1}}, ["prompt"]),
        ({"env": {"A": None}}, ["env", "A"]),
    ):
        refused = change(**parts)
        assert (refused.status_code, refused.json["where"]) == (409, where)
        assert "canary" not in refused.text and "first" not in refused.text

    config = do(agents.get, agent.id).config()
    assert (config.prompt, config.cpus, config.env) == ("first", 2, {"A": "canary", "B": "2"})
    assert api(f"PATCH {route}", change={"config": {"prompt": "unasked"}}).status_code == 200


def test_of_several_changes_at_once_from_one_version_one_wins(api):
    route = f"/api/agents/{add_agent().id}"

    def change(number):
        return api(f"PATCH {route}", change={"config": {"prompt": str(number)}}, version=0)

    assert sorted(reply.status_code for reply in at_once(change, range(6))) == [200] + [409] * 5


def test_access_marquees_secrets_and_roles_take_a_version_too(api):
    agent, marquee = add_agent(), add_marquee()
    add_user("bob", "operator")
    api("PUT /api/vault", name="entry", value="0")
    read = {
        "agent": api(f"GET /api/agents/{agent.id}").json,
        "marquee": api("GET /api/marquees/mq1").json,
        "entry": api("GET /api/vault").json[0],
        "user": api("GET /api/users").json[1],
    }

    for kind, route, first, second in (
        ("agent", f"PUT /api/agents/{agent.id}/access", {"teammates": ["bob"]}, {"teammates": []}),
        (
            "marquee",
            "PATCH /api/marquees/mq1",
            {"config": {"root_docker": True}},
            {"config": {"root_docker": False}, "enabled": False},
        ),
        ("entry", "PUT /api/vault", *({"name": "entry", "value": value} for value in "12")),
        ("user", "PATCH /api/users", *({"user": "bob", "role": r} for r in ("viewer", "admin"))),
    ):
        replies = [api(route, **body, version=read[kind]["version"]) for body in (first, second)]
        assert [reply.status_code for reply in replies] == [200, 409], kind
    assert fresh_marquee(marquee).status == "active"
