"""Starts the user's code for one run, and ends all of it afterwards."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.system.commands import kill_marked
from evalgate.system.workers import Function, WorkerPool, interpreter_for

RUN_VARIABLE = "EVALGATE_RUN"


def case_variables(case_id: str, trial: int) -> dict[str, str]:
    return {"EVALGATE_CASE_ID": case_id.replace("\0", "")[:4096], "EVALGATE_TRIAL": str(trial)}


@dataclass(frozen=True, eq=False)
class Start:
    """Where and how processes start. Attempts that run side by side may share one."""

    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    fresh: bool = False  # No process answers twice.


class Launcher:
    def __init__(self, root: Path, interpreter: str | None = None) -> None:
        self.root = root
        self._interpreter = interpreter_for(root, interpreter)
        self._mark = os.urandom(8).hex()
        self._environment: dict[str, str] | None = None
        self._pools: dict[tuple[str, Start], WorkerPool] = {}
        self.at_root = Start(root)  # For scorers and judges.

    @property
    def environment(self) -> dict[str, str]:
        if self._environment is None:
            self._environment = {**os.environ, "EVALGATE_ROOT": str(self.root), RUN_VARIABLE: self._mark}
        return self._environment

    def pool(self, name: str, start: Start) -> WorkerPool:
        if (name, start) not in self._pools:
            function = Function(name, self.root, self._interpreter)
            variables = self.environment | start.variables
            self._pools[name, start] = WorkerPool(function, start.folder, variables, fresh=start.fresh)
        return self._pools[name, start]

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        if self._environment is not None:
            kill_marked(RUN_VARIABLE, self._mark)
