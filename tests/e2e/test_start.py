import json
import subprocess

import pytest

from fleet.deploy.outcome import DEPLOY_STEPS
from fleet.genies import slots
from jobs.actions import chats
from lab.control_plane import GENIECTL
from lab.services.model import PREFIX
from tests.support.host import LIGHT
from tests.support.marks import long
from tests.support.records import API_KEY, USER, add_agent, at_once, runs_of, sql

ADD = ("agent", "add", "reviewer", "--provider", "claude-code", "--api-key-stdin")
THERE = ("reviewer", "--on", "mq1")


def skill(folder, name):
    path = folder / name / "SKILL.md"
    path.parent.mkdir()
    path.write_text(f"---\nname: {name}\ndescription: The art of {name}.\n---\nDo {name}.\n")
    return path


def test_the_real_cli_gets_its_prompt_skill_and_file_and_keeps_its_conversation(fleet, tmp_path):
    (tmp_path / "prompt.md").write_text("Answer as a lighthouse keeper.\n")
    (tmp_path / "tide table.csv").write_text("06:12,high\n")
    knots = skill(tmp_path, "knots").parent
    for number in range(60):
        (knots / f"{number}.png").write_bytes(bytes([number]) * 20_000)
    fleet.ctl(
        *(*ADD, "--prompt-file", tmp_path / "prompt.md", "--file", tmp_path / "tide table.csv"),
        *("--skill", knots, "--skill", skill(tmp_path, "juggling")),
        stdin=API_KEY + "\n",
    )
    fleet.ctl("agent", "set", "reviewer", "--disable-skill", "juggling")

    fleet.ctl("start", *THERE, "--wait")

    assert fleet.ctl("ask", *THERE, "What is the time?") == f"{PREFIX} What is the time?"
    request = fleet.model.asked("What is the time?")
    assert request.api_key == API_KEY
    assert "Answer as a lighthouse keeper." in request.text
    assert "The art of knots." in request.text
    assert "juggling" not in request.text
    assert fleet.ctl("exec", *THERE, "--", "cat", "tide table.csv") == "06:12,high"
    assert (
        fleet.ctl("exec", *THERE, "--", "sh", "-c", "cat ~/.claude/skills/knots/*.png | wc -c")
        == "1200000"
    )
    assert fleet.mq1.sh("id -u deploy") != "0"
    [listed] = json.loads(fleet.ctl("ls", "--json"))
    assert (
        listed.items()
        >= {
            "agent": "reviewer",
            "marquee": "mq1",
            "status": "running",
            "project": "genie-aladdin",
            "url": f"https://aladdin.mq1.localhost:{fleet.mq1.machine.https_port}",
            "detail": "",
        }.items()
    )

    fleet.ctl("exec", *THERE, "--", "sh", "-c", "echo work >note; echo home >~/note")
    before = fleet.mq1.sh("docker ps -q --filter label=genie-fleet.chat")
    for action in ("stop", "start"):
        fleet.ctl(action, *THERE, "--wait")

    assert fleet.mq1.sh("docker ps -q --filter label=genie-fleet.chat") != before
    assert fleet.ctl("exec", *THERE, "--", "sh", "-c", "cat note ~/note") == "work\nhome"
    fleet.ctl("ask", *THERE, "And now?")
    assert "What is the time?" in fleet.model.asked("And now?").text


def test_twenty_simultaneous_starts_give_one_container_and_one_stored_run(fleet):
    agent, marquee = add_agent(image=LIGHT), fleet.marquee()

    started = at_once(lambda _: chats.start(USER, agent.id, marquee.id).chat, range(20))

    chat = fleet.until(started[0], "running")
    assert sql("SELECT id FROM chats") == [(chat.id,)]
    assert fleet.mq1.containers() == [fleet.container(chat)]
    [run] = runs_of(chat)
    assert [step["name"] for step in run.steps] == ["gate", *DEPLOY_STEPS]
    assert all(step["seconds"] is not None for step in run.steps)
    assert run.log.lstrip().startswith("PLAY")
    assert run.log.endswith(f"OUTCOME ok {fleet.genie(chat).target.url}")
    container = fleet.mq1.inspect(fleet.container(chat))
    compose_file = container["Config"]["Labels"]["com.docker.compose.project.config_files"]
    assert chat.compose.strip() == fleet.mq1.sh(f"cat {compose_file}")
    assert (chat.image_id, chat.image_tag) == (container["Image"], LIGHT)


