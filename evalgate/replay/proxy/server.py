"""Takes the target's connections. It opens TLS for model hosts, and tunnels all others untouched."""

import asyncio
import base64
import contextlib
import functools
import re
import socket
import tempfile
from collections.abc import Awaitable, Callable, Collection, Mapping
from pathlib import Path
from typing import Protocol

from aiohttp import web
from yarl import URL

from evalgate.providers.hosts import is_among
from evalgate.providers.network import NODES_TRUST, TRUST_VARIABLES, Network, certificates_in
from evalgate.replay.proxy.authority import Authority
from evalgate.replay.proxy.tunnels import carry, connect
from evalgate.util import limits
from evalgate.util.values import to_json

GREETING_SECONDS, LONGEST_GREETING = 30, 16 * 1024
_CONNECT = re.compile(rb"CONNECT \[?([\w.:-]+)\]?:(\d{1,5}) ")
_LOGIN = re.compile(rb"(?i)\r\nproxy-authorization: *([^\r]*)")
_FROM_NODE = re.compile(rb"evalgate (\w+) ([\w.-]+):(\d{1,5}) ")  # See node_proxy.cjs.
_NO_LOGIN = {"Proxy-Authenticate": 'Basic realm="evalgate"'}


class Client(Protocol):
    """The processes that have one password."""

    def handle(self, origin: URL, incoming: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        """Answers a request that was meant for `origin`."""

    def note_refusal(self, host: str) -> None: ...

    def note_tunnel(self, host: str) -> Callable[[], None] | None:
        """For a model host whose TLS stays closed: what to call as requests pass. None forbids it."""


def _password_in(header: bytes) -> str:
    with contextlib.suppress(ValueError):
        return base64.b64decode(header.partition(b" ")[2]).decode().partition(":")[2]
    return ""


async def _peek(connection: socket.socket) -> bytes:
    """What has arrived, which stays to be read."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, arrived.set)
    try:
        await arrived.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(LONGEST_GREETING, socket.MSG_PEEK)


class Proxy:
    def __init__(
        self, hosts: Collection[str], network: Network, client_of: Callable[[str], Client | None]
    ) -> None:
        self.hosts, self._network, self._client_of = hosts, network, client_of
        self._authority = Authority(hosts)
        self._refused: set[str] = set()
        self._servers: dict[tuple[str, URL | None], web.Server] = {}
        self._files = tempfile.TemporaryDirectory(prefix="evalgate-")
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._listener.setblocking(False)
        self._tasks = {asyncio.create_task(self._accept())}

    @functools.cached_property
    def _trust(self) -> dict[str, str]:
        """The variables by which clients trust the authority, beside all that they trusted before."""
        variables, files = {}, dict[tuple[str | None, ...], Path]()
        for name in (*TRUST_VARIABLES, NODES_TRUST):
            if (places := self._network.trusted_by(name)) not in files:
                files[places] = Path(self._files.name, f"{len(files)}.pem")
                files[places].write_text("\n".join([*certificates_in(*places), self._authority.certificate]))
            variables[name] = str(files[places])
        return variables

    def variables(self, password: str, environment: Mapping[str, str]) -> dict[str, str]:
        port, preload = (
            self._listener.getsockname()[1],
            to_json(str(Path(__file__).with_name("node_proxy.cjs"))),
        )
        # A model host must come here. The user's NO_PROXY then decides its further way.
        entries = filter(None, self._network.no_proxy.replace(" ", "").split(","))

        def covers_a_model(entry: str) -> bool:
            ending = "." + entry.lstrip("*.").partition(":")[0]
            return any(f".{host}".endswith(ending) or entry == "*" for host in self.hosts)

        direct = [each for each in entries if not covers_a_model(each)]
        return {
            **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://evalgate:{password}@127.0.0.1:{port}"),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join([*direct, "127.0.0.1"])),
            **self._trust,
            "AIOHTTP_TRUST_ENV": "true",  # For LiteLLM.
            "EVALGATE_PROXY": to_json({"port": port, "password": password, "hosts": [*self.hosts]}),
            "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} --require {preload}".strip(),
        }

    async def _accept(self) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # No file may be free for a while.
                await asyncio.sleep(0.1)
                continue
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._tasks.add(task := asyncio.create_task(self._serve(connection)))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: socket.socket) -> None:
        is_handed_over = False
        try:
            with contextlib.suppress(OSError, ValueError):
                is_handed_over = await self._greet(connection)
        finally:
            if not is_handed_over:
                connection.close()

    async def _greet(self, connection: socket.socket) -> bool:
        """Says whether a server has taken the connection over."""
        loop, head = asyncio.get_running_loop(), b""
        async with asyncio.timeout(GREETING_SECONDS):
            first = await _peek(connection)
            while first.startswith(b"C") and not head.endswith(b"\r\n\r\n") and len(head) < LONGEST_GREETING:
                if not (more := await loop.sock_recv(connection, LONGEST_GREETING)):
                    return False
                head += more
        if first.startswith(b"\x16"):  # TLS.
            said = _FROM_NODE.search(first)
            password, host, port = map(bytes.decode, said.groups()) if said else ("", "", "")
            is_ours = self._client_of(password) and is_among(host, self.hosts)
            return bool(is_ours) and await self._open(connection, password, host, int(port))
        if not head:
            return bool(first and await loop.connect_accepted_socket(self._server("", None), connection))
        target, login = _CONNECT.match(head), _LOGIN.search(head)
        if not (target and login and (client := self._client_of(password := _password_in(login[1])))):
            return await self._answer(connection, "407 Proxy Authentication Required", _NO_LOGIN)
        host, port_number = target[1].decode().lower().rstrip("."), int(target[2])
        if is_among(host, self.hosts) and host not in self._refused:
            await self._answer(connection, "200 OK")
            return await self._open(connection, password, host, port_number)
        if not (on_request := client.note_tunnel(host) if host in self._refused else _nothing):
            return await self._answer(connection, "403 Forbidden")
        try:
            server = await connect(self._network, host, port_number)
        except OSError:
            return await self._answer(connection, "502 Bad Gateway: could not connect")
        await self._answer(connection, "200 OK")
        await carry(connection, server, on_request)
        return True

    async def _answer(
        self, connection: socket.socket, status: str, headers: Mapping[str, str] | None = None
    ) -> bool:
        lines = [f"HTTP/1.1 {status}", *(f"{name}: {value}" for name, value in (headers or {}).items())]
        lines += [] if status.startswith("200") else ["Content-Length: 0", "Connection: close"]
        await asyncio.get_running_loop().sock_sendall(connection, "\r\n".join([*lines, "", ""]).encode())
        return False

    async def _open(self, connection: socket.socket, password: str, host: str, port: int) -> bool:
        async with asyncio.timeout(GREETING_SECONDS):
            if not await _peek(connection):  # It has left without seeing the certificate.
                return False
        origin = URL.build(scheme="https", host=host, port=None if port == 443 else port)
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                self._server(password, origin), connection, ssl=self._authority.context_for(host)
            )
        except OSError:
            self._refused.add(host)
            if client := self._client_of(password):
                client.note_refusal(host)
        return True

    def _server(self, password: str, origin: URL | None) -> web.Server:
        """Without an origin, it is for clients that send a whole URL in place of CONNECT, as axios does."""

        async def handle(incoming: web.BaseRequest) -> web.StreamResponse:
            own = password or _password_in(
                incoming.headers.get("Proxy-Authorization", "").encode(errors="replace")
            )
            place = origin or URL(incoming.raw_path, encoded=True)
            if not (client := self._client_of(own)):
                return web.Response(status=407, headers=_NO_LOGIN)
            if place.scheme not in ("http", "https"):
                return web.Response(status=400)
            return await client.handle(place.origin(), incoming)

        request = functools.partial(
            web.BaseRequest, loop=asyncio.get_running_loop(), client_max_size=limits.MODEL_BYTES
        )
        if (key := (password, origin)) not in self._servers:
            self._servers[key] = web.Server(
                handle,
                request_factory=request,
                access_log=None,
                handler_cancellation=True,
                auto_decompress=False,
            )
        return self._servers[key]

    async def close(self) -> None:
        for task in (tasks := [*self._tasks]):
            task.cancel()
        await asyncio.wait(tasks)
        self._listener.close()
        for server in self._servers.values():
            for connection in server.connections:
                if connection.transport:
                    connection.transport.abort()
            await server.shutdown(1)
        self._files.cleanup()


def _nothing() -> None:
    pass
