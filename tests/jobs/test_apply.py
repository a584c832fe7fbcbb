import json

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from fleet.marquees import ssh
from fleet.store import agents, attachments, chats, marquees
from geniectl.main import main
from jobs.actions import vault
from jobs.actions.apply import document as apply
from jobs.actions.edits import MountedFile
from tests.support.records import API_KEY, USER, add_agent, add_user, do, sql

HOST_KEY = ssh.public_half(ssh.new_key())
FLEET = f"""\
marquees:
  far:
    root_domain: Genies.Example.test
    address: 127.0.0.1
    ssh_user: deploy
    ssh_key: {{vault: ssh}}
    host_key: {HOST_KEY}
    registries:
      hub.test: {{username: team, password: {{vault: key}}}}

agents:
  Zoë 審査:
    provider: Claude-Code
    api_key: {{vault: key}}
    prompt_file: prompt.md
    model: 1.10
    env:
      ANSWER: no
      LINES: |
        één
        {{{{ 7*7 }}}}
      TOKEN: {{vault: key}}
    mcp_servers:
      wiki: {{url: "https://wiki.test", headers: {{X-Key: {{vault: key}}}}}}
    skills:
      knots: {{path: knots}}
      off: {{body: Unused., enabled: false}}
    files:
      raw.bin: {{path: raw.bin}}
      guide: {{url: "http://127.0.0.1:9/?signature=canary"}}
    teammates: [mate]
    run_on: [mq1]
"""
TABLES = ("agents", "marquees", "chats", "skills", "skill_files", "mounted_files", "events")


