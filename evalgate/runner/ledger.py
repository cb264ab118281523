"""The trials that a run has finished, and the report and the stats that they add up to."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalgate.core.preference import Preference
from evalgate.core.report import Report, Shard, StopCause
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.stats import Rescored, RoleUsage, RunStats, add_dollars
from evalgate.core.trial import Trial, tidy
from evalgate.core.usage import RecordingLines, Role, Usage
from evalgate.core.verdict import FurtherTrials
from evalgate.runner.selection import Selection
from evalgate.runner.trial_id import TrialId
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.phrases import count
from evalgate.util.redaction import redact

MAX_WARNINGS = 5


def _is_replay(usage: Usage) -> bool:
    """Whether a trial is the baseline's own. Code that ran beside a replayed judge has given a new answer."""
    calls = [call for call in usage.calls if call.role != "import"]
    has_no_new_answer = usage.seconds is None or any(call.role == "target" for call in calls)
    return bool(calls) and has_no_new_answer and all(call.source == "baseline" for call in calls)


def _is_timed(usage: Usage) -> bool:
    """Whether a trial's latency counts. That of the flex tier says nothing of the product's."""
    used_flex = any(call.is_flex and call.role == "target" for call in usage.calls)
    return usage.seconds is not None and not used_flex


@dataclass
class TrialLedger:
    suite: Suite
    selection: Selection
    positions: list[int]
    first_trials: int  # The trials that every case starts with.
    rounds: list[dict[int, Trial]] = field(default_factory=list)  # By trial, then position.
    wanted: dict[int, int] = field(default_factory=dict)  # By position, for those that have been given more.
    retrials: Counter[int] = field(default_factory=Counter)  # By position, its retrials.
    preferences: dict[int, Preference] = field(default_factory=dict)
    stopped: str | None = None
    stopped_by: StopCause | None = None
    replayed: set[int] = field(default_factory=set)
    rescored: dict[str, Rescored] = field(default_factory=dict)
    base: Report | None = None  # The base commit's fresh results,
    base_replaces: str | None = None  # the mark of the stored run that they replace,
    rescored_base: dict[str, Rescored] = field(default_factory=dict)  # and today's scorers on them.
    old_cases: RunRecord | None = None  # The change, on the old versions of the cases that it edits.
    about_old_cases: str | None = None  # A warning, where they could not be run.
    fixed_new_cases: list[str] = field(default_factory=list)
    about_base: str | None = None  # A warning, where its stored scores count after all.
    cut_short: str | None = None  # Why further trials could not be taken.
    scorer_files: dict[str, dict[str, str]] = field(default_factory=dict)
    for_baseline: list[Usage] = field(default_factory=list)
    for_old_cases: list[Usage] = field(default_factory=list)
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    clock: float = field(default_factory=time.monotonic)
    _results: dict[int, CaseResult] = field(default_factory=dict)  # The run is added up after each step.

    def stop(self, cause: StopCause, why: str) -> None:
        if not self.stopped:
            self.stopped_by, self.stopped = cause, why

    def round(self, trial: int) -> dict[int, Trial]:
        while len(self.rounds) <= trial:
            self.rounds.append({})
        return self.rounds[trial]

    def add(self, trial_id: TrialId, trial: Trial) -> None:
        self.round(trial_id.trial)[trial_id.position] = trial

    def want_counts(self, counts: Mapping[str, tuple[int, int]]) -> None:
        """Sets how many trials and retrials each of these cases is to have, by id."""
        for position in self.positions if counts else ():
            if (case_id := self.suite.cases[position].id) in counts:
                self.wanted[position], self.retrials[position] = counts[case_id]

    def want(self, further: FurtherTrials) -> None:
        for position in self.positions:
            case_id = self.suite.cases[position].id
            if case_id in further.pending or case_id in further.suspects:
                self.wanted[position] = further.pending.get(case_id) or len(self._trials_of(position))
                self.retrials[position] = 0 if further.pending else self.retrials[position] + 1

    def keep_finished(self, trial_ids: Sequence[TrialId], why: str | None = None) -> None:
        """Ends a step. If any of its trials could not be taken, their cases go back to those that were."""
        for trial_id in reversed(trial_ids):
            position, trial = trial_id.position, self.round(trial_id.trial).get(trial_id.position)
            if trial is None or (trial.fault == "skipped" and not trial.is_set_aside):
                self.cut_short = why or self.cut_short or (trial and trial.error) or self.stopped
                wanted = self.wanted.get(position, self.first_trials)
                self.wanted[position] = min(wanted, trial_id.trial)
                self.retrials[position] = max(0, trial_id.trial - wanted)

    def pending(self) -> list[TrialId]:
        """The trials that are still to be taken. Every case's first trial comes before any second one."""
        own = {position: wanted + self.retrials[position] for position, wanted in self.wanted.items()}
        return [
            TrialId(position, trial)
            for trial in range(max([self.first_trials, *own.values()]))
            for finished in [self.round(trial)]
            for position in self.positions
            if position not in finished and trial < own.get(position, self.first_trials)
        ]

    def _finished(self, position: int, start: int, stop: int | None) -> list[Trial]:
        return [finished[position] for finished in self.rounds[start:stop] if position in finished]

    def _trials_of(self, position: int) -> list[Trial]:
        default = None if position in self.replayed else self.first_trials
        return self._finished(position, 0, self.wanted.get(position, default))

    def _filled(self, trials: list[Trial], wanted: int) -> list[Trial]:
        while len(trials) < wanted:
            trials.append(Trial(fault="skipped", error=f"Not run: {self.stopped}."))
        return trials

    def _every_trial(self) -> Iterator[Trial]:
        return itertools.chain.from_iterable(finished.values() for finished in self.rounds)

    def usages(self) -> list[Usage]:
        return self.for_baseline + self.for_old_cases + [trial.usage for trial in self._every_trial()]

    @property
    def recordings(self) -> RecordingLines:
        return {key: line for usage in self.usages() for key, line in usage.recordings.items()}

    def record(self, commit: str | None = None) -> RunRecord:
        report = self._report()
        when = {"commit": commit, "started": self.started, "seconds": round(time.monotonic() - self.clock, 3)}
        stats, old_cases = self._stats(report.results).model_copy(update=when), self.old_cases
        old_report = old_cases.report if old_cases and old_cases.report.total else None
        return RunRecord(report, stats, self.recordings, base=self.base, old_cases=old_report)

    @property
    def is_unfinished(self) -> bool:
        """Whether `--resume` would find anything to do."""
        return bool(self.stopped or self.cut_short) or any(
            trial.fault == "skipped" for trial in self._every_trial()
        )

    def result(self, position: int) -> CaseResult:
        wanted, extra = self.wanted.get(position, self.first_trials), self.retrials.get(position)
        trials = self._filled(self._trials_of(position), wanted)
        retrials = self._filled(self._finished(position, wanted, wanted + extra), extra) if extra else ()
        preference = self.preferences.get(position)
        known = self._results.get(position)
        if not known or (known.trials, known.retrials, known.preference) != (trials, retrials, preference):
            known = self.suite.result(position, trials, retrials=retrials, preference=preference)
            self._results[position] = known
        return known

    def _report(self) -> Report:
        suite, settings, shard = self.suite, self.suite.settings, self.selection.shard
        return Report(
            suite=settings.name,
            settings=suite.report_settings,
            scorers=suite.shared.infos,
            results=[self.result(position) for position in self.positions],
            warnings=[redact(warning) for warning in suite.warnings],
            corpus_commit=suite.corpus_commit,
            filtered=self.selection.filters,
            shard=Shard(*shard, suite.digest, self.positions) if shard else None,
            stopped=self.stopped,
            stopped_by=self.stopped_by,
            scorer_files=self.scorer_files,
            day=self.started[:10],
        )

    def _stats(self, results: list[CaseResult]) -> RunStats:
        every = self.usages()
        calls = [call for usage in every for call in usage.calls]
        paid = [call for call in calls if not call.replayed]
        # A recorded service uses no tokens.
        roles: tuple[Role, ...] = ("target", "judges", "simulator", "scorers", "import")
        by_role = {role: [call for call in calls if call.role == role] for role in roles}
        usage = {role: RoleUsage.of(own) for role, own in by_role.items() if own}
        # By case. Only a run that made calls has to go through them.
        usages = [[trial.usage for trial in self._trials_of(at)] for at in self.positions] if calls else []
        charged = [(call, len(trials)) for trials in usages for usage in trials for call in usage.calls]
        own_calls = [call for call, _ in charged if call.role == "target"]
        target_models = {call.model for call in own_calls}
        # The base commit may lack a price that this suite has.
        known = {call.model: True for call, _ in charged} | {
            c.model: False for c, _ in charged if c.cost is None
        }
        replayed = {each.id: sum(map(_is_replay, own)) for each, own in zip(results, usages, strict=False)}
        # A replayed call counts at the price that it had, so that a replay does not flatter the suite.
        costs = (call.cost and call.cost / trials for call, trials in charged if call.is_cost_of_trial)
        timed = {
            each.id: [t.usage.seconds or 0.0 for t in each.trials if _is_timed(t.usage)] for each in results
        }
        return RunStats.model_construct(
            live_calls=sum(call.source == "live" for call in calls),
            replayed_calls=len(calls) - len(paid),
            retries=sum(usage.retries for usage in every),
            waited_seconds=round(sum(usage.waited for usage in every), 3),
            spend=add_dollars(call.paid for call in paid),
            flex_calls=sum(call.is_flex for call in calls),
            usage=usage,
            target_models=sorted(target_models),
            answering_models=sorted({redact(call.answered_by) for call in own_calls} - {""}),
            replayed_trials={case_id: trials for case_id, trials in replayed.items() if trials},
            unpriced_models=sorted(
                {call.model for call in calls if call.cost is None and not known.get(call.model)}
            ),
            cost_per_trial=None if self.suite.target.record and not target_models else add_dollars(costs),
            case_costs=self._case_costs(target_has_calls=bool(target_models)) if calls else {},
            case_costs_of="target",
            warnings=[redact(warning) for warning in self._warnings(target_models)],
            standing_warnings=[*self.suite.about_judges(target_models)],
            fixed_new_cases=self.fixed_new_cases,
            tags=self.selection.whole_tags,
            replayed_cases=[self.suite.cases[at].id for at in sorted(self.replayed)],
            settled_old_cases=self.old_cases.stats.replayed_cases if self.old_cases else [],
            old_case_costs=self.old_cases.stats.case_costs or {} if self.old_cases else {},
            edited_helpers=self.old_cases.stats.edited_helpers if self.old_cases else [],
            is_of_a_file=isinstance(self.suite.target, StoredOutputs) and not self.suite.settings.max_repeats,
            base_replaces=self.base_replaces if self.base else None,
            cut_short=self.cut_short and redact(self.cut_short),
            rescored=self.rescored | (self.rescored_base if self.base else {}),
            ignore=self.suite.target.record.rules if self.suite.target.record else None,
            latencies={case_id: seconds for case_id, seconds in timed.items() if seconds},
        )

    def _case_costs(self, *, target_has_calls: bool) -> dict[str, float]:
        """The target's mean cost in each case's scored trials. Errors and outages would make it look cheap.

        So is a case for which a target that reports its own usage has reported none.
        """
        costs, is_watched = {}, self.suite.sees_model_calls
        for position in self.positions:
            scored = [trial for trial in self._trials_of(position) if not trial.fault]
            calls = [call for trial in scored for call in trial.usage.calls if call.is_cost_of_trial]
            is_known = is_watched or any(call.role == "target" or not target_has_calls for call in calls)
            if scored and is_known:
                total = sum(call.cost or 0.0 for call in calls if call.role == "target")
                costs[self.suite.cases[position].id] = tidy(total / len(scored))
        return costs

    def _warnings(self, models: set[str]) -> Iterator[str]:
        target = self.suite.target
        yield from filter(None, [self.about_base, self.about_old_cases])
        # An outage or a rejection leaves no call either, although the gateway was reached.
        telling = (t.fault != "skipped" and not t.usage.rejections for t in self._every_trial())
        if target.record and not models and not self.stopped and any(telling):
            yield (
                "`record` saw no model call. If the target makes any that no cassette or mock answers, "
                "add their host to `record.hosts`."
            )
        if tunnelled := sum(usage.tunnelled for usage in self.usages()):
            yield (
                f"{count(tunnelled, 'connection')} to a model's host could not be recorded, since a client "
                "refuses the proxy's certificate. Have it trust SSL_CERT_FILE, or read a variable such as "
                "OPENAI_BASE_URL."
            )
        if unrecorded := sum(usage.unrecorded for usage in self.usages()):
            yield (
                f"{count(unrecorded, 'model call')} could not be recorded, since the reply holds a secret. "
                "Each run asks again."
            )
        warnings = Counter(warning for trial in self._every_trial() for warning in trial.warnings)
        for message, times in warnings.most_common(MAX_WARNINGS):
            yield f"In {count(times, 'trial')}: {message}"
