"""A task's worktree, its diff and its pull request, with real Git and a scripted GitHub."""

import os
import shutil

import pytest

from fleet.errors import FleetError
from jobs.actions import tasks as actions
from lab.shell import run
from runtime.genie.tasks.forge import Forge
from tests.support.records import USER
from tests.support.tasks import hand_over, patch, reply, result, story

pytestmark = pytest.mark.slow


def push_from_elsewhere(github, tmp_path, branch, name):
    folder, git = (
        tmp_path / "elsewhere",
        ("git", "-c", "user.name=R", "-c", "user.email=r@lab.test"),
    )
    shutil.rmtree(folder, ignore_errors=True)
    run("git", "clone", "--branch", branch, tmp_path / "github/team/app.git", folder)
    (folder / name).write_text("From elsewhere\n")
    for command in (("add", name), ("commit", "-m", f"Add {name}"), ("push",)):
        run(*git, "-C", folder, *command)


def subjects(github, revisions):
    return github.git("app", "log", "--format=%s", "--no-merges", revisions).splitlines()


def test_both_turns_reach_one_pull_request_and_the_base_is_left_alone(
    running, local, github, tmp_path
):
    chat = running(**github.settings)
    task = local.until(hand_over(chat, "edit one 1\nsay Added one.", pull_request=True), "done")
    push_from_elsewhere(github, tmp_path, task.branch, "reviewed")
    push_from_elsewhere(github, tmp_path, "main", "later")

    task = local.until(reply(task, "run git checkout -qB main\nedit two 2"), "done")

    [pull] = github.pulls
    assert (task.pull_request, task.problem, task.is_pushed) == (pull["html_url"], "", True)
    assert (pull["title"], pull["body"], pull["base"]["ref"]) == (
        "edit one 1",
        "Added one.",
        "main",
    )
    assert subjects(github, f"main..{task.branch}")[1:] == ["Add reviewed", "edit one 1"]
    assert subjects(github, "main") == ["Add later", "Begin"]
    assert [each["path"] for each in result(task).files] == ["one", "reviewed", "two"]
    fresh_one = local.until(hand_over(chat, "run ls"), "done")
    assert (local.work_folder(fresh_one) / "later").exists()
    assert result(fresh_one).files == []


def test_rewritten_history_is_not_forced_and_a_closed_pull_request_gets_a_successor(
    running, local, github
):
    task = local.until(hand_over(running(**github.settings), "edit one 1"), "done")
    assert github.pulls == []
    task = local.until(actions.publish(USER, task.id), "done")
    pushed = github.git("app", "rev-parse", task.branch)

    task = local.until(reply(task, "run git commit --amend -qm Rewritten"), "done")

    assert ("git push failed" in task.problem, task.is_pushed) == (True, False)
    assert github.git("app", "rev-parse", task.branch) == pushed
    github.pulls[0]["state"] = "closed"
    task = local.until(reply(task, "edit two 2"), "done")
    assert (task.problem, task.pull_request) == ("", github.pulls[1]["html_url"])


def test_a_pull_request_that_exists_is_found_and_an_empty_one_is_refused(running, local, github):
    task = local.until(hand_over(running(**github.settings), pull_request=True), "done")
    assert task.problem == "It has no commit that main lacks."
    head = {"label": f"team:{task.branch}"}
    github.pulls.append({"number": 1, "state": "open", "head": head, "html_url": "https://a.test"})

    task = local.until(reply(task, "edit one 1"), "done")

    assert (task.problem, task.pull_request, len(github.pulls)) == ("", "https://a.test", 1)


@pytest.mark.parametrize(
    ("order", "place"),
    [
        ("echo key=$CANARY >.env", "is in .env (commit "),
        ("printf '\\0%s' $CANARY >dump", "is in dump (commit "),
        ("echo $CANARY >old; git add old; git commit -qm Old; rm old", "is in old (commit "),
        ("git commit --allow-empty -qm $CANARY", "is in a commit's message"),
    ],
)
def test_a_secret_is_not_pushed_until_it_is_out_of_every_commit(
    running, local, github, order, place
):
    # The repository has "Read me" already, so pushing that again gives nothing away.
    chat = running(env={"CANARY": "canary-in-the-mine", "HEADING": "Read me"}, **github.settings)
    orders = f"run cp README.md copy\nrun {order}"

    task = local.until(hand_over(chat, orders, pull_request=True), "done")

    assert (place in task.problem, task.is_pushed, github.pulls) == (True, False, [])
    assert task.branch not in github.git("app", "branch")
    task = local.until(reply(task, "run git reset -q origin/main; rm -f .env dump"), "done")
    assert (task.problem, len(github.pulls)) == ("", 1)
    assert "canary-in" not in github.git("app", "log", "--patch", "--text", task.branch)


