"""Which of a suite's cases a run takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evalgate.suite.suite import Suite
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import suggest
from evalgate.util.values import digest


def parse_shard(text: str) -> tuple[int, int]:
    index, _, count = (part.strip() for part in text.partition("/"))
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= 10_000):
        raise EvalgateError(f"The shard should be I/N with I from 1 to N, such as 1/4, not {text!r}.")
    return int(index), int(count)


@dataclass(frozen=True)
class Selection:
    tags: Sequence[str] = ()
    ids: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    among: Collection[str] | None = None  # Only cases with these ids, of which the suite may lack some.

    @property
    def filters(self) -> bool:
        return bool(self.tags or self.ids) or self.among is not None

    @property
    def whole_tags(self) -> list[str]:
        """The tags of which no case is left out, once any shards are merged."""
        return [*self.tags] if self.among is None else []

    def positions(self, suite: Suite) -> list[int]:
        """The positions of the selected cases: those with one of the tags or one of the ids."""
        cases = suite.cases
        positions = list(range(len(cases)))
        if self.tags or self.ids:
            tags, ids = set(self.tags), set(self.ids)
            _check_known("tag", tags, {tag for case in cases for tag in case.tags})
            _check_known("id", ids, {case.id for case in cases})
            positions = [at for at in positions if cases[at].id in ids or tags.intersection(cases[at].tags)]
        if self.among is not None:
            positions = [at for at in positions if cases[at].id in self.among]
        if self.shard:
            index, count = self.shard
            # Dealt out in the order of a hash: even, and the same however the file is sorted.
            positions = sorted(sorted(positions, key=lambda at: digest(cases[at].id))[index - 1 :: count])
        return positions


def _check_known(kind: str, wanted: set[str], known: set[str]) -> None:
    for name in sorted(wanted - known):
        raise EvalgateError(f"--{kind} {name}: no case has this {kind}. {suggest(name, sorted(known))}")
