"""`geniectl mcp`, as a real process and through the library's own client."""

import asyncio
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from api import OPERATIONS
from fleet.access.policy import Right
from geniectl.mcp import tools
from jobs.actions.people import tokens
from lab.control_plane import GENIECTL
from tests.support.records import USER, add_marquee, admin_id, running_chat, sql
from tests.support.tasks import hand_over, requests, working

pytestmark = pytest.mark.slow


@pytest.fixture
def chat(store):
    return running_chat(add_marquee())


@pytest.fixture
def converse(servers):
    def run(calls, **token):
        """Return the names of the tools, and for each call whether it failed and what it said."""
        environment = {
            "GENIE_HOME": str(servers),
            "GENIE_TOKEN": tokens.add(USER, admin_id(), "t", **token),
        }
        server = StdioServerParameters(command=GENIECTL, args=["mcp"], env=environment)

        async def talk():
            async with stdio_client(server) as pipes, ClientSession(*pipes) as session:
                await session.initialize()
                names = {tool.name for tool in (await session.list_tools()).tools}
                answers = [await session.call_tool(*call) for call in calls]
                return names, [(each.is_error, each.content[0].text) for each in answers]

        with ThreadPoolExecutor() as pool:  # Playwright may have this thread's loop
            return pool.submit(asyncio.run, talk()).result()

    return run


def test_no_tool_takes_a_right_that_deletes_data_shows_a_secret_or_approves():
    harmless = {Right.SEE, Right.MONITOR, Right.TASK, Right.ASK, Right.START, Right.STOP}
    others = {name for name in tools.ACTING if not set(OPERATIONS[name].rights) <= harmless}

    assert others == {"wake_genie"}
    assert {OPERATIONS[name].method for name in tools.READING} == {"GET"}


def test_even_an_admins_token_hands_over_and_reads_but_approves_and_deletes_nothing(chat, converse):
    waiting = working(hand_over(chat), "rm -r /")
    its, confirm = {"task": str(waiting.id)}, {"confirm": "reviewer"}
    refused = [
        ("answer_task", its | {"request": requests(waiting)[0]["id"], "decision": "allow"}),
        ("reply_to_task", its | {"text": "Yes"}),
        ("discard_task", its | confirm),
        ("purge_genie", {"genie": str(chat.id)} | confirm),
        ("start_genie", {"agent": "reviewer", "empty": True} | confirm),
        ("reveal_password", {"genie": str(chat.id)}),
        (
            "change_agent",
            {"agent": str(chat.agent_id), "change": {"config": {"approval": "unattended"}}},
        ),
        ("get_task", {}),
        ("wait_for_task", its | {"seconds": "for ever"}),
    ]
    run = ("run_task", {"agent": "reviewer", "text": "Mend it", "key": "once"})

    names, answers = converse([run, run, ("wait_for_task", its), *refused])

    first, second, waited = (json.loads(text) for _, text in answers[:3])
    assert (first["id"], first["author"]) == (second["id"], "admin (token t)")
    assert (waited["state"], waited["requests"][0]["text"]) == ("waiting", "rm -r /")
    assert [is_error for is_error, _ in answers[3:]] == [True] * len(refused)
    assert (names, len(requests(waiting))) == ({*tools.READING, *tools.ACTING, tools.WAIT}, 1)
    assert sql("SELECT wanted, start_empty FROM chats") == [("run", False)]


def test_a_viewers_token_can_only_read(chat, converse):
    task = hand_over(chat, "Private words")
    given = {"agent": "reviewer", "text": "Hi", "task": str(task.id), "genie": str(chat.id)}
    given["routine"] = str(chat.id)
    acts = [
        (name, {key: given[key] for key in given if key in OPERATIONS[name].arguments.model_fields})
        for name in tools.ACTING
    ]
    before = sql("TABLE chats"), sql("TABLE tasks")

    names, [listed, *answers] = converse([("list_tasks", {}), *acts], role="viewer")

    assert {"list_tasks", "list_genies"} < names <= {*tools.READING, tools.WAIT}
    assert (json.loads(listed[1])[0]["state"], "Private" in listed[1]) == ("queued", False)
    assert set(answers) == {(True, "That takes the role operator, and yours is viewer.")}
    assert (sql("TABLE chats"), sql("TABLE tasks")) == before


def test_a_wrong_token_does_not_fall_back_on_the_machines_own_rights(store, servers):
    environment = {"PATH": os.environ["PATH"], "GENIE_HOME": str(servers), "GENIE_TOKEN": "wrong"}

    done = subprocess.run(
        [GENIECTL, "mcp"], env=environment, input="", capture_output=True, text=True
    )

    assert (done.returncode, done.stdout, "no API token" in done.stderr) == (77, "", True)
