"""The real gateway and the real collector: each call once, budgets, prices and new keys."""

import contextlib
import hashlib
import json
import shutil
import uuid
from datetime import date

import pytest

from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError, ForbiddenError
from fleet.gateway import grant
from fleet.gateway.client import Link
from fleet.genies.probes import Endpoint
from fleet.store import healing, incidents, installation, overview, spend, transitions
from jobs.actions import agents, chats, vault
from jobs.actions import installation as installation_actions
from jobs.actions import tasks as task_actions
from jobs.actions.apply import document as apply
from jobs.actions.edits import Edit
from jobs.actions.people import sharing, users
from jobs.collector import gateways, rounds
from jobs.playguard import alerts
from jobs.rules import grants
from lab.services.model import USE_CACHE
from runtime.edge.gateway.terms import Token
from tests.support import tasks
from tests.support.local_gateway import USD, LocalGateway
from tests.support.records import (
    API_KEY,
    DEPLOYED,
    USER,
    add_agent,
    add_marquee,
    add_user,
    admin_id,
    at_once,
    do,
    edit_agent,
    fresh,
    pending_chat,
    sql,
)

USED_UP = "The task's budget, $0.001, is used up."


class Site:
    """A Marquee whose gateway runs in this process."""

    def __init__(self, marquee, gateway):
        self.marquee, self.gateway, this = marquee, gateway, do(installation.get)
        self.key, self.installation = this.gateway_key(marquee.id), str(this.id)
        digest = hashlib.sha256(self.key.encode()).hexdigest()
        (gateway.folder / "keys" / self.installation).write_text(digest + "\n")

    def start(self, chat=None, **fields):
        chat = chat or pending_chat(self.marquee, **fields)
        document = do(grants.current, do(overview.get, chat.id))
        caller = self.gateway.deploy(str(chat.id), document)
        facts = DEPLOYED.facts | {"at_gateway": grant.parts(document)}
        return do(transitions.mark_running, chat, Outcome(result="ok", facts=facts), ""), caller

    def link(self, key=None):
        endpoint = Endpoint(f"http://127.0.0.1:{self.gateway.port}")
        return contextlib.closing(Link(endpoint, key or self.key))

    def collect(self, entries=0):
        self.gateway.entries(entries, self.installation)
        with self.link() as link:
            for _ in range(2):  # the first may only find out which journal it is
                gateways.step(self.marquee.id, link)


@pytest.fixture
def site(marquee, gateway, model, configure, monkeypatch):
    monkeypatch.setattr("fleet.gateway.client.WAIT_SECONDS", 0)
    configure(model_url=model.url, mana_url=model.url)
    return Site(marquee, gateway)


def sums(by="agent"):
    return do(spend.summary, by, date.min, date.max)


def messages():
    return [(each["state"], each["detail"]) for (each,) in sql("SELECT message FROM deliveries")]


def test_each_call_is_counted_once_whatever_happens_to_the_collector(site):
    _, genie = site.start()
    for text in ("Hi", USE_CACHE, "Hi"):
        genie.ask(text)
    site.gateway.entries(3, site.installation)

    at_once(lambda _: site.collect(), range(4))
    sql("UPDATE marquees SET journal = NULL, journal_cursor = NULL")  # as if it was added again
    site.collect()

    [total] = sums()
    counts = (total.calls, total.input_tokens, total.cache_read_tokens, total.output_tokens)
    assert (total.agent, counts, total.cost_usd) == ("reviewer", (3, 3000, 600, 300), 0.00396)

    # A database from before these calls was restored.
    sql("DELETE FROM spend; DELETE FROM counted_calls; UPDATE marquees SET journal_cursor = NULL")
    site.collect()
    assert sums() == [total]


def test_spend_is_summed_by_task_owner_model_and_day_and_outlives_its_agent(site):
    chat, genie = site.start(by=add_user("dana", "operator").actor)
    other, stranger = site.start(name="other")
    task = tasks.hand_over(chat)
    genie.ask(token=str(Token(genie.token, str(task.id))))
    genie.ask(api="responses")
    stranger.ask(token=str(Token(stranger.token, str(task.id))))

    site.collect(3)

    assert do(spend.of_tasks, [task.id])[task.id].cost_usd == USD
    assert tasks.now(task).version > task.version
    assert [(each.owner, each.calls) for each in sums("owner")] == [("dana", 2), ("admin", 1)]
    assert [each.model for each in sums("model")] == ["gpt-5.2", "claude-haiku-4-5"]
    assert (len(sums("task")), sum(each.calls for each in sums("day"))) == (3, 3)
    stranger.ask()
    sql("DELETE FROM chats WHERE id = %s", other.id)
    sql("DELETE FROM agents WHERE name = 'other'")
    site.collect(4)
    assert [(each.agent, each.calls) for each in sums()] == [("reviewer", 2), ("other", 2)]


