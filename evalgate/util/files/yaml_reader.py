"""YAML in which text stays as written, keys are unique, and size is bounded.

Built on the parser's events, because PyYAML's loaders have no bounds, let a second key win, and read
`no`, `010` and dates as something other than text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json, as_items, as_text, written_number

Location = tuple[str | int, ...]

DEEPEST_LOCATION = 6

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_TOO_DEEP = f"nested more than {limits.NESTING} levels deep. Flatten it."
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Document:
    name: str
    value: Json = None
    lines: dict[Location, int] = field(default_factory=dict)

    def where(self, *location: str | int) -> str:
        """`file:line` of the location, or of the nearest thing around it."""
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.name}:{self.lines.get(location, 1)}"


def _scalar(event: yaml.ScalarEvent) -> Json:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return written_number(text) if _DECIMAL.fullmatch(text) else text


class _Builder:
    def __init__(self, text: str, name: str) -> None:
        self.document, self.line = Document(name), 1
        self._events = yaml.parse(text, Loader=_Loader)
        self._anchors: dict[str, tuple[Json, int, int]] = {}  # With its size and depth.
        self._size = self._aliased = self._deepest = 0

    def error(self, message: str) -> EvalgateError:
        return EvalgateError(f"{self.document.name}:{self.line}: {message}")

    def nodes(self) -> Iterator[yaml.NodeEvent]:
        """Yields the nodes up to the end of the list or mapping that is being read."""
        for event in self._events:
            self.line = event.start_mark.line + 1 if event.start_mark else self.line
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
                raise self.error(f"the tag {tag} is not supported. Put text that begins with '!' in quotes.")
            if isinstance(event, yaml.NodeEvent):
                yield event

    def _reach(self, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > limits.NESTING:
            raise self.error(_TOO_DEEP)

    def value(self, event: yaml.NodeEvent, location: Location) -> Json:
        if len(location) <= DEEPEST_LOCATION:
            self.document.lines.setdefault(location, self.line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", len(location))
        size, deepest, self._deepest = self._size, self._deepest, len(location)
        if isinstance(event, yaml.ScalarEvent):
            value, self._size = _scalar(event), self._size + len(event.value)
        else:
            self._reach(len(location) + 1)
            items = (self.value(item, (*location, index)) for index, item in enumerate(self.nodes()))
            value = self._mapping(location) if isinstance(event, yaml.MappingStartEvent) else list(items)
        self._size += 16
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size, self._deepest - len(location)
        self._reach(deepest)
        return value

    def _alias(self, anchor: str, depth: int) -> Json:
        if anchor not in self._anchors:
            raise self.error(f"*{anchor} names no earlier anchor. Put text that begins with '*' in quotes.")
        value, size, own_depth = self._anchors[anchor]
        self._reach(depth + own_depth)
        self._size, self._aliased = self._size + size, self._aliased + size
        if self._aliased > limits.YAML_ALIAS_BYTES:
            limit = limits.megabytes(limits.YAML_ALIAS_BYTES)
            raise self.error(f"the aliases expand to more than the limit of {limit}. Use fewer of them.")
        return value

    def _mapping(self, location: Location) -> Json:
        mapping, merged = dict[str, Json](), dict[str, Json]()
        for event in (nodes := self.nodes()):
            if isinstance(written := self.value(event, location), dict | list):
                raise self.error("a key must be text. Put a value that begins with '{{' in quotes.")
            if (key := as_text(written)) in mapping:
                raise self.error(f"the key '{key}' is given twice. Remove one of them.")
            if len(location) < DEEPEST_LOCATION:
                self.document.lines[*location, key] = self.line
            mapping[key] = self.value(next(nodes), (*location, key))
            for other in as_items(mapping.pop(key)) if key == "<<" else ():
                if not isinstance(other, dict):
                    raise self.error("'<<' merges mappings, and this is none.")
                merged = other | merged
        return merged | mapping


def parse_yaml(text: str, name: str) -> Document:
    builder = _Builder(text, name)
    try:
        values = (builder.value(event, ()) for event in builder.nodes())
        documents = (value for value in values if value is not None)
        builder.document.value = next(documents, None)
        if next(documents, None) is not None:
            raise builder.error("a second document ends here. Remove the '---' line before it.")
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        builder.line = mark.line + 1 if mark else builder.line
        if "nesting depth" in str(error.problem):
            raise builder.error(_TOO_DEEP) from None
        raise builder.error(
            f"this is not valid YAML: {error.problem}. Indent with spaces, close every quote and bracket, "
            "and put text that holds ': ' or begins with a symbol in single quotes."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
        builder.line = text.count("\n", 0, control.start()) + 1 if control else builder.line
        raise builder.error("YAML allows no control characters. Remove this one.") from None
    return builder.document
