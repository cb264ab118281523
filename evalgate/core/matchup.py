"""The two outputs of a case that `pairwise` compares. The run that asks and the gate must agree on them."""

from dataclasses import dataclass

from evalgate.core.conversation import as_dialogue
from evalgate.core.preference import Preference
from evalgate.core.report import Result
from evalgate.core.trial import Trial
from evalgate.core.values import as_text, digest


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


def matchup(old: Result, new: Result, criteria: str) -> Matchup | None:
    """None where the baseline has no answer. Its errors are passed over, so that they never help."""
    was = next((trial for trial in (old.last_sound or old).trials if not trial.fault), None)
    if was is None or old.fingerprint != new.fingerprint:
        return None
    now = next((trial for trial in new.trials if trial.fault != "skipped"), new.trials[0])
    before, after = _text(was), _text(now)
    obvious = None
    if now.fault == "target":
        obvious = Preference("loss", now.error or "")
    elif now.output is None:
        obvious = Preference("unjudged", now.error or "")
    elif before == after:
        obvious = Preference("tie", "The outputs are identical.")
    return Matchup(before, after, digest(criteria, before, after), obvious)
