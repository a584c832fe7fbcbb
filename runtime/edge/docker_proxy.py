"""`genie docker-proxy`: each Genie's read-only view of its own project. One runs per Marquee.

A deploy makes /sockets/<chat id> and mounts it in that Genie alone, so the socket on which a
request arrives says who is asking.
"""

import asyncio
import contextlib
import json
import re
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web

from runtime.forwarding import NO_TIMEOUT, stream

SOCKETS = Path("/sockets")
LABEL = "genie-fleet.chat"
CONTAINER_VIEW = re.compile(r"/containers/([\w.-]+)/(json|logs|stats)")
IMAGE_VIEW = re.compile(r"/images/(.+)/json")


class View:
    def __init__(self, docker: aiohttp.ClientSession, chat: str) -> None:
        self._docker = docker
        self._own = json.dumps({"label": [f"{LABEL}={chat}"]})

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """Answer one request.

        What goes to Docker is built here from ids that Docker gave, never from the path.
        """
        path = re.sub(r"^/v1\.\d+", "", request.path)
        if request.method not in ("GET", "HEAD"):
            return _refusal(403, "A Genie's view of Docker is read-only.")
        if path in ("/_ping", "/version"):
            return await self._pass(request, path)
        if path == "/networks":
            return web.json_response(await self._get("/networks", filters=self._own))
        containers = await self._get("/containers/json", all="true", filters=self._own)
        images = {each["ImageID"]: each["Image"] for each in containers}
        if path == "/containers/json":
            return web.json_response(containers)
        if path == "/images/json":
            return web.json_response(
                [each for each in await self._get(path) if each["Id"] in images]
            )
        if path == "/volumes":
            names = {mount.get("Name") for each in containers for mount in each["Mounts"]}
            volumes = (await self._get(path))["Volumes"]
            return web.json_response(
                {"Volumes": [each for each in volumes if each["Name"] in names]}
            )
        if asked := CONTAINER_VIEW.fullmatch(path):
            for each in containers:
                if each["Id"].startswith(asked[1]) or f"/{asked[1]}" in each["Names"]:
                    return await self._pass(request, f"/containers/{each['Id']}/{asked[2]}")
            return _refusal(404, f"No such container: {asked[1]}")
        if asked := IMAGE_VIEW.fullmatch(path):
            for image_id, tag in images.items():
                if asked[1] in (image_id, image_id.partition(":")[2], tag):
                    return await self._pass(request, f"/images/{image_id}/json")
            return _refusal(404, f"No such image: {asked[1]}")
        return _refusal(403, "A Genie sees only its own project.")

    async def _get(self, path: str, **query: str) -> Any:
        async with self._docker.get(path, params=query, raise_for_status=True) as response:
            return await response.json()

    async def _pass(self, request: web.BaseRequest, path: str) -> web.StreamResponse:
        async with self._docker.request(request.method, path, params=request.query) as upstream:
            return await stream(request, upstream)


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"message": message}, status=status)


async def _serve_one(socket: Path) -> None:
    # Connections of its own, so that one Genie cannot use up another's.
    connector = aiohttp.UnixConnector("/var/run/docker.sock", limit=16)
    async with aiohttp.ClientSession(
        "http://docker", connector=connector, timeout=NO_TIMEOUT
    ) as docker:
        server = web.Server(View(docker, socket.parent.name).handle, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        with contextlib.suppress(OSError):  # a stop removed the folder meanwhile
            await web.UnixSite(runner, str(socket)).start()
            socket.chmod(0o666)
            while socket.exists():
                await asyncio.sleep(0.5)
        await runner.cleanup()


async def serve() -> None:
    served: dict[Path, asyncio.Task[None]] = {}
    while True:
        served = {folder: task for folder, task in served.items() if not task.done()}
        for folder in set(SOCKETS.iterdir()) - set(served):
            served[folder] = asyncio.create_task(_serve_one(folder / "docker.sock"))
        await asyncio.sleep(0.2)
