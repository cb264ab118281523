"""HTTP without an SDK, for requests that a client has already put together."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from evalgate.providers.network import Network
from evalgate.util import limits
from evalgate.util.errors import CaseError, EvalgateError, MachineLimit, Unavailable, is_machine_limit

_OF_ONE_HOP = re.compile(
    r"(?i)host|content-length|(accept|content)-encoding|connection|keep-alive|transfer-encoding|proxy-.*"
)


def passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not _OF_ONE_HOP.fullmatch(name)}


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]  # Whatever the case of a name.
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")


class DirectClient:
    """It follows no redirect, which could lead to any host, and reads no ~/.netrc."""

    def __init__(self, name: str, network: Network | None = None) -> None:
        self._name, self._network = name, network or Network(os.environ)
        self.session = aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            connector=aiohttp.TCPConnector(limit=0),
        )

    def road_to(self, url: URL) -> dict[str, Any]:
        """The options of aiohttp that lead to this address."""
        proxy = self._network.proxy_for(url.scheme, f"{url.host}:{url.port}")
        return {"proxy": proxy} | ({"ssl": self._network.tls} if url.scheme == "https" else {})

    @contextlib.contextmanager
    def connecting(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", "it is not valid")
            raise EvalgateError(
                f"The certificate of {error.host} was refused: {why}. Nothing was sent. If its authority is "
                "your own, name that in SSL_CERT_FILE."
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            if is_machine_limit(error):
                raise MachineLimit(f"no connection to {self._name} could be opened") from None
            raise Unavailable(f"the connection to {self._name} failed: {type(error).__name__}") from None

    async def send(self, method: str, url: str, headers: Mapping[str, str], data: bytes) -> HttpReply:
        """Sends one request to an encoded `url`."""
        address = URL(url, encoded=True)
        with self.connecting():
            async with self.session.request(
                method,
                address,
                headers=headers,
                data=data or None,
                allow_redirects=False,
                **self.road_to(address),
            ) as response:
                body = await limits.read_within(response.content.iter_any(), limits.MODEL_BYTES, CaseError)
        return HttpReply(response.status, response.headers, body)

    async def close(self) -> None:
        await self.session.close()
