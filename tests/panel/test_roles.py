import re
from urllib.parse import urlencode, urlsplit

import pytest

from api import OPERATIONS
from fleet.access.policy import Right
from fleet.agents.config import TOKENS, AgentConfig
from fleet.deploy.outcome import Outcome
from fleet.store import agents, runs, transitions
from jobs.actions import vault
from jobs.actions.people import sharing, users
from tests.support.furnished import host_key
from tests.support.records import (
    USER,
    add_agent,
    add_marquee,
    admin_id,
    do,
    fresh,
    running_chat,
    runs_of,
    sql,
)
from tests.support.routines import add_routine
from tests.support.tasks import hand_over

# The lowest role that gets past each route's own check. A new route fails until it is listed.
OPEN = "static login.form login.submit sign_on.begin sign_on.back api.webhook api.alive api.ready"
ROUTES = {
    "viewer": """
        login.logout overview.index overview.trust overview.ca genies.show
        genies.usage agents.index agents.show marquees.index marquees.show history.list_runs
        history.run people.account people.password people.add_token people.revoke_token
        prometheus contract get_me get_ca set_password list_tokens add_token revoke_token
        list_genies find_genie get_genie get_usage list_genie_runs list_genie_events list_agents
        find_agent get_agent list_marquees get_marquee list_incidents list_runs get_run
        backups.index list_backups get_copy
        tasks.inbox tasks.show tasks.version list_tasks get_task await_task
        spend.index list_spend list_prices
        routines.index routines.show list_routines find_routine list_firings""",
    "operator": """
        overview.bulk genies.start genies.log genies.ticket genies.act genies.purge agents.new
        genies.start_empty genies.reach
        agents.add agents.change agents.share agents.revoke agents.delete logins.paste logins.broker
        vault.index vault.put vault.remove people.platform_key
        start_genie stop_genie restart_genie apply_now purge_genie act_in_bulk ask_genie
        enter_genie renew_deploy_key
        reveal_password get_log add_agent change_agent share_agent revoke_agent delete_agent
        store_login begin_login continue_login end_login list_secrets put_secret remove_secret
        list_users set_platform_key apply_fleet export_fleet backups.remove backups.back_up
        backups.move backups.restore back_up_genie restore_genie move_genie remove_backups
        tasks.new tasks.run tasks.changes tasks.patch tasks.reply tasks.answer tasks.cancel
        tasks.publish tasks.discard run_task list_task_events get_task_diff reply_to_task
        answer_task cancel_task publish_task discard_task tasks.budget set_task_budget
        genies.allow allow_host list_refused_names genies.wake wake_genie
        routines.new routines.add routines.change routines.switch routines.renew_secret
        routines.run routines.remove add_routine change_routine renew_routine_secret run_routine
        remove_routine""",
    "admin": """
        marquees.new marquees.add marquees.change marquees.act marquees.remove history.audit
        marquees.end_leftover list_leftovers stop_leftover purge_leftover
        people.index people.add people.set_role people.set_password people.remove
        marquees.give_up_image give_up_image
        add_marquee change_marquee remove_marquee set_up_marquee get_images check_marquee
        trust_host_key new_report_token report_infrastructure add_user set_role remove_user
        set_subject list_events test_notifications
        backups.back_up_control_plane back_up_control_plane
        spend.set_price spend.remove_price set_price remove_price""",
}
# What a token that is limited to one operation gets past, beside what "see" lists.
SCOPES = {
    "see": """get_me get_ca list_agents find_agent get_agent list_genies find_genie get_genie
        get_usage list_genie_runs list_genie_events list_backups get_copy contract
        list_tasks get_task await_task list_spend
        list_routines find_routine list_firings""",
    "monitor": "prometheus list_prices list_marquees get_marquee list_incidents list_runs get_run",
    "account": "set_password list_tokens add_token revoke_token",
    "add": "add_agent apply_fleet",
    "vault": "list_secrets put_secret remove_secret set_platform_key",
    "inspect": "get_log export_fleet list_refused_names",
    "start": "start_genie restart_genie apply_now act_in_bulk",
    "stop": "stop_genie act_in_bulk",
    "ask": "ask_genie list_task_events cancel_task",
    "task": """run_task list_task_events get_task_diff reply_to_task answer_task cancel_task
        publish_task discard_task set_task_budget run_routine""",
    "routine": "add_routine change_routine renew_routine_secret remove_routine apply_fleet",
    "approve": "answer_task",
    "open": "reveal_password enter_genie wake_genie",
    "edit": "change_agent store_login begin_login continue_login end_login apply_fleet allow_host",
    "backup": "back_up_genie",
    "restore": "restore_genie move_genie",
    "retain": "",
    "spend": "",
    "share": "share_agent list_users",
    "revoke": "revoke_agent renew_deploy_key",
    "purge": "purge_genie delete_agent remove_backups",
    "grant": "share_agent",
    "marquees": """get_marquee add_marquee change_marquee remove_marquee set_up_marquee get_images
        check_marquee trust_host_key new_report_token report_infrastructure apply_fleet
        list_leftovers stop_leftover purge_leftover give_up_image""",
    "users": """list_users add_user set_role remove_user set_password set_platform_key list_tokens
        add_token revoke_token set_subject apply_fleet""",
    "installation": "list_events test_notifications back_up_control_plane set_price remove_price",
}
# Each field of an Agent, a change of it, and the lowest standing that may make that change.
FIELDS = {
    "teammate": {
        **{"name": "critic", "auth": "oauth", "api_key": "sk-other", "oauth_token": "t"},
        **{"prompt": "x", "env": {"A": "1"}, "model": "m", "model_url": "https://m.test"},
        **{"route": "", "approval": "unattended", "image": "i", "cpus": 1, "memory_mb": 999},
        **{"processes": 99, "mcp_servers": {"s": {"command": "c"}}, "github_token": "t"},
        **{"gitea_token": "t", "git_name": "n", "git_email": "e", "git_user": "u"},
        **{"git_url": "https://g.test/r", "git_host": "https://h.test", "git_token": "t"},
        **{"plain_env": "A", "allowed_hosts": "a.test", "budget_usd": 5, "task_budget_usd": 1},
        **{
            "git_branch": "b",
            "git_host_key": host_key(),
            "directory": "d",
            "packages": "jq",
            "setup": "s",
        },
        **{"git_forge": "gitea", "check_command": "c", "sleep_after_minutes": 9},
        **{"tasks_at_once": 3, "turn_minutes": 5},
    },
    # Another provider drops the key, which is to revoke it.
    "owner": {"backup_hours": 0.001, "backups_kept": 1, "provider": "gemini", "gateway": False},
    "admin": {"github_installations": "22", "github_repositories": "acme/app, acme/secrets"},
}
NOBODYS = "00000000-0000-4000-8000-000000000000"


