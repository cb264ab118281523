"""One case in a report: its trials, and the score and status that they add up to."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evalgate.core.classes import NO_ANSWER, Prediction
from evalgate.core.preference import Preference
from evalgate.core.score import ScoreDetails
from evalgate.core.trial import Grade, Scorers, Trial, grade, mean, passes, scorer_of, zero_grade
from evalgate.util.normal_text import label_key
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_text

Status: TypeAlias = Literal["passed", "failed", "error", "skipped"]


def trial_status(trial: Trial, graded: Grade | None) -> Status:
    if trial.fault:
        return "skipped" if trial.fault == "skipped" else "error"
    return "passed" if graded and graded.passed else "failed"


@dataclass(slots=True)
class CaseResult:
    id: str
    input: Json
    expected: Json
    tags: Sequence[str]
    fingerprint: str
    scorers: Scorers = field(repr=False)
    threshold: float = field(repr=False)
    trials: list[Trial] = field(repr=False)
    # Where no trial is scored: the latest result from an earlier run that had one.
    last_scored: "CaseResult | None" = field(default=None, repr=False)
    # Further trials of a case that looked broken. They would bias the mean, and so stay out of it.
    retrials: Sequence[Trial] = field(default=(), repr=False)
    preference: Preference | None = field(default=None, repr=False)
    # Digests of what the report does not show: a task's files and its simulator, and what else says which
    # output is right, such as a rubric. Each is empty where there is none.
    surroundings: str = field(default="", repr=False)
    checks: str = field(default="", repr=False)
    # What else it takes to run the case again, such as its rubric and metadata.
    definition: Mapping[str, Json] | None = field(default=None, repr=False, compare=False)
    grades: list[Grade | None] = field(init=False, repr=False)
    # The grades behind the case's score: skipped trials count as nothing, and unjudged ones as 0.
    counted: list[Grade] = field(init=False, repr=False)
    passed_trials: int = field(init=False, repr=False)
    status: Status = field(init=False)
    score: float | None = field(init=False)
    scores: Mapping[str, float] = field(init=False)

    def __post_init__(self) -> None:
        self.grades, self.counted, self.passed_trials, has_score = [], [], 0, False
        counted = self.counted
        for trial in self.trials:
            self.grades.append(graded := grade(trial.scores, trial.fault, self.scorers, self.threshold))
            if trial.fault != "skipped":
                counted.append(graded or zero_grade(self.scorers))
                self.passed_trials += counted[-1].passed
            has_score = has_score or not trial.fault
        if not counted:
            self.status, self.score, self.scores = "skipped", None, {}
            return
        if len(counted) == 1:
            self.score, self.scores, passed = counted[0].score, counted[0].scores, counted[0].passed
        else:
            self.score = mean([each.score for each in counted])
            self.scores = {
                name: mean([each.scores.get(name, 0.0) for each in counted])
                for name in (*self.scorers, *self.parts)
            }
            passed = passes(self.score, self.scores, self.scorers, self.threshold)
        self.status = "error" if not has_score else "passed" if passed else "failed"

    @property
    def parts(self) -> list[str]:
        """The names of its scorers' parts. A trial that lacks one counts as 0 for it."""
        names = {name: None for each in self.counted for name in each.scores if name not in self.scorers}
        return [name for name in names if scorer_of(name, self.scorers)]

    def has_same_input(self, other: "CaseResult") -> bool:
        is_alike = (self.input, self.surroundings) == (other.input, other.surroundings)
        return is_alike or self.fingerprint == other.fingerprint

    def is_same_case(self, other: "CaseResult") -> bool:
        """Whether both are of one case. The id, the tags and metadata that no scorer reads may differ."""
        is_alike = (self.expected, self.checks) == (other.expected, other.checks)
        return self.fingerprint == other.fingerprint or (is_alike and self.has_same_input(other))

    def twin_of(self, trial: Trial) -> Trial | None:
        """The scored trial of this result that gave the same answer."""
        answer = trial.answer
        twins = (each for each in self.trials if answer and not each.fault and each.answer == answer)
        return next(twins, None)

    @property
    def retrial_grades(self) -> list[Grade | None]:
        return [grade(trial.scores, trial.fault, self.scorers, self.threshold) for trial in self.retrials]

    @property
    def _label_scorer(self) -> str | None:
        return next((name for name, info in self.scorers.items() if info.classifies), None)

    @property
    def expected_label(self) -> str | None:
        return label_key(as_text(self.expected)) if self._label_scorer else None

    def predictions(self, *, without_errors: bool = False) -> list[Prediction]:
        """The label that each trial gave, for a case with a `label` scorer."""

        def prediction(trial: Trial) -> Prediction:
            if trial.fault:
                return NO_ANSWER if trial.is_error else None
            name = self._label_scorer or ""
            if trial.scores[name]:
                return self.expected_label
            return label_key(trial.detail(name, "predicted") or NO_ANSWER)

        return [prediction(trial) for trial in self.trials if not (without_errors and trial.is_error)]

    @property
    def is_scored(self) -> bool:
        """Whether any trial was scored, with no error or outage in its way."""
        return self.status in ("passed", "failed")

    @property
    def is_set_aside(self) -> bool:
        """Whether it was skipped on purpose, and by no outage."""
        return self.status == "skipped" and self.shown.is_set_aside

    @property
    def has_lost(self) -> bool:
        """Whether the pairwise judge prefers the baseline's output."""
        return bool(self.preference and self.preference.result == "loss")

    @property
    def has_error(self) -> bool:
        return any(trial.is_error for trial in self.trials)

    @property
    def shown_number(self) -> int:
        """The trial that stands for the case: the first that ended as the case did."""
        if len(self.trials) == 1:
            return 0
        statuses = map(trial_status, self.trials, self.grades)
        return next((number for number, status in enumerate(statuses) if status == self.status), 0)

    @property
    def shown(self) -> Trial:
        return self.trials[self.shown_number]

    @property
    def worst(self) -> Trial:
        """The trial that best explains lost marks."""
        if len(self.trials) == 1:
            return self.trials[0]
        scores = [graded.score if graded else 0.999 for graded in self.grades]
        return self.trials[scores.index(min(scores))]

    @property
    def output(self) -> Json:
        return self.shown.output

    @property
    def error(self) -> str | None:
        return self.shown.error

    @property
    def details(self) -> dict[str, ScoreDetails]:
        return self.shown.details


def commonest_error(results: Iterable[CaseResult], *, skipped: bool = False) -> str:
    """The commonest message among errored and unjudged trials, or with `skipped` among skipped ones."""
    trials = (trial for result in results for trial in result.trials)
    errors = Counter(trial.error for trial in trials if trial.error and (trial.fault == "skipped") == skipped)
    return next((clip(error, 300) for error, _ in errors.most_common(1)), "")


Measure = Callable[[Grade], float]


def score_of(grade: Grade) -> float:
    return grade.score


@dataclass(slots=True)
class Sample:
    """One case's values, one a trial, and the number of `missing` trials (skipped or unjudged)."""

    values: list[float]
    missing: int = 0
    past: Sequence[float] = ()  # Scores that tell how much a single value may vary.

    def filled(self, stand_in: float) -> float:
        return (sum(self.values) + stand_in * self.missing) / (len(self.values) + self.missing)


def sample(result: CaseResult, measure: Measure = score_of, *, without_errors: bool = False) -> Sample:
    grades = result.grades
    if without_errors:
        grades = [grade for grade, trial in zip(grades, result.trials, strict=True) if not trial.is_error]
    values = [measure(grade) for grade in grades if grade]
    return Sample(values, len(grades) - len(values))
