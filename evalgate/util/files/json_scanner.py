"""The one scanner of JSON that people or models have written. Numbers keep their spelling."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator

from evalgate.util.values import Json, written_number

MAX_FALSE_STARTS = 1000

_OPENING = re.compile(r'(?P<json>\{\s*["}]|\[\s*[-\d"\[\]{tfn])')
# Checkboxes, links and code have brackets too: "- [ ] call", "[1](url)", "items[0]", "string[]".
_NO_JSON = (
    r"(?m:^[ \t>]*(?:[-*+]|\d+[.)])[ \t]+\[ ?\])|\[ \](?= +\w)|\[\d*\]\(|(?<=[A-Za-z_)\]])(?<!json)\[\d*\]"
)
_IN_PROSE = re.compile(f"{_NO_JSON}|{_OPENING.pattern}")


def _no_constant(word: str) -> Json:
    raise ValueError(f"{word} is not JSON")


def unique_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"the key '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' is given twice")
    return mapping


class Scanner(json.JSONDecoder):
    """A JSON decoder. `keys` says what a repeated key means, and `constant` what NaN and Infinity do."""

    def __init__(
        self,
        keys: Callable[[list[tuple[str, Json]]], Json] = dict,
        constant: Callable[[str], Json] = _no_constant,
        *,
        strict: bool = True,
    ) -> None:
        super().__init__(
            object_pairs_hook=keys, parse_float=written_number, parse_constant=constant, strict=strict
        )


STANDARD_JSON = Scanner()


class TooManyFalseStarts(ValueError):
    """The scan gave up on broken JSON, and did not search the rest of the text."""


def scan(
    text: str, landmarks: re.Pattern[str] = _OPENING, scanner: Scanner = STANDARD_JSON
) -> Iterator[Json | re.Match[str]]:
    """The JSON values in prose, each where the group `json` of `landmarks` matches.

    Any other match is given as it is, unless it stands within a value.
    """
    position = false_starts = 0
    while found := landmarks.search(text, position):
        if found["json"] is None:
            position = found.end()
            yield found
            continue
        try:
            value, position = scanner.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            # Go on behind the broken part: a piece of a cut-off value is not the answer.
            position = max(getattr(error, "pos", 0), found.start() + 1)
            false_starts += 1
            if false_starts >= MAX_FALSE_STARTS:
                raise TooManyFalseStarts from None
        else:
            yield value


def _embedded(text: str) -> Iterator[Json]:
    with contextlib.suppress(TooManyFalseStarts):
        yield from (each for each in scan(text, _IN_PROSE) if not isinstance(each, re.Match))


def json_values(text: str) -> list[Json]:
    """The JSON in a text, likeliest first: all of it, else fenced blocks, then objects, then arrays."""
    try:
        return [STANDARD_JSON.decode(text)]
    except (ValueError, RecursionError):
        fenced = [value for block in text.split("```")[1::2] for value in _embedded(block)]
        return fenced + sorted(_embedded(text), key=lambda value: not isinstance(value, dict))
