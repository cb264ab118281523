"""`evalgate langsmith judge`: judges an experiment's runs, then writes the scores back as feedback."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import JudgeConfigOption, JudgeOption
from evalgate.app.console import progress, show
from evalgate.app.judge_runs import Judging
from evalgate.core.check import figure
from evalgate.core.report import Report
from evalgate.core.trial import Trial, mean
from evalgate.core.verdict import EXIT_CODES
from evalgate.process.failures import meaning_of
from evalgate.suite.langsmith.experiment import Experiment, Feedback
from evalgate.suite.langsmith.source import CLI_DEFAULT_LIMIT, read_experiment
from evalgate.util.errors import Unavailable
from evalgate.util.phrases import count
from evalgate.util.progress import Watcher


@dataclass(frozen=True)
class Judged:
    report: Report
    examples: int  # People's scores that the judge was given to choose from.
    rate_limited: int
    unjudged: list[str]  # Why, for each run that the judge gave no verdict on.
    writes: Counter[str]


def _comment(trial: Trial, scorer: str) -> str:
    reason, rubric = trial.detail(scorer, "reason") or "", trial.detail(scorer, "rubric")
    return f"RUBRIC: {rubric} " * bool(rubric) + "JUDGMENT: " * bool(trial.detail(scorer, "grades")) + reason


def _feedback(report: Report) -> Iterator[Feedback]:
    for result in report.results:
        if result.shown.fault in (None, "target"):
            for name, score in result.scores.items():
                yield Feedback(result.id, name, score, result.error or _comment(result.shown, name))


def _judge_experiment(experiment: Experiment, judging: Judging, watcher: Watcher, *, write: bool) -> Judged:
    service = None
    if write or not experiment.is_exported:
        from evalgate.suite.langsmith.service import Service

        # Read first, also for exported files: a bad key shows before any judge is paid.
        service = Service()
        experiment = replace(experiment, feedback=service.feedback_on(experiment.runs))
    labels = experiment.labels([scorer.title for scorer in judging.scorers])
    outputs = [
        (replace(experiment.case_of(run), id=run["id"]), experiment.answer_of(run)) for run in experiment.runs
    ]
    report = judging.run(outputs, labels, watcher)
    limited = {case.id for case, answer in outputs if isinstance(meaning_of(answer.error), Unavailable)}
    unjudged = [
        result.error or ""
        for result in report.results
        if result.shown.fault not in (None, "target") and result.id not in limited
    ]
    feedback = list(_feedback(report))
    unwritten = Counter({"not written (dry run)": len(feedback)})
    writes = service.write(experiment, feedback) if service and write else unwritten
    return Judged(report, len(labels), len(limited), unjudged, writes)


def _show_judged(judged: Judged, experiment: Experiment) -> int:
    """Prints a summary, and returns the exit code."""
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
        runs = count(len(judged.unjudged), "run")
        lines.append(f"INCONCLUSIVE  {runs} got no verdict: {judged.unjudged[0]}")
    show("\n".join(lines))
    return EXIT_CODES["inconclusive" if judged.unjudged else "pass"]


command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.command("judge")
def _judge(
    experiment: Annotated[
        str,
        typer.Argument(metavar="EXPERIMENT", help="Its name or id, or a file of runs from langsmith-cli."),
    ],
    config: JudgeConfigOption = None,
    scorers: Annotated[
        list[str] | None,
        typer.Option("--scorer", metavar="NAME", help="Default: eval.yml's, or correctness."),
    ] = None,
    judge: JudgeOption = None,
    examples: Annotated[Path | None, typer.Option(help="Exported examples, for a file of runs.")] = None,
    feedback: Annotated[Path | None, typer.Option(help="Exported feedback, for a file of runs.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write no feedback.")] = False,
) -> None:
    """Judge an experiment's runs, and write the scores back as feedback."""
    judging = Judging.choose(config, judge, scorers or ())
    runs = read_experiment(experiment, Path(), examples, feedback)
    raise typer.Exit(_show_judged(_judge_experiment(runs, judging, progress(), write=not dry_run), runs))
