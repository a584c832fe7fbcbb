"""What the released code stored and started is still there after the manual's upgrade."""

import json
import secrets
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from fleet import assets
from fleet.agents.providers import PROVIDERS
from fleet.genies.probes import Endpoint, Health, probe
from fleet.support import web
from lab.cache import cached
from lab.control_plane import GENIECTL, server_options
from lab.images import TRAEFIK_IMAGE
from lab.services.model import PREFIX
from lab.shell import run, wait_for
from tests.support import asking, geniectl, repositories, searching, warm_geniectl
from tests.support.by_hand import Operator
from tests.support.geniectl import OtherPlane
from tests.support.host import LIGHT
from tests.support.records import API_KEY, PASSWORD, edit_agent

# Format version 1.
RELEASED = "b840c2b"
UV = Path(sys.executable).with_name("uv")
PYTHON = Path(sys.executable).resolve()
IMAGE = "genie-released:test"


def install_the_release(folder):
    """Install it from git, with the dependencies that it pinned."""
    source, environment = folder / "source", folder / "environment"
    source.mkdir()
    run("git", "-C", assets.ROOT, "archive", f"--output={folder}/source.tar", RELEASED)
    run("tar", "-C", source, "-xf", folder / "source.tar")
    run(UV, "venv", "--relocatable", "--python", PYTHON, environment)
    pinned = ("--constraint", source / "requirements.txt", "--compile-bytecode")
    run(UV, "pip", "install", "--python", environment, *pinned, source)


def give_the_released_runtime(host, source, base=LIGHT):
    packed = run("sh", "-c", 'tar -C "$0" -c runtime | base64', source)
    host.sh(
        f"""docker run --name draft --user 0 {base} rm -r /opt/genie/runtime
            base64 -d | docker cp - draft:/opt/genie
            docker commit --change 'USER genie' --change 'CMD ["genie", "serve"]' \
                --change 'ENV GENIE_PORT=' --change 'WORKDIR /data/workspace' \
                --change 'LABEL genie-fleet.gateway=none' draft {IMAGE} && docker rm draft""",
        stdin=packed,
    )


