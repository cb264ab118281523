"""One step of a workflow: evaluates, tells GitHub, and only then sets the exit code."""

import itertools
import logging
import os
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from evalgate.action.attempts import EarlierAttempt, earlier_attempt, stands
from evalgate.action.inputs import Inputs
from evalgate.action.workspace import hand_back, install_extras, run_setup, withhold_tokens
from evalgate.baselines.finding import BaselineSources
from evalgate.config.file import find_config, peek_name
from evalgate.files.text import shown
from evalgate.formats.folder import EXPERIMENTS, HISTORY, RECORDINGS, REPORT, STATS, VERDICT, default_folder
from evalgate.github.api import Api, ApiError
from evalgate.github.artifacts import Artifacts
from evalgate.github.comments import Comment
from evalgate.github.event import EventContext
from evalgate.github.job import PULL_REQUEST_EVENTS, Job, at
from evalgate.github.label import is_accepted, was_merged_accepted
from evalgate.github.runner_files import MOST_ANNOTATIONS, RunnerFiles, annotate
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.outcome import Outcome, Trigger
from evalgate.model.verdict import Verdict
from evalgate.pipeline.console import as_failure, as_program, progress, show_outcome, tell
from evalgate.pipeline.evaluate import evaluate
from evalgate.pipeline.regate import find_reports, regate, suite_named_in
from evalgate.render import markdown
from evalgate.render.cause_wording import about_cause
from evalgate.run.options import RunOptions
from evalgate.run.selection import Selection, parse_shard
from evalgate.support.errors import CouldNotRun, EvalgateError, Interrupted
from evalgate.support.values import Json

NEEDS_WRITE = " Commenting needs `pull-requests: write`, which a fork's token lacks."


def _annotate_edits(verdict: Verdict, title: str) -> None:
    """In the pull request's diff."""
    for cause in [each for each in verdict.causes or () if each.file and each.finding][:MOST_ANNOTATIONS]:
        annotate(
            "error" if cause.finding == "cause" else "notice",
            about_cause(cause),
            title,
            cause.file,
            cause.line,
        )


