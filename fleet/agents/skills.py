"""A skill: one SKILL.md, or a folder or zip that has one."""

import io
import stat
import zipfile
import zlib
from collections.abc import Iterable
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple

import yaml
from pydantic import AfterValidator, Base64Bytes

from fleet.agents import limits
from fleet.agents.fields import Text
from fleet.errors import FleetError
from fleet.settings import MB, settings
from fleet.support import texts
from fleet.support.validation import Input, matching, plainly, storable

MOST_FILES = 2000
# A file system takes 255 bytes for a name, and 4,096 for a path with the folders above it.
LONGEST_NAME, LONGEST_PATH = 255, 3000
CLUTTER = {".git", "__MACOSX", ".DS_Store"}

SkillName = Annotated[
    str,
    AfterValidator(lambda name: "-".join(name.lower().split())),
    matching(r"\w[\w.-]{0,59}", "A skill's name is up to 60 letters, digits and dashes"),
]


class SkillFile(NamedTuple):
    path: Annotated[str, AfterValidator(storable)]
    content: bytes
    executable: bool


class Skill(Input):
    name: SkillName
    body: Text
    files: tuple[SkillFile, ...] = ()

    @property
    def size(self) -> int:
        return len(self.body.encode()) + sum(len(file.content) for file in self.files)

    def with_front_matter(self) -> "Skill":
        """Add front matter if it is missing, since most CLIs ignore a skill without it."""
        if _front_matter(self.body) is not None:
            return self
        summary = self.body.strip().partition("\n")[0].strip("# ")[:200] or self.name
        front = {"name": self.name, "description": summary}
        header = (
            f"---\n{yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=999)}---\n"
        )
        return self.model_copy(update={"body": header + self.body})

    def write(self, folder: Path) -> Path:
        for file in (SkillFile("SKILL.md", self.body.encode(), False), *self.files):
            path = folder / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
        return folder


class PackedFile(Input):
    path: str
    content: Base64Bytes
    executable: bool = False


class PackedSkill(Input):
    """A skill as JSON carries it."""

    name: str
    body: str
    files: tuple[PackedFile, ...] = ()

    @classmethod
    def of(cls, skill: Skill) -> "PackedSkill":
        files = tuple(PackedFile.model_construct(**file._asdict()) for file in skill.files)
        return cls(name=skill.name, body=skill.body, files=files)

    def unpack(self) -> Skill:
        files = [SkillFile("SKILL.md", self.body.encode(), False)]
        for file in self.files:
            inside = PurePosixPath(file.path)
            if inside.is_absolute() or ".." in inside.parts or not inside.parts:
                raise FleetError(f"{file.path} lies outside the skill.")
            if str(inside).lower() == "skill.md":
                raise FleetError("Give the text of SKILL.md as the skill's body.")
            files.append(SkillFile(str(inside), file.content, file.executable))
        return _assemble(files, Path(self.name), self.name)


def collect(found: Iterable[Skill]) -> list[Skill]:
    """Take skills until they pass an Agent's limits, so that many small zips fill no memory."""
    taken, size = [], 0
    for skill in found:
        taken.append(skill)
        size += skill.size
        limits.check_skills(len(taken), size)
    return taken


def read(path: Path, name: str | None = None) -> Skill:
    if path.is_dir():
        return _assemble(_folder(path), path.absolute(), name)
    return from_upload(texts.read_bytes(path, 2 * settings().max_skill_bytes), path, name)


def from_upload(content: bytes, path: Path, name: str | None = None) -> Skill:
    if path.suffix.lower() not in (".zip", ".skill"):
        origin = (
            path.absolute().parent if path.name.lower() == "skill.md" and path.parent.name else path
        )
        return _assemble([SkillFile("SKILL.md", content, False)], origin, name)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _assemble(_zip(archive, path), path, name)
    except (
        zipfile.BadZipFile,
        zlib.error,
        LZMAError,
        RuntimeError,
        EOFError,
        OSError,
        UnicodeError,
    ) as error:
        raise FleetError(f"{path} is not a zip that can be read: {error}") from None


def _folder(folder: Path) -> Iterable[SkillFile]:
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if CLUTTER.isdisjoint(inside.parts):
            if path.is_symlink():
                raise FleetError(f"{path} is a link. A skill holds only files.")
            if path.is_file():
                content = texts.read_bytes(path, settings().max_skill_bytes)
                yield SkillFile(inside.as_posix(), content, bool(path.stat().st_mode & 0o100))


def _zip(archive: zipfile.ZipFile, origin: Path) -> Iterable[SkillFile]:
    for member in archive.infolist():
        written = member.filename.replace("\\", "/")  # as old Windows tools write it
        inside, mode = PurePosixPath(written), member.external_attr >> 16
        if written.endswith("/") or not CLUTTER.isdisjoint(inside.parts):
            continue
        if inside.is_absolute() or ".." in inside.parts or stat.S_ISLNK(mode):
            raise FleetError(f"{origin}: {member.filename} is a link, or lies outside the skill.")
        with archive.open(member) as file:
            yield SkillFile(
                str(inside), file.read(settings().max_skill_bytes + 1), bool(mode & 0o100)
            )


def _assemble(found: Iterable[SkillFile], origin: Path, name: str | None) -> Skill:
    files: dict[PurePosixPath, SkillFile] = {}
    size = 0
    for file in found:
        files[PurePosixPath(file.path)] = file
        _check_length(file.path, origin)
        size += len(file.content)
        if size > (most := settings().max_skill_bytes):
            raise FleetError(f"{origin} is larger than {most / MB:g} MB.")
        if len(files) > MOST_FILES:
            raise FleetError(f"{origin} has over {MOST_FILES:,} files.")
    if any(parent in files for path in files for parent in path.parents):
        raise FleetError(f"{origin} has a file and a folder of the same name.")
    main = min(
        (p for p in files if p.name.lower() == "skill.md"), key=lambda p: len(p.parts), default=None
    )
    if main is None or not all(path.is_relative_to(main.parent) for path in files):
        raise FleetError(f"{origin} should hold one skill, with a SKILL.md at its top.")
    if len(files[main].content) > (most := settings().max_text_bytes):
        raise FleetError(f"{origin}: its SKILL.md is larger than {most / MB:g} MB.")
    body = texts.decode(files.pop(main).content, str(origin))
    declared = (_front_matter(body) or {}).get("name")
    name = (
        name or (declared if isinstance(declared, str) else "") or main.parent.name or origin.stem
    )
    if name == "SKILL":
        raise FleetError(f"{origin} needs a name: give one, or put `name` in its front matter.")
    others = [
        file._replace(path=str(path.relative_to(main.parent))) for path, file in files.items()
    ]
    with plainly(str(origin)):
        return Skill(name=name, body=body, files=tuple(sorted(others)))


def _check_length(path: str, origin: Path) -> None:
    written = path.encode(errors="replace")
    if len(written) > LONGEST_PATH or max(map(len, written.split(b"/"))) > LONGEST_NAME:
        raise FleetError(
            f"{origin}: the name of {path[:40]}… is too long. A name can have {LONGEST_NAME} "
            f"bytes, and a whole path {LONGEST_PATH:,}."
        )


def _front_matter(body: str) -> dict[str, object] | None:
    before, fence, rest = body.lstrip().partition("---")
    if before or not fence:
        return None
    try:
        front = yaml.load(rest.partition("\n---")[0], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}  # the CLIs are more lenient than YAML, so it is passed on as it is
    return front if isinstance(front, dict) else None
