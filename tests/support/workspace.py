"""Shorthand for working in a Genie as a developer does."""

import contextlib
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from lab import npm
from lab.control_plane import GENIECTL
from lab.marquee import CLEAN_ENV, enter
from lab.shell import wait_for

PAGE = '<script type="module" src="/main.js"></script>'
MODULE = "document.body.textContent = '{}'; import.meta.hot.accept()"


class Laptop:
    """A machine that has geniectl and a token, and nothing of the control plane's."""

    def __init__(self, fleet, folder, user="admin"):
        self.name = f"laptop-{user}"
        token = fleet.ctl("token", "add", self.name, "--user", user)
        self.folder = folder
        self.environment = {
            **{"GENIE_PANEL_URL": fleet.plane.url, "GENIE_TOKEN": token, "HOME": str(folder)},
            **{
                "PATH": f"{Path(GENIECTL).parent}:/usr/bin:/bin",
                "TERM": "xterm-kitty",
                "LANG": "C.UTF-8",
            },
        }

    def run(self, *command, stdin=b""):
        options = {"env": self.environment, "cwd": self.folder, "timeout": 600}
        return subprocess.run(command, input=stdin, capture_output=True, **options)

    def succeed(self, *command, stdin=b""):
        done = self.run(*command, stdin=stdin)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    @contextlib.contextmanager
    def started(self, *command, **options):
        with subprocess.Popen(command, env=self.environment, cwd=self.folder, **options) as process:
            try:
                yield process
            finally:
                process.kill()


def in_the_background(fleet, chat, command, port):
    fleet.inside(chat, f"setsid --fork {command} >/tmp/{port}.log 2>&1 </dev/null")
    is_up = f"curl -so /dev/null localhost:{port} && echo yes || true"
    wait_for(lambda: fleet.inside(chat, is_up), f"port {port}")


def screen(fleet, chat, session="cli"):
    return fleet.inside(chat, f"tmux -L genie capture-pane -p -J -t {session} || true")


def start_vite(fleet, chat):
    docker = ("docker", "exec", "-i", fleet.container(chat), "genie", "exec", "tar", "-x")
    with npm.vite().open("rb") as file:
        command = [*enter(fleet.host(chat).machine.init_pid), *docker]
        subprocess.run(command, stdin=file, env=CLEAN_ENV, check=True)
    fleet.inside(
        chat, f"cd app; echo '{PAGE}' >index.html; echo \"{MODULE.format('First')}\" >main.js"
    )
    in_the_background(fleet, chat, "sh -c 'cd app; npx vite'", 5173)


def open_preview(page, port):
    """From the panel's page of the Genie."""
    frame = page.frame_locator("iframe")
    frame.get_by_role("tab", name="Previews").click()
    with page.context.expect_page() as opened:
        frame.get_by_role("button", name=f"Open port {port}").click()
    return opened.value


def check_that_it_hot_reloads(fleet, chat, preview):
    expect(preview.locator("body")).to_have_text("First")
    preview.evaluate("window.isTheSamePage = true")

    def shows_an_edit():
        """An edit is lost on a page whose socket is still opening."""
        fleet.inside(
            chat, f'echo "{MODULE.format("Second")} // $(date +%N)" >app/main.js; sleep 0.3'
        )
        return preview.locator("body").text_content() == "Second"

    wait_for(shows_an_edit, "the hot reload")
    assert preview.evaluate("window.isTheSamePage")


def check_that_it_is_apart(fleet, chat, page, preview, stranger):
    """The page is signed in to the panel and the Genie, and the stranger to nothing."""
    genie = fleet.genie(chat).target.url
    with page.context.expect_page() as own_tab:
        page.get_by_role("button", name="Open in its own tab").click()
    expect(own_tab.value.locator(".xterm")).to_be_visible()
    targets = [f"{genie}/", f"{genie}/api/files", f"{fleet.plane.url}/genies/{chat.id}"]
    tries = """async ([targets, genie]) => {
        const read = (url) =>
            fetch(url, {credentials: 'include'}).then((r) => r.status, () => 'closed');
        const socket = new WebSocket(`${genie.replace('https', 'wss')}/api/terminal`, ['genie']);
        const opened = new Promise((say) => {
            socket.onopen = () => say('open');
            socket.onerror = () => say('closed');
        });
        const isTheGenie = (await (await fetch('/api/health')).text()).includes('"ok"');
        return Promise.all([...targets.map(read), opened, document.cookie, isTheGenie]);
    }"""
    assert preview.evaluate(tries, [targets, genie]) == [*["closed"] * 4, "", False]
    assert stranger.goto(preview.url).status == 401
    expect(stranger.locator("body")).to_contain_text("This preview needs a login.")
