import base64
import json
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
import yoyo

from fleet.access import keys
from fleet.errors import FleetError
from fleet.store import (
    attachments,
    backups,
    chats,
    copies,
    logins,
    marquees,
    overview,
    resealing,
    timers,
    vault,
)
from fleet.store import users as stored_users
from fleet.store.db import database_url
from fleet.store.migrate import MIGRATIONS
from jobs.actions.people import users
from tests.support.records import USER, at_once, do, sql


@pytest.fixture
def released_database(configure, monkeypatch, tmp_path):
    server = database_url()
    url = server.replace("@/postgres?", "@/released?")
    (tmp_path / "keys").write_bytes(base64.urlsafe_b64encode(b"made-up-key-for-the-upgrade-test"))
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute("CREATE DATABASE released")
        with yoyo.get_backend(url.replace("postgresql", "postgresql+psycopg", 1)) as backend:
            backend.apply_migrations(yoyo.read_migrations(str(MIGRATIONS))[:3])
        monkeypatch.setenv("DATABASE_URL", url)
        configure(home=tmp_path)
        sql((Path(__file__).parent / "dumps/0003.sql").read_text())
        yield
        admin.execute("DROP DATABASE released WITH (FORCE)")


def test_a_released_database_opens_whole(released_database):
    sealed = do(resealing.key_use).total()

    assert users.prepare_installation() is None

    writer, waiting = sorted(do(overview.every), key=lambda genie: genie.chat.slot)
    config = writer.agent.config()
    assert (writer.chat.status, waiting.chat.status) == ("running", "pending")
    assert writer.target.url == "https://aladdin.mq1.test"
    assert (config.name, config.prompt) == ("rédacteur", "Écris bien.\n")
    assert {"made-up-vault-value", "made-up-variable", "made-up-registry-password"} <= set(
        do(writer.secrets)
    )
    assert "made-up-own-key" in do(waiting.secrets)
    assert [each.body for each in do(attachments.enabled_skills, writer.agent.id)] == [
        "Read twice.\n"
    ]
    assert do(attachments.file_content, writer.agent.id, "data.bin") == b"\x00\xff\r\n"
    assert do(logins.find, waiting.agent.id, waiting.marquee.id).file == '{"made": "up"}'
    assert do(stored_users.platform_key, writer.agent.owner_id) == "made-up-platform-key"
    second = do(stored_users.authenticate, "second", "made-up-password")
    assert do(vault.take, second.actor, "team key").value == "made-up-vault-value"
    assert do(resealing.key_use).total() == sealed + 1  # the password of the backups
    assert sql("SELECT count(*) FROM events") == [(10,)]


def migrate_to_format_1():
    url = database_url().replace("postgresql", "postgresql+psycopg", 1)
    with yoyo.get_backend(url) as backend:
        backend.apply_migrations(backend.to_apply(yoyo.read_migrations(str(MIGRATIONS))[:7]))


FORMAT_1 = """
INSERT INTO teammates SELECT agents.id, users.id FROM agents, users;
UPDATE users SET role = 'operator' WHERE name = 'second';
INSERT INTO events (at, actor, kind, subject_id, detail)
    SELECT '2001-01-01'::timestamptz, 'job', 'start', id, '' FROM chats
    UNION ALL SELECT '2002-01-01', 'job', 'purged', id, '' FROM chats
    UNION ALL SELECT '2003-01-01', 'second (token ci)', 'edited', id, '' FROM agents;
INSERT INTO backups
SELECT name, agent_id, 'x', marquee, taken_at::timestamptz, 1 FROM chats, (VALUES
    ('before the purge', 'mq1', '2001-06-01'), ('after it', 'mq1', '2002-06-01'),
    ('under an old name', 'was', '2002-07-01'), ('of a removed Marquee', 'lost', '2002-08-01')
) AS taken (name, marquee, taken_at) WHERE slot = 0;
INSERT INTO copies
    (kind, subject_id, source_id, repository_id, snapshots, stage, state, requested_in)
    SELECT 'backup', agent_id, id, agent_id, '{under an old name}', 'save', 'done', '' FROM chats
    WHERE slot = 0;
"""


