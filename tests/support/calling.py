"""Call the model from inside a Genie as its CLI would, and read what was counted."""

import json
import shlex
from datetime import date

from fleet.store import spend
from lab.shell import wait_for
from tests.support.local_gateway import question
from tests.support.records import do


def curl(text="Hi", token="$ANTHROPIC_API_KEY", path="/v1/messages"):
    """A command that prints the answer, and last its status."""
    body = shlex.quote(json.dumps(question("messages", text)))
    options = f"-sN -w '\\n%{{http_code}}' -H \"x-api-key: {token}\" -d {body}"
    return f'curl {options} "$ANTHROPIC_BASE_URL{path}"'


def in_container(host, container, script):
    return host.sh(f"docker exec -i {container} genie exec sh -e", stdin=script)


def status(fleet, chat, *arguments, **options):
    return int(fleet.inside(chat, curl(*arguments, **options))[-3:])


def key_that_the_model_gets(fleet, container, host=None):
    assert in_container(host or fleet.mq1, container, curl()).endswith("200")
    return fleet.model.answered[-1].api_key


def counted(calls):
    """Wait until at least that many calls are counted, and return the Agent's sum."""

    def enough():
        # The last calls of an earlier test may come late, as those of a deleted Agent.
        found = [x for x in do(spend.summary, "agent", date.min, date.max) if x.agent == "reviewer"]
        return found and found[0].calls >= calls and found[0]

    return wait_for(enough, f"{calls} calls to be counted")
