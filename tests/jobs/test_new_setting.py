"""A plain setting of an Agent takes two files: its declaration, and its column."""

import json
import os
import shutil
import sys

import psycopg

from fleet import assets
from fleet.store.db import database_url
from lab.shell import run

DECLARATION = """    colour: Line = setting("blue", "Colour", "Of its lamp.", section="Looks")
    git_name: """
USE_IT = """
import json, pathlib, uuid
from click.testing import CliRunner
from fleet.agents.providers import PROVIDERS
from fleet.deploy import runtime_config
from fleet.deploy.genie_file import GenieFile
from fleet.store import agents, users
from fleet.store.db import transaction
from geniectl.main import main
from jobs.actions.people.users import prepare_installation
from panel.app import create_app

def ctl(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

def stored():
    with transaction() as db:
        return agents.named(db, "a")

password, seen = prepare_installation(), {}
ctl("agent", "add", "a", "--provider", "claude-code", "--colour", "red")
seen["option"] = json.loads(ctl("agent", "show", "a", "--json"))["config"]["colour"]
seen["export"] = "colour: red" in ctl("export")
pathlib.Path("fleet.yml").write_text("agents: {a: {colour: green}}")
ctl("apply", "-f", "fleet.yml")
seen["schema"] = '"Of its lamp."' in ctl("schema")

app = create_app()
app.config["WTF_CSRF_ENABLED"] = False
browser, page = app.test_client(), f"/agents/{stored().id}"
browser.post("/login", data={"name": "admin", "password": password})
seen["form"] = 'name="was:colour" value="green"' in browser.get(page).text
browser.post(page, data={"colour": "gold"})
genie = GenieFile(id=uuid.uuid4(), slot=0, **dict(stored().config()))
seen["provider"] = runtime_config._access(genie, {}).settings["colour"]
print(json.dumps(seen))
"""


def test_its_option_form_file_schema_and_provider_follow(tmp_path):
    shutil.copytree(assets.ROOT / "fleet", tmp_path / "fleet")
    config = tmp_path / "fleet/agents/config.py"
    config.write_text(config.read_text().replace("    git_name: ", DECLARATION))
    column = "ALTER TABLE agents ADD colour text NOT NULL DEFAULT 'blue';"
    (tmp_path / "fleet/store/migrations/9999_colour.sql").write_text(column)
    with psycopg.connect(database_url(), autocommit=True) as db:
        db.execute("CREATE DATABASE with_colour")
    url = database_url().replace("/postgres?", "/with_colour?")

    said = run(sys.executable, "-c", USE_IT, cwd=tmp_path, env=os.environ | {"DATABASE_URL": url})

    expected = {"option": "red", "export": True, "schema": True, "form": True, "provider": "gold"}
    assert json.loads(said) == expected