def every_route(app, browser, headers):
    """Each endpoint with its answers, for things that do not exist, so that nothing changes."""
    answers = {}
    for rule in sorted(app.url_map.iter_rules(), key=lambda rule: "logout" in rule.rule):
        path = re.sub(r"<any\((\w+).*?>", r"\1", rule.rule)
        path = re.sub(
            r"<.*?>", NOBODYS, re.sub(r"<int.*?>", "1", path).replace("<path:filename>", "icon.svg")
        )
        more = {"Upgrade": "websocket", "Connection": "upgrade"} if rule.websocket else {}
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            send = browser.post if method == "POST" else getattr(browser.client, method.lower())
            with send(path, headers=headers | more) as reply:
                says = (
                    "role"
                    if "That takes the role" in reply.text
                    else urlsplit(reply.location or "").path
                )
                says = "scope" if "This token is limited" in reply.text else says
                name = rule.endpoint.removeprefix("api.")
                answers.setdefault(name, set()).add(says or reply.status_code)
    return answers


def test_every_route_needs_a_login_or_a_token(app, stranger):
    answers = every_route(app, stranger, {})

    closed = {name for name, seen in answers.items() if seen in ({"/login"}, {401})}
    assert closed == set(" ".join(ROUTES.values()).split())
    assert answers.keys() - closed == set(OPEN.replace("api.", "").split())


