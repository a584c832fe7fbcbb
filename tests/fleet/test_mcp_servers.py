"""A user's own MCP servers, as READMEs and editors write them."""

import json

import pytest

from fleet.agents import mcp_config, mcp_variables
from fleet.agents.mcp_config import McpServer
from fleet.errors import FleetError

ENV = {"TOKEN": "s3cret ${OTHER}", "OTHER": "other", "EMPTY": "", "LINES": "a\nB: c"}
URL = "https://wiki.test/mcp"
FROM_AN_EDITOR = """// My servers
{
  "inputs": [],
  "servers": { /* one "so far,
    more later */
    "wiki": {"url": "https://wiki.test//mcp", "headers": {"A": "/* kept */ \\",}",},}, // why not
  },
}
// the end"""


def test_vs_codes_file_is_read_with_its_comments_and_trailing_commas():
    wiki = McpServer(url="https://wiki.test//mcp", headers={"A": '/* kept */ ",}'})

    assert mcp_config.parse(FROM_AN_EDITOR) == {"wiki": wiki}
    assert mcp_config.parse(FROM_AN_EDITOR.replace("\n", "\r\n")) == {"wiki": wiki}
    assert mcp_config.parse(f'{{"editor.tabSize": 2, "mcp": {FROM_AN_EDITOR}\n}}') == {"wiki": wiki}


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ('/* one\ntwo */ {"mcpServers": {\n"a": {} "b"}}', "line 3"),
        ('{"mcpServers": {"a": {"command": "C:\\Users"}}}', "Invalid .escape"),
        ('{"a": {"command": "x"}}', "expected"),
        ('{"servers": {}, "mcpServers": {}}', "has both"),
        ('{"servers": {"a": {"command": "x", "envFile": ".env"}}}', "a has an envFile"),
        ('{"mcpServers": {"a": {}}}', "a: Give either a command or a url"),
        ('{"mcpServers": {"docker": {"command": "x"}}}', "not `docker`"),
        (
            json.dumps({"servers": {"a": {"url": URL, "headers": {"A": "canary\nB: c"}}}}),
            "one line",
        ),
    ],
)
def test_bad_json_names_the_cause(pasted, cause):
    with pytest.raises(FleetError, match=cause) as refusal:
        mcp_config.parse(pasted)
    assert "canary" not in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("Bearer ${TOKEN}", "Bearer s3cret ${OTHER}"),
        ("${env:OTHER}:${OTHER}${EMPTY}", "other:other"),
        ("Bearer $OTHER", "Bearer other"),
        ("${OTHER:-a} ${EMPTY:-b} ${ABSENT:-c}${ABSENT:-}", "other b c"),
        ("$${OTHER} pa$$word pa$WORD $5 \\1", "${OTHER} pa$$word pa$WORD $5 \\1"),
    ],
)
def test_a_variable_is_taken_from_the_agents_env_once(typed, sent):
    remote, problems = mcp_variables.fill(McpServer(url=URL, headers={"A": typed}), ENV)
    local, more = mcp_variables.fill(McpServer(command="x", args=[typed], env={"A": typed}), ENV)

    assert (remote.headers, local.env, local.args) == ({"A": sent}, {"A": sent}, (sent,))
    assert problems + more == []


@pytest.mark.parametrize(
    "server",
    [
        McpServer(command="/bin/sh", args=["-c", 'x=1; serve "${TOKEN}" ${x}']),
        McpServer(command="mcp-remote", args=["Authorization:${TOKEN}"], env={"TOKEN": "own"}),
    ],
)
def test_what_the_server_expands_itself_is_left_to_it(server):
    assert mcp_variables.fill(server, ENV) == (server, [])


@pytest.mark.parametrize(
    ("fields", "where", "words"),
    [
        ({"url": URL, "headers": {"A": "Bearer ${WIKI}"}}, ("headers", "A"), "uses ${WIKI}"),
        ({"url": URL, "headers": {"A": "${LINES}"}}, ("headers", "A"), "not one line"),
        ({"url": f"{URL}?key=${{TOKEN}}"}, ("url",), "Write this one out"),
        ({"command": "x", "args": ["${workspaceFolder}"]}, ("args", 0), "${workspaceFolder}"),
        ({"command": "x", "env": {"A": "${input:api-key}"}}, ("env", "A"), "${input:api-key}"),
        ({"command": "x", "env": {"A": "$PASSW0RD"}}, ("env", "A"), "uses a name after a $"),
    ],
)
def test_what_cannot_be_filled_in_is_named_and_stays_as_typed(fields, where, words):
    server, [problem] = mcp_variables.fill(McpServer(**fields), ENV)

    assert (server, problem.where, words in problem.message) == (McpServer(**fields), where, True)


def test_a_variables_name_is_no_secret_and_its_default_is():
    headers = {"A": "Bearer ${TOKEN}", "B": "Bearer ${TOKEN:-fallback}", "C": "Bearer typed"}

    assert McpServer(url=URL, headers=headers).secrets() == ["fallback", "typed"]
