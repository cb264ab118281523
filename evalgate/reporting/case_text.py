"""`evalgate show`: one case, with nothing cut."""

import json
import textwrap
from collections.abc import Iterator

from evalgate.core.check import figure
from evalgate.core.conversation import as_dialogue
from evalgate.core.result import CaseResult, trial_status
from evalgate.core.trace import document_line
from evalgate.core.trial import Grade, Trial
from evalgate.util.values import Json, to_json


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")


def _section(title: str, value: Json) -> Iterator[str]:
    if value is not None and value != "":
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
        yield f"{title}:\n{_indented(text)}"


def _grades(grades: dict[str, float]) -> str:
    return ", ".join(f"{name} {grade:g}" for name, grade in grades.items())


def _vote(vote: Json) -> str:
    said = f"{_grades(vote['grades'])}. {vote.get('reason')}" if "grades" in vote else vote.get("error")
    return f"{vote['judge']}: {said}"


def _scores(trial: Trial) -> Iterator[str]:
    for name, score in trial.scores.items():
        yield f"{name} {figure(score)}"
        own = trial.details.get(name, {})
        predicted = own.get("predicted") and f"Its label: {own['predicted']}"
        notes = [own.get("reason"), predicted, own.get("warning")]
        notes += [f"Grades out of {own['scale']}: {_grades(own['grades'])}"] if "grades" in own else []
        notes += [own.get("rubric") and f"Rubric: {own['rubric']}", *map(_vote, own.get("votes", ()))]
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
    yield from _section("Scores", "\n".join(_scores(trial)))


def _numbered(title: str, trials: list[Trial], grades: list[Grade | None]) -> Iterator[str]:
    for number, (trial, grade) in enumerate(zip(trials, grades, strict=True), 1):
        yield f"\n{title} {number}: {trial_status(trial, grade)}, {figure(grade.score if grade else None)}"
        yield from _trial(trial)


def case_text(result: CaseResult, before: Json = None) -> Iterator[str]:
    yield f"{result.id}: {result.status}, {figure(result.score)}"
    yield from _section("Tags", ", ".join(result.tags))
    yield from _section("Input", result.input)
    yield from _section("Expected", result.expected)
    yield from _section("Output in the baseline", before)
    if len(result.trials) + len(result.retrials) == 1:
        yield from _trial(result.trials[0])
    else:
        yield from _numbered("Trial", result.trials, result.grades)
        yield from _numbered("Retrial", [*result.retrials], result.retrial_grades)
    if preference := result.preference:
        yield from _section("Pairwise, against the baseline", f"{preference.result}. {preference.reason}")
        yield from _section("In the other order", preference.reversed_reason)