@pytest.mark.parametrize("count", [3, long(10)])
def test_agents_that_start_at_once_get_the_lowest_slots(fleet, count):
    agents, marquee = [add_agent(f"agent {n}", image=LIGHT) for n in range(count)], fleet.marquee()

    started = at_once(lambda agent: chats.start(USER, agent.id, marquee.id).chat, agents)

    running = [fleet.until(chat, "running") for chat in started]
    assert sorted(chat.slot for chat in running) == list(range(count))
    assert fleet.mq1.networks() == sorted(f"genie-{name}_default" for name in slots.NAMES[:count])
    assert all(map(fleet.answers, running))


def test_a_genie_is_unprivileged_limited_and_behind_its_password(fleet):
    chat = fleet.start(cpus=64, memory_mb=512, processes=200)

    limits = fleet.mq1.inspect(fleet.container(chat))["HostConfig"]
    assert limits["NanoCpus"] == int(fleet.mq1.sh("nproc")) * 10**9
    assert (limits["Memory"], limits["PidsLimit"]) == (512 * 2**20, 200)
    assert limits["LogConfig"]["Config"] == {"max-size": "10m", "max-file": "3"}
    status = fleet.inside(chat, "id -u; grep CapBnd /proc/self/status")
    assert status.split() == ["1000", "CapBnd:", "0" * 16]
    endpoint = fleet.genie(chat).endpoint
    assert [endpoint.status_code(path) for path in ("/", "/api/agent/status")] == [401, 401]
    for password, expected in (("wrong", 401), (chat.password, 400)):
        bearer = {"Authorization": f"Bearer {password}"}
        reply = endpoint.exchange("POST", "/api/agent/send-message", bearer, b"{}")
        assert reply[0] == expected


def test_exec_passes_on_stdin_and_the_exit_code(fleet, genie):
    done = subprocess.run(
        [GENIECTL, "exec", *THERE, "--", "sh", "-c", 'cat; echo "$1"; exit 7', "sh", "a 'b' $c"],
        env=fleet.plane.environment,
        input=b"\x00\xff",
        capture_output=True,
    )

    assert (done.returncode, done.stdout) == (7, b"\x00\xffa 'b' $c\n")


def test_bad_input_names_its_cause_and_changes_nothing(fleet, tmp_path):
    fleet.ctl("agent", "add", "keyless", "--provider", "claude-code")
    (tmp_path / "garbage").write_text("not a key")
    marquee = ("marquee", "add", "mq3", "--address", fleet.mq1.machine.address, "--ssh-user", "x")
    named = (*marquee, "--root-domain", "mq3.test", "--ssh-key-file")
    counts = "SELECT " + ", ".join(
        f"(SELECT count(*) FROM {t})" for t in ("agents", "marquees", "chats", "events")
    )
    before = sql(counts)

    for arguments, cause in (
        (("agent", "add", "x", "--provider", "hal"), "Unknown provider 'hal'"),
        ((*marquee, "--root-domain", "https://x.test"), "'https://x.test' is not a domain"),
        ((*named, tmp_path / "absent"), "absent: No such file"),
        ((*named, tmp_path / "garbage"), "not a private key"),
        (("start", "keyless", "--on", "mq1"), "keyless is not authenticated"),
        (("start", "nobody", "--on", "mq1"), "no Agent named 'nobody'"),
        (("start", "keyless", "--on", "mq9"), "no Marquee named 'mq9'"),
        (ADD, "API key on standard input is empty"),
    ):
        assert cause in fleet.refused(*arguments)

    assert sql(counts) == before
    assert fleet.mq1.projects() == []
