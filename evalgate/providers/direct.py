"""HTTP without an SDK, for requests that a client has already put together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import aiohttp
from yarl import URL

from evalgate.util import limits
from evalgate.util.errors import CaseError, MachineLimit, Unavailable, is_machine_limit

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
    def __init__(self, name: str) -> None:
        self._name = name
        self._session = aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            trust_env=True,
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def send(self, method: str, url: str, headers: Mapping[str, str], data: bytes) -> HttpReply:
        """Sends one request to an encoded `url`. No redirect is followed: it could lead to any host."""
        try:
            async with self._session.request(
                method, URL(url, encoded=True), headers=headers, data=data or None, allow_redirects=False
            ) as response:
                body = await limits.read_within(response.content.iter_any(), limits.MODEL_BYTES, CaseError)
        except (aiohttp.ClientError, OSError) as error:
            if is_machine_limit(error):
                raise MachineLimit(f"no connection to {self._name} could be opened") from None
            raise Unavailable(f"the connection to {self._name} failed: {type(error).__name__}") from None
        return HttpReply(response.status, response.headers, body)

    async def close(self) -> None:
        await self._session.close()
