"""Reads what a span says of the app's work, in each tracing convention."""

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from evalgate.suite.traces.span import Span
from evalgate.util.values import Json, as_text, first_of, parsed

Kind = Literal["model", "tool", "agent", "chain", "retrieval"]

_OPENINFERENCE_KINDS: dict[str, Kind] = {
    "LLM": "model",
    "TOOL": "tool",
    "AGENT": "agent",
    "CHAIN": "chain",
    "RETRIEVER": "retrieval",
}
_LLMETRY_KINDS: dict[str, Kind] = {"tool": "tool", "agent": "agent", "workflow": "chain", "task": "chain"}
_PLATFORM_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("generation", "llm", "chat_model"), "model"),
    "tool": "tool",
    "agent": "agent",
    "retriever": "retrieval",
}
_GENAI_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "invoke_workflow": "chain",
    "retrieval": "retrieval",
}


@dataclass(frozen=True)
class Operation:
    kind: Kind
    given: Json = None  # For a model its messages, and for a tool its arguments.
    gave: Json = None
    tool: str = ""
    call_id: str | None = None


def _spoken(parts: list[Json]) -> str:
    """The text of a message's parts, without the model's reasoning."""
    return "".join(
        part.get("text", "") for part in parts if not re.search("reason|think|thought", part.get("type", ""))
    )


def _openinference_messages(span: Span, prefix: str) -> list[Json] | None:
    return [
        {
            "role": message.get("role", "assistant"),
            "content": message.get("content")
            or _spoken([part["message_content"] for part in message.get("contents", ())]),
            "tool_calls": [call["tool_call"] for call in message.get("tool_calls", ())],
        }
        for message in (each["message"] for each in span.listed(prefix))
    ] or None


def _openinference(span: Span) -> Operation | None:
    visible = {name: value for name, value in span.attributes.items() if value != "__REDACTED__"}
    span = replace(span, attributes=visible)
    if not (kind := _OPENINFERENCE_KINDS.get(as_text(span.get("openinference.span.kind")).upper())):
        return None
    if kind == "model":
        sent = _openinference_messages(span, "llm.input_messages")
        return Operation(kind, sent, _openinference_messages(span, "llm.output_messages"))
    return Operation(kind, span.get("input.value"), span.get("output.value"), span.get("tool.name") or "")


def _vercel(span: Span) -> Operation | None:
    """Reads Vercel's AI SDK, up to version 6. Later ones follow the GenAI conventions."""
    operation = as_text(span.get("ai.operationId"))
    if operation == "ai.toolCall":
        tool, call_id = span.get("ai.toolCall.name"), span.get("ai.toolCall.id")
        return Operation("tool", span.get("ai.toolCall.args"), None, tool, call_id)
    if not operation.startswith(("ai.generate", "ai.stream")):
        return None
    text = first_of(span.attributes, "ai.response.object", "ai.response.text")
    reply = {"role": "assistant", "content": text, "tool_calls": span.get("ai.response.toolCalls")}
    gave = [reply] if text or reply["tool_calls"] else None
    if operation.endswith((".doGenerate", ".doStream")):
        return Operation("model", span.get("ai.prompt.messages"), gave)
    return Operation("agent", first_of(span.get("ai.prompt"), "messages", "prompt"), gave)


def _unwrapped(value: Json) -> Json:
    """A LangChain chain's input or output, without the tags and settings beside it."""
    return parsed(first_of(value, "inputs", "outputs", "output") or value)


def _openllmetry(span: Span) -> Operation | None:
    if span.get("llm.request.type") in ("chat", "completion") or span.listed("gen_ai.prompt"):
        sent = [{"role": "user", "content": ""} | each for each in span.listed("gen_ai.prompt")]
        replied = [{"role": "assistant", "content": ""} | each for each in span.listed("gen_ai.completion")]
        return Operation("model", sent or None, replied or None)
    given, gave = (_unwrapped(span.get(f"traceloop.entity.{side}")) for side in ("input", "output"))
    kind = _LLMETRY_KINDS.get(span.get("traceloop.span.kind"))
    return kind and Operation(kind, given, gave, span.get("gen_ai.tool.name", "traceloop.entity.name") or "")


