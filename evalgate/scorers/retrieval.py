"""Scores the ids of what was retrieved, as trec_eval defines the measures."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Literal

from pydantic import Field

from evalgate.core.case import Case, column_named, spelling
from evalgate.core.score import Score, ScoreDetails
from evalgate.core.trace import document_id
from evalgate.scorers.base import PlainScorer, ScoreContext, retrieved
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Json, as_items, as_text, is_blank, is_number, looks_like_json, parsed


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _ranking(documents: list[Json]) -> list[str | int]:
    """The ids in rank order. A repeat counts at its first rank; a document with no id only fills a place."""
    ids = [document_id(document) for document in documents]
    if ids and not any(ids):
        raise ValueError("the context has no ids. Give each document an `id`, as `target.fields` can")
    return list(dict.fromkeys(rank if name is None else name.strip() for rank, name in enumerate(ids)))


def _grades(given: Json) -> dict[str, float]:
    if looks_like_json(given := parsed(given)):
        raise ValueError("its `expected_ids` is not valid JSON. Use double quotes, or only commas.")
    if isinstance(given, str):
        given = re.split(r"[,;|\n]", given)
    if not isinstance(given, dict):
        given = dict.fromkeys(map(as_text, as_items(given)), 1)
    for name, grade in given.items():
        if not is_number(grade):
            raise ValueError(f"the grade of {clip(name, 40)!r} in its `expected_ids` should be a number.")
    return {name.strip(): grade for name, grade in given.items() if grade > 0 and name.strip()}


class Retrieval(PlainScorer):
    type: Literal["retrieval"]
    metric: Literal["recall", "precision", "mrr", "ndcg"] = "recall"
    k: Annotated[int, Field(ge=1)] | None = Field(
        None, description="Only the first so many count. Default: all."
    )

    @property
    def title(self) -> str:
        return self.name or (f"{self.metric}@{self.k}" if self.k else self.metric)

    def columns_read(self, case: Case) -> Collection[str]:
        return [*filter(None, [column_named(case, "expected_ids")])]

    def needs_context(self, case: Case) -> bool:
        return True

    def relevant(self, case: Case) -> dict[str, float]:
        """The grade of each relevant id, from `value`, else `expected_ids`, else the case's `expected`."""
        has_column = any(spelling(key) == "expectedids" for key in case.metadata)
        own = (case.metadata[column] for column in self.columns_read(case))
        fallback = case.expected if isinstance(case.expected, list | dict) and not has_column else None
        given = next((each for each in (self.value, *own, fallback) if not is_blank(each)), [])
        return _grades(given)

    def applies_to(self, case: Case) -> bool:
        """False for a case that lists no right document."""
        own = (parsed(case.metadata[name]) for name in self.columns_read(case))
        return self.value is not None or [] not in own

    def check_case(self, case: Case) -> None:
        if not self.relevant(case):
            raise ValueError(
                "its `expected_ids` is missing or empty. List the ids of the right documents, or name their "
                "column: `columns: {expected_ids: COLUMN}`."
            )

    def check(self, context: ScoreContext) -> Score:
        grades, ranking = self.relevant(context.case), _ranking(retrieved(context))[: self.k]
        gains = [grades.get(name, 0.0) if isinstance(name, str) else 0.0 for name in ranking]
        ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
        best = sorted(grades, key=lambda name: -grades[name])
        score = {
            "recall": len(ranks) / len(grades),
            "precision": len(ranks) / (self.k or len(ranking) or 1),
            "mrr": 1 / ranks[0] if ranks else 0.0,
            "ndcg": _discounted(gains) / _discounted(grades[name] for name in best[: self.k]),
        }[self.metric]
        details: ScoreDetails = {"expected_ids": best}
        if score == 1:
            return Score(1.0, details=details)
        found = f"right at rank {listed(map(str, ranks))} of {len(ranking)}" if ranks else ""
        missing = [name for name in best if name not in ranking]
        lacking = f"missing: {listed(missing, 5, 300)}" if missing else ""
        return Score(score, "; ".join(filter(None, [lacking, found])), details)
