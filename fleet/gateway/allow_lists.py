"""The host names that an Agent's Genies may reach, if it has such a list."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from fleet.support.validation import host_name

# An empty list means no allow-list, so one with no name in it needs a word.
NOTHING = "none"
FORGES = {
    "@github": ("github.com", "*.github.com", "*.githubusercontent.com"),
    "@gitlab": ("gitlab.com", "*.gitlab.com"),
    "@bitbucket": ("bitbucket.org", "*.bitbucket.org"),
    "@codeberg": ("codeberg.org",),
}
# The gateway looks these up in the runtime image: they are where its npm and pip turn to.
REGISTRIES = ("@npm", "@pypi")
PRESETS = (*REGISTRIES, *FORGES)


def _entry(text: str) -> str:
    entry = text.strip().lower()
    if entry in (NOTHING, *PRESETS):
        return entry
    wildcard = "*." if entry.startswith("*.") else ""
    if name := host_name(entry.removeprefix(wildcard)):
        return wildcard + name
    raise ValueError(
        f"{text!r} cannot be listed. Give a name such as example.com or *.example.com, "
        f"with no scheme or port, or one of {', '.join(PRESETS)}"
    )


AllowedHost = Annotated[str, AfterValidator(_entry)]


def expanded(entries: Iterable[str]) -> list[str]:
    """Spell the forges' presets out. The word for an empty list becomes a name that nothing has."""
    names = {**FORGES, NOTHING: ("none.invalid",)}
    return [each for entry in entries for each in names.get(entry, [entry])]


def covers(entries: Iterable[str], name: str) -> bool:
    listed = expanded(entries)
    wildcards = [each[1:] for each in listed if each.startswith("*.")]
    return name in listed or name.endswith(tuple(wildcards))
