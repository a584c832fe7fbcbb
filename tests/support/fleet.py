"""A control plane and two Marquees, as the end-to-end tests use them."""

import contextlib
import re

import psutil

from fleet.genies.probes import Health, probe
from fleet.store import copies, marquees, overview, tasks, transcripts
from fleet.tasks.states import STATES
from jobs.actions import chats
from jobs.playguard.duties import DUTIES
from jobs.queue import queues, redis_keys
from jobs.work.backups import store_of
from lab.shell import LabError, wait_for
from tests.support import geniectl, repositories
from tests.support.configuring import configured
from tests.support.host import LIGHT, STATE, Host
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
    "ssh_pace_seconds": 3,
    "reaper_seconds": 86400,
    "maintenance_seconds": 86400,
    "control_plane_backup_hours": 0,
    "download_allow": "127.0.0.1/32",
}


class Fleet:
    def __init__(self, lab, plane):
        self.lab = lab
        self.plane = plane
        self._shared = None
        self.model = lab.model
        self.hosts = {name: Host(machine) for name, machine in lab.marquees.items()}
        self.mq1, self.mq2 = self.hosts.values()

    def marquee(self, name="mq1"):
        return do(marquees.named, name)

    @contextlib.contextmanager
    def spare(self, kind="plain"):
        """One more host, for a test that spoils its own. It is no Marquee yet."""
        with self.lab.one_more("spare", kind) as machine:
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
        self.host(chat).sh(
            f"docker exec {self.container(chat)} sh -c 'echo precious >/data/workspace/note'"
        )
        return chat

    def start_again(self, chat):
        return self.until(chats.start(USER, chat.agent_id, chat.marquee_id).chat, "running")

    def restarted(self, chat):
        return self.until(chats.restart(USER, chat.id), "running")

    def stop(self, chat):
        return self.until(chats.stop(USER, chat.id), "stopped")

    def inside(self, chat, script):
        command = f"docker exec -i {self.container(chat)} genie exec sh -e"
        return self.host(chat).sh(command, stdin=script)

    def answers(self, chat):
        return probe(self.genie(chat).endpoint).health == Health.HEALTHY

    def until(self, chat, status, seconds=120, guarded=False):
        """Wait until the chat has that status, and no work is owed."""
        return self.when(
            chat, lambda now: now.status == status and not now.has_work, seconds, guarded
        )

    def when(self, chat, condition, seconds=120, guarded=False):
        """Wait until the condition holds. With `guarded`, Playguard works meanwhile."""
        wait = self.guard if guarded else wait_for
        try:
            return wait(lambda: condition(now := fresh(chat)) and now, "the chat", seconds)
        except LabError:
            now = fresh(chat)
            history = [(run.playbook, run.result, run.reason) for run in runs_of(chat)]
            raise AssertionError(f"Still {now.status}: {now.summary}\n{history}") from None

    def finish(self, copy, seconds=120):
        def ended():
            return (now := do(copies.get, copy.id)).state != "owed" and now

        return wait_for(ended, f"the {copy.kind}", seconds)

    def tasks(self):
        return do(tasks.search, STATES, None, None, 0, 1000)

    def task_reaches(self, task, *states, seconds=180):
        def arrived():
            now = do(tasks.get, task.id)
            assert now.is_open or now.state in states, f"{now.state}: {now.detail}"
            return now.state in states and now

        try:
            return wait_for(arrived, f"the task to be {states}", seconds)
        except (LabError, AssertionError):
            print(do(tasks.get, task.id), *do(transcripts.before, task.id, 2**62, 9999), sep="\n")
            raise

    def first_result(self, chat):
        finished = lambda: [run for run in runs_of(chat) if run.finished_at]  # noqa: E731
        return wait_for(finished, "a run to end")[0]

    def set_timers(self, running):
        """Let the schedule run Playguard's duties, or hold them back as not due for a year."""
        query = "UPDATE duties SET began_at = now() + %s * interval '1 year', finished_at = now()"
        sql(query, 0 if running else 1)

    def sweeps(self, count=1):
        """Call Playguard's frequent duties that many times, and let each look at a host end."""
        for _ in range(count):
            for name in ("sweep", "upkeep", "alerts"):
                DUTIES[name]()
            wait_for(lambda: not self._jobs("look:*"), "the looks to end", 120)

    def guard(self, check, what, seconds=120):
        """Call Playguard's duties until the check gives something, and return that."""

        def checked_or_swept():
            if not (found := check()):
                self.sweeps()
            return found

        return wait_for(checked_or_swept, what, seconds)

    def quick_repository(self, chat):
        folder = self.plane.home / "backups" / str(chat.agent_id)
        repositories.create(folder, do(store_of).password)

    def run(self, *arguments, stdin=""):
        return geniectl.run(self.plane, *arguments, stdin=stdin)

    def ctl(self, *arguments, stdin=""):
        return geniectl.succeed(self.plane, *arguments, stdin=stdin)

    @contextlib.contextmanager
    def lending(self, host):
        """Afterwards the host serves our certificate again, whoever set it up meanwhile."""
        file = f"{STATE}/edge/dynamic/{host.machine.root_domain}.yml"
        host.sh(f"cp -p {file} /root/lent")
        try:
            yield host
        finally:
            host.sh(f"cp -p /root/lent {STATE}/edge/draft; mv {STATE}/edge/draft {file}")

    @contextlib.contextmanager
    def allowing(self, *addresses, options=()):
        """Give mq1 these private addresses and no others, with more settings, for the block."""
        before = self.marquee()
        self.ctl(
            "marquee", "set", "mq1", "--private-allow", ",".join(addresses), *options, "--wait"
        )
        try:
            yield
        finally:
            undone = ("--firewall", "--panel-upstream", before.panel_upstream)
            allowed = ("--private-allow", ",".join(before.private_allow))
            self.ctl("marquee", "set", "mq1", *allowed, *undone, "--wait")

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
        psutil.process_iter.cache_clear()  # or a reused id would stand for a process that is gone
        for process in psutil.process_iter(["cmdline", "cwd"]):
            # A run of the warm Ansible has its supervisor's command line.
            command = " ".join([*(process.info["cmdline"] or ()), process.info["cwd"] or ""])
            is_shared = "[mux]" in command  # a run may have opened the connection anew
            if f"{self.plane.environment['TMPDIR']}/genie-run-" in command and not is_shared:
                found.append(process)
        return found

    @contextlib.contextmanager
    def with_settings(self, **settings):
        """Restart the control plane with other settings, and use them in this process too."""
        before = dict(self.plane.environment)
        self.plane.configure(**settings)
        self.restart()
        try:
            with configured(**settings):
                yield
        finally:
            self.plane.environment = before
            self.restart()

    def restart(self):
        self.plane.stop()
        self.plane.start()

    def _jobs(self, work):
        patterns = (redis_keys.queued(work), redis_keys.heartbeat(work))
        with queues.redis().pipeline() as at_once:
            found = at_once.keys(patterns[0]).keys(patterns[1]).execute()
        # Duties never end on timers, and a login's job takes no lock that would clear its key.
        return [key for keys in found for key in keys if not re.search(b":(duty|login):", key)]

    def is_idle(self):
        return not self._jobs("*")

    def prepare(self, sharing):
        """Undo the last test. With `sharing`, its Genie stays if the test left all as it was."""
        for key in (redis_keys.last_look, redis_keys.reachability, redis_keys.reachability_scout):
            for each in queues.redis().keys(key("*")):
                queues.redis().delete(each)
        queues.redis().delete(redis_keys.TIMEOUTS, redis_keys.SILENCES)
        for host in self.hosts.values():
            host.forget_penalties()
        self.model.requests.clear()
        self.model.answered.clear()
        self.model.release.clear()
        if sharing and self._shared and self._shared_is_intact():
            return
        self._shared = None
        sql("DELETE FROM copies; DELETE FROM leftovers")
        sql("""UPDATE chats SET wanted = 'stop', status = 'stopped', generation = generation + 1,
                   applied_generation = generation + 1, asleep = false""")
        wait_for(self.is_idle, "the jobs to end")
        do(delete_records)
        sql("""UPDATE pristine_marquees AS old SET journal_cursor = now.journal_cursor
               FROM marquees AS now WHERE now.id = old.id;
               DELETE FROM marquees; INSERT INTO marquees TABLE pristine_marquees""")
        for host in self.hosts.values():
            host.wipe()

    def shared_genie(self):
        if not self._shared:
            chat = self.start_with_note()
            self._shared = chat, self._surroundings()
        wait_for(self.is_idle, "the jobs to end")
        sql("DELETE FROM events; DELETE FROM runs; DELETE FROM incidents")
        sql("UPDATE chats SET attempts = 0, opened_at = NULL")
        return fresh(self._shared[0])

    def _shared_is_intact(self):
        chat, surroundings = self._shared
        if self._surroundings() != surroundings:
            return False
        now = fresh(chat)
        is_well = now.status == "running" and now.settled and not now.summary
        return is_well and self.answers(chat) and self.mq1.stored(chat.agent_id) == "precious"

    def _surroundings(self):
        """Everything that a test which shares the Genie counts on, apart from its health."""
        rows = (
            *("TABLE agents", "TABLE skills", "TABLE mounted_files", "TABLE copies"),
            "SELECT id FROM tasks",
            *("SELECT id FROM chats", "SELECT name FROM users"),
            """SELECT name, status, funded, infra_state, setup, probe_address, root_docker, tls,
                      silent_since, docker_problem FROM marquees ORDER BY name""",
        )
        on_hosts = [(host.containers(), host.volumes()) for host in self.hosts.values()]
        return [sql(query) for query in rows], on_hosts