def test_everything_of_the_release_opens_answers_and_restores_after_the_upgrade(fleet, tmp_path):
    release = cached("release", [RELEASED, str(PYTHON)], install_the_release)
    source, released = release / "source", str(release / "environment/bin/geniectl")
    plane = OtherPlane(fleet.lab.folder / "upgraded", {"tick_seconds": 0.5}, geniectl=released)

    def ctl(*arguments, **options):
        return json.loads(plane.ctl(*arguments, "--json", **options))

    def me(token):
        headers = {"Authorization": f"Bearer {token}"}
        with web.request("GET", f"{plane.url}/api/me", timeout=(30, 30), headers=headers) as reply:
            return reply.status_code

    warm = warm_geniectl.started(release / "environment/bin/python")
    with fleet.spare() as host, warm as plane.run_warm, plane:
        host.light_image()
        host.sh(f"docker tag {TRAEFIK_IMAGE} traefik:v3.7.1")
        give_the_released_runtime(host, source)
        plane.ctl(
            "marquee", "add", "spare", *server_options(host.machine, fleet.lab.ssh_key), "--wait"
        )
        plane.ctl("vault", "set", "key", stdin=API_KEY)
        plane.ctl("user", "add", "dana", stdin=PASSWORD)
        backup_password = plane.ctl("control-plane", "backup-password")
        for name in ("running", "stopped"):
            options = ("--provider", "claude-code", "--image", IMAGE, "--link", "api_key=key")
            agent = ctl("agent", "add", name, *options, "--backups-kept", "1")
            repositories.create(plane.home / "backups" / agent["id"], backup_password)
            plane.ctl("start", name, "--wait")
            plane.ctl("exec", name, "--", "sh", "-c", f"echo {name} >note")
        old = {n: ctl("backup", n, "--wait")["snapshots"][0] for n in ("running", "stopped")}
        plane.ctl("stop", "stopped", "--wait")
        plane.ctl("marquee", "set", "spare", "--name", "renamed")
        token = plane.ctl("token", "add", "ci")
        remote = {"GENIE_PANEL_URL": plane.url, "GENIE_TOKEN": token}
        child = run(released, "token", "add", "child", env=remote).strip()
        operator = Operator(fleet, tmp_path, host.machine, plane.ctl("ca"))
        operator.genie["image"] = IMAGE
        operator.succeed("deploy", geniectl=released)
        [url] = [each["url"] for each in ctl("ls") if each["agent"] == "running"]
        endpoints = [Endpoint(url, host.machine.address, operator.ca), operator.endpoint]
        containers = host.sh("docker ps --quiet --filter label=genie-fleet.chat")
        config, password = plane.ctl("export"), plane.ctl("password", "running")

        def all_answer():
            return all(probe(each).health == Health.HEALTHY for each in endpoints)

        # The manual's steps.
        wait_for(all_answer, "the released Traefik to see that the backup is over")
        plane.ctl("control-plane", "backup", "--wait")
        plane.stop()
        assert all_answer()
        plane.geniectl = GENIECTL
        plane.start()
        wait_for(lambda: ctl("marquee", "ls")[0]["setup"] == "ready", "the setup")

        assert all_answer()
        assert "docker.sock" not in str(host.inspect("genie-traefik")["Mounts"])
        assert host.sh("docker ps --quiet --filter label=genie-fleet.chat") == containers
        assert [run_["playbook"] for run_ in ctl("runs", "running")] == ["backup", "deploy"]
        people = "users:\n  admin:\n    role: admin\n  dana:\n    role: operator\n"
        assert plane.ctl("export") == people + config
        assert plane.ctl("password", "running") == password
        assert (me(token), me(child), "dana" in plane.ctl("user", "ls")) == (200, 200, True)
        plane.ctl("marquee", "images", "renamed", "claude-code", "--wait")

        assert host.inspect("genie-traefik")["Config"]["Image"] == TRAEFIK_IMAGE
        assert ctl("usage", "running")[0]["memory_mb"] > 10

        # What is new holds for what is old.
        assert "image is from before tasks" in geniectl.run(plane, "ask", "running", "Hi").stderr
        assert (
            "needs a newer runtime image"
            in geniectl.run(plane, "cp", "running:note", tmp_path).stderr
        )
        plane.ctl("agent", "set", "stopped", "--directory", "web")
        plane.ctl("token", "revoke", ctl("token", "ls")[0]["id"])
        assert me(child) == 401
        assert "needs a newer runtime image" in plane.ctl("start", "stopped", "--wait")
        assert plane.ctl("exec", "stopped", "--", "cat", "note") == "stopped"
        [new] = ctl("backup", "running", "--wait")["snapshots"]
        assert [each["id"] for each in ctl("backups", "running")] == [new]
        plane.ctl("stop", "stopped", "--wait")
        host.sh(f"docker rm --force {operator.target.container}; docker volume prune -af")
        assert "data volume is gone" in geniectl.run(plane, "start", "stopped", "--wait").stderr
        assert operator.play("deploy").outcome.cause == "data-missing"
        plane.ctl("restore", "stopped", "--on", "renamed", "--snapshot", old["stopped"], "--wait")
        plane.ctl("start", "stopped", "--wait")
        assert plane.ctl("exec", "stopped", "--", "cat", "note") == "stopped"
        assert all(each["kind"] != "terminal-error" for each in ctl("incidents"))

    # The control plane's own backup from before the upgrade opens too.
    restored = OtherPlane(fleet.lab.folder / "from-before", {})
    restored.configure(backup_repository=plane.home / "backups")
    restored.home.mkdir(mode=0o711)
    (restored.home / "keys").write_text((plane.home / "keys").read_text())
    assert "Restored the snapshot" in restored.ctl("control-plane", "restore")


@pytest.mark.long
def test_a_genie_on_the_released_runtime_keeps_its_terminal_and_then_its_conversation(fleet, page):
    release = cached("release", [RELEASED, str(PYTHON)], install_the_release)
    give_the_released_runtime(fleet.mq1, release / "source", PROVIDERS["claude-code"].image)
    gitea, key = fleet.lab.gitea, f"sk-{secrets.token_hex(20)}"
    git = {"git_url": gitea.new_repository("old"), "git_token": gitea.token}
    rows = page.frame_locator("iframe").locator(".xterm-rows")
    with fleet.allowing(fleet.lab.gateway):  # as an upgrade would have
        chat = fleet.start(image=IMAGE, api_key=key, **git)
        page.goto(f"{fleet.plane.url}/genies/{chat.id}")
        expect(rows).to_contain_text("for shortcuts")
        page.keyboard.type("Remember the tide")
        expect(rows).to_contain_text("Remember the tide")
        page.keyboard.press("Enter")
        expect(rows).to_contain_text(f"{PREFIX} Remember the tide")
    endpoint, parts = fleet.genie(chat).endpoint, [key[3:15], key[-12:], gitea.token[-12:]]
    held = fleet.inside(chat, "cat /genie/fibe.yml")
    assert all(part in held for part in parts)

    edit_agent(chat, fields={"image": ""})
    fleet.until(chat, "running")

    page.reload()
    expect(page.frame_locator("iframe").get_by_role("tab", name="Shell")).to_be_visible()
    expect(rows).to_contain_text(f"{PREFIX} Remember the tide")
    assert fleet.inside(chat, "pwd; ls").split() == ["/data/workspace", "old"]
    asking.ask(endpoint, chat.password, "And now?")
    assert "Remember the tide" in fleet.model.asked("And now?").text
    assert not any(searching.found_in(fleet, chat, parts).values())
