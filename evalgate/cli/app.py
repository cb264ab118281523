"""The commands and their options. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="The regression gate for LLM features and agents.",
    epilog="Exit codes: 0 pass, 1 fail, 2 bad configuration or usage, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
langsmith_app = typer.Typer(
    help="Work with LangSmith experiments.", no_args_is_help=True, rich_markup_mode=None
)


class Cache(StrEnum):
    use = "use"
    refresh = "refresh"
    only = "only"
    off = "off"


class Template(StrEnum):
    python = "python"
    prompt = "prompt"
    http = "http"
    agent = "agent"
    rag = "rag"
    chat = "chat"


ConfigArgument = Annotated[Path, typer.Argument(metavar="[CONFIG]", help="eval.yml, or its folder.")]
RunArgument = Annotated[Path, typer.Argument(metavar="[REPORT]", help="An output folder, or eval.yml.")]
BaselineOption = Annotated[Path | None, typer.Option(metavar="REPORT", help="A report.json or its folder.")]
OutOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: evalgate-out/NAME.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of eval.yml for this run."),
]
AcceptOption = Annotated[bool, typer.Option("--accept", help="Accept a regression or a weakened suite.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
JudgeConfigOption = Annotated[
    Path | None, typer.Option("--config", help="Where the judged scorers are. Default: eval.yml, if any.")
]
JudgeOption = Annotated[str | None, typer.Option(metavar="PROVIDER/MODEL", help="In place of eval.yml's.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evalgate {version('evalgate-action')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    template: Annotated[Template, typer.Option(help="What is under test.")] = Template.python,
) -> None:
    """Write a first suite and a workflow. Overwrites nothing."""
    from evalgate.cli.starter import write_starter
    from evalgate.pipeline import console

    console.show("\n".join(write_starter(folder, template.value)))


@app.command()
def check(config: ConfigArgument = Path("eval.yml"), overrides: SetOption = None) -> None:
    """Validate a suite and show its likely cost. Calls no model."""
    from evalgate.config.file import read_config
    from evalgate.pipeline import console
    from evalgate.pipeline.preview import preview

    console.show("\n".join(preview(read_config(config, overrides or ()))))


@app.command()
def run(
    config: ConfigArgument = Path("eval.yml"),
    baseline: BaselineOption = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Evaluate this commit, and compare.")
    ] = None,
    out: OutOption = None,
    overrides: SetOption = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only these cases.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--id", metavar="ID", help="Only these cases.")] = None,
    cache: Annotated[Cache | None, typer.Option(help="How recorded model calls are used.")] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one part, for `gate` to merge.")
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only the cases that did not pass last time.")
    ] = False,
    replay: Annotated[
        Path | None, typer.Option(metavar="REPORT", help="Replay this run's model calls.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep what an interrupted run finished.")] = False,
    accept: AcceptOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run the cases, score them and apply the rules."""
    from evalgate.cli.last_run import failed_ids
    from evalgate.formats.stored_run import find_run, read_run
    from evalgate.model.outcome import Trigger
    from evalgate.pipeline.console import progress, show_outcome, tell
    from evalgate.pipeline.evaluate import Request, evaluate
    from evalgate.run.selection import Selection, parse_shard
    from evalgate.support.spool import Spool

    if baseline and base:
        raise typer.BadParameter("give either --baseline or --base.")
    request = Request(
        config,
        [*(overrides or ()), *([f"cache={cache}"] if cache else ())],
        out,
        Selection(tags or (), ids or (), None if shard is None else parse_shard(shard)),
        resume,
        Trigger(accepted=accept),
        progress(),
        baseline,
        base,
    )
    if failed:
        among = failed_ids(request.folder)
        if not among:
            tell("Every case of the last run passed, so there is nothing to run. Run the whole suite next.")
            raise typer.Exit
        request = replace(request, selection=replace(request.selection, among=among))
    if replay:
        request = replace(request, replay=read_run(find_run(replay), Spool()))
    outcome = evaluate(request)
    show_outcome(outcome, request.folder, as_json=as_json)
    raise typer.Exit(outcome.exit_code)


@app.command()
def gate(
    reports: Annotated[
        list[str], typer.Argument(metavar="REPORT...", help="A report, or all of its shards.")
    ],
    config: Annotated[
        Path | None, typer.Option(help="Take the rules from here, not from the report.")
    ] = None,
    baseline: BaselineOption = None,
    out: OutOption = None,
    accept: AcceptOption = False,
    as_json: JsonOption = False,
) -> None:
    """Merge shards and apply the rules. Calls nothing."""
    from evalgate.model.outcome import Trigger
    from evalgate.pipeline.console import show_outcome
    from evalgate.pipeline.regate import GateRequest, regate

    outcome, folder = regate(GateRequest(reports, config, baseline, out, Trigger(accepted=accept)))
    show_outcome(outcome, folder, as_json=as_json)
    raise typer.Exit(outcome.exit_code)


