"""One test case."""

import functools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalgate.core.trace import NO_TRACE, Trace
from evalgate.util.values import Json, as_text, digest, first_of, is_blank

EXPECTED_NAMES = ("expected_output", "ideal", "target", "answer", "reference")
# A column of such a name is the expected answer too, and also stays in the metadata, for scorers.
TRUTH_NAMES = (
    *("ground_truth", "ground_truths", "ground_truth_answer", "expected_answer", "expected_response"),
    *("reference_answer", "reference_output", "correct_answer", "gold_answer", "golden_answer"),
)

GENERATED, WRITER = "generated", "written_by"  # The tag, and the key of the metadata, of a model's case.
EXACT_COLUMN = "for_evalgate_"  # With a number. A sheet of labels has each trial as JSON in these.

_ANSWER_KEY = re.compile(
    r".*(?<!un)(expected|rubric).*|.*answers?|scorers|outputs|assert|"
    + "|".join(name.replace("_", "") for name in (*EXPECTED_NAMES, *TRUTH_NAMES))
)
_LIKELY_ANSWER_KEY = re.compile(r"label|gold|truth|solution|answer|output|correct|result", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def spelling(column: str) -> str:
    """A column's normalised name: the same for `Expected Output`, `expected-output` and `expectedOutput`."""
    name = re.sub(r"[\s\ufeff\u200b-]+", "", unicodedata.normalize("NFKC", column).casefold())
    return re.sub(r"(?<=[^_])_+", "", name)  # A leading one marks another tool's own column.


@dataclass(frozen=True, slots=True)
class CollectedTest:
    node_id: str
    code: str  # A digest of it, with its parameters.
    records_score: bool
    path: Path


@dataclass(slots=True)
class Case:
    """An input, and what a right answer to it looks like. Without an `id`, one is derived from the input."""

    id: str = ""
    input: Json = None
    expected: Json = None
    tags: Sequence[str] = ()
    metadata: dict[str, Json] = field(default_factory=dict)
    rubric: str | None = None
    scorers: Sequence[Json] = ()
    turns: Sequence[Json] = field(default=(), kw_only=True)
    simulated_user: dict[str, Json] | None = field(default=None, kw_only=True)
    # Set by evalgate.
    session: str = field(default="", kw_only=True, compare=False)
    turn: int = field(default=1, kw_only=True, compare=False)
    trial: int = field(default=0, kw_only=True, compare=False)
    # What is copied into its cleanroom, and where to.
    files: dict[Path, str] | None = field(default=None, kw_only=True, repr=False)
    test: CollectedTest | None = field(default=None, kw_only=True, repr=False)
    files_digest: str = field(default="", kw_only=True, repr=False)
    # The names of its input's variables that the target does not get, and of metadata that it does get.
    withheld: Collection[str] = field(default=(), kw_only=True, repr=False)
    passed_on: Collection[str] = field(default=(), kw_only=True, repr=False)
    # Of an old case: the paths of the fields that its answer has gained since, and may therefore have.
    new_fields: Collection[str] = field(default=(), kw_only=True, repr=False, compare=False)
    # Of a promptfoo test: the variables that equal what it expects.
    echoes: Collection[str] | None = field(default=None, kw_only=True, repr=False, compare=False)
    name: str = field(default="", kw_only=True, repr=False, compare=False)  # Its id, if no other has it.
    warnings: Sequence[str] = field(default=(), kw_only=True, repr=False, compare=False)
    origin: str = field(default="", kw_only=True, repr=False, compare=False)

    @property
    def is_conversation(self) -> bool:
        """Whether it has several turns: `input` is then the user's script, and each turn has `user`."""
        return bool(self.turns or self.simulated_user)


def fingerprint(case: Case) -> str:
    """A digest that changes when the case is edited. Tags only sort cases, so they are left out."""
    expected = [*map(as_text, case.expected)] if isinstance(case.expected, list) else as_text(case.expected)
    given = case.test.code if case.test else case.input  # A test is the same under another name.
    parts = [given, expected, case.metadata, case.rubric, case.scorers, case.files_digest]
    return digest(*parts, *case.turns)


def turn_case(case: Case, number: int) -> Case:
    """The case as the scorers of one turn see it. Its answer and rubric are for the last."""
    return replace(case, expected=first_of(case.turns[number - 1], "expected", "reference"), rubric=None)


def column_named(case: Case, *names: str) -> str | None:
    """The first of these that the case's metadata has a value for, as it is spelt there."""
    found = {spelling(key): key for key, value in reversed(case.metadata.items()) if not is_blank(value)}
    return next((found[name] for name in map(spelling, names) if name in found), None)


def is_answer_name(column: str) -> bool:
    return bool(_ANSWER_KEY.fullmatch(spelling(column)))


def may_be_answer(column: str) -> bool:
    return is_answer_name(column) or bool(_LIKELY_ANSWER_KEY.search(column))


def _gives_away(key: str, value: Json, case: Case) -> bool:
    if key in case.passed_on:
        return False
    if key in case.withheld or is_answer_name(key):
        return True
    if not _LIKELY_ANSWER_KEY.search(key):
        return False
    options = case.expected if isinstance(case.expected, list) else []
    return as_text(value).strip() in {as_text(each).strip() for each in [case.expected, *options]} - {""}


def target_input(case: Case) -> Json:
    if not case.withheld:
        return case.input
    return {name: value for name, value in case.input.items() if name not in case.withheld}


def target_view(case: Case, trial: int) -> dict[str, Json]:
    """All that a target may know about a case besides its input: nothing that gives the answer away."""
    metadata = {key: value for key, value in case.metadata.items() if not _gives_away(key, value, case)}
    return {"id": case.id, "tags": list(case.tags), "metadata": metadata, "trial": trial}


@dataclass(frozen=True, slots=True)
class Label:
    """A score that a person gave to one output."""

    case: Case
    output: Json
    score: float
    scorer: str | None = None
    note: str | None = None
    trace: Trace = NO_TRACE
