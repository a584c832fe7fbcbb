import base64
import contextlib
import json
import threading
from pathlib import Path

import psutil

from fleet.agents.config import Registry
from fleet.agents.skills import Skill
from fleet.store.db import database_url
from jobs.actions import chats, marquees
from jobs.actions.edits import MountedFile
from jobs.queue import queues
from lab.control_plane import GENIECTL
from lab.shell import run
from tests.support import calling
from tests.support.host import REGISTRY_LOGIN
from tests.support.records import USER, edit_agent, runs_of

TEMPLATES = "{{ 7*7 }} {% if test{{ {{ lookup('env', 'HOME') }} $(id) `id` ${HOME} %s"
ENV = {
    "A": "abc$def",
    "B": "${HOME}",
    "C": "$$",
    "D": "a'b\"c #d",
    "E": TEMPLATES,
    "F": " two\nlines ",
    "G": "",
    "H": "no",
    "I": "0755",
    "J": "naïve 日本語 🧞\x85\u2028",
}
PRINT_ALL = """python3 - <<'END'
import json, os, pathlib, yaml
home = pathlib.Path.home()
print(json.dumps({
    "env": dict(os.environ),
    "name": yaml.safe_load(open("/genie/fibe.yml"))["name"],
    "prompt": (home / ".claude/rules/main.md").read_text(),
    "skill": (home / ".claude/skills/odd/SKILL.md").read_text(),
    "files": {file.name: file.read_bytes().hex() for file in pathlib.Path().iterdir()},
}))
END"""
FILES = {"-rf {{ 7*7 }} $x 'y'.bin": bytes(range(256)), "日本語.txt": b"\xef\xbb\xbfa\r\nb"}


def assert_intact(printed):
    seen = json.loads(printed)
    assert {name: seen["env"][name] for name in ENV} == ENV
    assert seen["name"] == TEMPLATES
    assert seen["prompt"] == seen["skill"] == TEMPLATES + "\n\n"
    assert seen["files"] == {name: content.hex() for name, content in FILES.items()}


def test_text_from_the_panel_arrives_byte_for_byte(fleet):
    chat = fleet.start(
        TEMPLATES,
        api_key=TEMPLATES,
        env=ENV,
        prompt=TEMPLATES + "\n\n",
        skills=[Skill(name="odd", body=TEMPLATES + "\n\n")],
        files=[MountedFile(name=name, content=content) for name, content in FILES.items()],
    )

    assert_intact(fleet.inside(chat, PRINT_ALL))
    assert calling.key_that_the_model_gets(fleet, fleet.container(chat)) == TEMPLATES

    fleet.until(chats.purge(USER, chat.id, TEMPLATES), "stopped")
    assert fleet.mq1.volumes() == []


def test_text_from_a_hand_run_arrives_byte_for_byte_and_is_never_printed(fleet, operator):
    for name, content in {**FILES, "odd.md": (TEMPLATES + "\n\n").encode()}.items():
        (operator.folder / name).write_bytes(content)
    operator.genie |= {
        "name": TEMPLATES,
        "api_key": TEMPLATES,
        "env": ENV | {"TOKEN": "canary-env-value"},
        "registries": [REGISTRY_LOGIN],
        "prompt": TEMPLATES + "\n\n",
        "skills": [{"path": "odd.md"}],
        "files": [{"path": name} for name in FILES],
    }

    output = operator.succeed("deploy", "-vvvv", "--diff").output

    assert "SSH: EXEC" in output
    for secret in ("canary", operator.genie["api_key"], operator.genie["password"]):
        assert secret not in output

    assert_intact(
        fleet.mq1.sh(f"docker exec -i {operator.target.container} genie exec sh", PRINT_ALL)
    )


@contextlib.contextmanager
def watching(fleet):
    """Collects process arguments, on the Marquees too, Redis commands, and Ansible's artifacts."""
    seen, over = set(), threading.Event()

    def watch_processes():
        while not over.wait(0.05):
            seen.update(str(each.info["cmdline"]) for each in psutil.process_iter(["cmdline"]))
            with contextlib.suppress(OSError):
                for path in Path(fleet.plane.environment["TMPDIR"]).glob("*/artifacts/**/*"):
                    seen.add(path.read_text() if path.is_file() else "")

    def watch_redis():
        with queues.connect().monitor() as monitor:
            while not over.is_set():
                seen.add(monitor.next_command()["command"])

    watchers = [threading.Thread(target=watch) for watch in (watch_processes, watch_redis)]
    for watcher in watchers:
        watcher.start()
    try:
        yield seen
    finally:
        over.set()
        for watcher in watchers:
            watcher.join()


def test_no_secret_shows_anywhere_in_a_good_deploy_or_a_failed_one(fleet):
    key, value = "sk-canary-key-0123456789", "canary-env-value"
    marquees.change(USER, fleet.marquee().id, {}, Registry(**REGISTRY_LOGIN))
    leak = "#!/bin/sh\ngrep -e ary- -e password /genie/fibe.yml; exit 1"
    fleet.mq1.image_with("genie-leaky:test", "genie", leak)

    with watching(fleet) as seen:
        chat = fleet.start(api_key=key, env={"TOKEN": value})
        seen.add(json.dumps(fleet.mq1.inspect(fleet.container(chat))))
        edit_agent(chat, fields={"image": "genie-leaky:test"})
        failed = fleet.when(chat, lambda now: now.log_tail)

    assert "[redacted]" in failed.log_tail
    seen |= {run("pg_dump", database_url()), fleet.plane.log.read_text(), fleet.ctl("ls", "--json")}
    everything = "\n".join(seen)
    for proof in (
        "ansible-playbook",
        "'compose'",
        "AWX_ISOLATED_DATA_DIR",  # from the environment that ansible-runner writes down
        "jobs.work.converge",
        runs_of(chat)[0].step,
    ):
        assert proof in everything
    login = base64.b64encode("{username}:{password}".format(**REGISTRY_LOGIN).encode()).decode()
    ssh_key = fleet.marquee().config().ssh_key.splitlines()[3]
    for secret in (key[-20:], value, chat.password, "registry-canary", login, ssh_key):
        assert secret not in everything


def test_no_key_is_picked_up_from_the_environment_or_the_home(fleet, operator, tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/.credentials.json").write_text('{"claudeAiOauth": {"refreshToken": "x"}}')
    ambient = {"ANTHROPIC_API_KEY": "ambient", "GITHUB_TOKEN": "ambient", "HOME": str(tmp_path)}
    add = (GENIECTL, "agent", "add", "--provider", "claude-code", "--auth")
    for auth in ("api-key", "oauth"):
        assert run(*add, auth, auth, env=fleet.plane.environment | ambient) == f"{auth}: pending\n"

    operator.environment |= ambient
    operator.succeed("deploy")

    assert "ambient" not in fleet.mq1.sh(f"docker exec {operator.target.container} genie exec env")
    operator.genie["api_key"] = ""
    assert "not authenticated" in operator.play("deploy").outcome.reason
