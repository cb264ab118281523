"""Parks large values in a nameless temporary file, so that memory does not grow with the outputs."""

import functools
import json
import os
import tempfile
import threading
from dataclasses import dataclass
from typing import IO, Any

from evalgate.core.values import Json, to_json

LARGEST_IN_MEMORY = 2048

_appending = threading.Lock()


@functools.cache
def _file() -> IO[bytes]:
    return tempfile.TemporaryFile()


@dataclass(frozen=True, slots=True)
class Parked:
    offset: int
    length: int
    is_text: bool

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process has another file, so the value itself travels.
        return park, (fetch(self),)


def park(value: Json) -> Json:
    """The value if it is small, else a stand-in that `fetch` resolves."""
    if value is None:
        return None
    is_text = isinstance(value, str)
    text = value if is_text else to_json(value)
    if len(text) <= LARGEST_IN_MEMORY:
        return value
    data = text.encode(errors="surrogatepass")
    with _appending:
        offset = _file().tell()
        _file().write(data)
        _file().flush()
    return Parked(offset, len(data), is_text)


def fetch(value: Json) -> Json:
    if not isinstance(value, Parked):
        return value
    text = os.pread(_file().fileno(), value.length, value.offset).decode(errors="surrogatepass")
    return text if value.is_text else json.loads(text)
