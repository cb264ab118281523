"""`target.serve`: starts the service under test, and ends it with the run."""

import asyncio
import contextlib
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from pydantic import Field

from evalgate.process.commands import BackgroundCommand, describe_exit
from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import public_url
from evalgate.util.sections import Command, Strict, Text
from evalgate.util.variables import expand

if TYPE_CHECKING:
    import aiohttp

POLL_SECONDS = 0.05
SHORTEST_WAIT = 30.0


class Serve(Strict):
    command: Command = Field(description="Starts the service on the port in PORT.")
    ready: Text | None = Field(
        None, description="A URL, or a path, that answers once it is up. Default: `url`."
    )


class Server:
    def __init__(self, settings: Serve, url: str, folder: Path, variables: Mapping[str, str]) -> None:
        self._settings, self._url, self._folder, self._variables = settings, url, folder, variables
        self._process: BackgroundCommand | None = None
        self._starting = asyncio.Lock()
        self.url = self.port = ""

    async def start(self, session: "aiohttp.ClientSession", seconds: float) -> None:
        """Starts the service on a free port and waits until it answers, unless it is running."""
        async with self._starting:
            if self._process:
                return
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = self.port = str(probe.getsockname()[1])

            def on_port(text: str) -> str:
                return text.replace("${PORT}", port)

            command = self._settings.command
            self.url = expand(on_port(self._url), "target.http.url")
            ready = expand(on_port(self._settings.ready or self._url), "target.serve.ready")
            self._process = await BackgroundCommand.start(
                command if isinstance(command, str) else [*map(on_port, command)],
                cwd=self._folder,
                env={**self._variables, "PORT": port},
            )
            await self._wait_for(session, urljoin(self.url, ready), max(seconds, SHORTEST_WAIT))

    async def _wait_for(self, session: "aiohttp.ClientSession", url: str, seconds: float) -> None:
        import aiohttp

        assert self._process
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            await self.check_is_running(POLL_SECONDS)
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(min(left, 5)), session.get(url) as response:
                    if response.status < 500 or response.status == 501:  # It may know only POST.
                        return
        raise EvalgateError(
            f"The target's server did not answer at {public_url(url)} within {seconds:g} s. "
            f"Have it listen on the port in PORT. The end of its log:\n{self._process.log}"
        )

    async def check_is_running(self, patience: float) -> None:
        if self._process and (code := await self._process.exit_code_within(patience)) is not None:
            raise EvalgateError(
                f"The target's server ended early ({describe_exit(code)}). "
                f"The end of its log:\n{self._process.log}"
            )

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            await process.stop()
