"""What the suites of one step of a workflow share: the job, its pull request and the comment."""

import contextlib
import itertools
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from evalgate.app.action.inputs import Inputs
from evalgate.app.action.workspace import install_extras, run_setup
from evalgate.app.console import tell
from evalgate.app.reruns import stands
from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Outcome, Trigger
from evalgate.github.api import Api, ApiError
from evalgate.github.artifacts import Artifacts
from evalgate.github.comments import Comment
from evalgate.github.event import EventContext
from evalgate.github.job import Job, at
from evalgate.github.label import is_accepted, was_merged_accepted
from evalgate.github.runner_files import Annotation, RunnerFiles, annotate
from evalgate.providers.pacing import Pacer
from evalgate.storage.folder import BASE, EXPERIMENTS, HISTORY, OLD_CASES, RECORDINGS, REPORT, STATS, VERDICT
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

NEEDS_WRITE = " Commenting needs `pull-requests: write`, which a fork's token lacks."


class Step:
    def __init__(self, inputs: Inputs, job: Job, files: RunnerFiles, scratch: Path, name: str) -> None:
        """`name` identifies the step's comment on the pull request."""
        self.inputs, self.job, self._files, self.scratch, self.name = inputs, job, files, scratch, name
        self.api = Api(job, inputs.token)
        self.event_context = EventContext(job, self.api)
        self.pacers: dict[str, Pacer] = {}
        self.annotations: list[list[Annotation]] = [[]]  # The first list is of the step itself.
        self._labels: dict[str | None, bool] = {}  # Whether each suite's label counts. None is for all.
        self._known_artifacts: dict[str, Artifacts] = {}

    def warn(self, message: str) -> None:
        tell(f"Warning: {message}")
        self.annotations[0].append(Annotation("warning", message, f"evalgate {self.name}"))

    @cached_property
    def pull_request(self) -> Json:
        try:
            return self.event_context.pull_request
        except ApiError as error:
            self.warn(f"The pull request could not be looked up: {error}.")
            return None

    @cached_property
    def comment(self) -> Comment | None:
        return Comment(self.job, self.api, self.pull_request, self.name) if self.pull_request else None

    def says_failed(self, suite: str) -> bool | None:
        """Whether the comment says that this commit has failed. None where it knows nothing of it."""
        with contextlib.suppress(ApiError):  # Then it has not been able to comment either.
            return self.comment.says_failed(suite) if self.comment else None
        return None

    def _has_label(self, suite: str | None) -> bool:
        try:
            if self.comment and not self.inputs.shard and suite not in self._labels:
                self._labels[suite] = is_accepted(self.job, self.api, self.pull_request, self.comment, suite)
        except ApiError as error:
            self.warn(
                f"The accept label could not be tied to this commit: {error}. Remove it and add it again."
            )
        return self._labels.setdefault(suite, False)

    def was_accepted_since(self, suite: str, baseline: Baseline) -> bool:
        if self.event_context.kind != "push":
            return False
        commits = self.event_context.ancestry.first_parents(self.job.sha)
        try:
            return was_merged_accepted(self.api, itertools.islice(commits, baseline.behind + 1), suite)
        except ApiError as error:
            self.warn(f"The labels of the merged pull request could not be looked up: {error}.")
            return False

    def trigger(self, suite: str | None = None) -> Trigger:
        number = self.pull_request["number"] if self.pull_request else None
        kind, home = self.event_context.kind, at(self.pull_request, "head.repo.id")
        # A relayed report has been compared already, perhaps with a base commit that its job ran.
        needs_baseline = kind == "pull_request" and not self.is_relay
        is_from_fork = home not in (None, self.job.repository_id)
        accepted = self._has_label(None) or self._has_label(suite) or self.inputs.accept == "true"
        return Trigger(kind, accepted, needs_baseline, is_from_fork, pull_request=number)

    @property
    def is_relay(self) -> bool:
        return self.job.event_name == "workflow_run"

    @property
    def baseline_workflow(self) -> str | None:
        """The workflow whose runs may give the baseline. A nightly run takes that of the pushes."""
        own = None if self.event_context.kind == "schedule" else self.job.workflow
        return self.inputs.baseline_workflow or own

    def artifacts(self, name: str) -> Artifacts:
        if name not in self._known_artifacts:
            files = (REPORT, STATS, VERDICT, RECORDINGS, EXPERIMENTS, HISTORY, BASE, OLD_CASES)
            self._known_artifacts[name] = Artifacts(self.job, self.api, name, self.scratch, files)
        return self._known_artifacts[name]

    def prepare(self) -> None:
        self.inputs.check()
        install_extras(self.inputs.extras)
        if self.inputs.reports:
            self.event_context.check_is_for_a_pull_request()
            return
        if self.is_relay:
            raise EvalgateError(
                "Under workflow_run, which has secrets, nothing is run. Give the input `reports`."
            )
        self.event_context.check_checkout()
        if self.inputs.setup:
            run_setup(self.inputs.setup, self.scratch)

    def publish(
        self, summary: str, outputs: dict[str, str], outcomes: Mapping[str, Outcome], *, has_news: bool
    ) -> None:
        blank = dict.fromkeys(("verdict", "pass-rate", "mean-score", "regression", "report-dir"), "")
        self._files.set_outputs(blank | outputs)
        self._files.add_summary(summary)
        self._post(summary, outcomes, has_news=has_news)
        annotate(self.annotations)

    def _post(self, summary: str, outcomes: Mapping[str, Outcome], *, has_news: bool) -> None:
        is_part = self.inputs.shard or self.job.event_name == "merge_group"
        if is_part or self.inputs.comment == "false" or not self.comment:
            return
        link = f"[The run]({self.job.run_url})" + " has `report.html` in its artifact." * bool(outcomes)
        failed = [
            name
            for name, each in outcomes.items()
            if each.verdict is not None and stands(each.run.report, each.verdict.as_json())
        ]
        try:
            if not self.comment.post(
                f"{summary}\n<sub>{link}</sub>\n",
                accepted=[suite for suite in (None, *self._labels.keys() - {None}) if self._has_label(suite)],
                failed_suites=failed,
                only_updates=self.inputs.comment == "changes" and not has_news,
            ):
                tell("A newer run has the comment, so this one leaves it alone.")
        except ApiError as error:
            hint = "" if error.is_outage else NEEDS_WRITE
            self.warn(f"The comment could not be posted: {error}. The result is in the job summary.{hint}")
