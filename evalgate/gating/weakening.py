"""The ways in which a change lowers its own bar."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from evalgate.core.check import figure
from evalgate.core.gate_settings import EACH, SLICE_KINDS, GateSettings, Section
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import ScorerInfo, at_least, mean
from evalgate.core.verdict import Weakening, WeakeningKind
from evalgate.util.phrases import count, listed

Shared = list[tuple[CaseResult, CaseResult]]  # The cases that have not changed, before and now.


def _loosened(prefix: str, old: Section, new: Section) -> Iterator[str]:
    for key, was in old.limits.items():
        now = new.limits.get(key)
        if now is None:
            yield f"{prefix}{key} of {was:g} was removed"
        elif now < was if key.startswith("min_") else now > was:
            yield f"{prefix}{key} went from {was:g} to {now:g}"
    if getattr(new, "warn", None) and not getattr(old, "warn", None):
        yield f"{prefix.removesuffix('.') or 'the gate'} now only warns"


def _in_rules(old: GateSettings, new: GateSettings) -> Iterator[str]:
    if old.every_case_must_pass and not new.every_case_must_pass and new.min_pass_rate != 1:
        yield "not every case has to pass any more"
    yield from _loosened("", old, new)
    for kind in SLICE_KINDS:
        names = [*getattr(old, kind), *(getattr(new, kind) if EACH in getattr(old, kind) else ())]
        for name in dict.fromkeys(names):
            yield from _loosened(f"{kind}.{name}.", old.limits_of(kind, name), new.limits_of(kind, name))
    for name in new.scorers if old.max_regression is not None else ():
        was, now = old.for_slice("scorers", name), new.for_slice("scorers", name)
        is_eased = now.warn or (now.max_regression or 0) > (old.max_regression or 0)
        if is_eased and not (was.warn or was.max_regression is not None):
            yield f"max_regression no longer holds for the scorer {name} alone"
    if old.max_regression is not None and old.max_broken is None and new.max_broken:
        yield f"max_broken of {new.max_broken} replaces the limit that max_regression implies"
    before, after = old.drift_limit, new.drift_limit
    is_newly_set = old.max_drift is None and new.max_drift is not None
    if is_newly_set and before is not None and (after is None or after > before):
        yield f"max_drift went from {before:g} to {'false' if after is None else after}"
    if old.pairwise and new.pairwise:
        yield from _loosened("pairwise.", old.pairwise, new.pairwise)
    elif old.pairwise:
        yield "pairwise was removed"
    if new.missing_baseline == "warn" != old.missing_baseline:
        yield f"missing_baseline went from {old.missing_baseline} to {new.missing_baseline}"
    if (old.protect and not new.protect) or (new.protect is False and old.protect is not False):
        yield "protect was switched off"


def _is_unedited(was: ScorerInfo, now: ScorerInfo | None) -> bool:
    if now is None or was.is_edited_in(now):
        return False
    return replace(now, revision=was.revision, installed=was.installed) == was


def _in_scorers(old: Report, new: Report, shared: Shared) -> Iterator[str]:
    for name, was in old.scorers.items():
        now = new.scorers.get(name)
        if was.is_reported:
            continue  # Which cases have it is up to another runner, and is checked case by case.
        if now is None:
            yield f"the scorer {name} was removed"
            continue
        if was.is_edited_in(now):
            yield f"the scorer {name} was edited" + (", or its judge" if was.judged else "")
        if now.weight != was.weight:
            yield f"the weight of the scorer {name} went from {was.weight:g} to {now.weight:g}"
        if (now.required or 0) < (was.required or 0):
            yield f"`required` of the scorer {name} went from {was.required:g} to {now.required or 0:g}"
        # In the scorer's own pass rate, `required` takes the threshold's place.
        has_pass_rate = "min_pass_rate" in old.settings.gate.limits_of("scorers", name).limits
        if has_pass_rate and not was.required and 0 < (now.required or 0) < old.settings.threshold:
            yield f"the scorer {name} now passes at {now.required:g}, not {old.settings.threshold:g}"

    def is_edited(name: str, before: CaseResult, after: CaseResult) -> bool:
        info = before.scorers[name]
        is_comparable = before.is_scored and after.is_scored if info.is_reported else name not in old.scorers
        return is_comparable and not _is_unedited(info, after.scorers.get(name))

    edited = [
        after.id
        for before, after in shared
        if before.scorers != after.scorers and any(is_edited(name, before, after) for name in before.scorers)
    ]
    if edited:
        yield f"the scorers of {count(len(edited), 'case')} were edited: {listed(edited)}"


def _dilution(old: Report, new: Report, shared: Shared) -> Iterator[str]:
    """Finds new scorers that outweigh the old ones, or that come with a drop that they would hide."""
    weights = {name: info.weight for name, info in new.scorers.items() if not info.is_reported}
    added = [name for name, weight in weights.items() if weight and name not in old.scorers]
    kept = {name: weight for name, weight in weights.items() if weight and name in old.scorers}
    if not (added and kept):
        return
    drops = [
        sum(weight * (before.scores[name] - after.scores[name]) for name, weight in kept.items())
        for before, after in shared
        if before.is_scored and after.is_scored and kept.keys() <= before.scores.keys() & after.scores.keys()
    ]
    drop = mean(drops) / sum(kept.values())
    if sum(weights[name] for name in added) > sum(kept.values()):
        yield f"the old scorers are outweighed by the new {listed(added)}"
    elif not at_least(old.settings.gate.max_regression or 0.0, drop):
        yield f"a drop of {figure(drop)} on the old scorers is diluted by the new {listed(added)}"


def _pairwise_method(report: Report) -> tuple[str | None, str | None]:
    pairwise = report.settings.gate.pairwise
    return pairwise.criteria if pairwise else None, report.settings.pairwise_judges


def _last_day(report: Report, case_id: str) -> str:
    """The last day of the case's quarantine. Empty if it is in none."""
    entries, result = report.settings.gate.quarantine or (), report.by_id[case_id]
    return max((each.until for each in entries if each.holds(case_id, result.tags, report.day)), default="")


