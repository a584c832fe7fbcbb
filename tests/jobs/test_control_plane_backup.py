import os

import psycopg
import pytest

from fleet.store import agents, sessions
from fleet.store.db import database_url
from jobs.work import control_plane_backup
from lab.cache import conda_programs
from tests.support.records import add_agent, admin_id, do, sql

PROMPT = "A line that looks like a setting:\nSET transaction_timeout = 0;\n"


@pytest.fixture
def empty_database():
    with psycopg.connect(database_url(), autocommit=True) as admin:
        admin.execute("CREATE DATABASE restored")
        yield database_url().replace("@/postgres?", "@/restored?")
        admin.execute("DROP DATABASE restored WITH (FORCE)")


def test_it_restores_with_a_client_that_is_newer_than_the_server_and_brings_no_session_back(
    configure, monkeypatch, tmp_path, empty_database
):
    [(server,)] = sql("SELECT current_setting('server_version_num')::int / 10000")
    programs = conda_programs("postgresql", f"={max(server, 17)}")
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    configure(backup_repository=tmp_path)
    add_agent(prompt=PROMPT)
    do(sessions.begin, admin_id())
    control_plane_backup.save()
    monkeypatch.setenv("DATABASE_URL", empty_database)
    configure()

    control_plane_backup.restore("")

    assert (do(agents.named, "reviewer").prompt, sql("TABLE sessions")) == (PROMPT, [])
