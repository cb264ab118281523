"""What an event asks to have evaluated: which pull request, made on which commit of which branch."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal

from evalgate.github.api import PAGE_SIZE, Api, ApiError
from evalgate.github.job import PULL_REQUEST_EVENTS, Job, at
from evalgate.process.git import commit_of, parents_of
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

MAX_ATTEMPTS = 10  # That are looked up.
MAX_ANCESTORS = 300
SINGLE_LOOKUPS = 10  # Beyond these, commits are fetched by the page.


class Ancestry:
    """Finds a commit's ancestors: in the checkout where it has them, else on GitHub."""

    def __init__(self, api: Api, checkout: Path) -> None:
        self._api, self._checkout = api, checkout
        self._parents: dict[str, list[str]] = {}
        self._lookups = 0

    def parents(self, commit: str) -> list[str]:
        if commit not in self._parents and (local := parents_of(self._checkout, commit)) is not None:
            return local
        if commit not in self._parents and self._lookups >= SINGLE_LOOKUPS:
            for each in self._api.get_if_there("commits", sha=commit, per_page=PAGE_SIZE) or ():
                self._parents[each["sha"]] = [parent["sha"] for parent in each["parents"]]
        if commit not in self._parents:
            self._lookups += 1
            found = self._api.get_if_there(f"git/commits/{commit}")
            self._parents[commit] = [parent["sha"] for parent in found["parents"]] if found else []
        return self._parents[commit]

    def first_parents(self, commit: str) -> Iterator[str]:
        """The commit itself, then the branch that it is on."""
        for _ in range(MAX_ANCESTORS):
            yield commit
            if not (parents := self.parents(commit)):
                return
            commit = parents[0]


class EventContext:
    def __init__(self, job: Job, api: Api) -> None:
        self._job, self._api = job, api
        self.ancestry = Ancestry(api, job.checkout)

    @property
    def kind(self) -> Literal["pull_request", "push", "schedule"]:
        name = self._job.event_name
        is_of_one = name in (*PULL_REQUEST_EVENTS, "merge_group", "workflow_run")
        if is_of_one or at(self._job.event, "pull_request"):
            return "pull_request"
        return "push" if name == "push" else "schedule"

    @cached_property
    def pull_request(self) -> Json:
        """The pull request: as the event has it, or as GitHub has it now where the event names none."""
        event = self._job.event
        if queued := re.search(r"/pr-(\d+)-\w+$", at(event, "merge_group.head_ref") or ""):
            return self._api.get_if_there(f"pulls/{queued[1]}")
        if run := at(event, "workflow_run"):
            # A fork's run lists no pull request, and a number in its artifact could be anyone's.
            home = run.get("head_repository")
            owner = at(home, "owner.login") or str(at(home, "full_name")).split("/")[0]
            found = self._api.items("pulls", 3, state="open", head=f"{owner}:{run['head_branch']}")
            return next((pull for pull in found if at(pull, "head.sha") == run["head_sha"]), None)
        return at(event, "pull_request")

    @property
    def branches(self) -> list[str]:
        """The branches whose pushes may give the baseline, the target first."""
        event = self._job.event
        target = at(event, "merge_group.base_ref") or at(self.pull_request, "base.ref") or self._job.branch
        names = [target, at(self.pull_request, "stack.base.ref"), at(event, "repository.default_branch")]
        return list(dict.fromkeys(name.removeprefix("refs/heads/") for name in names if name))

    @cached_property
    def base_commit(self) -> str | None:
        job = self._job
        if base := at(job.event, "merge_group.base_sha"):
            return str(base)
        if self.kind == "schedule":
            return job.sha
        if self.kind == "push":
            before = at(job.event, "before") or ""
            return next(iter(self.ancestry.parents(job.sha)), before if before.strip("0") else None)
        pull = self.pull_request
        stated: str | None = at(pull, "base.sha")  # It can lag behind the branch by hours.
        head = at(pull, "head.sha")
        if stated and head and job.sha != head == commit_of(job.checkout):
            # The head was checked out, not the test merge.
            compared = self._api.get_if_there(f"compare/{stated}...{head}", per_page=1)
            return at(compared, "merge_base_commit.sha") or stated
        merge = job.sha if job.event_name == "pull_request" else at(pull, "merge_commit_sha")
        parents = self.ancestry.parents(merge) if merge and merge != head else []
        return parents[0] if len(parents) > 1 else stated

    def base_commit_if_known(self) -> str | None:
        try:
            return self.base_commit if self.kind == "pull_request" else None
        except ApiError:
            return None

    def may_have_failed_before(self) -> bool:
        """Whether an earlier attempt of this workflow run failed, or nothing is known of it."""
        numbers = range(self._job.attempt - 1, 0, -1)[:MAX_ATTEMPTS]
        paths = (f"actions/runs/{self._job.run_id}/attempts/{number}" for number in numbers)
        return any(at(self._api.get_if_there(path), "conclusion") in (None, "failure") for path in paths)

    def check_checkout(self) -> None:
        job = self._job
        if job.event_name == "pull_request_target" and commit_of(job.checkout) == job.sha:
            raise EvalgateError(
                "Under pull_request_target the target branch is checked out, so this would say nothing of "
                "the pull request. Use the event `pull_request`."
            )

    def check_is_for_a_pull_request(self) -> None:
        cause = at(self._job.event, "workflow_run.event")
        if self._job.event_name == "workflow_run" and cause not in (None, *PULL_REQUEST_EVENTS):
            raise EvalgateError(
                "Under workflow_run, only a pull request's report can be posted. Give the job "
                "`if: github.event.workflow_run.event == 'pull_request'`."
            )
