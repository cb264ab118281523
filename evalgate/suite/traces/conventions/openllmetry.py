"""OpenLLMetry."""

from evalgate.suite.traces.operation import Operation, OperationKind
from evalgate.suite.traces.span import Span
from evalgate.util.values import Json, first_of, parsed

SWITCH = "TRACELOOP_TRACE_CONTENT=true"
_KINDS: dict[str, OperationKind] = {"tool": "tool", "agent": "agent", "workflow": "chain", "task": "chain"}


def _unwrapped(value: Json) -> Json:
    """That of a LangChain chain stands beside its tags and settings."""
    return parsed(first_of(value, "inputs", "outputs", "output") or value)


def operation(span: Span) -> Operation | None:
    if span.get("llm.request.type") in ("chat", "completion") or span.listed("gen_ai.prompt"):
        sent = [{"role": "user", "content": ""} | each for each in span.listed("gen_ai.prompt")]
        replied = [{"role": "assistant", "content": ""} | each for each in span.listed("gen_ai.completion")]
        return Operation("model", sent or None, replied or None)
    given, gave = (_unwrapped(span.get(f"traceloop.entity.{side}")) for side in ("input", "output"))
    kind = _KINDS.get(span.get("traceloop.span.kind"))
    return kind and Operation(kind, given, gave, span.get("gen_ai.tool.name", "traceloop.entity.name") or "")
