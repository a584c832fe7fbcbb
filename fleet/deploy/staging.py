"""Gather a Genie's prompt, skills and files in the folder that its container will see."""

from pathlib import Path

from fleet.agents import limits
from fleet.agents.providers import PROVIDERS
from fleet.deploy.downloads import download
from fleet.deploy.failures import Cause, StepError
from fleet.deploy.genie_file import GenieFile
from fleet.settings import settings
from fleet.support import texts


def gather(genie: GenieFile, folder: Path, recovery: bool) -> dict[str, str]:
    """Returns, for a recovery, why each missing download failed. Otherwise that raises."""
    provider = PROVIDERS[genie.provider]
    _write(folder / "main.md", (provider.prompt_header + genie.read_prompt()).encode())
    if genie.setup.strip():
        _write(folder / "setup", genie.setup.encode())
        (folder / "setup").chmod(0o755)
    for skill in genie.read_skills():
        staged = skill.with_front_matter() if provider.skills_need_front_matter else skill
        staged.write(folder / "skills" / skill.name)
    (folder / "files").mkdir()
    failed = {}
    sizes = []
    for file in genie.files:
        try:
            if file.path:
                content = texts.read_bytes(file.path, settings().max_file_bytes)
            else:
                content = download(file.name, file.url)
        except StepError as error:
            if not (recovery and error.cause == Cause.DOWNLOAD):
                raise
            failed[file.name] = str(error)
            continue
        sizes.append(len(content))
        limits.check_files(sizes)
        _write(folder / "files" / file.name, content)
    return failed


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
