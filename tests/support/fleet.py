"""A control plane and two Marquees, as the end-to-end tests use them."""

import contextlib
import subprocess

import psutil

from fleet.genies.probes import Health, probe
from fleet.store import copies, marquees, overview
from jobs.actions import chats
from jobs.queue import queues
from lab.control_plane import GENIECTL
from lab.shell import LabError, wait_for
from tests.support.host import LIGHT, Host
from tests.support.records import PASSWORD, USER, add_agent, delete_records, do, fresh, runs_of, sql

# Probes keep their real timeouts, and locks their real heartbeats.
QUICK_TIMERS = {
    "tick_seconds": 0.5,
    "sweep_seconds": 1.5,
    "grace_seconds": 2,
    "alerts_seconds": 3,
    "upkeep_seconds": 3,
    "backoff_first_seconds": 2,
    "backoff_cap_seconds": 6,
    "drift_gather_seconds": 0.5,
    "reaper_seconds": 86400,
    "maintenance_seconds": 86400,
    "control_plane_backup_hours": 0,
    "download_allow": "127.0.0.1/32",
}


class Fleet:
    def __init__(self, lab, plane):
        self.lab = lab
        self.plane = plane
        self.ctl = plane.ctl
        self.model = lab.model
        self.hosts = {name: Host(machine) for name, machine in lab.marquees.items()}
        self.mq1, self.mq2 = self.hosts.values()

    def marquee(self, name="mq1"):
        return do(marquees.named, name)

    @contextlib.contextmanager
    def spare(self, bare=False):
        """One more host, for a test that spoils its own. It is no Marquee yet."""
        with self.lab.one_more("spare", bare) as machine:
            self.hosts["spare"] = Host(machine)
            try:
                yield self.hosts["spare"]
            finally:
                del self.hosts["spare"]
                for (marquee_id,) in sql("SELECT id FROM marquees WHERE name = 'spare'"):
                    do(marquees.remove, marquee_id)
                wait_for(self.is_idle, "the jobs to end")

    def rebuild(self, host):
        """Reinstall a host under its old name and address, and trust its new host key."""
        self.lab.reinstall(host.machine)
        Host.tiny_image.cache_clear()
        host.light_image()
        self.ctl("marquee", "set", host.name, "--host-key", host.machine.host_key, "--wait")
        query = "UPDATE pristine_marquees SET host_key = %s WHERE name = %s"
        sql(query, host.machine.host_key, host.name)

    def add_spare(self, *options):
        self.plane.add_marquee(self.hosts["spare"].machine, self.lab.ssh_key, *options)

    def genie(self, chat):
        return do(overview.get, chat.id)

    def container(self, chat):
        return self.genie(chat).target.container

    def host(self, chat):
        return self.hosts[self.genie(chat).marquee.name]

    def request_start(self, name="reviewer", on="mq1", image=LIGHT, **fields):
        agent = add_agent(name, image=image, **fields)
        return chats.start(USER, agent.id, self.marquee(on).id).chat

    def start(self, name="reviewer", **fields):
        return self.until(self.request_start(name, **fields), "running")

    def start_with_note(self, name="reviewer", **fields):
        chat = self.start(name, **fields)
        self.inside(chat, "echo precious >note")
        return chat

    def start_again(self, chat):
        return self.until(chats.start(USER, chat.agent_id, chat.marquee_id).chat, "running")

    def stop(self, chat):
        return self.until(chats.stop(USER, chat.id), "stopped")

    def inside(self, chat, script):
        command = f"docker exec -i {self.container(chat)} genie exec sh -e"
        return self.host(chat).sh(command, stdin=script)

    def answers(self, chat):
        return probe(self.genie(chat).endpoint).health == Health.HEALTHY

    def until(self, chat, status, seconds=90):
        """The chat has that status, and no work is owed."""
        return self.when(chat, lambda now: now.status == status and not now.has_work, seconds)

    def when(self, chat, condition, seconds=90):
        try:
            return wait_for(lambda: condition(now := fresh(chat)) and now, "the chat", seconds)
        except LabError:
            now = fresh(chat)
            history = [(run.playbook, run.result, run.reason) for run in runs_of(chat)]
            raise AssertionError(f"Still {now.status}: {now.summary}\n{history}") from None

    def finish(self, copy, seconds=120):
        def ended():
            return (now := do(copies.get, copy.id)).state != "owed" and now

        return wait_for(ended, f"the {copy.kind}", seconds)

    def first_result(self, chat):
        finished = lambda: [run for run in runs_of(chat) if run.finished_at]  # noqa: E731
        return wait_for(finished, "a run to end")[0]

    def sweeps(self, count):
        """Wait until that many whole sweeps have run."""
        query = "SELECT finished_at FROM duties WHERE name = 'sweep'"
        for _ in range(count + 1):
            last = sql(query)
            wait_for(lambda last=last: sql(query) != last, "a sweep")

    def run(self, *arguments, stdin="", env=None):
        options = {"env": env or self.plane.environment, "input": stdin, "capture_output": True}
        return subprocess.run([GENIECTL, *arguments], text=True, **options)

    def refused(self, *arguments, stdin=""):
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode, done.stdout
        assert "Traceback" not in done.stderr
        return done.stderr

    def log_in(self, page, name="admin"):
        page.goto(f"{self.plane.url}/login")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(self.plane.password if name == "admin" else PASSWORD)
        page.get_by_role("button", name="Log in").click()
        return page

    def parts(self):
        return psutil.Process(self.plane.process.pid).children()

    def playbook_processes(self):
        """Every Ansible, ssh and rsync of a job, wherever it hangs in the process tree."""
        found = []
        for process in psutil.process_iter(["cmdline", "cwd"]):
            # A run of the warm Ansible has its supervisor's command line.
            command = " ".join([*(process.info["cmdline"] or ()), process.info["cwd"] or ""])
            if f"{self.plane.environment['TMPDIR']}/genie-run-" in command:
                found.append(process)
        return found

    @contextlib.contextmanager
    def with_settings(self, **settings):
        """Restart the control plane with other settings. None means the default."""
        before = dict(self.plane.environment)
        self.plane.configure(**{name: "" if to is None else to for name, to in settings.items()})
        self.restart()
        try:
            yield
        finally:
            self.plane.environment = before
            self.restart()

    def restart(self):
        self.plane.stop()
        self.plane.start()

    def is_idle(self):
        keys = [key.decode() for key in queues.redis().keys("genie:heartbeat:*")]
        return not [key for key in keys if ":duty:" not in key]

    def reset(self):
        sql("DELETE FROM copies")
        sql("""UPDATE chats SET wanted = 'stop', status = 'stopped', generation = generation + 1,
                   applied_generation = generation + 1""")
        wait_for(self.is_idle, "the jobs to end")
        do(delete_records)
        for host in self.hosts.values():
            host.wipe()
        for key in queues.redis().keys("genie:rest:*") + queues.redis().keys("genie:link*"):
            queues.redis().delete(key)
        self.model.requests.clear()
        self.model.release.clear()
