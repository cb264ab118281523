"""OpenInference."""

from dataclasses import replace

from evalgate.suite.traces.operation import Operation, OperationKind
from evalgate.suite.traces.span import Span
from evalgate.util.values import Json, as_text

SWITCH = "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false"
_KINDS: dict[str, OperationKind] = {
    "LLM": "model",
    "TOOL": "tool",
    "AGENT": "agent",
    "CHAIN": "chain",
    "RETRIEVER": "retrieval",
}


def _messages(span: Span, prefix: str) -> list[Json]:
    return [
        {
            "role": message.get("role", "assistant"),
            "content": message.get("content")
            or "".join(part["message_content"].get("text", "") for part in message.get("contents", ())),
            "tool_calls": [call["tool_call"] for call in message.get("tool_calls", ())],
        }
        for message in (each["message"] for each in span.listed(prefix))
    ]


def operation(span: Span) -> Operation | None:
    span = replace(
        span, attributes={name: value for name, value in span.attributes.items() if value != "__REDACTED__"}
    )
    kind = _KINDS.get(as_text(span.get("openinference.span.kind")).upper())
    if kind == "model":
        return Operation(
            kind,
            _messages(span, "llm.input_messages") or None,
            _messages(span, "llm.output_messages") or None,
        )
    return kind and Operation(
        kind, span.get("input.value"), span.get("output.value"), span.get("tool.name") or ""
    )
