"""The Docker proxy, GitHub App tokens and Git."""

import json
import shlex

import pytest
from cryptography.hazmat.primitives import serialization

from jobs.actions import marquees, vault
from lab.shell import run
from tests.support import services
from tests.support.records import USER, runs_of, sql


def curl(path, method):
    options = f"-s -w '\\n%{{http_code}}' --path-as-is -X {method}"
    return f"curl {options} --unix-socket ${{DOCKER_HOST#unix://}} {shlex.quote(f'http://d{path}')}"


def docker(fleet, chat, path):
    body, _, status = fleet.inside(chat, curl(path, "GET")).rpartition("\n")
    return int(status), body


def test_a_genie_sees_only_itself_and_changes_nothing(fleet, genie):
    chat, neighbour = genie, fleet.start("b")
    own, other = fleet.container(chat), fleet.container(neighbour)
    other_id = fleet.mq1.inspect(other)["Id"]

    for path in ("/containers/json?all=1", "/v1.45/containers/json?filters=%7B%7D"):
        assert [each["Names"] for each in json.loads(docker(fleet, chat, path)[1])] == [[f"/{own}"]]
    for path in (f"/containers/{own}/json", f"/containers/{own}/logs?stdout=1", "/version"):
        assert docker(fleet, chat, path)[0] == 200
    for path in ("/volumes", "/networks", "/images/json"):
        status, body = docker(fleet, chat, path)
        assert status == 200
        assert not any(
            each in body for each in (str(neighbour.agent_id), neighbour.project, "traefik")
        )
    refused = [
        *(("POST", f"/{each}") for each in ("containers/create", "volumes/create", "build")),
        *(("POST", f"/containers/{own}/{action}") for action in ("exec", "kill", "update")),
        ("DELETE", f"/containers/{own}"),
        *(
            ("GET", each)
            for each in ("/info", "/events", "/images/get", f"/containers/{own}/export")
        ),
        *(
            ("GET", f"/containers/{name}/{view}")
            for name in (
                other,
                other_id,
                "genie-traefik",
                f"{own}/../{other}",
                f"{own}%2F..%2F{other}",
            )
            for view in ("json", "logs?stdout=1", "archive?path=/genie", "top")
        ),
    ]
    script = "\n".join(f"{curl(path, method)} -o /dev/null" for method, path in refused)
    statuses = fleet.inside(chat, script).split()
    assert (len(statuses), set(statuses)) == (len(refused), {"403", "404"})
    assert fleet.mq1.containers() == sorted([own, other])

    # Nor does the network lead from one to the other.
    [network] = fleet.mq1.inspect(other)["NetworkSettings"]["Networks"].values()
    url = f"http://{network['IPAddress']}:39000/api/health"
    ask = f"curl -s -m 2 -o /dev/null -w '%{{http_code}}' {url} || true"
    assert (fleet.inside(neighbour, ask), fleet.inside(chat, ask)) == ("200", "000")


def test_an_admin_can_grant_the_full_socket_and_take_it_back(fleet, genie):

    for granted, status in ((True, 200), (False, 403)):
        marquees.change(USER, genie.marquee_id, {"root_docker": granted})
        fleet.until(genie, "running")

        assert docker(fleet, genie, "/info")[0] == status
        assert ("root on this host" in str(fleet.marquee().warnings)) == granted


def whoami(fleet, chat, server):
    """Calls the tool at the URL that the CLI's own config names."""
    url = json.loads(fleet.inside(chat, "cat ~/.claude.json"))["mcpServers"][server]["url"]
    call = shlex.quote(json.dumps({"id": 1, "method": "tools/call"}))
    return json.loads(fleet.inside(chat, f"curl -s -d {call} {url}"))["result"]["content"][0][
        "text"
    ]


@pytest.mark.long
def test_github_app_tokens_are_minted_and_renewed_without_a_redeploy(fleet, tmp_path):
    run("ssh-keygen", "-q", "-t", "rsa", "-m", "PEM", "-N", "", "-f", tmp_path / "app.pem")
    public_key = serialization.load_ssh_public_key((tmp_path / "app.pem.pub").read_bytes())
    minted = []
    with (
        services.github_api(public_key, "4711", minted) as api,
        services.mcp_server(fleet.lab.gateway) as mcp,
        fleet.with_settings(
            github_app_id=4711,
            github_app_key_file=tmp_path / "app.pem",
            github_api_url=api,
            github_mcp_url=f"{mcp}/github/",
            github_renew_seconds=3600,
        ),
    ):
        granted = "11:acme/app, 11:acme/docs, 22:*, 404:acme/app"
        chat = fleet.start(github_installations="11, 22, 404", github_repositories=granted)

        assert whoami(fleet, chat, "github-22").startswith("/github/ Bearer ghs_22_everything_")
        first = whoami(fleet, chat, "github")
        assert "ghs_11_app+docs_" in first
        fleet.guard(lambda: whoami(fleet, chat, "github") != first, "a renewed token")
        assert whoami(fleet, chat, "github").split()[-1] in minted
        fleet.when(
            chat, lambda now: "no token for installation 404: HTTP 404" in now.summary, guarded=True
        )

        # As an Agent of format 1 has it, whose installations no admin has granted.
        sql("UPDATE agents SET github_repositories = '{}'")
        fleet.when(
            chat, lambda now: "until an admin names its repositories" in now.summary, guarded=True
        )
    assert not [token for token in minted if token.startswith("ghs_11_everything")]
    assert len(runs_of(chat)) == 1
    assert fleet.inside(chat, "grep -rl canary /data || true") == ""


@pytest.fixture
def repository(tmp_path):
    run("git", "init", "--bare", "--initial-branch=main", tmp_path / "charts.git")
    return tmp_path / "charts.git"


def test_a_genie_clones_once_commits_and_pushes_to_a_private_repository(fleet, repository):
    gateway, offered_elsewhere = fleet.lab.gateway, []
    vault.put(USER, "git", "a wrong token")
    with (
        services.git_host(gateway, repository.parent, "git-canary $x", []) as url,
        services.git_host(gateway, repository.parent, "other", offered_elsewhere) as elsewhere,
    ):
        identity = {"git_name": 'Zoë "Z" {{ 7*7 }}', "git_email": "zoe@example.com"}
        chat = fleet.start(git_url=f"{url}/charts.git", links={"git_token": "git"}, **identity)
        fleet.when(chat, lambda now: "was not cloned" in now.summary, guarded=True)

        vault.put(USER, "git", "git-canary $x")
        fleet.until(chat, "running")
        fleet.inside(chat, "git commit --allow-empty -m 'Set sail'; git push origin HEAD:main")
        fleet.inside(chat, f"! GIT_TERMINAL_PROMPT=0 git ls-remote {elsewhere}/charts.git")

        log = run("git", "-C", repository, "log", "--format=%an <%ae> %s")
        assert log == "{git_name} <{git_email}> Set sail\n".format(**identity)
        assert offered_elsewhere == []
        assert fleet.inside(chat, "grep -rl git-canary /data || true; cd ..; rm -rf charts") == ""
        fleet.restarted(chat)
        fleet.when(chat, lambda now: "charts is missing" in now.summary, guarded=True)
        assert fleet.inside(chat, "pwd; ls") == "/data/workspace"
