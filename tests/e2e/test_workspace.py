"""Ordinary work inside a Genie, and what an agent can do to its own files."""

import contextlib

import pytest
from playwright.sync_api import expect

from jobs.actions.edits import MountedFile
from lab.services import apt, http
from lab.services.model import PREFIX
from lab.shell import run, wait_for
from tests.support.host import LIGHT
from tests.support.marks import long
from tests.support.records import edit_agent, fresh
from tests.support.workspace import in_the_background, screen

TOOLS = """
mkdir -p /tmp/tool; cd /tmp/tool
printf '#!/usr/bin/env node\\nconsole.log(process.release.lts ? "on LTS" : "not LTS")' >cli.js
echo '{"name": "tool", "version": "1.0.0", "bin": {"tool": "cli.js"}}' >package.json
npm pack --silent && npm install -g --offline --silent tool-1.0.0.tgz
pip install --quiet --no-index --ignore-installed /usr/share/python-wheels/pip-*.whl
"""


def notices(fleet, chat, words):
    return fleet.when(chat, lambda now: words in now.summary, guarded=True).summary


def test_what_a_developer_types_works_and_what_it_installs_outlives_a_redeploy(fleet):
    chat = fleet.start(files=[MountedFile(name="guide [1].md", content=b"Mounted")])
    fleet.inside(chat, TOOLS)
    in_the_background(fleet, chat, "python -m http.server 3000", 3000)
    fleet.inside(chat, "for each in jq unzip nano vi uv rsync pnpm; do command -v $each; done")
    fleet.inside(chat, "git init -q; git commit -q --allow-empty -m First; git clean -xfd")
    wait_for(lambda: fleet.inside(chat, "cat guide* || true") == "Mounted", "the mounted file")
    wait_for(lambda: fleet.inside(chat, "git status --short") == "", "Git to ignore it")

    fleet.restarted(chat)

    said = fleet.inside(chat, "tool; bash -lc 'command -v tool pip'; df -m --output=size /dev/shm")
    assert said.split() == [
        *("on", "LTS", "/data/home/.local/bin/tool", "/data/home/.local/bin/pip"),
        *("1M-blocks", "1024"),
    ]


def test_the_real_cli_is_mended_after_a_cut_settings_file_and_a_chmod(fleet):
    chat = fleet.start(image="")
    wait_for(lambda: "for shortcuts" in screen(fleet, chat), "the CLI")

    fleet.inside(chat, "truncate -s 50 ~/.claude.json")
    assert fleet.container(chat) in fleet.ctl(
        "ask", "reviewer", "call the tool list_containers of docker"
    )

    fleet.inside(chat, "find ~/.claude -depth ! -type l -exec chmod 644 {} +")
    fleet.restarted(chat)
    assert fleet.ctl("ask", "reviewer", "Still there?") == f"{PREFIX} Still there?"
    notices(fleet, chat, "The permissions of /data/home/.claude were mended.")


HARM = {
    "a workspace that is moved, and junk in the home": (
        """mv /data/workspace /data/old; cd; echo '[' >.gitconfig; echo exit >.bashrc
        rm .claude.json; mkfifo .claude.json; rm -r .claude; touch .claude
        mkdir -p .local/bin; for each in claude tmux git genie env bash python3; do
            ln -s /bin/false .local/bin/$each; done""",
        "/data/workspace was gone",
    ),
    "a file in place of the home": (
        "mv ~ /data/old; touch ~; chmod 0 /data/workspace /data/.genie /data",
        "The permissions of /data were mended",
    ),
    "a home that is moved": ("mv ~ /data/old", "/data/home was no folder of the Genie's"),
    "a loop of links": (
        "mv ~ /data/old; ln -s home ~; rm -r /data/workspace; ln -s workspace /data/workspace",
        "/data/workspace was no folder",
    ),
    "junk in the runtime's records": (
        """cd /data/.genie; mkdir -p tasks/a/b.start; mkfifo tasks/a/task.json ssh_host_key
        echo '{"a": 1, "checkout": 7}' | tee settings.json credentials.json directory.json""",
        "",
    ),
}


@pytest.mark.parametrize("harm", [*list(HARM)[:2], *map(long, list(HARM)[2:])])
def test_whatever_an_agent_does_to_its_files_the_genie_starts_and_a_shell_opens(fleet, page, harm):
    chat, (script, notice) = fleet.start(), HARM[harm]
    fleet.inside(chat, script)

    fleet.restarted(chat)

    page.goto(f"{fleet.plane.url}/genies/{chat.id}")
    frame = page.frame_locator("iframe")
    frame.get_by_role("tab", name="Shell").click()
    expect(frame.locator("#shell")).to_contain_text("/data/workspace$")
    page.keyboard.type("touch a ~/a && pgrep -x cat >/dev/null && echo works-$?\n")
    expect(frame.locator("#shell")).to_contain_text("works-0")
    notices(fleet, chat, notice)
    assert fleet.mq1.inspect(fleet.container(chat))["RestartCount"] == 0


