"""Node workers. Node cannot fork, so each loads the function for itself."""

import asyncio
import json
import os
from collections.abc import Mapping

from evalgate.process.commands import describe_exit
from evalgate.process.workers import IMPORT_SECONDS, PROGRAMS, Runtime, Worker
from evalgate.util.errors import missing_program
from evalgate.util.values import Json


class Node(Runtime):
    language = "Node"
    _has_loaded = False

    async def start(self) -> Worker | None:
        return None if self._has_loaded else await self.new_worker({"cwd": str(self._cwd), "env": {}})

    async def _spawn(self, worker: Worker, channel: int, log: int, request: Mapping[str, Json]) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                "node",
                PROGRAMS / "node_main.mjs",
                json.dumps(self.function.setup | {"channel": channel}),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[channel],
                cwd=request["cwd"],
                env={**self._env, **request["env"]},
                start_new_session=True,
            )
        except (FileNotFoundError, PermissionError):
            raise missing_program("node", "Install Node 20 or later.") from None
        finally:
            os.close(channel)
            os.close(log)
        worker.pid, worker.reap = process.pid, lambda _: process.wait()

    async def _load(self, worker: Worker) -> None:
        try:
            line = await asyncio.wait_for(worker.channel.ask(None), IMPORT_SECONDS)
        except TimeoutError:
            raise self.function.unloadable(f"its import did not end within {IMPORT_SECONDS} s") from None
        if not line:
            ending = describe_exit(await worker.stop() or 0)
            raise self.function.unloadable(f"its process ended ({ending}) {worker.log.text()}".strip())
        if "unloadable" in (greeting := json.loads(line)):
            raise self.function.import_error(greeting)

    async def new_worker(self, request: Mapping[str, Json]) -> Worker:
        worker, channel, log = await Worker.with_line()
        try:
            await self._spawn(worker, channel, log, request)
            await self._load(worker)
        except BaseException:
            await worker.stop()
            raise
        self._has_loaded = True
        return worker
