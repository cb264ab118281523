"""What `calibrate` and `langsmith judge` read from their options, and what they print."""

from collections.abc import Iterator, Sequence

from evalgate.analysis.agreement import Agreement, PairAgreement
from evalgate.cases.columns import FIELDS
from evalgate.cases.stored import LABEL_FIELDS, PAIR_FIELDS
from evalgate.langsmith.experiment import Experiment
from evalgate.langsmith.source import CLI_DEFAULT_LIMIT
from evalgate.model.gate_settings import GateSettings
from evalgate.model.trial import at_least, mean
from evalgate.model.verdict import EXIT_CODES, figure
from evalgate.pipeline.console import show, show_json
from evalgate.pipeline.feedback import Judged
from evalgate.render.escaping import one_line
from evalgate.support.errors import EvalgateError
from evalgate.support.values import as_text, count, suggest


def mapped_columns(columns: Sequence[str]) -> dict[str, str]:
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
    yield "Cohen's kappa: " + (
        "undefined, since all scores are the same" if kappa is None else f"{kappa:.4f}"
    )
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


def show_agreement(agreement: Agreement, min_kappa: float | None, *, is_live: bool, as_json: bool) -> int:
    """Gives the exit code."""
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


def show_judged(judged: Judged, experiment: Experiment) -> int:
    """Gives the exit code."""
    report = judged.report
    scored = [result for result in report.results if result.shown.fault in (None, "target")]
    failed = sum(result.shown.fault == "target" for result in scored)
    lines = [
        f"{count(report.total, 'run')}: {len(scored) - failed:,} judged, "
        f"{failed:,} failed or empty (scored 0), "
        f"{judged.rate_limited:,} rate limited or unavailable (no feedback)",
        f"People's scores used for calibration: {judged.examples:,}",
    ]
    for name in report.scorers if scored else ():
        lines.append(f"{name}: mean {figure(mean([result.scores[name] for result in scored]))}")
    lines.append(f"Feedback: {', '.join(f'{n:,} {what}' for what, n in judged.writes.items()) or 'none'}")
    if experiment.is_exported and CLI_DEFAULT_LIMIT in (len(experiment.runs), len(experiment.examples)):
        lines.append(
            f"Warning: an export has exactly {CLI_DEFAULT_LIMIT} rows, langsmith-cli's default --limit."
        )
    if judged.unjudged:
        lines.append(
            f"INCONCLUSIVE  {count(len(judged.unjudged), 'run')} got no verdict: {judged.unjudged[0]}"
        )
    show("\n".join(lines))
    return EXIT_CODES["inconclusive" if judged.unjudged else "pass"]