@pytest.mark.parametrize(
    ("role", "above"), [("viewer", ["operator", "admin"]), ("operator", ["admin"]), ("admin", [])]
)
def test_every_route_refuses_too_low_a_role_and_no_other(app, person, role, above):
    someone = person("someone", role)

    answers = every_route(app, someone, someone.api.headers)

    refused = {name for name, seen in answers.items() if "role" in seen}
    assert refused == {name for higher in above for name in ROUTES[higher].split()}
    assert all(answers[name] == {"role"} for name in refused)
    assert not [name for name, seen in answers.items() if 500 in seen]


@pytest.mark.parametrize("right", Right)
def test_a_token_that_is_limited_to_one_operation_gets_past_no_other(app, stranger, api, right):
    token = api("POST /api/tokens", name="ci", operations=[right]).json["text"]

    answers = every_route(app, stranger, {"Authorization": f"Bearer {token}"})

    passed = {
        name for name in (*OPERATIONS, "prometheus", "contract") if answers[name] != {"scope"}
    }
    assert passed == set(f"{SCOPES['see']} {SCOPES[right]}".split())


def test_a_token_that_is_limited_to_one_agent_learns_and_does_nothing_about_another(api):
    marquee = add_marquee()
    own, other = (running_chat(marquee, name) for name in ("own", "canary"))
    copy = api(f"POST /api/genies/{other.id}/backup").json["id"]
    task = hand_over(other, "canary")
    routine = add_routine(other, name="canary")
    token = api("POST /api/tokens", name="ci", agents=["Own"]).json["text"]
    api.headers = {"Authorization": f"Bearer {token}"}
    before = fresh(other), sql("SELECT count(*) FROM events")
    arguments = {
        **{"genie": other.id, "genies": [other.id], "copy_id": copy, "run": 1, "token": NOBODYS},
        **{"leftover": NOBODYS, "task": str(task.id), "request": "a", "decision": "deny"},
        **dict.fromkeys(("name", "confirm"), "canary"),
        **dict.fromkeys(("marquee", "to"), "mq1"),
        **{"change": {}, "document": {"agents": {"canary": {}}}, "action": "stop", "text": "Hi"},
        **{"file": "{}", "teammates": ["admin"], "purpose": "shell"},
        **{"host": "a.test", "budget_usd": 1, "routine": routine.id},
        "config": {"name": "new", "agent": "canary", "prompt": "Hi", "cron": "@daily"},
    }

    for name, operation in OPERATIONS.items():
        fields = operation.arguments.model_fields
        given = {key: value for key, value in arguments.items() if key in fields}
        if "agent" in fields:
            given["agent"] = other.agent_id if "agent" in operation.path_names else "canary"
        in_path = {key: given.pop(key) for key in operation.path_names}
        route = f"{operation.method} /api{operation.path.format(**in_path)}"
        reply = api(route, **given) if operation.has_body else api(f"{route}?{urlencode(given)}")
        assert "canary" not in reply.text.partition('"where"')[0], name
        if name not in ("continue_login", "end_login", "remove_backups"):  # they name no Agent
            is_a_list = name in ("list_agents", "list_genies", "export_fleet", "act_in_bulk")
            harmless = is_a_list or name in ("get_me", "get_ca", "list_users")
            assert reply.status_code == (200 if harmless else 403), name

    assert (fresh(other), sql("SELECT count(*) FROM events")) == before
    assert api(f"POST /api/genies/{own.id}/stop").json["wanted"] == "stop"
    assert api("GET /metrics").status_code == 403


