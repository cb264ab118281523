"""Reads all the files that eval.yml names."""

from collections.abc import Callable

from evalgate.core.answer import StoredAnswers
from evalgate.core.case import Label
from evalgate.replay.recordings import Recordings, Store
from evalgate.scorers.base import Scorer
from evalgate.suite.assemble import assemble
from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.cases.sources import CaseReader
from evalgate.suite.cases.stored import read_answers, read_labels
from evalgate.suite.file import CACHE_FOLDER, Config
from evalgate.suite.own_secrets import learn_secrets
from evalgate.suite.suite import Suite
from evalgate.suite.unused_columns import column_warnings
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import LangSmithTarget, OutputsTarget, ResultsTarget
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import count, listed, suggest

_FINDS_ITS_CASES = LangSmithTarget | ResultsTarget | RunTarget | PytestTarget


def read_corrections(config: Config) -> list[Label]:
    if not config.settings.corrections:
        return []
    labels = list(read_labels(config.root / config.settings.corrections))
    judged = [scorer.title for scorer in config.settings.scorers if scorer.judged]
    for label in labels:
        if label.output is None:
            raise EvalgateError(f"{label.case.origin}: a correction needs the `output` that was scored.")
        if label.scorer and judged and label.scorer not in judged:
            raise EvalgateError(
                f"{label.case.origin}: no judged scorer is called '{label.scorer}'. "
                f"{suggest(label.scorer, judged)}"
            )
    return labels


def _about_recorded(suite: Suite) -> list[str]:
    warnings = []
    if unused := sorted(suite.stored_answers.keys() - {case.id for case in suite.cases}):
        warnings.append(f"{count(len(unused), 'recorded output')} matched no case: {listed(unused)}.")
    trials = 1 + max((trial or 0 for trials in suite.stored_answers.values() for trial in trials), default=0)
    if trials > suite.settings.max_trials and not suite.given_trials:
        warnings.append(f"The recorded outputs have {trials} trials. Remove `max_repeats` to use them all.")
    if isinstance(suite.target, ResultsTarget) and trials == 1 < (suite.settings.max_repeats or 0):
        warnings.append(
            "`max_repeats` does nothing here, since evalgate does not run these tests. "
            "Give `target` the line that does, as `run`."
        )
    return warnings


def load_suite(config: Config, recordings: Callable[[], Recordings] | None = None) -> Suite:
    """Loads the suite. `recordings` serve the model calls of a target that is run to find its cases."""
    settings, target = config.settings, config.settings.target
    recordings = recordings or (lambda: Recordings(settings.cache, Store(config.root / CACHE_FOLDER)))
    if target is None:
        raise EvalgateError(
            f"{config.where()}: `target` is missing. Add one, such as `target: {{python: app:answer}}`."
        )
    if settings.cases is None and not isinstance(target, _FINDS_ITS_CASES):
        raise EvalgateError(f"{config.where()}: `cases` is missing. Add it, such as `cases: cases.jsonl`.")
    learn_secrets(config.root, target)
    target.run_build(config.root, config.where)
    if not target.folder(config.root).is_dir():
        raise EvalgateError(
            f"{config.where('target', 'cwd')}: there is no folder {target.cwd}. Paths start at this file's."
        )
    reader = CaseReader(config.root, config.root / CACHE_FOLDER, config.where)
    cases = with_ids(reader.read(settings.cases or []))
    stored_answers: StoredAnswers = {}
    scorers: list[Scorer] = [*settings.scorers]
    reported = batch = None
    if isinstance(target, ResultsTarget | RunTarget):
        from evalgate.suite.cases.results.reading import stored_results
        from evalgate.suite.results_suite import cases_of, first_batch, scorers_of

        batch = first_batch(target, config, recordings) if isinstance(target, RunTarget) else None
        scored = batch.scored if batch else stored_results(config.root / target.results, target.out_of)
        cases, stored_answers = cases_of(scored.cases.values(), cases), {} if batch else scored.answers
        if batch and scored.repeats > settings.repeats:
            settings = settings.model_copy(update={"repeats": scored.repeats})
        shared, reported = scorers_of(scored, cases, target.out_of)
        scorers += shared
    elif isinstance(target, PytestTarget):
        from evalgate.suite.pytest_suite import scorers_of_tests, tests_of
        from evalgate.suite.results_suite import cases_of

        cases = cases_of(tests_of(target, config, recordings), cases)
        shared, reported = scorers_of_tests(cases, target.out_of)
        scorers += shared
    elif isinstance(target, OutputsTarget):
        stored_answers = read_answers(config.root / target.outputs, target.fields)
    elif isinstance(target, LangSmithTarget):
        from evalgate.suite.langsmith.source import read_experiment

        cases, stored_answers = read_experiment(target.langsmith, config.root).as_target(cases, target.fields)
    corrections = read_corrections(config)
    where, root = config.where, config.root
    suite = assemble(
        settings, root, cases, target, scorers, where=where, corrections=corrections, reported=reported
    )
    suite.stored_answers, suite.first_batch = stored_answers, batch
    suite.corpus_commit = " ".join(dict.fromkeys(reader.commits)) or None
    suite.column_roles = {source: roles for source, roles in reader.roles.items() if roles}
    suite.warnings += [*(_about_recorded(suite) if stored_answers else ()), *column_warnings(suite)]
    return suite
