"""What a Genie is told, and what its gateway gets instead."""

import json
import uuid

import pytest
import yaml

from fleet.agents.providers import PROVIDERS
from fleet.deploy import runtime_config
from fleet.deploy.failures import StepError
from fleet.deploy.genie_file import GenieFile
from fleet.errors import FleetError
from fleet.gateway import grant, networks
from fleet.gateway.grant import Found
from fleet.genies.target import Target
from fleet.support.validation import plainly
from runtime.edge.gateway.network.addresses import Addresses
from runtime.edge.gateway.network.allow_lists import is_listed

TARGET = Target("panel", "c", "a", 0)
SECRETS = {
    **dict.fromkeys(("api_key", "platform_key", "git_token"), "canary-" * 4),
    **dict.fromkeys(("github_token", "gitea_token"), "canary-" * 4),
    "git_url": "https://Git.test/team/app.git",
    "mcp_servers": {
        "wiki": {"url": "https://wiki.test/mcp", "headers": {"X-Key": "canary-header"}},
        "search": {"url": "https://search.test/mcp?key=canary-query"},
        "open": {"url": "https://open.test/mcp"},
    },
}


def genie(provider="claude-code", **fields):
    with plainly():
        return GenieFile(id=uuid.uuid4(), slot=0, name="x", provider=provider, **SECRETS | fields)


def told(file):
    return yaml.safe_load(runtime_config.render(file, TARGET, behind_the_gateway=True))


@pytest.mark.parametrize("auth", ["api-key", "mana"])
@pytest.mark.parametrize("provider", [n for n, each in PROVIDERS.items() if each.from_registry])
def test_a_genies_file_holds_none_of_its_tokens(configure, provider, auth):
    configure(mana_url="https://mana.test", fibe_mcp_url="https://fibe.test/mcp")
    configure(gitea_mcp_url="https://gitea.test/mcp")
    file = genie(provider, auth=auth)

    assert "canary" not in json.dumps(told(file))
    assert grant.parts(grant.document(file, TARGET)) == [
        *("model", "git", "mcp:fibe", "mcp:github", "mcp:gitea", "mcp:wiki", "mcp:search")
    ]
    assert set(told(file)["git"]["through"]) == {"https://Git.test/", "https://git.test/"}


@pytest.mark.parametrize(
    ("provider", "route", "real", "in_the_genie"),
    [
        ("claude-code", "", "https://api.anthropic.com", '/model"'),
        ("openai-codex", "", "https://api.openai.com", '/model/v1"'),
        ("gemini", "", "https://generativelanguage.googleapis.com", '/model"'),
        ("opencode", "", "https://openrouter.ai/api", '/model/api/v1"'),
        ("opencode", "gemini", "https://generativelanguage.googleapis.com", '/model/v1beta"'),
    ],
)
def test_with_no_model_url_the_key_goes_to_the_providers_own(provider, route, real, in_the_genie):
    file = genie(provider, route=route)

    assert grant.routes(file)["model"]["url"] == real
    assert grant.URL + in_the_genie in json.dumps(told(file))


def test_a_model_url_in_a_variable_is_the_gateways_to_follow():
    file = genie(env={"ANTHROPIC_BASE_URL": "https://proxy.test/team", "HTTPS_PROXY": "http://p"})

    assert grant.routes(file)["model"]["url"] == "https://proxy.test/team"
    assert "ANTHROPIC_BASE_URL" not in told(file)["env"]
    assert "127.0.0.1" in told(file)["env"]["no_proxy"]


@pytest.mark.parametrize(
    "fields",
    [{"provider": "cursor"}, {"gateway": False}, {"model_url": "http://localhost:4000"}],
    ids=str,
)
def test_a_key_that_no_gateway_can_add_stays_inside_and_allows_no_budget(fields):
    assert SECRETS["api_key"] in told(genie(**fields))["credentialEnv"].values()
    with pytest.raises(StepError, match="A budget could not be kept"):
        grant.is_behind_the_gateway(genie(**fields, budget_usd=1), Found.GATEWAY)