def test_the_diff_names_binary_and_odd_files_applies_and_runs_no_hook(
    running, local, github, tmp_path
):
    (local.folder / "staged/files").mkdir()
    (local.folder / "staged/files/guide [1].md").write_text("Mounted")
    orders = [
        "run printf 'a\\r\\n' >'<b>é x'; printf '\\0' >bin; git mv README.md moved; cat guide*",
        "run mkdir h; echo 'touch hooked' >h/pre-commit; chmod +x h/*; git config core.hooksPath h",
    ]
    task = local.until(hand_over(running(**github.settings), "\n".join(orders)), "done")

    files = {each["path"]: each["binary"] for each in result(task).files}
    assert files == {"<b>é x": False, "bin": True, "moved": False, "h/pre-commit": False}
    assert not (local.work_folder(task) / "hooked").exists()
    assert (local.work_folder(task) / "guide [1].md").read_text() == "Mounted"
    run("git", "apply", "--exclude=bin", input=patch(task), cwd=tmp_path / "files")
    assert (tmp_path / "files/<b>é x").read_bytes() == b"a\r\n"


def test_a_large_diff_is_cut_and_says_so(running, local):
    task = local.until(hand_over(running(), "run seq 400000 >big"), "done")

    assert (result(task).is_cut, result(task).files[0]["added"]) == (True, 400_000)
    assert 900_000 < len(patch(task)) <= 1_000_000


def test_a_missing_base_fails_with_its_name(running, local, github):
    task = local.until(hand_over(running(**github.settings), base="nowhere"), "failed")

    assert "couldn't find remote ref refs/heads/nowhere" in task.detail


def test_tidying_removes_only_what_is_pushed_and_a_reply_brings_it_back(running, local, github):
    chat = running(**github.settings)
    pushed = local.until(hand_over(chat, "edit one 1", pull_request=True), "done")
    touched_since = local.until(hand_over(chat, "edit one 1", pull_request=True), "done")
    (local.work_folder(touched_since) / "by-hand").touch()
    unpushed = local.until(hand_over(chat, "edit one 1"), "done")
    only_read = local.until(hand_over(chat), "done")
    every = (pushed, touched_since, unpushed, only_read)
    local.call(local.desk.tidy())
    assert all(local.work_folder(each).exists() for each in every)
    for start in local.folder.glob("records/tasks/*/*.start"):
        os.utime(start, (0, 0))

    local.call(local.desk.tidy())

    assert [local.work_folder(each).exists() for each in every] == [False, True, True, False]
    assert list(local.folder.glob("records/tasks/*/*.events")) == []
    local.until(reply(pushed, "run cat one >two"), "done")
    assert (local.work_folder(pushed) / "two").read_text() == "1\n"
    assert len(github.pulls) == 2


def test_tidying_spares_a_pushed_task_whose_submodule_has_commits(running, local, github):
    order = "run git init -q lib; git -C lib commit -q --allow-empty -m Inner"
    task = local.until(hand_over(running(**github.settings), order, pull_request=True), "done")
    for start in local.folder.glob("records/tasks/*/*.start"):
        os.utime(start, (0, 0))

    local.call(local.desk.tidy())

    assert (task.is_pushed, (local.work_folder(task) / "lib/.git").exists()) == (True, True)


def test_a_discard_takes_a_confirmation_for_the_last_turn_and_spares_the_others(
    running, local, github
):
    chat = running(**github.settings)
    task, other = (local.until(hand_over(chat, "edit one 1"), "done") for _ in range(2))
    for confirmation, turn in (("", 1), ("reviewer", 0)):
        with pytest.raises(FleetError, match="Nothing was deleted"):
            actions.discard(USER, task.id, confirmation, turn)

    task = local.until(actions.discard(USER, task.id, "reviewer", 1), "done")

    assert (task.is_discarded, local.work_folder(task).exists()) == (True, False)
    branches = run("git", "-C", local.work_folder(other), "branch", "--format=%(refname:short)")
    assert (branches.split(), bool(story(task))) == ([other.branch], True)
    with pytest.raises(FleetError, match="it was discarded"):
        reply(task, "More")


@pytest.mark.parametrize(
    ("url", "kind", "pulls"),
    [
        ("https://github.com/a/b.git", "", "https://api.github.com/repos/a/b/pulls"),
        ("https://git.test/a/b", "github", "https://git.test/api/v3/repos/a/b/pulls"),
        ("http://git.test:3000/sub/a/b/", "", "http://git.test:3000/sub/api/v1/repos/a/b/pulls"),
    ],
)
def test_the_token_goes_to_the_repositorys_own_forge(url, kind, pulls):
    assert Forge(url, kind, ("user", "token"))._pulls == pulls
