import json
import shutil
import subprocess

import pytest
from cryptography.fernet import Fernet

from fleet.access import keys
from fleet.agents import mcp_config
from fleet.agents.config import TOKENS, Registry
from fleet.errors import FleetError
from fleet.settings import settings
from fleet.store import agents as stored
from fleet.store import installation, resealing
from fleet.store import logins as stored_logins
from fleet.store.db import database_url, transaction
from jobs.actions import agents, chats, logins, marquees, vault
from jobs.actions.edits import Edit, MountedFile
from jobs.actions.people import users
from jobs.queue import queues
from tests.support.records import (
    API_KEY,
    USER,
    add_agent,
    add_marquee,
    admin_id,
    do,
    edit_agent,
    fresh,
    running_chat,
    sql,
)


def login_file(**login):
    return json.dumps({"claudeAiOauth": login})


def status(agent_id):
    return do(stored.get, agent_id).current_status


@pytest.fixture
def every_kind_of_secret(marquee):
    users.set_platform_key(USER, admin_id(), "canary-platform")
    marquees.change(USER, marquee.id, {}, Registry(host="r.test", username="u", password="canary"))
    for token in TOKENS:
        vault.put(USER, token, f"canary-{token}")
    servers = {"a": {"url": "https://a.test/canary"}, "b": {"command": "x", "args": ["canary"]}}
    chat = running_chat(
        marquee,
        links={token: token for token in TOKENS},
        git_host="https://git.test",
        env={"A": "canary"},
        mcp_servers=mcp_config.parse(json.dumps({"mcpServers": servers})),
        files=[MountedFile(name="f", url="http://127.0.0.1:9/?canary")],
    )
    logins.store(USER, add_agent("second").id, marquee.id, login_file(refreshToken="canary"))
    return chat


def test_a_dump_of_postgres_and_redis_holds_no_secret_in_clear(every_kind_of_secret):
    chat = chats.restart(USER, every_kind_of_secret.id)
    queues.redis().config_set("rdbcompression", "no")
    queues.redis().save()

    redis = (settings().redis_socket.parent / "dump.rdb").read_bytes()
    postgres = subprocess.check_output(["pg_dump", database_url()])
    (settings().redis_socket.parent / "dump.rdb").unlink()

    assert all(str(chat.id).encode() in dump for dump in (redis, postgres))
    for secret in ("canary", b"canary".hex(), API_KEY, chat.password, "PRIVATE KEY"):
        assert secret.encode() not in redis + postgres


@pytest.fixture
def old_key(servers, configure):
    """Afterwards everything is under the file's key again."""
    key = (servers / "keys").read_text().strip()
    shutil.copy(servers / "keys", servers / "keys.before")
    yield key
    configure(keys=",".join([key, *(servers / "keys").read_text().split()]))
    resealing.reseal()
    (servers / "keys.before").replace(servers / "keys")


def all_secrets():
    with transaction() as db:
        return sorted(keys.decrypt(sealed) for _, _, sealed in resealing._sealed(db))


def test_a_key_rotation_that_is_interrupted_loses_nothing(
    every_kind_of_secret, old_key, servers, configure
):
    before, [old_id] = all_secrets(), keys.ids()
    keys.add_first()
    sql("ALTER TABLE marquees ADD CONSTRAINT interruption CHECK (false) NOT VALID")
    with pytest.raises(Exception, match="interruption"):
        resealing.reseal()
    sql("ALTER TABLE marquees DROP CONSTRAINT interruption")
    assert len(do(resealing.key_use)) == 2
    assert all_secrets() == before

    configure(keys=(servers / "keys").read_text().split()[0])
    halfway = do(resealing.key_use)
    with pytest.raises(keys.MissingKeyError, match=old_id):
        resealing.reseal()
    assert do(resealing.key_use) == halfway

    configure(keys="")
    assert resealing.reseal() == halfway[old_id]
    configure(keys=(servers / "keys").read_text().split()[0])
    assert all_secrets() == before


def test_a_database_restored_under_a_new_key_names_the_missing_one(configure):
    [old_id], before = keys.ids(), do(installation.get)
    configure(keys=Fernet.generate_key().decode())

    with pytest.raises(keys.MissingKeyError, match=f"whose id is {old_id}"):
        users.prepare_installation()

    assert do(installation.get) == before


