"""YAML in which text stays as written, keys are unique, and size is bounded.

Built on the parser's events, because PyYAML's loaders recurse, let a second key win, and read
`no`, `010` and dates as something other than text.
"""

import re
from dataclasses import dataclass, field

import yaml

from evalgate.support import limits
from evalgate.support.errors import EvalgateError
from evalgate.support.values import Json, as_text, written_number

Location = tuple[str | int, ...]

DEEPEST_LOCATION = 6

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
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


@dataclass
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: Json
    location: Location
    anchor: str | None
    size: int = 1
    depth: int = 0
    key: str | None = None
    merged: dict[str, Json] = field(default_factory=dict)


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
    def __init__(self, name: str) -> None:
        self.document = Document(name)
        self.stack: list[_Open] = []
        self.anchors: dict[str, tuple[Json, int, int]] = {}
        self.aliased = 0
        self.line = 1

    def error(self, message: str) -> EvalgateError:
        return EvalgateError(f"{self.document.name}:{self.line}: {message}")

    def take(self, event: yaml.Event) -> None:
        self.line = event.start_mark.line + 1 if event.start_mark else self.line
        tag = getattr(event, "tag", None)
        if tag and not re.fullmatch(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)", tag):
            raise self.error(f"the tag {tag} is not supported. Put text that begins with '!' in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            self.add(_scalar(event), len(event.value) + 16, 0, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            self.check_depth(1)
            empty: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.stack.append(_Open(empty, self.locate(), event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self.stack.pop()
            value = done.merged | done.value if done.merged else done.value
            self.add(value, done.size + 16, done.depth + 1, done.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self.add_alias(event.anchor or "")

    def check_depth(self, more: int) -> None:
        if len(self.stack) + more > limits.NESTING:
            raise self.error(f"nested more than {limits.NESTING} levels deep. Flatten it.")

    def add_alias(self, anchor: str) -> None:
        if anchor not in self.anchors:
            raise self.error(f"*{anchor} names no earlier anchor. Put text that begins with '*' in quotes.")
        value, size, depth = self.anchors[anchor]
        self.check_depth(depth)
        self.aliased += size
        if self.aliased > limits.YAML_ALIAS_BYTES:
            limit = limits.megabytes(limits.YAML_ALIAS_BYTES)
            raise self.error(f"the aliases expand to more than the limit of {limit}. Use fewer of them.")
        self.add(value, size, depth, None)

    def locate(self) -> Location:
        """Notes the line on which the next value begins."""
        location: Location = ()
        if self.stack:
            parent = self.stack[-1]
            step = len(parent.value) if isinstance(parent.value, list) else parent.key or ""
            location = (*parent.location, step)
        if len(location) <= DEEPEST_LOCATION:
            self.document.lines.setdefault(location, self.line)
        return location

    def add(self, value: Json, size: int, depth: int, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = value, size, depth
        if not self.stack:
            if value is not None and self.document.value is not None:
                raise self.error("a second document ends here. Remove the '---' line before it.")
            self.document.value = self.document.value if value is None else value
            return
        parent = self.stack[-1]
        parent.size += size
        parent.depth = max(parent.depth, depth)
        if isinstance(parent.value, list):
            self.locate()
            parent.value.append(value)
        elif parent.key is None:
            self.add_key(parent, value)
        elif parent.key == "<<":
            for mapping in value if isinstance(value, list) else [value]:
                if not isinstance(mapping, dict):
                    raise self.error("'<<' merges mappings, and this is none.")
                parent.merged = mapping | parent.merged
            parent.key = None
        else:
            parent.value[parent.key], parent.key = value, None

    def add_key(self, parent: _Open, key: Json) -> None:
        if isinstance(key, dict | list):
            raise self.error("a key must be text. Put a value that begins with '{{' in quotes.")
        parent.key = as_text(key)
        if parent.key in parent.value:
            raise self.error(f"the key '{parent.key}' is given twice. Remove one of them.")
        self.locate()


def parse_yaml(text: str, name: str) -> Document:
    builder = _Builder(name)
    try:
        for event in yaml.parse(text, Loader=_Loader):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        builder.line = mark.line + 1 if mark else builder.line
        if "nesting depth" in str(error.problem):
            raise builder.error(f"nested more than {limits.NESTING} levels deep. Flatten it.") from None
        raise builder.error(
            f"this is not valid YAML: {error.problem}. Indent with spaces, close every quote and bracket, "
            "and put text that holds ': ' or begins with a symbol in single quotes."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        control = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
        builder.line = text.count("\n", 0, control.start()) + 1 if control else builder.line
        raise builder.error("YAML allows no control characters. Remove this one.") from None
    return builder.document
