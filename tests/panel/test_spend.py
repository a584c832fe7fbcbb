"""Spend in the pages, the API and the metrics. An unknown price is never shown as nothing."""

import time

import pytest

from tests.support import tasks
from tests.support.records import add_call, add_marquee, running_chat

LONG_AGO = time.mktime((2020, 2, 29, 12, 0, 0, 0, 0, 0))


@pytest.fixture
def chats(app):
    marquee = add_marquee()
    priced, unpriced = (
        running_chat(marquee, "priced", budget_usd=1.5),
        running_chat(marquee, "free"),
    )
    add_call(priced, 1.25, model="<b>dear</b>")
    add_call(priced, 7, at=LONG_AGO)
    add_call(unpriced, None)
    return priced, unpriced


def test_the_api_sums_up_this_month_or_the_days_that_are_asked_for(chats, api):
    def costs(query=""):
        return [(each["agent"], each["cost_usd"]) for each in api(f"GET /api/spend?{query}").json]

    assert costs() == [("priced", 1.25), ("free", None)]
    assert costs("since=2020-02-29&agent=Priced") == [("priced", 8.25)]
    assert costs("until=2020-02-29") == [("priced", 7)]
    for wrong in ("since=soon", "by=colour", "since=2021-01-01&until=2020-01-01"):
        assert api(f"GET /api/spend?{wrong}").status_code == 400


def test_a_token_for_one_agent_sees_only_what_that_one_spent(chats, api):
    token = api("POST /api/tokens", name="ci", agents=["free"]).json["text"]
    api.headers = {"Authorization": f"Bearer {token}"}

    assert [each["model"] for each in api("GET /api/spend?by=model").json] == ["unknown"]


def test_a_viewer_sees_spend_budgets_and_a_tasks_cost(chats, person):
    viewer, task = person("viewer", "viewer"), tasks.hand_over(chats[0], "canary")
    add_call(chats[0], 0.004, task=task.id)

    page = viewer.get("/spend").text

    assert all(each in page for each in ("$1.25 of $1.50", ">low<", "no price", "<rect"))
    assert "&lt;b&gt;dear" in viewer.get("/spend?by=model").text
    assert "$7.00" in viewer.get("/spend?month=2020-02&by=day").text
    assert viewer.get("/spend?month=0001-01&by=x&agent=y").status_code == 200
    for path in ("/tasks", f"/tasks/{task.id}", "/spend?by=task"):
        assert ("$0.0040" in (page := viewer.get(path).text), "canary" in page) == (True, False)
    assert viewer.api(f"GET /api/tasks/{task.id}").json["cost_usd"] == 0.004


def test_the_metrics_have_this_months_spend_and_no_cost_where_there_is_no_price(chats, api):
    lines = api("GET /metrics").text.splitlines()

    assert [each for each in lines if each.startswith("genie_month_spend_usd")] == [
        'genie_month_spend_usd{agent="priced",model="<b>dear</b>"} 1.25'
    ]
    assert {
        'genie_month_tokens{agent="free",kind="input",model="unknown"} 1000.0',
        'genie_month_unpriced_calls{agent="free",model="unknown"} 1.0',
        'genie_month_budget_usd{agent="priced"} 1.5',
    } < set(lines)
