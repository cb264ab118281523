"""The one comment that a suite, or a set of suites, has on a pull request."""

import re
import time
from collections.abc import Collection
from functools import cached_property
from urllib.parse import quote, unquote

from evalgate.github.api import Api, ApiError
from evalgate.github.job import Job, at
from evalgate.util.values import Json

MAX_PAGES = 100
TRIES = 3
ACTIONS_BOT = "github-actions[bot]"
# Only the second line is read, so that nothing quoted further down can pass for it.
_STATE = re.compile(
    r".*\r?\n<!-- evalgate-state head=(?P<head>\w*) run=(?P<run>\d+) accepted=(?P<accepted>\S*)"
    r"(?: failed=(?P<failed>\w+)(?P<suites>\S*))? -->"
)


class Comment:
    def __init__(self, job: Job, api: Api, pull_request: Json, name: str) -> None:
        self._job, self._api, self._name = job, api, name
        self._number, self._head = pull_request["number"], at(pull_request, "head.sha") or ""
        self._marker = f"<!-- evalgate:{name} -->"

    @cached_property
    def _login(self) -> str | None:
        """The login of the token's owner, or None. Only a person's token may ask who it is."""
        login: str | None = at(self._api.get_if_there("/user", or_allowed=True), "login")
        return login

    def _is_ours(self, comment: Json) -> bool:
        author = at(comment, "user.login")
        if self._login:
            return bool(author == self._login)
        is_an_app = at(comment, "user.type") == "Bot" and _STATE.match(comment["body"])
        return author == ACTIONS_BOT or bool(is_an_app)

    def find(self) -> Json:
        comments = self._api.items(f"issues/{self._number}/comments", MAX_PAGES)
        marked = (each for each in comments if (each.get("body") or "").startswith(self._marker))
        return next(filter(self._is_ours, marked), None)

    @cached_property
    def _found(self) -> Json:
        """The comment as it was when this run began."""
        return self.find()

    def says_accepted(self, suite: str | None) -> bool:
        """Whether an earlier run saw that suite's label, or the one for all, being added on this commit."""
        state = _STATE.match(at(self._found, "body") or "")
        return bool(state and self._acceptance(suite) in state["accepted"].split(","))

    def _acceptance(self, suite: str | None) -> str:
        return self._head if suite is None else f"{self._head}:{quote(suite)}"

    def _failed_in(self, state: re.Match[str] | None) -> set[str]:
        """The suites that an earlier run of this very merge has failed."""
        if not (state and state["failed"] == self._job.sha):
            return set()
        return {*map(unquote, state["suites"].split(",")[1:])} or {self._name}

    def says_failed(self, suite: str) -> bool | None:
        """Whether an earlier run of this very merge has failed. None where it knows nothing of the commit."""
        state = _STATE.match(at(self._found, "body") or "")
        return suite in self._failed_in(state) if state and state["head"] == self._head else None

    def _is_stale(self, existing: Json) -> bool:
        live_head = at(self._api.get_if_there(f"pulls/{self._number}", or_allowed=True), "head.sha")
        if live_head and self._head and live_head != self._head:
            return True
        state = _STATE.match(at(existing, "body") or "")
        is_overtaken = bool(state and state["head"] == self._head and int(state["run"]) > self._job.run_id)
        return is_overtaken and self._job.attempt == 1

    def post(
        self,
        text: str,
        *,
        accepted: Collection[str | None],
        failed_suites: Collection[str],
        only_updates: bool,
    ) -> bool:
        """Creates or updates the comment. Returns False if a newer run has taken it over."""
        labels = ",".join(map(self._acceptance, accepted))
        state = f"head={self._head} run={self._job.run_id} accepted={labels}"
        for tries_left in reversed(range(TRIES)):
            # Looked up each time, since a request that failed may have created it all the same.
            existing = self.find()
            names = self._failed_in(_STATE.match(at(existing, "body") or "")).union(failed_suites)
            which = "".join(f",{quote(name)}" for name in sorted(names - {self._name}))
            failed = f" failed={self._job.sha}{which}" if names else ""
            body = {"body": f"{self._marker}\n<!-- evalgate-state {state}{failed} -->\n{text}"}
            if only_updates and not existing:
                break
            if self._is_stale(existing):
                return False
            try:
                if existing:
                    self._api.send("PATCH", f"issues/comments/{existing['id']}", body)
                else:
                    self._api.send("POST", f"issues/{self._number}/comments", body)
                break
            except ApiError as error:
                was_deleted = existing and error.status == 404
                if not tries_left or (error.status and error.status < 500 and not was_deleted):
                    raise
                time.sleep(1)
        return True
