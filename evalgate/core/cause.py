"""The edits that a run's model requests show, and what experiments have found out about them."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evalgate.util.values import Json, without_nulls

Finding: TypeAlias = Literal["cause", "harmless", "untested"]


@dataclass(frozen=True)
class Cause:
    """One change in what the target sent to its model, and the ids of the cases that saw it."""

    where: str
    before: str
    after: str
    cases: list[str]
    regressed: list[str]
    is_of_lines: bool  # Of a text, as against a model or a parameter.
    ignore: str | None = None  # If only a date or an id differs, the line of eval.yml to suggest.
    finding: Finding | None = None  # None if it was not examined.
    recovered: list[str] | None = None  # Of the cases in `tried`, with this edit undone.
    tried: list[str] | None = None
    had_failed: bool = True  # Those that recovered had stopped passing, and not only scored less.
    file: str | None = None
    line: int | None = None
    beside: tuple[str, int] | None = None  # For deleted lines: one that has stayed, and how far below it.

    def as_json(self) -> dict[str, Json]:
        for_wording = dict.fromkeys(("is_of_lines", "had_failed", "beside"))
        return dict(without_nulls(vars(self) | for_wording)) | {"finding": self.finding}


@dataclass
class Experiments:
    """What the experiments on a red run found and cost, besides the finding of each edit."""

    in_code: list[str] = field(default_factory=list)  # Cases that drop even on the baseline's replies.
    takes_several: bool = False  # Undoing all edits fixes the cases, and undoing any one does not.
    stopped: str | None = None  # Why they came to no end.
    live_calls: int = 0
    replayed_calls: int = 0
    cost: float | None = 0.0