def test_a_setup_script_runs_once_for_each_change_and_a_failing_one_spares_the_genie(
    fleet, tmp_path
):
    failing = "echo $SECRET is wrong\nfalse\necho not reached"
    chat = fleet.start(setup=failing, env={"SECRET": "canary-in-the-mine"})
    assert "status 1: [redacted] is wrong" in notices(fleet, chat, "The setup script failed")
    assert "is wrong" in fleet.ctl("logs", "reviewer")

    def change(text):
        (tmp_path / "setup.sh").write_text(text, "utf-8-sig", newline="\r\n")
        return fleet.run(
            "agent", "set", "reviewer", "--setup-file", tmp_path / "setup.sh", "--wait"
        )

    edit_agent(chat, fields={"setup": "sleep 600"})
    wait_for(lambda: fleet.mq1.containers("name=genie-setup"), "the script that hangs")
    assert change("#!/bin/sh\nid -un >>ran\n").returncode == 0
    fleet.restarted(chat)
    assert fleet.inside(chat, "cat ran") == "genie"
    container = fleet.mq1.inspect(fleet.container(chat))["Id"]

    done = change("echo Began\necho $SECRET ran out >&2; exit 3")

    assert (done.returncode, "status 3: Began [redacted] ran out" in done.stderr) == (1, True)
    assert "[redacted] ran out" in fresh(chat).log_tail
    assert (fleet.mq1.inspect(fleet.container(chat))["Id"], fleet.answers(chat)) == (
        container,
        True,
    )
    assert fleet.mq1.containers("name=genie-setup") == []


@contextlib.contextmanager
def image_with_a_mirror(fleet, folder):
    """The light image, with an apt repository on this machine that has the package `lamp`."""
    (folder / "lamp/DEBIAN").mkdir(parents=True)
    (folder / "lamp/usr/bin").mkdir(parents=True)
    (folder / "lamp/usr/bin/lamp").symlink_to("/bin/echo")
    control = "Package: lamp\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: A lamp\n"
    (folder / "lamp/DEBIAN/control").write_text(control)
    run("dpkg-deb", "--build", folder / "lamp")
    package = (folder / "lamp.deb").read_bytes()
    index = apt.index_entry(folder / "lamp.deb").encode()
    files, asked = {"lamp.deb": package, "Packages": index}, []

    def answer(request, _):
        asked.append(name := request.path.rpartition("/")[2])
        return (200, {}, files[name]) if name in files else (404, {}, b"")

    with http.service(fleet.lab.gateway, answer) as url:
        dockerfile = f"""FROM {LIGHT}
            USER root
            RUN cd /etc/apt; rm -f sources.list.d/* apt.conf.d/99mmdebstrap
            RUN echo 'deb [trusted=yes] {url} ./' >/etc/apt/sources.list"""
        fleet.mq1.sh("docker build -q -t genie-mirrored:test -", stdin=dockerfile)
        yield "genie-mirrored:test", asked


def test_packages_become_a_cached_image_and_a_wrong_name_spares_the_genie(fleet, tmp_path):
    with image_with_a_mirror(fleet, tmp_path) as (image, asked):
        chat, host = fleet.start(image=image, packages="Lamp"), fleet.mq1
        assert fleet.inside(chat, "lamp lit; id -u").split() == ["lit", "1000"]
        asked.clear()

        fleet.start_again(fleet.stop(chat))

        assert (fleet.inside(chat, "lamp lit"), asked) == ("lit", [])
        container = host.inspect(fleet.container(chat))["Id"]

        said = fleet.refused("agent", "set", "reviewer", "--packages", "lamp, lantern", "--wait")

        assert "E: Unable to locate package lantern" in said
        assert (host.inspect(fleet.container(chat))["Id"], fleet.answers(chat)) == (container, True)
    fleet.ctl("purge", "reviewer", "--confirm", "reviewer", "--wait")
    assert host.sh(f"docker images -q genie-packages:{chat.agent_id}") == ""


@pytest.mark.long
def test_by_hand_a_second_run_with_packages_and_a_script_changes_nothing(fleet, operator):
    operator.genie |= {"packages": ["jq"], "setup": "echo ran >>ran"}
    operator.succeed("deploy")
    ran = f"docker exec {operator.target.container} genie exec cat ran"
    assert fleet.mq1.sh(ran) == "ran"

    assert "changed=0" in operator.succeed("deploy").output
    operator.genie["setup"] = "echo again >>ran; exit 9"
    operator.succeed("deploy", "--check")
    assert fleet.mq1.sh(ran) == "ran"
    outcome = operator.play("deploy").outcome
    assert (outcome.result, outcome.cause, fleet.mq1.sh(ran)) == ("terminal", "setup", "ran\nagain")
