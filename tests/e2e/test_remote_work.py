"""geniectl on a machine that has only a token."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import termios

import psutil
import pytest

from jobs.actions.people import sharing
from lab.shell import wait_for
from tests.support.records import USER, add_user, sql
from tests.support.workspace import Laptop, in_the_background


@pytest.fixture
def laptop(fleet, tmp_path):
    return Laptop(fleet, tmp_path)


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.seen = descriptor, process, ""

    def type(self, keys, then):
        def has_appeared():
            while select.select([self.descriptor], [], [], 0.1)[0]:
                self.seen += os.read(self.descriptor, 9999).decode()
            return then in self.seen

        self.seen = ""
        os.write(self.descriptor, keys.encode())
        try:
            wait_for(has_appeared, then)
        finally:
            print(self.seen)


@contextlib.contextmanager
def on_a_terminal(laptop, *command):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    try:
        with laptop.started(*command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            terminal = Terminal(ours, process)
            terminal.type("", then="genie@aladdin")
            yield terminal
    finally:
        os.close(ours)
        os.close(theirs)


def audited():
    return [
        kind for (kind,) in sql("SELECT kind FROM events WHERE actor LIKE '%%laptop%%' ORDER BY id")
    ]


def test_exec_a_shell_and_a_port(fleet, genie, laptop):
    script, data = 'cat; echo "$1" >&2; sleep 600 & exit 7', os.urandom(5_000_000)
    done = laptop.run(
        "geniectl", "exec", "reviewer", "--", "sh", "-c", script, "sh", "a 'b' $c", stdin=data
    )
    assert (done.returncode, done.stdout == data, done.stderr) == (7, True, b"a 'b' $c\n")

    with on_a_terminal(laptop, "geniectl", "shell", "reviewer") as shell:
        shell.type("stty size; echo $TERM $(cat note)\n", then="30 100\r\nxterm-256color precious")
        termios.tcsetwinsize(shell.descriptor, (20, 70))
        shell.process.send_signal(signal.SIGWINCH)
        shell.type("until stty size | grep 20; do sleep .1; done; cat\n", then="20 70")
        shell.type("\x03", then="genie@aladdin")
        shell.type("exit 5\n", then="exit")
        assert shell.process.wait(60) == 5
        assert termios.tcgetattr(shell.descriptor)[3] & termios.ECHO

    in_the_background(fleet, genie, "python3 -m http.server --bind 127.0.0.1 3000", 3000)
    forward = ("geniectl", "forward", "reviewer", "0:3000", "--json")
    with laptop.started(*forward, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        port = json.loads(b"".join(process.stdout.readline() for _ in range(4)))["local_port"]

        def fetch():
            with socket.create_connection(("127.0.0.1", port), 60) as connection:
                connection.sendall(b"GET /note HTTP/1.0\r\n\r\n")
                connection.shutdown(socket.SHUT_WR)
                return connection.makefile("rb").read()

        until_it_is_gone = "while curl -so /dev/null localhost:3000; do :; done"
        assert [fetch()[-9:] for _ in range(3)] == [b"precious\n"] * 3
        fleet.inside(
            genie,
            f"pkill -x sleep; pkill -f 'm http[.]server'; {until_it_is_gone}",
        )
        with contextlib.suppress(OSError):
            fetch()
        assert b"Nothing listens on port 3000" in process.stderr.readline()
    assert audited()[:3] == ["exec", "shell", "forward"]


def test_a_folder_is_copied_both_ways_and_ssh_and_rsync_work(fleet, genie, laptop):
    source = laptop.folder / "my app"
    (source / "-é/empty").mkdir(parents=True)
    (source / "-é/run\\n.sh").write_bytes(b"#!/bin/sh\r\n\xff")
    (source / "-é/run\\n.sh").chmod(0o755)
    (source / "link").symlink_to("/etc/passwd")

    def differences(copy):
        return laptop.succeed("rsync", "-rlpcni", "--delete", f"{source}/", f"{copy}/")

    laptop.succeed("geniectl", "cp", "my app", "reviewer:")
    assert "(100%)" in laptop.run("geniectl", "cp", "reviewer:my app", "back").stderr.decode()
    assert differences("back") == ""
    laptop.succeed("geniectl", "cp", "back/-é/run\\n.sh", "reviewer:~/renamed")
    assert fleet.inside(genie, "stat -c '%a %s' ~/renamed; rm ~/renamed") == "755 12"
    for arguments, cause in (
        (("reviewer:absent", "."), "absent: No such file"),
        (("my app", "reviewer:/usr"), "Permission denied"),
        (("my app", "reviewer:note"), "a folder cannot replace it"),
    ):
        done = laptop.run("geniectl", "cp", *arguments)
        assert (done.returncode, cause in done.stderr.decode()) == (1, True), done.stderr

    (laptop.folder / "config").write_text(laptop.succeed("geniectl", "ssh", "reviewer"))
    ssh = ("ssh", "-F", "config", "genie-reviewer")
    done = laptop.run(*ssh, "cat; pwd; git config user.name; exit 3", stdin=b"in\n")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"in\n/data/home\nGenie\n", b"")
    laptop.succeed(
        "rsync", "-a", "-e", "ssh -F config", "genie-reviewer:/data/workspace/my app/", "synced"
    )
    assert differences("synced") == ""
    laptop.succeed("scp", "-F", "config", "config", "genie-reviewer:/tmp/by-sftp")
    with on_a_terminal(laptop, *ssh) as shell:
        shell.type("rm -r 'my app' /tmp/by-sftp && tty\n", then="/dev/pts/")
    assert audited() == [*["copy-in", "copy-out"] * 2, *["copy-in"] * 2, *["ssh"] * 4]


@pytest.mark.parametrize("loss", ["unshared", pytest.param("revoked", marks=pytest.mark.long)])
def test_a_viewer_is_refused_and_losing_access_ends_an_open_shell(fleet, genie, tmp_path, loss):
    add_user("vic", "viewer")
    add_user("dana", "operator")
    sharing.share(USER, genie.agent_id, ["dana"])
    viewer, dana = Laptop(fleet, tmp_path, "vic"), Laptop(fleet, tmp_path, "dana")
    assert viewer.run("geniectl", "shell", "reviewer").returncode == 77

    with on_a_terminal(dana, "geniectl", "shell", "reviewer") as shell:
        if loss == "unshared":
            sharing.share(USER, genie.agent_id, [])
        else:
            [(token,)] = sql("SELECT id FROM api_tokens WHERE name = %s", dana.name)
            fleet.ctl("token", "revoke", token)
        shell.type("", then="ended early")
        assert shell.process.wait(60) == 1
    assert dana.run("geniectl", "exec", "reviewer", "id").returncode == 77


@pytest.mark.long
def test_a_gigabyte_goes_both_ways_in_flat_memory_and_shows_progress(fleet, genie, laptop):
    with (laptop.folder / "big").open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(1000))
    peak = "awk '/VmHWM/ { print int($2 / 1024) }' /proc/$(pgrep -oP 1)/status"
    before = int(fleet.inside(genie, peak))

    for arguments in (("big", "reviewer:"), ("reviewer:big", "back")):
        with laptop.started("geniectl", "cp", *arguments, stderr=subprocess.PIPE) as process:
            sizes = []
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    sizes.append(psutil.Process(process.pid).memory_info().rss >> 20)
                select.select([], [], [], 0.1)
            lines = process.stderr.read().decode().splitlines()
        print(f"{arguments}: at most {max(sizes)} MB in {len(sizes) / 10} s", lines)
        assert (process.returncode, lines[-1]) == (0, "1,000.0 of 1,000.0 MB (100%)")
        assert (len(lines) > 1, max(sizes) < 200) == (True, True)

    grown = int(fleet.inside(genie, f"rm big; {peak}")) - before
    print(f"The runtime grew by {grown} MB")
    assert grown < 30
    laptop.succeed("cmp", "big", "back")
    for name in ("big", "back"):
        (laptop.folder / name).unlink()
