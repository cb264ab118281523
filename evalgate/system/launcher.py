"""Starts the user's code for one run, and ends all of it afterwards."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from evalgate.system.commands import kill_marked
from evalgate.system.workers import Function, WorkerPool, default_interpreter

RUN_VARIABLE = "EVALGATE_RUN"


def case_variables(case_id: str, trial: int) -> dict[str, str]:
    return {"EVALGATE_CASE_ID": case_id.replace("\0", "")[:4096], "EVALGATE_TRIAL": str(trial)}


class Launcher:
    def __init__(self, root: Path, interpreter: str | None = None) -> None:
        self.root = root
        self._interpreter = str(root / interpreter) if interpreter and "/" in interpreter else interpreter
        self._mark = os.urandom(8).hex()
        self._environment: dict[str, str] | None = None
        self._pools: list[WorkerPool] = []
        self._shared: dict[str, WorkerPool] = {}

    @property
    def environment(self) -> dict[str, str]:
        if self._environment is None:
            self._environment = {**os.environ, "EVALGATE_ROOT": str(self.root), RUN_VARIABLE: self._mark}
        return self._environment

    def pool(self, name: str, cwd: Path, env: Mapping[str, str], *, fresh: bool = False) -> WorkerPool:
        function = Function(name, self.root, self._interpreter or default_interpreter())
        self._pools.append(WorkerPool(function, cwd, env, fresh=fresh))
        return self._pools[-1]

    def shared_pool(self, name: str) -> WorkerPool:
        """The workers of a scorer or a judge."""
        if name not in self._shared:
            self._shared[name] = self.pool(name, self.root, self.environment)
        return self._shared[name]

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools))
        if self._environment is not None:
            kill_marked(RUN_VARIABLE, self._mark)
