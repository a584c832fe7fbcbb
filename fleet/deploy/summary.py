"""Describe a deploy in a text that holds no secret.

A hand run compares it with the live deploy's to see whether anything differs, and --diff shows it.
"""

import hmac
import os
from collections.abc import Collection
from pathlib import Path

from fleet.access.redaction import Redactor
from fleet.agents.config import SETTINGS, TOKENS
from fleet.deploy.genie_file import GenieFile
from fleet.gateway import destinations
from fleet.support.declarations import show


def of(genie: GenieFile, folder: Path, at_gateway: Collection[str]) -> str:
    """Describe the Genie, and every file in the folder that is staged for it.

    What its gateway takes by itself is left out, since that needs no new container.
    """
    taken = {name for name, part in destinations.TAKEN_BY.items() if part in at_gateway}

    def digest(content: str | bytes) -> str:
        # Keyed by the Genie's password, so that nobody can try guesses against it.
        data = content.encode() if isinstance(content, str) else content
        return f"<{hmac.new(genie.password.encode(), data, 'sha256').hexdigest()[:16]}>"

    lines = [
        f"{name}: {show(value)}".rstrip()
        for name, value in genie.plain().items()
        if SETTINGS[name].redeploys and not SETTINGS[name].lines and name not in taken
    ]
    tokens = [name for name in TOKENS if getattr(genie, name) and name not in taken]
    lines += [f"{name}: {digest(getattr(genie, name))}" for name in tokens]
    for name, value in sorted(genie.env.items()):
        lines.append(f"env {name}: {repr(value) if name in genie.plain_env else digest(value)}")
    for name, server in sorted(genie.mcp_servers.items()):
        lines.append(f"MCP server {name}: {digest(server.model_dump_json())}")
    lines += [
        f"registry {each.host}: {digest(each.model_dump_json())}" for each in genie.registries
    ]
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        kind = "program" if os.access(path, os.X_OK) else "file"
        lines.append(f"{kind} {path.relative_to(folder)}: {digest(path.read_bytes())}")
    lines += ["prompt:", *(f"  {line}" for line in genie.read_prompt().splitlines())]
    lines += ["compose.yml:", *(f"  {line}" for line in _lines_of(folder / "compose.yml"))]
    return Redactor(*genie.secrets()).clean("\n".join(lines)) + "\n"


def _lines_of(path: Path) -> list[str]:
    return path.read_text().strip().splitlines()
