"""Whether the accept label counts. It does for the head commit that it was added on, and for no later one."""

import itertools
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from evalgate.core.verdict import ACCEPT_LABEL
from evalgate.github.api import Api
from evalgate.github.comments import Comment
from evalgate.github.job import Job, at
from evalgate.util.values import Json

MAX_PAGES = 30
OPENING = timedelta(seconds=60)  # A label that a pull request is opened with is added a moment later.

MAX_COMMITS = 10


def _key(name: Json) -> str:
    return "".join(str(name).casefold().split())


def _label_for(suite: str | None) -> str:
    return _key(ACCEPT_LABEL if suite is None else f"{ACCEPT_LABEL}:{suite}")


def _is_among(label: str, labels: Collection[Json] | None) -> bool:
    return any(_key(at(each, "name")) == label for each in labels or ())


def _head_when_labelled(api: Api, pull_request: Json, label: str) -> str | None:
    """The head commit when the label was added, by the last run before then: commit dates can be forged."""
    added = [
        event["created_at"]
        for event in api.items(f"issues/{pull_request['number']}/events", MAX_PAGES)
        if event.get("event") == "labeled" and _is_among(label, [event.get("label")])
    ]
    if not added:
        return None
    found = api.get("actions/runs", branch=at(pull_request, "head.ref"), event="pull_request", per_page=100)
    home = at(pull_request, "head.repo.id")
    own = [run for run in found["workflow_runs"] if at(run, "head_repository.id") == home]
    own.sort(key=lambda run: run["created_at"])
    earlier = [run for run in own if run["created_at"] <= max(added)]
    if earlier:
        return str(earlier[-1]["head_sha"])
    return str(own[0]["head_sha"]) if own and _came_with_the_opening(max(added), pull_request) else None


def _came_with_the_opening(added: str, pull_request: Json) -> bool:
    opened = pull_request.get("created_at") or added
    return datetime.fromisoformat(added) - datetime.fromisoformat(opened) <= OPENING


def is_accepted(job: Job, api: Api, pull_request: Json, comment: Comment, suite: str | None) -> bool:
    """Whether the label for that suite counts, or without a suite the label for all."""
    label = _label_for(suite)
    # A job that is run again has the event and the labels of its first time.
    current = api.get_if_there(f"pulls/{pull_request['number']}") if job.attempt > 1 else None
    is_there = _is_among(label, at(current or pull_request, "labels"))
    if at(job.event, "action") == "labeled" and _is_among(label, [job.event.get("label")]):
        return is_there or not current
    if not is_there:
        return False
    if at(job.event, "action") == "opened" and not current:
        return True
    return comment.says_accepted(suite) or _head_when_labelled(api, pull_request, label) == at(
        pull_request, "head.sha"
    )


def was_merged_accepted(api: Api, commits: Iterable[str], suite: str) -> bool:
    """Whether any of the commits came with a merged pull request that has a label for this suite."""
    latest = itertools.islice(commits, MAX_COMMITS)
    asked = (api.get_if_there(f"commits/{commit}/pulls") or () for commit in latest)
    merged = (pull for pulls in asked for pull in pulls if pull.get("merged_at"))
    return any(_is_among(_label_for(each), pull.get("labels")) for pull in merged for each in (None, suite))
