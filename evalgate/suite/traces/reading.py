"""Streams the spans out of files, and groups them by trace on disk, since they may come in any order."""

import codecs
import contextlib
import functools
import gzip
import itertools
import json
import pickle
import re
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import ijson

from evalgate.suite.traces.bounded import BoundedJson, OverLimit
from evalgate.suite.traces.platforms import OWN_KEYS, as_spans
from evalgate.suite.traces.span import ID_KEYS, TRACE_ID_KEYS, Span, plain_id, read_span, trace_id
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown
from evalgate.util.phrases import count
from evalgate.util.progress import Watcher
from evalgate.util.redaction import whole_unicode
from evalgate.util.values import Json, as_items, first_of

SECONDS_BETWEEN_NEWS = 3
LONGEST_LINE = 2 * limits.MB  # A longer one is streamed.
MAX_IDLE_LINES = 100_000  # In a row, without a span.
_SPAN_LISTS = ("spans", "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_HOLDERS = (*_SPAN_LISTS, "resourceSpans", "resource_spans", "batches", "trace", "traces", "result", "data")
_TRACE_ID = re.compile(rb'"trace_?[iI][dD]"\s*:\s*"([^"]+)"')
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError, ArithmeticError)


@dataclass(frozen=True)
class RawTrace:
    id: str
    place: str
    spans: list[Span]
    damage: str | None


def _copy(blocks: Iterable[bytes], file: IO[bytes]) -> None:
    for block in blocks:
        if file.write(block) and file.tell() > limits.FILE_BYTES:
            raise OverLimit(f"it is over the limit of {limits.megabytes(limits.FILE_BYTES)}")


