"""Run the control plane, whole or in parts. Flask and Ansible are imported only when needed."""

import contextlib
import functools
import logging

import click

from fleet.settings import settings
from fleet.store import installation
from fleet.store.db import transaction
from geniectl import options, private_servers
from geniectl.supervisor import Supervisor, fork
from jobs import queues
from jobs.actions import users

HOST_WORKERS = 2


@click.command()
def up() -> None:
    """Run the panel, the workers and the schedule, until Ctrl-C.

    Without DATABASE_URL and REDIS_URL it also runs a private Postgres and Redis.
    """
    # Before the forks, so that all parts share these pages of memory.
    from jobs import schedule, worker
    from panel import server

    _log()
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_servers.home_to_ourselves())
        listener = stack.enter_context(server.listen())
        supervisor = stack.enter_context(Supervisor())
        private_servers.start(supervisor)
        _prepare()
        supervisor.add("panel", fork("panel", functools.partial(server.serve, listener)))
        supervisor.add("schedule", fork("schedule", schedule.run_forever, listener))
        counts = {queues.CHATS: settings().workers, queues.HOSTS: HOST_WORKERS, queues.SWEEPS: 1}
        for queue, count in counts.items():
            for _ in range(count):
                work = functools.partial(worker.work, [queue])
                supervisor.add(f"{queue} worker", fork(f"{queue} worker", work, listener))
        click.echo(f"Panel: http://{settings().listen}")
        supervisor.run()


@click.command()
def migrate() -> None:
    """Bring the database up to date. On the first run, make the keys and a login."""
    _prepare()


@click.command()
def panel() -> None:
    """Run the panel alone."""
    from panel import server

    _log()
    server.serve(server.listen())


@click.command()
@click.argument("names", metavar="[QUEUE]...", nargs=-1, type=click.Choice(queues.QUEUES))
def worker(names: tuple[str, ...]) -> None:
    """Run one worker alone: for chats, hosts or sweeps, or by default for all three."""
    from jobs.worker import work

    _log()
    work(names or queues.QUEUES[::-1])


@click.command()
def schedule() -> None:
    """Run the schedule alone."""
    from jobs.schedule import run_forever

    _log()
    run_forever()


@click.command()
@options.name
def passwd(name: str) -> None:
    """Set a panel user's password from standard input. Creates the user if need be."""
    users.set_password(options.actor(), name, options.secret_from_stdin("password"))


@click.command()
def ca() -> None:
    """Print the certificate of this installation's private CA."""
    with transaction() as db:
        click.echo(installation.get(db).ca_certificate, nl=False)


def _prepare() -> None:
    if password := users.prepare_installation():
        click.echo(f"Login: {users.FIRST_USER} / {password}  (shown once; see `geniectl passwd`)")


def _log() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(processName)s: %(message)s")
    logging.getLogger("yoyo").setLevel(logging.WARNING)


COMMANDS = (up, migrate, panel, worker, schedule, passwd, ca)
