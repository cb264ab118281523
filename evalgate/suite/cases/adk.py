"""The eval sets of Google's Agent Development Kit, in which a case is a conversation."""

import functools

from pydantic.alias_generators import to_camel

from evalgate.suite.cases.promptfoo import scorers_for
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json, first_of, without_nulls

_camel = functools.cache(to_camel)


def _get(holder: Json, *keys: str) -> Json:
    """ADK takes each key in either spelling."""
    for key in keys:
        holder = first_of(holder, key, _camel(key))
    return holder


def _text(content: Json) -> str | None:
    parts = (each for each in _get(content, "parts") or () if not each.get("thought"))
    return "\n".join(filter(None, (each.get("text") for each in parts))) or None


def _turn(given: Json) -> dict[str, Json]:
    """An invocation, in the form that ADK's older files have."""
    data = _get(given, "intermediate_data")
    events = _get(data, "invocation_events")
    parts = [part for event in events or () for part in _get(event, "content", "parts") or ()]
    calls = _get(data, "tool_uses") if events is None else [_get(part, "function_call") for part in parts]
    return {
        "query": _text(_get(given, "user_content")),
        "reference": _text(_get(given, "final_response")),
        "expected_tool_use": calls
        and [{"name": it["name"], "args": it.get("args") or {}} for it in calls if it],
    }


def _checked_turn(turn: Json, *, is_last: bool) -> Json:
    """Its calls must be made in that very turn. The last one's answer is the case's."""
    expected, calls = None if is_last else turn.get("reference") or None, turn.get("expected_tool_use")
    scorers = [
        {"type": "tool_calls", "calls": calls, "required": True},
        *[{"type": "token_f1"}] * bool(expected),
    ]
    return without_nulls(
        {"user": turn["query"], "expected": expected, "scorers": None if calls is None else scorers}
    )


def _row(case: Json, name: Json, turns: list[Json], where: str) -> dict[str, Json]:
    for number in (number for number, turn in enumerate(turns, 1) if not turn["query"]):
        raise EvalgateError(f"{where}: turn {number} has no text from the user. Add it, or remove the turn.")
    calls = [turn.get("expected_tool_use") for turn in turns]
    holders = (case, *(_get(case, "conversation") or ()))
    rubrics = [
        _get(each, "rubric_content", "text_property") for it in holders for each in it.get("rubrics") or ()
    ]
    row = {
        "id": name,
        "expected": turns[-1].get("reference") if turns else None,
        "expected_tool_use": None
        if all(each is None for each in calls)
        else [it for each in calls for it in each or ()],
        "scorers": [scorer for each in rubrics for scorer in scorers_for("llm-rubric", each)] or None,
        "state": _get(case, "session_input", "state") or _get(case, "initial_session", "state") or None,
        "final_session_state": _get(case, "final_session_state") or None,
    }
    if scenario := _get(case, "conversation_scenario"):
        row |= {
            "turns": [_get(scenario, "starting_prompt")],
            "simulated_user": _get(scenario, "conversation_plan"),
        }
    elif len(turns) == 1:
        row["input"] = turns[0]["query"]
    else:
        row["turns"] = [_checked_turn(each, is_last=each is turns[-1]) for each in turns]
    return dict(without_nulls(row))


def as_usual_row(row: dict[str, Json], where: str) -> dict[str, Json]:
    """A case of an eval set as a row with the usual columns. Any other row stays as it is."""
    try:
        if (name := _get(row, "eval_id")) and (
            _get(row, "conversation") or _get(row, "conversation_scenario")
        ):
            return _row(row, name, [*map(_turn, _get(row, "conversation") or ())], where)
        turns = row.get("data")
        if isinstance(turns, list) and turns and first_of(turns[0], "query") and "name" in row:
            return _row(row, row["name"], turns, where)
    except (LookupError, TypeError, AttributeError):
        raise EvalgateError(
            f"{where}: this is no case as ADK writes it. Export the eval set again."
        ) from None
    return row