def _rest_of_line(file: IO[bytes], start: bytes) -> Iterator[bytes]:
    yield start
    while start and not start.endswith(b"\n"):
        yield (start := file.readline(LONGEST_LINE))


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Opens a plain or gzipped file as UTF-8 bytes, without a byte order mark."""
    with cast(IO[bytes], (gzip.open if path.suffix == ".gz" else open)(path, "rb")) as file:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        if encoding == "utf-8":
            yield file
            return
        with tempfile.TemporaryFile() as recoded:
            _copy(
                iter(functools.partial(codecs.EncodedFile(file, "utf-8", encoding).read, limits.MB), b""),
                recoded,
            )
            recoded.seek(0)
            yield recoded


def _has_one_a_line(path: Path) -> bool:
    with _opened(path) as file:
        lines = [file.readline(LONGEST_LINE) for _ in range(4)]
    lines = [*itertools.takewhile(lambda line: len(line) < LONGEST_LINE, lines)]
    objects = sum(bool(re.match(rb'\[?\{\s*"', line)) for line in lines)
    return objects > 1 and not any(line.rstrip().endswith(b"},") for line in lines)


def _spans_in(value: Json) -> Iterator[Json]:
    for item in as_items(value):
        inner = first_of(item, *_HOLDERS) if first_of(item, *ID_KEYS, *OWN_KEYS) is None else None
        yield from _spans_in(inner) if inner is not None else [item] if item != {} else []


def _path_to_spans(file: IO[bytes]) -> str | None:
    """The ijson prefix under which the file has its spans."""
    for prefix, event, value in ijson.parse(BoundedJson(file), multiple_values=True):
        is_listed = event == "start_map" and re.search(r"(^|\.)spans\.item$", prefix)
        is_span_key = event == "map_key" and value in (*ID_KEYS, *OWN_KEYS, "context")
        if is_listed or (is_span_key and prefix in ("", "item", "data.item")):
            return str(prefix)
    return None


class TraceStore:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._told_at = watcher, time.monotonic()
        self._table = sqlite3.connect("")  # A temporary file.
        self._table.execute("create table spans (trace text, place text, span blob, damage text)")
        self._table.execute("create index by_trace on spans (trace)")  # Sorting the spans would copy them.
        self._total = 0

    def _insert(self, trace: str, place: str, span: Span | None = None, damage: str | None = None) -> None:
        row = whole_unicode(trace or place), place, span and pickle.dumps(span), damage
        self._table.execute("insert into spans values (?, ?, ?, ?)", row)

    def _add(self, given: Json, place: str) -> None:
        try:
            spans = [*map(read_span, as_spans(given))]
        except DAMAGE:
            trace = trace_id(given) if first_of(given, *TRACE_ID_KEYS) else ""
            self._insert(trace, place, damage="a span cannot be read")
        else:
            for span in spans:
                self._insert(span.trace, place, span)
        self._total += 1
        if time.monotonic() - self._told_at > SECONDS_BETWEEN_NEWS:
            self._told_at = time.monotonic()
            self._watcher.say(f"Reading: {self._total:,} spans so far")

    def _stream(self, file: IO[bytes], name: str) -> None:
        if (prefix := _path_to_spans(file)) is not None:
            file.seek(0)
            spans = ijson.items(bounded := BoundedJson(file), prefix, multiple_values=True, use_float=True)
            for number, span in enumerate(spans, 1):
                bounded.got_span()
                self._add(span, f"{name}, span {number}")

    def _read_line(self, line: bytes, place: str) -> None:
        try:
            spans = [*_spans_in(json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError):
            # What other lines hold of these traces is not whole.
            traces = {plain_id(each.decode(errors="replace")) for each in _TRACE_ID.findall(line)}
            for trace in traces or {""}:
                self._insert(trace, place, damage="the line is not valid JSON")
        else:
            for span in spans:
                self._add(span, place)

    def _read_lines(self, file: IO[bytes], name: str) -> None:
        idle = 0
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
            before = self._total
            if len(line) < LONGEST_LINE:
                self._read_line(line, f"{name}:{number}")
            else:
                with tempfile.TemporaryFile() as whole:
                    _copy(_rest_of_line(file, line), whole)
                    whole.seek(0)
                    self._stream(whole, f"{name}:{number}")
            if (idle := idle + 1 + len(line) // 1000 if self._total == before else 0) > MAX_IDLE_LINES:
                raise OverLimit("too much of it holds no span")

    def read(self, path: Path) -> None:
        name, before = shown(path), self._total
        try:
            read = self._read_lines if _has_one_a_line(path) else self._stream
            with _opened(path) as file:
                read(file, name)
        except OverLimit as error:
            raise EvalgateError(
                f"{name}: after {count(self._total - before, 'span')}, {error}. Export less at a time."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            why = getattr(error, "strerror", None) or error
            raise EvalgateError(f"{name} cannot be read: {why}. Check the file.") from None
        except (ijson.JSONError, UnicodeError) as error:
            said = re.split(r"\\n|\n", str(error).removeprefix("b'"))[0].rstrip(".")
            raise EvalgateError(
                f"{name}: after {count(self._total - before, 'span')}, this is not valid JSON in UTF-8 "
                f"({said}). Export it again."
            ) from None
        if self._total == before:
            raise EvalgateError(
                f"{name} holds no spans. Give an export in OTLP JSON, of Jaeger, Tempo or Langfuse, "
                "or a list of spans."
            )

    def traces(self) -> Iterator[RawTrace]:
        """Yields the traces sorted by id, so that the order of the spans does not matter."""
        rows = self._table.execute("select * from spans order by trace, rowid")
        for trace, group in itertools.groupby(rows, lambda row: row[0]):
            own, size = list[Json](), 0
            for row in itertools.islice(group, limits.TRACE_SPANS + 1):
                size += len(row[2] or b"")
                own += [row] if size <= limits.TRACE_BYTES or not own else []
            _, place, _, damage = next((row for row in own if row[3]), own[0])
            if len(own) > limits.TRACE_SPANS:
                damage = f"it has more than the limit of {limits.TRACE_SPANS:,} spans"
            if size > limits.TRACE_BYTES:
                damage = f"it is over the limit of {limits.megabytes(limits.TRACE_BYTES)}"
            yield RawTrace(trace, place, [] if damage else [pickle.loads(row[2]) for row in own], damage)

    def close(self) -> None:
        self._table.close()
