"""What a target said to its model, and what it heard."""

from evalgate.core.values import Json
from evalgate.llm.providers import Request
from evalgate.llm.replies import Reply


def exchange(request: Request, reply: Reply) -> dict[str, Json]:
    answer = {"text": reply.text, "tool_calls": reply.tool_calls}
    return {"provider": request.provider, "path": request.path, "request": request.body, "reply": answer}


def condensed(exchanges: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """Leaves out of each request what repeats the one before, since an agent resends its whole history."""
    result = []
    previous: dict[str, Json] = {}
    for entry in filter(None, exchanges):  # A call that failed has left its place empty.
        whole = entry["request"] or {}
        request: dict[str, Json] = {}
        repeated: dict[str, Json] = {}
        for key, value in whole.items():
            earlier = previous.get(key)
            if key in ("tools", "system", "instructions") and value == earlier:
                repeated[key] = "all"
            elif (
                key in ("messages", "input")
                and isinstance(earlier, list)
                and isinstance(value, list)
                and value[: len(earlier)] == earlier
            ):
                request[key], repeated[key] = value[len(earlier) :], len(earlier)
            else:
                request[key] = value
        result.append({**entry, "request": request, **({"repeated": repeated} if repeated else {})})
        previous = whole
    return result
