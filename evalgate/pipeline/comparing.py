"""`evalgate compare`: reads or runs the variants, and writes their table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.analysis.variants import Variants
from evalgate.config.file import CACHE_FOLDER, read_config
from evalgate.config.load import load_suite
from evalgate.files.text import make_ignored_folder, read_bytes, shown, write_whole
from evalgate.formats.stored_run import find_run, read_run
from evalgate.langsmith.source import read_as_target
from evalgate.model.run import RunRecord
from evalgate.pipeline.output_folder import OutputFolder
from evalgate.pipeline.suite_run import RunOptions, run_suite
from evalgate.render import variants as rendered
from evalgate.replay.recordings import Recordings, Store
from evalgate.run.scheduler import SharedLimits
from evalgate.support.errors import EvalgateError
from evalgate.support.progress import Watcher
from evalgate.support.spool import Spool

MOST_VARIANTS = 20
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


def stored_variants(paths: Sequence[Path]) -> Named:
    if len(paths) < 2:
        raise EvalgateError("Give two or more reports, or run variants with --vary KEY=A,B.")
    return [(shown(path), read_run(find_run(path), Spool())) for path in paths]


def _values(assignment: str) -> tuple[str, list[str]]:
    key, _, given = (part.strip() for part in assignment.partition("="))
    values = list(dict.fromkeys(filter(None, (value.strip() for value in _VALUE.findall(given)))))
    if not 2 <= len(values) <= MOST_VARIANTS:
        raise EvalgateError(
            f"--vary {assignment}: should be a key and 2 to {MOST_VARIANTS} different values, "
            "such as target.model=openai/a,openai/b."
        )
    if (shared := re.split(r"[.\[]", key)[0]) in _SHARED_KEYS:
        raise EvalgateError(f"--vary {key}: all variants share `{shared}`. Vary a key of `target`.")
    return key, values


def run_variants(
    config: Path, overrides: Sequence[str], assignment: str, out: Path, watcher: Watcher
) -> Named:
    """All are loaded before any is paid for."""
    key, values = _values(assignment)
    suites = [
        load_suite(read_config(config, [*overrides, f"{key}={value}"]), read_as_target) for value in values
    ]
    make_ignored_folder(out)
    options, runs = RunOptions(Recordings("off"), shared_limits=SharedLimits(), watcher=watcher), []
    for number, (value, suite) in enumerate(zip(values, suites, strict=True), 1):
        watcher.say(f"Variant {number} of {len(values)}: {value}")
        folder = OutputFolder(out / str(number))
        folder.clear()
        recordings = Recordings(suite.settings.cache, Store(suite.root / CACHE_FOLDER))
        runs.append((value, run_suite(suite, replace(options, recordings=recordings, folder=folder)).run))
    return runs


def check_is_ours(out: Path) -> None:
    for name, mark in (
        ("compare.md", f"| {' | '.join(rendered.HEADINGS)} |"),
        ("compare.html", "· evalgate</title>"),
    ):
        if (out / name).is_file() and mark.encode() not in read_bytes(out / name)[:2000]:
            raise EvalgateError(
                f"{shown(out / name)} is not evalgate's, and would be replaced. Choose another --out."
            )


def write_comparison(variants: Variants, out: Path) -> None:
    make_ignored_folder(out)
    write_whole(out / "compare.md", [rendered.markdown(variants)])
    write_whole(out / "compare.html", [rendered.page(variants)])
