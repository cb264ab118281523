"""`evalgate calibrate`: a judge's scores beside people's."""

from collections.abc import Sequence
from dataclasses import replace

from evalgate.cases.columns import normal
from evalgate.cases.stored import share_in
from evalgate.core.answer import Answer
from evalgate.core.case import Label
from evalgate.core.errors import CouldNotRun, EvalgateError
from evalgate.core.progress import Watcher
from evalgate.core.values import is_blank, listed
from evalgate.gating.agreement import Agreement, JudgedLabel
from evalgate.pipeline.judging import Judging


def recorded_agreement(labels: Sequence[Label], column: str) -> Agreement:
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


def live_agreement(labels: Sequence[Label], judging: Judging, watcher: Watcher) -> Agreement:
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
    return Agreement(judgements, len(labels) - len(judgements))
