"""Adds the cases of some traces to a file, and keeps people's edits to it."""

import contextlib
import heapq
import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.suite.traces.masking.masker import Masker
from evalgate.suite.traces.reading import DAMAGE, RawTrace, TraceStore
from evalgate.suite.traces.trace_case import PassedOver, case_in
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_reader import parse_json, too_deep
from evalgate.util.files.text import read_text, shown, write_whole
from evalgate.util.progress import Watcher
from evalgate.util.values import Json, as_items, as_text, digest, first_of, to_json

MAX_PLACES = 5
IMPORTED_BEFORE = "it was imported before"


@dataclass
class Tally:
    masker: Masker
    read: int = 0
    added: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)  # By the reason.
    places: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # Of the first few.

    def pass_over(self, why: str, place: str = "") -> None:
        self.passed_over[why] += 1
        self.places[why] += [place] if place and len(self.places[why]) < MAX_PLACES else []


def _request_id(row: dict[str, Json]) -> str:
    turns = as_items(first_of(row, "turns", "input"))
    return digest([" ".join(as_text(turn).split()) for turn in turns], length=12)


def _rows(traces: Iterable[RawTrace], tally: Tally, *, errors: bool) -> Iterator[dict[str, Json]]:
    seen = set()
    for trace in traces:
        tally.read += 1
        try:
            if trace.damage:
                raise PassedOver(trace.damage)
            if too_deep(row := case_in(trace.spans, errors=errors)):
                raise RecursionError
        except (PassedOver, *DAMAGE) as error:
            why = str(error) if isinstance(error, PassedOver) else "its attributes cannot be read"
            tally.pass_over(why, trace.place)
            continue
        row = tally.masker.masked(row)
        if (case_id := _request_id(row)) in seen:
            tally.pass_over("another has the same request")
            continue
        seen.add(case_id)
        yield {"id": case_id, **row, "metadata": {"trace_id": trace.id} | row.get("metadata", {})}


def _ledger_of(out: Path) -> Path:
    """The file that lists the imported ids, so that a case that people have deleted does not come back."""
    return out.with_name(f".{out.name}.imported")


def _known_in(text: str, out: Path) -> set[str]:
    """The ids of the cases, requests and traces that were imported before."""
    known = set(read_text(_ledger_of(out)).split()) if text.strip() and _ledger_of(out).exists() else set()
    for number, line in enumerate(text.split("\n"), 1):
        row = None if line.startswith("[") else parse_json(line, shown(out), number) if line.strip() else {}
        if not isinstance(row, dict):
            raise EvalgateError(
                f"{shown(out)}:{number}: each line should be one case. Import into another file."
            )
        trace_id = first_of(row.get("metadata"), "trace_id")
        known |= {as_text(row.get("id")), _request_id(row), as_text(trace_id)}
    return known - {""}


def import_traces(
    paths: Sequence[Path],
    out: Path,
    watcher: Watcher,
    *,
    errors: bool,
    sample: int | None,
    keep_personal: bool,
) -> Tally:
    tally, before = Tally(Masker(keep_personal=keep_personal)), read_text(out) if out.exists() else ""
    known, added = _known_in(before, out), list[str]()
    with (
        contextlib.closing(TraceStore(watcher)) as store,
        tempfile.TemporaryFile("w+", encoding="utf-8") as new,
    ):
        for path in paths:
            watcher.say(f"Reading {shown(path)}")
            store.read(path)
        rows: Iterable[dict[str, Json]] = _rows(store.traces(), tally, errors=errors)
        if sample:  # An id is a hash, so the lowest are a sample, and the same one each time.
            rows = heapq.nsmallest(sample, rows, key=lambda row: row["id"])
            tally.passed_over["it is not in the sample"] = tally.read - tally.passed_over.total() - len(rows)
        for row in rows:
            if known & {row["id"], row["metadata"]["trace_id"]}:
                tally.pass_over(IMPORTED_BEFORE)
            else:
                added.append(row["id"])
                new.write(to_json(row) + "\n")
        if added:
            new.seek(0)
            out.parent.mkdir(parents=True, exist_ok=True)
            if before != (read_text(out) if out.exists() else ""):
                raise EvalgateError(
                    f"{shown(out)} was edited meanwhile, so nothing was written. Import again."
                )
            write_whole(out.resolve(), itertools.chain([before, "\n" * (before[-1:] not in "\n")], new))
            earlier = read_text(_ledger_of(out)) if before.strip() and _ledger_of(out).exists() else ""
            write_whole(_ledger_of(out), [earlier, *(f"{case_id}\n" for case_id in added)])
    tally.added = len(added)
    return tally