def test_a_linked_entry_cannot_be_removed_and_a_pasted_key_unlinks_it(marquee):
    vault.put(USER, "shared", "sk-shared")
    chat = running_chat(marquee, links={"api_key": "shared"})
    with pytest.raises(FleetError, match="still linked to: reviewer"):
        vault.remove(USER, "shared")
    vault.put(USER, "shared", "sk-shared")
    assert fresh(chat) == chat

    edit_agent(chat, fields={"api_key": "sk-own"})
    vault.put(USER, "shared", "sk-rotated")

    assert do(stored.get, chat.agent_id).config().api_key == "sk-own"
    vault.remove(USER, "shared")


def test_a_rotation_does_not_bring_a_revoked_agent_back(every_kind_of_secret):
    agents.revoke(USER, every_kind_of_secret.agent_id)

    vault.put(USER, "api_key", "sk-rotated")

    revoked = do(stored.get, every_kind_of_secret.agent_id)
    assert revoked.status == "revoked"
    assert [getattr(revoked.config(), token) for token in TOKENS] == [""] * len(TOKENS)


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        ({"provider": "gemini"}, ""),
        ({"route": "deepseek"}, ""),
        ({"route": "deepseek", "api_key": "sk-new"}, "sk-new"),
        ({"provider": "OpenCode", "route": "openrouter"}, API_KEY),
    ],
)
def test_one_companys_key_is_never_sent_to_another(edit, key):
    agent = agents.change(USER, add_agent(provider="opencode").id, Edit(edit))

    assert (agent.status, agent.config().api_key) == ("authenticated" if key else "pending", key)


def test_mana_needs_its_url_a_provider_that_takes_it_and_the_owners_key(configure):
    with pytest.raises(FleetError, match="GENIE_MANA_URL"):
        add_agent(auth="mana")
    configure(mana_url="https://mana.test")
    with pytest.raises(FleetError, match="Cursor cannot use"):
        add_agent(auth="mana", provider="cursor")
    agent = add_agent(auth="mana")
    assert agent.status == "pending"

    users.set_platform_key(USER, admin_id(), "platform-key")
    assert status(agent.id) == "authenticated"

    agents.revoke(USER, agent.id)
    users.set_platform_key(USER, admin_id(), "another")
    agents.change(USER, agent.id, Edit({"auth": "mana", "prompt": "a form sends every field"}))
    assert status(agent.id) == "revoked"
    agents.change(USER, agent.id, Edit({"auth": "mana"}))
    assert status(agent.id) == "authenticated"


def test_a_long_lived_token_is_shared_between_marquees(marquee):
    vault.put(USER, "setup-token", "sk-ant-oat")
    agent = add_agent(auth="oauth", api_key="", links={"oauth_token": "setup-token"})

    started = [chats.start(USER, agent.id, each.id).chat for each in (marquee, add_marquee("mq2"))]

    assert [chat.status for chat in started] == ["pending"] * 2


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("sk-ant", "not the JSON"),
        ('{"tokens": 1}', "not the JSON"),
        (login_file(expiresAt=1), "has expired"),
    ],
)
def test_a_bad_credential_file_is_refused_and_changes_nothing(marquee, file, cause):
    agent = add_agent()

    with pytest.raises(FleetError, match=cause):
        logins.store(USER, agent.id, marquee.id, file)

    assert do(stored.get, agent.id) == agent


def test_an_older_copy_never_overwrites_a_newer_one(marquee):
    agent = add_agent()
    logins.store(USER, agent.id, marquee.id, login_file(refreshToken="1"))
    read_by_both = do(stored_logins.find, agent.id, marquee.id)

    assert do(stored_logins.refresh, read_by_both, "newer", None)
    assert not do(stored_logins.refresh, read_by_both, "older", None)


def test_a_deploy_key_comes_with_an_ssh_url_and_lasts_until_a_renewal_or_a_revoke(marquee):
    chat = running_chat(marquee, git_url="https://git.test/a/b")

    def key():
        return do(stored.get, chat.agent_id).deploy_key

    assert key() == ""
    edit_agent(chat, fields={"git_url": "git@git.test:a/b"})
    first = key()
    edit_agent(chat, fields={"git_url": "git@git.test:a/c", "api_key": "sk-another"})
    assert ("PRIVATE KEY" in first, key()) == (True, first)
    assert first.splitlines()[3] not in str(sql("SELECT agents::text FROM agents"))

    agents.renew_deploy_key(USER, chat.agent_id)
    second = key()
    assert fresh(chat).recovery_reason == "Changed: deploy key."
    agents.revoke(USER, chat.agent_id)
    assert key() == ""
    edit_agent(chat, fields={"api_key": "sk-a-third"})
    assert len({"", first, second, key()}) == 4