@pytest.mark.parametrize("standing", FIELDS)
def test_every_field_of_an_agent_takes_its_standing_and_no_more(person, standing):
    assert {name for each in FIELDS.values() for name in each} == set(AgentConfig.model_fields)
    someone = person("someone", "admin" if standing == "admin" else "operator")
    granted = {"github_installations": "11", "github_repositories": "acme/app"}
    vault.put(USER, "team", "sk-shared", shared=True)

    def key(name):
        """Only a key that they could link lets them change where it goes."""
        return {"links": {"api_key": "team"}} if name in ("model_url", "gateway") else {}

    for lowest, changes in FIELDS.items():
        for name, value in changes.items():
            agent = add_agent(f"with {name}", git_host="https://g.test", **granted, **key(name))
            sharing.share(USER, agent.id, ["someone"], "someone" if standing == "owner" else None)
            allowed = list(FIELDS).index(lowest) <= list(FIELDS).index(standing)
            by_file = {"agents": {agent.name: {name: value}}}

            if name not in TOKENS:  # a fleet file takes those from the vault
                applied = someone.api("POST /api/apply", document=by_file, dry_run=True)
                assert applied.status_code == (200 if allowed else 403), (name, applied.text)
            patched = someone.api(f"PATCH /api/agents/{agent.id}", change={"config": {name: value}})
            assert patched.status_code == (200 if allowed else 403), (name, patched.text)
            if not allowed:
                assert someone.post(f"/agents/{agent.id}", {name: value}).status_code == 403
                assert do(agents.get, agent.id).config() == agent.config()


def test_only_an_admin_adds_an_agent_with_a_github_installation(person, api):
    operator = person("operator", "operator")
    config = {"name": "a", "provider": "claude-code", "github_installations": "11"}
    named = config | {"github_repositories": "acme/app"}

    assert operator.api("POST /api/agents", change={"config": named}).status_code == 403
    assert "Name the repositories" in api("POST /api/agents", change={"config": config}).text
    assert sql("SELECT FROM agents") == []
    assert api("POST /api/agents", change={"config": named}).status_code == 200


def test_a_session_is_no_token_and_a_token_is_no_session(admin, api):
    assert admin.get("/api/genies").status_code == 401
    assert api("GET /").location == "/login"


def test_another_operator_sees_a_genie_and_can_do_nothing_with_it(person):
    owner, other = person("owner", "operator"), person("other", "operator")
    chat = running_chat(add_marquee(), by=owner.actor, prompt="canary")
    failure = Outcome(result="temporary", reason="down", log_tail="canary")
    do(runs.record, chat.id, "deploy", failure, "canary")
    sql("UPDATE chats SET detail = 'down', log_tail = 'canary'")
    genie, agent, run = (
        f"genies/{chat.id}",
        f"agents/{chat.agent_id}",
        f"runs/{runs_of(chat)[0].id}",
    )
    before, named = fresh(chat), {"confirm": "reviewer"}

    for path in (genie, agent, run):
        assert "canary" in owner.get(f"/{path}").text
        for reply in (other.get(f"/{path}"), other.api(f"GET /api/{path}")):
            assert (reply.status_code, "canary" in reply.text) == (200, False)
    replies = [
        *(other.post(f"/{genie}/{a}", named) for a in ("ticket", "stop", "restart", "purge")),
        *(other.post(f"/{agent}{a}", named) for a in ("", "/revoke", "/delete")),
        other.post(f"/{agent}/access", {"teammate": "other"}),
        other.post(f"/{agent}/login-file", {"marquee": chat.marquee_id, "file": "{}"}),
        other.post("/start", {"agent": chat.agent_id}),
        *(
            other.post(f"/{path}", {"marquee": chat.marquee_id})
            for path in (f"{genie}/backup", f"{genie}/move", f"{agent}/restore")
        ),
        *(other.get(f"/{genie}/{part}") for part in ("log", "reach")),
        other.api(f"POST /api/{genie}/password"),
        other.api(f"POST /api/{genie}/ask", text="Hi"),
        other.api(f"POST /api/{agent}/logins/mq1"),
        other.api("POST /api/apply", document={"agents": {"reviewer": {"prompt": "mine"}}}),
    ]
    assert [reply.status_code for reply in replies] == [403] * len(replies)
    bulk = other.api("POST /api/genies-in-bulk", action="stop", genies=[str(chat.id)])
    assert list(bulk.json["refused"]) == [str(chat.id)]
    assert other.api("GET /api/export").json == {"marquees": {}, "agents": {}}
    assert fresh(chat) == before


