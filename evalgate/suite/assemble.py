"""Makes a suite: checks its cases, target and scorers against each other before anything runs."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from evalgate.core.case import GENERATED, WRITER, Case, Label, turn_case
from evalgate.core.gate_settings import GateSettings
from evalgate.core.trial import ScorerInfo, scorer_of
from evalgate.process.code import NamedFunction
from evalgate.process.python_workers import interpreter_for
from evalgate.process.source_digest import installed_digest
from evalgate.providers.chat import provider_of
from evalgate.providers.providers import BUILT_IN
from evalgate.scorers.base import Scorer
from evalgate.scorers.judged.panel import Panel
from evalgate.scorers.judged.prompt import rank_examples
from evalgate.scorers.judged.rubrics import JudgedScorer
from evalgate.scorers.kinds import AnyScorer
from evalgate.scorers.own_code import OwnScorer
from evalgate.scorers.skill_used import SkillUsed
from evalgate.scorers.text import Includes
from evalgate.suite.cases.promptfoo import Assertion
from evalgate.suite.messages import validate
from evalgate.suite.schema import RunSettings
from evalgate.suite.suite import ScorerSet, Suite
from evalgate.targets.agent import AgentTarget
from evalgate.targets.base import TargetSettings
from evalgate.targets.model import ModelTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip, count, listed, suggest
from evalgate.util.values import Json, as_text, to_json

P = TypeVar("P", bound=Panel)


def applies(scorer: Scorer, case: Case) -> bool:
    """A generated case gets only the suite's scorers that it has the answers for."""
    if GENERATED not in case.tags or WRITER not in case.metadata:
        return scorer.applies_to(case)
    with contextlib.suppress(ValueError):
        scorer.check_case(case)
        return scorer.applies_to(case) and not isinstance(scorer, OwnScorer)  # That may read any column.
    return False


@dataclass
class _Assembler:
    settings: RunSettings
    root: Path
    corrections: Sequence[Label]
    where: Callable[..., str]
    target: TargetSettings
    interpreter: str

    def __post_init__(self) -> None:
        self.default_judge = self.settings.judge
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

    def check_simulator(self, cases: Sequence[Case]) -> None:
        simulator = self.settings.simulator
        if simulator and simulator.model:
            self.check_provider(simulator.model, self.where("simulator"))
        if not simulator and not isinstance(self.target, StoredOutputs):
            for case in (case for case in cases if case.simulated_user):
                raise EvalgateError(
                    f"{case.origin}: `simulated_user` needs a model to play it. "
                    "Give eval.yml one: `simulator: openai/gpt-6-luna`."
                )

    def seated(self, panel: P, title: str, place: str) -> P:
        if not panel.seats and not self.default_judge:
            raise EvalgateError(
                f"{place}: {title} needs a judge. Give it one, or give eval.yml one for all: "
                "`judge: anthropic/claude-sonnet-5-5`."
            )
        panel = panel if panel.seats else panel.model_copy(update={"judge": self.default_judge})
        for judge in panel.seats:
            if judge.model:
                self.check_provider(judge.model, place)
        return panel

    def completed(self, scorer: Scorer, place: str) -> tuple[Scorer, ScorerInfo]:
        if isinstance(scorer, JudgedScorer):
            scorer = self.seated(scorer, f"the scorer '{scorer.title}'", place)
        if isinstance(scorer, SkillUsed) and scorer.value is None and isinstance(self.target, AgentTarget):
            scorer = scorer.model_copy(update={"value": [*self.target.skill_folders(self.root)] or None})
        named = (code for code in scorer.codes if isinstance(code, NamedFunction))
        functions = (code.name for code in named if code.kind == "python")
        installed = "".join(installed_digest(self.root, name, self.interpreter) or "" for name in functions)
        try:
            return scorer, replace(scorer.info(self.root, self.corrections), installed=installed or None)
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
        panels = (each for each in scorer_set.scorers.values() if isinstance(each, JudgedScorer))
        self.default_judge = self.default_judge or next((panel.seats[0] for panel in panels), None)
        return scorer_set

    def _parsed(self, entry: Json, place: str) -> tuple[Scorer, ScorerInfo]:
        if (key := to_json(entry)) not in self.parsed:
            validated = validate(self.adapter, entry, lambda *_: place, "scorers")
            self.parsed[key] = self.completed(validated, place)
        scorer, info = self.parsed[key]
        if isinstance(entry, Assertion) and isinstance(scorer, Includes):
            scorer = scorer.model_copy(update={"anywhere": True})
        return scorer, info

    def own_set(self, case: Case, shared: ScorerSet, reported: Sequence[Scorer]) -> ScorerSet:
        applying = {name: scorer for name, scorer in shared.scorers.items() if applies(scorer, case)}
        scorer_set = ScorerSet(applying, {name: shared.infos[name] for name in applying})
        # A turn that has an answer and no scorers gets those of the suite that look at one.
        usual = [
            (each, shared.infos[name])
            for name, each in shared.scorers.items()
            if each.needs_expected or each.judged
        ]
        own = [(0, self.completed(each, case.origin)) for each in reported]
        for number, turn in enumerate(case.turns, 1):
            given = [self._parsed(entry, case.origin) for entry in turn.get("scorers", ())]
            given = given or (usual if turn.keys() & {"expected", "reference"} else [])
            if "expected" in turn and not given:
                raise EvalgateError(
                    f"{case.origin}: turn {number} has `expected`, and no `scorers` to check it. Add one."
                )
            own += [(number, each) for each in given]
        own += [(0, self._parsed(entry, case.origin)) for entry in case.scorers]
        for number, (scorer, info) in own:
            title = f"turn{number}.{scorer.title}" if number else scorer.title
            if scorer.name and title in scorer_set.scorers:
                raise EvalgateError(f"{case.origin}: two scorers are called '{scorer.name}'. Rename one.")
            titles = (title if n == 1 else f"{title}-{n}" for n in itertools.count(1))
            name = next(name for name in titles if name not in scorer_set.scorers)
            scorer_set.scorers[name], scorer_set.infos[name] = scorer, info
            scorer_set.turns.update({name: number} if number else {})
        return scorer_set


