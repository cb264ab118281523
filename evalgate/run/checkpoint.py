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
from evalgate.core.spool import fetch, park
from evalgate.core.stats import Call, Usage
from evalgate.core.trial import Trial
from evalgate.core.values import digest, packed
from evalgate.files.text import make_ignored_folder
from evalgate.run.trial_runner import TrialId
from evalgate.system.source_digest import checkout_digest, file_digest
from evalgate.targets.stored import OutputsTarget


class Checkpoint:
    def __init__(self, suite: Suite, out: Path) -> None:
        self._path = suite.root / CACHE_FOLDER / f"checkpoint-{digest(str(out.resolve()))}.jsonl"
        target = suite.target
        outputs = file_digest(suite.root / target.outputs) if isinstance(target, OutputsTarget) else None
        self._head = {"suite": digest(suite.digest, outputs), "code": checkout_digest(suite.root, out)}
        self._file: BinaryIO | None = None

    def read(self) -> Iterator[tuple[TrialId, Trial, Usage]]:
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
                # They were paid for by the earlier run.
                calls = [Call(*call) for call in entry.get("calls", ())]
                calls = [replace(call, source="cache") if call.source == "live" else call for call in calls]
                recordings = {key: park(recording) for key, recording in entry.get("recordings", {}).items()}
                usage = Usage(entry["seconds"], calls, recordings, park(entry.get("transcript")))
                yield TrialId(*entry["job"]), load_trial(entry), usage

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

    def add(self, trial_id: TrialId, trial: Trial, usage: Usage) -> None:
        if self._file is None or trial.fault == "skipped":
            return
        entry = dump_trial(trial) | {"job": (trial_id.position, trial_id.trial), "seconds": usage.seconds}
        if usage.calls:
            entry["calls"] = [astuple(call) for call in usage.calls]
            entry["recordings"] = {key: fetch(recording) for key, recording in usage.recordings.items()}
            entry["transcript"] = fetch(usage.transcript)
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
