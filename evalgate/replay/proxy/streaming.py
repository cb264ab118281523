"""Passes a request that is not recorded on to its host, as it arrives."""

import asyncio
import contextlib
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from evalgate.providers.direct import DirectClient, passed_on
from evalgate.util import limits

_OF_THE_BODY = ("Content-Length", "Content-Encoding", "Accept-Encoding")
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")


async def _relay(source: Any, sink: Any) -> None:
    with contextlib.suppress(OSError, aiohttp.ClientError):
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
        await sink.close(code=source.close_code or aiohttp.WSCloseCode.OK)


async def _web_socket(incoming: web.BaseRequest, url: URL, client: DirectClient) -> web.StreamResponse:
    own = ("upgrade", "sec-websocket-")
    headers = {
        name: value for name, value in passed_on(incoming.headers).items() if not name.lower().startswith(own)
    }
    protocols = incoming.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
    try:
        server = await client.session.ws_connect(
            url, headers=headers, protocols=protocols, max_msg_size=limits.MODEL_BYTES, **client.road_to(url)
        )
    except aiohttp.WSServerHandshakeError as refusal:
        return web.Response(status=refusal.status if refusal.status >= 300 else 502)
    async with server:
        response = web.WebSocketResponse(
            protocols=[*filter(None, [server.protocol])], max_msg_size=limits.MODEL_BYTES
        )
        await response.prepare(incoming)
        await asyncio.gather(_relay(response, server), _relay(server, response))
    return response


async def stream_through(
    incoming: web.BaseRequest, url: URL, client: DirectClient, data: bytes | None = None
) -> web.StreamResponse:
    """`data` is the body, if that has been read. Raises what `DirectClient.connecting` does."""
    with client.connecting():
        if incoming.headers.get("Upgrade", "").lower() == "websocket":
            return await _web_socket(incoming, url, client)
        headers = passed_on(incoming.headers) | {
            name: incoming.headers[name] for name in _OF_THE_BODY if name in incoming.headers
        }
        async with client.session.request(
            incoming.method,
            url,
            headers=headers,
            data=data or (incoming.content if incoming.body_exists else None),
            allow_redirects=False,
            auto_decompress=False,
            skip_auto_headers=_ADDED_BY_AIOHTTP,
            **client.road_to(url),
        ) as reply:
            kept = {*passed_on(reply.headers), *_OF_THE_BODY}
            own = [
                (name, value) for name, value in reply.headers.items() if name in kept or name.title() in kept
            ]
            response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=own)
            await response.prepare(incoming)
            try:
                async for block in reply.content.iter_any():
                    await response.write(block)
            except (aiohttp.ClientError, OSError):
                if incoming.transport:  # The client is to see the same broken reply.
                    incoming.transport.abort()
            return response
