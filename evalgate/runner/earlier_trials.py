"""The trials of an earlier attempt at the same commit. They still count, so a rerun is no second chance."""

from dataclasses import replace

from evalgate.core.gate_settings import ON_EFFORT
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial
from evalgate.runner.trial_id import Executor, TrialId
from evalgate.suite.suite import Suite


class EarlierTrials:
    def __init__(self, suite: Suite, attempt: RunRecord | None) -> None:
        self._results: dict[int, CaseResult] = {}
        for position, case in enumerate(suite.cases if attempt else ()):
            result = attempt.report.by_id.get(case.id) if attempt else None
            is_alike = result and result.fingerprint == suite.fingerprints[position]
            if result and is_alike and result.scorers == suite.scorer_set(case).infos:
                self._results[position] = result
        # So many errors are rather a fault of the set-up, such as a missing key.
        self._counts_errors = bool(attempt and not attempt.report.has_too_many_errors)
        # A report has no trial's calls and time. Replaying those is free, and a rule may need them.
        self._needs_usage = suite.sees_model_calls or bool(suite.settings.gate.limits.keys() & ON_EFFORT)

    def counts(self, fewest: int) -> dict[str, tuple[int, int]]:
        """By id, the trials and retrials of each case that has had more than the fewest."""
        results = (each for each in self._results.values() if len(each.trials) > fewest or each.retrials)
        return {each.id: (max(fewest, len(each.trials)), len(each.retrials)) for each in results}

    async def perform(self, executor: Executor, trial_id: TrialId) -> Trial:
        result = self._results.get(trial_id.position)
        trials = [*result.trials, *result.retrials][trial_id.trial :] if result else []
        if not trials or (trials[0].fault and not (trials[0].is_error and self._counts_errors)):
            return await executor.perform(trial_id)
        again = await executor.perform(trial_id) if self._needs_usage else Trial()
        return replace(trials[0], usage=again.usage, transcript=again.transcript)
