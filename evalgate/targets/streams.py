"""A reply that comes as events: server-sent ones, or lines of JSON."""

import json
import re
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.process.failures import Failure, classify
from evalgate.process.fields import Fields, as_answer
from evalgate.util.errors import CaseError, EvalgateError
from evalgate.util.files.server_events import END_MARK, EVENT_STREAM, parse_events
from evalgate.util.phrases import clip
from evalgate.util.redaction import whole_unicode
from evalgate.util.sections import Strict, Text
from evalgate.util.values import Json, as_items, as_text, first_of

# A tool's own failure is not one.
_ERROR = re.compile(r"(?i)(.*(run|response|stream)[._-])?(error|failed|abort)")
_CAPPED = re.compile(r'"(finish_?|stop_|done_)reason": ?"(length|max_tokens)"', re.IGNORECASE)
_JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "stream+json")


def is_stream(content_type: str) -> bool:
    return content_type == EVENT_STREAM or content_type.endswith(_JSON_LINES)


@dataclass(frozen=True)
class Event:
    names: set[str | None]  # One without a name of its own goes by the `event` or `type` in its JSON.
    text: str
    value: Json  # None if the text is no JSON.

    @classmethod
    def of(cls, text: str, name: str | None = None) -> "Event":
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = None
        own = value.get("event") or value.get("type") if isinstance(value, dict) else None
        return cls({name, as_text(own)} if name in (None, "message") else {name}, text, value)

    @property
    def is_reasoning(self) -> bool:
        kinds = [*self.names, first_of(first_of(self.value, "delta"), "type")]
        return bool(re.search("reasoning|thinking", as_text(kinds)))

    @property
    def is_error(self) -> bool:
        names = (*self.names, first_of(self.value, "type"))
        return bool(first_of(self.value, "error")) or any(_ERROR.fullmatch(as_text(name)) for name in names)


def _broke_off() -> Exception:
    return classify(Failure("the stream broke off in the middle of an event", unreachable=True))


def read_events(text: str, content_type: str, *, is_complete: bool) -> list[Event]:
    """Splits a reply into events. `is_complete` says whether HTTP has shown that nothing is missing."""
    text = text.removeprefix("\ufeff")
    if content_type != EVENT_STREAM:
        events = [Event.of(line) for line in text.split("\n") if line.strip() not in ("", END_MARK)]
        if broken := next((event for event in events if event.value is None), None):
            if broken is events[-1] and not is_complete:
                raise _broke_off()
            raise CaseError(f"a line of the stream is no JSON: {clip(broken.text, 200)}")
        return events
    is_closed = text.replace("\r\n", "\n").endswith(("\n\n", "\r\r")) or text.rstrip().endswith(END_MARK)
    if not (is_complete or is_closed):
        raise _broke_off()
    events = [Event.of(data, name) for name, data in parse_events(text) if data != END_MARK]
    if not is_closed and events and events[-1].value is None and events[-1].text.startswith(("{", '"')):
        raise _broke_off()
    return events


class Stream(Strict):
    event: Text | None = Field(None, description="Only events of this name hold the output.")
    take: Literal["join", "last"] = Field(
        "join", description="`last` is for events that each hold all so far."
    )

    def _taken(self, pieces: list[Json]) -> Json:
        if self.take == "last" or (len(pieces) == 1 and not isinstance(pieces[0], str)):
            return pieces[-1]
        if all(isinstance(piece, list) for piece in pieces):
            return [item for piece in pieces for item in piece]
        return whole_unicode("".join(map(as_text, pieces)))

    def _holds_output(self, event: Event) -> bool:
        return self.event in event.names if self.event else not event.is_reasoning

    def _output(self, events: list[Event], fields: Fields) -> Json:
        own = [event for event in events if event.text and self._holds_output(event)]
        if not own:
            raise CaseError(f"the stream has no event {self.event or 'with data'}")
        if fields.output:
            pieces = [parts["output"] for event in own if "output" in (parts := fields.pick(event.value))]
            if not pieces:
                raise CaseError(f"no event has anything at '{fields.output}': {clip(own[0].text, 300)}")
            return self._taken(pieces)
        if structured := [event for event in own if isinstance(event.value, dict) and event.value]:
            raise EvalgateError(
                f"The target streams JSON events, such as {clip(structured[0].text, 200)}. "
                "Give the path of the text in each as `target.http.output`."
            )
        are_strings = all(isinstance(event.value, str) for event in own)
        return self._taken([event.value if are_strings else event.text for event in own])

    def answer(self, events: list[Event], fields: Fields) -> Answer:
        if error := next((event for event in events if event.is_error), None):
            raise classify(Failure.reported(f"the stream sent an error: {clip(error.text, 500)}"))
        found = [fields.pick(event.value) for event in events]
        parts = {"output": self._output(events, fields)}
        for name in fields.paths.keys() - parts.keys():
            if pieces := [each[name] for each in found if name in each]:
                is_whole_in_each = name == "usage" or self.take == "last"
                items = [item for piece in pieces for item in as_items(piece)]
                parts[name] = pieces[-1] if is_whole_in_each else items
        answer = as_answer(parts)
        if any(_CAPPED.search(event.text) for event in events):
            answer.trace = replace(answer.trace, cut_off=True)
        return answer