class Step:
    def __init__(self, inputs: Inputs, job: Job, files: RunnerFiles, scratch: Path) -> None:
        self._inputs, self._job, self._files, self._scratch = inputs, job, files, scratch
        self._api = Api(job, inputs.token)
        self._known_artifacts: dict[str, Artifacts] = {}
        self._event_context = EventContext(job, self._api)
        self._config = find_config(inputs.config)
        self._suite = peek_name(self._config)
        if inputs.reports and not self._config.exists():
            self._suite = suite_named_in(inputs.reports) or self._suite
        index = inputs.shard.partition("/")[0].strip()
        self._name = f"{self._suite}-shard-{int(index)}" if index.isdecimal() else self._suite
        self._folder = default_folder(self._config.parent, self._name)

    def _warn(self, message: str) -> None:
        annotate("warning", message, f"evalgate {self._suite}")

    @cached_property
    def _pull_request(self) -> Json:
        try:
            return self._event_context.pull_request
        except ApiError as error:
            self._warn(f"The pull request could not be looked up: {error}.")
            return None

    @cached_property
    def _comment(self) -> Comment | None:
        return Comment(self._job, self._api, self._pull_request, self._suite) if self._pull_request else None

    @cached_property
    def _is_accepted(self) -> bool:
        try:
            if self._comment and not self._inputs.shard:
                return is_accepted(self._job, self._api, self._pull_request, self._comment)
        except ApiError as error:
            self._warn(
                f"The accept label could not be tied to this commit: {error}. Remove it and add it again."
            )
        return False

    @cached_property
    def _trigger(self) -> Trigger:
        number = self._pull_request["number"] if self._pull_request else None
        kind, home = self._event_context.kind, at(self._pull_request, "head.repo.id")
        # A relayed report has been compared already, perhaps with a base commit that its job ran.
        needs_baseline = kind == "pull_request" and self._job.event_name != "workflow_run"
        is_from_fork = home not in (None, self._job.repository_id)
        return Trigger(
            kind,
            self._is_accepted or self._inputs.accept == "true",
            needs_baseline,
            is_from_fork,
            self._earlier_attempt.failure,
            number,
        )

    @cached_property
    def _earlier_attempt(self) -> EarlierAttempt:
        is_new = self._job.attempt == 1 and at(self._job.event, "action") in ("opened", "synchronize")
        if is_new or not (self._pull_request and self._job.event_name in PULL_REQUEST_EVENTS):
            return EarlierAttempt()
        comment = None if self._inputs.shard else self._comment
        try:
            folder = self._artifacts(self._name).of_earlier_push(self._pull_request, only_this_commit=True)
            return earlier_attempt(self._job, self._api, folder, comment)
        except ApiError as error:
            if error.is_outage:
                raise CouldNotRun(
                    f"An earlier attempt could not be looked up: {error}. Run it again."
                ) from None
            tell(f"An earlier attempt could not be looked up: {error}.")
            return EarlierAttempt(None, "lost" if self._job.attempt > 1 else None)

    def _artifacts(self, name: str) -> Artifacts:
        if name not in self._known_artifacts:
            files = (REPORT, STATS, VERDICT, RECORDINGS, EXPERIMENTS, HISTORY)
            self._known_artifacts[name] = Artifacts(
                self._job, self._api, f"evalgate-{name}", self._scratch, files
            )
        return self._known_artifacts[name]

    def _stored_baseline(self) -> Baseline | NoBaseline:
        artifacts = self._artifacts(self._suite)
        # A nightly run has a workflow of its own, and is compared with that of the pushes.
        own = None if self._event_context.kind == "schedule" else self._job.workflow
        return artifacts.baseline(self._event_context, self._inputs.baseline_workflow or own)

    def _was_accepted_since(self, baseline: Baseline) -> bool:
        if self._event_context.kind != "push":
            return False
        commits = self._event_context.ancestry.first_parents(self._job.sha)
        try:
            return was_merged_accepted(self._api, itertools.islice(commits, baseline.behind + 1))
        except ApiError as error:
            self._warn(f"The labels of the merged pull request could not be looked up: {error}.")
            return False

    def _earlier_recordings(self) -> Path | None:
        artifacts, folder = self._artifacts(self._name), None
        try:
            if self._event_context.kind == "push":
                folder = artifacts.of_commit(self._job.sha, self._event_context.branches, self._job.workflow)
            elif self._pull_request:
                folder = artifacts.of_earlier_push(self._pull_request)
        except ApiError as error:
            message = f"The recordings of an earlier run could not be fetched: {error}."
            # A first push has none to lose. Any other run would draw its replies a second time.
            if error.is_outage and (self._pull_request or self._job.attempt > 1):
                raise CouldNotRun(f"{message} Run it again.") from None
            tell(message)
        return folder

    def _options(self) -> RunOptions:
        inputs = self._inputs
        return RunOptions(
            self._config,
            [f"cache={inputs.cache}"] if inputs.cache else (),
            self._folder,
            Selection(shard=parse_shard(inputs.shard) if inputs.shard else None),
            self._trigger,
            BaselineSources(
                inputs.baseline,
                None,
                self._stored_baseline,
                self._event_context.base_commit_if_known,
                self._job.git_variables(inputs.token),
            ),
            earlier_recordings=self._earlier_recordings,
            earlier_attempt=self._earlier_attempt.run,
            was_accepted_since=self._was_accepted_since,
            watcher=progress(),
        )

    def _gate_reports(self) -> Outcome:
        inputs = self._inputs
        self._event_context.check_is_for_a_pull_request()
        if not find_reports(inputs.reports):
            raise CouldNotRun(
                f"There is no report at {', '.join(inputs.reports)}. See whether the run uploaded one."
            )
        is_relayed, has_config = self._job.event_name == "workflow_run", self._config.exists()
        return regate(
            inputs.reports, self._options(), has_config=has_config, suite=self._suite, is_relayed=is_relayed
        )[0]

    def _evaluate(self) -> Outcome:
        inputs = self._inputs
        inputs.check()
        install_extras(inputs.extras)
        if inputs.reports:
            return self._gate_reports()
        if self._job.event_name == "workflow_run":
            raise EvalgateError(
                "Under workflow_run, which has secrets, nothing is run. Give the input `reports`."
            )
        self._event_context.check_checkout()
        options = self._options()
        if inputs.setup:
            run_setup(inputs.setup, self._scratch)
        return evaluate(options)

    def _publish(
        self,
        summary: str,
        outputs: dict[str, str],
        verdict: Verdict | None = None,
        *,
        has_failed: bool = False,
    ) -> None:
        has_report = "pass-rate" in outputs  # Else the folder may hold an older one.
        outputs = dict.fromkeys(("verdict", "pass-rate", "mean-score", "regression"), "") | outputs
        # Relative, since the container's workspace has another path on the runner.
        outputs["report-dir"] = shown(self._folder) if has_report else ""
        self._files.set_outputs(outputs | {"artifact-name": f"evalgate-{self._name}"})
        self._files.add_summary(summary)
        is_part = self._inputs.shard or self._job.event_name == "merge_group"
        if is_part or self._inputs.comment == "false" or not self._comment:
            return
        link = f"[The run]({self._job.run_url})" + (
            " has `report.html` in its artifact." if has_report else ""
        )
        try:
            if not self._comment.post(
                f"{summary}\n<sub>{link}</sub>\n",
                accepted=self._is_accepted,
                has_failed=has_failed,
                only_updates=self._inputs.comment == "changes"
                and verdict is not None
                and not verdict.has_news,
            ):
                tell("A newer run has the comment, so this one leaves it alone.")
        except ApiError as error:
            hint = "" if error.is_outage else NEEDS_WRITE
            self._warn(f"The comment could not be posted: {error}. The result is in the job summary.{hint}")

    def run(self) -> int:
        title, file = f"evalgate {self._suite}", shown(self._config)
        try:
            outcome = self._evaluate()
        except Exception as error:
            failure = as_failure(error)
            if isinstance(failure, Interrupted):
                raise
            inconclusive = isinstance(failure, CouldNotRun)
            annotate("error", str(failure), title, file)
            self._publish(
                markdown.failure(self._suite, str(failure), inconclusive=inconclusive),
                {"verdict": "inconclusive"} if inconclusive else {},
            )
            return failure.exit_code
        show_outcome(outcome, self._folder)
        report, verdict = outcome.run.report, outcome.verdict
        outputs = {"pass-rate": str(report.pass_rate), "mean-score": str(report.mean_score)}
        if verdict is not None:
            outputs["verdict"] = verdict.verdict
            outputs["regression"] = "" if verdict.regression is None else str(verdict.regression)
            _annotate_edits(verdict, title)
            for reason in verdict.reasons[:MOST_ANNOTATIONS]:
                annotate("warning" if verdict.only_warns else "error", reason, title, file)
            for warning in verdict.warnings[: MOST_ANNOTATIONS - 1]:
                self._warn(warning)
        has_failed = verdict is not None and stands(report, verdict.as_json())
        self._publish(markdown.summary(outcome), outputs, verdict, has_failed=has_failed)
        return outcome.exit_code


def main() -> None:
    with as_program(), tempfile.TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as scratch:
        environment = dict(os.environ)
        inputs, job = Inputs.from_environment(environment), Job.from_environment(environment)
        withhold_tokens(inputs.token)
        logging.getLogger("github").setLevel(logging.CRITICAL)
        os.chdir(job.workspace)
        try:
            code = Step(inputs, job, RunnerFiles(environment), Path(scratch)).run()
        finally:
            hand_back(job.workspace)
    sys.exit(code)
