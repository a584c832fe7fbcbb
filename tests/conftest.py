import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from argon2 import PasswordHasher, profiles
from playwright.sync_api import expect, sync_playwright

from fleet.store import users as stored_users
from fleet.store.db import transaction
from geniectl.up import private_servers
from geniectl.up.supervisor import Supervisor
from jobs.actions.people import users
from jobs.queue import errands, queues
from tests.support.configuring import configured, reload_settings
from tests.support.records import commit_without_waiting_for_the_disk, delete_records
from tests.support.servers import web_server

pytest_plugins = ["tests.support.gateway_fixtures"]

# Whatever this machine has set must not steer a test, least of all to a real database.
for name in list(os.environ):
    if name.startswith(("GENIE_", "ANSIBLE_", "ANTHROPIC_")) or name in (
        "DATABASE_URL",
        "REDIS_URL",
    ):
        del os.environ[name]


# Still Argon2, at its lowest cost. The control planes of the end-to-end tests keep the real one.
stored_users.HASHER = PasswordHasher.from_parameters(profiles.CHEAPEST)


expect.set_options(timeout=60_000)
STAY_OFFLINE = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-gpu"),
)

# Begun last, one of these would keep the run going on a single core.
LONGEST = (
    "backups",
    "certificates",
    "collection",
    "lost_data",
    "onboarding",
    "people",
    "upgrade",
    "tasks",
)


def pytest_addoption(parser):
    parser.addoption("--seeds", default="1 2 3 4 5", help="of the long chaos runs")
    parser.addoption("--actions", default=40, type=int, help="in each long chaos run")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", [int(seed) for seed in metafunc.config.option.seeds.split()])


def pytest_collection_modifyitems(items):
    """Put the quick tests first, then the longest stories, and last those that share a Genie."""

    def turn(item):
        is_story, shares = "e2e" in item.path.parts, "genie" in item.fixturenames
        return is_story, shares, item.path.stem.removeprefix("test_") not in LONGEST

    items.sort(key=turn)
    gc.freeze()  # or every collection would walk through all that has been imported


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell")
        assert program, "chromium-headless-shell is not installed"
        yield playwright.chromium.launch(executable_path=program, args=STAY_OFFLINE)


@pytest.fixture
def browser(chromium):
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture
def web():
    with web_server() as server:
        yield server


@pytest.fixture
def configure(monkeypatch):
    """Change settings in this process, for one test."""

    def change(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"GENIE_{name.upper()}", str(value))
        reload_settings()

    yield change
    reload_settings()


@pytest.fixture(scope="session")
def servers():
    """A real Postgres and Redis, with no worker."""
    supervisor = Supervisor()
    with tempfile.TemporaryDirectory(prefix="genie-test-") as home:
        Path(home).chmod(0o711)
        try:
            with configured(home=home):
                private_servers.start(supervisor)
                users.prepare_installation()
                commit_without_waiting_for_the_disk()
            yield Path(home)
        finally:
            supervisor.__exit__()


@pytest.fixture
def store(servers, configure, monkeypatch):
    """The tables are empty. With no worker there, whoever asks for an errand runs it."""
    monkeypatch.setattr(errands, "ask", lambda function, *given, seconds: function(*given))
    configure(home=servers, download_allow="127.0.0.1/32")
    with transaction() as db:
        delete_records(db)
        db.execute("DELETE FROM marquees")
        db.execute("UPDATE duties SET began_at = NULL, finished_at = NULL")
    queues.redis().flushall()
