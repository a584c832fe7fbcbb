"""The whole of a tiny image: small enough for a registry, and able to misbehave."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/api/agent/status" and self.headers["Authorization"]:
            self.send_response(200)
            self.end_headers()
            state = "busy" if Path("/dev/shm/busy").exists() else "idle"
            notices = ["The CLI keeps exiting."] if "BROKEN_CLI" in os.environ else []
            self.wfile.write(json.dumps({"state": state, "notices": notices}).encode())
            return
        self.send_response(200 if self.path == "/api/health" or "OPEN_API" in os.environ else 401)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def crash():
    print("the lamp ran out of oil", flush=True)
    os._exit(3)


signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
if os.environ.get("LIFE") == "0":
    crash()
if "LIFE" in os.environ:
    threading.Timer(float(os.environ["LIFE"]), crash).start()
ThreadingHTTPServer(("", 3000), Handler).serve_forever()
