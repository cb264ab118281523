"""Pairs the cases of two reports, and puts both sides of each pair on the same footing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evalgate.core.check import figure
from evalgate.core.history import changed_twice
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, Measure, Sample, sample, score_of
from evalgate.core.run import RunRecord
from evalgate.core.stats import Rescored, RescoredTrial, RunStats
from evalgate.core.trial import Trial, at_least, mean, unscored
from evalgate.core.verdict import Gap, GapKind
from evalgate.gating.baseline.old_scoring import (
    edited_scorers,
    lost_with_the_answer,
    removed_scorers,
    scored_as_before,
    with_the_same_answers,
)
from evalgate.gating.baseline.rescoring import rescoring_digest
from evalgate.util.phrases import count
from evalgate.util.values import first_of


@dataclass(slots=True)
class Pair:
    stored: CaseResult  # As the baseline has it, before it was scored again.
    old: CaseResult
    new: CaseResult
    same_draws: bool
    lost: int = 0  # Trials of the baseline that today's judge could not score.
    without_errors: bool = False
    past: Sequence[float] = ()  # The scores of its last live trials.
    is_fresh: bool = False  # Its old trials were taken just now, on the base commit.

    @property
    def goes_by_history(self) -> bool:
        """Whether its score varies so that its last trials say more than the baseline's own."""
        is_as_stored = self.old is self.stored and not (
            self.is_fresh or self.same_draws or self.without_errors
        )
        return is_as_stored and len(self.past) > len(self.old.trials) and changed_twice(self.past)

    def samples(self, measure: Measure = score_of, *, as_stored: bool = False) -> tuple[Sample, Sample, bool]:
        old = sample(self.old, measure, without_errors=self.without_errors).values
        new = sample(self.new, measure, without_errors=self.without_errors)
        if measure is score_of and not as_stored and self.goes_by_history:
            old = [*self.past]
        # What the baseline lacked on its own is simply left out.
        return Sample(old, self.lost, () if self.is_fresh else self.past), new, self.same_draws

    @property
    def has_dropped(self) -> bool:
        """Whether it does worse than before in any respect."""
        old, new, _ = self.samples()
        if not (old.values and new.values):
            return False
        scores = self.new.scores if len(self.new.scores) > 1 else {}
        is_lower = any(not at_least(scores[name], self.old.scores.get(name, 0.0)) for name in scores)
        has_new_label = self.new.expected_label and {*self.new.predictions()} - {
            *self.old.predictions(),
            self.new.expected_label,
        }
        return is_lower or bool(has_new_label) or not at_least(mean(new.values), mean(old.values))


def with_trials_of(fresh: CaseResult, stored: CaseResult) -> CaseResult:
    """The baseline's case with the base commit's fresh trials in place of its own."""
    last_scored = None if fresh.is_scored else stored.last_scored
    return replace(stored, trials=fresh.trials, retrials=fresh.retrials, last_scored=last_scored)


