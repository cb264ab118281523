"""Runs scorers over outputs that exist already, for `calibrate` and `langsmith judge`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.config.assemble import assemble
from evalgate.config.file import CACHE_FOLDER, Config, find_config, read_config
from evalgate.config.load import read_corrections
from evalgate.config.messages import validate
from evalgate.config.schema import SuiteFile
from evalgate.core.answer import Answer
from evalgate.core.case import Case, Label
from evalgate.core.errors import EvalgateError
from evalgate.core.progress import Watcher
from evalgate.core.report import Report
from evalgate.core.rules import Rules
from evalgate.core.spool import Parked
from evalgate.core.values import suggest
from evalgate.llm.recordings import Recordings, Store
from evalgate.pipeline.suite_run import RunOptions, run_suite
from evalgate.scorers.base import Scorer
from evalgate.scorers.judged.judge import AnyJudge
from evalgate.scorers.kinds import AnyScorer
from evalgate.targets.stored import StoredOutputs

READY_MADE = ("correctness", "conciseness", "faithfulness")


@dataclass(frozen=True)
class Judging:
    config: Config
    scorers: list[Scorer]

    @classmethod
    def choose(cls, path: Path | None, judge: str | None, names: Sequence[str]) -> "Judging":
        """The judged scorers of eval.yml, or ready-made ones by name. `judge` takes the place of theirs."""
        if path or find_config(Path("eval.yml")).exists():
            config = read_config(path or Path("eval.yml"))
        else:
            config = Config(Path.cwd(), SuiteFile(), lambda *_: "--judge")
        known: dict[str, Scorer] = {each.title: each for each in config.settings.scorers if each.judged}
        scorers = []
        for name in dict.fromkeys(names or known or READY_MADE[:1]):
            if name not in known and name not in READY_MADE:
                raise EvalgateError(
                    f"--scorer {name}: no such judged scorer. {suggest(name, [*known, *READY_MADE])}"
                )
            scorers.append(known.get(name) or TypeAdapter(AnyScorer).validate_python({"type": name}))
        if judge:
            seat = validate(TypeAdapter(AnyJudge), judge, lambda *_: "--judge")
            scorers = [each.model_copy(update={"judge": seat, "judges": None}) for each in scorers]
        elif not config.settings.judge and not all(getattr(each, "seats", None) for each in scorers):
            raise EvalgateError("There is no judge. Name one with --judge provider/model, or in eval.yml.")
        return cls(config, scorers)

    def run(
        self, outputs: Sequence[tuple[Case, Answer]], labels: Sequence[Label], watcher: Watcher
    ) -> Report:
        config = self.config
        once = {"repeats": 1, "max_repeats": None, "gate": Rules(), "executor": "local", "lock": None}
        suite = assemble(
            config.settings.model_copy(update=once),
            config.root,
            [case for case, _ in outputs],
            StoredOutputs.model_construct(interpreter=getattr(config.settings.target, "interpreter", None)),
            self.scorers,
            where=config.where,
            corrections=[*read_corrections(config), *labels],
        )
        for case, scorer in itertools.product(suite.cases, suite.scorers):
            if scorer.needs_context(case):
                raise EvalgateError(f"{case.origin}: '{scorer.title}' needs a `context`. Add that column.")
        suite.stored_answers = {case.id: {None: Parked(answer)} for case, answer in outputs}
        recordings = Recordings(config.settings.cache, Store(config.root / CACHE_FOLDER))
        return run_suite(suite, RunOptions(recordings, watcher=watcher)).run.report
