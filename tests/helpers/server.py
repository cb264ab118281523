"""An HTTP server on loopback, in a thread."""

import atexit
import contextlib
import functools
import json
import socket
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    data: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def body(self):
        return json.loads(self.data)

    def parameter(self, name, default=None):
        return self.query.get(name, [default])[0]


@dataclass
class Response:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    mishap: str | None = None  # "reset", "cut" or "drip"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def serve(self):
        url, owner = urlsplit(self.path), self.server.owner
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, parse_qs(url.query), headers, data)
        owner.requests.append(request)
        response = owner.respond(request)
        self.reply(response if isinstance(response, Response) else Response(response))

    do_GET = do_POST = do_PATCH = do_PUT = serve

    def reply(self, response):
        self.close_connection |= bool(response.mishap)
        if response.mishap == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in ({"Content-Type": "application/json"} | response.headers).items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if response.mishap == "drip":
            for byte in body:
                self.wfile.write(bytes([byte]))
                time.sleep(0.3)
        else:
            self.wfile.write(body[: len(body) // 2] if response.mishap == "cut" else body)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False


class Server:
    def __init__(self, respond=None, port=0):
        self.requests = []
        self.lock = threading.RLock()
        if respond:
            self.respond = respond
        self._listener = _Listener(("127.0.0.1", port), _Handler)
        self._listener.owner = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()


@functools.cache
def _never_listening():
    """It stays bound, or another test's server could be given its port."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    atexit.register(reserved.close)
    return reserved


def closed_url():
    """One on loopback at which nothing listens."""
    return f"http://127.0.0.1:{_never_listening().getsockname()[1]}"


def free_port():
    """One for a server that the test is about to start."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
