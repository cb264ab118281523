"""Makes the cases and scorers of a `pytest` target, from the tests that pytest collects."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalgate.core.case import Case, CollectedTest, Label
from evalgate.core.score import SCORE, SUCCESS
from evalgate.core.trial import ScorerInfo
from evalgate.core.usage import RecordingLines
from evalgate.process.code import Invocation
from evalgate.process.launcher import Launcher, Start
from evalgate.process.user_code import UserCode
from evalgate.process.workers import IMPORT_SECONDS
from evalgate.replay.call_log import IMPORT, import_log
from evalgate.replay.models import Models
from evalgate.replay.recordings import CacheMode, Found, Recordings, Store
from evalgate.replay.sending import Sender
from evalgate.scorers.base import Scorer
from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.file import CACHE_FOLDER, Config
from evalgate.suite.results_suite import Reported
from evalgate.targets.pytest import PytestTarget
from evalgate.util.clock import Clocks
from evalgate.util.errors import CaseError, CouldNotRun, EvalgateError, Skipped, Unavailable
from evalgate.util.redaction import redact
from evalgate.util.spool import Spool
from evalgate.util.values import Json


class _TestsOwn(Reported):
    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        return replace(super().info(root, corrections), is_reported=False)  # evalgate has run the test.


@dataclass
class _OnDemand(Recordings):
    """Recordings that fetch the baseline's only when they are needed."""

    stored: Callable[[], RecordingLines] = dict

    def find(self, key: str) -> Found | None:
        self.baseline = self.baseline or self.stored()
        return super().find(key)

    def key_variables(self) -> set[str]:
        self.baseline = self.baseline or self.stored()
        return super().key_variables()


async def _collect(target: PytestTarget, config: Config, stored: Callable[[], RecordingLines]) -> Json:
    settings, root, clocks = config.settings, config.root, Clocks(IMPORT_SECONDS)
    launcher, gateway = Launcher(root, target.interpreter), None
    async with contextlib.AsyncExitStack() as stack:
        if target.record:
            from evalgate.replay.gateway import Gateway

            mode: CacheMode = "only" if settings.cache == "only" else "use"
            recordings = _OnDemand(mode, Store(root / CACHE_FOLDER), stored=stored)
            models = Models(
                Sender(
                    settings.providers,
                    clocks,
                    settings.budget,
                    root=root,
                    own_variables=target.own_variables(),
                ),
                recordings,
                Spool(),
            )
            stack.push_async_callback(models.close)
            stack.push_async_callback((gateway := Gateway(models, target.record, root)).close)
            await gateway.start()
        stack.push_async_callback(launcher.close)
        variables, endpoint = target.variables(launcher, gateway)
        if endpoint and target.record:
            await stack.enter_async_context(endpoint.serving(import_log(target.record.rules), IMPORT))
        await target.code.load(launcher, start := Start(root, variables))
        return await UserCode(launcher, clocks).call(target.code, Invocation(None, start, root))


def tests_of(target: PytestTarget, config: Config, stored: Callable[[], RecordingLines]) -> list[Case]:
    where = config.where("target", "pytest")
    try:
        tests = asyncio.run(_collect(target, config, stored))
    except (Skipped, Unavailable) as error:
        raise CouldNotRun(f"A call at import time failed. {error}") from None
    except CaseError as error:
        raise EvalgateError(f"{where}: the tests could not be listed: {error}") from None
    if not tests:
        raise EvalgateError(f"{where}: pytest finds no test there. Paths start at this file's folder.")
    return with_ids(
        Case(
            redact(each["id"]),
            redact(each["id"]),
            tags=tuple(each["tags"]),
            test=CollectedTest(each["id"], each["code"], each["records_score"], Path(each["path"])),
            origin=where,
        )
        for each in tests
    )


def scorers_of_tests(tests: list[Case], out_of: float) -> tuple[list[Scorer], dict[str, list[Scorer]]]:
    """The scorer of every test, and by id a second one for tests whose score does not say if they pass."""
    success: list[Scorer] = [_TestsOwn(name=SUCCESS, weight=0.0, required=1.0)]
    own = {case.id: success for case in tests if case.test and case.test.records_score}
    return [_TestsOwn(name=SCORE, scale=out_of)], own
