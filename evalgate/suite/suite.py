"""A suite: its cases, target and scorers, ready to run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalgate.core.answer import StoredAnswers
from evalgate.core.case import Case, Label, fingerprint
from evalgate.core.report import ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.steps import DEFAULT_MAX_REPEATS
from evalgate.process.code import Code
from evalgate.process.git import top_of
from evalgate.providers.chat import family
from evalgate.scorers.base import Scorer
from evalgate.scorers.judged.judge import Judge
from evalgate.scorers.judged.pairwise import Pairwise
from evalgate.scorers.judged.panel import Panel
from evalgate.scorers.own_code import PythonScorer
from evalgate.suite.definitions import definition_of, options_of
from evalgate.suite.schema import RunSettings
from evalgate.targets.agent import AgentTarget
from evalgate.targets.base import TargetSettings
from evalgate.targets.model import ModelTarget
from evalgate.targets.stored import ResultsTarget, StoredOutputs
from evalgate.util.redaction import redact_json
from evalgate.util.values import Json, digest

if TYPE_CHECKING:
    from evalgate.suite.batch import Batch


@dataclass(frozen=True)
class ScorerSet:
    """The scorers of one case, by name."""

    scorers: dict[str, Scorer]
    infos: dict[str, ScorerInfo]
    turns: dict[str, int] = field(default_factory=dict)  # For those that score one turn of a conversation.

    @cached_property
    def cheapest_first(self) -> list[tuple[str, Scorer]]:
        return sorted(self.scorers.items(), key=lambda item: item[1].judged)

    @cached_property
    def has_weight(self) -> bool:
        return any(info.weight for info in self.infos.values())

    @cached_property
    def classifies(self) -> bool:
        return any(info.classifies for info in self.infos.values())


@dataclass
class Suite:
    settings: RunSettings
    root: Path
    cases: list[Case]
    target: TargetSettings
    shared: ScorerSet
    own: dict[str, ScorerSet]  # For the cases that have scorers of their own.
    pairwise: Pairwise | None = None  # With its judges filled in.
    stored_answers: StoredAnswers = field(default_factory=dict)
    first_batch: "Batch | None" = None  # Of a `run` target. It has told what the cases are.
    corrections: Sequence[Label] = ()
    corpus_commit: str | None = None
    warnings: list[str] = field(default_factory=list)
    column_roles: dict[str, dict[str, str]] = field(default_factory=dict)  # By source of cases.
    given_target: TargetSettings | None = None  # As eval.yml has it, before it was completed.
    scorer_root: Path | None = None  # Where its scorers' code and files are, if those are another commit's.

    @property
    def max_repeats(self) -> int:
        """The most trials that a case may get."""
        can_be_asked_again = not isinstance(self.target, StoredOutputs)
        settings = self.settings
        return settings.max_repeats or max(settings.repeats, DEFAULT_MAX_REPEATS if can_be_asked_again else 1)

    @property
    def fills_first_look(self) -> bool:
        """Whether it takes more than `repeats` trials at first if it is small."""
        is_sized = "repeats" in self.settings.model_fields_set or isinstance(self.target, AgentTarget)
        return not (is_sized or self.settings.cache == "only")

    @property
    def why_no_base(self) -> str | None:
        """Why it can never be run on another commit."""
        if not self.target.base:
            return "`target.base` is false, so no base commit is run."
        if top_of(self.root) is None:
            return "A base commit needs a git repository, and the suite is in none."
        return self.target.why_no_base(self.root)

    def with_settings(self, **settings: object) -> "Suite":
        return replace(self, settings=self.settings.model_copy(update=settings))

    def with_trials(self, trials: int) -> "Suite":
        """The suite for a run that only takes so many trials of each case."""
        return replace(self.with_settings(repeats=trials, max_repeats=trials), pairwise=None)

    def scorer_set(self, case: Case) -> ScorerSet:
        return self.own.get(case.id, self.shared)

    @cached_property
    def scorers(self) -> list[Scorer]:
        every = (scorer for each in (self.shared, *self.own.values()) for scorer in each.scorers.values())
        return list({id(scorer): scorer for scorer in every}.values())

    @cached_property
    def scorer_functions(self) -> dict[str, str]:
        """The function of each Python scorer, by the scorer's name."""
        named = (item for each in (self.shared, *self.own.values()) for item in each.scorers.items())
        return {name: scorer.function for name, scorer in named if isinstance(scorer, PythonScorer)}

    @cached_property
    def simulator(self) -> Judge | None:
        """The model or code that plays the user, if any case needs it."""
        is_live = not isinstance(self.target, StoredOutputs)
        is_needed = is_live and any(case.simulated_user for case in self.cases)
        return self.settings.simulator if is_needed else None

    @cached_property
    def codes(self) -> list[Code]:
        """The user's code that runs besides the target."""
        simulator = self.simulator.code if self.simulator else None
        codes = [code for scorer in self.scorers for code in scorer.codes]
        return [*codes, *filter(None, [simulator]), *(self.pairwise.judge_codes if self.pairwise else [])]

    @cached_property
    def judges(self) -> list[Judge]:
        panels = [each for each in (*self.scorers, self.pairwise) if isinstance(each, Panel)]
        return [judge for panel in panels for judge in panel.seats]

    @cached_property
    def judge_models(self) -> list[str]:
        return sorted({judge.model for judge in self.judges if judge.model})

    def about_judges(self, target_models: Iterable[str]) -> Iterator[str]:
        families = {family(model) for model in target_models if "/" in model}
        for judge in (judge for judge in self.judge_models if family(judge) in families):
            yield f"The judge {judge} is of the same family as the target's model, and may favour it."

    @cached_property
    def report_settings(self) -> ReportSettings:
        settings = self.settings
        judges = digest([each.identity(self.root) for each in self.pairwise.seats]) if self.pairwise else None
        options = {name: options_of(each) for name, each in self.shared.scorers.items() if not each.codes}
        return ReportSettings(
            settings.threshold, settings.repeats, self.max_repeats, settings.gate.as_stored(), judges, options
        )

    @cached_property
    def given_trials(self) -> dict[str, int]:
        """The number of each case's trials, by id, where a file of outputs has decided it."""
        answers, settings = self.stored_answers, self.settings
        if isinstance(self.target, ResultsTarget):
            return {case.id: len(answers.get(case.id, ())) or 1 for case in self.cases}
        taken = {key: 1 + max(trial or 0 for trial in trials) for key, trials in answers.items() if trials}
        if settings.max_repeats or max(taken.values(), default=0) <= settings.repeats:
            return {}
        return {case.id: max(taken.get(case.id, 0), settings.repeats) for case in self.cases}

    @cached_property
    def in_cleanroom(self) -> bool:
        return self.target.isolation == "cleanroom"

    @cached_property
    def sees_model_calls(self) -> bool:
        """Whether the target's model calls pass through evalgate."""
        return bool(self.target.record) or isinstance(self.target, ModelTarget)

    @cached_property
    def has_sessions(self) -> bool:
        """Whether cases get a session id. All or none do: a worker's environment would keep the last."""
        return self.target.always_gets_session or any(case.is_conversation for case in self.cases)

    @cached_property
    def calls_models(self) -> bool:
        return self.sees_model_calls or bool(self.simulator) or bool(self.judges)

    def fingerprint(self, case: Case) -> str:
        if self.simulator and case.simulated_user:  # Another simulator is another user.
            return digest(fingerprint(case), self._simulator_identity)
        return fingerprint(case)

    @cached_property
    def _simulator_identity(self) -> Json:
        return self.simulator and self.simulator.identity(self.root)

    @cached_property
    def fingerprints(self) -> list[str]:
        return [*map(self.fingerprint, self.cases)]

    @cached_property
    def _definitions(self) -> list[dict[str, Json] | None]:
        return [*map(definition_of, self.cases)]

    def _checks(self, case: Case) -> str:
        if not (case.rubric or case.metadata or case.scorers or case.turns or case.test):
            return ""
        scorers = self.scorer_set(case).scorers.values() if case.metadata else ()
        columns = {name: case.metadata[name] for each in scorers for name in each.answer_columns(case)}
        parts = [case.rubric, columns, case.scorers, [turn for turn in case.turns if len(turn) > 1]]
        parts += [case.test.code] if case.test else []
        return digest(parts) if any(parts) else ""

    def result(self, position: int, trials: list[Trial], **further: Any) -> CaseResult:
        case = self.cases[position]
        simulator = self._simulator_identity if case.simulated_user else None
        given = (trial.trace.given for trial in (trials if case.test else ()))
        return CaseResult(
            case.id,
            next(filter(None, given), None) or redact_json(case.input),
            redact_json(case.expected),
            case.tags,
            self.fingerprints[position],
            self.scorer_set(case).infos,
            self.settings.threshold,
            trials,
            surroundings=digest(case.files_digest, simulator) if case.files_digest or simulator else "",
            checks=self._checks(case),
            definition=self._definitions[position],
            **further,
        )

    @cached_property
    def outline(self) -> list[CaseResult]:
        """A result without trials for each case, which is enough to find its old self in a baseline."""
        return [self.result(position, []) for position in range(len(self.cases))]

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
        """A digest of all that decides the report. Shards, and a run and its resumption, must share it."""
        settings = self.settings
        return digest(
            [[case.id, list(case.tags)] for case in self.cases],
            self.fingerprints,
            [[name, info.method, info.weight, info.required] for name, info in self.shared.infos.items()],
            {case_id: [info.method for info in own.infos.values()] for case_id, own in self.own.items()},
            self.target.model_dump(mode="json", exclude_defaults=True, warnings=False),
            [settings.name, settings.threshold, settings.repeats, settings.max_trials],
        )
