"""Finds the stored runs that a job may use, and unpacks them without trusting them."""

import contextlib
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evalgate.core import limits
from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.errors import EvalgateError, UnfitBaseline
from evalgate.core.report import Report
from evalgate.core.values import Json
from evalgate.github.api import Api, ApiError, TooManyPages
from evalgate.github.event import EventContext
from evalgate.github.job import Job, at

MOST_PAGES = 30
MOST_DOWNLOADS = 10
_TRANSCRIPT = re.compile(r"cases/[A-Za-z0-9_-]{1,100}\.transcript\.json")
DRIFT_EVENTS = ("schedule", "workflow_dispatch")
# Only those who can write to the repository cause these.
TRUSTED_EVENTS = ("push", *DRIFT_EVENTS)
HOW_TO_GET_ONE = (
    "To get one, run this workflow on a push there, with an `actions/upload-artifact` step that uploads "
    "evalgate's `report-dir` as its `artifact-name`. Or set `missing_baseline: run`."
)


def _unpack_transcripts(archive: zipfile.ZipFile, folder: Path) -> None:
    """As many as there is room for. They only explain a verdict, so one can be done without."""
    room = limits.TRANSCRIPT_BYTES
    for member in archive.infolist()[: 2 * limits.CASES]:
        is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if (
            _TRANSCRIPT.fullmatch(member.filename)
            and is_usual
            and member.file_size <= min(room, limits.FILE_BYTES)
        ):
            room -= member.file_size
            with contextlib.suppress(OSError):
                archive.extract(member, folder)


