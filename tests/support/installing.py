"""Install the product outside the checkout."""

import sys
from pathlib import Path

from fleet import assets
from lab.shell import run

UV = Path(sys.executable).with_name("uv")


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, assets.ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    git = ("git", f"--git-dir={folder}/repository.git", f"--work-tree={assets.ROOT}")
    run("git", "init", "--bare", folder / "repository.git")
    run(*git, "add", "--all", cwd=assets.ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@lab.test", "commit", "-m", "All")
    return f"genie-fleet @ git+file://{folder}/repository.git"


def install(folder, source):
    """Return the installed geniectl."""
    environment = folder / "installed"
    run(UV, "venv", "--python", sys.executable, environment)
    pinned = ("--constraint", assets.ROOT / "requirements.txt")
    run(UV, "pip", "install", "--python", environment, *pinned, source(folder))
    geniectl = str(environment / "bin/geniectl")
    assert run(geniectl, "share", cwd="/").startswith(str(environment))
    return geniectl