def test_a_teammate_opens_and_stops_but_neither_purges_revokes_nor_shares(person):
    owner, mate = person("owner", "operator"), person("mate", "operator")
    chat = running_chat(add_marquee(), by=owner.actor)
    owner.post(f"/agents/{chat.agent_id}/access", {"teammate": "mate"})

    assert "ticket" in mate.post(f"/genies/{chat.id}/ticket").json
    assert mate.post(f"/genies/{chat.id}/purge", {"confirm": "reviewer"}).status_code == 403
    assert mate.post(f"/agents/{chat.agent_id}/access").status_code == 403
    assert mate.post(f"/agents/{chat.agent_id}/revoke").status_code == 403
    assert mate.api(f"POST /api/agents/{chat.agent_id}/revoke").status_code == 403
    assert "Revoke its credentials" not in mate.get(f"/agents/{chat.agent_id}").text
    assert owner.post(f"/agents/{chat.agent_id}/access", {"owner": "mate"}).status_code == 403
    mate.post(f"/genies/{chat.id}/stop")

    assert fresh(chat).wanted == "stop"
    assert sql("SELECT actor FROM events WHERE kind IN ('opened', 'stop')") == [("mate",)] * 2


@pytest.mark.parametrize("loss", ["unshared", "demoted", "removed", "handed over", "no admin"])
def test_losing_access_replaces_the_password_of_the_genies_that_were_opened(person, loss):
    visitor, marquee = (
        person("visitor", "admin" if loss == "no admin" else "operator"),
        add_marquee(),
    )
    opened, unopened = (running_chat(marquee, name) for name in ("opened", "unopened"))
    for chat in (opened, unopened) if loss == "handed over" else ():
        sharing.share(USER, chat.agent_id, [], "visitor")
    for chat in (opened, unopened) if loss in ("unshared", "demoted", "removed") else ():
        sharing.share(USER, chat.agent_id, ["visitor"])
    visitor.post(f"/genies/{opened.id}/ticket")

    if loss == "removed":
        users.remove(USER, visitor.user.id)
    elif loss in ("demoted", "no admin"):
        users.set_role(USER, visitor.user.id, "viewer" if loss == "demoted" else "operator")
    else:
        for chat in (opened, unopened):
            sharing.share(USER, chat.agent_id, [], "admin")

    assert fresh(opened).password != opened.password
    assert (fresh(opened).playbook, fresh(opened).wanted) == ("stop", "run")
    assert do(transitions.mark_cleared_out, fresh(opened)).playbook == "deploy"
    assert fresh(unopened) == unopened
    assert visitor.post(f"/genies/{opened.id}/ticket").status_code in (303, 403)


def test_an_operator_links_only_their_own_and_shared_vault_entries(person):
    operator = person("operator", "operator")
    vault.put(USER, "private", "canary")
    vault.put(USER, "team", "one", shared=True)

    def add(entry):
        config = {"name": entry, "provider": "claude-code"}
        return operator.api(
            "POST /api/agents", change={"config": config, "links": {"api_key": entry}}
        )

    assert operator.api("PUT /api/vault", name="own", value="x").status_code == 200
    assert [add(entry).status_code for entry in ("private", "team", "own")] == [403, 200, 200]
    taken = {"agents": {"own": {"env": {"X": {"vault": "private"}}}}}
    assert operator.api("POST /api/apply", document=taken).status_code == 403
    for route in ("PUT", "DELETE"):
        value = {"value": "theirs"} if route == "PUT" else {}
        assert operator.api(f"{route} /api/vault", name="TEAM", **value).status_code == 403
    assert [entry["name"] for entry in operator.api("GET /api/vault").json] == ["own", "team"]
    assert do(agents.named, "team").config().api_key == "one"


def test_the_last_admin_stays(api):
    add_agent()
    for reply in (
        api("PATCH /api/users", user="admin", role="viewer"),
        api("DELETE /api/users", user="admin"),
    ):
        assert "last admin" in reply.json["error"]
    assert sql("SELECT role FROM users WHERE id = %s", admin_id()) == [("admin",)]
