"""Has the edits of a red run tested, and finds their lines in the checkout."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from evalgate.causes.ablation import LiveAblation, open_ablation
from evalgate.causes.arms import Stopped
from evalgate.causes.file_edits import FileEdits
from evalgate.causes.investigation import Investigation
from evalgate.causes.request_diffs import request_diffs
from evalgate.core.cause import Cause, Experiments
from evalgate.core.outcome import Outcome
from evalgate.core.run import RunRecord
from evalgate.core.stats import add_dollars
from evalgate.process.git import ask_git
from evalgate.process.signals import until_a_signal
from evalgate.replay.recordings import CacheMode, Recordings
from evalgate.runner.options import RunOptions
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError, Interrupted
from evalgate.util.files.text import shown

MAX_LOCATED, SHORTEST_PIECE = 20, 4


def _needs_experiments(suite: Suite, outcome: Outcome) -> bool:
    verdict = outcome.verdict
    if verdict is None or verdict.causes is None or not suite.settings.blame or outcome.run.report.stopped:
        return False
    is_red = any(check.fails and check.rule.about == "quality" for check in verdict.checks)
    return is_red and bool(verdict.comparison and verdict.comparison.regressed)


def _with_ablation_usage(
    run: RunRecord, ablation: LiveAblation, found: Experiments, known: Collection[str]
) -> RunRecord:
    paid, stats = [call for call in ablation.calls if not call.replayed], run.stats
    found.live_calls, found.replayed_calls = len(paid), len(ablation.calls) - len(paid)
    found.cost = add_dollars(call.paid for call in paid)
    lines = {
        key: line for usage in ablation.usages for key, line in usage.recordings.items() if key not in known
    }
    run = run.with_stats(
        live_calls=stats.live_calls + found.live_calls,
        replayed_calls=stats.replayed_calls + found.replayed_calls,
        spend=add_dollars([stats.spend, found.cost]),
    )
    return replace(run, experiment_recordings=lines)


async def with_tested_causes(
    suite: Suite,
    options: RunOptions,
    recordings: Recordings,
    outcome: Outcome,
    files: FileEdits,
    on_signal: Callable[[int], None],
) -> Outcome:
    """Tests a red run's edits. That explains a failure, and never excuses one."""
    run, baseline, verdict = outcome.run, outcome.baseline, outcome.verdict
    if verdict is None or not (_needs_experiments(suite, outcome) and baseline.run and verdict.comparison):
        return outcome
    mode: CacheMode = "only" if recordings.mode == "only" or options.replay else "use"
    recordings = replace(
        recordings,
        mode=mode,
        store=recordings.store if recordings.mode in ("use", "only") else None,
        baseline=dict(baseline.run.recordings),
        earlier=recordings.earlier | recordings.experiments | run.recordings,
        fresh_since=-math.inf,
    )
    seen = request_diffs(run, baseline.run, verdict) or []
    async with contextlib.AsyncExitStack() as stack:
        try:
            opening = open_ablation(suite, options, recordings, "Testing the edits")
            ablation = await stack.enter_async_context(opening)
        except CouldNotRun as error:
            return replace(outcome, verdict=replace(verdict, experiments=Experiments(stopped=str(error))))
        investigation = Investigation(ablation, run, baseline.run, verdict, seen, files)
        found = investigation.found

        def interrupt(number: int) -> None:
            found.stopped = "it was interrupted"
            on_signal(number)

        try:
            await until_a_signal(investigation.examine(), interrupt)
            if investigation.is_explained_by_code and not found.stopped:
                investigation.find_harmless()
        except Interrupted:
            raise
        except (Stopped, EvalgateError) as error:
            found.stopped = str(error)
    run = _with_ablation_usage(run, ablation, found, {*run.recordings, *baseline.run.recordings})
    verdict = replace(verdict, causes=investigation.causes(), experiments=found)
    return replace(outcome, run=run, verdict=verdict)


def _located(cause: Cause, root: Path, in_git: bool) -> Cause:
    """The cause with its file and line, if its text is in exactly one place in the checkout."""
    line, below = cause.beside or (next((each for each in cause.after.split("\n") if each.strip()), ""), 0)
    piece = max(re.split("…|<ignored>", line), key=len).strip()
    if cause.file or len(piece) < SHORTEST_PIECE or "\0" in piece:
        return cause
    outside_git = ["--no-index", "--exclude-standard", "-e", piece]
    scope = ["--untracked", "-e", piece, "--", ":/"] if in_git else outside_git
    said = ask_git(root, "grep", "-I", "-n", "-z", "--fixed-strings", "--max-count=2", *scope) or ""
    places = [each.split("\0", 2) for each in said.split("\n") if each.count("\0") > 1]
    places = [place for place in places if place[2].strip() == piece] or places
    if len(places) != 1:
        return cause
    return replace(
        cause, file=shown(Path(os.path.normpath(root / places[0][0]))), line=int(places[0][1]) + below
    )


def with_located_causes(outcome: Outcome, root: Path) -> Outcome:
    if outcome.verdict is None or not (causes := outcome.verdict.causes):
        return outcome
    in_git = ask_git(root, "rev-parse", "--git-dir") is not None
    located = [_located(cause, root, in_git) for cause in causes[:MAX_LOCATED]]
    return replace(outcome, verdict=replace(outcome.verdict, causes=[*located, *causes[MAX_LOCATED:]]))
