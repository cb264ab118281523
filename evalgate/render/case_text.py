"""`evalgate show`: one case, with nothing cut."""

import json
import textwrap
from collections.abc import Iterator

from evalgate.model.conversation import as_dialogue
from evalgate.model.result import CaseResult, trial_status
from evalgate.model.score import Score
from evalgate.model.trace import document_line
from evalgate.model.trial import Grade, Trial
from evalgate.model.verdict import figure
from evalgate.support.values import Json, to_json


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")


def _section(title: str, value: Json) -> Iterator[str]:
    if value is not None and value != "":
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        yield f"{title}:\n{_indented(text)}"


def _grades(grades: dict[str, float]) -> str:
    return ", ".join(f"{name} {grade:g}" for name, grade in grades.items())


def _score(name: str, score: Score) -> Iterator[str]:
    yield f"{name} {figure(score)}"
    notes = [score.reason, score.predicted and f"Its label: {score.predicted}", score.warning]
    if judgement := score.judgement:
        notes.append(f"Grades out of {judgement.scale}: {_grades(judgement.grades)}")
        notes.append(judgement.rubric and f"Rubric: {judgement.rubric}")
        notes += [
            f"{seat.judge}: {_grades(seat.grades)}. {seat.reason}"
            if seat.grades
            else f"{seat.judge}: {seat.error}"
            for seat in judgement.seats
        ]
    yield from map(_indented, filter(None, notes))


def _trial(trial: Trial) -> Iterator[str]:
    trace = trial.trace
    if len(trace.messages or ()) > 2:
        yield from _section("Dialogue", as_dialogue(trace.messages or []))
    yield from _section("Retrieved", "\n".join(map(document_line, trace.context or ())))
    yield from _section("Tool calls", "\n".join(map(to_json, trace.tool_calls or ())))
    yield from _section("Reasoning", trace.reasoning)
    yield from _section("Output", trial.output)
    yield from _section("Error", trial.error)
    yield from _section("Scores", "\n".join(line for each in trial.scores.items() for line in _score(*each)))


def _numbered(title: str, trials: list[Trial], grades: list[Grade | None]) -> Iterator[str]:
    for number, (trial, grade) in enumerate(zip(trials, grades, strict=True), 1):
        yield f"\n{title} {number}: {trial_status(trial, grade)}, {figure(grade.score if grade else None)}"
        yield from _trial(trial)


def case_text(result: CaseResult) -> Iterator[str]:
    yield f"{result.id}: {result.status}, {figure(result.score)}"
    yield from _section("Tags", ", ".join(result.tags))
    yield from _section("Input", result.input)
    yield from _section("Expected", result.expected)
    if len(result.trials) + len(result.retrials) == 1:
        yield from _trial(result.trials[0])
    else:
        yield from _numbered("Trial", result.trials, result.grades)
        yield from _numbered("Retrial", [*result.retrials], result.retrial_grades)
    if preference := result.preference:
        yield from _section("Pairwise, against the baseline", f"{preference.result}. {preference.reason}")
