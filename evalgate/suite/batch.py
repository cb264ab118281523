"""One run of another runner: the results that it leaves, and the model calls that it makes."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from evalgate.process.commands import STEP_SECONDS, BackgroundCommand, describe_exit
from evalgate.process.launcher import Launcher
from evalgate.process.python_workers import interpreter_for
from evalgate.providers.faults import Rejected
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import AGENT, SERVICE, CallLog, CallScope
from evalgate.replay.models import Models
from evalgate.replay.normalising import name_of
from evalgate.suite.cases.results.reading import read_results
from evalgate.suite.cases.results.scored import Scored
from evalgate.suite.file import CACHE_FOLDER
from evalgate.suite.schema import RunSettings
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import files_at
from evalgate.util.errors import EvalgateError, RefusedProxy, Skipped, UnsafeCall
from evalgate.util.files.text import make_ignored_folder, shown
from evalgate.util.values import to_json

if TYPE_CHECKING:
    from evalgate.replay.endpoint import GatewayEndpoint
    from evalgate.replay.gateway import Gateway

DRAW = "run"  # No recording's key holds a case: the cases are not known before the first batch has ended.


@dataclass
class BatchCall:
    request: ModelRequest
    log: CallLog
    owners: list[str] | None = None  # The ids of the cases that it may belong to. None until that is known.
    reply: Reply | None = None
    trouble: Exception | None = None


@dataclass
class Batch:
    rest: CallLog  # Of the calls that pass without being recorded.
    calls: list[BatchCall] = field(default_factory=list)
    scored: Scored = field(default_factory=Scored)
    is_used: bool = False  # Its calls have been counted.

    @property
    def pending_spend(self) -> float:
        return 0.0 if self.is_used else sum(call.log.usage.spend for call in self.calls)


@contextlib.contextmanager
def _new_files(path: Path) -> Iterator[list[Path]]:
    """Lists the results that are written within the block. An old file comes back if there is no new one."""
    before, new = {each: each.stat().st_mtime_ns for each in files_at(path)}, list[Path]()
    with tempfile.TemporaryDirectory(prefix="evalgate-") as folder:
        old = path.is_file() and shutil.move(path, folder)
        try:
            yield new
        finally:
            new += [each for each in files_at(path) if old or each.stat().st_mtime_ns != before.get(each)]
            if old and not new:
                shutil.move(old, path)


@dataclass
class OtherRunner:
    target: RunTarget
    launcher: Launcher
    variables: dict[str, str]
    endpoint: "GatewayEndpoint | None"
    models: Models | None
    timeout: float

    @classmethod
    def of(
        cls, target: RunTarget, settings: RunSettings, launcher: Launcher, gateway: "Gateway | None"
    ) -> Self:
        timeout = settings.timeout if "timeout" in settings.model_fields_set else STEP_SECONDS
        variables, endpoint = target.variables(launcher, gateway)
        return cls(target, launcher, variables, endpoint, gateway.models if gateway else None, timeout)

    def scope(self, trial: int = 0) -> CallScope:
        return CallScope(DRAW, trial, ignore_rules=self.target.record.rules if self.target.record else None)

    async def _execute(self, trial: int) -> tuple[int, str]:
        """Its exit code, and the end of its log."""
        root, env = self.launcher.root, self.launcher.environment | {"EVALGATE_TRIAL": str(trial)}
        if self.target.interpreter and "/" in (python := interpreter_for(root, self.target.interpreter)):
            env["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path(env)])
        if CACHE_FOLDER in Path(self.target.results).parts:
            make_ignored_folder(root / CACHE_FOLDER)
        with tempfile.TemporaryDirectory(prefix="evalgate-") as own:  # Two commits must not share its state.
            env = {"PROMPTFOO_CONFIG_DIR": own} | env | self.variables
            command = await BackgroundCommand.start(self.target.run, cwd=self.target.folder(root), env=env)
            try:
                code = await command.exit_code_within(self.timeout)
            finally:
                await command.stop()
        if code is None:
            raise EvalgateError(
                f"`run` did not end within {self.timeout:g} s. Raise `timeout`. {command.log}"
            )
        return code, command.log

    async def _reply(self, call: BatchCall) -> Reply:
        assert self.models
        try:
            if call.trouble:
                raise call.trouble
            call.reply = await self.models.call(
                call.request, call.log, SERVICE if call.request.own_model else AGENT
            )
        except (Skipped, UnsafeCall) as error:  # The other cases can go on.
            call.trouble = error
            said = to_json({"error": {"type": "evalgate_error", "message": f"evalgate: {error}"}})
            raise Rejected(str(error), 424, said, {"x-should-retry": "false"}) from None
        return call.reply

    async def run(self, trial: int = 0, direct: Callable[[BatchCall], None] | None = None) -> Batch:
        """`direct` may give each call its scope, or a reply. Raises Skipped if an outage left no results."""
        batch, path = Batch(CallLog(self.scope(trial))), self.launcher.root / self.target.results

        async def reply(request: ModelRequest) -> Reply:
            log = CallLog(batch.rest.scope, keys=batch.rest.keys, made_up=batch.rest.made_up)
            batch.calls.append(call := BatchCall(request, log))
            if direct:
                direct(call)
            return call.reply or await self._reply(call)

        serving = self.endpoint.serving(batch.rest, reply=reply) if self.endpoint else None
        try:
            with _new_files(path) as written:
                async with serving or contextlib.nullcontext():
                    code, log = await self._execute(trial)
        except RefusedProxy:  # That client is tunnelled from now on.
            return await self.run(trial, direct)
        try:
            if not written:
                raise EvalgateError(
                    f"`run` ended ({describe_exit(code)}) without writing {shown(path)}. Name the file that "
                    f"it writes as `results`, or fix the line. {log}".strip()
                )
            batch.scored = read_results(written, self.target.out_of, code)
        except EvalgateError as error:
            raise next(
                (each.trouble for each in batch.calls if isinstance(each.trouble, Skipped)), error
            ) from None
        return batch


def replies_in(batch: Batch) -> dict[str, Reply]:
    return {name_of(call.request): call.reply for call in batch.calls if call.reply}
