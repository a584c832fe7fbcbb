"""The real gateway, in this process: a Genie's socket, and the control routes on loopback."""

import asyncio
import contextlib
import http.client
import json
import socket
import threading
import uuid
from pathlib import Path

from fleet.deploy.genie_file import GenieFile
from fleet.gateway import grant, networks
from fleet.genies.target import Target
from lab.shell import free_port, wait_for
from runtime.edge.gateway.serve import Gateway
from runtime.edge.gateway.spend.journal import Journal

KEY = "sk-canary-of-the-real-key"
MODEL = "claude-haiku-4-5"
USD = 0.0015  # for one of the scripted model's calls to it
# The path of each API's streamed call, the header of its key, and a model that has a price.
APIS = {
    "messages": ("/v1/messages?beta=true", "x-api-key", MODEL),
    "responses": ("/v1/responses", "authorization", "gpt-5.2"),
    "chat": ("/v1/chat/completions", "authorization", "deepseek-v4-pro"),
    "gemini": (
        "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        *("x-goog-api-key", "gemini-3.8-flash"),
    ),
}


def question(api, text, **more):
    turn = {
        "role": "user",
        **({"parts": [{"text": text}]} if api == "gemini" else {"content": text}),
    }
    if api == "gemini":
        return {"contents": [turn], **more}
    turns = "input" if api == "responses" else "messages"
    return {"model": APIS[api][2], "stream": True, turns: [turn], **more}


class Caller:
    """What one Genie can send."""

    def __init__(self, path, document):
        self.path, self.token, self.agent = path, document["token"], document["agent"]
        self.chat = path.parent.name

    def send(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1:39098")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(60)
        connection.sock.connect(str(self.path))
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return connection.getresponse()

    def begin(self, text="Hi", api="messages", token=None, **more):
        path, header, _ = APIS[api]
        shown = ("Bearer " if header == "authorization" else "") + (token or self.token)
        return self.send("POST", f"/model{path}", question(api, text, **more), {header: shown})

    def ask(self, *arguments, **options):
        with self.begin(*arguments, **options) as response:
            return response.status, response.read().decode()


class LocalGateway(contextlib.ExitStack):
    def __init__(self, root, allowed=("127.0.0.1",)):
        super().__init__()
        self.folder, self.sockets = Path(root, "gateway"), Path(root, "sockets")
        for folder in (self.folder / "chats", self.folder / "keys", self.sockets):
            folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "config.json").write_text(json.dumps(networks.rules(allowed, [])))

    def __enter__(self):
        self.port, self._loop = free_port(), asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self.callback(self.kill)
        self.ended = asyncio.run_coroutine_threadsafe(self._run(), self._loop)
        wait_for(self._listens, "the gateway")
        return self

    async def _run(self):
        self._gateway = Gateway(self.folder, self.sockets, self.folder)
        await self._gateway.run("127.0.0.1", self.port)

    def _listens(self):
        assert not self.ended.done(), self.ended.exception()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def tell_to_end(self):
        self._loop.call_soon_threadsafe(self._gateway.is_to_end.set)

    def kill(self):
        async def cancel_all():
            await self._gateway._sockets.keep([])
            await self._gateway._runner.cleanup()
            while others := asyncio.all_tasks() - {asyncio.current_task()}:
                for each in others:
                    each.cancel()
                await asyncio.wait(others, timeout=0.05)

        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(cancel_all(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def genie(self, installation="panel", **fields):
        file = GenieFile(
            **{"id": uuid.uuid4(), "slot": 0, "name": "x", "provider": "claude-code"}
            | {"api_key": KEY, "password": uuid.uuid4().hex, **fields}
        )
        target = Target(installation, str(uuid.uuid4()), str(file.id), 0)
        return self.deploy(target.chat, grant.document(file, target))

    def deploy(self, chat, document):
        for folder in (self.sockets / chat, self.folder / "chats" / chat):
            folder.mkdir(exist_ok=True)
        (draft := self.folder / "draft").write_text(json.dumps(document))
        draft.replace(self.folder / "chats" / chat / "deployed.json")
        wait_for((path := self.sockets / chat / "gateway.sock").exists, "its socket")
        return Caller(path, document)

    def entries(self, count, installation="panel"):
        """Wait for this many, since a call is closed just after its answer has been sent."""
        journal = Journal(self.folder / "journal.db")
        wait_for(lambda: len(journal.after(installation, "")) >= count, "the journal")
        return journal.after(installation, "")
