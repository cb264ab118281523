"""Server-sent events."""

EVENT_STREAM = "text/event-stream"
END_MARK = "[DONE]"


def parse_events(text: str) -> list[tuple[str, str]]:
    """The name and data of each event in a stream."""
    import httpx2

    # The standard drops a last event that lacks its blank line, which would shorten the answer.
    content, headers = f"{text}\n\n".encode(errors="replace"), {"content-type": EVENT_STREAM}
    response = httpx2.Response(200, headers=headers, content=content, request=httpx2.Request("GET", "/"))
    return [(event.event, event.data) for event in httpx2.EventSource(response, max_event_size=None)]


def event_text(name: str, data: str) -> str:
    lines = [f"data: {line}\n" for line in data.split("\n")]
    return "".join([f"event: {name}\n" * (name != "message"), *lines, "\n"])
