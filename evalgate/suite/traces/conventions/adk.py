"""Google's Agent Development Kit."""

from evalgate.suite.traces.operation import Operation
from evalgate.suite.traces.span import Span
from evalgate.util.values import first_of

SWITCH = "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true"


def operation(span: Span) -> Operation | None:
    arguments, request, response = (
        span.get(f"gcp.vertex.agent.{name}") for name in ("tool_call_args", "llm_request", "llm_response")
    )
    if arguments is not None:
        return Operation(
            "tool", arguments, None, span.get("gen_ai.tool.name") or "", span.get("gen_ai.tool.call.id")
        )
    return (
        None
        if request is None
        else Operation("model", first_of(request, "contents"), first_of(response, "content"))
    )
