"""The two outputs of a case that `pairwise` compares. The run that asks and the gate must agree on them."""

from dataclasses import dataclass

from evalgate.core.conversation import as_dialogue
from evalgate.core.preference import Preference
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial
from evalgate.util.values import as_text, digest


def _text(trial: Trial) -> str:
    trace = trial.trace
    return as_dialogue(trace.messages) if trace.ended and trace.messages else as_text(trial.output)


@dataclass(frozen=True)
class Matchup:
    before: str
    after: str
    of: str
    obvious: Preference | None  # Where no judge is needed, or none could help.

    @property
    def is_identical(self) -> bool:
        return self.before == self.after


def added_crashes(old: CaseResult, new: CaseResult) -> int:
    """How many more trials of the case crash now than before, over as many trials as both runs have."""
    both = zip(old.trials, new.trials, strict=False)
    return sum((now.fault == "target") - (was.fault == "target") for was, now in both)


def matchup(old: CaseResult, new: CaseResult, criteria: str) -> Matchup | None:
    """Pairs each side's first answer. None if the case was edited, or the baseline has no answer."""
    was = next((trial for trial in (old.last_scored or old).trials if not trial.fault), None)
    if was is None or not old.is_same_case(new):
        return None
    now = next((trial for trial in new.trials if trial.output is not None and trial.fault != "target"), None)
    before, after = _text(was), _text(now) if now else ""
    obvious = None
    if added_crashes(old, new) > 0:
        obvious = Preference("loss", next(each.error or "" for each in new.trials if each.fault == "target"))
    elif now is None:
        obvious = Preference("tie" if new.trials[0].fault == "target" else "unjudged", new.error or "")
    elif before == after:
        obvious = Preference("tie", "The outputs are identical.")
    return Matchup(before, after, digest(criteria, before, after), obvious)
