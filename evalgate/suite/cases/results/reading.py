"""Tells the kinds of file apart, and makes cases and stored answers of any of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.cases.results import junit, promptfoo, rows
from evalgate.suite.cases.results.scored import Scored, ScoredTrial
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text, shown
from evalgate.util.phrases import clip
from evalgate.util.spool import Spool

EXIT_VARIABLE = "EVALGATE_RUNNER_EXIT_CODE"


def _trials_in(path: Path, out_of: float) -> Iterator[ScoredTrial]:
    name, suffix = shown(path), path.suffix.lower()
    if suffix == ".xml":
        return junit.trials(read_text(path), name)
    if suffix == ".json" and (document := promptfoo.document_in(read_text(path), name)):
        return promptfoo.trials(document, name, out_of)
    return rows.trials(path, out_of)


def read_results(path: Path, out_of: float) -> Scored:
    if not path.exists():
        raise EvalgateError(
            f"There is no {shown(path)}. See whether the runner ran first, and wrote its results there."
        )
    scored, spool, has_failure = Scored(), Spool(), False
    for trial in _trials_in(path, out_of):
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
    if (code := os.environ.get(EXIT_VARIABLE, "").strip()) not in ("", "0") and not has_failure:
        raise EvalgateError(
            f"The runner ended with exit code {code}, although no test in {shown(path)} has failed. "
            "See its log for an error outside the tests."
        )
    return scored
