"""`evalgate generate`."""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter

from evalgate.app.commands.options import ConfigArgument, SetOption
from evalgate.app.console import progress, show
from evalgate.app.covering import Covering, about_calls
from evalgate.app.generating.case_file import CaseFile, has_cases
from evalgate.app.generating.drafts import ASKED_FOR, Drafts, words_of
from evalgate.app.generating.for_lines import cover
from evalgate.app.generating.from_documents import ask_about, passages_in
from evalgate.app.generating.generation import Generation
from evalgate.causes.arms import Stopped
from evalgate.core.case import GENERATED, WRITER
from evalgate.core.gate_settings import GateSettings
from evalgate.core.verdict import EXIT_CODES
from evalgate.process.git import commit_of, git_paths, patch_since
from evalgate.process.signals import until_a_signal
from evalgate.providers.chat import provider_of
from evalgate.providers.providers import BUILT_IN
from evalgate.reporting.escaping import one_line
from evalgate.runner.options import RunOptions
from evalgate.runner.running import recordings_for, to_the_end
from evalgate.scorers.judged.judge import AnyJudge, Judge
from evalgate.suite.file import Config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.messages import validate
from evalgate.suite.suite import Suite
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util import limits
from evalgate.util.errors import EvalgateError, Interrupted, if_possible
from evalgate.util.files.text import is_same_place, read_text, shown
from evalgate.util.phrases import count, first_lines
from evalgate.util.values import as_items, parsed

MAX_LISTED, USUAL_ROUNDS, TRIALS_OF_A_DRAFT = 10, 2, 4
_PROBE = {"type": "regex", "pattern": ".", "name": "example"}


def _writer(config: Config, given: str | None) -> Judge:
    settings = config.settings
    writer: Judge | None = (
        validate(TypeAdapter(AnyJudge), given, lambda *_: "--writer") if given else settings.judge
    )
    if not writer:
        raise EvalgateError("A model must write the cases. Name one, as in `--writer openai/gpt-6-luna`.")
    if writer.model and provider_of(writer.model) not in (*BUILT_IN, *settings.providers):
        raise EvalgateError(f"--writer {writer.model}: no such provider is known. Add it under `providers`.")
    return writer


def _files_of(source: object, root: Path) -> list[Path]:
    if not isinstance(name := getattr(source, "path", source), str) or getattr(source, "git", None):
        return [root]
    return [root / each for each in (name, *glob.glob(name, root_dir=root, recursive=True))]


def _suite(config: Config, out: CaseFile, example: str | None) -> tuple[Suite, bool, bool]:
    """The suite with the cases of `out`, whether eval.yml names that file, and whether it has any case."""
    if isinstance(config.settings.target, PytestTarget | RunTarget | StoredOutputs):
        raise EvalgateError(
            "This target finds its own cases, so it cannot be asked new ones. Name a function."
        )
    sources = as_items(config.settings.cases or [])
    is_named = any(is_same_place(path, out.path) for each in sources for path in _files_of(each, config.root))
    # A suite that has no case yet may name a file that is empty, or still to come.
    sources = [each for each in sources if any(map(has_cases, _files_of(each, config.root)))]
    sources += [] if is_named or not out.cases else [str(out.path)]
    settings = config.settings.model_copy(update={"cases": sources})
    if sources:
        return load_suite(replace(config, settings=settings)), is_named, True
    probe = {"input": parsed(example or "-"), "tags": [GENERATED], WRITER: "", "scorers": [_PROBE]}
    settings = settings.model_copy(update={"cases": [probe], "gate": GateSettings()})
    return load_suite(replace(config, settings=settings)), is_named, False


def _added_since(ref: str, root: Path) -> Callable[[str], bool]:
    """Tells whether a line of a prompt is among those that the change adds, in whatever file."""
    if not (commit := commit_of(root, ref)):
        raise EvalgateError(f"--base {ref}: git knows no such commit here. Fetch it, or name another.")
    diff = patch_since(root, commit).replace("\\n", " ")
    new = git_paths(root, "ls-files", "--others", "--exclude-standard", "-z", ":/")[:200]
    added = re.findall(r"(?m)^\+(?!\+\+ )(.*)", diff)
    for path in new:
        with if_possible():  # Else it is too large, or no text.
            added += read_text(path, limits.MB).replace("\\n", " ").splitlines()
    now, before = (
        f" {words_of(' '.join(lines))} " for lines in (added, re.findall(r"(?m)^-(?!-- )(.*)", diff))
    )
    pieces = [
        words for line in added if len((words := words_of(line)).split()) > 3 and f" {words} " not in before
    ]

    def is_added(line: str) -> bool:
        words = f" {words_of(line)} "
        return words not in before and (words in now or any(piece in words for piece in pieces))

    return is_added


