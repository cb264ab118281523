"""Tells the kinds of file apart, and makes cases and stored answers of any of them."""

from collections.abc import Iterator
from pathlib import Path

from evalgate.cases.from_rows import with_ids
from evalgate.cases.results import junit, promptfoo, rows
from evalgate.cases.results.scored import Scored, ScoredTrial
from evalgate.files.text import read_text, shown
from evalgate.files.xml_reader import parse_xml
from evalgate.formats.folder import PARENT
from evalgate.support import limits
from evalgate.support.errors import EvalgateError
from evalgate.support.spool import Spool
from evalgate.support.values import clip


def _trials_in(path: Path) -> Iterator[ScoredTrial]:
    name, suffix = shown(path), path.suffix.lower()
    if suffix == ".xml":
        return junit.trials(parse_xml(read_text(path), name), name)
    if suffix == ".json" and (document := promptfoo.document_in(read_text(path), name)):
        return promptfoo.trials(document, name)
    return rows.trials(path)


def read_results(path: Path) -> Scored:
    if not path.exists() and PARENT in path.parts:
        raise EvalgateError(
            f"{shown(path)} is in a folder that a run clears. Have the runner write it elsewhere."
        )
    if not path.exists():
        raise EvalgateError(
            f"There is no {shown(path)}. See whether the runner ran first, and wrote its results there."
        )
    scored, spool = Scored(), Spool()
    for trial in _trials_in(path):
        case = scored.cases.setdefault(trial.case.id, trial.case)
        answers = scored.answers.setdefault(case.id, {})
        if len(answers) == limits.TRIALS:
            raise EvalgateError(
                f"{trial.case.origin}: {clip(case.id, 80)!r} has more than {limits.TRIALS} results. "
                "Give each test a name of its own."
            )
        scored.note_scores(trial)
        answers[len(answers)] = spool.park(trial.answer)
    if not with_ids(scored.cases.values()):
        raise EvalgateError(f"{shown(path)} holds no results. See whether the runner found its tests.")
    return scored
