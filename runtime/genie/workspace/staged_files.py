"""Link the staged prompt, skills and files to where the CLI looks, around the Genie's own files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from runtime.genie import config, reading
from runtime.genie.config import Config


def link_instructions(settings: Config, start: Path) -> list[str]:
    """Link the prompt and the skills. Like the others, it returns a notice for each taken name."""
    prompt = Path(os.path.normpath(config.HOME / settings.prompt_path))
    if prompt.is_relative_to(config.WORKSPACE):  # a CLI that only reads a project's rules
        prompt = start / prompt.relative_to(config.WORKSPACE)
    notices = link_one(config.STAGED / "main.md", prompt)
    _keep_out_of_the_checkout(start, [prompt])
    return notices + link_all(config.STAGED / "skills", config.HOME / settings.skills_path)


def link_files(start: Path) -> list[str]:
    staged = config.STAGED / "files"
    notices = [notice for folder in _places(start) for notice in link_all(staged, folder)]
    _keep_out_of_the_checkout(start, [start / each.name for each in staged.glob("*")])
    return notices


def drop_stale(settings: Config, start: Path) -> None:
    unlink_stale(config.STAGED / "skills", config.HOME / settings.skills_path)
    for folder in _places(start):
        unlink_stale(config.STAGED / "files", folder)


def link_all(source: Path, target: Path) -> list[str]:
    entries = sorted(source.glob("*"))
    return [notice for entry in entries for notice in link_one(entry, target / entry.name)]


def link_one(source: Path, link: Path) -> list[str]:
    try:
        if not (link.is_symlink() and link.readlink() == source):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
    except OSError as error:
        return [f"{link} was left as it is ({error.strerror}). The staged copy is at {source}."]
    return []


def unlink_stale(source: Path, target: Path) -> None:
    """Remove the links to what an earlier deploy staged, and this one does not."""
    for link in target.glob("*"):
        if link.is_symlink() and link.readlink() == source / link.name and not link.exists():
            link.unlink()


def keep_out_of_git(git_folder: Path, root: Path, links: Iterable[Path]) -> None:
    inside = [each for each in links if each.is_relative_to(root) and each.is_symlink()]
    patterns = ["/" + re.sub(r"([^\w/])", r"\\\1", str(e.relative_to(root))) for e in inside]
    exclude(git_folder, patterns)


def exclude(git_folder: Path, patterns: list[str]) -> None:
    """Add these to what the repository ignores, without a change to its files."""
    file = git_folder / "info/exclude"
    known = reading.read_text(file).splitlines() if patterns and file.exists() else []
    if new := [each for each in patterns if each not in known]:
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"{each}\n" for each in (*known, *new)))


def _places(start: Path) -> list[Path]:
    """A folder that is being replaced just now must not come back with only links in it."""
    wanted = dict.fromkeys((config.WORKSPACE, start))
    return [each for each in wanted if each.is_relative_to(config.WORKSPACE) and each.is_dir()]


def _keep_out_of_the_checkout(start: Path, links: list[Path]) -> None:
    for root in (start, *start.parents):
        if root.is_relative_to(config.WORKSPACE) and (root / ".git/info").is_dir():
            keep_out_of_git(root / ".git", root, links)
            break
