"""Several suites that were run as one."""

from dataclasses import dataclass, field

from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.verdict import EXIT_CODES
from evalgate.util.errors import EvalgateError

_WORST_FIRST = (EvalgateError.exit_code, EXIT_CODES["fail"], EXIT_CODES["inconclusive"])


@dataclass(frozen=True)
class SuiteEnding:
    name: str
    config: str
    ending: Outcome | EvalgateError

    @property
    def outcome(self) -> Outcome | None:
        return self.ending if isinstance(self.ending, Outcome) else None


@dataclass(frozen=True)
class SuiteSet:
    suites: list[SuiteEnding]
    trigger: Trigger
    vanished: dict[str, str] = field(default_factory=dict)  # The baseline's, by name, with their files.
    has_gap: bool = False  # Those block the change.

    @property
    def exit_code(self) -> int:
        codes = [each.ending.exit_code for each in self.suites] + [EXIT_CODES["fail"]] * self.has_gap
        return next((code for code in _WORST_FIRST if code in codes), 0)

    @property
    def verdict(self) -> str:
        """The verdict on all suites together. Empty where a suite's configuration is bad."""
        return {code: verdict for verdict, code in EXIT_CODES.items()}.get(self.exit_code, "")
