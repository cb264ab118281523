"""Whether the base commit, run again, scores clearly below its stored run."""

import math

from evalgate.core.result import sample
from evalgate.core.trial import TOLERANCE, mean, tidy
from evalgate.gating.context import GateContext
from evalgate.gating.statistics import variance

CLEAR = 3.0  # Standard errors. The base is run when the stored run looks lucky, so this is strict.


def provider_drop(context: GateContext) -> float | None:
    """The drop in the mean score that neither commit has caused. None unless it is clear."""
    old, pairs = context.old, context.alignment.pairs
    if old is None or not any(pair.is_fresh for pair in pairs):
        return None
    drops, noise, churn = [], 0.0, 0.0
    for pair in (each for each in pairs if each.is_fresh):
        before = sample(old.report.by_id[pair.new.id], without_errors=True).values
        if before and (now := sample(pair.stored, without_errors=True).values):
            drops.append(mean(before) - mean(now))
            spread = max(variance(each) or 0.0 for each in (before, now, pair.past, sample(pair.new).values))
            noise += spread * (1 / len(before) + 1 / len(now))
            churn += 2 * min(0.0, drops[-1]) ** 2 / len(now) ** 2
    noise = max(noise, churn)  # Cases that rose show what chance can do, the more so on few trials.
    is_clear = math.fsum(drops) > CLEAR * math.sqrt(noise) + TOLERANCE and sum(drop > 0 for drop in drops) > 1
    return tidy(math.fsum(drops) / len(pairs)) if is_clear else None
