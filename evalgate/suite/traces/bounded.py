"""A stream of JSON that is refused before a parser spends much on it. A small gzip file can hold a lot."""

import itertools
from typing import IO

from evalgate.util import limits

_STEPS = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_OTHER_BYTES = bytes(set(range(256)) - {*b'[]{},"'})
_BLOCK = 64 * 1024


class OverLimit(Exception):
    """The message says what is too large."""


class BoundedJson:
    """Its reader calls `got_span` for each span, since the limits are on what lies between two."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._depth, self._is_in_text, self._escape = file, 0, False, b""
        self.got_span()

    def got_span(self) -> None:
        self._bytes = self._values = 0

    def read(self, size: int) -> bytes:
        # The parser starts a long text anew with each block, so those grow with it.
        data = self._file.read(size and max(_BLOCK, self._bytes // 4 if self._is_in_text else 0))
        unescaped = (self._escape + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" * unescaped.endswith(b"\\")
        pieces = unescaped.translate(None, _OTHER_BYTES).split(b'"')
        signs = b"".join(pieces[self._is_in_text :: 2])
        self._is_in_text ^= len(pieces) % 2 == 0
        depths = [
            *itertools.accumulate(map(_STEPS.__getitem__, signs.replace(b",", b"")), initial=self._depth)
        ]
        self._depth = depths[-1]
        self._bytes += len(data)
        self._values += len(signs)
        if max(depths) > limits.NESTING:
            raise OverLimit(f"it is nested more than {limits.NESTING} levels deep")
        if self._bytes > limits.SPAN_BYTES or self._values > limits.SPAN_VALUES:
            raise OverLimit(
                f"a span is over the limit of {limits.megabytes(limits.SPAN_BYTES)} "
                f"or {limits.SPAN_VALUES:,} values"
            )
        return data
