"""Bedrock streams binary frames. Within evalgate they are server-sent events, like any other stream."""

import base64
import json
import struct
import zlib

from evalgate.providers.faults import fault_of
from evalgate.util.errors import Unavailable
from evalgate.util.files.server_events import event_text, parse_events
from evalgate.util.values import to_json

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_STATUSES = {"throttlingException": 429, "validationException": 400}
_TEXT = 7  # The type of a header's value.


def as_events(provider: str, frames: bytes) -> str:
    """Converts binary frames to server-sent events. An error frame raises its fault."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer, events = EventStreamBuffer(), []
    buffer.add_data(frames)
    try:
        for frame in buffer:
            if (kind := frame.headers.get(":event-type")) is None:
                status = _STATUSES.get(frame.headers.get(":exception-type"), 500)
                raise fault_of(provider, status, frame.payload.decode(errors="replace"), {})
            said = json.loads(frame.payload)
            data = base64.b64decode(said["bytes"]).decode() if kind == "chunk" else to_json({kind: said})
            events.append(event_text(kind, data))
    except (ParserError, ValueError, LookupError):
        raise Unavailable(f"{provider} sent a malformed stream") from None
    return "".join(events)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack("!I", zlib.crc32(data))


def _frame(kind: str, payload: bytes) -> bytes:
    """Encodes one frame, which botocore can only decode."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b""
    for name, value in named.items():
        headers += struct.pack("!B", len(name)) + name.encode()
        headers += struct.pack("!BH", _TEXT, len(value)) + value.encode()
    prelude = _with_checksum(struct.pack("!II", 16 + len(headers) + len(payload), len(headers)))
    return _with_checksum(prelude + headers + payload)


def as_frames(events: str) -> bytes:
    frames = []
    for kind, data in parse_events(events):
        is_chunk = kind == "chunk"
        said = {"bytes": base64.b64encode(data.encode()).decode()} if is_chunk else json.loads(data)[kind]
        frames.append(_frame(kind, to_json(said).encode()))
    return b"".join(frames)
