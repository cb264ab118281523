"""What `audit` prints."""

from collections.abc import Iterator

from evalgate.baselines.alignment import sample
from evalgate.model.result import CaseResult
from evalgate.model.verdict import figure
from evalgate.pipeline.auditing import Audited
from evalgate.render.escaping import one_line
from evalgate.support.values import Json, count, listed

SHOWN_CASES = 10


def _cost_of_pull_request(audited: Audited) -> float | None:
    stats = audited.run.stats
    if stats.cost_per_trial is None or not stats.usage:
        return None
    # Trials that the budget cut off are in the run's figure as free ones.
    trials = [trial for result in audited.run.report.results for trial in result.trials]
    taken = sum(trial.fault != "skipped" for trial in trials) / len(trials)
    return stats.cost_per_trial / taken * audited.audit.harmless.trials


def _about_flaky(case: CaseResult) -> str:
    scores = sample(case).values
    passed = sum(grade.passed for grade in case.counted)
    spread = f"scores {figure(min(scores))} to {figure(max(scores))}"
    return f"  {one_line(case.id, 60)}: passed {passed} of {len(scores)} trials, {spread}"


def _about_replay(audited: Audited) -> str:
    if audited.not_replayed is None:
        return "no model call of the target is recorded. If it makes any, set `record` under `target`."
    if not audited.not_replayed:
        return "replays every call, so an unchanged case costs nothing."
    first = audited.not_replayed[0]
    why = one_line(f"{first.id}: {first.error}", 600)
    return f"does not replay {count(len(audited.not_replayed), 'case')}. {why}"


def _about_settings(audited: Audited) -> Iterator[str]:
    audit = audited.audit
    if advice := audit.advice:
        yield f"Settings: these would block {figure(advice.played.blocked, 'share')} of harmless changes:"
        yield f"  max_repeats: {advice.max_repeats}"
        if advice.max_regression is not None:
            yield f"  gate:\n    max_regression: {advice.max_regression:g}"
    elif audit.caught_fall is None:
        yield "Settings: the audited rules catch no fall at all. Add `max_regression: 0.05` under `gate`."
    elif audit.is_quiet:
        yield "Settings: keep them as they are."
    else:
        yield (
            "Settings: neither more trials nor a wider max_regression helps. "
            "Ease the floors and the limits on tags, scorers and classes, or mend the flaky cases."
        )


def lines(audited: Audited) -> Iterator[str]:
    audit, run = audited.audit, audited.run
    spent = f", for {figure(run.stats.spend, 'dollars')}" if run.stats.spend else ""
    trials, cases = count(audited.trials, "trial"), count(run.report.total, "case")
    yield f"Suite {run.report.suite}: {trials} of {cases}{spent}"
    if run.report.stopped:
        yield f"Warning: no more trials were taken, since {run.report.stopped}."
    if audited.trials < 2 * audited.settings.max_repeats:
        yield f"Warning: these figures are rough. Take --trials {2 * audited.settings.max_repeats} or more."
    rate, low, high = (figure(each, "share") for each in (audit.harmless.blocked, *audit.interval))
    yield f"Harmless changes blocked: {rate} (95% interval {low} to {high})"
    fall = audit.caught_fall
    yield f"Fall in mean score that is caught four times in five: {'none' if fall is None else figure(fall)}"
    dollars = _cost_of_pull_request(audited)
    price = "" if dollars is None else f", about {figure(dollars, 'dollars')}"
    yield f"A harmless pull request that replays nothing: {audit.harmless.trials:.2f} trials a case{price}"
    yield f"A second run: {_about_replay(audited)}"
    yield f"Flaky cases: {len(audit.flaky):,}"
    yield from map(_about_flaky, audit.flaky[:SHOWN_CASES])
    if len(audit.flaky) > SHOWN_CASES:
        yield f"  … and {len(audit.flaky) - SHOWN_CASES:,} more, which --json lists"
    if audit.left_out:
        yield f"Not audited: {listed(audit.left_out)}."
    yield from _about_settings(audited)


def as_json(audited: Audited) -> dict[str, Json]:
    audit, advice, settings = audited.audit, audited.audit.advice, audited.settings
    return {
        "trials": audited.trials,
        "false_block_rate": audit.harmless.blocked,
        "false_block_interval": audit.interval,
        "caught_fall": audit.caught_fall,
        "flaky": [case.id for case in audit.flaky],
        "pull_request_trials": audit.harmless.trials,
        "pull_request_cost": _cost_of_pull_request(audited),
        "replays": None if audited.not_replayed is None else not audited.not_replayed,
        "settings": {
            "max_repeats": advice.max_repeats if advice else settings.max_repeats,
            "max_regression": advice.max_regression if advice else settings.gate.max_regression,
        },
    }
