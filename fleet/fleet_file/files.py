"""fleet.yml on disk: between the paths that it names and the document that the API takes."""

import base64
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from fleet.agents import limits, skills
from fleet.agents.config import SETTINGS as AGENT_SETTINGS
from fleet.agents.skills import PackedSkill
from fleet.errors import FleetError, at
from fleet.marquees.config import SETTINGS as MARQUEE_SETTINGS
from fleet.settings import MB, settings
from fleet.support import strict_yaml, texts

MOST_BYTES = 20 * MB
# Each of these can be given as NAME_file.
FROM_FILES = [
    name
    for name, each in (AGENT_SETTINGS | MARQUEE_SETTINGS).items()
    if each.lines and not each.secret
]


@contextlib.contextmanager
def opened(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the document. A refusal in the block that says where is given its line."""
    text = texts.decode(texts.read_bytes(path, MOST_BYTES), str(path))
    document = strict_yaml.load_mapping(text, path, "users, marquees, agents and routines")
    # As in a Compose file, these keys only hold anchors.
    document = {key: value for key, value in document.items() if not key.startswith("x-")}
    try:
        for section, entries in document.items():
            for name, entry in _mappings(entries):
                with at(section, name):
                    _inline(entry, path.parent)
        yield document
    except FleetError as error:
        if not error.where:
            raise
        line = strict_yaml.line_of(text, error.where)
        raise type(error)(f"{path}, line {line}: {error}") from None


def _mappings(entries: Any) -> list[tuple[str, dict[str, Any]]]:
    """List the entries that are mappings. `apply` refuses the others later."""
    pairs = entries.items() if isinstance(entries, dict) else ()
    return [(name, entry) for name, entry in pairs if isinstance(entry, dict)]


def _inline(entry: dict[str, Any], folder: Path) -> None:
    def beside(name: Any) -> Path:
        return folder / Path(str(name)).expanduser()

    for key in FROM_FILES:
        if f"{key}_file" in entry:
            with at(f"{key}_file"):
                if key in entry:
                    raise FleetError(f"Give either {key} or {key}_file.")
                entry[key] = texts.read_text(beside(entry.pop(f"{key}_file")))
    for name, skill in _mappings(entry.get("skills")):
        if "path" in skill:
            with at("skills", name):
                packed = PackedSkill.of(skills.read(beside(skill.pop("path")), name))
                skill |= packed.model_dump(mode="json", exclude={"name"})
    sizes = []
    for name, file in _mappings(entry.get("files")):
        if "path" in file:
            with at("files", name):
                content = texts.read_bytes(beside(file.pop("path")), settings().max_file_bytes)
                sizes.append(len(content))
                limits.check_files(sizes)
                file["content"] = base64.b64encode(content).decode()


def write(document: dict[str, Any], folder: Path) -> Path:
    """Write fleet.yml, and each skill and mounted file beside it. Nothing is overwritten."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FleetError(f"{folder} is not empty. Name a new folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number, (name, entry) in enumerate(document["agents"].items(), 1):
        own = Path(f"{number}-{''.join(c if c.isalnum() else '-' for c in name[:40])}")
        for skill_name, skill in entry.get("skills", {}).items():
            packed = {key: skill.pop(key) for key in ("body", "files") if key in skill}
            unpacked = PackedSkill(name=skill_name, **packed).unpack()
            unpacked.write(folder / own / "skills" / unpacked.name)
            skill["path"] = str(own / "skills" / unpacked.name)
        for file_name, file in entry.get("files", {}).items():
            if "content" in file:
                path = own / "files" / Path(file_name).name
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(base64.b64decode(file.pop("content")))
                file["path"] = str(path)
    (folder / "fleet.yml").write_text(dump(document), "utf-8")
    return folder / "fleet.yml"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML would read these as line ends, unless they are escaped.
        style = '"' if set(data) & set("\r\x85\u2028\u2029") else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def dump(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1000)