@dataclass
class Alignment:
    pairs: list[Pair] = field(default_factory=list)  # An error counts as 0, on either side.
    # Each case against its last scored result, without errors on either side.
    scored_pairs: list[Pair] = field(default_factory=list)
    compared: int = 0  # Cases of which the baseline has a scored result.
    has_errors: bool = False  # Else the two lists say the same.
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    old_pairs: list[Pair] = field(default_factory=list)  # Those of the gaps that were measured.
    unscored_before: list[str] = field(default_factory=list)
    left_out_scorers: dict[str, None] = field(default_factory=dict)
    not_rescored: dict[str, None] = field(default_factory=dict)  # Edited scorers, whose old scores stand.
    reformatted: dict[str, None] = field(default_factory=dict)
    uncorrected: dict[str, None] = field(default_factory=dict)
    regraded: dict[str, CaseResult] = field(default_factory=dict)  # The old outputs, under an edited rubric.
    recomputed: bool = False
    rescored: bool = False
    was_cut_short: bool = False  # By another runner, which stopped at a failure.

    def _align(self, stored: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> Pair | None:
        if not new.is_scored and any(info.is_reported for info in new.scorers.values()):
            # Another runner does not say which scores a case without a result would have had.
            return Pair(stored, stored, replace(new, scorers=stored.scorers), same_draws)
        is_alike = stored.scorers == new.scorers and stored.threshold == new.threshold
        if is_alike and new.id not in stats.rescored:
            return Pair(stored, stored, new, same_draws)
        trials = [
            replace(trial, scores=trial.scores_valid_under(stored.scorers, new.scorers))
            for trial in stored.trials
        ]
        if again := _rescored(stored, new, stats):
            self.rescored = True
            trials = [*map(RescoredTrial.applied_to, again.trials, trials)]
        else:
            self.recomputed = True
        for name, info in new.scorers.items():
            was = stored.scorers.get(name)
            if not was or not (info.differs_only_in_extract(was) or _lacks(name, trials, stored.trials)):
                continue
            if info.differs_only_in_extract(was):
                self.reformatted[name] = None
            else:
                (self.not_rescored if was.is_edited_in(info) else self.uncorrected)[name] = None
            # The same output may have left other files in a cleanroom, so it need not get the same score.
            twins = None if name in self.not_rescored else new
            trials = [
                _with_stored_score(name, *both, twins) for both in zip(trials, stored.trials, strict=True)
            ]
        lacking = {
            name for trial in trials if not trial.fault for name in unscored(trial.scores, new.scorers)
        }
        scorers = {name: info for name, info in new.scorers.items() if name not in lacking}
        if lacking:
            self.left_out_scorers |= dict.fromkeys(sorted(lacking))
            if not any(info.weight for info in scorers.values()):
                return None
            new = replace(new, scorers=scorers)
        old = replace(stored, scorers=scorers, threshold=new.threshold, trials=trials)
        lost = sum(bool(was) and not now for was, now in zip(stored.grades, old.grades, strict=True))
        return Pair(stored, old, new, same_draws, lost)

    def _pair(self, old: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> bool:
        """Records the case's pairs. False if the baseline has no score that today's scorers would give."""
        pair = scored = self._align(old.last_scored or old, new, stats, same_draws and not old.last_scored)
        if scored and old.last_scored and old.has_error:
            pair = self._align(old, new, stats, same_draws)
        if pair is None:
            return False
        if not (pair.lost or any(pair.old.grades)):
            self.unscored_before.append(new.id)
            return True
        self.pairs.append(pair)
        has_errors = pair is not scored or pair.old.has_error or new.has_error
        self.has_errors |= has_errors
        if scored and (scored.lost or scored.old.is_scored):
            self.compared += 1
            if not all(trial.is_error for trial in new.trials):
                self.scored_pairs.append(replace(scored, without_errors=True) if has_errors else scored)
        return True

    def add(self, old: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> None:
        scored = old.last_scored or old
        if new.is_set_aside:
            self.gaps += [] if old.is_set_aside else [Gap("skipped", scored, new)]
            return
        if not old.has_same_input(new):
            self.changed.append(new.id)
            self.gaps.append(Gap("input edited", scored, new))
            return
        if not old.is_same_case(new) or _minds_the_metadata(scored, new, stats):
            self.changed.append(new.id)
            if not (known := self._across_an_edit(scored, new)):
                return
            new, stats = known, RunStats()
        is_paired = self._pair(old, new, stats, same_draws)
        if not any(new.grades):
            self.gaps.append(Gap("skipped" if new.status == "skipped" else "unjudged", scored, new))
            return
        are_alike = scored.scorers == new.scorers or not new.is_scored
        removed, edited = (
            ([], []) if are_alike else (removed_scorers(scored, new), edited_scorers(scored, new))
        )
        if (removed or edited) and not with_the_same_answers(scored, new):
            lost = [*removed, *edited] if is_paired else ()
            self.gaps.append(Gap("scorer removed" if removed else "scorer edited", scored, new, lost))
        elif _has_other_metadata(scored, new) and not with_the_same_answers(scored, new):
            self.gaps.append(Gap("metadata edited", scored, new))

    def _across_an_edit(self, old: CaseResult, new: CaseResult) -> CaseResult | None:
        """What can be compared of a case whose answer or checks were edited. The rest is a gap."""
        if known := with_the_same_answers(old, new):
            self.regraded |= {new.id: new} if old.checks != new.checks else {}
            return known
        lost = lost_with_the_answer(old, new)
        if lost != []:
            why: GapKind = "expected edited" if old.expected != new.expected else "checks edited"
            self.gaps.append(Gap(why, old, new, lost or ()))
        return None if lost is None else scored_as_before(old, new, lost, old.scores)


def _has_other_metadata(old: CaseResult, new: CaseResult) -> bool:
    """Whether a value that the target may read was changed or taken away."""
    if old.fingerprint == new.fingerprint:
        return False
    was, now = (first_of(each.definition, "metadata") or {} for each in (old, new))
    return any(now.get(key) != value for key, value in was.items())


def _was_stopped_at_a_failure(baseline: Report, report: Report, removed: list[str]) -> bool:
    """Whether another runner's last test has failed, and all that used to follow it are gone."""
    last, ids = report.results[-1], [result.id for result in baseline.results]
    is_reported = any(info.is_reported for info in last.scorers.values())
    if last.status == "passed" or last.id not in ids or not is_reported:
        return False
    following = ids[ids.index(last.id) + 1 :]
    return bool(following) and set(following) <= set(removed)


def _with_old_cases(gaps: list[Gap], pairs: Sequence[Pair], run: RunRecord) -> tuple[list[Gap], list[Pair]]:
    """The gaps with the change's results on their old cases, and the pairs that those give."""
    results = run.old_cases.results if run.old_cases else []
    found = {(each.id, each.fingerprint): each for each in results}
    if run.stats.edited_helpers:
        known = {gap.old.id for gap in gaps}
        others = (pair for pair in pairs if pair.new.id not in known)
        gaps = [
            *gaps,
            *(Gap("helper edited", pair.stored, pair.new) for pair in others if pair.stored.is_scored),
        ]
    # A test's old self may be told only by its result, and so have got another id since it was run.
    ids = {gap.old.id for gap in gaps}
    renamed = {each.fingerprint: each for each in results if each.id not in ids}
    measured, old_pairs = [], []
    for gap in gaps:
        old, new = gap.old, gap.new
        result = found.get((old.id, old.fingerprint)) or renamed.get(old.fingerprint)
        settled = run.stats.settled_old_cases
        is_only_quarantined = gap.why == "quarantined" and new and new.is_same_case(old)
        if new and is_only_quarantined and new.scorers == old.scorers and not result:
            result, settled = new, run.stats.replayed_cases
        if gap.is_edit and result and result.scorers.keys() == old.scorers.keys() and not result.is_set_aside:
            own = replace(old, trials=result.trials, retrials=result.retrials, preference=result.preference)
            old_pairs.append(Pair(old, old, own, result.id in settled))
            gap = replace(gap, measured=own)
        measured.append(gap)
    return measured, old_pairs


def align(run: RunRecord, baseline: RunRecord) -> Alignment:
    alignment, replayed, stored = Alignment(), set(run.stats.replayed_cases), dict(baseline.report.by_id)
    history, fresh = baseline.history, run.base_beside(baseline)
    stored |= {
        case_id: with_trials_of(fresh[case_id], stored[case_id]) for case_id in fresh.keys() & stored.keys()
    }
    for new in run.report.results:
        if old := stored.pop(new.id, None):
            if new.id not in run.report.quarantined:
                alignment.add(old, new, run.stats, new.id in replayed)
            elif new.id not in baseline.report.quarantined:
                alignment.gaps.append(Gap("quarantined", old.last_scored or old, new))
        else:
            alignment.added.append(new.id)
    alignment.removed = [case_id for case_id, old in stored.items() if run.would_have(old)]
    # With `max_repeats: 1` a suite is held to the letter, and claims to know nothing of its noise.
    past = history.trials if history and (run.report.settings.is_sequential or run.stats.is_of_a_file) else {}
    if alignment.removed:
        alignment.was_cut_short = _was_stopped_at_a_failure(baseline.report, run.report, alignment.removed)
    missing = (
        stored[each].last_scored or stored[each]
        for each in alignment.removed
        if each not in baseline.report.quarantined
    )
    gaps = alignment.gaps + [Gap("skipped" if alignment.was_cut_short else "removed", old) for old in missing]
    alignment.gaps, alignment.old_pairs = _with_old_cases(
        [gap for gap in gaps if gap.old.is_scored], alignment.pairs, run
    )
    for pair in (*alignment.pairs, *alignment.scored_pairs, *alignment.old_pairs):
        pair.past, pair.is_fresh = past.get(pair.new.id, ()), pair.new.id in fresh
    return alignment


def why_not_compared(
    baseline: Report,
    report: Report,
    alignment: Alignment,
    called: str = "baseline",
    *,
    may_be_zero: bool = False,
) -> str | None:
    """Why the aligned cases say too little for a rule to pass, or None if they say enough."""
    paired = {pair.new.id for pair in alignment.pairs}
    old_pairs = [pair for pair in alignment.old_pairs if pair.new.id not in paired]
    if not (paired or old_pairs):
        if alignment.left_out_scorers or alignment.unscored_before:
            return f"The {called} has no score that today's scorers would give, so nothing can be compared."
        return f"The {called} shares no case with this run, so nothing can be compared."
    if alignment.was_cut_short:
        return "The runner seems to have stopped at a failure. Run it without -x, --maxfail or --bail."
    smaller, least = min(baseline.total, report.total), report.settings.gate.min_compared
    if not at_least(compared := alignment.compared + len(old_pairs), least * smaller):
        return (
            f"Only {compared:,} of {count(smaller, 'case')} can be compared with the {called}, "
            f"and min_compared asks for {figure(least, 'share')}."
        )
    every = (*alignment.pairs, *alignment.scored_pairs, *old_pairs)
    could_drop = any(pair.lost or any(grade.score for grade in pair.old.grades if grade) for pair in every)
    if not (could_drop or may_be_zero):
        return f"The {called} scores 0 on every compared case, so no drop could show."
    return None


def _rescored(stored: CaseResult, new: CaseResult, stats: RunStats) -> Rescored | None:
    again = stats.rescored.get(new.id)
    is_whole = again and len(again.trials) == len(stored.trials)
    return again if again and is_whole and again.of == rescoring_digest(stored, new.scorers) else None


def _minds_the_metadata(stored: CaseResult, new: CaseResult, stats: RunStats) -> bool:
    """Whether a metadata edit changed what is right: an unchanged scorer scores an old output otherwise."""
    if stored.fingerprint == new.fingerprint or not (again := _rescored(stored, new, stats)):
        return False
    return any(
        fresh.scores.get(name, score) != score
        for trial, fresh in zip(stored.trials, again.trials, strict=True)
        for name, score in trial.scores_valid_under(stored.scorers, new.scorers).items()
    )


def _lacks(name: str, trials: Sequence[Trial], as_stored: Sequence[Trial]) -> bool:
    """Whether a score that was given is missing now, since the scorer could not be applied again."""
    return any(
        not trial.fault and name not in trial.scores and was.was_asked(name)
        for trial, was in zip(trials, as_stored, strict=True)
    )


def _with_stored_score(name: str, trial: Trial, as_stored: Trial, new: CaseResult | None) -> Trial:
    """Gives a baseline trial a stored score, since a new `extract` may find nothing in an old output.

    That would pass for a gain, and hide any regression. So an output that changed keeps its better score.
    """
    output = trial.output
    todays = new.trials if new else ()
    twins = [each for each in todays if name in each.scores and each.output == output is not None]
    scored = [each for each in (trial, as_stored) if name in each.scores]
    if trial.fault or not scored or (twins and name in trial.scores):
        return trial
    best = twins[0] if twins else max(scored, key=lambda each: each.scores[name])
    details = trial.details | {name: best.details.get(name, {})}
    return replace(trial, scores=trial.scores | {name: best.scores[name]}, details=details)