def with_other_cases(suite: Suite, cases: list[Case], origin: str) -> Suite:
    """The suite with these cases in the place of its own, and without its rules."""
    settings = suite.settings.model_copy(update={"gate": GateSettings()})
    scorers = [each for each in suite.shared.scorers.values() if any(applies(each, case) for case in cases)]
    return assemble(
        settings, suite.root, cases, suite.given_target or suite.target, scorers, where=lambda *_: origin
    )


def _check_case(case: Case, suite: Suite) -> None:
    scorer_set, target = suite.scorer_set(case), suite.target
    if not scorer_set.scorers and not suite.pairwise:
        raise ValueError("it has no scorer. Add one to eval.yml, such as `scorers: [{type: includes}]`.")
    if scorer_set.scorers and not scorer_set.has_weight:
        raise ValueError("all its scorers have weight 0. Give at least one a weight.")
    target.check_case(case)
    for name, scorer in scorer_set.scorers.items():
        try:
            scorer.check_case(turn_case(case, scorer_set.turns[name]) if name in scorer_set.turns else case)
            if scorer.needs_context(case) and not target.may_give_context:
                raise ValueError(
                    "it has no `context`. Name the path of what was retrieved in `target.fields`."
                )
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
    reported: Mapping[str, Sequence[Scorer]] | None = None,
    scorer_root: Path | None = None,
) -> Suite:
    """Builds and checks a suite. `reported` has, by case id, the scorers for another runner's scores."""
    reported = reported or {}
    if not cases:
        raise EvalgateError(f"{where('cases')}: there are no cases. Add some.")
    corrections = rank_examples(corrections)
    assembler = _Assembler(
        settings, scorer_root or root, corrections, where, target, interpreter_for(root, target.interpreter)
    )
    if isinstance(target, ModelTarget):
        assembler.check_provider(target.model, where("target", "model"))
    given_target, target = target, target.completed(root, where)
    if target.record and not target.runs_code:
        if not isinstance(target, ModelTarget):
            raise EvalgateError(
                f"{where('target', 'record')}: `record` needs a process that evalgate starts: a python, "
                "node, pytest or command target, `serve`, or `run` beside `results`. Add one, or remove it."
            )
        target = target.model_copy(update={"record": False})  # Its call is always recorded.
    if target.isolation is None and target.runs_code and any(case.files is not None for case in cases):
        target = target.model_copy(update={"isolation": "cleanroom"})
    assembler.check_simulator(cases)
    shared = assembler.shared_set(scorers)
    own = {
        case.id: assembler.own_set(case, shared, reported.get(case.id, ()))
        for case in cases
        if case.scorers
        or case.turns
        or case.id in reported
        or (case.metadata and not all(applies(scorer, case) for scorer in scorers))
    }
    inapplicable = [case_id for case_id, each in own.items() if shared.has_weight and not each.has_weight]
    if len(inapplicable) == len(cases):
        raise EvalgateError(
            f"{cases[0].origin}: no case has anything to score, such as `expected_ids`. Add some."
        )
    left_out = set(inapplicable)
    cases = [case for case in cases if case.id not in left_out]
    own = {case_id: each for case_id, each in own.items() if case_id not in left_out}
    pairwise = settings.gate.pairwise
    pairwise = pairwise and assembler.seated(pairwise, "pairwise", where("gate", "pairwise"))
    suite = Suite(
        settings,
        root,
        cases,
        target,
        shared,
        own,
        pairwise,
        corrections=corrections,
        given_target=given_target,
        scorer_root=scorer_root,
    )
    if inapplicable:
        suite.warnings.append(
            f"No scorer applies to {count(len(inapplicable), 'case')}, which are left out: "
            f"{listed(inapplicable)}."
        )
    for case in cases:
        try:
            _check_case(case, suite)
        except ValueError as error:
            raise EvalgateError(f"{case.origin}: case {clip(case.id, 80)!r}: {error}") from None
    every = {name: scorer for each in (shared, *own.values()) for name, scorer in each.scorers.items()}
    for index, scorer in enumerate(shared.scorers.values()):
        try:
            scorer.check_cases(cases)
        except ValueError as error:
            raise EvalgateError(f"{where('scorers', index)}: {error}") from None
    names = {*every} | {
        name
        for name in settings.gate.scorers
        if (owner := scorer_of(name, every)) and every[owner].may_give(name.removeprefix(f"{owner}."), cases)
    }
    classes = {as_text(case.expected).strip() for case in cases if suite.scorer_set(case).classifies}
    settings.gate.check_slices({tag for case in cases for tag in case.tags}, names, classes, where)
    for number, entry in enumerate(settings.gate.quarantine or ()):
        known = {name for case in cases for name in ([case.id] if entry.tag is None else case.tags)}
        if (name := entry.tag or entry.id or "") not in known:
            raise EvalgateError(
                f"{where('gate', 'quarantine', number)}: gate.quarantine: '{name}' matches no case. "
                f"{suggest(name, sorted(known))}"
            )
    if {scorer.type for scorer in suite.scorers} == {"faithfulness"}:
        suite.warnings.append(
            "faithfulness is the only scorer, and a bot that always refuses is perfectly faithful. "
            "Add one of the answer itself, such as correctness."
        )
    return suite
