"""`evalgate calibrate`: a judge's scores beside people's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import JsonOption, JudgeConfigOption, JudgeOption
from evalgate.app.console import progress, show, show_json
from evalgate.app.judge_runs import Judging
from evalgate.core.answer import Answer
from evalgate.core.case import Case, Label
from evalgate.core.check import figure
from evalgate.core.gate_settings import GateSettings
from evalgate.core.matchup import matchup
from evalgate.core.trial import at_least
from evalgate.core.verdict import EXIT_CODES
from evalgate.reporting.escaping import one_line
from evalgate.scorers.judged.agreement import Agreement, JudgedLabel, PairAgreement
from evalgate.suite.cases.columns import FIELDS, normal
from evalgate.suite.cases.stored import (
    LABEL_FIELDS,
    PAIR_FIELDS,
    holds_pairs,
    read_labelled_pairs,
    read_labels,
    share_in,
)
from evalgate.suite.labelled_trials import with_its_trial
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.files.text import shown
from evalgate.util.phrases import count, listed, suggest
from evalgate.util.progress import Watcher
from evalgate.util.values import as_text, is_blank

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


def _for_one_scorer(case: Case, name: str) -> Case:
    """The case without the scorers and answers of its own, or of its turns."""
    return replace(case, id=name, scorers=(), turns=[{"user": turn["user"]} for turn in case.turns])


def _live_agreement(labels: Sequence[Label], judging: Judging) -> Agreement:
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
        (_for_one_scorer(label.case, f"row {number}"), Answer(label.output, trace=label.trace))
        for number, label in enumerate(labels, 1)
    ]
    results = judging.run(outputs, (), progress()).results
    judgements = [
        JudgedLabel(label, result.score or 0.0, result.error or result.shown.detail(names[0], "reason") or "")
        for label, result in zip(labels, results, strict=True)
        if result.shown.fault in (None, "target")
    ]
    if not judgements:
        raise CouldNotRun(f"The judge gave no verdict at all. {results[0].error}")
    return Agreement(judgements, len(labels) - len(judgements), judging.config.settings.threshold)


def _pair_agreement(labels: Sequence[Label], judging: Judging) -> Agreement:
    """Judges the pairs, with the first outputs as the baseline of a run of the second ones."""
    assert judging.pairwise
    cases = [replace(label.case, id=f"row {n}", scorers=()) for n, label in enumerate(labels, 1)]
    answers = [[Answer(as_text(output).strip() or _NO_OUTPUT) for output in label.output] for label in labels]
    firsts, seconds = ([*zip(cases, side, strict=True)] for side in zip(*answers, strict=True))
    before = judging.run(firsts, (), Watcher())
    after = judging.run(seconds, (), progress(), before)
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


def _mapped_columns(columns: Sequence[str]) -> dict[str, str]:
    mapped, fields = {}, FIELDS + LABEL_FIELDS + PAIR_FIELDS
    for assignment in (part for option in columns for part in option.split(",")):
        field, _, column = (word.strip() for word in assignment.partition("="))
        if field not in fields or not column:
            raise EvalgateError(f"--columns {assignment}: should be FIELD=COLUMN. {suggest(field, fields)}")
        mapped[field] = column
    return mapped


def _agreement_lines(agreement: Agreement) -> Iterator[str]:
    left_out = f" ({agreement.unjudged:,} more have no verdict)" if agreement.unjudged else ""
    kappa, confusion, scores = agreement.kappa, agreement.confusion, agreement.scores
    is_of_pairs = isinstance(agreement, PairAgreement)

    def said(score: float) -> str:
        return {0.0: "1", 1.0: "2"}.get(score, "tie") if is_of_pairs else f"{score:g}"

    yield f"Compared: {count(len(agreement.judgements), 'pair' if is_of_pairs else 'output')}{left_out}"
    yield f"Agreement: {agreement.share:.2%}"
    kappa_text = "undefined, since all scores are the same" if kappa is None else f"{kappa:.4f}"
    yield f"Cohen's kappa: {kappa_text}"
    for name, value in agreement.further_figures.items():
        yield f"{name.capitalize()}: {f'{value:,}' if is_of_pairs else figure(value, 'share')}"
    yield "\n" + "people \\ judge".ljust(14) + "".join(f"{said(score):>8}" for score in scores)
    for theirs in scores:
        yield f"{said(theirs):>14}" + "".join(f"{confusion[theirs, its]:>8,}" for its in scores)
    if agreement.worst:
        yield "\nWorst disagreements:"
    for each in agreement.worst:
        case = each.label.case
        judged = "flipped" if each.is_flip else said(each.score)
        yield f"  {case.origin}: people {said(each.label.score)}, judge {judged}"
        yield f"    {one_line(as_text(case.input), 80)} → {one_line(as_text(each.label.output), 80)}"
        if each.reason:
            yield f"    Judge: {one_line(each.reason, 200)}"


def _show_agreement(agreement: Agreement, min_kappa: float | None, *, is_live: bool, as_json: bool) -> int:
    """Prints the agreement and its verdict, and returns the exit code."""
    verdict, why = "pass", ""
    unjudged_share = agreement.unjudged / (agreement.unjudged + len(agreement.judgements))
    # A recorded column may well have gaps, but a gate must not rest on the smaller part of it.
    tolerated = GateSettings().max_skipped if is_live else 1 if min_kappa is None else 0.5
    if unjudged_share > tolerated:
        verdict, why = "inconclusive", f"the judge gave no verdict on {agreement.unjudged:,} of them"
    elif min_kappa is not None and agreement.kappa is None:
        verdict, why = "inconclusive", "kappa needs both good and bad outputs among the labels"
    elif min_kappa is not None and agreement.kappa is not None:
        verdict = "pass" if at_least(agreement.kappa, min_kappa) else "fail"
        why = f"kappa is {figure(agreement.kappa, beside=min_kappa)}, and the floor is {min_kappa:g}"
    if as_json:
        show_json({"verdict": verdict, **agreement.as_json()})
    else:
        show("\n".join([*_agreement_lines(agreement), *([f"\n{verdict.upper()}  {why}"] if why else [])]))
    return EXIT_CODES[verdict]


def command(
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="Outputs with people's `score`, or pairs with their `winner`."),
    ],
    config: JudgeConfigOption = None,
    scorer: Annotated[str | None, typer.Option(metavar="NAME", help="The judged scorer to test.")] = None,
    judge: JudgeOption = None,
    recorded: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Read the judge's verdicts here, and call none.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN,...", help="Such as output=answer,score=human.")
    ] = None,
    min_kappa: Annotated[float | None, typer.Option(min=-1, max=1, help="Exit 1 below this.")] = None,
    as_json: JsonOption = False,
) -> None:
    mapped = _mapped_columns(columns or ())
    is_of_pairs = holds_pairs(labels, mapped)
    rows = list(read_labelled_pairs(labels, mapped) if is_of_pairs else read_labels(labels, mapped))
    if not rows:
        column = "winner" if is_of_pairs else "score"
        raise EvalgateError(f"{shown(labels)} holds no scored output. Fill in the column `{column}`.")
    if is_of_pairs and (recorded or scorer):
        raise EvalgateError("Pairs go to the pairwise judge. Leave out --recorded and --scorer.")
    if is_of_pairs:
        agreement = _pair_agreement(rows, Judging.of_pairs(config, judge))
    elif recorded:
        agreement = _recorded_agreement(rows, recorded)
    else:
        agreement = _live_agreement(
            [*map(with_its_trial, rows)], Judging.choose(config, judge, [scorer] if scorer else ())
        )
    raise typer.Exit(_show_agreement(agreement, min_kappa, is_live=not recorded, as_json=as_json))