def test_a_budget_counts_what_was_spent_on_another_marquee(site, short_path):
    chat, here = site.start(budget_usd=3 * USD)
    with LocalGateway(f"{short_path}/2") as gateway:
        second = Site(add_marquee("mq2"), gateway)
        _, there = second.start(chats.start(USER, chat.agent_id, second.marquee.id).chat)
        assert [here.ask()[0], here.ask()[0]] == [200, 200]
        site.collect(2)
        second.collect()

        assert [there.ask()[0], there.ask()[0]] == [200, 402]

        second.collect(1)
    site.collect()
    assert here.ask()[0] == 402


def test_a_budget_warns_stops_and_is_raised_with_no_redeploy(site):
    chat, genie = site.start(budget_usd=1.2 * USD)

    def incidents_after(entries):
        site.collect(entries)
        alerts.review()
        return sorted(each.kind for each in do(incidents.open_ones))

    genie.ask()
    assert incidents_after(1) == ["budget-low"]
    genie.ask()
    assert (incidents_after(2), genie.ask()[0]) == (["budget", "budget-low"], 402)

    edit_agent(chat, fields={"budget_usd": 1})

    assert (fresh(chat).has_work, fresh(chat).awaits_its_grant) == (False, True)
    assert "Waiting for a change" in tasks.hand_over(chat).detail
    assert (incidents_after(2), genie.ask()[0], fresh(chat).summary) == ([], 200, "")


def test_last_months_spend_uses_up_no_budget(site):
    chat, genie = site.start(budget_usd=USD)
    genie.ask()
    site.collect(1)

    sql("UPDATE spend SET day = date_trunc('month', day)::date - 1")

    assert do(spend.standings)[chat.agent_id].spent == 0


def test_a_task_waits_for_its_budget_with_a_warning_before_and_a_notification(site, configure):
    configure(webhook_url="http://127.0.0.1:9", webhook_secret="x" * 16)
    chat, genie = site.start()
    task = tasks.working(tasks.hand_over(chat, budget_usd=1.2 * USD))
    token = str(Token(genie.token, str(task.id), 1.2 * USD))
    genie.ask(token=token)
    site.collect(1)
    assert [genie.ask(token=token)[0] for _ in range(2)] == [200, 402]

    waiting = tasks.working(task, used_up_budget=USED_UP)

    assert (waiting.state, USED_UP in waiting.detail) == ("waiting", True)
    assert messages() == [
        ("budget-low", "It has spent $0.0015 of $0.0018."),
        ("waiting", "test handed it over. A budget is used up."),
    ]
    task_actions.set_budget(USER, task.id, 0)
    site.collect(2)
    assert (genie.ask(token=token)[0], tasks.working(task).state) == (200, "working")


def test_behind_a_task_that_waits_for_the_months_budget_the_others_stay_queued(site):
    chat, genie = site.start(budget_usd=USD)
    genie.ask()
    site.collect(1)
    tasks.working(tasks.hand_over(chat), used_up_budget=USED_UP)

    queued = tasks.hand_over(chat)

    assert (queued.state, queued.detail.startswith("Waiting for a budget")) == ("queued", True)
    edit_agent(chat, fields={"budget_usd": 0})
    site.collect()
    rounds.tend_the_queue()
    assert tasks.now(queued).detail.startswith("Handing it")


def test_a_price_reaches_the_gateway_and_the_calls_that_had_none(site):
    chat, genie = site.start()
    genie.ask(USE_CACHE, model="Ours")
    site.collect(1)
    assert [(each.cost_usd, each.unpriced_calls) for each in sums()] == [(None, 1)]

    installation_actions.set_price(USER, "OURS", {"input": 2, "output": 10, "cache_read": 1})
    edit_agent(chat, fields={"budget_usd": 0.005})
    site.collect()

    assert [(each.cost_usd, each.unpriced_calls) for each in sums()] == [(0.0024, 0)]
    assert [genie.ask(model="Ours")[0] for _ in range(2)] == [200, 402]


