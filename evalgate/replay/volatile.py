"""Values that are new in each run, such as today's date: what `record.ignore` can name."""

import re
from collections.abc import Callable, Sequence

from evalgate.util import limits
from evalgate.util.errors import CaseError
from evalgate.util.patterns import compiled
from evalgate.util.values import Json, to_json

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|(?:Nov|Dec)(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed|Wednes|Thu|Thurs|Fri|Sat|Satur|Sun)(?:day)?,? )?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|{_MONTH} +{_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
# The longer first. After a hyphen, a date is part of a name, such as a model's.
KINDS = {
    "uuid": r"(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-z])[0-9a-f]{32}\b)",
    # 17:00 alone may be an opening hour, and ten digits alone an order's number.
    "timestamp": (
        rf"(?<![\w:.-])(?:(?:{_DATE}(?:T|,? (?:at )?)|(?=\d\d?:\d\d:\d\d)){_TIME}|1[6-9]\d{{8}}\.\d+"
        rf"|(?<=(?i:time|timestamp|now|\bts|_at)\W{{1,4}})1[6-9]\d{{8}}(?:\d{{3}})?\b)"
    ),
    "date": rf"(?<![\w-]){_DATE}(?!\d)",
}
_VOLATILE_FIELD = re.compile(
    r"""(?i)["']((?:took|elapsed|latency|(?:response|query|search)_?time)\w*|(?:request|trace)_?id)["']\s*:"""
)
_SCALAR = r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?))"""
_ENCODED_FILE = re.compile(r"(data:[^,]{0,200},)?[A-Za-z0-9+/=_-]{2000,}+")  # Such as an image.
BLANK = "<ignored>"
_MEASURED = "(?#measured)"


def as_measurement(pattern: str) -> str:
    """Marks a pattern so that its matches are blanked, not numbered: two may be equal by chance."""
    return _MEASURED + pattern


class Volatile:
    """Replaces what the `record.ignore` rules match (a kind, {pattern} or {field}), unless in `own_text`."""

    def __init__(self, rules: Sequence[Json], own_text: str = "") -> None:
        self._own_text = own_text
        own = [rule for rule in rules if isinstance(rule, dict)]
        self._fields = [rule["field"] for rule in own if "field" in rule]
        self._patterns = [rule["pattern"] for rule in own if "pattern" in rule]
        self._patterns += [pattern for kind, pattern in KINDS.items() if kind in rules]
        names = "|".join(map(re.escape, self._fields))
        # A tool's result is JSON within a text.
        self._field_in_text = re.compile(rf"""(["']({names})["']\s*:\s*){_SCALAR}""") if names else None

    def _named(self, value: str, name_for: Callable[[str], str]) -> str:
        return value if value in self._own_text else name_for(value)

    def _field(self, name: str, value: Json, name_for: Callable[[str], str]) -> str:
        """The stand-in for a field's value: a name for a text or an id, BLANK for a measurement."""
        is_id = isinstance(value, str) or name.lower().endswith(("id", "user"))
        return self._named(str(value), name_for) if is_id else BLANK

    def _in_text(self, text: str, name_for: Callable[[str], str]) -> str:
        def field(found: re.Match[str]) -> str:
            value = float(found[5]) if found[5] else found[3] or found[4] or ""
            return f'{found[1]}"{self._field(found[2], value, name_for)}"'

        if self._field_in_text:
            text = self._field_in_text.sub(field, text)
        try:
            for pattern in self._patterns:
                is_measured = pattern.startswith(_MEASURED)
                stand_in = BLANK if is_measured else lambda found: self._named(found[0], name_for)
                text = compiled(pattern).sub(stand_in, text, timeout=limits.REGEX_SECONDS)
        except TimeoutError:
            raise CaseError("a pattern in `record.ignore` takes too long. Simplify it") from None
        return text

    def replaced(self, value: Json, name_for: Callable[[str], str] = lambda _: BLANK, key: str = "") -> Json:
        if isinstance(value, dict):
            return {name: self.replaced(item, name_for, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.replaced(item, name_for) for item in value]
        if key in self._fields:
            return self._field(key, value, name_for)
        is_text = isinstance(value, str) and key != "model" and not _ENCODED_FILE.fullmatch(value)
        return self._in_text(value, name_for) if is_text else value


def suggested_rules(before: str, after: str, own_text: str = "") -> list[Json]:
    """The fewest rules under which the two texts are the same. Empty if there are none."""

    def is_suggested(rules: list[Json]) -> bool:
        volatile = Volatile(rules, own_text)
        return bool(volatile.replaced(before) == volatile.replaced(after))

    rules: list[Json] = [*KINDS, *({"field": name} for name in dict.fromkeys(_VOLATILE_FIELD.findall(after)))]
    if not is_suggested(rules):
        return []
    for rule in rules[::-1]:
        fewer = [other for other in rules if other != rule]
        rules = fewer if is_suggested(fewer) else rules
    return rules


def kinds_in(value: Json) -> list[Json]:
    found: list[Json] = []
    for kind in KINDS:
        value, before = Volatile([kind]).replaced(value), value
        found += [kind] if value != before else []
    return found


def ignore_line(rules: Sequence[Json]) -> str:
    """The rules as the `record:` line to write under `target`."""

    def written(rule: Json) -> str:
        if isinstance(rule, str):
            return rule
        return "".join(f"{{{key}: {to_json(value)}}}" for key, value in rule.items())

    return f"record: {{ignore: [{', '.join(dict.fromkeys(map(written, rules)))}]}}"
