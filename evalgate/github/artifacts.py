"""Finds the stored runs that a job may use."""

import copy
import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from evalgate.core.baseline import Baseline, UnfitBaseline
from evalgate.core.report import Report
from evalgate.github.api import Api, ApiError
from evalgate.github.archives import unpack
from evalgate.github.event import EventContext
from evalgate.github.job import PULL_REQUEST_EVENTS, Job, at
from evalgate.github.listing import Listing
from evalgate.storage.baseline import read_baseline
from evalgate.storage.folder import REPORT
from evalgate.storage.stored_run import read_stats
from evalgate.storage.suite_list import read_suite_list
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

NEAR_COMMITS = 5  # For these, each commit is asked for by itself.
MAX_DOWNLOADS = 10
QUEUE = "gh-readonly-queue/"
SEVERAL = "evalgate.suites"  # The name of the artifact of several suites. No one suite can have it.
SCHEDULED_EVENTS = ("schedule", "workflow_dispatch")
# Only those who can write to the repository cause these.
TRUSTED_EVENTS = ("push", *SCHEDULED_EVENTS)
HOW_TO_GET_ONE = (
    "To get one, run this workflow on a push there, with an `actions/upload-artifact` step that uploads "
    "evalgate's `report-dir` as its `artifact-name`."
)