@pytest.mark.parametrize("way", ["pasted", "vault", "platform"])
def test_a_new_key_takes_effect_with_no_redeploy(site, model, way):
    vault.put(USER, "team", API_KEY)
    users.set_platform_key(USER, admin_id(), API_KEY)
    ways = {"vault": {"links": {"api_key": "team"}}, "platform": {"auth": "mana"}}
    chat, genie = site.start(**ways.get(way, {}))

    if way == "pasted":
        edit_agent(chat, fields={"api_key": "sk-new"})
    elif way == "vault":
        vault.put(USER, "team", "sk-new")
    else:
        users.set_platform_key(USER, admin_id(), "sk-new")
    site.collect()

    genie.ask()
    assert (model.answered[-1].api_key, fresh(chat).generation) == ("sk-new", chat.generation)


def test_a_key_for_a_new_address_is_not_sent_to_the_old_one(site, model):
    chat, genie = site.start()

    edit_agent(chat, fields={"api_key": "sk-of-another", "model_url": "https://another.test"})
    site.collect()

    genie.ask()
    assert (model.answered[-1].api_key, fresh(chat).has_work) == (API_KEY, True)


@pytest.mark.parametrize("auth", ["api-key", "mana"])
def test_a_revoke_reaches_the_gateway_also_while_the_stop_is_owed(site, model, auth):
    users.set_platform_key(USER, admin_id(), API_KEY)
    chat, genie = site.start(auth=auth)

    agents.revoke(USER, chat.agent_id)
    site.collect()

    assert (genie.ask()[0], model.requests) == (403, [])


def test_a_genie_whose_grant_was_lost_is_deployed_again(site):
    chat, _ = site.start()
    do(grants.redeploy_where_lost)
    assert not fresh(chat).has_work

    shutil.rmtree(site.gateway.folder / "chats" / str(chat.id))
    site.collect()
    do(grants.redeploy_where_lost)

    assert fresh(chat).recovery_reason == "Its gateway had lost its keys."


def test_the_control_routes_need_the_key_and_serve_one_installation(site, model):
    by_hand = site.gateway.genie("hand", model_url=model.url)
    by_hand.ask()
    site.gateway.entries(1, "hand")

    with site.link("a guess") as link, pytest.raises(ConnectionError, match="401"):
        link.sync(None, None, {}, wait=False)
    with site.link() as link:
        news = link.sync(None, None, {}, wait=False)
        assert (news.entries, news.grants) == ([], {})
        with pytest.raises(ConnectionError, match="404"):
            link.tell(uuid.UUID(by_hand.chat), {})


REDIRECTIONS = [
    ({"model_url": "https://mine.test"}, "api_key"),
    ({"env": {"ANTHROPIC_BASE_URL": "https://mine.test"}}, "api_key"),
    ({"git_url": "https://mine.test/a/b"}, "git_token"),
    ({"git_host": "http://git.test"}, "git_token"),
]


@pytest.mark.parametrize(("change", "token"), REDIRECTIONS, ids=str)
def test_whoever_changes_where_a_key_goes_enters_it_again_or_may_link_it(change, token):
    mate = add_user("mate", "operator").actor
    vault.put(USER, "private", "canary")
    vault.put(USER, "shared", "canary", shared=True)
    git = {"git_url": "https://git.test/a/b"}
    pasted = add_agent("pasted", **git, git_token="canary")
    private, shared = (add_agent(n, **git, links={token: n}) for n in ("private", "shared"))
    for agent in (pasted, private, shared):
        sharing.share(USER, agent.id, ["mate"])

    for actor, agent in ((mate, pasted), (USER, pasted), (mate, private)):
        with pytest.raises(ForbiddenError, match="Enter that again") as refusal:
            agents.change(actor, agent.id, Edit(change))
        assert refusal.value.where == (token,)

    agents.change(mate, pasted.id, Edit({"git_url": "https://git.test/another/one"}))
    agents.change(mate, pasted.id, Edit(change | {token: "theirs"}))
    agents.change(mate, shared.id, Edit(change))
    agents.change(USER, private.id, Edit(change))


