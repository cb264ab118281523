"""One suite's part of a step: its baseline, its earlier attempts and its run."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from evalgate.app.action.step import Step
from evalgate.app.action.workspace import BASH
from evalgate.app.console import progress, tell
from evalgate.app.evaluate import evaluate
from evalgate.app.regate import find_reports, regate
from evalgate.app.reruns import EarlierAttempt, earlier_attempt
from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Outcome
from evalgate.github.api import ApiError
from evalgate.github.artifacts import Artifacts
from evalgate.github.job import PULL_REQUEST_EVENTS, at
from evalgate.process.git import commit_of
from evalgate.runner.options import BaselineSources, RunOptions, SharedLimits
from evalgate.runner.selection import Selection, parse_shard
from evalgate.storage.stored_run import read_stats, read_verdict
from evalgate.util.errors import CouldNotRun, EvalgateError


@dataclass
class SuiteStep:
    step: Step
    config: Path
    name: str
    folder: Path
    artifacts: Artifacts  # Those that it is uploaded as.
    baselines: Sequence[Artifacts]
    is_one_of_several: bool = False

    @cached_property
    def _earlier_attempt(self) -> EarlierAttempt:
        step, job = self.step, self.step.job
        is_new = job.attempt == 1 and at(job.event, "action") in ("opened", "synchronize")
        if is_new or not (step.pull_request and job.event_name in PULL_REQUEST_EVENTS):
            return EarlierAttempt()
        try:
            folder = self.artifacts.of_earlier_push(step.pull_request, only_this_commit=True)
            said = False if step.inputs.shard else step.says_failed(self.name)
            commit, may_have_failed = commit_of(job.checkout), step.event_context.may_have_failed_before
            return earlier_attempt(folder, commit, said, may_have_failed)
        except ApiError as error:
            message = f"An earlier attempt could not be looked up: {error}."
            if error.is_outage:
                raise CouldNotRun(f"{message} Run it again.") from None
            tell(message)
            return EarlierAttempt(None, "lost" if job.attempt > 1 else None)

    def _stored_baseline(self) -> Baseline:
        """The stored baseline that is the fewest commits behind."""
        found = []
        for artifacts in self.baselines:
            found.append(baseline := artifacts.baseline(self.step.event_context, self.step.baseline_workflow))
            if not baseline.behind if baseline.run else baseline.is_outage:
                return baseline
        return min(found, key=lambda each: each.behind if each.run else math.inf)

    def _of_what_was_merged(self) -> Path | None:
        """The run of the merge group or the pull request that a push came from. Never that of a fork."""
        job = self.step.job
        if folder := self.artifacts.of_merge_group(job.sha):
            return folder
        pulls = self.step.api.get_if_there(f"commits/{job.sha}/pulls", or_allowed=True) or ()
        own = (
            each for each in pulls if each.get("merged_at") and at(each, "head.repo.id") == job.repository_id
        )
        return self.artifacts.of_earlier_push(pull) if (pull := next(own, None)) else None

    def _dropped_earlier(self) -> list[str]:
        """The cases that dropped in the pull request's last commit, if that failed."""
        job = self.step.job
        if job.event_name not in PULL_REQUEST_EVENTS or at(job.event, "action") == "opened":
            return []
        with contextlib.suppress(EvalgateError, LookupError, TypeError):
            folder = self._earlier_run
            is_earlier = folder and read_stats(folder).commit != commit_of(job.checkout)
            verdict = read_verdict(folder) if folder and is_earlier else None
            return [*map(str, verdict["regressed"])] if verdict and verdict["verdict"] != "pass" else []
        return []

    @cached_property
    def _earlier_run(self) -> Path | None:
        """The folder whose recordings this run may replay."""
        step, job = self.step, self.step.job
        try:
            if step.event_context.kind == "push":
                own = self.artifacts.of_commit(job.sha, step.event_context.branches, job.workflow)
                return own or self._of_what_was_merged()
            # A merge group's recordings reach the baseline.
            if step.pull_request and not (job.event_name == "merge_group" and step.trigger().is_from_fork):
                return self.artifacts.of_earlier_push(step.pull_request)
        except ApiError as error:
            message = f"The recordings of an earlier run could not be fetched: {error}."
            # A first push has none to lose. Any other run would draw its replies a second time.
            if error.is_outage and (step.pull_request or job.attempt > 1):
                raise CouldNotRun(f"{message} Run it again.") from None
            tell(message)
        return None

    def _own(self, path: Path | str) -> Path:
        return Path(path, self.name if self.is_one_of_several else "")

    def _options(self) -> RunOptions:
        step, inputs = self.step, self.step.inputs
        return RunOptions(
            self.config,
            [f"cache={inputs.cache}"] if inputs.cache else (),
            self.folder,
            Selection(shard=parse_shard(inputs.shard) if inputs.shard else None),
            replace(step.trigger(self.name), earlier_failure=self._earlier_attempt.failure),
            BaselineSources(
                inputs.baseline and self._own(inputs.baseline),
                None,
                self._stored_baseline,
                step.event_context.base_commit_if_known,
                step.job.git_variables(inputs.token),
                [*BASH, inputs.setup] if inputs.setup else None,
                step.job.workflow and f".github/workflows/{Path(step.job.workflow).name}",
            ),
            earlier_recordings=lambda: self._earlier_run,
            dropped_earlier=self._dropped_earlier,
            earlier_attempt=self._earlier_attempt.run,
            was_accepted_since=partial(step.was_accepted_since, self.name),
            shared_limits=SharedLimits(pacers=step.pacers),
            watcher=progress(),
        )

    def evaluate(self) -> Outcome:
        if not (reports := [str(self._own(each)) for each in self.step.inputs.reports]):
            return evaluate(self._options())
        if not find_reports(reports):
            raise CouldNotRun(
                f"There is no report at {', '.join(reports)}. See whether the run uploaded one."
            )
        options, has_config = self._options(), self.config.exists()
        outcome, _ = regate(
            reports, options, has_config=has_config, suite=self.name, is_relayed=self.step.is_relay
        )
        return outcome
