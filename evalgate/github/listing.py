"""Finds the artifacts of one name in few requests, however many the repository has.

GitHub lists them in no stated order, and keeps the expired ones in the list. So the first page is read,
and what is not on it is asked for through the runs that could have left it.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property

from evalgate.github.api import PAGE_SIZE, Api, ApiError, too_many
from evalgate.github.job import at
from evalgate.util.values import Json

MAX_PAGES = 30
MAX_RUNS = 5  # Whose artifacts are asked for, in one search.


class Listing:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._name = api, name
        self._runs: dict[int, Json] = {}
        self.cut_short: ApiError | None = None

    def _ours(self, artifacts: list[Json]) -> list[Json]:
        return [each for each in artifacts if each["name"] == self._name and at(each, "workflow_run.id")]

    @cached_property
    def _first(self) -> tuple[list[Json], bool]:
        self._pages = self._api.pages("actions/artifacts", "artifacts", name=self._name)
        artifacts, has_more = next(self._pages)
        return self._ours(artifacts), has_more

    @property
    def first_page(self) -> list[Json]:
        return self._first[0]

    @property
    def has_more(self) -> bool:
        return self._first[1]

    @cached_property
    def every_page(self) -> list[Json]:
        found = list(self.first_page)
        for page, has_more in itertools.islice(self._pages, MAX_PAGES - 1):
            found += self._ours(page)
            self.cut_short = too_many(MAX_PAGES) if has_more else None
        return found

    def run_of(self, artifact: Json) -> Json:
        number = artifact["workflow_run"]["id"]
        if number not in self._runs:
            self._runs[number] = self._api.get_if_there(f"actions/runs/{number}")
        return self._runs[number]

    def of_runs(self, could_have_one: Callable[[Json], bool], **query: Json) -> Iterator[Json]:
        """The artifacts of the matching runs, newest first. Each run is asked when it is reached."""
        found = self._api.get_if_there("actions/runs", per_page=PAGE_SIZE, **query) if self.has_more else None
        runs = sorted(filter(could_have_one, at(found, "workflow_runs") or ()), key=lambda run: -run["id"])
        for run in runs[:MAX_RUNS]:
            self._runs[run["id"]] = run
            path = f"actions/runs/{run['id']}/artifacts"
            listed = self._api.get_if_there(path, name=self._name, per_page=PAGE_SIZE)
            yield from sorted(self._ours(at(listed, "artifacts") or []), key=lambda each: -each["id"])
