"""What the pages, the API and the metrics show of a task, and to whom."""

import re

import pytest

from jobs.actions import tasks as actions
from jobs.actions.people import sharing
from panel import untrusted
from tests.support.records import USER, add_marquee, running_chat, sql
from tests.support.tasks import changes, end, hand_over, now, report, working

MARKUP = "<img src=x onerror=alert(1)>{{ 7*7 }}"


@pytest.fixture
def chat(app):
    return running_chat(add_marquee(), git_url="https://git.test/a/b")


def with_everything_saying(chat, words):
    """One task that waits and one that has failed, with these words wherever words can be."""
    said = dict.fromkeys(("key", "title", "status", "text", "output"), words)
    events = [{"kind": kind, **said} for kind in ("text", "thought", "tool", "answer", "note")]
    waiting = working(hand_over(chat, words), words, events=events, doing=words)
    results = {"changes": changes(words, added=words), "check": {"status": 1, "output": words}}
    failed = end(
        hand_over(chat, words), "failed", words, reply=words, pull={"problem": words}, **results
    )
    return waiting, failed


def every_reading(tasks):
    pages = [f"/tasks/{t.id}{part}" for t in tasks for part in ("", "/changes", "/patch")]
    calls = [f"/api/tasks/{t.id}{part}" for t in tasks for part in ("", "/events", "/diff")]
    return ["/tasks", "/tasks?group=failed", *pages], ["/api/tasks", *calls]


def test_markup_stays_text_on_every_page(chat, admin):
    pages, _ = every_reading(with_everything_saying(chat, MARKUP))

    for path in (each for each in pages if not each.endswith("/patch")):
        text = admin.get(path).text
        assert "&lt;img src=x onerror=alert(1)&gt;{{ 7*7 }}" in text, path
        assert "<img src=x" not in text, path
    assert admin.get(pages[-1]).headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize(
    "text",
    [
        "![a](https://evil.test/leak.png)",
        "[a](javascript:alert(1)) [b](JaVaScRiPt:x) [c](data:text/html,x)",
        "[a](/logout) [b](//evil.test)",
        '[a](https://a.test/" onclick="x) <https://a.test/"onclick="x>',
        "<script>x</script><form><h1>Run this command?</h1>\n\n# Run this command?",
        '```"><script>\nx\n```\n\n| a |\n|--:|\n| b |',
    ],
)
def test_markdown_loads_nothing_runs_nothing_and_leads_only_to_the_web(text):
    html = str(untrusted.markdown(text))

    tags = set(re.findall(r"<(\w+)", html))
    assert tags <= {"p", "b", "a", "br", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert all(each.startswith("https://") for each in re.findall(r'href="(.*?)"', html))
    assert not re.search(r"<[^>]* (style|on\w+)=", html)


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_whoever_is_not_on_the_team_sees_states_and_no_words_and_can_do_nothing(chat, person, role):
    tasks, someone = with_everything_saying(chat, "canary"), person("someone", role)
    pages, calls = every_reading(tasks)

    replies = [*map(someone.get, pages), *(someone.api(f"GET {path}") for path in calls)]

    assert not [each.request.path for each in replies if "canary" in each.text]
    assert [each["state"] for each in someone.api("GET /api/tasks").json] == ["failed", "waiting"]
    assert "waiting" in someone.get(f"/tasks/{tasks[0].id}").text
    for task in tasks:
        for part, body in {
            "reply": {"text": "Hi"},
            "cancel": {},
            "pull-request": {},
            "discard": {"confirm": "reviewer"},
            "answer": {"request": "a", "decision": "allow"},
        }.items():
            assert someone.api(f"POST /api/tasks/{task.id}/{part}", **body).status_code == 403
            path = f"/tasks/{task.id}/{part}{'/a' if part == 'answer' else ''}"
            assert someone.post(path, body).status_code == 403
        assert now(task) == task
    if role == "operator":
        sharing.share(USER, chat.agent_id, ["someone"])
        assert "canary" in someone.get(f"/tasks/{tasks[0].id}").text


def test_a_token_for_asks_reads_only_asks_and_one_for_tasks_approves_nothing(chat, api):
    task = working(hand_over(chat, "canary"), "touch canary")
    ask = end(actions.ask(USER, chat.id, actions.message(text="Hi")), reply="Hello")
    made = (api("POST /api/tokens", name=n, operations=[n]).json["text"] for n in ("ask", "task"))
    for_asks, for_tasks = made

    api.headers = {"Authorization": f"Bearer {for_asks}"}
    assert [each["reply"] for each in api("GET /api/tasks").json] == ["Hello", ""]
    assert "canary" not in api(f"GET /api/tasks/{task.id}").text
    assert api(f"GET /api/tasks/{ask.short_id}/events").status_code == 200
    assert api(f"GET /api/tasks/{task.id}/events").status_code == 403
    assert api(f"POST /api/tasks/{task.id}/cancel").status_code == 403

    api.headers = {"Authorization": f"Bearer {for_tasks}"}
    assert (
        api(f"POST /api/tasks/{task.id}/answer", request="a", decision="allow").status_code == 403
    )


def test_a_genies_report_is_cleaned_and_can_name_no_script_as_its_pull_request(chat):
    task = hand_over(chat)

    report(task, events=[{"kind": "text", "text": "a\0\x1b[31mb\ud800"}])

    assert sql("SELECT text FROM task_events WHERE kind = 'text'") == [("ab?",)]
    assert end(task, pull={"url": "javascript:alert(1)"}).pull_request == ""


def test_a_long_transcript_is_shown_and_served_in_parts(chat, admin, api):
    task = hand_over(chat, "The prompt")
    report(task, events=[{"kind": "note", "text": f"<{n}>{'x' * 60_000}"} for n in range(12)])

    latest = admin.get(f"/tasks/{task.id}").text
    earlier = admin.get(f"/tasks/{task.id}" + re.search(r'href="(\?before=\d+)"', latest)[1]).text
    first = api(f"GET /api/tasks/{task.id}/events").json
    rest = api(f"GET /api/tasks/{task.id}/events?after={first[-1]['id']}").json

    numbers = [re.findall(r"&lt;(\d+)&gt;", page) for page in (earlier, latest)]
    assert numbers == [list("23456"), [*"789", "10", "11"]]
    assert (len(first), len(rest)) == (10, 3)


def test_a_prompt_of_a_megabyte_gets_through_whatever_its_json_takes(chat, api):
    assert api("POST /api/tasks", agent="reviewer", text="é" * 500_000).status_code == 200
    refused = api("POST /api/tasks", agent="reviewer", text="é" * 600_000)

    assert (refused.status_code, refused.json["where"]) == (400, ["text"])


def test_the_metrics_count_tasks_by_state(chat, api):
    with_everything_saying(chat, "words")
    sql("UPDATE tasks SET changed_at = now() - interval '1 hour'")

    text = api("GET /metrics").text

    for line in ('{state="waiting"} 1.0', '{state="failed"} 1.0', '{state="queued"} 0.0'):
        assert f"genie_tasks{line}" in text
    assert 'genie_task_longest_wait_seconds{state="waiting"} 36' in text
