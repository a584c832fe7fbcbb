"""Small real servers on loopback."""

import contextlib
import socketserver
import ssl
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, request, client_address):
        pass  # clients hang up on these servers on purpose


@contextlib.contextmanager
def serving(handler, address="127.0.0.1"):
    with _Server((address, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.port = server.server_address[1]
        yield server
        server.shutdown()


@contextlib.contextmanager
def raw_server(behave, certificate=None):
    """Yields the port. `behave` gets each connection, after the handshake if there is one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if certificate:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(certificate.certificate + certificate.key)
            file.flush()
            context.load_cert_chain(file.name)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            if certificate:
                with context.wrap_socket(self.request, server_side=True) as connection:
                    behave(connection)
            else:
                behave(self.request)

    with serving(Handler) as server:
        yield server.port


def answering(status, body=b"{}", headers=""):
    def behave(connection):
        connection.recv(65536)
        head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
        connection.sendall(head.encode() + body)

    return behave


def hanging(connection):
    while connection.recv(65536):
        pass


@contextlib.contextmanager
def web_server():
    """`pages` maps a path to its bytes, to a status, or to where it redirects."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            page = self.server.pages.get(self.path, 404)
            self.send_response({bytes: 200, str: 302}.get(type(page), page))
            if isinstance(page, str):
                self.send_header("Location", page)
            self.send_header("Content-Length", len(page) if isinstance(page, bytes) else 0)
            self.end_headers()
            return page if isinstance(page, bytes) else b""

        def do_GET(self):
            self.server.hits[self.path] += 1
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with serving(Handler) as server:
        server.pages, server.hits = {}, Counter()
        server.url = f"http://127.0.0.1:{server.port}"
        yield server