@app.command()
def audit(
    config: ConfigArgument = Path("eval.yml"),
    trials: Annotated[int, typer.Option(min=2, max=100, help="Live trials of each case.")] = 8,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how often the gate would block a harmless change."""
    from evalgate.cli import audit as printed
    from evalgate.config.file import read_config
    from evalgate.pipeline import console
    from evalgate.pipeline.auditing import audit_suite

    audited = audit_suite(read_config(config, overrides or ()), trials, console.progress())
    if as_json:
        console.show_json(printed.as_json(audited))
    else:
        console.show("\n".join(printed.lines(audited)))


@app.command()
def compare(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[REPORT...]", help="Or, with --vary, eval.yml.")
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Run the suite once for each value.")
    ] = None,
    overrides: SetOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: evalgate-out/compare.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Set variants side by side: score, cost and latency."""
    from evalgate.cli.compare import compare_variants

    raise typer.Exit(compare_variants(paths or (), vary or (), overrides or (), out, as_json=as_json))


@app.command()
def pull(
    config: ConfigArgument = Path("eval.yml"),
    number: Annotated[
        int | None,
        typer.Option("--pr", metavar="N", min=1, help="This pull request's report and its baseline."),
    ] = None,
    branch: Annotated[str | None, typer.Option(help="Whose baseline. Default: the default branch.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in evalgate-out.")] = None,
) -> None:
    """Download the baseline, or a pull request's report, from GitHub."""
    from evalgate.pipeline import console, pulling

    for line in pulling.pull(config, number, branch, out):
        console.show(line)


@app.command()
def show(case_id: Annotated[str, typer.Argument(metavar="ID")], path: RunArgument = Path()) -> None:
    """Print one case whole, with every score and reason."""
    from evalgate.cli.last_run import show_case

    show_case(case_id, path)


@app.command()
def label(
    path: RunArgument = Path(),
    sample: Annotated[int, typer.Option(min=1, help="How many outputs.")] = 50,
    out: Annotated[Path, typer.Option(metavar="FILE")] = Path("labels.csv"),
) -> None:
    """Write outputs to a CSV file for people to score."""
    from evalgate.cli.last_run import write_label_sheet

    write_label_sheet(path, sample, out)


@app.command()
def view(path: RunArgument = Path()) -> None:
    """Open a run's report.html in the browser."""
    from evalgate.cli.viewer import open_page

    open_page(path)


@app.command()
def calibrate(
    labels: Annotated[
        Path,
        typer.Argument(metavar="LABELS", help="Outputs with people's `score`, or pairs with their `winner`."),
    ],
    config: JudgeConfigOption = None,
    scorer: Annotated[str | None, typer.Option(metavar="NAME", help="The judged scorer to test.")] = None,
    judge: JudgeOption = None,
    recorded: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Read the judge's verdicts here, and call none.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN,...", help="Such as output=answer,score=human.")
    ] = None,
    min_kappa: Annotated[float | None, typer.Option(min=-1, max=1, help="Exit 1 below this.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how well a judge agrees with people."""
    from evalgate.cli import judges
    from evalgate.pipeline.calibration import agreement_with

    mapped = judges.mapped_columns(columns or ())
    agreement = agreement_with(labels, mapped, config, judge, scorer, recorded)
    raise typer.Exit(judges.show_agreement(agreement, min_kappa, is_live=not recorded, as_json=as_json))


@langsmith_app.command("judge")
def langsmith_judge(
    experiment: Annotated[
        str,
        typer.Argument(metavar="EXPERIMENT", help="Its name or id, or a file of runs from langsmith-cli."),
    ],
    config: JudgeConfigOption = None,
    scorers: Annotated[
        list[str] | None,
        typer.Option("--scorer", metavar="NAME", help="Default: eval.yml's, or correctness."),
    ] = None,
    judge: JudgeOption = None,
    examples: Annotated[Path | None, typer.Option(help="Exported examples, for a file of runs.")] = None,
    feedback: Annotated[Path | None, typer.Option(help="Exported feedback, for a file of runs.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Write no feedback.")] = False,
) -> None:
    """Judge an experiment's runs, and write the scores back as feedback."""
    from evalgate.cli.judges import show_judged
    from evalgate.langsmith.source import read_experiment
    from evalgate.pipeline.console import progress
    from evalgate.pipeline.feedback import judge_experiment
    from evalgate.pipeline.judging import Judging

    judging = Judging.choose(config, judge, scorers or ())
    runs = read_experiment(experiment, Path(), examples, feedback)
    raise typer.Exit(show_judged(judge_experiment(runs, judging, progress(), write=not dry_run), runs))


@app.command()
def schema() -> None:
    """Print the JSON Schema of eval.yml."""
    from evalgate.config.schema import json_schema

    print(json_schema())


app.add_typer(langsmith_app, name="langsmith")


def main() -> None:
    if len(sys.argv) < 2 or {"-h", "--help"} & set(sys.argv):
        app(prog_name="evalgate")
    from evalgate.pipeline.console import as_program

    with as_program():
        app(prog_name="evalgate")