class Artifacts:
    """The artifacts of one name. GitHub lists forks' among the repository's own."""

    def __init__(self, job: Job, api: Api, name: str, scratch: Path, files: Collection[str]) -> None:
        self._job, self._api, self._name, self._scratch, self._files = job, api, name, scratch, files
        self._passed_over: list[str] = []  # Why, for each that would otherwise have served.
        self._faulty: Report | None = None  # The latest of those that ran the whole suite.
        self._last_good: str | None = None  # The commit that those were compared with, however far back.
        self._downloads, self._fetched = 0, set[int]()
        self._listing, self._part = Listing(api, name), ""

    def of_suite(self, name: str) -> "Artifacts":
        """A view of one suite's folder in the artifacts of several. The views share what is fetched."""
        own = copy.copy(self)
        own._part, own._passed_over, own._faulty, own._downloads = name, [], None, 0
        own._last_good = None
        return own

    def suites_in_baseline(self, event_context: EventContext, workflow: str | None) -> dict[str, str] | None:
        """The suites in the base commit's artifact. None where that commit has left no list."""
        commit = event_context.base_commit
        folder = commit and self.of_commit(commit, event_context.branches, workflow)
        return read_suite_list(folder) if folder else None

    def _folder_of(self, artifact: Json) -> Path:
        return self._scratch / f"artifact-{int(artifact['id'])}"

    def _fetch(self, artifact: Json) -> Path | None:
        whole = self._folder_of(artifact)
        if artifact["id"] not in self._fetched:
            archive, path = whole.with_suffix(".zip"), f"actions/artifacts/{artifact['id']}/zip"
            if artifact["expired"] or not self._api.download(path, archive):
                self._passed_over.append("The last one has expired.")
                return None
            unpack(archive, whole, self._files)
            archive.unlink()
            self._fetched.add(artifact["id"])
        if self._part and not (whole / self._part / REPORT).exists():
            self._passed_over.append("The last one has no report of this suite.")
            self._downloads += 1 if self._part in read_suite_list(whole) else MAX_DOWNLOADS  # Then it is new.
            return None
        return whole / self._part

    def _is_of_workflow(self, run: Json, workflow: str | None) -> bool:
        path = str(at(run, "path") or "").partition("@")[0]
        return not (workflow and path) or Path(path).name == Path(workflow).name

    def of_earlier_push(self, pull_request: Json, *, only_this_commit: bool = False) -> Path | None:
        """Fetches the newest artifact of the pull request's branch, of this very commit if there is one."""
        job, workflow = self._job, self._job.workflow
        home, branch, head = (at(pull_request, f"head.{key}") for key in ("repo.id", "ref", "sha"))

        def is_own(artifact: Json) -> bool:
            run = artifact["workflow_run"]
            is_from_branch = run.get("head_repository_id") == home and run.get("head_branch") == branch
            return not artifact["expired"] and is_from_branch

        def could_have_one(run: Json) -> bool:
            is_earlier = run["id"] != job.run_id or job.attempt > 1
            is_from_home = at(run, "head_repository.id") == home
            return is_earlier and is_from_home and self._is_of_workflow(run, workflow)

        listed = sorted(
            filter(is_own, self._listing.first_page),
            key=lambda each: (each["workflow_run"]["head_sha"] != head, -each["id"]),
        )
        found = next(filter(is_own, listed or self._listing.of_runs(could_have_one, branch=branch)), None)
        is_wanted = found and (found["workflow_run"]["head_sha"] == head or not only_this_commit)
        return self._fetch(found) if is_wanted else None

    def _of_commit(
        self, commit: str, branches: list[str], workflow: str | None, *, is_far: bool = False
    ) -> Iterator[Json]:
        """A commit's artifacts, newest first. For one far back, the whole list takes fewer requests."""
        listing, seen = self._listing, set()

        def could_have_one(run: Json) -> bool:
            event = run["event"]
            is_trusted = event in (*TRUSTED_EVENTS, self._job.event_name) and event not in PULL_REQUEST_EVENTS
            is_own_rerun = run["id"] == self._job.run_id and self._job.attempt > 1
            # One that is still going would have its artifact on the first page.
            is_over = run.get("status") in (None, "completed") or is_own_rerun
            return is_trusted and is_over and (event != "push" or self._is_of_workflow(run, workflow))

        known = listing.every_page if is_far else listing.first_page
        listed = [each for each in known if each["workflow_run"]["head_sha"] == commit]
        asked = () if is_far else listing.of_runs(could_have_one, head_sha=commit)
        for artifact in itertools.chain(sorted(listed, key=lambda each: -each["id"]), asked):
            if artifact["id"] not in seen and self._is_candidate(artifact, branches):
                seen.add(artifact["id"])
                yield artifact

    def of_commit(self, commit: str, branches: list[str], workflow: str | None) -> Path | None:
        """Fetches the artifact that a push of this commit has left, or a later run on it."""
        for artifact in self._of_commit(commit, branches, workflow):
            if not artifact["expired"] and self._is_trusted(artifact, workflow):
                return self._fetch(artifact)
        return None

    def of_merge_group(self, commit: str) -> Path | None:
        """Fetches the artifact of the merge queue's run on a commit that has since been pushed."""
        for artifact in self._listing.first_page:
            run = artifact["workflow_run"]
            is_queued = run["head_sha"] == commit and (run.get("head_branch") or "").startswith(QUEUE)
            may_serve = (
                is_queued and self._is_candidate(artifact, [run["head_branch"]]) and not artifact["expired"]
            )
            if may_serve and at(self._listing.run_of(artifact), "event") == "merge_group":
                return self._fetch(artifact)
        return None

    def latest(self, branch: str) -> Path | None:
        """Fetches the branch's newest usable baseline. Run ids order the pushes: a rerun keeps its id."""
        listed = sorted(self._listing.first_page, key=lambda each: (-each["workflow_run"]["id"], -each["id"]))
        for artifact in itertools.chain(listed, self._listing.of_runs(bool, branch=branch, event="push")):
            may_serve = self._downloads < MAX_DOWNLOADS and self._is_candidate(artifact, [branch])
            if may_serve and self._as_baseline(artifact, None):
                return self._fetch(artifact)
        return None

    def _is_trusted(self, artifact: Json, workflow: str | None) -> bool:
        run = self._listing.run_of(artifact)
        if (event := at(run, "event")) == "push" and not self._is_of_workflow(run, workflow):
            path = run["path"].partition("@")[0]
            self._passed_over.append(f"One is from `{path}`; to use it, name that as `baseline-workflow`.")
            return False
        if self._job.event_name == "merge_group" and event == "merge_group":
            # The group ahead in the queue. Its regression is not this one's if it was accepted.
            return bool(at(run, "conclusion") != "failure")
        if self._job.event_name in SCHEDULED_EVENTS and event != "push":
            # A provider change stays red until the next push, and does not become its own baseline.
            is_own = artifact["workflow_run"]["id"] == self._job.run_id
            return event in TRUSTED_EVENTS and not is_own and at(run, "conclusion") != "failure"
        return event in TRUSTED_EVENTS

    def _is_candidate(self, artifact: Json, branches: list[str]) -> bool:
        job, run = self._job, artifact["workflow_run"]
        home = run.get("repository_id") or job.repository_id
        branch = run.get("head_branch") or ""
        is_queued = job.event_name == "merge_group" and branch.startswith(QUEUE)
        is_from_home = home is not None and run.get("head_repository_id") == home
        return is_from_home and (branch in branches or is_queued)

    def baseline(self, event_context: EventContext, workflow: str | None) -> Baseline:
        """The baseline of the commit that the change was made on, or of its nearest ancestor with one."""
        try:
            return self._nearest(event_context, workflow)
        except (ApiError, EvalgateError) as error:
            is_denied = isinstance(error, ApiError) and error.status in (403, 404) and not error.is_outage
            hint = " The job needs the permission `actions: read`." if is_denied else ""
            is_outage = isinstance(error, ApiError) and error.is_outage
            said = str(error).replace(f"{self._scratch}/", "").rstrip(".")
            problem = f"The baseline look-up failed: {said}.{hint}"
            return Baseline(problem=problem, lookup_failed=True, is_outage=is_outage)

    def _nearest(self, event_context: EventContext, workflow: str | None) -> Baseline:
        listing, branches = self._listing, event_context.branches

        def commits_with_one(artifacts: list[Json]) -> set[str]:
            candidates = (each for each in artifacts if self._is_candidate(each, branches))
            return {each["workflow_run"]["head_sha"] for each in candidates}

        # Once the whole list is known: the commits in it that have not been reached yet.
        left = None if listing.has_more else commits_with_one(listing.first_page)
        start = None if left == set() else event_context.base_commit
        reached = set()
        for behind, commit in enumerate(event_context.ancestry.first_parents(start) if start else ()):
            if left is None and behind == NEAR_COMMITS:
                left = commits_with_one(listing.every_page)
            may_serve = self._downloads < MAX_DOWNLOADS or commit == self._last_good
            for artifact in (
                self._of_commit(commit, branches, workflow, is_far=left is not None) if may_serve else ()
            ):
                if baseline := self._as_baseline(artifact, workflow):
                    branch = artifact["workflow_run"]["head_branch"]
                    return replace(
                        baseline, branch=branch, commit=commit, behind=behind, passed_over=self._faulty
                    )
            reached.add(commit)
            is_spent = self._downloads >= MAX_DOWNLOADS and self._last_good in (None, *reached)
            if (is_spent and self._part) or (left is not None and left <= reached):
                break
            if is_spent:
                raise ApiError(f"none of the last {self._downloads} runs can serve. {self._passed_over[0]}")
        if listing.cut_short:
            raise listing.cut_short
        lacking = f"`{next(iter(event_context.branches), '')}` has no usable artifact `{self._name}`."
        problem = " ".join(["No baseline yet:", lacking, *self._passed_over[:1], HOW_TO_GET_ONE])
        return Baseline(problem=problem, passed_over=self._faulty)

    def _as_baseline(self, artifact: Json, workflow: str | None) -> Baseline | None:
        # An expired one is not fetched, so its run need not be looked up.
        may_fetch = artifact["expired"] or self._is_trusted(artifact, workflow)
        if not may_fetch or not (folder := self._fetch(artifact)):
            return None
        self._downloads += 1
        try:
            return read_baseline(folder)
        except UnfitBaseline as error:
            self._passed_over.append(f"The last one cannot serve: {error.why}.")
            self._last_good = self._last_good or next(
                (each.commit for each in read_stats(folder).history[-1:]), None
            )
            if error.report and not (self._faulty or error.report.filtered or error.report.shard):
                self._faulty = error.report
            return None
