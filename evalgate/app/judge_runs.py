"""Runs scorers over outputs that exist already, for `calibrate` and `langsmith judge`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.core.answer import Answer
from evalgate.core.baseline import Baseline
from evalgate.core.case import Case, Label
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.runner.options import RunOptions
from evalgate.runner.running import run_trials
from evalgate.scorers.base import Scorer
from evalgate.scorers.judged.judge import AnyJudge, Judge
from evalgate.scorers.judged.pairwise import Pairwise
from evalgate.scorers.kinds import AnyScorer
from evalgate.suite.assemble import assemble
from evalgate.suite.file import Config, find_config, read_config
from evalgate.suite.load import read_corrections
from evalgate.suite.messages import validate
from evalgate.suite.schema import GateSection, SuiteFile
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import suggest
from evalgate.util.progress import Watcher
from evalgate.util.spool import Parked

READY_MADE = ("correctness", "conciseness", "faithfulness")
GENERAL_CRITERIA = "The better output does what the input asks, correctly and completely, and nothing else."
_NO_JUDGE = "There is no judge. Name one with --judge provider/model, or in eval.yml."


def _config(path: Path | None) -> Config:
    if path or find_config(Path("eval.yml")).exists():
        return read_config(path or Path("eval.yml"))
    return Config(Path.cwd(), SuiteFile(), lambda *_: "--judge")


def _only_seat(judge: str) -> dict[str, Judge | None]:
    return {"judge": validate(TypeAdapter(AnyJudge), judge, lambda *_: "--judge"), "judges": None}


@dataclass(frozen=True)
class Judging:
    config: Config
    scorers: list[Scorer]
    pairwise: Pairwise | None = None

    @classmethod
    def of_pairs(cls, path: Path | None, judge: str | None) -> "Judging":
        """Judges pairs by eval.yml's `pairwise`, or by criteria that suit any task."""
        config = _config(path)
        pairwise = config.settings.gate.pairwise or Pairwise(criteria=GENERAL_CRITERIA)
        if judge:
            pairwise = pairwise.model_copy(update=_only_seat(judge))
        elif not (pairwise.seats or config.settings.judge):
            raise EvalgateError(_NO_JUDGE)
        return cls(config, [], pairwise)

    @classmethod
    def choose(cls, path: Path | None, judge: str | None, names: Sequence[str]) -> "Judging":
        """The judged scorers of eval.yml, or ready-made ones by name. `judge` takes the place of theirs."""
        config = _config(path)
        known: dict[str, Scorer] = {each.title: each for each in config.settings.scorers if each.judged}
        scorers = []
        for name in dict.fromkeys(names or known or READY_MADE[:1]):
            if name not in known and name not in READY_MADE:
                raise EvalgateError(
                    f"--scorer {name}: no such judged scorer. {suggest(name, [*known, *READY_MADE])}"
                )
            scorers.append(known.get(name) or TypeAdapter(AnyScorer).validate_python({"type": name}))
        if judge:
            scorers = [each.model_copy(update=_only_seat(judge)) for each in scorers]
        elif not config.settings.judge and not all(getattr(each, "seats", None) for each in scorers):
            raise EvalgateError(_NO_JUDGE)
        return cls(config, scorers)

    def run(
        self,
        outputs: Sequence[tuple[Case, Answer]],
        labels: Sequence[Label],
        watcher: Watcher,
        against: Report | None = None,
    ) -> Report:
        config = self.config
        gate = GateSection().model_copy(update={"pairwise": self.pairwise})
        once = {"repeats": 1, "max_repeats": None, "gate": gate, "executor": "local", "lock": None}
        suite = assemble(
            config.settings.model_copy(update=once),
            config.root,
            [case for case, _ in outputs],
            StoredOutputs.model_construct(interpreter=getattr(config.settings.target, "interpreter", None)),
            self.scorers,
            where=config.where,
            corrections=[*read_corrections(config), *labels],
        )
        for (case, answer), scorer in itertools.product(outputs, suite.scorers):
            if answer.trace.context is None and scorer.needs_context(case):
                raise EvalgateError(f"{case.origin}: '{scorer.title}' needs a `context`. Add that column.")
        suite.stored_answers = {case.id: {None: Parked(answer)} for case, answer in outputs}
        baseline = Baseline(RunRecord(against) if against else None)
        return run_trials(suite, RunOptions(watcher=watcher), baseline).report
