"""`evalgate langsmith judge`: judges an experiment's runs, then writes the scores back as feedback."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from evalgate.langsmith.experiment import Experiment, Feedback
from evalgate.model.report import Report
from evalgate.model.score import Score
from evalgate.pipeline.judging import Judging
from evalgate.support.progress import Watcher
from evalgate.usercode.failures import outage_in


@dataclass(frozen=True)
class Judged:
    report: Report
    examples: int  # People's scores that the judge was given to choose from.
    rate_limited: int
    unjudged: list[str]  # Why, for each run that the judge gave no verdict on.
    writes: Counter[str]


def _comment(score: Score) -> str:
    if not score.judgement:
        return score.reason or ""
    rubric = f"RUBRIC: {score.judgement.rubric} " if score.judgement.rubric else ""
    return f"{rubric}JUDGMENT: {score.reason or ''}"


def _feedback(report: Report) -> Iterator[Feedback]:
    for result in report.results:
        if result.shown.fault in (None, "target"):
            for name, score in result.scores.items():
                yield Feedback(result.id, name, score, result.error or _comment(result.shown.scores[name]))


def judge_experiment(experiment: Experiment, judging: Judging, watcher: Watcher, *, write: bool) -> Judged:
    service = None
    if write or not experiment.is_exported:
        from evalgate.langsmith.service import Service

        # Read first, also for exported files: a bad key shows before any judge is paid.
        service = Service()
        experiment = replace(experiment, feedback=service.feedback_on(experiment.runs))
    labels = experiment.labels([scorer.title for scorer in judging.scorers])
    outputs = [
        (replace(experiment.case_of(run), id=run["id"]), experiment.answer_of(run)) for run in experiment.runs
    ]
    report = judging.run(outputs, labels, watcher)
    limited = {case.id for case, answer in outputs if outage_in(answer)}
    unjudged = [
        result.error or ""
        for result in report.results
        if result.shown.fault not in (None, "target") and result.id not in limited
    ]
    feedback = list(_feedback(report))
    writes = (
        service.write(experiment, feedback)
        if service and write
        else Counter({"not written (dry run)": len(feedback)})
    )
    return Judged(report, len(labels), len(limited), unjudged, writes)
