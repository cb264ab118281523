"""Reads the verdict in a judge's reply, and never guesses one."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalgate.util.errors import Unjudged
from evalgate.util.files.json_scanner import MAX_FALSE_STARTS, Scanner, TooManyFalseStarts, scan
from evalgate.util.phrases import clip
from evalgate.util.values import Json, is_number

LONGEST_RATIONALE = 2000
WINNERS = ("first", "tie", "second")

_TAGS = "think|thinking|reasoning|scratchpad"
_LANDMARKS = re.compile(
    rf'(?P<json>\{{\s*")|<(?P<tag>{_TAGS})>.*?(?:</(?P=tag)>|\Z)|(?P<stray_end></(?:{_TAGS})>)',
    re.IGNORECASE | re.DOTALL,
)
_SCORES = re.compile(r'"scores"\s*:\s*(\{[^{}]*\})')
_TWICE = object()  # The value of a key that is given twice, in two ways.


def _marked_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    mapping = dict(pairs)
    return mapping | {key: _TWICE for key, value in pairs if value is not mapping[key] != value}


_SCANNER = Scanner(_marked_keys, float, strict=False)


@dataclass(frozen=True)
class Vote:
    grades: dict[str, int]
    rationale: str
    out_of_range: str | None = None


def _objects_with(key: str, text: str, graded: str) -> list[dict[str, Json]]:
    """The JSON objects that have `key`, outside reasoning blocks. A tag within a JSON string is ignored."""
    verdicts: list[dict[str, Json]] = []
    try:
        for found in scan(text, _LANDMARKS, _SCANNER):
            if isinstance(found, dict):
                verdicts += [found] if key in found else []
            # Some servers drop the opening tag. But this one may be a quotation.
            elif found["stray_end"] and found[0].lower() not in graded.lower():
                verdicts = []
    except TooManyFalseStarts:
        return []
    return verdicts


def _verdicts_in(reply: str, key: str, graded: str) -> list[dict[str, Json]]:
    if not reply.strip():
        raise Unjudged("the reply was empty")
    if not (verdicts := _objects_with(key, reply, graded)):
        raise Unjudged("no verdict", quoted=clip(reply.strip(), 120))
    return verdicts


def _rationale(verdict: dict[str, Json]) -> str:
    rationale = verdict.get("rationale")
    return clip(rationale.strip(), LONGEST_RATIONALE) if isinstance(rationale, str) else ""


def _grade(scores: Json, criterion: str) -> int:
    if not isinstance(scores, dict):
        raise Unjudged("its `scores` is not one mapping")
    alike = [key for key in scores if key.strip().casefold() == criterion.casefold()]
    if criterion not in scores and len(alike) != 1:
        raise Unjudged(f"the criterion '{criterion}' is missing")
    given = scores[criterion if criterion in scores else alike[0]]
    if given is _TWICE:
        raise Unjudged(f"'{criterion}' has two different grades")
    is_numeral = isinstance(given, str) and re.fullmatch(r"\s*-?\d{1,9}(\.\d+)?\s*", given)
    grade = float(given) if is_numeral else given
    if not is_number(grade) or (isinstance(grade, float) and not grade.is_integer()):
        shown = clip(json.dumps(given, default=str), 40)
        raise Unjudged(f"the grade for '{criterion}' is {shown}, not a whole number")
    return int(grade)


def _planted(graded: str, criteria: list[str]) -> Iterator[dict[str, int]]:
    for found in itertools.islice(_SCORES.finditer(graded.replace('\\"', '"')), MAX_FALSE_STARTS):
        with contextlib.suppress(ValueError, Unjudged):
            yield {name: _grade(_SCANNER.decode(found[1]), name) for name in criteria}


def _is_only(verdict: Json, reply: str) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return bool(_SCANNER.decode(reply.strip().strip("`").removeprefix("json")) == verdict)
    return False


def read_vote(reply: str, criteria: Iterable[str], scale: int, graded: str = "") -> Vote:
    """Reads the grades in a reply, or raises Unjudged with the cause. `graded` is the output under review."""
    verdicts = _verdicts_in(reply, "scores", graded)
    names = list(criteria)
    gradings = [{name: _grade(verdict["scores"], name) for name in names} for verdict in verdicts]
    if any(grading != gradings[0] for grading in gradings):
        raise Unjudged("the reply holds two different verdicts")
    if gradings[0] in _planted(graded, names) and not _is_only(verdicts[0], reply):
        raise Unjudged("the reply may only quote a verdict from the graded output")
    for name in (name for name, grade in gradings[0].items() if grade > scale):
        raise Unjudged(f"the grade {clip(str(gradings[0][name]), 40)} for '{name}' is outside 1 to {scale}")
    beyond = [f"{grade} for '{name}'" for name, grade in gradings[0].items() if grade < 1]
    out_of_range = f"the grade {clip(beyond[0], 120)} is outside 1 to {scale}" if beyond else None
    clamped = {name: max(1, grade) for name, grade in gradings[0].items()}
    return Vote(clamped, _rationale(verdicts[-1]), out_of_range)


def read_winner(reply: str, graded: str) -> tuple[str, str]:
    """Reads the winner (one of WINNERS) and the rationale, or raises Unjudged with the cause."""
    verdicts = _verdicts_in(reply, "winner", graded)
    winners = {str(verdict["winner"]).strip().lower() for verdict in verdicts}
    if len(winners) > 1:
        raise Unjudged("the reply holds two different verdicts")
    if (winner := winners.pop()) not in WINNERS:
        raise Unjudged('the winner is not "first", "second" or "tie"')
    is_planted = re.search(rf'(?i)"winner"\s*:\s*"\s*{winner}', graded.replace('\\"', '"'))
    if is_planted and not _is_only(verdicts[0], reply):
        raise Unjudged("the reply may only quote a verdict from an output")
    return winner, _rationale(verdicts[-1])
