"""Users and routines in fleet.yml, and `geniectl routine`."""

import json

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from fleet.errors import FleetError, ForbiddenError
from fleet.fleet_file import schema
from fleet.store import routines
from fleet.store import users as stored_users
from geniectl.main import main
from jobs.actions import vault
from jobs.actions.apply.document import apply
from jobs.actions.people import users
from tests.support.records import PASSWORD, USER, add_user, do, sql
from tests.support.routines import SECRET, deliver

FLEET = """\
routines:
  Nightly review:
    agent: Reviewer
    cron: 0 3 * * MON-FRI
    time_zone: europe/berlin
    prompt_file: review.md
    owner: bob
  alerts: {agent: reviewer, trigger: webhook, prompt: Look into it., secret: {vault: hook}}
agents:
  reviewer: {teammates: [bob], allowed_hosts: [a.test], sleep_after_minutes: 0.5}
users:
  bob: {role: Operator, password: {vault: first}}
  carol: {role: admin, subject: 42}
  dave:
"""


def ctl(*arguments, stdin=None, exit_code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert done.exit_code == exit_code, done.output
    return done.stderr if exit_code else done.stdout


@pytest.fixture
def file(chat, tmp_path, configure):
    configure(oidc_issuer="https://id.test", oidc_client_id="panel")
    vault.put(USER, "first", PASSWORD), vault.put(USER, "hook", SECRET)
    (tmp_path / "review.md").write_bytes(b"\xef\xbb\xbfReview\r\nit.\r\n")
    (tmp_path / "fleet.yml").write_text(FLEET)
    return tmp_path / "fleet.yml"


def test_they_are_applied_once_and_their_export_applies_as_it_is(file):
    assert "+  Nightly review:" in ctl("apply", "-f", file)

    nightly = do(routines.named, "nightly review")
    assert (nightly.owner, nightly.prompt, nightly.time_zone) == (
        "bob",
        "Review\nit.\n",
        "Europe/Berlin",
    )
    assert deliver(do(routines.named, "alerts"), b"1").result == "accepted"
    people = [(each.name, each.role, each.subject) for each in do(stored_users.every)]
    assert people[1:] == [
        ("bob", "operator", None),
        ("carol", "admin", "42"),
        ("dave", "viewer", None),
    ]
    assert users.log_in("dave", "", "127.0.0.1") is None
    users.set_password(USER, users.log_in("bob", PASSWORD, "127.0.0.1").id, "one of his own choice")
    before = sql("TABLE events"), sql("TABLE timers"), sql("TABLE users")

    exported = ctl("export")
    for text in (FLEET, exported):
        file.write_text(text)
        assert ctl("apply", "-f", file, "--check") == "Nothing differs.\n"
        ctl("apply", "-f", file)

    assert (sql("TABLE events"), sql("TABLE timers"), sql("TABLE users")) == before
    assert SECRET not in exported
    jsonschema.validate(yaml.safe_load(exported), schema.document())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("MON-FRI", "MON-FRY", "line 4: cron: Bad day-of-week"),
        ("{vault: hook}", "typed-right-into-the-file", "line 8: secret is a secret"),
        ("{vault: first}", "typed-right-into-the-file", "line 12: password is a secret"),
        ("teammates: [bob]", "teammates: []", "line 7: bob may not hand reviewer a task"),
        ("  dave:", "  admin: {role: viewer}", "line 14: That is the last admin with a password"),
        ("  dave:", "  BOB:", "same name"),
    ],
)
def test_a_fault_is_named_with_its_line_and_nothing_is_applied(file, old, new, words):
    file.write_text(FLEET.replace(old, new))

    assert words in ctl("apply", "-f", file, exit_code=1)
    assert (sql("SELECT FROM routines"), len(sql("SELECT FROM users"))) == ([], 1)


def test_a_name_alone_gives_no_role_to_someone_who_chose_it_at_the_provider(file, configure):
    ctl("apply", "-f", file)

    with pytest.raises(FleetError, match="give their `subject`"):
        apply(USER, {"users": {"carol": {"role": "viewer"}}}, False)
    with pytest.raises(ForbiddenError):
        apply(add_user("eve", "operator").actor, {"users": {"eve": {"role": "admin"}}}, False)
    configure(oidc_issuer="https://another.test")
    ctl("apply", "-f", file)
    assert do(stored_users.named, "carol").issuer == "https://id.test"


def test_the_commands(chat):
    added = json.loads(
        ctl("routine", "add", "a/b", "--agent", "reviewer", "--cron", "* * * * *", "Hi", "--json")
    )
    assert (added["when"], len(added["next_times"])) == ("Every minute, UTC", 3)

    assert (
        ctl("routine", "set", "a/b", "-", "--time-zone", "Asia/Tokyo", stdin="New\r\n").count("JST")
        == 3
    )
    assert "Bad hour" in ctl("routine", "set", "a/b", "--cron", "0 24 * * *", exit_code=1)
    assert "needs a repository" in ctl("routine", "set", "a/b", "--pr", exit_code=1)
    assert "paused" in ctl("routine", "pause", "A/B") and "paused" in ctl("routine", "ls")
    task = json.loads(ctl("routine", "run", "a/b", "--json"))
    assert (task["title"], task["id"] in ctl("routine", "log", "a/b")) == ("New", True)
    assert "Next: " in ctl("routine", "resume", "a/b")
    assert "does nothing with the trigger" in ctl("routine", "secret", "a/b", exit_code=1)
    assert "not shown again" in ctl("routine", "set", "a/b", "--trigger", "webhook")
    assert ctl("routine", "secret", "a/b").strip() == do(routines.named, "a/b").secret
    ctl("routine", "rm", "a/b")
    assert "no routine named" in ctl("routine", "show", "a/b", exit_code=1)
