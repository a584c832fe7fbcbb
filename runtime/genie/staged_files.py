"""Link the staged prompt, skills and files to where the CLI looks, around the Genie's own files."""

from pathlib import Path


def link_all(source: Path, target: Path) -> list[str]:
    """Make `target` show each entry of `source`. Returns a notice for each name that was taken."""
    entries = sorted(source.iterdir()) if source.is_dir() else []
    if target.is_dir():
        for link in target.iterdir():
            if link.is_symlink() and link.readlink() == source / link.name and not link.exists():
                link.unlink()
    return [notice for entry in entries for notice in link_one(entry, target / entry.name)]


def link_one(source: Path, link: Path) -> list[str]:
    if link.is_symlink() and link.readlink() == source:
        return []
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
    except OSError as error:
        return [f"{link} was left as it is ({error.strerror}). The staged copy is at {source}."]
    return []
