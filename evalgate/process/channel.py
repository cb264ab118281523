"""The line to one worker: a JSON request goes out, and a JSON reply comes back."""

import asyncio
import json
import socket

from evalgate.util import limits
from evalgate.util.values import Json

LONGEST_REPLY = 6 * limits.OUTPUT_BYTES  # An escaped character takes six.


class Channel(asyncio.BufferedProtocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport
        self._reply: asyncio.Future[bytes] | None = None
        self._received, self._buffer = bytearray(), memoryview(bytearray(2**16))
        self.is_open = True

    @classmethod
    async def over(cls, connection: socket.socket) -> "Channel":
        transport, channel = await asyncio.get_running_loop().create_unix_connection(cls, sock=connection)
        channel._transport = transport
        return channel

    def ask(self, request: Json) -> "asyncio.Future[bytes]":
        """Sends a request. The reply is empty if the worker is gone."""
        reply = self._reply = self._loop.create_future()
        if self.is_open:
            self._transport.write(f"{json.dumps(request)}\n".encode())
        else:
            self._hand_over(b"")
        return reply

    def _hand_over(self, line: bytes) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(line)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._received += self._buffer[:nbytes]
        if self._received.endswith(b"\n"):
            self._hand_over(bytes(self._received))
            self._received.clear()
        elif len(self._received) > LONGEST_REPLY:
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        self._hand_over(b"")

    def close(self) -> None:
        self._transport.abort()