def test_only_a_url_of_an_admins_may_be_private_by_itself(configure):
    configure(model_url="http://10.0.0.1")

    def is_trusted(url, installation="panel"):
        document = grant.document(genie(model_url=url), Target(installation, "c", "a", 0))
        return document["routes"]["model"]["is_trusted"]

    assert [is_trusted(url) for url in ("http://10.0.0.1", "http://10.0.0.1/x")] == [True, False]
    assert is_trusted("http://10.0.0.2", "hand")


def test_without_a_gateway_limits_are_refused_and_a_newly_chosen_image_gets_no_key():
    for found in (Found.NO_GATEWAY, Found.OLD_IMAGE):
        assert not grant.is_behind_the_gateway(genie(image="own"), found)
        for limit in ({"budget_usd": 1}, {"task_budget_usd": 1}, {"allowed_hosts": "none"}):
            with pytest.raises(StepError, match="needs the gateway"):
                grant.is_behind_the_gateway(genie(**limit), found)
    chosen = genie(image="own", image_may_hold_keys=False)
    assert grant.is_behind_the_gateway(chosen, Found.OLD_IMAGE)


@pytest.mark.parametrize(
    ("name", "port", "expected"),
    [
        ("docs.test", "443", True),
        ("www.docs.test", "443", False),
        ("a.b.cdn.test", "80", True),
        ("cdn.test", "80", False),
        ("evilcdn.test", "80", False),
        ("api.github.com", "443", True),
        ("xn--bcher-kva.test", "443", True),
        ("10.1.2.3", "443", False),
        # What its settings name, if it has to go there by itself.
        ("open.test", "443", True),
        ("open.test", "22", False),
        ("git.test", "2222", True),
        ("api.anthropic.com", "443", False),
    ],
)
def test_what_an_allow_list_covers(name, port, expected):
    listed = " Docs.test., *.CDN.test\r\n@GitHub bücher.test"
    file = genie(allowed_hosts=listed, git_url="ssh://git@git.test:2222/a/b")

    assert is_listed(grant.document(file, TARGET)["hosts"], name, port) == expected


@pytest.mark.parametrize(
    "entry", ["10.1.2.3", "*", "*.1", "a.test:443", "https://a.test", "@rubygems", "0x7f", "a/b"]
)
def test_an_allow_list_takes_only_names(entry):
    with pytest.raises(FleetError, match="cannot be listed"):
        genie(allowed_hosts=[entry])


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" 10.0.0.0/8", "10.0.0.0/8"),
        ("10.1.2.3/32", "10.1.2.3"),
        ("10.1.0.0/16:443", "10.1.0.0/16:443"),
        ("FD00::/8", "fd00::/8"),
        ("[fd00::1]:22", "[fd00::1]:22"),
        ("Git.Internal.:22", "git.internal:22"),
        *((each, None) for each in ("10.1.2.3/8", "10.1.2", "a:0", "a:70000", "a;id", "$(id)", "")),
        *((each, None) for each in ("http://a.test", "fe80::1%$(id)", "*.internal", "-j")),
    ],
)
def test_an_exception_is_read_as_people_type_it_or_refused(typed, stored):
    if stored:
        assert str(networks.parse(typed)) == stored
    else:
        with pytest.raises(ValueError, match="cannot be read"):
            networks.parse(typed)


@pytest.mark.parametrize(
    ("name", "address", "port", "expected"),
    [
        ("", "198.51.100.1", 22, True),
        ("", "2001:db8::2", 22, True),
        *(("", own, 22, False) for own in ("203.0.113.9", "2001:db8::9", "::ffff:203.0.113.9")),
        *(("", each, 80, False) for each in ("10.9.9.9", "100.64.0.1", "fd12::1", "fe80::1", "::")),
        ("", "10.1.0.1", 80, True),
        ("", "192.168.0.5", 443, True),
        ("", "192.168.0.5", 22, False),
        ("git.internal", "172.16.0.1", 22, True),
        ("git.internal", "172.16.0.1", 80, False),
        ("git.internal", "169.254.1.1", 22, False),
    ],
)
def test_which_addresses_the_gateway_connects_to(name, address, port, expected):
    allowed = ["10.1.0.0/16", "192.168.0.5:443", "git.internal:22"]
    addresses = Addresses(networks.rules(allowed, ["203.0.113.9", "2001:db8::9", "a.name"]))

    assert addresses.is_open(name, address, port) == expected
