"""A task's folder: a worktree on a branch of its own, or without a repository a plain folder.

Both have a Git directory outside the folder, so that both have commits and a diff.
"""

import asyncio
import hashlib
import re
import shutil
from collections import defaultdict
from pathlib import Path

from runtime.genie import config
from runtime.genie.config import Config
from runtime.genie.tasks import processes, records
from runtime.genie.tasks.records import Json, Task, TaskError
from runtime.genie.workspace import clone, staged_files

GIT_SECONDS = 20 * 60
MOST_FILES = 1000
# What the agent has written is not run here, since nobody has approved that.
SAFELY = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "commit.gpgSign=false")
NO_PART_OF_A_RESULT = ["node_modules/", ".venv/", "__pycache__/"]
HOLDS_A_SECRET = (
    "Nothing was pushed, because one of the Agent's secrets is in {}. Tell the task to take it out "
    "of all its commits. If it is a variable that is no secret, name that in `plain_env`."
)

_repository_locks: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


class Checkout:
    def __init__(self, task: Task, settings: Config) -> None:
        self._task, self._settings = task, settings
        self._folder = task.work_folder

    async def prepare(self, base: str) -> list[str]:
        """Make the folder, or bring it up to date. Return what its user should know."""
        task = self._task
        if is_new := not task.head:
            task.url, task.base = self._settings.git["url"], base
            task.directory = self._settings.directory if task.url else ""
        if task.has_folder and self._folder.is_dir():
            self._unlock()
            notices = []
        else:
            await self._create()
            notices = await self._get_submodules()
        if not task.start_folder.is_dir():
            raise TaskError(f"Its branch has no folder {task.directory}, the Agent's directory.")
        self._link_mounted_files()
        return notices + (await self._take_in_pushes() if task.url and not is_new else [])

    async def commit(self, message: str) -> None:
        self._unlock()
        added = await self._try("add", "--all", "--ignore-errors")
        if (await self._try("diff", "--cached", "--quiet")).status:
            await self._git("commit", "--quiet", "--file=-", typed=message)
        self._task.head = await self._git("rev-parse", "HEAD")
        self._task.save()
        if added.status:
            raise TaskError(f"Some files could not be committed: {added.errors}")

    async def changes(self) -> Json:
        """Compare the last commit with where it left the base."""
        diff = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames")
        between = (f"{self._base_ref}...HEAD", "--")
        patch = await self._try(*diff, "--src-prefix=a/", "--dst-prefix=b/", *between)
        if patch.status:
            raise TaskError(f"Its changes cannot be shown: {patch.errors}")
        counted = await self._git(*diff, "--numstat", "-z", *between)
        found = re.findall(r"([-\d]+)\t([-\d]+)\t(?:\0[^\0]*\0)?([^\0]+)\0", counted)
        files = [
            {"path": path, "binary": True}
            if added == "-"
            else {"path": path, "added": int(added), "removed": int(removed)}
            for added, removed, path in found[:MOST_FILES]
        ]
        is_cut = patch.is_cut or len(found) > MOST_FILES
        return {"patch": patch.output, "files": files, "is_cut": is_cut}

    async def push(self, secrets: list[str]) -> None:
        """Push to the task's own branch. That is never the base, and nothing is forced."""
        task = self._task
        if not task.url:
            raise TaskError("It has no repository, so there is nothing to push to.")
        if task.branch == task.base:
            raise TaskError("Its branch is its base, which is never pushed to.")
        if not await self._shared("rev-list", "--max-count=1", f"{self._base_ref}..{task.head}"):
            raise TaskError(f"It has no commit that {task.base} lacks.")
        if task.pushed != task.head:
            if place := await self._place_of_a_secret(secrets):
                raise TaskError(HOLDS_A_SECRET.format(place))
            if (self._repository / "lfs/objects").is_dir():  # which a hook would have pushed
                await self._shared("lfs", "push", "origin", task.head)
            await self._shared("push", "--", task.url, f"{task.head}:refs/heads/{task.branch}")
            task.pushed = task.head
            task.save()

    async def holds_nothing_of_its_own(self) -> bool:
        """Whether all that is in the folder has been pushed, or was there from the start."""
        task = self._task
        if await self._git("rev-parse", "HEAD") != task.head or await self._git("status", "-s"):
            return False
        changed = await self._git("diff", "--raw", f"{self._base_ref}...HEAD", "--")
        if re.search(r"^:\d+ 160000 ", changed, re.MULTILINE):
            return False  # a submodule's own commits are never pushed
        if task.pushed == task.head:
            return True
        # With no commit to show, what Git ignores may be the very result.
        ignored = await self._git("ls-files", "-z", "--others")
        is_bare = all((self._folder / name).is_symlink() for name in ignored.split("\0")[:-1])
        return is_bare and not await self._git("rev-list", "-1", f"{self._base_ref}..HEAD")

    async def remove(self, with_commits: bool) -> None:
        task = self._task
        task.has_folder = False
        if with_commits:
            task.head = task.pushed = ""
        task.save()
        await asyncio.to_thread(_delete, self._folder)
        if task.url and self._repository.is_dir():
            async with _repository_locks[self._repository]:
                await asyncio.to_thread(_delete, self._git_folder)
                if with_commits:
                    await self._shared("update-ref", "-d", f"refs/heads/{task.branch}")
        elif with_commits:
            await asyncio.to_thread(_delete, self._repository)

    async def credential(self, url: str) -> tuple[str, str]:
        """Return the name and password that Git has for this web address."""
        said = await self._shared("credential", "fill", typed=f"url={url}\n")
        fields = dict(line.partition("=")[::2] for line in said.splitlines())
        return fields["username"], fields["password"]

    @property
    def _repository(self) -> Path:
        if not self._task.url:
            return records.folder() / self._task.id / "git"
        return config.RECORDS / "repositories" / hashlib.sha256(self._task.url.encode()).hexdigest()

    @property
    def _git_folder(self) -> Path:
        worktree = self._repository / "worktrees" / self._folder.name
        return worktree if self._task.url else self._repository

    @property
    def _base_ref(self) -> str:
        return f"refs/remotes/origin/{self._task.base}" if self._task.url else "refs/heads/empty"

    async def _create(self) -> None:
        task = self._task
        await asyncio.to_thread(_delete, self._folder)  # what an interrupted attempt left
        self._folder.mkdir(parents=True)
        self._repository.mkdir(parents=True, exist_ok=True)
        async with _repository_locks[self._repository]:
            await self._shared("init", "--quiet", "--bare", "--initial-branch=work")
            await (self._create_worktree() if task.url else self._create_plain_folder())
        task.has_folder, task.head = True, await self._git("rev-parse", "HEAD")
        task.save()

    async def _create_worktree(self) -> None:
        task = self._task
        await asyncio.to_thread(_delete, self._git_folder)
        await self._shared("config", "remote.origin.url", task.url)
        await self._shared("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        own = f"refs/heads/{task.branch}"
        listed = await self._shared("ls-remote", "--symref", "origin", "HEAD", own)
        default = re.search(r"^ref: refs/heads/(\S+)\tHEAD", listed, re.MULTILINE)
        if not (task.base or default):
            raise TaskError(f"{task.url} has no default branch. Push a first commit to it.")
        task.base = task.base or (default[1] if default else "")
        await self._fetch(task.base)
        if not task.head and own in listed:  # it has been worked on by another Genie
            task.head = task.pushed = await self._shared(
                "rev-parse", await self._fetch(task.branch)
            )
        place = ("--no-track", "-B", task.branch, str(self._folder), task.head or self._base_ref)
        await self._shared("worktree", "add", "--quiet", *place)

    async def _create_plain_folder(self) -> None:
        if self._task.head:
            await self._git("reset", "--quiet", "--hard", self._task.head)
        else:
            await self._git("commit", "--quiet", "--allow-empty", "--message=Begin")
            await self._git("update-ref", self._base_ref, "HEAD")

    async def _get_submodules(self) -> list[str]:
        if not (self._folder / ".gitmodules").exists():
            return []
        done = await self._run(self._folder, *clone.SUBMODULES, typed="")
        return [f"Its submodules were not cloned: {done.errors}"] if done.status else []

    async def _fetch(self, branch: str) -> str:
        copy = f"refs/remotes/origin/{branch}"
        await self._shared(
            "fetch", "--quiet", "--no-tags", "origin", f"+refs/heads/{branch}:{copy}"
        )
        return copy

    async def _take_in_pushes(self) -> list[str]:
        """Merge what a reviewer has pushed to the branch, or the next push would be refused."""
        try:
            async with _repository_locks[self._repository]:
                await self._fetch(self._task.base)
                theirs = await self._fetch(self._task.branch)
        except TaskError:
            return []  # the branch may not be there; a push says what else is wrong
        if (await self._try("merge", "--quiet", "--no-edit", theirs)).status:
            await self._try("merge", "--abort")
            return [f"What was pushed to its branch conflicts. Tell it to merge {theirs}."]
        return []

    async def _place_of_a_secret(self, secrets: list[str]) -> str:
        """Say where a push would publish a secret, since the diff hides it from its reviewer."""
        unpushed = (self._task.head, "--not", "--remotes")
        listed = (await self._shared("rev-list", "--boundary", *unpushed)).split()
        commits = [each for each in listed if not each.startswith("-")]
        on_the_forge = [each[1:] for each in listed if each.startswith("-")]
        # A secret of several lines is also listed line by line.
        lines = [each for each in secrets if "\n" not in each]
        unpublished = [each for each in lines if not await self._search([each], on_the_forge)]
        if found := await self._search(unpublished, commits):
            commit, _, path = found.partition(":")
            return f"{path} (commit {commit[:8]})"
        messages = await self._shared("log", "--format=%B", *unpushed)
        return "a commit's message" if any(each in messages for each in unpublished) else ""

    async def _search(self, texts: list[str], commits: list[str]) -> str:
        """Return the first COMMIT:PATH that has one of the texts."""
        if not (texts and commits):
            return ""
        # Not as arguments, which everyone on the Marquee can read.
        search = ("grep", "--files-with-matches", "--fixed-strings", "-f", "-", *commits, "--")
        done = await self._run(self._repository, "--git-dir=.", *search, typed="\n".join(texts))
        return "" if done.status == 1 else _output("grep", done).partition("\n")[0]

    def _link_mounted_files(self) -> None:
        """Show the Agent's mounted files here as in the workspace, and keep them out of commits."""
        staged, start = config.STAGED / "files", self._task.start_folder
        staged_files.unlink_stale(staged, start)
        staged_files.link_all(staged, start)
        links = [start / each.name for each in staged.glob("*")]
        staged_files.keep_out_of_git(self._repository, self._folder, links)
        staged_files.exclude(self._repository, [] if self._task.url else NO_PART_OF_A_RESULT)

    def _unlock(self) -> None:
        """Remove the locks of a Git that was killed. None of this task's runs now."""
        branch = self._repository / "refs/heads" / f"{self._task.branch}.lock"
        for lock in (branch, *self._git_folder.glob("*.lock")):
            lock.unlink(missing_ok=True)

    async def _git(self, *arguments: str, typed: str = "") -> str:
        return _output(arguments[0], await self._try(*arguments, typed=typed))

    async def _try(self, *arguments: str, typed: str = "") -> processes.Finished:
        place = (f"--git-dir={self._git_folder}", f"--work-tree={self._folder}")
        return await self._run(self._folder, *place, *arguments, typed=typed)

    async def _shared(self, *arguments: str, typed: str = "") -> str:
        """Run Git on the repository that this task shares with the others."""
        done = await self._run(self._repository, "--git-dir=.", *arguments, typed=typed)
        return _output(arguments[0], done)

    async def _run(self, folder: Path, *arguments: str, typed: str) -> processes.Finished:
        options = [word for each in (*SAFELY, "core.quotePath=false") for word in ("-c", each)]
        environment = self._settings.tool_environment() | {"GIT_TERMINAL_PROMPT": "0"}
        try:
            async with asyncio.timeout(GIT_SECONDS):
                return await processes.run(
                    [config.program("git"), *options, *arguments], folder, environment, typed
                )
        except TimeoutError:
            raise TaskError(f"Git did not finish in {GIT_SECONDS // 60} minutes.") from None


def _output(command: str, done: processes.Finished) -> str:
    if done.status:
        lacks_token = "terminal prompts disabled" in done.errors
        advice = " Give the Agent a Git token." if lacks_token else ""
        raise TaskError(f"git {command} failed: {done.errors}{advice}")
    return done.output.strip()


def _delete(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
