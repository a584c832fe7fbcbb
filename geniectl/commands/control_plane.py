"""Run the control plane, whole or in parts. Flask and Ansible are imported only when needed."""

import contextlib
import functools

import click

from fleet.marquees import ssh_pool
from fleet.settings import settings
from fleet.support import logs
from geniectl.up import private_servers
from geniectl.up.supervisor import Supervisor, fork
from jobs.actions.people import users
from jobs.queue import queues


@click.command()
@click.option("--workers-only", is_flag=True, help="For a further machine: no panel, no migration.")
def up(workers_only: bool) -> None:
    """Run the panel, the workers and the schedule, until Ctrl-C.

    Without DATABASE_URL and REDIS_URL it also runs a private Postgres and Redis.
    """
    # Before the forks, so that all parts share these pages of memory.
    from jobs.ansible import warm_server
    from jobs.queue import schedule, worker
    from panel import server

    logs.configure()
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_servers.home_to_ourselves())
        stack.callback(ssh_pool.close_all)
        listeners = [] if workers_only else [stack.enter_context(server.listen())]
        supervisor = stack.enter_context(Supervisor())
        if workers_only:
            users.check_installation()
        else:
            private_servers.start(supervisor)
            _prepare()
            supervisor.add("panel", fork("panel", functools.partial(server.serve, *listeners)))
        if settings().warm_ansible:
            supervisor.add("warm Ansible", fork("warm Ansible", warm_server.serve, *listeners))
        supervisor.add("schedule", fork("schedule", schedule.run_forever, *listeners))
        # Two of each, so that one slow upkeep or host never delays the rest of its queue.
        counts = dict.fromkeys((queues.SWEEPS, queues.TEARDOWNS, queues.HOSTS), 2)
        counts |= {queues.CHATS: settings().workers, queues.SETUPS: settings().setup_workers}
        # A folder for backups is on the main machine alone.
        counts[queues.COPIES] = (
            0 if workers_only and not settings().backup_repository else settings().copy_workers
        )
        for queue, count in counts.items():
            for _ in range(count):
                work = functools.partial(worker.work, [queue])
                supervisor.add(f"{queue} worker", fork(f"{queue} worker", work, *listeners))
        click.echo("Workers: up" if workers_only else f"Panel: http://{settings().listen}")
        supervisor.run()


@click.command()
def migrate() -> None:
    """Bring the database up to date. On the first run, make the keys and a login."""
    _prepare()


@click.command()
def panel() -> None:
    """Run the panel alone."""
    from panel import server

    logs.configure()
    server.serve(server.listen())


@click.command()
@click.argument("names", metavar="[QUEUE]...", nargs=-1, type=click.Choice(queues.QUEUES))
def worker(names: tuple[str, ...]) -> None:
    """Run one worker alone: for the queues that are named, or by default for all."""
    from jobs.queue.worker import work

    logs.configure()
    work(names or queues.QUEUES)


@click.command()
def schedule() -> None:
    """Run the schedule alone."""
    from jobs.queue.schedule import run_forever

    logs.configure()
    run_forever()


def _prepare() -> None:
    if password := users.prepare_installation():
        click.echo(f"Login: {users.FIRST_USER} / {password}  (shown once; see `geniectl passwd`)")


COMMANDS = (up, migrate, panel, worker, schedule)