def ctl(*arguments, exit_code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == exit_code, done.output
    return done.stdout if exit_code in (0, 3) else done.stderr


def everything():
    return [sql(f"TABLE {table}") for table in TABLES]


@pytest.fixture
def save(tmp_path):
    vault.put(USER, "key", API_KEY)
    vault.put(USER, "ssh", ssh.new_key())
    add_user("mate", "operator")
    (tmp_path / "knots").mkdir()
    (tmp_path / "knots/tie.sh").write_text("echo bowline")
    (tmp_path / "raw.bin").write_bytes(b"a\r\n\xff")

    def write(text=FLEET, **how):
        for name, content in {
            "fleet.yml": text,
            "prompt.md": "Soyez bref.\n簡潔に。\n",
            "knots/SKILL.md": "Nœuds\n",
        }.items():
            (tmp_path / name).write_text(content, **how)
        return tmp_path / "fleet.yml"

    return write


def test_a_dry_run_shows_the_diff_without_a_secret_and_changes_nothing(save):
    before = everything()

    diff = ctl("apply", "-f", save(), "--check", exit_code=3)

    assert everything() == before
    assert "+  Zoë 審査:" in diff
    assert not [secret for secret in (API_KEY, "canary", "PRIVATE", "één") if secret in diff]
    assert ctl("apply", "-f", save()).count("\n") == diff.count("\n")


def test_merges_are_followed_and_an_entrys_own_keys_win(save):
    merged = """\
x-small: &small {cpus: 1, memory_mb: 512}
agents:
  first: &first {provider: gemini, prompt_file: prompt.md, cpus: 4, env: {"<<": x}}
  second: {<<: [*small, *first], memory_mb: 999, env: {}}
"""
    assert "Not a valid variable name" in ctl("apply", "-f", save(merged), exit_code=1)

    ctl("apply", "-f", save(merged.replace('"<<"', "A")))

    second = do(agents.named, "second").config()
    assert (second.provider, second.cpus, second.memory_mb, second.env) == ("gemini", 1, 999, {})
    assert second.prompt == "Soyez bref.\n簡潔に。\n"


@pytest.mark.parametrize(
    "text", [f"\n```yaml\n{FLEET}```\n", f"{FLEET}```\n"], ids=["whole", "end"]
)
def test_a_markdown_fence_is_named(save, text):
    assert "Markdown code fence" in ctl("apply", "-f", save(text), exit_code=1)


def test_a_copy_of_an_export_is_told_what_to_supply_and_plain_variables_need_nothing(save):
    env = {"TZ": "Europe/Berlin", "TOKEN": "canary"}
    add_agent(
        "original",
        api_key="sk-pasted",
        env=env,
        files=[MountedFile(name="guide", url="http://127.0.0.1:9/g")],
    )
    ctl("agent", "set", "original", "--plain-env", "TZ")
    entry = yaml.safe_load(ctl("export"))["agents"]["original"]
    assert entry["env"] == {"TZ": "Europe/Berlin", "TOKEN": {"stored": True}}

    def apply_copy(exit_code):
        return ctl("apply", "-f", save(yaml.dump({"agents": {"copy": entry}})), exit_code=exit_code)

    for advice, supplied in (
        ("geniectl vault set", {"api_key": {"vault": "key"}}),
        ("`plain_env` names", {"env": entry["env"] | {"TOKEN": "other"}}),
        ("Write the URL", {"files": {"guide": {"url": "http://127.0.0.1:9/g"}}}),
    ):
        assert advice in apply_copy(exit_code=1)
        entry |= supplied
    apply_copy(exit_code=0)

    assert do(agents.named, "copy").config().env == {"TZ": "Europe/Berlin", "TOKEN": "other"}


def test_the_schema_takes_a_file_and_an_export_and_no_mistake(save):
    ctl("apply", "-f", save())
    validator = jsonschema.Draft202012Validator(json.loads(ctl("schema")))
    validator.check_schema(validator.schema)

    for text in (
        FLEET.replace("Claude-Code", "claude-code").replace("off:", "unused:"),
        ctl("export"),
    ):
        validator.validate(yaml.safe_load(text))
    for mistake in ({"promt": "x"}, {"api_key": "sk-literal"}, {"cpus": 0}, {"approval": "no"}):
        assert not validator.is_valid({"agents": {"a": mistake}})


def test_the_file_is_applied_as_typed_and_again_from_windows_changes_nothing(save):
    ctl("apply", "-f", save())

    agent = do(agents.named, "Zoë 審査")
    config = agent.config()
    assert config.env == {"ANSWER": "no", "LINES": "één\n{{ 7*7 }}\n", "TOKEN": API_KEY}
    assert (config.model, config.prompt, config.api_key) == (
        "1.10",
        "Soyez bref.\n簡潔に。\n",
        API_KEY,
    )
    assert config.mcp_servers["wiki"].headers == {"X-Key": API_KEY}
    [skill] = do(attachments.enabled_skills, agent.id)
    assert (skill.body, skill.files[0].content) == ("Nœuds\n", b"echo bowline")
    assert do(attachments.file_content, agent.id, "raw.bin") == b"a\r\n\xff"
    assert do(marquees.named, "far").config().registries[0].password == API_KEY
    assert [chat.wanted for chat in do(chats.of_agent, agent.id)] == ["run"]

    before = everything()
    assert ctl("apply", "-f", save(encoding="utf-8-sig", newline="\r\n")) == "Nothing differs.\n"
    assert everything() == before


def test_an_export_holds_no_secret_and_applies_with_no_change(save, tmp_path):
    ctl("apply", "-f", save())
    add_agent(
        "../by: hand",
        prompt=" no\u2028end ",
        env={"X": "canary"},
        files=[MountedFile(name="f", content=b"")],
    )
    before = everything()

    (tmp_path / "printed.yml").write_text(printed := ctl("export"))
    ctl("export", "--to", tmp_path / "whole")

    assert not [secret for secret in (API_KEY, "canary", "PRIVATE") if secret in printed]
    for file in ("printed.yml", "whole/fleet.yml"):
        assert ctl("apply", "-f", tmp_path / file) == "Nothing differs.\n"
    assert everything() == before
    assert [path.read_bytes() for path in tmp_path.glob("whole/*/files/raw.bin")] == [b"a\r\n\xff"]
    assert "not empty" in ctl("export", "--to", tmp_path / "whole", exit_code=1)


def test_apply_stops_and_removes_config_but_never_purges_or_deletes(save):
    ctl("apply", "-f", save())
    add_agent("unlisted")

    ctl("apply", "-f", save("agents:\n  zoë 審査:\n    run_on: []\n    skills:\n    env: {A: b}\n"))
    ctl("apply", "-f", save("agents:\n"))

    agent = do(agents.named, "zoë 審査")
    assert [chat.wanted for chat in do(chats.of_agent, agent.id)] == ["stop"]
    assert (do(attachments.skills, agent.id), agent.config().env) == ([], {"A": "b"})
    assert (len(do(attachments.files, agent.id)), agent.config().api_key) == (2, API_KEY)
    assert (len(do(agents.every)), len(do(marquees.every))) == (2, 2)


@pytest.mark.parametrize(
    ("right", "typo", "message"),
    [
        ("agents:", "agnets:", "line 11: agnets: Unknown key"),
        (
            "root_domain:",
            "root_domian:",
            "line 3: root_domian: Unknown key. root_domain: Fill this in",
        ),
        ("model: 1.10", "modle: 1.10", "line 16: modle: Unknown key"),
        ("model: 1.10", "cpus: many", "line 16: cpus: Give a number"),
        ("model: 1.10", "provider: gemini", "line 16: Two keys are named 'provider'"),
        ("    model", "\tmodel", "line 16: found a tab character"),
        ("api_key: {vault: key}", "api_key: sk-canary", "line 14: api_key is a secret"),
        ("api_key: {vault: key}", "api_key: {stored: true}", "line 14: Nothing is stored"),
        (
            "TOKEN: {vault: key}",
            "TOKEN: {vault: kye}",
            "line 22: The vault has no entry named 'kye'",
        ),
        ("prompt.md", "absent.md", "line 15: Cannot read"),
        ("enabled:", "enabld:", "line 27: skills.off.enabld: Unknown key"),
        ("[mq1]", "[mq9]", "line 32: There is no Marquee named 'mq9'"),
        ("[mate]", "[maet]", "line 31: There is no user named 'maet'"),
    ],
)
def test_a_typo_names_its_line_and_key_and_nothing_is_applied(save, right, typo, message):
    file = save(FLEET.replace(right, typo), newline="\r\n")
    before = everything()

    said = ctl("apply", "-f", file, exit_code=1)

    assert f"{file}, {message}" in said
    assert "sk-canary" not in said
    assert everything() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("agents:\n\tone: {}\n", "Line 2 is indented with a tab"),
        ("agents:\n  one:\n    model:\xa0x\n    prompt: y\n", "Line 3 has a no-break space"),
    ],
)
def test_a_character_that_cannot_be_seen_is_named(save, text, cause):
    assert cause in ctl("apply", "-f", save(text), exit_code=1)


def test_no_transaction_is_open_while_a_new_hosts_key_is_scanned(monkeypatch):
    open_ones = []

    def scan(account):
        query = "SELECT query FROM pg_stat_activity WHERE state = 'idle in transaction'"
        open_ones.extend(sql(query))
        return ssh.public_half(ssh.new_key()).rpartition(" ")[0]

    monkeypatch.setattr(ssh, "shown_host_key", scan)
    host = {"root_domain": "far.test", "address": "127.0.0.9", "ssh_user": "deploy"}

    apply.apply(USER, {"marquees": {"far": host}}, dry_run=False)

    assert open_ones == []
    assert sql("SELECT host_key <> '' FROM marquees WHERE name = 'far'") == [(True,)]
