"""The page's files: list a folder, download a file or a folder, and upload in pieces."""

import asyncio
import contextlib
import os
import re
import stat
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web

from runtime.genie.access import child

MOST_LISTED = 5000


def path_in(request: web.Request, start: Path) -> Path:
    return Path(os.path.normpath(start / request.query.get("path", "")))


async def listing(folder: Path) -> web.Response:
    def read() -> dict[str, Any]:
        with os.scandir(folder) as found:
            entries = sorted(map(_entry, found), key=lambda e: (not e["is_folder"], e["name"]))
        return {"path": str(folder), "entries": entries[:MOST_LISTED], "count": len(entries)}

    return web.json_response(await asyncio.to_thread(read))


def check_it_can_be_read(path: Path) -> None:
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or not os.access(path, os.R_OK):
        raise PermissionError(0, "It cannot be read")


async def download(request: web.Request, path: Path) -> web.StreamResponse:
    """Send a file, or a folder as an archive. A browser shows neither, so nothing in it runs."""
    check_it_can_be_read(path)
    name = f"{path.name or 'root'}.tar.gz" if path.is_dir() else path.name
    response = web.StreamResponse(
        headers={
            "Content-Type": "application/octet-stream",
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(os.fsencode(name))}",
            "Content-Security-Policy": "sandbox allow-downloads",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
    )
    tar = ["tar", "--create", "--gzip", f"--directory={path.parent}", "--no-unquote", "--"]
    command = [*tar, f"{path.name or '.'}/"] if path.is_dir() else ["cat", str(path)]
    quietly = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command]
    async with child.started(quietly, os.environ, None) as reader:
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while chunk := await reader.read(reader.outputs[0]):
                await response.write(chunk)
            if await reader.process.wait() > (1 if path.is_dir() else 0) and request.transport:
                request.transport.abort()  # so that a part of it does not pass for the whole
    return response


async def upload(request: web.Request, path: Path) -> web.Response:
    """Take one piece of a file. It gets its name with the last one, and so is whole or absent.

    Pieces, because Traefik gives a request one minute to arrive.
    """
    query, piece = request.query, await request.read()
    if os.path.lexists(path) and "replace" not in query:
        raise web.HTTPConflict(text=f"{path.name} exists.")
    if not re.fullmatch(r"[0-9a-f-]{36}", query["id"]):
        raise web.HTTPBadRequest(text="An upload's id is a UUID.")
    draft, offset = path.with_name(f".upload-{query['id']}"), int(query["offset"])
    try:
        with draft.open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(piece)
        if "last" in query:
            if path.is_file() and not path.is_symlink():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return web.json_response({})


def _entry(found: os.DirEntry[str]) -> dict[str, Any]:
    entry = {"name": found.name, "is_folder": False, "size": None}
    with contextlib.suppress(OSError):  # a link that leads nowhere
        entry |= {"is_folder": found.is_dir(), "size": found.stat().st_size}
    return entry
