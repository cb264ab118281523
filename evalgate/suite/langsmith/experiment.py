"""An experiment's runs, examples and feedback, as LangSmith's JSON has them, and what they mean here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evalgate.core.answer import Answer, StoredAnswers
from evalgate.core.case import Case, Label
from evalgate.process.fields import Fields
from evalgate.suite.cases.from_rows import only_value
from evalgate.util.spool import Parked
from evalgate.util.values import Json, as_text, digest, is_blank

Record = dict[str, Json]
_RUBRIC_KEYS = ("rubric", "expected_behavior")
_NOTE_KEYS = ("explanation", "comment", "note", "reason", "reasoning")


@dataclass(frozen=True)
class Feedback:
    run_id: str
    key: str
    score: float
    comment: str


def _mapping(value: Json) -> Record:
    return value if isinstance(value, dict) else {}


def _without_rubric(values: Json) -> Json:
    if not isinstance(values, dict):
        return values
    return only_value({key: value for key, value in values.items() if key not in _RUBRIC_KEYS} or None)


@dataclass(frozen=True)
class Experiment:
    runs: list[Record]  # Root runs, oldest first.
    examples: dict[str, Record]
    feedback: list[Record]
    is_exported: bool

    def case_of(self, run: Record) -> Case:
        """The run's case, with its example's id, so that experiments on one dataset can be compared."""
        example_id = as_text(run.get("reference_example_id"))
        example = self.examples.get(example_id, {})
        metadata = _mapping(example.get("metadata"))
        places = (metadata, _mapping(example.get("outputs")), _mapping(example.get("inputs")))
        rubric = next((place[key] for place in places for key in _RUBRIC_KEYS if place.get(key)), None)
        given = _without_rubric(example.get("inputs") or run.get("inputs"))
        tags = metadata.get("tags")
        return Case(
            id=example_id or digest(given, length=12),
            input="" if given is None else given,
            expected=_without_rubric(example.get("outputs")),
            tags=[as_text(tag) for tag in tags] if isinstance(tags, list) else (),
            metadata=metadata,
            rubric=as_text(rubric) or None,
            origin=f"run {run['id']}",
        )

    def answer_of(self, run: Record) -> Answer:
        error = None if is_blank(run.get("error")) else as_text(run["error"])
        return Answer(only_value(run.get("outputs") or None), error)

    def as_target(self, own_cases: Sequence[Case], fields: Fields | None) -> tuple[list[Case], StoredAnswers]:
        """The cases, and their runs as trials. The suite's own cases match runs by id, else by input."""
        own_ids = {case.id for case in own_cases}
        by_input = {digest(only_value(case.input)): case.id for case in own_cases}
        cases: dict[str, Case] = {}
        answers: StoredAnswers = defaultdict(dict)
        for run in self.runs:
            case = self.case_of(run)
            cases.setdefault(case.id, case)
            case_id = case.id if case.id in own_ids else by_input.get(digest(case.input), case.id)
            answer = self.answer_of(run)
            answer = fields.stored_answer(run.get("outputs"), answer) if fields else answer
            answers[case_id][len(answers[case_id])] = Parked(answer)
        return list(own_cases) or [cases[case_id] for case_id in sorted(cases)], dict(answers)

    def labels(self, scorers: Sequence[str]) -> list[Label]:
        """People's own feedback, and their corrections of a judge's, under the keys of these scorers."""
        runs, names = {run["id"]: run for run in self.runs}, {name.casefold(): name for name in scorers}
        labels = []
        for record in self.feedback:
            run, name = runs.get(record.get("run_id")), names.get(as_text(record.get("key")).casefold())
            said = _mapping(record.get("correction"))
            if "score" not in said and _mapping(record.get("feedback_source")).get("type") == "app":
                said = record
            score = said.get("score")
            if run and name and isinstance(score, int | float) and 0 <= score <= 1:
                note = next((as_text(said[key]) for key in _NOTE_KEYS if said.get(key)), None)
                labels.append(Label(self.case_of(run), self.answer_of(run).output, float(score), name, note))
        return [label for label in labels if label.output is not None]
