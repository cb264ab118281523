"""What a target gives for one case, live or stored."""

from dataclasses import dataclass
from typing import TypeAlias

from evalgate.core.score import Score
from evalgate.core.trace import NO_TRACE, REPORTED_FIELDS, Trace
from evalgate.util.errors import Skipped
from evalgate.util.spool import Parked
from evalgate.util.values import Json

ANSWER_KEYS = frozenset({"output", "error", "usage", *REPORTED_FIELDS})


@dataclass(slots=True)
class Answer:
    output: Json = None
    error: str | None = None
    trace: Trace = NO_TRACE  # As far as the target reports it.
    usage: Json = None
    warning: str | None = None
    is_unpicked: bool = False  # A mapping of several keys, of which nothing says which is the answer.
    # From another runner's results: the scores that it gave, or why it gave none.
    scores: dict[str, Score] | None = None
    skipped: Skipped | None = None


# By case id, then by trial. The trial None stands for every trial.
StoredAnswers: TypeAlias = dict[str, dict[int | None, Parked[Answer]]]
