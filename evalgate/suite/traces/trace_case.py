"""Finds the user's request, the final answer and the tools in the spans of one trace."""

import contextlib
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalgate.providers.dialects.messages import Message, looks_like_messages, read_messages
from evalgate.suite.cases.from_rows import only_value
from evalgate.suite.traces.conventions import CONVENTIONS, Kind, Operation
from evalgate.suite.traces.span import Span
from evalgate.util import limits
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact_error
from evalgate.util.values import Json, as_text, digest, first_of, is_blank, to_json

_REQUEST_KEYS = (
    "input",
    "question",
    "query",
    "task",
    "prompt",
    "message",
    "user_input",
    "user_prompt",
    "text",
)
_ANSWER_KEYS = ("answer", "output", "result", "response", "text", "content")
_ANSWER_TOOL = re.compile(r"final_result.*|json")  # A structured answer may be given as a call.
_NO_TEXT = re.compile(r'(?<!\\)"type": "(blob|uri|file|(input_)?image(_url)?|document)"')
_OPENS_AS_JSON = re.compile(r'\s*\[?\s*\{\s*"')
MAX_WORDS = 3  # An argument that is longer would be worded anew in each run.


class PassedOver(Exception):
    """The trace gives no case. The message says why."""


@dataclass
class _Work:
    span: Span
    operation: Operation
    switch: str
    agent: str | None = None  # The span of the nearest one above it.

    @property
    def kind(self) -> Kind:
        return self.operation.kind


def _content_of(operation: Operation) -> int:
    return (operation.given is not None) + (operation.gave is not None)


def _work_in(span: Span) -> _Work | None:
    """Reads the span by the convention that finds most content, since it may follow two."""
    found = [_Work(span, op, switch) for read, switch in CONVENTIONS.items() if (op := read(span))]
    return max(found, key=lambda each: _content_of(each.operation), default=None)


def _own_work(spans: Sequence[Span]) -> list[_Work]:
    """The app's steps in order, without those within a tool, such as a sub-agent's."""
    by_id = {span.id: span for span in spans}
    children: dict[str | None, list[Span]] = defaultdict(list)
    for span in by_id.values():
        children[span.parent if span.parent in by_id else None].append(span)
    waiting: list[tuple[Span, str | None]] = [(span, None) for span in children[None]]
    found: list[_Work] = []
    for span, agent in waiting:  # Parents come before their children.
        if work := _work_in(span):
            agent = span.id if work.kind == "agent" else agent
            found.append(replace(work, agent=agent))
        if not (work and work.kind == "tool"):
            waiting += [(child, agent) for child in children[span.id]]
    depth = {span.id: at for at, (span, _) in enumerate(waiting)}
    own, running = [], list[_Work]()
    for work in sorted(found, key=lambda each: (each.span.start, -each.span.end, depth[each.span.id])):
        running = [tool for tool in running if tool.span.end > work.span.start]
        # Some frameworks put a sub-agent beside the tool that runs it.
        if not any(tool.agent != work.agent and work.span.end <= tool.span.end for tool in running):
            own.append(work)
            running += [work] if work.kind == "tool" else []
    return own


def _messages(value: Json) -> list[Message]:
    with contextlib.suppress(ValueError):
        return [*read_messages(value)] if looks_like_messages(value) else []
    return []


def _arguments(value: Json) -> Json:
    """Unwraps the `args` and `kwargs` of a traced function call."""
    if isinstance(value, dict) and {"args", "kwargs"} <= value.keys():
        return value["kwargs"] or only_value(dict(enumerate(value["args"])) or None)
    return value


def _texts_among(value: Json) -> list[str]:
    """The arguments of a traced call that may be the user's request, the likeliest first."""
    if not (isinstance(value, dict) and {"args", "kwargs"} <= value.keys()):
        return []
    if isinstance(named := first_of(value["kwargs"], *_REQUEST_KEYS), str):
        return [named]
    texts = [
        each for each in (*value["args"], *value["kwargs"].values()) if isinstance(each, str) and each.strip()
    ]
    return [each for each in texts if " " in each.strip()] or texts  # An id or a setting is one word.


def _check_is_whole(value: Json) -> None:
    """JSON that has stayed text may have been cut by a limit on an attribute's length."""
    if isinstance(value, str) and _OPENS_AS_JSON.match(value):
        try:
            json.loads(value)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or (
                error.msg != "Extra data" and len(value) - error.pos < 40
            ):
                raise PassedOver(
                    "a length limit has cut its messages. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
                ) from None


def _picked(value: Json, keys: Sequence[str]) -> Json:
    value = _arguments(value)
    return first_of(value, *keys) or only_value(value) if isinstance(value, dict) else value


def _users_words(messages: Sequence[Message]) -> list[str]:
    """What the user said, as one text for each turn."""
    spoken = (each for each in messages if each.role in ("user", "assistant"))
    runs = itertools.groupby(spoken, lambda each: each.role)
    texts = ("\n\n".join(each.content for each in own) for role, own in runs if role == "user")
    return [text for text in texts if text.strip()]


