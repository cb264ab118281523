"""A suite: cases, target and scorers, checked against each other before anything runs."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.config.messages import validate
from evalgate.config.schema import RunSettings
from evalgate.core.answer import StoredAnswers
from evalgate.core.case import Case, Label, fingerprint
from evalgate.core.errors import EvalgateError
from evalgate.core.images import images_in
from evalgate.core.trial import ScorerInfo
from evalgate.core.values import clip, digest, suggest, to_json
from evalgate.llm.chat import provider_of
from evalgate.llm.providers import BUILT_IN
from evalgate.scorers.base import Scorer
from evalgate.scorers.judged.prompt import rank_examples
from evalgate.scorers.judged.rubrics import JudgedScorer
from evalgate.scorers.kinds import AnyScorer
from evalgate.targets.base import TargetSettings
from evalgate.targets.model import ModelTarget


@dataclass(frozen=True)
class ScorerSet:
    """The scorers of one case, by name."""

    scorers: dict[str, Scorer]
    infos: dict[str, ScorerInfo]

    @cached_property
    def cheapest_first(self) -> list[tuple[str, Scorer]]:
        return sorted(self.scorers.items(), key=lambda item: item[1].judged)

    @cached_property
    def corrected(self) -> "ScorerSet":
        """For a case that scorers see otherwise than in 1.0, so that such a baseline is scored again."""
        return ScorerSet(
            self.scorers,
            {name: replace(info, revision=info.revision + 1) for name, info in self.infos.items()},
        )


@dataclass
class Suite:
    settings: RunSettings
    root: Path
    cases: list[Case]
    target: TargetSettings
    shared: ScorerSet
    own: dict[str, ScorerSet]  # For the cases that have scorers of their own.
    stored_answers: StoredAnswers = field(default_factory=dict)
    corrections: Sequence[Label] = ()
    corpus_commit: str | None = None
    warnings: list[str] = field(default_factory=list)
    column_roles: dict[str, dict[str, str]] = field(default_factory=dict)  # By source of cases.

    def scorer_set(self, case: Case) -> ScorerSet:
        return self.own.get(case.id, self.shared)

    @cached_property
    def scorers(self) -> list[Scorer]:
        scorer_sets = [self.shared, *self.own.values()]
        return list(
            {
                id(scorer): scorer for scorer_set in scorer_sets for scorer in scorer_set.scorers.values()
            }.values()
        )

    @cached_property
    def judge_models(self) -> list[str]:
        seats = (
            judge for scorer in self.scorers if isinstance(scorer, JudgedScorer) for judge in scorer.seats
        )
        return sorted({judge.model for judge in seats if judge.model})

    @cached_property
    def in_cleanroom(self) -> bool:
        return self.target.isolation == "cleanroom"

    @cached_property
    def sees_model_calls(self) -> bool:
        """Those of the target."""
        return self.target.record or isinstance(self.target, ModelTarget)

    @cached_property
    def calls_models(self) -> bool:
        return self.sees_model_calls or any(scorer.judged for scorer in self.scorers)

    @cached_property
    def fingerprints(self) -> list[str]:
        return [fingerprint(case) for case in self.cases]

    @cached_property
    def draws(self) -> list[str]:
        """For each case, its part of a recording's key: the input, numbered where cases share one."""
        draws = [digest(case.input) for case in self.cases]
        seen: Counter[str] = Counter()
        for index in sorted(range(len(draws)), key=lambda index: self.cases[index].id):
            seen[draws[index]] += 1
            draws[index] = f"{draws[index]}-{seen[draws[index]]}"
        return draws

    @cached_property
    def digest(self) -> str:
        """Of all that decides the report. Shards must agree on it, and so must a run and its resumption."""
        settings = self.settings
        return digest(
            [[case.id, list(case.tags)] for case in self.cases],
            self.fingerprints,
            [
                [name, info.fingerprint, info.weight, info.required]
                for name, info in self.shared.infos.items()
            ],
            {
                case_id: [info.fingerprint for info in scorer_set.infos.values()]
                for case_id, scorer_set in self.own.items()
            },
            self.target.model_dump(mode="json", exclude_defaults=True, warnings=False),
            [settings.name, settings.threshold, settings.repeats, settings.most_trials],
        )