def test_format_1_gets_its_volumes_snapshots_and_editors_filed(released_database):
    migrate_to_format_1()
    sql(FORMAT_1)

    users.prepare_installation()

    started, never_started = sorted(do(chats.every), key=lambda chat: chat.slot)
    assert (bool(started.volume), never_started.volume) == (True, "")
    assert {
        each.id: (each.marquee_id == started.marquee_id, each.volume == started.volume)
        for each in do(backups.every)
    } == {
        "before the purge": (True, False),
        "after it": (True, True),
        "under an old name": (True, True),
        "of a removed Marquee": (False, False),
    }
    users.remove(USER, do(stored_users.named, "second").id)
    assert do(chats.get, started.id).password != started.password


def test_the_backups_that_format_1_had_scheduled_go_on(released_database):
    migrate_to_format_1()
    sql("UPDATE agents SET backup_hours = 6 WHERE name = 'rédacteur'")

    users.prepare_installation()

    [timer], started = do(timers.due), min(do(chats.every), key=lambda chat: chat.slot)
    assert (timer.kind, timer.subject_id) == ("backup", started.id)
    assert do(copies.next_backup, started.id, timedelta(hours=1))


def test_the_addresses_that_format_1_had_configured_stay_reachable(released_database, configure):
    migrate_to_format_1()
    configure(gitea_mcp_url="http://mcp.internal:8080/mcp")
    servers = {
        "wiki": {"type": "http", "url": "https://[fd00::5]/mcp"},
        "inside": {"type": "http", "url": "http://localhost:3000"},
        "metadata": {"type": "http", "url": "http://169.254.1.1"},
    }
    sql("UPDATE agents SET model_url = '', git_url = 'https://github.com/a/b'")
    sql(
        """UPDATE agents SET model_url = 'http://10.0.0.5:4000/v1', sealed_mcp_servers = %s,
               git_url = 'https://Git.Internal/a/b' WHERE name = 'rédacteur'""",
        keys.encrypt(json.dumps(servers)),
    )

    users.prepare_installation()

    [marquee] = do(marquees.every)
    kept = ["10.0.0.5:4000", "[fd00::5]:443", "git.internal:443", "mcp.internal:8080"]
    assert (marquee.private_allow, marquee.setup) == (kept, "pending")
    sql("UPDATE marquees SET private_allow = '{}'")  # an admin's word stays
    users.prepare_installation()
    assert do(marquees.every)[0].private_allow == []


MOVED = """
INSERT INTO marquees SELECT (jsonb_populate_record(marquees, jsonb_build_object(
    'id', gen_random_uuid(), 'name', 'mq2', 'root_domain', 'mq2.test', 'ssh_port', 2))).*
    FROM marquees;
UPDATE chats SET status = 'stopped', wanted = 'stop', applied_generation = generation;
UPDATE chats SET started_at = '2001-01-01' WHERE slot = 0;
INSERT INTO chats SELECT (jsonb_populate_record(chats, jsonb_build_object(
    'id', gen_random_uuid(), 'marquee_id', marquees.id, 'started_at', '2003-01-01'))).*
    FROM chats, marquees WHERE slot = 0 AND name = 'mq2';
DELETE FROM events;
INSERT INTO copies (kind, subject_id, source_id, target_id, repository_id, stage, state,
                    requested_in, finished_at)
    SELECT 'move', a.agent_id, a.id, b.id, a.agent_id, 'seal', 'done', '', '2002-01-01'
    FROM chats AS a, chats AS b WHERE a.started_at < b.started_at;
"""


def test_a_genie_that_was_moved_in_format_1_is_known_as_moved(released_database):
    migrate_to_format_1()
    sql(MOVED)

    users.prepare_installation()

    genies = do(overview.every)
    assert sorted((g.marquee.name, g.chat.condition, g.moved_to) for g in genies) == [
        ("mq1", "moved", "mq2"),
        ("mq1", "never-started", ""),
        ("mq2", "stopped", ""),
    ]


def test_preparing_again_and_at_once_changes_nothing():
    before = sql("SELECT * FROM installation"), sql("SELECT * FROM users")

    assert at_once(lambda _: users.prepare_installation(), range(3)) == [None] * 3

    assert (sql("SELECT * FROM installation"), sql("SELECT * FROM users")) == before


def test_a_database_of_a_newer_release_is_refused():
    sql("INSERT INTO _yoyo_migration VALUES ('future', '9999_future', now())")
    try:
        with pytest.raises(FleetError, match="newer genie-fleet"):
            users.prepare_installation()
    finally:
        sql("DELETE FROM _yoyo_migration WHERE migration_hash = 'future'")