def _report(job: Generation, found: Covering | None, before: int, is_named: bool) -> Iterator[str]:
    for heading, entries in ((heading, entries) for heading, entries in job.apart.items() if entries):
        yield f"{heading}:"
        yield from first_lines((one_line(each, 240) for each in entries), MAX_LISTED)
    if passed_over := +job.drafts.passed_over:
        yield f"Drafts passed over: {', '.join(f'{times:,} {why}' for why, times in passed_over.items())}."
    yield about_calls(job.calls + (found.calls if found else []))
    yield (
        f"Kept {count(len(job.kept), 'case')} in {shown(job.out.path)}." if job.kept else "No case was kept."
    )
    if job.kept:
        yield "A model wrote them, so review them." + " Then add that file to `cases`." * (not is_named)
    if job.kept and not found:
        yield "They have not been tried on your product. `evalgate run` shows which of them it fails today."
    if found:
        after, total = sum(bool(line.cases) for line in found.lines), len(found.lines)
        yield f"Coverage: {before:,} of {count(total, 'line')} before, {after:,} of {total:,} after."


def command(
    config: ConfigArgument = Path("eval.yml"),
    out: Annotated[Path, typer.Option(metavar="FILE", help="Kept cases are added to it.")] = Path(
        "cases.jsonl"
    ),
    writer: Annotated[
        str | None, typer.Option(metavar="PROVIDER/MODEL", help="Default: the `judge`.")
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="TEXT", help="An input, if there is no case.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Only the lines added since then.")] = None,
    documents: Annotated[
        list[Path] | None, typer.Option("--from", metavar="PATH", help="Draft questions on these documents.")
    ] = None,
    overrides: SetOption = None,
    more: Annotated[list[Path] | None, typer.Argument(hidden=True)] = None,
) -> None:
    paths = [*(documents or ()), *(more or ())]
    if documents and config.suffix not in (".yml", ".yaml") and not (config / "eval.yml").exists():
        config, paths = Path("eval.yml"), [*paths, config]  # As a shell writes out `--from docs/*.md`.
    loaded, file = read_config(config, overrides or ()), CaseFile(out)
    options = RunOptions(watcher=progress())
    model, (suite, is_named, is_begun) = _writer(loaded, writer), _suite(loaded, file, example)
    if not (is_begun or example or documents):
        raise EvalgateError('There is no case to start from. Give one input: --example "Where is my order?"')
    drafts = Drafts(suite, model, file, suite.cases if is_begun or example else [])
    given = "Hello" if suite.cases[0].is_conversation else suite.cases[0].input
    if not file.can_hold(drafts.row(given, "an answer", "A rubric.", {"covers": "A line."})):
        raise EvalgateError(
            f"--out {shown(out)}: new cases would not read as they should there, or would change the others. "
            "Give them a file of their own, such as generated.jsonl."
        )
    job = Generation(suite, options, recordings_for(suite, options), model, file, drafts)
    found = (
        None if documents else Covering.of(suite, options, _added_since(base, suite.root) if base else bool)
    )
    signals, before, stopped = list[int](), 0, ""

    async def work() -> None:
        nonlocal before
        if not found:
            passages = passages_in(paths, suite)
            calls = len(passages) * (1 + ASKED_FOR)
            options.watcher.say(f"{count(len(passages), 'passage')} will take about {calls:,} model calls.")
            return await ask_about(job, passages)
        if is_begun and found.lines:
            await found.drop_lines()
        before = sum(bool(line.cases) for line in found.lines)
        if found.stopped:
            raise Stopped(found.stopped)
        lines = len(found.lines) - before
        trials = lines * USUAL_ROUNDS * ASKED_FOR * TRIALS_OF_A_DRAFT
        drafting = f"The writer's {lines * USUAL_ROUNDS:,} calls come on top."
        price = f"{trials:,} trials. {found.price_of(trials)} {drafting}"
        options.watcher.say(f"Cases for {count(lines, 'line')} take about {price}")
        return await cover(job, found)

    try:
        to_the_end(until_a_signal(work(), signals.append))
    except Stopped as error:
        stopped = f"Stopped early: {str(error).rstrip('.')}. Run it again to go on; recorded calls are free."
    show("\n".join([*filter(None, [stopped]), *_report(job, found, before, is_named)]))
    for number in signals:
        raise Interrupted(number, "Interrupted. Run it again to go on; recorded calls are free.")
    raise typer.Exit(EXIT_CODES["inconclusive" if stopped else "pass"])
