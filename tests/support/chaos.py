"""Random user actions and faults against the lab, and what must hold afterwards."""

import contextlib
import random
import time
from dataclasses import dataclass, field

import psutil

from fleet.backups import restic
from fleet.deploy.genie_file import volume_names
from fleet.errors import FleetError
from fleet.store import chats as stored
from fleet.store import copies as stored_copies
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from fleet.store.db import transaction
from fleet.tasks.states import OPEN
from jobs.actions import availability, backups, chats
from jobs.queue import queues
from jobs.work import backups as backup_work
from lab.shell import LabError, wait_for
from tests.support.chaos_routines import ChaosRoutines
from tests.support.chaos_tasks import ChaosTasks
from tests.support.records import USER, do, edit_agent, fresh, kinds, sql

GENIES = 6
SLEEPERS = 2  # so many may sleep all along, and the others at times
PATIENCE_SECONDS = 300


@dataclass
class Expected:
    """What one Genie's user believes."""

    name: str
    chat: Chat
    running: bool = True
    has_volumes: bool | None = True  # None: a start was cut short, so either is right
    may_sleep: bool = False
    edition: str = "0"
    files: set[str] = field(default_factory=set)
    move: Copy | None = None
    left_behind: Chat | None = None  # on the other Marquee, where it must never run
    # For each backup that was asked for, the files that it must hold.
    backups: list[tuple[Copy, set[str]]] = field(default_factory=list)