def weakenings(old: Report, run: RunRecord, changed: Collection[str]) -> list[Weakening]:
    new, now = run.report, run.report.by_id
    kept = [(before, now[before.id]) for before in old.results if before.id in now]
    shared = [(before, after) for before, after in kept if before.is_same_case(after)]
    edited = [after.id for before, after in kept if not before.is_same_case(after) or after.id in changed]
    removed = [before.id for before in old.results if before.id not in now and run.would_have(before)]
    methods = [*map(_pairwise_method, (old, new))]
    in_rules = list(_in_rules(old.settings.gate, new.settings.gate))
    if old.settings.gate.pairwise and new.settings.gate.pairwise and methods[0] != methods[1]:
        in_rules.append("the criteria of pairwise were edited, or its judge")
    if new.settings.threshold < old.settings.threshold:
        in_rules.append(f"threshold went from {old.settings.threshold:g} to {new.settings.threshold:g}")
    found = [Weakening("rules", message) for message in in_rules]
    in_scorers = (*_in_scorers(old, new, shared), *_dilution(old, new, shared))
    found += [Weakening("scorers", message) for message in in_scorers]
    gated = old.settings.gate.tags
    untagged = [
        after.id
        for before, after in (shared if gated else ())
        if any((tag in gated or EACH in gated) and tag not in after.tags for tag in before.tags)
    ]
    newly_quarantined = new.quarantined.keys() - old.quarantined.keys()
    of_cases: dict[WeakeningKind, list[str]] = {
        "removed": removed,
        "skipped": [after.id for before, after in kept if after.is_set_aside and before.is_scored],
        "quarantined": [after.id for _, after in kept if after.id in newly_quarantined],
        "edited": edited,
        "untagged": untagged,
    }
    if extended := [
        each for each in old.quarantined if each in now and _last_day(old, each) < _last_day(new, each)
    ]:
        found.append(Weakening("rules", f"the quarantine of {listed(extended)} was extended"))
    for kind, ids in of_cases.items():
        what = "put in quarantine" if kind == "quarantined" else kind
        found += [Weakening(kind, f"{count(len(ids), 'case')} {what}: {listed(ids)}")] if ids else []
    return found
