"""Scores one output, plain checks first."""

import re
from pathlib import Path

from evalgate.config.suite import ScorerSet
from evalgate.core.errors import EvalgateError, Skipped, Unjudged
from evalgate.core.redaction import redact, redact_json
from evalgate.core.trial import Fault, Trial, judges_spared
from evalgate.core.values import clip
from evalgate.scorers.base import ScoreContext

LONGEST_ERROR = 2000
_ROOM = re.compile(r"[^\s'\"(=:]*/evalgate-\w+/(?:case-\w+|room)(?:/work)?")


def portable(message: str, root: Path) -> str:
    """A message without the paths that differ between machines and runs."""
    message = _ROOM.sub(".", message) if "/evalgate-" in message else message
    return message.replace(f"{root}/", "") if root.name else message


def mark(trial: Trial, fault: Fault, message: str, root: Path) -> Trial:
    trial.fault, trial.error = fault, clip(portable(redact(message), root), LONGEST_ERROR)
    return trial


async def score_trial(
    trial: Trial,
    scorer_set: ScorerSet,
    context: ScoreContext,
    *,
    is_stored: bool = False,
    without_folder: bool = False,
) -> None:
    """Fills in the scores that the trial lacks. The first scorer that fails ends it.

    A stored trial goes without that score instead: a 0 for the baseline would pass for a gain.
    """
    root = context.services.launcher.root
    for name, scorer in scorer_set.cheapest_first:
        if name in trial.scores or (without_folder and scorer.inspects_folder):
            continue
        if scorer.judged and judges_spared(trial.scores, scorer_set.infos):
            trial.scores[name] = 0.0
            trial.details[name] = {"not_asked": True, "reason": "not asked: a required check had failed"}
            continue
        try:
            score = await scorer.score(context)
        except (EvalgateError, OSError):
            raise
        except Skipped as error:
            mark(trial, "skipped", str(error), root)
        except Unjudged as error:
            mark(trial, "unjudged", f"The judge of '{name}' gave no usable verdict: {error}", root)
        except Exception as error:
            if is_stored:
                continue
            mark(trial, "scorer", f"Scorer '{name}' failed: {error}", root)
        if trial.fault:
            return
        trial.scores[name] = score.value
        if score.detail:
            detail = trial.details[name] = redact_json(score.detail)
            if scorer.inspects_folder:
                detail["reason"] = portable(detail["reason"], root)
