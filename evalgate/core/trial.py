"""One try at a case, and how its scores add up to a grade."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evalgate.core.score import ScoreDetails
from evalgate.core.trace import NO_TRACE, Trace
from evalgate.core.usage import Usage
from evalgate.util.sections import NotNegative, Share
from evalgate.util.spool import Parked, Spool
from evalgate.util.values import Json, first_of

# Far below any real difference in scores, and far above float error.
TOLERANCE = 1e-9

Fault: TypeAlias = Literal["target", "scorer", "unjudged", "skipped"]


def at_least(value: float, limit: float) -> bool:
    return value >= limit - TOLERANCE


def tidy(value: float) -> float:
    """Rounds away float error, and the sign of a zero."""
    return round(value, 12) + 0.0


def mean(values: Sequence[float]) -> float:
    if len(values) == 1:
        return values[0]
    return tidy(math.fsum(values) / len(values)) if values else 0.0


@dataclass(frozen=True, slots=True)
class ScorerInfo:
    """What a report remembers of a scorer. The fingerprint covers how it measures, not how it counts."""

    fingerprint: str
    weight: NotNegative = 1.0
    required: Share | None = None
    judged: bool = False
    before_extract: str | None = None  # With `extract`, the fingerprint that it would have without.
    revision: int = 0  # Of a built-in scorer's behaviour. A correction is evalgate's doing, and no edit.
    classifies: bool = False  # It is a `label` scorer.
    is_reported: bool = False  # Another runner gave the score.
    ignores_threshold: bool = False  # That runner also said whether the trial passed.
    installed: str | None = None  # A digest of its code outside the suite's folder.
    required_parts: tuple[str, ...] = ()  # Without full marks for each, a trial fails.

    @property
    def method(self) -> str:
        """Identifies how it measures. Scores are comparable where this is the same."""
        return ".".join(str(part) for part in (self.fingerprint, self.revision, self.installed) if part)

    def is_edited_in(self, later: "ScorerInfo") -> bool:
        return self.fingerprint != later.fingerprint or self.installed not in (None, later.installed)

    def differs_only_in_extract(self, other: "ScorerInfo") -> bool:
        ours, theirs = self.before_extract or self.fingerprint, other.before_extract or other.fingerprint
        return ours == theirs and self.fingerprint != other.fingerprint


Scorers: TypeAlias = Mapping[str, ScorerInfo]


def scorer_of(name: str, scorers: Collection[str]) -> str | None:
    """The scorer that gives the named score. A part's name is its scorer's, a dot, and its own."""
    while name and name not in scorers:
        name = name.rpartition(".")[0]
    return name or None


_NO_OUTPUT: Parked[Json] = Parked(None)
_NO_TRACE = Parked(NO_TRACE)


def parked_trace(trace: Trace, spool: Spool) -> Parked[Trace]:
    return _NO_TRACE if trace is NO_TRACE else spool.park(trace)


@dataclass(slots=True)
class Trial:
    parked_output: Parked[Json] = _NO_OUTPUT
    scores: dict[str, float] = field(default_factory=dict)
    fault: Fault | None = None
    error: str | None = None
    parked_trace: Parked[Trace] = _NO_TRACE
    details: dict[str, ScoreDetails] = field(default_factory=dict)  # By scorer, where it has any.
    # The target's model calls. They hold its prompts, and so stay out of the trace and of report.json.
    transcript: Parked[list[Json]] | None = None
    usage: Usage = field(default_factory=Usage)
    warnings: tuple[str, ...] = ()
    is_set_aside: bool = False  # Its test was skipped on purpose, and by no outage.

    @property
    def is_error(self) -> bool:
        return self.fault in ("target", "scorer")

    @property
    def output(self) -> Json:
        return self.parked_output.get()

    @property
    def trace(self) -> Trace:
        return self.parked_trace.get()

    @property
    def tool_calls(self) -> Json:
        return self.trace.tool_calls

    def park_in(self, spool: Spool) -> None:
        """Moves the bulky values of a trial that was made in another process into the spool."""
        self.parked_output, self.parked_trace = spool.park(self.output), spool.park(self.trace)
        self.transcript = self.transcript and spool.park(self.transcript.get())
        self.usage.recordings = {key: spool.park(line.get()) for key, line in self.usage.recordings.items()}

    @property
    def answer(self) -> list[Json] | None:
        """All that scorers see of the trial. None where another runner has not reported the output."""
        output, trace = self.output, self.trace
        dialogue = trace.messages if trace.ended else None
        return None if output is None else [output, trace.tool_calls, trace.context, dialogue]

    def detail(self, scorer: str, key: str) -> Json:
        return first_of(self.details.get(scorer), key)

    def was_asked(self, scorer: str) -> bool:
        return scorer in self.scores and not self.detail(scorer, "not_asked")

    def scores_valid_under(self, then: Scorers, now: Scorers) -> dict[str, float]:
        """The scores that today's scorers would give as well."""
        return {
            name: score
            for name, score in self.scores.items()
            if (own := scorer_of(name, then) or "") in now
            and now[own].method == then[own].method
            and self.was_asked(name)
        }


@dataclass(slots=True)
class Grade:
    score: float
    passed: bool
    scores: Mapping[str, float]


def judges_spared(scores: Mapping[str, float], scorers: Scorers) -> bool:
    """Whether a required plain scorer has failed the trial, so that no judge is asked."""
    for name, info in scorers.items():
        if info.required and not info.judged and name in scores and not at_least(scores[name], info.required):
            return True
    return False


def unscored(scores: Mapping[str, float], scorers: Scorers) -> list[str]:
    """The scorers whose scores are still needed before a trial can be graded."""
    spared = judges_spared(scores, scorers)
    return [name for name, info in scorers.items() if name not in scores and not (spared and info.judged)]


def passes(score: float, scores: Mapping[str, float], scorers: Scorers, threshold: float) -> bool:
    for name, info in scorers.items():
        if info.required and not at_least(scores[name], info.required):
            return False
        if info.required_parts and not all(
            at_least(scores.get(f"{name}.{part}", 1), 1) for part in info.required_parts
        ):
            return False
    return at_least(score, threshold) or (
        bool(scorers) and all(info.ignores_threshold for info in scorers.values())
    )


def grade(
    scores: Mapping[str, float], fault: Fault | None, scorers: Scorers, threshold: float
) -> Grade | None:
    """Weighs a trial's scores into a grade. None for a skipped or unjudged trial."""
    if fault in ("skipped", "unjudged"):
        return None
    if fault:
        return zero_grade(scorers)
    if judges_spared(scores, scorers):
        scores = {**scores, **{name: 0.0 for name, info in scorers.items() if info.judged}}
    weighted = weights = 0.0
    for name, info in scorers.items():
        weighted += info.weight * scores[name]
        weights += info.weight
    # With `pairwise` alone, any answer passes.
    score = tidy(weighted / weights) if weights else float(not scorers)
    return Grade(score, passes(score, scores, scorers, threshold), scores)


def zero_grade(scorers: Scorers) -> Grade:
    return Grade(0.0, False, dict.fromkeys(scorers, 0.0))