class _Assembler:
    def __init__(
        self, settings: RunSettings, root: Path, corrections: Sequence[Label], where: Callable[..., str]
    ) -> None:
        self.settings, self.root, self.corrections, self.where = settings, root, corrections, where
        self.default_judge = settings.judge
        self.parsed: dict[str, tuple[Scorer, ScorerInfo]] = {}

    @cached_property
    def adapter(self) -> TypeAdapter[Scorer]:
        return TypeAdapter(AnyScorer)

    def check_provider(self, model: str, place: str) -> None:
        known = [*BUILT_IN, *self.settings.providers]
        if provider_of(model) not in known:
            raise EvalgateError(
                f"{place}: '{model}' names no known provider. {suggest(provider_of(model), known)} "
                "Add others under `providers`."
            )

    def completed(self, scorer: Scorer, place: str) -> tuple[Scorer, ScorerInfo]:
        if isinstance(scorer, JudgedScorer):
            if not scorer.seats and not self.default_judge:
                raise EvalgateError(
                    f"{place}: the scorer '{scorer.title}' needs a judge. Give it one, "
                    "or give eval.yml one for all: "
                    "`judge: anthropic/claude-sonnet-5-6`."
                )
            scorer = scorer if scorer.seats else scorer.model_copy(update={"judge": self.default_judge})
            for judge in scorer.seats:
                if judge.model:
                    self.check_provider(judge.model, place)
        try:
            return scorer, scorer.info(self.root, self.corrections)
        except ValueError as error:
            raise EvalgateError(f"{place}: {error}") from None

    def shared_set(self, scorers: Sequence[Scorer]) -> ScorerSet:
        scorer_set = ScorerSet({}, {})
        for index, scorer in enumerate(scorers):
            place = self.where("scorers", index)
            if scorer.title in scorer_set.scorers:
                raise EvalgateError(f"{place}: two scorers are called '{scorer.title}'. Give one a `name`.")
            scorer_set.scorers[scorer.title], scorer_set.infos[scorer.title] = self.completed(scorer, place)
        # A case's own judged scorers may borrow the suite's.
        seats = (
            judge
            for each in scorer_set.scorers.values()
            if isinstance(each, JudgedScorer)
            for judge in each.seats
        )
        self.default_judge = self.default_judge or next(seats, None)
        return scorer_set

    def own_set(self, case: Case, shared: ScorerSet) -> ScorerSet:
        scorer_set = ScorerSet(dict(shared.scorers), dict(shared.infos))
        for entry in case.scorers:
            key = to_json(entry)
            if key not in self.parsed:
                scorer = validate(self.adapter, entry, lambda *_: case.origin, "scorers")
                self.parsed[key] = self.completed(scorer, case.origin)
            scorer, info = self.parsed[key]
            if scorer.name in scorer_set.scorers:
                raise EvalgateError(f"{case.origin}: two scorers are called '{scorer.name}'. Rename one.")
            names = (
                scorer.title if n == 1 else f"{scorer.title}-{n}"
                for n in range(1, len(scorer_set.scorers) + 2)
            )
            name = next(name for name in names if name not in scorer_set.scorers)
            scorer_set.scorers[name], scorer_set.infos[name] = scorer, info
        return scorer_set


@contextlib.contextmanager
def _blaming(case: Case) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise EvalgateError(f"{case.origin}: case {clip(case.id, 80)!r}: {error}") from None


def _was_misread(case: Case) -> bool:
    return bool(case.expected_from or images_in(case.input))


def _check_case(case: Case, scorer_set: ScorerSet, target: TargetSettings) -> None:
    if not scorer_set.scorers:
        raise ValueError("it has no scorer. Add one to eval.yml, such as `scorers: [{type: includes}]`.")
    if not any(info.weight for info in scorer_set.infos.values()):
        raise ValueError("all its scorers have weight 0. Give at least one a weight.")
    target.check_case(case)
    for name, scorer in scorer_set.scorers.items():
        try:
            scorer.check_case(case)
        except ValueError as error:
            raise ValueError(f"'{name}' cannot score it: {error}") from None


def assemble(
    settings: RunSettings,
    root: Path,
    cases: list[Case],
    target: TargetSettings,
    scorers: Sequence[Scorer],
    *,
    where: Callable[..., str],
    corrections: Sequence[Label] = (),
) -> Suite:
    if not cases:
        raise EvalgateError(f"{where('cases')}: there are no cases. Add some.")
    corrections = rank_examples(corrections)
    assembler = _Assembler(settings, root, corrections, where)
    if isinstance(target, ModelTarget):
        assembler.check_provider(target.model, where("target", "model"))
        target = target.with_files_read(root)
    if target.record and not target.runs_code:
        if not isinstance(target, ModelTarget):
            raise EvalgateError(
                f"{where('target', 'record')}: `record` works with python and command targets. Remove it."
            )
        target = target.model_copy(update={"record": False})  # Its call is always recorded.
    if target.isolation is None and target.runs_code and any(case.files is not None for case in cases):
        target = target.model_copy(update={"isolation": "cleanroom"})
    shared = assembler.shared_set(scorers)
    own = {case.id: assembler.own_set(case, shared) for case in cases if case.scorers}
    own |= {case.id: own.get(case.id, shared).corrected for case in cases if _was_misread(case)}
    suite = Suite(settings, root, cases, target, shared, own, corrections=corrections)
    for case in cases:
        with _blaming(case):
            _check_case(case, suite.scorer_set(case), target)
    names = {name for scorer_set in (shared, *own.values()) for name in scorer_set.scorers}
    settings.gate.check_slices({tag for case in cases for tag in case.tags}, names, where)
    return suite