class Chaos:
    def __init__(self, fleet, seed):
        self.fleet = fleet
        self.random = random.Random(seed)
        self.step = 0
        self.signalled_gone = set()
        self.losses = 0
        self.purged_volumes = set()
        self.last_good = {}  # for each volume, its Agent and when its newest backup was taken
        self.tasks = ChaosTasks(fleet)
        started = [
            fleet.request_start(
                f"g{n}",
                on=f"mq{n % 2 + 1}",
                env={"EDITION": "0"},
                backups_kept=1,
                approval="unattended",
            )
            for n in range(GENIES)
        ]
        self.genies = [Expected(f"g{n}", fleet.until(c, "running")) for n, c in enumerate(started)]
        self.write_files()

    def run(self, actions):
        with self.tasks.counting():
            self.routines = ChaosRoutines(self.tasks, [genie.chat for genie in self.genies])
            self._deal(actions)

    def _deal(self, actions):
        users = [self.start, self.start, self.stop, self.restart, self.edit, self.purge]
        users += [self.hand_over] * 3 + [self.let_it_sleep, self.ring, self.ring]
        copies = [self.back_up, self.back_up, self.move, self.move]
        faults = [
            *(self.kill_container, self.remove_container, self.pause_container),
            *(self.recreate_traefik, self.stop_traefik, self.restart_docker, self.reboot),
            *(self.cut_off, self.kill_workers, self.flush_redis, self.restart_postgres),
            *(self.signal_host_gone, self.prune_volumes, self.rebuild_host, self.break_repository),
        ]
        deck, cards = [], users + users + copies + faults
        for self.step in range(1, actions + 1):
            # Dealt from a shuffled deck, so that even a short run sees many kinds.
            deck = deck or self.random.sample(cards, len(cards))
            action = deck.pop()
            self.settle_moves(wait=False)
            for each in self.genies[:SLEEPERS]:
                self.let_it_sleep(each)
            # What is asked of a Genie in the middle of a move has tests of its own.
            still = [each for each in self.genies if not each.move] or self.genies
            genie = self.random.choice(still if action in users + copies else self.genies)
            self.settle_moves(wait=bool(genie.move) and action in users + copies)
            if action in faults or action in (self.restart, self.stop, self.move):
                self.tasks.hand_over(genie.chat, self.random.randrange(12))  # for it to hit
                time.sleep(self.random.uniform(0, 5))
                self.ring(self.random.choice(self.genies))
            print(f"{self.step:3} {action.__name__} {genie.name}", flush=True)
            action(genie)
            time.sleep(self.random.uniform(0, 3))
            self.write_files()
            self.note_backups()
            if self.step % 10 == 0 or self.step == actions:
                self.check()

    def write_files(self):
        for genie in self.genies:
            # Not before a purge is done, which may still take this file with it.
            if fresh(genie.chat).wanted != "purge" and not genie.move:
                with contextlib.suppress(LabError):
                    self.fleet.inside(
                        genie.chat, f"echo {self.step} >f{self.step}; sync f{self.step}"
                    )
                    genie.files.add(str(self.step))
                    genie.has_volumes = True

    # What users do

    def start(self, genie):
        self._run(genie, lambda: chats.start(USER, genie.chat.agent_id, genie.chat.marquee_id))

    def restart(self, genie):
        self._run(genie, lambda: chats.restart(USER, genie.chat.id))

    def _run(self, genie, request):
        try:
            request()
        except FleetError as refusal:
            assert "purge" in str(refusal)
        else:
            genie.running, genie.has_volumes = True, genie.has_volumes or None

    def stop(self, genie):
        chats.stop(USER, genie.chat.id)
        genie.running = False

    def purge(self, genie):
        with contextlib.suppress(FleetError):  # a backup of it is under way
            self.purged_volumes.add(chats.purge(USER, genie.chat.id, genie.name).volume)
            genie.running, genie.has_volumes, genie.files, genie.backups = False, False, set(), []
            self.tasks.note_purge(genie.chat)

    def hand_over(self, genie):
        self.tasks.hand_over(genie.chat, self.random.randrange(12))

    def ring(self, genie):
        self.routines.ring(genie.chat)

    def let_it_sleep(self, genie):
        """Until the next check, it falls asleep whenever it has been idle for a moment."""
        edit_agent(genie.chat, fields={"sleep_after_minutes": 0.02})
        genie.may_sleep = True

    def edit(self, genie):
        genie.edition = str(self.step)
        edit_agent(genie.chat, env={"EDITION": genie.edition})

    def back_up(self, genie):
        with contextlib.suppress(FleetError):  # one is under way, or a purge is
            genie.backups.append((backups.back_up(USER, genie.chat.id), set(genie.files)))

    def move(self, genie):
        [other] = [
            m.id for m in map(self.fleet.marquee, self.fleet.hosts) if m.id != genie.chat.marquee_id
        ]
        with contextlib.suppress(FleetError):
            if genie.left_behind:
                purging = chats.purge(USER, genie.left_behind.id, genie.name)
                self.purged_volumes.add(purging.volume)
                self.fleet.until(purging, "stopped", PATIENCE_SECONDS)
            genie.move = backups.move(USER, genie.chat.id, other)

    def settle_moves(self, wait):
        for genie in (each for each in self.genies if each.move):

            def ended(genie=genie):
                return (now := do(stored_copies.get, genie.move.id)).state != "owed" and now

            if move := wait_for(ended, "the move", PATIENCE_SECONDS) if wait else ended():
                print(f"    the move of {genie.name}: {move.state} {move.detail}", flush=True)
                genie.move, genie.left_behind = None, do(stored.get, move.target_id)
                if move.state == "done":
                    genie.chat, genie.left_behind = genie.left_behind, genie.chat
                    genie.running = genie.has_volumes = True
                    genie.backups = [(move, set(genie.files))]

    # What goes wrong

    def _docker(self, genie, command):
        self.fleet.host(genie.chat).sh(f"docker {command} || true")

    def kill_container(self, genie):
        self._docker(genie, f"kill {self.fleet.container(genie.chat)}")

    def remove_container(self, genie):
        self._docker(genie, f"rm --force {self.fleet.container(genie.chat)}")

    def pause_container(self, genie):
        self._docker(genie, f"pause {self.fleet.container(genie.chat)}")

    def stop_traefik(self, genie):
        self._docker(genie, "stop genie-traefik")

    def recreate_traefik(self, genie):
        with contextlib.suppress(LabError):  # a repair may be doing the same
            self.fleet.host(genie.chat).recreate_traefik()

    def restart_docker(self, genie):
        with self.fleet.host(genie.chat).without_docker():
            time.sleep(self.random.uniform(0, 4))

    def reboot(self, genie):
        machine = self.fleet.host(genie.chat).machine
        machine.power_off()
        machine.boot(self.fleet.lab.public_key)

    def cut_off(self, genie):
        with self.fleet.host(genie.chat).cut_off():
            time.sleep(self.random.uniform(3, 12))

    def kill_workers(self, _):
        for part in self.fleet.parts():
            with contextlib.suppress(psutil.NoSuchProcess):
                if part.name() not in ("postgres", "redis-server"):
                    for process in [part, *part.children()]:
                        process.kill()

    def flush_redis(self, _):
        queues.redis().flushall()

    def restart_postgres(self, _):
        [postgres] = [part for part in self.fleet.parts() if part.name() == "postgres"]
        postgres.send_signal(self.random.choice([2, 3]))  # a fast shutdown, or a crash
        postgres.wait()

        def answers():
            with contextlib.suppress(FleetError), transaction():
                return True

        wait_for(answers, "Postgres")

    def signal_host_gone(self, genie):
        marquee_id = genie.chat.marquee_id
        if availability.report_infrastructure(USER, marquee_id, "gone").accepted:
            # No chat answered just then, so the signal stands until it is taken back.
            self.signalled_gone.add(marquee_id)
            time.sleep(self.random.uniform(0, 3))
            availability.report_infrastructure(USER, marquee_id, "present")

    def prune_volumes(self, genie):
        """With the Genie stopped, so that at least its volumes go. It is backed up first."""
        self.check()
        self.back_up(genie)
        self.await_copies()
        self.stop(genie)
        self.fleet.until(genie.chat, "stopped", PATIENCE_SECONDS)
        self._docker(genie, "volume prune --all --force")
        self.recover(self.fleet.host(genie.chat))

    def rebuild_host(self, genie):
        self.check()
        self.fleet.rebuild(host := self.fleet.host(genie.chat))
        self.recover(host)

    def break_repository(self, genie):
        """For as long as a backup's first attempt takes."""
        self.back_up(genie)
        self.await_copies()
        config = self.fleet.plane.home / f"backups/{genie.chat.agent_id}/config"
        if not config.exists():
            return
        config.rename(config.with_name("aside"))
        config.write_bytes(b"not a repository's config" * 8)
        self.back_up(genie)
        wait_for(
            lambda: not sql("SELECT FROM copies WHERE state = 'owed' AND detail = ''"),
            "the backup to fail",
            PATIENCE_SECONDS,
        )
        config.with_name("aside").replace(config)

    def recover(self, host):
        """Do what each user would whose data went with no purge. None may start empty unasked."""
        there = host.volumes()
        for genie in self.genies:
            if genie.left_behind and self.fleet.host(genie.left_behind) is host:
                self.fleet.until(chats.purge(USER, genie.left_behind.id, genie.name), "stopped")
            if self.fleet.host(genie.chat) is host:
                if volume_names(genie.chat.agent_id)[0] in there:
                    continue
                if fresh(genie.chat).volume:
                    self._recover(genie)
                else:
                    assert not genie.files
                    genie.has_volumes = None if genie.running else False

    def _recover(self, genie):
        chat, self.losses = genie.chat, self.losses + 1
        chats.restart(USER, chat.id)
        assert self.fleet.until(chat, "error", PATIENCE_SECONDS).data_problem
        ended = [(do(stored_copies.get, copy.id), files) for copy, files in genie.backups]
        good = [(copy.snapshots[0], files) for copy, files in ended if copy.state == "done"]
        snapshot, genie.files = good[-1] if good else ("", set())
        print(f"    {genie.name} lost its data, and gets {snapshot[:8] or 'none'} back", flush=True)
        if snapshot:
            restore = backups.restore(USER, chat.agent_id, chat.marquee_id, snapshot)
            assert self.fleet.finish(restore, PATIENCE_SECONDS).state == "done"
            chats.start(USER, chat.agent_id, chat.marquee_id)
        else:
            chats.start_empty(USER, chat.agent_id, chat.marquee_id, genie.name)
        self.fleet.until(chat, "running", PATIENCE_SECONDS)
        genie.running, genie.has_volumes, genie.backups = True, True, []

    # What must hold

    def await_copies(self):
        self.settle_moves(wait=True)
        wait_for(
            lambda: not sql("SELECT FROM copies WHERE state = 'owed'"), "backups", PATIENCE_SECONDS
        )
        self.note_backups()

    def note_backups(self):
        for volume, *newest in sql(
            "SELECT volume, agent_id, max(taken_at) FROM backups GROUP BY 1, 2"
        ):
            self.last_good[volume] = max(tuple(newest), self.last_good.get(volume, tuple(newest)))

    def _check_backups(self):
        """Ask the repositories themselves. A newer snapshot of the same volume will do."""
        for volume, (agent_id, taken_at) in self.last_good.items():
            if volume not in self.purged_volumes:
                found = restic.Repository(do(backup_work.store_of), str(agent_id)).snapshots()
                assert any(s.volume == volume and s.taken_at >= taken_at for s in found), volume

    def check(self):
        self.await_copies()
        self._check_backups()
        self.routines.check(PATIENCE_SECONDS)
        for genie in (each for each in self.genies if each.may_sleep):
            self._check_sleeper(genie)
        for genie in self.genies:
            self._check_genie(genie)
        self.tasks.check(PATIENCE_SECONDS)
        wait_for(self.fleet.is_idle, "the jobs to end", PATIENCE_SECONDS)
        assert sql("SELECT count(*) FROM chats") == [
            (GENIES + sum(bool(g.left_behind) for g in self.genies),)
        ]
        for host in self.fleet.hosts.values():
            self._check_host(host, [g for g in self.genies if self.fleet.host(g.chat) is host])
        wait_for(lambda: not self.fleet.playbook_processes(), "stray processes to end", 30)

    def _check_sleeper(self, genie):
        """It gets through its tasks, and falls asleep. Then it is woken, for the other checks."""
        fleet, chat = self.fleet, genie.chat
        if genie.running:
            fleet.when(
                chat, lambda now: now.condition == "asleep" and not now.has_work, PATIENCE_SECONDS
            )
            assert fleet.container(chat) not in fleet.host(chat).containers()
            query = """SELECT FROM tasks WHERE agent_id = %s AND state = ANY(%s)
                       AND coalesce(chat_id = %s, true)"""
            assert sql(query, chat.agent_id, list(OPEN), chat.id) == []
            print(
                f"    {genie.name} is asleep, and was woken {kinds(chat).count('wake')} times",
                flush=True,
            )
        edit_agent(chat, fields={"sleep_after_minutes": 0})
        genie.may_sleep = False

    def _check_genie(self, genie):
        fleet, chat = self.fleet, genie.chat
        status = "running" if genie.running else "stopped"

        def arrived(now):
            return now.status == status and not now.has_work and fleet.answers(now) == genie.running

        fleet.when(chat, arrived, PATIENCE_SECONDS)
        if genie.running:
            assert fleet.inside(chat, "echo $EDITION") == genie.edition
            genie.has_volumes = True
        for name in genie.files:
            assert fleet.host(chat).stored(chat.agent_id, f"workspace/f{name}") == name
        if chat.marquee_id not in self.signalled_gone:
            assert "quiesced" not in kinds(chat)
        for (detail,) in sql(
            "SELECT detail FROM events WHERE kind = 'error' AND subject_id = %s", chat.id
        ):
            was_lost = self.losses and "data volume is gone" in detail
            assert was_lost or "Terraform state gone" in detail, detail

    def _check_host(self, host, genies):
        running = [self.fleet.genie(genie.chat).target for genie in genies if genie.running]
        assert host.containers() == sorted(target.container for target in running)
        assert host.networks() == sorted(target.network for target in running)
        assert len(host.containers("name=traefik")) == 1
        volumes = set(host.volumes())
        for genie in genies:
            own = set(volume_names(genie.chat.agent_id))
            if genie.has_volumes is not None:
                assert volumes & own == (own if genie.has_volumes else set())
            volumes -= own
        behind = [g.left_behind for g in self.genies if g.left_behind and g not in genies]
        assert volumes <= {name for chat in behind for name in volume_names(chat.agent_id)}
