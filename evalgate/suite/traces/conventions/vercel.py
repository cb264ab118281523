"""Vercel's AI SDK, up to version 6. Later ones follow the GenAI conventions."""

from evalgate.suite.traces.operation import Operation
from evalgate.suite.traces.span import Span
from evalgate.util.values import as_text, first_of

SWITCH = "`recordInputs` and `recordOutputs` under `experimental_telemetry`"


def operation(span: Span) -> Operation | None:
    operation = as_text(span.get("ai.operationId"))
    if operation == "ai.toolCall":
        return Operation(
            "tool",
            span.get("ai.toolCall.args"),
            None,
            span.get("ai.toolCall.name"),
            span.get("ai.toolCall.id"),
        )
    if not operation.startswith(("ai.generate", "ai.stream")):
        return None
    text = first_of(span.attributes, "ai.response.object", "ai.response.text")
    reply = {"role": "assistant", "content": text, "tool_calls": span.get("ai.response.toolCalls")}
    gave = [reply] if text or reply["tool_calls"] else None
    if operation.endswith((".doGenerate", ".doStream")):
        return Operation("model", span.get("ai.prompt.messages"), gave)
    return Operation("agent", first_of(span.get("ai.prompt"), "messages", "prompt"), gave)