def _is_one_exchange(work: Sequence[_Work], turns: list[str]) -> bool:
    """Whether request and answer belong together, unlike a guardrail's prompt or a generated title."""
    calls = [each.operation for each in work if each.kind == "model"]
    last = _users_words(_messages(calls[-1].given)) if calls else []
    is_framed = work[0].kind != "model" and work[0].operation.given is not None
    return is_framed or not last or turns[-1] in last


def _request(work: Sequence[_Work]) -> tuple[list[str], list[Message], bool]:
    """The user's turns, their dialogue, and whether that is sure. The outermost step has no template."""
    is_sure = True
    for operation in (each.operation for each in work if each.kind != "tool"):
        _check_is_whole(given := operation.given)
        if words := _users_words(dialogue := _messages(given) or _messages(_picked(given, ["messages"]))):
            return words, dialogue, is_sure
        if texts := _texts_among(given):
            return texts[:1], [], is_sure and len(texts) == 1
        if isinstance(text := _picked(given, _REQUEST_KEYS), str) and text.strip():
            return [text], [], is_sure
        is_sure &= not _arguments(given)  # What a step further in is given may hold a template.
    return [], [], False


def _answer_in(operation: Operation) -> Json:
    _check_is_whole(operation.gave)
    said = [each for each in _messages(operation.gave) if each.role == "assistant"][-1:]
    if not said:
        value = _picked(operation.gave, _ANSWER_KEYS) if operation.kind == "chain" else operation.gave
        return value if isinstance(value, str) or operation.kind == "agent" else None
    if not said[0].calls:
        return said[0].content
    answers = (call.get("arguments") for _, call in said[0].calls if _ANSWER_TOOL.fullmatch(call["name"]))
    return next(answers, None)


def _answer(work: Sequence[_Work]) -> Json:
    """The answer of the step that ended last, unless a model has only asked for a tool."""
    answering = (each for each in work if each.kind in ("model", "agent", "chain"))
    for each in sorted(answering, key=lambda each: -each.span.end):
        if not is_blank(answer := _answer_in(each.operation)):
            return answer
        if each.kind == "model" and (each.operation.gave or each.span.error):
            break
    return None


def _calls(work: Sequence[_Work]) -> list[Json]:
    """The tools that ran, or else those that a model asked for. Two spans may tell of one call."""
    made = [
        (span, op.call_id, {"name": op.tool or span.name, "arguments": _arguments(op.given)})
        for span, op in ((each.span, each.operation) for each in work)
        if op.kind == "tool" and not op.tool.startswith("(")  # ADK sums up parallel calls.
    ]
    asked = (
        (each.span, *call)
        for each in work
        if each.kind == "model"
        for message in _messages(each.operation.gave)
        for call in message.calls
    )
    calls, last = [], dict[str, tuple[Span, str | None]]()
    for span, call_id, call in made or asked:
        twin, twins_id = last.get(name := digest(call), (None, None))
        is_twin = twin and (
            call_id == twins_id if call_id and twins_id else twin is not span and span.start < twin.end
        )
        last[name] = span, call_id
        calls += [] if is_twin else [call]
    return calls


def _expected_call(call: Json) -> Json:
    given = call["arguments"] if isinstance(call.get("arguments"), dict) else {}
    short = {
        name: value
        for name, value in given.items()
        if not isinstance(value, dict | list) and len(as_text(value).split()) <= MAX_WORDS
    }
    return {"name": call["name"], "arguments": short} if short else {"name": call["name"]}


def case_in(spans: Sequence[Span], *, errors: bool) -> dict[str, Json]:
    """The trace as a row of a file of cases. That of a failed trace has no expected answer."""
    spans = sorted(spans, key=lambda span: (span.start, span.id))
    if not (work := _own_work(spans)):
        raise PassedOver("it has no call to a model")
    turns, dialogue, is_sure = _request(work)
    if not turns:
        switch = next((each for each in work if each.kind == "model"), work[0]).switch
        raise PassedOver(f"it has no content. Set {switch}")
    asked = next(each.operation.given for each in work if each.operation.given is not None)
    if _NO_TEXT.search(to_json(asked)):
        raise PassedOver("its request holds an image or a file")
    if len(turns) > limits.TURNS:
        raise PassedOver(f"it has more than the limit of {limits.TURNS} turns")
    row: dict[str, Json] = {"turns": turns} if turns[1:] else {"input": turns[0]}
    answer, ids = _answer(work), {span.id for span in spans}
    roots = [span for span in spans if span.parent not in ids]
    outermost = roots[:1] if work[0].kind == "model" else [work[0].span]
    telling = spans if answer is None else outermost
    if error := next((span.error for span in telling if span.error), None):
        if not errors:
            raise PassedOver("it failed. Take those with --errors")
        return row | {"tags": ["failed"], "metadata": {"error": clip(redact_error(error), 300)}}
    if errors or answer is None:
        raise PassedOver("it did not fail" if errors else "it has no final answer")
    row |= {} if is_sure and _is_one_exchange(work, turns) else {"tags": ["unsure"]}
    earlier = [call for message in dialogue if turns[1:] for _, call in message.calls]
    calls = [call for call in (*earlier, *_calls(work)) if not _ANSWER_TOOL.fullmatch(call["name"])]
    expected_calls = [*map(_expected_call, calls[: limits.EXPECTED_CALLS])]
    return row | {"expected": answer, "expected_calls": expected_calls}
