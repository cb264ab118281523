"""Scores one output, plain checks first."""

import re
from pathlib import Path

from evalgate.core.case import turn_case
from evalgate.core.conversation import up_to_turn
from evalgate.core.score import Score
from evalgate.core.trial import Fault, Trial, judges_spared
from evalgate.process.context import TrialContext
from evalgate.scorers.base import ScoreContext, Scorer
from evalgate.suite.suite import ScorerSet
from evalgate.util.errors import CaseError, EvalgateError, MachineLimit, Skipped, Unjudged
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact, redact_error, redact_json
from evalgate.util.values import without_nulls

LONGEST_ERROR = 2000
_ROOM = re.compile(r"[^\s'\"(=:]*/evalgate-\w+/(?:case-\w+|room)(?:/work)?")


def portable(message: str, root: Path) -> str:
    """A message without the paths that differ between machines and runs."""
    message = _ROOM.sub(".", message) if "/evalgate-" in message else message
    return message.replace(f"{root}/", "") if root.name else message


def mark(trial: Trial, fault: Fault, message: str, root: Path) -> Trial:
    trial.fault, trial.error = fault, clip(portable(redact_error(message), root), LONGEST_ERROR)
    return trial


def _add(trial: Trial, name: str, score: Score, scorer: Scorer, root: Path) -> None:
    trial.scores[name], reason = float(score.value), score.reason
    if score.parts:
        trial.scores |= {redact(f"{name}.{part}"): float(value) for part, value in score.parts.items()}
    if reason and scorer.inspects_folder:
        reason = portable(redact_error(reason), root)
    trial.details.pop(name, None)
    if reason is not None or score.details:
        trial.details[name] = redact_json(without_nulls({"reason": reason, **(score.details or {})}))


def _of_turn(scored: ScoreContext, number: int) -> ScoreContext:
    if not (found := up_to_turn(scored.trace, number)):
        raise CaseError(f"the dialogue has no reply in turn {number}")
    return ScoreContext(turn_case(scored.case, number), found[0], found[0], found[1], scored.folder)


async def score_trial(
    trial: Trial,
    scorers: ScorerSet,
    scored: ScoreContext,
    context: TrialContext,
    *,
    is_stored: bool = False,
    without_folder: bool = False,
) -> None:
    """Fills in the scores that the trial lacks. The first scorer that fails ends it.

    A stored trial goes without that score instead: a 0 for the baseline would pass for a gain.
    """
    root = context.resources.root
    for name, scorer in scorers.cheapest_first:
        if name in trial.scores or (without_folder and scorer.inspects_folder):
            continue
        if scorer.judged and judges_spared(trial.scores, scorers.infos):
            trial.scores[name] = 0.0
            trial.details[name] = {"not_asked": True, "reason": "not asked: a required check had failed"}
            continue
        try:
            own = _of_turn(scored, scorers.turns[name]) if name in scorers.turns else scored
            _add(trial, name, await scorer.score(own, context), scorer, root)
        except (EvalgateError, MachineLimit, OSError):
            raise
        except Skipped as error:
            mark(trial, "skipped", str(error), root)
        except Unjudged as error:
            mark(trial, "unjudged", f"The judge of '{name}' gave no usable verdict: {error}", root)
        except Exception as error:
            if not is_stored:
                mark(trial, "scorer", f"Scorer '{name}' failed: {error}", root)
        if trial.fault:
            return
