"""Tells the kinds of file apart, and makes cases and stored answers of any of them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.cases.results import evalite, inspect_logs, junit, promptfoo, pydantic_evals, rows
from evalgate.suite.cases.results.scored import Scored, ScoredTrial
from evalgate.targets.stored import files_at
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_reader import parse_json
from evalgate.util.files.text import read_text, shown
from evalgate.util.phrases import clip
from evalgate.util.spool import Spool

EXIT_VARIABLE = "EVALGATE_RUNNER_EXIT_CODE"
_OF_JSON = (promptfoo, evalite, inspect_logs, pydantic_evals)


def _trials_in(path: Path, out_of: float) -> Iterator[ScoredTrial]:
    name, suffix = shown(path), path.suffix.lower()
    if suffix == ".xml":
        yield from junit.trials(read_text(path), name)
        return
    text = read_text(path) if suffix == ".json" else ""
    runner = (
        inspect_logs if suffix == ".eval" else next((it for it in _OF_JSON if it.SIGN.search(text)), None)
    )
    if not runner:
        yield from rows.trials(path, out_of)
        return
    try:
        yield from runner.trials(
            parse_json(text, name) if text else inspect_logs.unpacked(path), name, out_of
        )
    except (LookupError, TypeError, AttributeError):
        raise EvalgateError(f"{name}: this is not as {runner.NAME} writes it. Make the file again.") from None


def stored_results(path: Path, out_of: float) -> Scored:
    """The results of a runner that evalgate has not started."""
    if not (paths := files_at(path)):
        raise EvalgateError(
            f"There is no {shown(path)}. See whether the runner ran first, and wrote its results there."
        )
    return read_results(paths, out_of, os.environ.get(EXIT_VARIABLE, "").strip())


def _newest_trials(paths: Sequence[Path], out_of: float) -> Iterator[ScoredTrial]:
    """A folder may hold the logs of earlier runs too."""
    files: dict[str, Path] = {}
    for path in reversed(paths):
        yield from (each for each in _trials_in(path, out_of) if files.setdefault(each.case.id, path) == path)


def read_results(paths: Sequence[Path], out_of: float, code: int | str) -> Scored:
    """`code` is the runner's exit code, if that is known."""
    scored, spool, has_failure, path = Scored(), Spool(), False, paths[-1]
    for trial in _newest_trials(paths, out_of):
        case = scored.cases.setdefault(trial.case.id, trial.case)
        answers = scored.answers.setdefault(case.id, {})
        if len(answers) == limits.TRIALS:
            raise EvalgateError(
                f"{trial.case.origin}: {clip(case.id, 80)!r} has more than {limits.TRIALS} results. "
                "Give each test a name of its own."
            )
        scored.note_scores(trial)
        scores = (trial.answer.scores or {}).values()
        has_failure |= bool(trial.answer.error) or any(each.value < 1 for each in scores)
        answers[len(answers)] = spool.park(trial.answer)
    if not with_ids(scored.cases.values()):
        raise EvalgateError(f"{shown(path)} holds no results. See whether the runner found its tests.")
    if code not in ("", "0", 0) and not has_failure:
        raise EvalgateError(
            f"The runner ended with exit code {code}, although no test in {shown(path)} has failed. "
            "See its log for an error outside the tests."
        )
    return scored