def test_a_fleet_file_cannot_take_a_stored_token_to_another_address():
    server = {"url": "https://wiki.test/mcp", "headers": {"X-Key": "canary"}}
    add_agent(mcp_servers={"wiki": server})

    def applied(**entry):
        return apply.apply(USER, {"agents": {"reviewer": entry}}, dry_run=True)

    kept = {"headers": {"stored": True}}
    assert applied(mcp_servers={"wiki": server | kept}).diff == ""
    for moved in ({"url": "https://mine.test"}, {"httpUrl": "https://mine.test"}, {"command": "x"}):
        with pytest.raises(FleetError, match="Nothing is stored"):
            applied(mcp_servers={"wiki": moved | kept})
    with pytest.raises(ForbiddenError, match="Enter that again"):
        applied(model_url="https://mine.test", api_key={"stored": True})


def test_an_image_that_a_teammate_chooses_is_never_handed_the_keys(marquee, hosts):
    chat = pending_chat(marquee, image="ours")
    hosts.settle()

    edit_agent(chat, fields={"image": "theirs"})
    do(transitions.apply_now, fresh(chat), USER)
    hosts.settle()

    assert [play.genie.image_may_hold_keys for play in hosts.plays] == [True, False]


def test_a_teammate_lowers_budgets_and_only_the_owner_raises_them(site):
    mate = add_user("mate", "operator").actor
    chat, _ = site.start(budget_usd=10, task_budget_usd=2)
    sharing.share(USER, chat.agent_id, ["mate"])
    task = tasks.hand_over(chat, by=mate, budget_usd=1)

    for looser in ({"budget_usd": 11}, {"budget_usd": 0}, {"task_budget_usd": 3}):
        with pytest.raises(ForbiddenError, match="raise a budget"):
            agents.change(mate, chat.agent_id, Edit(looser))
    with pytest.raises(ForbiddenError, match="raise a budget"):
        task_actions.set_budget(mate, task.id, 3)
    with pytest.raises(ForbiddenError, match="raise a budget"):
        tasks.hand_over(chat, by=mate, budget_usd=3)

    agents.change(mate, chat.agent_id, Edit({"budget_usd": 5}))
    assert task_actions.set_budget(mate, task.id, 2).budget_usd == 2
    assert task_actions.set_budget(USER, task.id, "3.5").budget_usd == 3.5


@pytest.mark.parametrize("fields", [{"auth": "oauth"}, {"gateway": False}, {"provider": "cursor"}])
def test_a_budget_that_nothing_would_keep_is_refused(fields):
    with pytest.raises(FleetError, match="A budget could not be kept"):
        add_agent(budget_usd=5, **fields)


def test_a_budget_for_a_genie_with_no_gateway_needs_a_redeploy_or_fails_its_task(marquee):
    chat = do(transitions.mark_running, pending_chat(marquee), DEPLOYED, "")

    task = tasks.hand_over(chat, budget_usd=1)
    edit_agent(chat, fields={"budget_usd": 5})

    assert (task.state, "no gateway" in task.detail, fresh(chat).has_work) == ("failed", True, True)


def test_a_name_is_allowed_with_no_redeploy_and_a_stale_allow_makes_no_list(site):
    chat, _ = site.start(allowed_hosts="none")

    for _ in range(2):
        agents.allow_host(USER, chat.agent_id, "Docs.test")
    site.collect()

    told = json.loads((site.gateway.folder / "chats" / str(chat.id) / "told.json").read_text())
    assert (told["hosts"], fresh(chat).has_work) == (["docs.test"], False)
    edit_agent(chat, fields={"allowed_hosts": ""})
    assert fresh(chat).has_work
    with pytest.raises(FleetError, match="has no allow-list"):
        agents.allow_host(USER, chat.agent_id, "docs.test")


@pytest.mark.parametrize(
    ("notice", "redeploys"),
    [
        ("https://git.test/a was not cloned: 403", True),
        ("The setup script failed with status 1: 403", True),
        ("The folder a is missing.", False),
    ],
)
def test_a_name_that_a_failed_start_may_have_lacked_starts_it_again(site, notice, redeploys):
    chat, _ = site.start(allowed_hosts="none")
    do(healing.set_runtime_notice, fresh(chat), notice)

    agents.allow_host(USER, chat.agent_id, "docs.test")

    assert fresh(chat).has_work == redeploys