def unpack(archive: Path, folder: Path, names: Collection[str]) -> None:
    """Takes only the named files and the transcripts, so that no other path in the archive is ever used."""
    room = limits.REPORT_BYTES
    folder.mkdir(exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            for member in (each for each in opened.infolist() if each.filename in names):
                room -= member.file_size  # zipfile reads no further than the size that is declared.
                if room < 0:
                    raise ApiError(f"it unpacks to more than {limits.megabytes(limits.REPORT_BYTES)}")
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ApiError("it is not compressed as GitHub's archives are")
                opened.extract(member, folder)
            _unpack_transcripts(opened, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ApiError(f"the artifact is a damaged archive ({error})") from None


class Artifacts:
    """Those of one name. GitHub lists them in no stated order, and forks' among the repository's own."""

    def __init__(self, job: Job, api: Api, name: str, scratch: Path, files: Collection[str]) -> None:
        self._job, self._api, self._name, self._scratch, self._files = job, api, name, scratch, files
        self._passed_over: list[str] = []  # Why, for each that would otherwise have served.
        self._faulty: Report | None = None  # The latest of those that ran the whole suite.
        self._downloads = 0
        self._cut_short: ApiError | None = None

    @cached_property
    def _listed(self) -> list[Json]:
        found = []
        try:
            for artifact in self._api.items("actions/artifacts", MOST_PAGES, "artifacts", name=self._name):
                if artifact["name"] == self._name and at(artifact, "workflow_run.id"):
                    found.append(artifact)
        except TooManyPages as error:
            self._cut_short = error
        return found

    def _fetch(self, artifact: Json) -> Path | None:
        folder = self._scratch / f"artifact-{int(artifact['id'])}"
        archive = folder.with_suffix(".zip")
        if artifact["expired"] or not self._api.download(f"actions/artifacts/{artifact['id']}/zip", archive):
            self._passed_over.append("The last one has expired.")
            return None
        unpack(archive, folder, self._files)
        archive.unlink()
        return folder

    def of_earlier_push(self, pull_request: Json) -> Path | None:
        """The newest from the pull request's own branch, of this very commit if there is one."""
        head = (at(pull_request, "head.repo.id"), at(pull_request, "head.ref"))
        own = [
            artifact
            for artifact in self._listed
            if (at(artifact, "workflow_run.head_repository_id"), at(artifact, "workflow_run.head_branch"))
            == head
            and not artifact["expired"]
        ]
        own.sort(
            key=lambda each: (each["workflow_run"]["head_sha"] == at(pull_request, "head.sha"), each["id"])
        )
        return self._fetch(own[-1]) if own else None

    def of_this_commit(self, branches: list[str]) -> Path | None:
        """What an earlier run on the same push has left."""
        own = (
            each for each in self._candidates(branches) if each["workflow_run"]["head_sha"] == self._job.sha
        )
        for artifact in sorted(own, key=lambda each: -each["id"]):
            if not artifact["expired"] and self._is_trusted(artifact, self._job.workflow):
                return self._fetch(artifact)
        return None

    def _is_trusted(self, artifact: Json, workflow: str | None) -> bool:
        run = self._api.get_if_there(f"actions/runs/{artifact['workflow_run']['id']}")
        event, path = at(run, "event"), str(at(run, "path") or "").partition("@")[0]
        if event == "push" and workflow and path and Path(path).name != Path(workflow).name:
            self._passed_over.append(f"One is from `{path}`; to use it, name that as `baseline-workflow`.")
            return False
        if self._job.event_name == "merge_group" and event == "merge_group":
            # The group ahead in the queue. Its regression is not this one's if it was accepted.
            return bool(at(run, "conclusion") != "failure")
        if self._job.event_name in DRIFT_EVENTS and event != "push":
            # A drift stays red until the next push, and does not become its own baseline.
            is_own = artifact["workflow_run"]["id"] == self._job.run_id
            return event in TRUSTED_EVENTS and not is_own and at(run, "conclusion") != "failure"
        return event in TRUSTED_EVENTS

    def _candidates(self, branches: list[str]) -> Iterator[Json]:
        job = self._job
        for artifact in self._listed:
            run = artifact["workflow_run"]
            home = run.get("repository_id") or job.repository_id
            is_ours = home is not None and run.get("head_repository_id") == home
            branch = run.get("head_branch") or ""
            is_queued = job.event_name == "merge_group" and branch.startswith("gh-readonly-queue/")
            if is_ours and (branch in branches or is_queued):
                yield artifact

    def baseline(
        self, event_context: EventContext, workflow: str | None, read: Callable[[Path], Baseline]
    ) -> Baseline | NoBaseline:
        """That of the commit that the change was made on, or of its nearest ancestor that has one."""
        try:
            return self._nearest(event_context, workflow, read)
        except (ApiError, EvalgateError) as error:
            hint = (
                " The job needs the permission `actions: read`."
                if isinstance(error, ApiError) and error.status in (403, 404) and not error.is_outage
                else ""
            )
            is_outage = isinstance(error, ApiError) and error.is_outage
            said = str(error).replace(f"{self._scratch}/", "").rstrip(".")
            return NoBaseline(
                f"The baseline look-up failed: {said}.{hint}", lookup_failed=True, is_outage=is_outage
            )

    def _nearest(
        self, event_context: EventContext, workflow: str | None, read: Callable[[Path], Baseline]
    ) -> Baseline | NoBaseline:
        by_commit: dict[str, list[Json]] = defaultdict(list)
        for artifact in self._candidates(event_context.branches):
            by_commit[artifact["workflow_run"]["head_sha"]].append(artifact)
        start = event_context.base_commit if by_commit else None
        for behind, commit in enumerate(event_context.history.first_parents(start) if start else ()):
            for artifact in sorted(by_commit.pop(commit, ()), key=lambda each: -each["id"]):
                if baseline := self._as_baseline(artifact, workflow, read):
                    branch = artifact["workflow_run"]["head_branch"]
                    return replace(
                        baseline, branch=branch, commit=commit, behind=behind, passed_over=self._faulty
                    )
            if not by_commit:
                break
            if self._downloads >= MOST_DOWNLOADS:
                raise ApiError(f"none of the last {self._downloads} runs can serve. {self._passed_over[0]}")
        if self._cut_short:
            raise self._cut_short
        lacking = f"`{next(iter(event_context.branches), '')}` has no usable artifact `{self._name}`."
        return NoBaseline(
            " ".join(["No baseline yet:", lacking, *self._passed_over[:1], HOW_TO_GET_ONE]),
            passed_over=self._faulty,
        )

    def _as_baseline(
        self, artifact: Json, workflow: str | None, read: Callable[[Path], Baseline]
    ) -> Baseline | None:
        # An expired one is not fetched, so its run need not be looked up.
        folder = (
            self._fetch(artifact) if artifact["expired"] or self._is_trusted(artifact, workflow) else None
        )
        if folder is None:
            return None
        self._downloads += 1
        try:
            return read(folder)
        except UnfitBaseline as error:
            self._passed_over.append(f"The last one cannot serve: {error.why}.")
            if error.report and not (self._faulty or error.report.filtered or error.report.shard):
                self._faulty = error.report
            return None
