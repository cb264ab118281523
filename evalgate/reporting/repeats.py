"""Leaves out the checks that would say nothing, or say something twice. The verdict stays as it is."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalgate.core.check import Check
from evalgate.core.outcome import Outcome

MAX_REASONS = 3


def _weight(check: Check) -> int:
    """How much a check counts against the run. One is left out only for another that counts as much."""
    return check.fails + check.blocks + (check.is_missed or check.warns)


def _said_once(checks: Sequence[Check], *, edits_decide: bool) -> Iterator[Check]:
    is_open = any(each.blocks and not (each.fails or each.is_implied) for each in checks)
    said: dict[str, int] = {}  # By name, the weight of what has been said.
    for check in checks:
        inner = check.inner or check
        topics = [inner.echoes] if inner.echoes else []
        topics += ["pass_rate.max_regression"] if inner.is_implied and inner.rule.unit == "cases" else []
        if check.inner and not edits_decide:
            topics += [inner.name, "max_regression"] if inner.is_implied else [inner.name]
        is_repeat = any(said.get(topic, 0) >= max(1, _weight(check)) for topic in topics)
        adds_no_doubt = is_open and check.is_implied and check.state == "undecided"
        if not (is_repeat or adds_no_doubt or check.is_silent or check.waiver == "superseded"):
            said |= {name: max(said.get(name, 0), _weight(check)) for name in (check.name, inner.name)}
            yield check


def _summed_up(on_edits: Sequence[Check]) -> Check:
    """Merges one rule's checks on the edits into one, with the first few reasons."""
    ordered = sorted(on_edits, key=_weight, reverse=True)
    reasons = {f"{each.inner.name}: {each.inner.message}": None for each in ordered if each.inner}
    return replace(ordered[0], message=" ".join([ordered[0].message, *[*reasons][:MAX_REASONS]]))


def without_repeats(outcome: Outcome) -> Outcome:
    if (verdict := outcome.verdict) is None:
        return outcome
    # Where `warn` is refused, the checks on the edits are what blocks.
    edits_decide = outcome.run.report.settings.gate.warn and not verdict.only_warns
    kept = _said_once(verdict.checks, edits_decide=edits_decide)
    groups = ([*each] for _, each in itertools.groupby(kept, lambda check: check.inner and check.rule))
    checks = [check for group in groups for check in ([_summed_up(group)] if group[0].inner else group)]
    return replace(outcome, verdict=replace(verdict, checks=checks))
