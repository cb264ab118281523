"""Each finished trial, written down at once, so that `--resume` survives even `kill -9`."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import BinaryIO

from pydantic_core import to_json

from evalgate.core.trial import Trial
from evalgate.core.usage import ModelCall
from evalgate.runner.checkout import Checkout, is_source
from evalgate.runner.trial_id import TrialId
from evalgate.storage.manifest import own_files
from evalgate.storage.report import dump_trial, load_trial
from evalgate.suite.file import CACHE_FOLDER
from evalgate.suite.suite import Suite
from evalgate.targets.stored import files_at
from evalgate.util.errors import EvalgateError
from evalgate.util.files.digests import file_digest
from evalgate.util.files.text import make_ignored_folder
from evalgate.util.phrases import listed
from evalgate.util.spool import Spool
from evalgate.util.values import Json, digest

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
    calls = (ModelCall(*call) for call in entry.get("calls", ()))
    trial.usage.calls = [replace(call, source="cache") if call.source == "live" else call for call in calls]
    trial.usage.recordings = {key: spool.park(line) for key, line in entry.get("recordings", {}).items()}
    trial.transcript = spool.park(entry["transcript"]) if "transcript" in entry else None
    return trial


def _changed(what: str) -> EvalgateError:
    return EvalgateError(
        f"Cannot resume: {what} has changed since the interrupted run. Run it without --resume."
    )


class Checkpoint:
    def __init__(self, suite: Suite, out: Path) -> None:
        self._path = suite.root / CACHE_FOLDER / f"checkpoint-{digest(str(out.resolve()))}.jsonl"
        target = suite.target
        files = files_at(suite.root / target.file) if target.file and not suite.first_batch else []
        self._checkout = Checkout(suite.root, {out.resolve() / ".gitignore", *own_files(out.resolve())})
        self._head: dict[str, Json] = {
            "suite": digest(FORMAT, suite.digest, [*map(file_digest, files)]),
            "commit": self._checkout.commit,
            "files": self._checkout.files(),
        }
        self._file: BinaryIO | None = None
        self._added, self._next_look = 0, 1

    def _entries(self) -> Iterator[Json]:
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError):  # The line that was being written when the run died.
                    yield json.loads(line)

    def read(self, spool: Spool) -> list[tuple[TrialId, Trial]]:
        """The trials that an earlier run finished."""
        entries, finished, written = self._entries(), [], set()
        if (head := next(entries, None)) is None:
            return []
        if head.get("suite") != self._head["suite"]:
            raise _changed("the suite")
        for entry in entries:
            written.update(entry.get("written", ()))
            finished += [(TrialId(*entry["trial"]), _load(entry, spool))] if "trial" in entry else []
        then, now = head["files"], self._head["files"]
        names = (then.keys() | now.keys()) - written
        changed = sorted(name for name in names if then.get(name) != now.get(name))
        if head["commit"] != self._head["commit"] or any(map(is_source, changed)):
            raise _changed("the checked-out code")
        if changed:
            raise _changed(f"the data in {listed(changed)}")
        return finished

    def open(self, *, append: bool) -> None:
        # Without a checkpoint a run cannot be resumed, which is no reason not to make it.
        with contextlib.suppress(OSError):
            make_ignored_folder(self._path.parent)
            self._file = self._path.open("ab" if append else "wb", buffering=0)
            self._file.write(b"\n" if append else json.dumps(self._head).encode() + b"\n")

    def add(self, trial_id: TrialId, trial: Trial) -> None:
        if self._file is None or trial.fault == "skipped":
            return
        self._write(to_json(_dump(trial) | {"trial": (trial_id.position, trial_id.trial)}))
        self._added += 1
        # At ever longer intervals, since after `kill -9` there is no last look.
        if self._added == self._next_look:
            self._next_look *= 8
            self._note_written_files()

    def _note_written_files(self) -> None:
        self._write(json.dumps({"written": self._checkout.written_since()}).encode())

    def _write(self, line: bytes) -> None:
        try:
            if self._file:
                self._file.write(line + b"\n")
        except OSError:
            self.discard()

    def close(self, *, may_be_resumed: bool = False) -> None:
        if self._file and may_be_resumed:
            self._note_written_files()
        if self._file:
            self._file.close()
            self._file = None

    def discard(self) -> None:
        self.close()
        with contextlib.suppress(OSError):
            os.unlink(self._path)
