"""`evalgate calibrate`: a judge's scores beside people's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.analysis.agreement import Agreement, JudgedLabel, PairAgreement
from evalgate.cases.columns import normal
from evalgate.cases.stored import holds_pairs, read_labelled_pairs, read_labels, share_in
from evalgate.files.text import shown
from evalgate.model.answer import Answer
from evalgate.model.case import Label
from evalgate.model.matchup import matchup
from evalgate.pipeline.console import progress
from evalgate.pipeline.judging import Judging
from evalgate.support.errors import CouldNotRun, EvalgateError
from evalgate.support.progress import Watcher
from evalgate.support.values import as_text, is_blank, listed

_SCORES = {"loss": 0.0, "tie": 0.5, "flip": 0.5, "win": 1.0}
_NO_OUTPUT = "(no output)"  # An empty one would be an error, and never reach the judge.


def _recorded_agreement(labels: Sequence[Label], column: str) -> Agreement:
    judgements = []
    for label in labels:
        cells = {normal(name): value for name, value in label.case.metadata.items()}
        if not is_blank(verdict := cells.get(normal(column))):
            judgements.append(JudgedLabel(label, share_in(verdict, column, label.case.origin)))
    if not judgements:
        others = listed(labels[0].case.metadata, 12) or "none"
        raise EvalgateError(
            f"--recorded {column}: no row has a verdict there. The further columns are: {others}."
        )
    return Agreement(judgements, len(labels) - len(judgements))


def _live_agreement(labels: Sequence[Label], judging: Judging, watcher: Watcher) -> Agreement:
    names = [scorer.title for scorer in judging.scorers]
    if len(names) > 1:
        raise EvalgateError(f"Several scorers are judged: {listed(names)}. Choose one with --scorer.")
    labels = [label for label in labels if label.scorer in (None, names[0])]
    if not labels:
        raise EvalgateError(f"No label is for the scorer '{names[0]}'. Check the column `scorer`.")
    if all(label.output is None for label in labels):
        raise EvalgateError(
            f"{labels[0].case.origin}: there is no `output` to judge. Map it: --columns output=NAME"
        )
    # One case may be labelled many times, with different outputs.
    outputs = [
        (replace(label.case, id=f"row {number}", scorers=()), Answer(label.output))
        for number, label in enumerate(labels, 1)
    ]
    results = judging.run(outputs, (), watcher).results
    judgements = [
        JudgedLabel(label, result.score or 0.0, result.error or result.shown.scores[names[0]].reason or "")
        for label, result in zip(labels, results, strict=True)
        if result.shown.fault in (None, "target")
    ]
    if not judgements:
        raise CouldNotRun(f"The judge gave no verdict at all. {results[0].error}")
    return Agreement(judgements, len(labels) - len(judgements), judging.config.settings.threshold)


def _pair_agreement(labels: Sequence[Label], judging: Judging, watcher: Watcher) -> Agreement:
    """The first outputs are the baseline of a run of the second ones."""
    assert judging.pairwise
    cases = [replace(label.case, id=f"row {n}", scorers=()) for n, label in enumerate(labels, 1)]
    firsts, seconds = (
        [
            (case, Answer(as_text(label.output[side]).strip() or _NO_OUTPUT))
            for case, label in zip(cases, labels, strict=True)
        ]
        for side in (0, 1)
    )
    before = judging.run(firsts, (), Watcher())
    after = judging.run(seconds, (), watcher, before)
    judgements, why = [], ""
    for label, old, new in zip(labels, before.results, after.results, strict=True):
        both = matchup(old, new, judging.pairwise.criteria)
        preference = new.preference or (both.obvious if both else None)
        if preference and preference.result in _SCORES:
            is_flip = preference.result == "flip"
            judgements.append(JudgedLabel(label, _SCORES[preference.result], preference.reason, is_flip))
        elif preference:
            why = preference.reason
    if not judgements:
        raise CouldNotRun(f"The judge gave no verdict at all. {why}")
    return PairAgreement(judgements, len(labels) - len(judgements))


def agreement_with(
    path: Path,
    mapped: Mapping[str, str],
    config: Path | None,
    judge: str | None,
    scorer: str | None,
    recorded: str | None,
) -> Agreement:
    is_of_pairs = holds_pairs(path, mapped)
    labels = list(read_labelled_pairs(path, mapped) if is_of_pairs else read_labels(path, mapped))
    if not labels:
        column = "winner" if is_of_pairs else "score"
        raise EvalgateError(f"{shown(path)} holds no scored output. Fill in the column `{column}`.")
    if is_of_pairs and (recorded or scorer):
        raise EvalgateError("Pairs go to the pairwise judge. Leave out --recorded and --scorer.")
    if is_of_pairs:
        return _pair_agreement(labels, Judging.of_pairs(config, judge), progress())
    if recorded:
        return _recorded_agreement(labels, recorded)
    return _live_agreement(labels, Judging.choose(config, judge, [scorer] if scorer else ()), progress())
