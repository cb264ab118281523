"""A run, gated: everything that is written out or shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalgate.core.baseline import Baseline
from evalgate.core.run import RunRecord
from evalgate.core.verdict import EXIT_CODES, Comparison, Verdict


@dataclass(frozen=True)
class Trigger:
    """Why the gate is asked. On a push the change is already merged."""

    kind: Literal["local", "pull_request", "push", "schedule"] = "local"
    accepted: bool = False
    needs_baseline: bool = False  # It decides on a pull request, where no baseline is no pass.
    is_from_fork: bool = False
    # Whether an earlier attempt at this commit has failed, and what has become of its trials.
    earlier_failure: Literal["kept", "lost"] | None = None
    pull_request: int | None = None  # Its number, where its artifact can be pulled.

    @property
    def leaves_baseline(self) -> bool:
        return self.kind in ("push", "schedule")


@dataclass(frozen=True)
class Outcome:
    run: RunRecord
    verdict: Verdict | None  # A shard has none.
    baseline: Baseline
    trigger: Trigger
    config: str = "eval.yml"  # As it would be typed, for the command that reruns cases,
    against: Sequence[str] = ()  # and that command's options for the baseline.

    @property
    def comparison(self) -> Comparison | None:
        return None if self.verdict is None else self.verdict.comparison

    @property
    def exit_code(self) -> int:
        return 0 if self.verdict is None or self.verdict.ok else EXIT_CODES[self.verdict.verdict]
