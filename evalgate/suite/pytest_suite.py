"""Makes the cases and scorers of a `pytest` target, from the tests that pytest collects."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.core.case import Case, CollectedTest, Label
from evalgate.core.score import SCORE, SUCCESS
from evalgate.core.trial import ScorerInfo
from evalgate.process.code import Invocation
from evalgate.process.launcher import Start
from evalgate.process.user_code import UserCode
from evalgate.process.workers import IMPORT_SECONDS
from evalgate.replay.call_log import IMPORT, import_log
from evalgate.replay.recordings import Recordings
from evalgate.scorers.base import Scorer
from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.file import Config
from evalgate.suite.loading_calls import started
from evalgate.suite.results_suite import Reported
from evalgate.targets.pytest import PytestTarget
from evalgate.util.clock import Clocks
from evalgate.util.errors import CaseError, EvalgateError
from evalgate.util.redaction import redact
from evalgate.util.values import Json


class _TestsOwn(Reported):
    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        return replace(super().info(root, corrections), is_reported=False)  # evalgate has run the test.


async def _collect(target: PytestTarget, config: Config, recordings: Callable[[], Recordings]) -> Json:
    def replaying() -> Recordings:  # The run itself makes these calls again, as its `cache` says.
        own = recordings()
        return replace(own, mode="only" if own.mode == "only" else "use", fresh_since=-math.inf)

    async with (
        started(target, config, replaying) as (launcher, gateway),
        contextlib.AsyncExitStack() as stack,
    ):
        variables, endpoint = target.variables(launcher, gateway)
        if endpoint and target.record:
            await stack.enter_async_context(endpoint.serving(import_log(target.record.rules), IMPORT))
        folder = target.folder(config.root)
        await target.code.load(launcher, start := Start(folder, variables, imports_from=folder))
        code = UserCode(launcher, Clocks(IMPORT_SECONDS))
        return await code.call(target.code, Invocation(None, start, folder))


def tests_of(target: PytestTarget, config: Config, recordings: Callable[[], Recordings]) -> list[Case]:
    where = config.where("target", "pytest")
    try:
        tests = asyncio.run(_collect(target, config, recordings))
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
