"""A private repository on a real Gitea, cloned and pushed to as its developers would."""

import base64
import uuid

import pytest

from jobs.actions.edits import MountedFile
from lab.services.gitea import USER as OWNER
from lab.services.model import PREFIX
from lab.shell import wait_for
from tests.support.furnished import host_key
from tests.support.records import edit_agent
from tests.support.tasks import hand_over, result
from tests.support.workspace import screen


class Repository:
    def __init__(self, gitea):
        self.gitea, self.name = gitea, f"r{uuid.uuid4().hex[:8]}"
        self.url = gitea.new_repository(self.name)
        self.ssh_url = self.call("GET", "")["ssh_url"]

    def call(self, method, path, body=None):
        return self.gitea.call(method, f"/repos/{OWNER}/{self.name}{path}", body)

    def add(self, files, **where):
        changes = [
            {
                "operation": "create",
                "path": path,
                "content": base64.b64encode(text.encode()).decode(),
            }
            for path, text in files.items()
        ]
        self.call("POST", "/contents", {"files": changes, **where})

    def last_subject(self, branch):
        return self.call("GET", f"/branches/{branch}")["commit"]["message"].strip()


@pytest.fixture
def repository(fleet):
    return Repository(fleet.lab.gitea)


def test_over_https_the_cli_starts_in_the_checkout_with_its_instructions(fleet, repository):
    settings = '{"env": {"FROM_THE_REPOSITORY": "yes"}, "permissions": {"allow": ["Bash"]}}'
    repository.add(
        {"CLAUDE.md": "Mind the tides.", ".claude/settings.json": settings}, new_branch="next"
    )
    chat = fleet.start(
        image="", git_url=repository.url, git_token=repository.gitea.token, git_branch="next"
    )

    said = fleet.ctl("ask", "reviewer", "run the command: echo $FROM_THE_REPOSITORY $PWD")

    assert said == f"{PREFIX} yes /data/workspace/{repository.name}"
    assert any("Mind the tides." in each.text for each in fleet.model.requests)
    wait_for(lambda: "for shortcuts" in screen(fleet, chat), "the CLI, with no question of trust")
    fleet.inside(chat, "git commit --allow-empty -m 'Over HTTPS'; git push")
    assert repository.last_subject("next") == "Over HTTPS"


def test_over_ssh_it_needs_its_deploy_key_and_the_right_host_key(fleet, repository):
    repository.add({"web/app.js": ""})
    chat = fleet.start(git_url=repository.ssh_url, directory="web")
    fleet.when(chat, lambda now: "Add the Agent's deploy key" in now.summary, guarded=True)
    key = fleet.ctl("agent", "deploy-key", "reviewer")
    repository.call("POST", "/keys", {"title": "Genie", "key": key, "read_only": False})

    fleet.restarted(chat)

    assert fleet.inside(chat, "pwd") == f"/data/workspace/{repository.name}/web"
    fleet.inside(chat, "git commit --allow-empty -m 'Over SSH'; git push")
    assert repository.last_subject("main") == "Over SSH"
    assert fleet.inside(chat, "grep -rl 'PRIVATE KEY' /data || true") == ""
    fetch = "git fetch 2>&1 || true"
    seen = fleet.inside(chat, "cat /data/.genie/known_hosts")
    fleet.inside(chat, f"echo '{seen.split()[0]} {host_key()}' >/data/.genie/known_hosts")
    assert "Host key verification failed" in fleet.inside(chat, fetch)
    for pinned, is_refused in ((seen, False), (host_key(), True)):
        edit_agent(chat, fields={"git_host_key": pinned})
        fleet.restarted(chat)
        assert ("Host key verification failed" in fleet.inside(chat, fetch)) == is_refused


@pytest.mark.long
def test_submodules_and_large_files_reach_the_checkout_a_task_and_its_pull_request(
    fleet, repository
):
    gitea, library = repository.gitea, Repository(repository.gitea)
    first = fleet.start("first", git_url=repository.url, git_token=gitea.token)
    fleet.inside(
        first,
        f"""git submodule add ../{library.name}.git lib; git lfs track '*.bin'; mkdir web
        echo large >web/a.bin; git add -A; git commit -m 'With parts'; git push""",
    )
    chat = fleet.request_start(
        image="",
        approval="unattended",
        git_url=repository.ssh_url,
        git_host=gitea.url,
        git_token=gitea.token,
        directory="web",
        files=[MountedFile(name="guide", content=b"Mounted")],
    )
    key = fleet.ctl("agent", "deploy-key", "reviewer")
    gitea.call("POST", "/user/keys", {"title": repository.name, "key": key})
    fleet.until(chat, "running")
    fleet.restarted(chat)
    assert fleet.inside(chat, "cat a.bin; ls ../lib").split() == ["large", "README.md"]

    order = (
        "run the command: git clean -xfd; until test -e guide; do sleep 0.2; done; "
        "cat a.bin ../lib/README.md >b.bin"
    )
    task = fleet.task_reaches(hand_over(chat, order, pull_request=True), "done")

    assert (task.problem, task.pull_request) == (
        "",
        repository.call("GET", "/pulls")[0]["html_url"],
    )
    assert [each["path"] for each in result(task).files] == ["web/b.bin"]
    pulled = fleet.inside(first, f"git pull -q origin {task.branch}; cat web/b.bin")
    assert pulled.split()[:3] == ["large", "#", library.name]


@pytest.mark.long
def test_a_genie_that_began_without_a_repository_keeps_its_directory(fleet, repository):
    chat = fleet.start()
    edit_agent(chat, fields={"git_url": repository.url, "git_token": repository.gitea.token})
    fleet.restarted(chat)
    assert fleet.inside(chat, "pwd; ls").split() == ["/data/workspace", repository.name]

    edit_agent(chat, fields={"directory": "."})
    fleet.restarted(chat)
    assert fleet.inside(chat, "pwd") == f"/data/workspace/{repository.name}"
