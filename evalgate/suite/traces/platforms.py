"""Turns the rows that Langfuse, LangSmith and Braintrust export into spans."""

from collections.abc import Iterator

from evalgate.util.values import Json, as_text, first_of, parsed

# A key that only their rows have, or in Langfuse's case the trace that holds them.
OWN_KEYS = ("observations", "parentObservationId", "run_type", "root_span_id")
_END_OF_TIME = 2**63


def _decoded(value: Json) -> Json:
    """Langfuse writes a text as JSON, at times twice over."""
    for _ in range(2):
        value = parsed(f"[{value}]")[0] if isinstance(value, str) and _is_quoted(value) else value
    return value


def _is_quoted(text: str) -> bool:
    found = parsed(f"[{text}]") if text.startswith('"') else None
    return isinstance(found, list) and len(found) == 1


def _span(row: Json, trace: Json, parent: Json, kind: Json, error: Json, **others: Json) -> Json:
    attributes = {
        "langfuse.observation.type": as_text(kind) or "span",
        "langfuse.observation.input": _decoded(first_of(row, "input", "inputs")),
        "langfuse.observation.output": _decoded(first_of(row, "output", "outputs")),
    }
    span = {key: row.get(key) for key in ("name", "startTime", "endTime", "start_time", "end_time")}
    span |= {"status": {"code": 2, "message": as_text(error)}} if error else {}
    own = first_of(row, "span_id", "id")
    return span | {"span_id": own, "trace_id": trace, "parent_id": parent, "attributes": attributes} | others


def as_spans(row: Json) -> Iterator[Json]:
    """Any other value stays as it is."""
    if not isinstance(row, dict) or row.keys().isdisjoint(OWN_KEYS):
        yield row
    elif "observations" in row:
        trace = row.get("trace") or row
        if trace.get("input") is not None:  # It frames all of its observations.
            own = {"span_id": "trace", "start_time": 0, "end_time": _END_OF_TIME}
            yield _span(trace, trace.get("id"), None, "span", None, **own)
        for each in row["observations"] or ():
            yield from as_spans({"parentObservationId": None} | each) if isinstance(each, dict) else ()
    elif "run_type" in row:
        yield _span(
            row, first_of(row, "trace_id", "id"), row.get("parent_run_id"), row["run_type"], row.get("error")
        )
    elif "root_span_id" in row:
        about, times = row.get("span_attributes") or {}, row.get("metrics") or {}
        own = {"name": about.get("name"), "start_time": times.get("start"), "end_time": times.get("end")}
        parent = next(iter(row.get("span_parents") or ()), None)
        yield _span(row, row["root_span_id"], parent, about.get("type"), row.get("error"), **own)
    else:
        error = row.get("level") == "ERROR" and (row.get("statusMessage") or "error")
        yield _span(row, row.get("traceId"), row["parentObservationId"], row.get("type"), error)
