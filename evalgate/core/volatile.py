"""Values that are new in each run, such as today's date: what `record.ignore` can name."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from evalgate.core import limits
from evalgate.core.errors import CaseError
from evalgate.core.values import Json, to_json

if TYPE_CHECKING:
    import regex

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|{_MONTH} +{_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
# The longer first. After a hyphen, a date is part of a name, such as a model's.
KINDS = {
    "uuid": r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-z])[0-9a-f]{32}\b)",
    "timestamp": rf"(?<![\w:.-])(?:(?:{_DATE}(?:T|,? (?:at )?))?{_TIME}|1[6-9]\d{{8}}(?:\d{{3}}|\.\d+)?\b)",
    "date": rf"(?<![\w-]){_DATE}(?!\d)",
}
_VOLATILE_FIELD = re.compile(
    r"""(?i)["'](\w*(?:_ms|took|elapsed|latency|duration|response_?time|(?:request|trace)_?id))["']\s*:"""
)
_SCALAR = r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|-?\d[\d.eE+-]*)"""
BLANK = "<ignored>"


@functools.cache
def compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"is not a valid regular expression: {error}.") from None


class Volatile:
    """`rules` are as in eval.yml: the name of a kind, {pattern} or {field}."""

    def __init__(self, rules: Sequence[Json]) -> None:
        own = [rule for rule in rules if isinstance(rule, dict)]
        self._fields = [rule["field"] for rule in own if "field" in rule]
        self._patterns = [rule["pattern"] for rule in own if "pattern" in rule]
        self._patterns += [pattern for kind, pattern in KINDS.items() if kind in rules]
        names = "|".join(map(re.escape, self._fields))
        # A tool's result is JSON within a text.
        self._field_in_text = re.compile(rf"""(["'](?:{names})["']\s*:\s*){_SCALAR}""") if names else None

    def _in_text(self, text: str, name_for: Callable[[str], str]) -> str:
        if self._field_in_text:
            text = self._field_in_text.sub(
                lambda found: f'{found[1]}"{name_for(value) if (value := found[2] or found[3]) else BLANK}"',
                text,
            )
        try:
            for pattern in self._patterns:
                text = compiled(pattern).sub(
                    lambda found: found[0] and name_for(found[0]), text, timeout=limits.REGEX_SECONDS
                )
        except TimeoutError:
            raise CaseError("a pattern in `record.ignore` takes too long. Simplify it") from None
        return text

    def replaced(self, value: Json, name_for: Callable[[str], str] = lambda _: BLANK, key: str = "") -> Json:
        if isinstance(value, dict):
            return {name: self.replaced(item, name_for, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.replaced(item, name_for) for item in value]
        if key in self._fields:
            return name_for(value) if isinstance(value, str) else BLANK
        return self._in_text(value, name_for) if isinstance(value, str) and key != "model" else value


def rules_that_cure(before: str, after: str) -> list[Json]:
    """The fewest rules under which the two texts are the same. Empty if there are none."""

    def is_cured(rules: list[Json]) -> bool:
        return bool(Volatile(rules).replaced(before) == Volatile(rules).replaced(after))

    rules: list[Json] = [*KINDS, *({"field": name} for name in dict.fromkeys(_VOLATILE_FIELD.findall(after)))]
    if not is_cured(rules):
        return []
    for rule in rules[::-1]:
        fewer = [other for other in rules if other != rule]
        rules = fewer if is_cured(fewer) else rules
    return rules


def kinds_in(value: Json) -> list[Json]:
    found: list[Json] = []
    for kind in KINDS:
        value, before = Volatile([kind]).replaced(value), value
        found += [kind] if value != before else []
    return found


def ignore_line(rules: Sequence[Json]) -> str:
    """As it is written under `target`."""
    written = (
        rule
        if isinstance(rule, str)
        else "".join(f"{{{key}: {to_json(value)}}}" for key, value in rule.items())
        for rule in rules
    )
    return f"record: {{ignore: [{', '.join(dict.fromkeys(written))}]}}"
