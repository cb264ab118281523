"""`evalgate compare`: reads or runs the variants, and writes their table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import JsonOption, SetOption
from evalgate.app.console import progress, show, show_json, tell
from evalgate.app.suite_run import run_suite
from evalgate.core.run import RunRecord
from evalgate.core.verdict import EXIT_CODES
from evalgate.gating.variants import compare
from evalgate.reporting import variants as rendered
from evalgate.runner.options import RunOptions
from evalgate.scorers.skill_used import SkillUsed
from evalgate.storage.folder import default_folder
from evalgate.storage.stored_run import read_run
from evalgate.suite.file import find_config, find_run, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import make_ignored_folder, read_bytes, shown, write_whole
from evalgate.util.progress import Watcher
from evalgate.util.redaction import add_named_secrets, holds_secret
from evalgate.util.secrets import secrets_in

MAX_VARIANTS = 20
# A variant that changed one of these would be measured otherwise than the rest.
_SHARED_KEYS = (
    "cases",
    "scorers",
    "judge",
    "simulator",
    "corrections",
    "threshold",
    "gate",
    "budget",
    "providers",
    "name",
)
# Up to a comma that is not within brackets or quotes.
_VALUE = re.compile(r"""(?:\{[^{}]*\}|\[[^\[\]]*\]|(?<![\w])"[^"]*"|(?<![\w])'[^']*'|[^,])+""")

Named = list[tuple[str, RunRecord]]


def _stored_variants(paths: Sequence[Path]) -> Named:
    if len(paths) < 2:
        raise EvalgateError("Give two or more reports, or run variants with --vary KEY=A,B.")
    return [(shown(path), read_run(find_run(path))) for path in paths]


def _values(assignment: str) -> tuple[str, list[str]]:
    key, _, given = (part.strip() for part in assignment.partition("="))
    values = list(dict.fromkeys(filter(None, (value.strip() for value in _VALUE.findall(given)))))
    for value in values:
        add_named_secrets({key.rpartition(".")[2]: value})
    if not 2 <= len(values) <= MAX_VARIANTS:
        raise EvalgateError(
            f"--vary {key}: should be a key and 2 to {MAX_VARIANTS} different values, "
            "such as target.model=openai/a,openai/b."
        )
    if (shared := re.split(r"[.\[]", key)[0]) in _SHARED_KEYS:
        raise EvalgateError(f"--vary {key}: all variants share `{shared}`. Vary a key of `target`.")
    return key, values


def _varied(config: Path, overrides: Sequence[str], assignment: str) -> dict[str, Suite]:
    key, values = _values(assignment)
    suites = {}
    for number, value in enumerate(values, 1):
        is_secret = any(secrets_in(key.rpartition(".")[2], value)) or holds_secret(value)
        name = f"value {number}" if is_secret else value
        suites[name] = load_suite(read_config(config, [*overrides, f"{key}={value}"]))
    return suites


def _without(path: Path, overrides: Sequence[str], key: str) -> dict[str, Suite]:
    config = read_config(path, overrides)
    if not getattr(config.settings.target, key := key.removeprefix("target."), None):
        raise EvalgateError(
            f"--without {key}: the target has no `{key}`. Name one of its keys, such as skills."
        )
    suites = {f"without {key}": read_config(path, [*overrides, f"target.{key}="]), f"with {key}": config}
    # That a skill is loaded only where there is one would pass for a lift.
    kept = [each for each in config.settings.scorers if key != "skills" or not isinstance(each, SkillUsed)]
    return {
        name: load_suite(replace(each, settings=each.settings.model_copy(update={"scorers": kept})))
        for name, each in suites.items()
    }


def _run_variants(suites: dict[str, Suite], out: Path, watcher: Watcher) -> Named:
    """Runs each variant. They come loaded, so that none is paid for if another cannot load."""
    make_ignored_folder(out)
    options, runs = RunOptions(watcher=watcher), []
    for number, (name, suite) in enumerate(suites.items(), 1):
        watcher.say(f"Variant {number} of {len(suites)}: {name}")
        runs.append((name, run_suite(suite, replace(options, out=out / str(number))).run))
    return runs


def _check_is_ours(out: Path) -> None:
    for name, mark in (
        ("compare.md", f"| {' | '.join(rendered.HEADINGS[:4])} |"),
        ("compare.html", "· evalgate</title>"),
    ):
        if (out / name).is_file() and mark.encode() not in read_bytes(out / name)[:2000]:
            raise EvalgateError(
                f"{shown(out / name)} is not evalgate's, and would be replaced. Choose another --out."
            )


def command(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[REPORT...]", help="Or, with --vary, eval.yml.")
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Run the suite once for each value.")
    ] = None,
    without: Annotated[
        str | None, typer.Option(metavar="KEY", help="Run it without and with this key of the target.")
    ] = None,
    overrides: SetOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: evalgate-out/compare.")] = None,
    as_json: JsonOption = False,
) -> None:
    paths, vary, overrides = paths or [], vary or [], overrides or []
    runs = len(vary) + bool(without)
    if runs > 1 or (runs and len(paths) > 1) or (overrides and not runs):
        raise EvalgateError(
            "Give either several reports, or one --vary or --without with its eval.yml and any --set."
        )
    config = find_config(paths[0] if runs and paths else Path("eval.yml"))
    out = out or default_folder(config.parent, "compare")
    _check_is_ours(out)
    if runs:
        suites = _without(config, overrides, without) if without else _varied(config, overrides, vary[0])
        named = _run_variants(suites, out, progress())
    else:
        named = _stored_variants(paths)
    variants = compare(named, is_lift=bool(without))
    make_ignored_folder(out)
    write_whole(out / "compare.md", [rendered.markdown(variants)])
    write_whole(out / "compare.html", [rendered.page(variants)])
    tell(f"Table and page: {shown(out / 'compare.md')}, {shown(out / 'compare.html')}")
    if as_json:
        show_json(variants.as_json())
    else:
        show(rendered.plain(variants))
    has_caveat = any(variant.caveat for variant in variants.every)
    raise typer.Exit(EXIT_CODES["inconclusive" if has_caveat else "pass"])
