"""Each finished trial, written down at once, so that `--resume` survives even `kill -9`."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import BinaryIO

from evalgate.config.file import CACHE_FOLDER
from evalgate.config.suite import Suite
from evalgate.core.errors import EvalgateError
from evalgate.core.report_format import dump_trial, load_trial
from evalgate.core.spool import Spool
from evalgate.core.trial import Trial
from evalgate.core.usage import Call
from evalgate.core.values import Json, digest, packed
from evalgate.files.text import make_ignored_folder
from evalgate.run.trial_runner import TrialId
from evalgate.targets.stored import OutputsTarget
from evalgate.usercode.source_digest import checkout_digest, file_digest

FORMAT = 2  # One of another format is refused like one of another suite.


def _dump(trial: Trial) -> dict[str, Json]:
    usage = trial.usage
    entry = dump_trial(trial) | {"seconds": usage.seconds, "warnings": trial.warnings}
    if usage.calls:
        entry["calls"] = [astuple(call) for call in usage.calls]
        entry["recordings"] = {key: line.get() for key, line in usage.recordings.items()}
    if trial.transcript:
        entry["transcript"] = trial.transcript.get()
    return entry


def _load(entry: dict[str, Json], spool: Spool) -> Trial:
    trial = load_trial(entry, spool)
    trial.warnings, trial.usage.seconds = tuple(entry["warnings"]), entry["seconds"]
    # They were paid for by the earlier run.
    calls = (Call(*call) for call in entry.get("calls", ()))
    trial.usage.calls = [replace(call, source="cache") if call.source == "live" else call for call in calls]
    trial.usage.recordings = {key: spool.park(line) for key, line in entry.get("recordings", {}).items()}
    trial.transcript = spool.park(entry["transcript"]) if "transcript" in entry else None
    return trial


class Checkpoint:
    def __init__(self, suite: Suite, out: Path) -> None:
        self._path = suite.root / CACHE_FOLDER / f"checkpoint-{digest(str(out.resolve()))}.jsonl"
        target = suite.target
        outputs = file_digest(suite.root / target.outputs) if isinstance(target, OutputsTarget) else None
        self._head = {
            "suite": digest(FORMAT, suite.digest, outputs),
            "code": checkout_digest(suite.root, out),
        }
        self._file: BinaryIO | None = None

    def read(self, spool: Spool) -> Iterator[tuple[TrialId, Trial]]:
        """The trials that an earlier run finished."""
        if not self._path.is_file():
            return
        with self._path.open("rb") as lines:
            head = None
            for line in lines:
                try:
                    entry = json.loads(line)
                except ValueError:
                    continue  # The line that was being written when the run died.
                if head is None:
                    head = entry
                    self._check_unchanged(head)
                    continue
                yield TrialId(*entry["trial"]), _load(entry, spool)

    def _check_unchanged(self, head: dict[str, str]) -> None:
        for part, what in (("suite", "the suite"), ("code", "the checked-out code")):
            if head.get(part) != self._head[part]:
                raise EvalgateError(
                    f"Cannot resume: {what} has changed since the interrupted run. Run it without --resume."
                )

    def open(self, *, append: bool) -> None:
        # Without a checkpoint a run cannot be resumed, which is no reason not to make it.
        with contextlib.suppress(OSError):
            make_ignored_folder(self._path.parent)
            self._file = self._path.open("ab" if append else "wb", buffering=0)
            self._file.write(b"\n" if append else packed(self._head).encode() + b"\n")

    def add(self, trial_id: TrialId, trial: Trial) -> None:
        if self._file is None or trial.fault == "skipped":
            return
        entry = _dump(trial) | {"trial": (trial_id.position, trial_id.trial)}
        try:
            self._file.write(packed(entry).encode() + b"\n")
        except OSError:
            self.discard()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def discard(self) -> None:
        self.close()
        with contextlib.suppress(OSError):
            os.unlink(self._path)
