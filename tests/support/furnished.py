"""Records with which every page of the panel has something to show, and every form appears."""

from types import SimpleNamespace

from fleet.agents.skills import Skill
from fleet.deploy.outcome import Outcome
from fleet.genies import volumes
from fleet.marquees import ssh
from fleet.store import marquees, runs, sleep, transitions
from jobs.actions import agents, installation, vault
from jobs.actions.edits import MountedFile
from jobs.actions.people import tokens, users
from jobs.playguard import alerts
from tests.support import routines, tasks
from tests.support.records import (
    USER,
    add_agent,
    add_backup,
    add_call,
    add_marquee,
    add_user,
    admin_id,
    do,
    running_chat,
    runs_of,
    sql,
)


def host_key():
    return ssh.host_key(ssh.public_half(ssh.new_key()))


def _tasks(chat, tail):
    text = (
        f"# Plan\n\nSee [this](https://a.test), `code{tail}`:\n\n| a | b |\n|-|-|\n| {tail} | 2 |"
    )
    events = [
        {"kind": "thought", "text": "Hm."},
        {"kind": "tool", "key": "1", "title": f"make {tail}", "text": "make", "status": "failed"},
        {"kind": "answer", "key": "admin", "title": "rm", "status": "deny", "output": "No."},
        {"kind": "text", "text": text},
    ]
    waiting = tasks.working(tasks.hand_over(chat, f"Mend{tail}"), f"make {tail}", events=events)
    done = tasks.working(tasks.hand_over(chat, f"Add{tail}"), events=events)
    changes, check = tasks.changes(f"src/{tail}.py", added=tail), {"status": 0, "output": "Ok"}
    return waiting, tasks.end(done, changes=changes, check=check)


def _spend(chat, task, tail):
    installation.set_price(USER, "ours", {"input": 1, "output": 2})
    sql("UPDATE chats SET grant_given = grant_number")
    add_call(chat, 0.9, task=task.id, model=f"dear{tail}")
    add_call(chat, None, task=task.id, is_complete=False)
    for name in (f"a{tail[:40].replace('_', '')}.cdn.test", "docs.test", "192.0.2.1"):
        sql("INSERT INTO refused_names VALUES (%s, %s, now())", chat.id, name)


def _routines(chat, tail):
    nightly = routines.add_routine(chat, f"nightly{tail}", time_zone="Europe/Berlin")
    for _ in range(2):
        routines.ring(nightly)
    tasks.end(routines.tasks_of(nightly)[0], "failed", f"Broken{tail}")
    hook = routines.add_routine(chat, "hook", trigger="webhook", paused=True)
    sql("UPDATE routines SET pause_reason = 'It has failed.' WHERE paused")
    return {"nightly": f"/routines/{nightly.id}", "hook": f"/routines/{hook.id}"}


def furnish(tail="", genies=0):
    """`tail` is put after the names, to make them long."""
    over_ssh = {"address": "127.0.0.1", "ssh_user": "deploy", "ssh_port": 1}
    over_ssh |= {"ssh_key": ssh.new_key(), "host_key": host_key()}
    domain = f"genies.{tail[:24].replace('_', '') or 'mq1'}.eu-central.internal.test"
    mq1 = add_marquee(f"mq1{tail}"[:63], root_domain=domain, **over_ssh)
    mq2, mq3 = add_marquee("mq2"), add_marquee("mq3")
    sql("UPDATE marquees SET https_port = 9")  # where nothing listens
    chat = running_chat(
        mq1,
        f"reviewer{tail}",
        env={f"TZ{tail}": "UTC"},
        mcp_servers={"wiki": {"command": "wiki"}},
        skills=[Skill(name=f"knots{tail}"[:60], body="Bowline"), Skill(name="maps", body="North")],
        files=[MountedFile(name=f"guide{tail}.md", content=b"Read me")],
    )
    chat = do(transitions.set_volume, chat, "volume")
    backups = [add_backup(chat, days) for days in (1, 2)]
    do(runs.record, chat.id, "deploy", Outcome(result="terminal", reason="Broken."), "A log")
    lost = do(transitions.set_volume, running_chat(mq2, "lost"), "lost")
    add_backup(lost, 1)
    do(transitions.note_data_problem, lost, volumes.MISSING)
    for number in range(genies):
        running_chat(mq1, f"genie {number}{tail if number % 5 == 0 else ''}")
    sql("UPDATE chats SET silent_since = now() WHERE slot % 7 = 3")
    sql("UPDATE marquees SET offered_host_key = %s WHERE id = %s", host_key(), mq1.id)
    do(
        marquees.set_image_problems,
        mq1.id,
        {"openai-codex": "The openai-codex image could not be built."},
    )
    sql(
        """INSERT INTO leftovers (id, agent_id, agent, project, marquee_id, running)
           VALUES (gen_random_uuid(), gen_random_uuid(), 'old', 'genie-merlin', %s, true)""",
        mq1.id,
    )
    sql("INSERT INTO backups VALUES ('d00d', gen_random_uuid(), 'deleted', 'mq1', now(), 1)")
    revoked = add_agent("revoked")
    agents.revoke(USER, revoked.id)
    sql("UPDATE agents SET auth = 'mana' WHERE id = %s", revoked.id)
    vault.put(USER, f"team key{tail}", "made-up")
    tokens.add(USER, admin_id(), f"ci{tail}")
    users.set_platform_key(USER, admin_id(), "made-up")
    for name in (f"bob{tail}", "carol"):
        add_user(name, "operator")
    limits = {"allowed_hosts": "none", "budget_usd": 1}
    builder = running_chat(mq2, "builder", git_url="https://git.test/a/b", **limits)
    sql("UPDATE chats SET at_gateway = '{model,allow-list}' WHERE id = %s", builder.id)
    waiting, done = _tasks(builder, tail)
    _spend(builder, done, tail)
    of_routines = _routines(running_chat(mq2, "clerk"), tail)
    sleeper = running_chat(mq2, "dormouse")
    do(transitions.mark_stopped, do(sleep.fall_asleep, sleeper, 5))
    alerts.review()
    paths = {
        **of_routines,
        "sleeper": f"/genies/{sleeper.id}",
        "agent": f"/agents/{chat.agent_id}",
        "oauth": f"/agents/{add_agent('oauth', auth='oauth').id}",
        "revoked": f"/agents/{revoked.id}",
        "genie": f"/genies/{chat.id}",
        "builder": f"/genies/{builder.id}",
        "lost": f"/genies/{lost.id}",
        "marquee": f"/marquees/{mq1.id}",
        "waiting": f"/tasks/{waiting.id}",
        "done": f"/tasks/{done.id}",
        "run": f"/runs/{runs_of(chat)[0].id}",
    }
    return SimpleNamespace(chat=chat, mq1=mq1, mq2=mq2, mq3=mq3, backups=backups, paths=paths)


PAGES = (
    *("/", "/agents", "/agents/new", "{agent}", "{agent}/skills", "{agent}/files"),
    *("{agent}/backups", "{agent}/access", "{oauth}", "{revoked}", "{genie}", "{lost}"),
    *("/marquees", "/marquees/new", "{marquee}", "/vault", "/backups", "/runs", "{run}"),
    *("/audit", "/users", "/account", "/trust", "/login", "/nowhere"),
    *("/tasks", "/tasks/new", "{waiting}", "{done}", "{done}/changes"),
    *("{builder}", "/spend", "/spend?by=task"),
    *("/routines", "/routines/new", "{nightly}", "{hook}", "{sleeper}"),
)
