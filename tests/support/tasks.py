"""Shorthand for handing over tasks and reading them."""

import json
from types import SimpleNamespace

from fleet.store import overview, tasks, transcripts, turns
from fleet.tasks import conversation
from jobs.actions import tasks as actions
from jobs.collector import chores, following
from tests.support.records import USER, do

EVERYTHING = 10**9


def hand_over(chat, text="say Hello", by=USER, pinned=False, start=False, key="", **terms):
    place = {"marquee_id": chat.marquee_id if pinned else None, "start": start}
    said = actions.message(text=text, key=key, **place)
    return actions.run(by, chat.agent_id, said, actions.terms(**terms)).task


def reply(task, text, by=USER, **more):
    return actions.reply(by, task.id, actions.message(text=text, **more)).task


def now(task):
    return do(tasks.get, task.id)


def requests(task):
    return do(turns.last, task.id).unanswered


def decide(task, decision, text="", by=USER):
    """Answer its oldest request, and return that."""
    request = requests(task)[0]
    actions.answer(by, task.id, request["id"], decision, text)
    return request


def result(task):
    return do(transcripts.result, task.id)


def patch(task):
    return do(transcripts.patch, task.id)


def transcript(task):
    return conversation.fold(do(transcripts.after, task.id, 0, EVERYTHING))


def story(task):
    return [(each.kind, each.text) for each in transcript(task)]


def report(task, **progress):
    """Have the collector hear this from the task's Genie."""
    turn, chat_id = do(turns.last, task.id), now(task).chat_id
    said = json.dumps({"cursor": turn.cursor + 1, **progress})
    link = do(chores.link_to, do(overview.get, chat_id))
    link._endpoint = SimpleNamespace(exchange=lambda *_: (200, said))
    following.step(turn.id, chat_id, link)
    return now(task)


def working(task, *commands, **progress):
    """With commands, it waits for their approval."""
    asked = [
        {"id": f"{n:x}", "kind": "command", "title": text, "text": text, "covers": "this"}
        for n, text in enumerate(commands, 10)
    ]
    return report(task, requests=asked, **progress)


def end(task, state="done", detail="", **more):
    return report(task, end={"state": state, "detail": detail, **more})


def changes(*paths, added="A line"):
    files = [{"path": path, "added": 1} for path in paths]
    text = "".join(f"diff --git a/{p} b/{p}\n@@ -1 +1 @@\n-Old\n+{added}\n" for p in paths)
    where = {"branch": "genie/0123456789ab", "base": "main"}
    return {"patch": text, "files": files, "is_cut": False, "is_pushed": False, **where}
