"""OpenTelemetry's GenAI conventions."""

import re
from dataclasses import replace

from evalgate.suite.traces.operation import Operation, OperationKind
from evalgate.suite.traces.span import Span
from evalgate.util.values import Json, parsed

SWITCH = (
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
)
_KINDS: dict[str, OperationKind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "chain",
    "retrieval": "retrieval",
}


def _in_older_events(span: Span) -> tuple[list[Json], list[Json]]:
    sent, replied = [], []
    for name, fields in span.events:
        said = {
            key: parsed(value) if key in ("message", "tool_calls") else value for key, value in fields.items()
        }
        if name == "gen_ai.choice":
            message = said.get("message", said)
            replied.append(
                {"role": "assistant"} | (message if isinstance(message, dict) else {"content": message})
            )
        elif role := re.fullmatch(r"gen_ai\.(\w+)\.message", name):
            sent.append({"role": role[1]} | said)
    return sent, replied


def operation(span: Span) -> Operation | None:
    details = (fields for name, fields in span.events if name.endswith("operation.details"))
    span = replace(span, attributes=next(details, {}) | span.attributes)
    kind = _KINDS.get(
        span.get("gen_ai.operation.name") or ("chat" if span.get("gen_ai.request.model") else "")
    )
    if kind == "tool":
        name, call = (span.attributes.get(f"gen_ai.tool.{key}") for key in ("name", "call.id"))
        return Operation(kind, span.get("gen_ai.tool.call.arguments"), None, name or "", call)
    if kind == "retrieval":
        return Operation(kind, span.get("gen_ai.retrieval.query.text"))
    sent, replied = _in_older_events(span)
    gave = span.get("gen_ai.output.messages", "final_result") or replied or None
    return kind and Operation(kind, span.get("gen_ai.input.messages") or sent or None, gave)
