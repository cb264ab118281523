"""Langfuse and MLflow, which both keep a call's arguments and result as they were."""

from evalgate.suite.traces.operation import Operation, OperationKind
from evalgate.suite.traces.span import Span
from evalgate.util.values import as_text

SWITCH = "the capture of inputs and outputs in your Langfuse or MLflow set-up"
_KINDS: dict[str, OperationKind] = {
    **dict.fromkeys(("generation", "llm", "chat_model"), "model"),
    "tool": "tool",
    "agent": "agent",
    "retriever": "retrieval",
}


def operation(span: Span) -> Operation | None:
    if not (kind := as_text(span.get("langfuse.observation.type", "mlflow.spanType")).strip('"').lower()):
        return None
    given, gave = (
        span.get(f"langfuse.observation.{side}", f"mlflow.span{side.title()}s")
        for side in ("input", "output")
    )
    return Operation(_KINDS.get(kind, "chain"), given, gave, span.name)
