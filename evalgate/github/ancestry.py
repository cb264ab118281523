"""A commit's ancestors: from the checkout where it has them, else from GitHub."""

from collections.abc import Iterator
from pathlib import Path

from evalgate.github.api import PAGE_SIZE, Api
from evalgate.process.git import parents_of

MAX_ANCESTORS = 300
SINGLE_LOOKUPS = 10  # Beyond these, commits are fetched by the page.


class Ancestry:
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
