"""One step of a workflow: evaluates, tells GitHub, and only then sets the exit code."""

import functools
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from evalgate.app.action.inputs import Inputs
from evalgate.app.action.step import Step
from evalgate.app.action.suite_step import SuiteStep
from evalgate.app.action.workspace import hand_back, withhold_tokens
from evalgate.app.console import as_program, show, show_outcome, tell
from evalgate.app.regate import suite_named_in
from evalgate.app.several_suites import (
    are_several,
    ending_of,
    find_suites,
    folder_of_suite,
    run_suites,
    suites_in_commit,
)
from evalgate.core.outcome import Outcome
from evalgate.core.suite_set import SuiteEnding
from evalgate.github.api import ApiError
from evalgate.github.artifacts import SEVERAL
from evalgate.github.job import Job
from evalgate.github.runner_files import Annotation, RunnerFiles
from evalgate.process.git import top_of
from evalgate.reporting import markdown, suite_table
from evalgate.reporting.cause_wording import about_cause
from evalgate.storage.folder import default_folder
from evalgate.storage.suite_list import read_suite_list
from evalgate.suite.file import find_config, peek_name
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.files.text import shown

SUITES = "suites"  # Names the folder and the comment of several.
NewStep = Callable[[str], Step]


def _report(step: Step, suite: SuiteEnding, folder: Path) -> None:
    """Shows a suite's result in the log, and gives the step its annotations."""

    def add(level: str, found: Iterable[tuple[str, str | None, int | None]]) -> None:
        title, top = f"evalgate {suite.name}", step.job.checkout
        own = [
            Annotation(level, text, title, file and os.path.relpath(file, top), line)
            for text, file, line in found
        ]
        step.annotations.append(own)

    if not (outcome := suite.outcome):
        tell(f"Error: {suite.ending}")
        return add("error", [(str(suite.ending), suite.config, None)])
    show_outcome(outcome, folder)
    if (verdict := outcome.verdict) is not None:
        add(
            "warning" if verdict.only_warns else "error",
            ((each, suite.config, None) for each in verdict.reasons),
        )
        for level, findings in (("error", ["cause"]), ("notice", ["harmless", "untested"])):
            causes = (each for each in verdict.causes or () if each.file and each.finding in findings)
            add(level, ((about_cause(each), each.file, each.line) for each in causes))
        add("warning", ((each, None, None) for each in verdict.warnings))
    return None


def _has_news(suite: SuiteEnding) -> bool:
    return not suite.outcome or suite.outcome.verdict is None or suite.outcome.verdict.has_news


def _publish_failure(step: Step, failure: EvalgateError, artifact: str) -> int:
    is_inconclusive = isinstance(failure, CouldNotRun)
    summary = markdown.failure(step.name, str(failure), inconclusive=is_inconclusive)
    outputs = {"verdict": "inconclusive" if is_inconclusive else "", "artifact-name": artifact}
    step.publish(summary, outputs, {}, has_news=True)
    return failure.exit_code


def _run_one(inputs: Inputs, new_step: NewStep) -> int:
    config = find_config(Path(inputs.configs[0]))
    name = (inputs.reports and not config.exists() and suite_named_in(inputs.reports)) or peek_name(config)
    index = inputs.shard.partition("/")[0].strip()
    part = f"{name}-shard-{int(index)}" if index.isdecimal() else name
    step, folder, artifact = new_step(name), default_folder(config.parent, part), f"evalgate-{part}"

    def run() -> Outcome:
        step.prepare()
        own, baselines = step.artifacts(artifact), [step.artifacts(f"evalgate-{name}")]
        return SuiteStep(step, config, name, folder, own, baselines).evaluate()

    _report(step, suite := ending_of(name, config, run), folder)
    if isinstance(outcome := suite.ending, EvalgateError):
        return _publish_failure(step, outcome, artifact)
    report, verdict = outcome.run.report, outcome.verdict
    # The folder is relative, since the container's workspace has another path on the runner.
    outputs = {"report-dir": shown(folder), "artifact-name": artifact}
    outputs |= {"pass-rate": str(report.pass_rate), "mean-score": str(report.mean_score)}
    if verdict is not None:
        outputs["verdict"] = verdict.verdict
        outputs["regression"] = "" if verdict.regression is None else str(verdict.regression)
    step.publish(markdown.summary(outcome), outputs, {name: outcome}, has_news=_has_news(suite))
    return outcome.exit_code


def _suites_before(step: Step) -> dict[str, str]:
    """The baseline's suites: from the base commit's artifact, or else from its files."""
    context, inputs = step.event_context, step.inputs
    if inputs.baseline:
        return read_suite_list(inputs.baseline)
    try:
        listed = step.artifacts(SEVERAL).suites_in_baseline(context, step.baseline_workflow)
    except ApiError as error:
        raise CouldNotRun(
            f"The baseline's suites could not be looked up: {error}. It needs `actions: read`."
        ) from None
    if listed is None and (commit := context.base_commit_if_known()):
        return suites_in_commit(inputs.configs, commit, step.job.git_variables(inputs.token))
    return listed or {}


def _run_several(inputs: Inputs, new_step: NewStep) -> int:
    step, folder = new_step(SUITES), default_folder(Path(), SUITES)
    try:
        step.prepare()
        suites, before = find_suites(inputs.configs), _suites_before(step)
    except EvalgateError as failure:
        step.annotations.append([Annotation("error", str(failure), "evalgate")])
        return _publish_failure(step, failure, SEVERAL)
    shutil.rmtree(folder, ignore_errors=True)  # Else an old report could be uploaded as a new one.

    def run(name: str, config: Path) -> SuiteEnding:
        own, alone = step.artifacts(SEVERAL).of_suite(name), step.artifacts(f"evalgate-{name}")
        part = SuiteStep(step, config, name, folder / name, own, [own, alone], is_one_of_several=True)
        _report(step, ending := ending_of(name, config, part.evaluate), part.folder)
        return ending

    together = run_suites(suites, before, step.trigger, folder, run)
    show(suite_table.plain(together))
    step.publish(
        suite_table.markdown(together),
        {"verdict": together.verdict, "report-dir": shown(folder), "artifact-name": SEVERAL},
        {each.name: each.outcome for each in together.suites if each.outcome},
        has_news=bool(together.vanished) or any(map(_has_news, together.suites)),
    )
    return together.exit_code


def main() -> None:
    with as_program(), tempfile.TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as scratch:
        environment = dict(os.environ)
        inputs, job = Inputs.from_environment(environment), Job.from_environment(environment)
        withhold_tokens(inputs.token)
        logging.getLogger("github").setLevel(logging.CRITICAL)
        os.chdir(job.workspace)
        job = replace(job, checkout=top_of(folder_of_suite(inputs.configs[0])) or job.workspace)
        try:
            new_step = functools.partial(Step, inputs, job, RunnerFiles(environment), Path(scratch))
            code = (_run_several if are_several(inputs.configs) else _run_one)(inputs, new_step)
        finally:
            hand_back(job.workspace)
    sys.exit(code)
