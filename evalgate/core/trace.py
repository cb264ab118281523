"""What happened in one trial, besides its output."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from evalgate.util.values import Json, as_text


@dataclass(frozen=True, slots=True)
class Trace:
    """What happened in a trial. None means that nothing is known, and an empty list that there was none.

    Scorers see each field, and report.json stores it.
    """

    messages: list[dict[str, Json]] | None = None  # {role, content}, with `tool_calls` or a tool's `name`.
    tool_calls: list[dict[str, Json]] | None = None  # {name, arguments, result}
    context: list[Json] | None = None  # What was retrieved, in rank order: texts or {id, text}.
    ended: str | None = None  # What ended a conversation: script, user or max_turns.
    reasoning: str | None = None  # What came before the answer, in a <think> block.
    cut_off: bool | None = None  # By the token cap.
    given: Json = None  # The input that a test has recorded.
    unreadable: str | None = None  # Why the tool calls in a model's reply are not known.

    def as_json(self) -> dict[str, Json]:
        if self is NO_TRACE:
            return {}
        return {name: value for name in FIELDS if (value := getattr(self, name)) is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Json]) -> "Trace":
        known = {name: stored[name] for name in FIELDS if stored.get(name) is not None}
        return cls(**known) if known else NO_TRACE

    def over(self, other: "Trace") -> "Trace":
        """This one, with what it does not know taken from the other."""
        if other is NO_TRACE:
            return self
        return other if self is NO_TRACE else replace(other, **self.as_json())


FIELDS = tuple(field.name for field in fields(Trace))
REPORTED_FIELDS = ("messages", "tool_calls", "context")  # Those that a target can report.
NO_TRACE = Trace()


def document_id(document: Json) -> str | None:
    """A retrieved document's id. A plain text is its own id, so that a list of ids will do."""
    return document.get("id") if isinstance(document, dict) else str(document)


def document_text(document: Json) -> str | None:
    return document.get("text") if isinstance(document, dict) else str(document)


def document_line(document: Json) -> str:
    return ": ".join(document.values()) if isinstance(document, dict) else as_text(document)
