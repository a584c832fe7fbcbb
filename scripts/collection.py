"""Build the Ansible collection genie_fleet.core into the folder that is named, by default dist."""

import ast
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
NAMESPACE, NAME = "genie_fleet", "core"


def assemble(folder: Path) -> None:
    """Lay the checkout's roles, playbooks and plugins out as a collection has them."""
    skipped = shutil.ignore_patterns("*_plugins", "__pycache__")
    shutil.copytree(ROOT / "roles", folder / "roles", ignore=skipped)
    shutil.copytree(ROOT / "playbooks", folder / "playbooks")
    for kind in ("callback", "filter"):
        shutil.copytree(ROOT / f"{kind}_plugins", folder / "plugins" / kind, ignore=skipped)
    for action in ROOT.glob("roles/*/action_plugins/*.py"):
        _write(folder / "plugins/action" / action.name, action.read_text())
        # ansible-doc looks for an action's documentation in a module of the same name.
        _write(folder / "plugins/modules" / action.name, _documentation(action))
    for file in (folder / "roles").rglob("*"):
        if file.suffix in (".yml", ".j2"):
            # A role finds its own collection's actions by their short names, but not its filters.
            file.write_text(re.sub(r"\| genie_", f"| {NAMESPACE}.{NAME}.genie_", file.read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    galaxy = {"namespace": NAMESPACE, "name": NAME, "readme": "README.md"}
    galaxy |= {"version": project["version"], "description": project["description"]}
    _write(folder / "galaxy.yml", yaml.safe_dump(galaxy | {"authors": [project["name"]]}))
    _write(folder / "meta/runtime.yml", 'requires_ansible: ">=2.19.0,<2.20"\n')
    shutil.copy(ROOT / "docs/collection.md", folder / "README.md")


def _documentation(action: Path) -> str:
    source = action.read_text()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "DOCUMENTATION":
            return f"{ast.get_source_segment(source, node)}\n"
    sys.exit(f"{action} has no DOCUMENTATION.")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as draft:
        assemble(Path(draft))
        galaxy = str(Path(sys.executable).with_name("ansible-galaxy"))
        output = sys.argv[1] if sys.argv[1:] else str(ROOT / "dist")
        build = [galaxy, "collection", "build", "--force", "--output-path", output, draft]
        sys.exit(subprocess.run(build, stdin=subprocess.DEVNULL).returncode)
