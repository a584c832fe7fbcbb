"""A repository's URL, a directory and packages, as people type them."""

import pytest

from fleet.agents.config import AgentConfig
from fleet.errors import FleetError
from fleet.support.validation import plainly
from runtime.genie.tasks.forge import web_address
from runtime.genie.workspace.directory import name_of


def config(**fields):
    with plainly():
        return AgentConfig(name="a", provider="gemini", **fields)


@pytest.mark.parametrize(
    ("url", "origin", "on_the_web"),
    [
        (" git@Example.com:team/app.git\n", "https://example.com", "/team/app.git"),
        ("SSH://git@example.com:2222/team/app", "https://example.com", "/team/app"),
        ("http://example.com:3000/team/app.git/", "http://example.com:3000", "/team/app.git/"),
    ],
)
def test_a_url_is_taken_as_a_forge_offers_it(url, origin, on_the_web):
    agent = config(git_url=url)

    assert (agent.git_origin, name_of(agent.git_url)) == (origin, "app")
    assert web_address(agent.git_url, agent.git_origin) == origin + on_the_web


def test_packages_are_split_at_commas_spaces_and_line_ends():
    typed = "LibPQ-dev, g++\r\n\r\npython3.13-venv  jq=1.7.1-6+deb13u1,"

    assert config(packages=typed).packages == (
        "libpq-dev",
        "g++",
        "python3.13-venv",
        "jq=1.7.1-6+deb13u1",
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("git_url", url) for url in ("ext::sh -c id", "/data/x", "file:///x", "example.com/a/b")),
        *(
            ("git_url", url)
            for url in ("-oProxyCommand=x@h:a", "git@-h:a", "git@h:-a", "git@h\nx:a")
        ),
        *(("git_url", url) for url in ("ssh://git:secret@h/a", "https://token@h/a", "git@h:.")),
        *(("packages", each) for each in ("a;id", "$(id)", "-oDebug=1", "git-", "./a.deb", "lib*")),
        *(("directory", each) for each in ("/etc", "..", "a/../..", "~/a", "a\nb")),
        ("git_branch", "--upload-pack=x"),
        ("git_host_key", "SHA256:abc"),
    ],
)
def test_what_could_be_taken_for_more_than_a_name_is_refused(name, value):
    with pytest.raises(FleetError) as refusal:
        config(**{name: value})

    assert name in refusal.value.where
