"""Starts the user's code for one run, and ends all of it afterwards."""

import asyncio
import contextlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.process.node_workers import Node
from evalgate.process.python_workers import Python, interpreter_for
from evalgate.process.reaper import RUN_VARIABLE, end_marked, start_reaper
from evalgate.process.workers import Function, Interlude, Kind, WorkerPool


def case_variables(case_id: str, trial: int) -> dict[str, str]:
    return {"EVALGATE_CASE_ID": case_id.replace("\0", "")[:4096], "EVALGATE_TRIAL": str(trial)}


@dataclass(frozen=True, eq=False)
class Start:
    """Where and how processes start. Attempts that run side by side may share one."""

    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    fresh: bool = False  # No process answers twice.
    outside_cases: Interlude = contextlib.nullcontext  # Model calls within it belong to no case.
    imports_from: Path | None = None  # By default the suite's folder.


class Launcher:
    def __init__(self, root: Path, interpreter: str | None = None, watched: Collection[str] = ()) -> None:
        """`watched` names the functions whose files are to be known."""
        self.root, self._watched = root, watched
        self._interpreter = interpreter_for(root, interpreter)
        self._mark = os.urandom(8).hex()
        self._environment: dict[str, str] | None = None
        self._pools: dict[tuple[str, Start], WorkerPool] = {}
        self.at_root = Start(root)  # For scorers and judges.

    @property
    def environment(self) -> dict[str, str]:
        if self._environment is None:
            self._reaper = start_reaper(self._mark)
            self._environment = {**os.environ, "EVALGATE_ROOT": str(self.root), RUN_VARIABLE: self._mark}
        return self._environment

    def pool(self, name: str, start: Start, kind: Kind = "python") -> WorkerPool:
        if (name, start) not in self._pools:
            function = Function(
                name, start.imports_from or self.root, self._interpreter, kind, name in self._watched
            )
            variables = self.environment | start.variables
            runtime = (Node if kind == "node" else Python)(function, start.folder, variables)
            self._pools[name, start] = WorkerPool(runtime, start.outside_cases, fresh=start.fresh)
        return self._pools[name, start]

    def opened_by(self, name: str) -> dict[str, bool]:
        pools = (pool for (function, _), pool in self._pools.items() if function == name)
        return {path: at_import for pool in pools for path, at_import in pool.opened.items()}

    @property
    def failed_teardowns(self) -> list[str]:
        return [error for pool in self._pools.values() for error in pool.failed_teardowns]

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        if self._environment is not None:
            end_marked(self._mark)
            self._reaper.communicate(b"\n")
