"""How a suite is to be run and gated: all that eval.yml does not say."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.outcome import Trigger
from evalgate.core.run import RunRecord
from evalgate.providers.pacing import Pacer
from evalgate.runner.selection import Selection
from evalgate.storage.baseline import read_baseline
from evalgate.storage.folder import default_folder
from evalgate.suite.file import find_config, peek_name
from evalgate.util.files.text import shown
from evalgate.util.progress import Watcher
from evalgate.util.values import digest

_OF_ANSWERS = re.compile(r"\s*(target(?!\.(build|shared|base|record)\b)|scorers|judge|simulator)\b")


@dataclass(frozen=True)
class BaselineSources:
    """Where a baseline can come from."""

    report: Path | None = None
    ref: str | None = None  # A commit to run the suite on.
    # What a CI system can look up: the baseline that it has stored, and the commit that the change is on.
    stored: Callable[[], Baseline] = lambda: NO_BASELINE
    base_commit: Callable[[], str | None] = lambda: None
    git_variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # To fetch that commit.
    setup: list[str] | None = None  # What the CI system has installed the change's dependencies with.
    workflow: str | None = None  # The path of the CI system's file that started this run.

    @property
    def as_typed(self) -> list[str]:
        report = ["--baseline", shown(self.report)] if self.report else []
        return [*report, "--base", self.ref] if self.ref else report

    def find(self, committed: Callable[[], Path | None]) -> Baseline:
        """The stored baseline: the report that was given, else the suite's own, else the CI system's."""
        path = self.report or committed()
        return read_baseline(path) if path else self.stored()


@dataclass
class SharedLimits:
    """The spending and the rate limits that runs share when they follow each other."""

    spent: float = 0.0
    pacers: dict[str, Pacer] = field(default_factory=dict)


@dataclass(frozen=True)
class RunOptions:
    config: Path = Path("eval.yml")
    overrides: Sequence[str] = ()
    out: Path | None = None
    selection: Selection = field(default_factory=Selection)
    trigger: Trigger = field(default_factory=Trigger)
    baselines: BaselineSources = field(default_factory=BaselineSources)
    replay: RunRecord | None = None  # A run to reproduce. Each case starts with the trials that it had there.
    earlier_recordings: Callable[[], Path | None] = lambda: None  # The folder of an earlier push, or attempt.
    # The ids of the cases that dropped in the pull request's last commit, if that did not pass.
    dropped_earlier: Callable[[], Collection[str]] = tuple
    earlier_attempt: RunRecord | None = None  # At this very commit. Its trials still count.
    resume: bool = False
    is_gate_run: bool = False  # That of `evalgate run` or the action, which tests causes and can be resumed.
    # For a push: whether any of the pull requests that were merged since that baseline had been accepted.
    was_accepted_since: Callable[[Baseline], bool] = lambda _: False
    shared_limits: SharedLimits = field(default_factory=SharedLimits)
    watcher: Watcher = field(default_factory=Watcher)
    # In someone else's process, signals are not ours to handle, and no file stays open behind the call.
    is_library: bool = False

    @property
    def mark_of_overrides(self) -> str | None:
        """A digest of those that could change an answer or a score."""
        telling = sorted(filter(_OF_ANSWERS.match, self.overrides))
        return digest(telling) if telling else None

    @property
    def suite_name(self) -> str:
        return peek_name(self.config, self.overrides)

    @property
    def folder(self) -> Path:
        return self.out or default_folder(find_config(self.config).parent, self.suite_name)
