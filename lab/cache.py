"""Roots and images, kept outside the checkout and keyed by their inputs."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from lab.shell import LabError, progress, run

KEPT_VERSIONS = 3


def cache_dir() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = base / "genie-fleet"
    path.mkdir(parents=True, exist_ok=True)
    return path


def cached(name: str, inputs: Iterable[str | bytes], build: Callable[[Path], None]) -> Path:
    """The folder that `build` filled for these inputs."""
    key = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()[:16]
    versions = cache_dir() / name
    versions.mkdir(exist_ok=True)
    folder = versions / key
    with FileLock(cache_dir() / f"{name}.lock"):
        if not folder.exists():
            partial = versions / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            with progress(f"Building {name} (once; it is cached)"):
                build(partial)
            partial.rename(folder)
        folder.touch()
        for old in sorted(versions.iterdir(), key=os.path.getmtime)[:-KEPT_VERSIONS]:
            shutil.rmtree(old)
    return folder


def conda_programs(name: str, version: str) -> Path:
    """The folder with the programs of a conda-forge package."""

    if not shutil.which("micromamba"):
        raise LabError(f"{name} comes from conda-forge, and micromamba is not installed.")

    def install(prefix: Path) -> None:
        channel = ("--override-channels", "--channel", "conda-forge")
        run("micromamba", "create", "--yes", "--prefix", prefix / "conda", *channel, name + version)

    return cached(name, [version], install) / "conda/bin"
