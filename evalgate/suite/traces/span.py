"""One span, as OTLP, Jaeger or a flat export writes it."""

import base64
import functools
import re
from dataclasses import dataclass
from datetime import datetime

from evalgate.util.values import Json, as_text, first_of, parsed

Attributes = dict[str, Json]
ID_KEYS = ("spanId", "spanID", "span_id")
TRACE_ID_KEYS = ("traceId", "traceID", "trace_id")
_OF_MODELS = re.compile(
    r"(gen_ai|llm|ai|openinference|traceloop|tool|input|output|retrieval|gcp\.vertex\.agent|langfuse|mlflow)\."
    r"|final_result"
)
_UNUSED = re.compile(r"llm\.(headers|tools|request)|gen_ai\.(usage|tool\.definitions)|ai\.prompt\.tools")


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: int  # In nanoseconds.
    end: int
    error: str | None
    attributes: Attributes
    events: list[tuple[str, Attributes]]

    def get(self, *names: str) -> Json:
        """The value of the first of these attributes that it has, parsed if it is JSON text."""
        return parsed(first_of(self.attributes, *names))

    def listed(self, prefix: str) -> list[Json]:
        """Rebuilds a list that was flattened into attributes, as in `prefix.0.role`."""
        tree: dict[str, Json] = {}
        for name, value in self.attributes.items():
            if name.startswith(f"{prefix}."):
                *path, last = name.removeprefix(f"{prefix}.").split(".")
                functools.reduce(lambda node, key: node.setdefault(key, {}), path, tree)[last] = value
        return _with_lists({key: item for key, item in tree.items() if key.isdecimal()}) or []


def _with_lists(node: Json) -> Json:
    if not (node and isinstance(node, dict)):
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(item) for key, item in node.items()}


def _value(given: Json) -> Json:
    """An attribute's value, without the name of its type that OTLP wraps it in."""
    if not (isinstance(given, dict) and len(given) == 1 and next(iter(given)).lower().endswith("value")):
        return given
    [(kind, inner)] = given.items()
    if kind.startswith("array"):
        return [*map(_value, inner.get("values", ()))]
    if kind.startswith("kvlist"):
        return _attributes(inner.get("values"))
    return int(inner) if kind.startswith("int") else inner


def _attributes(given: Json) -> Attributes:
    if isinstance(given, list):
        return {each["key"]: _value(each.get("value")) for each in given}
    return dict(given or {})


def plain_id(given: Json) -> str:
    """The id in hex, as a tracing tool's search takes it."""
    text = as_text(given).removeprefix("0x")
    if re.fullmatch(r"[\w+/]{11}=|[\w+/]{22}==", text, re.ASCII):
        return base64.b64decode(text).hex()
    return text.lower()


def trace_id(span: Json) -> str:
    return plain_id(first_of(span, *TRACE_ID_KEYS) or first_of(first_of(span, "context"), "trace_id"))


def _time(given: Json) -> int:
    if isinstance(given, str) and not given.isdecimal():
        return int(datetime.fromisoformat(given).timestamp() * 1e9)
    return int(given * 1e9 if isinstance(given, float) and given < 1e11 else given or 0)


def _error(span: Json, attributes: Attributes) -> str | None:
    status = span.get("status")
    code = first_of(status, "code", "status_code") or span.get("status_code")
    code = code or attributes.get("otel.status_code")
    is_flagged = attributes.get("error") is True or attributes.get("error.type")
    if not (code == 2 or "error" in as_text(code or status).lower() or is_flagged):
        return None
    in_attributes = first_of(attributes, "otel.status_description", "error.type")
    return as_text(first_of(status, "message", "description") or in_attributes) or "error"


def read_span(given: Json) -> Span:
    """Parses a span. Raises ValueError, TypeError, LookupError or AttributeError if it is not one."""
    attributes = _attributes(first_of(given, "attributes", "tags"))
    own = first_of(given, *ID_KEYS) or first_of(given.get("context"), "span_id")
    if not (own and trace_id(given)):
        raise ValueError("a span has no id")
    parent = first_of(given, "parentSpanId", "parent_span_id", "parent_id")
    start = _time(first_of(given, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    end = _time(first_of(given, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    events = [
        (as_text(event.get("name") or fields.get("event")), fields)
        for event in first_of(given, "events", "span_events", "logs") or ()
        for fields in [_attributes(first_of(event, "attributes", "fields"))]
    ]
    return Span(
        trace_id(given),
        plain_id(own),
        plain_id(parent or next((each["spanID"] for each in given.get("references") or ()), "")),
        as_text(first_of(given, "name", "operationName")),
        start,
        end or start + _time(given.get("duration")),
        _error(given, attributes),
        {key: value for key, value in attributes.items() if _OF_MODELS.match(key) and not _UNUSED.match(key)},
        [event for event in events if event[0].startswith("gen_ai.")],
    )
