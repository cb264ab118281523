"""The calls that a case expects, and whether a call that was made is one of them."""

from collections.abc import Iterator

from evalgate.providers.dialects.parts import ARGUMENT_KEYS, NAME_KEYS, WRAPPERS, tool_call, unwrapped
from evalgate.util.patterns import compiled, search
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Json, as_text, same_json, to_json, without_nulls

# What other tools write beside a call, and which asks for nothing.
_REMARKS = ("id", "call_id", "toolCallId", "type", "index", "description", "reasoning")


def _matcher(wanted: Json) -> tuple[str, Json] | None:
    if isinstance(wanted, dict) and len(wanted) == 1:
        [(key, value)] = wanted.items()
        if (key, type(value)) in (("any_of", list), ("pattern", str)):
            return key, value
    return None


def _check_patterns(wanted: Json) -> None:
    if (matcher := _matcher(wanted)) and matcher[0] == "pattern":
        try:
            compiled(matcher[1])
        except ValueError as error:
            raise ValueError(f"the pattern {matcher[1]!r} {error}") from None
    for item in wanted.values() if isinstance(wanted, dict) else wanted if isinstance(wanted, list) else ():
        _check_patterns(item)


def expected_call(written: Json) -> dict[str, Json]:
    """Reads an expected call. Raises ValueError for a key that would not be checked."""
    call = tool_call(written)
    if isinstance(written, dict):
        inner, subject = unwrapped(written), f"the expected call {call['name']}"
        keys = {*without_nulls(written), *without_nulls(inner)}
        if unknown := keys - {*NAME_KEYS, *ARGUMENT_KEYS, *WRAPPERS, *_REMARKS}:
            names = listed(sorted(unknown))
            raise ValueError(f"{subject} has the unknown key {names}. A call has `name` and `arguments`.")
        if inner is not written and (outer := keys.intersection(ARGUMENT_KEYS, written)):
            raise ValueError(f"{subject} has {listed(outer)} outside it. Put it beside `name`.")
        if len(twice := keys.intersection(ARGUMENT_KEYS)) > 1:
            raise ValueError(f"{subject} has {listed(sorted(twice))}. Keep one.")
    if isinstance(arguments := call.get("arguments"), dict):
        _check_patterns(list(arguments.values()))
    return call


def _shown(value: Json) -> str:
    return clip(to_json(value), 80)


def differences(wanted: Json, given: Json, *, exact: bool, path: str = "") -> Iterator[str]:
    """Describes each way in which the arguments differ. A tool's own argument may be called `pattern`."""
    if same_json(wanted, given):
        return
    if path and (matcher := _matcher(wanted)):
        kind, value = matcher
        if kind == "pattern" and (given is None or not search(value, as_text(given))):
            yield f"{path} is {_shown(given)}, which does not match {value}"
        elif kind == "any_of" and all(
            any(differences(each, given, exact=exact, path=path)) for each in value
        ):
            yield f"{path} is {_shown(given)}, not one of {_shown(value)}"
    elif isinstance(wanted, dict) and isinstance(given, dict):
        prefix = f"{path}." if path else ""
        for key, value in wanted.items():
            if key in given:
                yield from differences(value, given[key], exact=exact, path=prefix + key)
            else:
                yield f"{prefix}{key} is missing"
        yield from (f"{prefix}{key} is not expected" for key in given if exact and key not in wanted)
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for index, pair in enumerate(zip(wanted, given, strict=True)):
            yield from differences(*pair, exact=exact, path=f"{path}[{index}]")
    else:
        yield f"{path or 'the input'} is {_shown(given)}, not {_shown(wanted)}"
