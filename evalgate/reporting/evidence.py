"""What the comment shows of one case, as titled texts."""

from collections.abc import Iterator

from evalgate.core.conversation import as_dialogue, turns_of
from evalgate.core.result import CaseResult
from evalgate.core.trace import Trace, document_id, document_text
from evalgate.core.trial import Trial
from evalgate.reporting import escaping
from evalgate.reporting.escaping import MAX_LINES
from evalgate.reporting.excerpts import around_difference
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_text

MAX_DOCUMENTS = 10

Item = tuple[str, Json]


def _names(trace: Trace) -> list[str]:
    names = (document_id(each) or document_text(each) or "" for each in trace.context or ())
    return list(dict.fromkeys(clip(" ".join(name.split()), 200) for name in names))


def _lines(names: list[str]) -> str:
    more = [f"… and {len(names) - MAX_DOCUMENTS:,} more"] if len(names) > MAX_DOCUMENTS else []
    return "\n".join([*names[:MAX_DOCUMENTS], *more])


def _documents(now: Trace, before: Trace | None) -> Iterator[Item]:
    if now.context is None:
        return
    if before is None or before.context is None:
        yield "Retrieved", _lines(_names(now))
        return
    old, new = _names(before), _names(now)
    lost, gained = [name for name in old if name not in new], [name for name in new if name not in old]
    yield from [("No longer retrieved", _lines(lost))] if lost else ()
    yield from [("Newly retrieved", _lines(gained))] if gained else ()
    if not lost and not gained:
        yield "Retrieved, as before" if old == new else "Retrieved, in another order", _lines(new)


def _dialogues(now: Trace, before: Trace | None, length: int) -> Iterator[Item]:
    """The dialogue, or both dialogues from the first turn in which they differ."""
    new = [as_dialogue(turn) for turn in turns_of(now.messages or [])]
    old = [as_dialogue(turn) for turn in turns_of(before.messages or [])] if before else []
    if not old or old == new:
        yield "Dialogue, as before" if old else "Dialogue", "\n".join(new)
        return
    differing = (n for n, (was, said) in enumerate(zip(old, new, strict=False)) if was != said)
    same = next(differing, min(len(old), len(new)))
    sides = around_difference("\n".join(old[same:]), "\n".join(new[same:]), length, MAX_LINES)
    for title, text in zip(("Before", "After"), sides, strict=True):
        yield f"{title}, from turn {same + 1}", text or "(It had ended.)"


def _fields_of(trial: Trial) -> dict[str, dict[str, str]]:
    return {row["field"]: row for own in trial.details.values() for row in own.get("fields", ())}


def differing_fields(result: CaseResult, old: CaseResult | None) -> list[list[str]]:
    """A table row for each wrong field: its name, and what is expected, was given before and is given now."""
    before = _fields_of(old.shown) if old else {}
    # Where the baseline was scored again, only its scores are known.
    is_known = bool(before) or bool(old and old.status == "passed" and old.score == 1)

    def side(row: dict[str, str], name: str) -> str:
        return escaping.cell(row[name]) if name in row else "*absent*"

    def was(name: str) -> list[str]:
        said = side(before[name], "given") if name in before else "*right*" if is_known else "–"
        return [said] if old else []

    rows = _fields_of(result.worst).items()
    return [
        [escaping.cell(name), side(row, "expected"), *was(name), side(row, "given")] for name, row in rows
    ]


def evidence(result: CaseResult, old: CaseResult | None, length: int) -> Iterator[Item]:
    now, before = result.worst.trace, old.shown.trace if old else None
    is_conversation = _is_conversation(result.input, now)
    if not is_conversation and (result.input != result.id or result.worst.output is not None):
        yield "Input", result.input
    if _fields_of(result.worst):  # Their table says it better.
        return
    if result.expected is not None:
        yield "Expected", result.expected
    if is_conversation:
        yield from _dialogues(now, before, length)
    elif old and (old.shown.output is not None or result.worst.output is not None):
        sides = around_difference(as_text(old.shown.output), as_text(result.worst.output), length, MAX_LINES)
        yield from zip(("Before", "After"), sides, strict=True)
    elif result.worst.output is not None:
        yield "Output", result.worst.output
    if ids := [name for own in result.worst.details.values() for name in own.get("expected_ids", ())]:
        yield "Expected documents", _lines([*dict.fromkeys(ids)])
    yield from _documents(now, before)


def _is_conversation(case_input: Json, trace: Trace) -> bool:
    """Whether the trial is a conversation. One that was cut short or stored is known by its input."""
    if trace.ended or not trace.messages:
        return bool(trace.ended)
    if isinstance(case_input, dict):
        return "simulated_user" in case_input
    return isinstance(case_input, list) and case_input[:1] == [trace.messages[0]["content"]]
