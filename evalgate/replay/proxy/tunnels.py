"""Carries the bytes of a connection that the proxy does not open, through the user's own proxy if any."""

import asyncio
import base64
import contextlib
import socket
from collections.abc import Callable

from yarl import URL

from evalgate.providers.network import Network

CONNECT_SECONDS, BLOCK = 60, 256 * 1024
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def connect(network: Network, host: str, port: int) -> Stream:
    """Raises OSError."""
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    async with asyncio.timeout(CONNECT_SECONDS):
        if not (given := network.proxy_for("https", address)):
            return await asyncio.open_connection(host, port)
        proxy = URL(given)
        reader, writer = await asyncio.open_connection(
            proxy.host, proxy.port, ssl=network.tls if proxy.scheme == "https" else None
        )
        try:
            login = base64.b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
            headers = f"Host: {address}\r\n" + (
                f"Proxy-Authorization: Basic {login}\r\n" if proxy.user else ""
            )
            writer.write(f"CONNECT {address} HTTP/1.1\r\n{headers}\r\n".encode())
            if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
                raise ConnectionRefusedError
        except BaseException as error:
            writer.close()
            raise (
                ConnectionResetError if isinstance(error, EOFError | asyncio.LimitOverrunError) else error
            ) from None
        return reader, writer


async def _copy(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_data: Callable[[], None]
) -> None:
    while data := await reader.read(BLOCK):
        on_data()
        writer.write(data)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()


async def carry(client: socket.socket, server: Stream, on_request: Callable[[], None]) -> None:
    """Ends when both sides have ended, or either breaks."""
    with contextlib.closing(server[1]), contextlib.suppress(OSError):
        reader, writer = await asyncio.open_connection(sock=client)
        both = [
            asyncio.create_task(each)
            for each in (_copy(reader, server[1], on_request), _copy(server[0], writer, lambda: None))
        ]
        try:
            await asyncio.gather(*both)
        finally:
            writer.close()
            for each in both:
                each.cancel()