def _google_adk(span: Span) -> Operation | None:
    if (arguments := span.get("gcp.vertex.agent.tool_call_args")) is not None:
        tool, call_id = span.get("gen_ai.tool.name") or "", span.get("gen_ai.tool.call.id")
        return Operation("tool", arguments, None, tool, call_id)
    if (request := span.get("gcp.vertex.agent.llm_request")) is None:
        return None
    response = span.get("gcp.vertex.agent.llm_response")
    return Operation("model", first_of(request, "contents"), first_of(response, "content"))


def _decoded(value: Json) -> Json:
    with contextlib.suppress(ValueError):
        return json.loads(value) if isinstance(value, str) and value.startswith('"') else value
    return value


def _platforms(span: Span) -> Operation | None:
    """Reads Langfuse and MLflow, which both keep a call's arguments and result as they were."""
    if not (kind := as_text(span.get("langfuse.observation.type", "mlflow.spanType")).strip('"').lower()):
        return None
    given = span.get("langfuse.observation.input", "mlflow.spanInputs")
    gave = span.get("langfuse.observation.output", "mlflow.spanOutputs")
    if as_text(span.get("mlflow.spanType")).startswith('"'):
        # In MLflow's own export every attribute is JSON, texts too.
        given, gave = map(_decoded, (given, gave))
    return Operation(_PLATFORM_KINDS.get(kind, "chain"), given, gave, span.name)


def _older_genai_events(span: Span) -> tuple[list[Json], list[Json]]:
    """The messages sent and received, where each is an event of the span."""
    sent, replied = [], []
    for name, fields in span.events:
        said = fields | {key: parsed(fields[key]) for key in ("message", "tool_calls") if key in fields}
        if name == "gen_ai.choice":
            message = said.get("message", said)
            reply = message if isinstance(message, dict) else {"content": message}
            replied.append({"role": "assistant"} | reply)
        elif role := re.fullmatch(r"gen_ai\.(\w+)\.message", name):
            sent.append({"role": role[1]} | said)
    return sent, replied


def _genai(span: Span) -> Operation | None:
    """Reads OpenTelemetry's GenAI conventions."""
    details = (fields for name, fields in span.events if name.endswith("operation.details"))
    span = replace(span, attributes=next(details, {}) | span.attributes)
    default = "chat" if span.get("gen_ai.request.model") else ""
    kind = _GENAI_KINDS.get(span.get("gen_ai.operation.name") or default)
    if kind == "tool":
        name, call = (span.attributes.get(f"gen_ai.tool.{key}") for key in ("name", "call.id"))
        return Operation(kind, span.get("gen_ai.tool.call.arguments"), None, name or "", call)
    if kind == "retrieval":
        return Operation(kind, span.get("gen_ai.retrieval.query.text"))
    sent, replied = _older_genai_events(span)
    gave = span.get("gen_ai.output.messages", "final_result") or replied or None
    return kind and Operation(kind, span.get("gen_ai.input.messages") or sent or None, gave)


# Each convention's reader, and the switch that makes its spans carry content.
CONVENTIONS: dict[Callable[[Span], Operation | None], str] = {
    _openinference: "OPENINFERENCE_HIDE_INPUTS=false and OPENINFERENCE_HIDE_OUTPUTS=false",
    _vercel: "`recordInputs` and `recordOutputs` under `experimental_telemetry`",
    _openllmetry: "TRACELOOP_TRACE_CONTENT=true",
    _google_adk: "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    _platforms: "the capture of inputs and outputs in your Langfuse or MLflow set-up",
    _genai: "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY",
}
