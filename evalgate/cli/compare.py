"""`evalgate compare`."""

from collections.abc import Sequence
from pathlib import Path

from evalgate.analysis.variants import compare
from evalgate.config.file import find_config
from evalgate.files.text import shown
from evalgate.model.verdict import EXIT_CODES
from evalgate.pipeline.comparing import check_is_ours, run_variants, stored_variants, write_comparison
from evalgate.pipeline.console import progress, show, show_json, tell
from evalgate.pipeline.output_folder import default_folder
from evalgate.render import variants as rendered
from evalgate.support.errors import EvalgateError


def compare_variants(
    paths: Sequence[Path], vary: Sequence[str], overrides: Sequence[str], out: Path | None, *, as_json: bool
) -> int:
    """Gives the exit code."""
    if len(vary) > 1 or (vary and len(paths) > 1) or (overrides and not vary):
        raise EvalgateError("Give either several reports, or one --vary with its eval.yml and any --set.")
    config = find_config(paths[0] if vary and paths else Path("eval.yml"))
    out = out or default_folder(config.parent, "compare")
    check_is_ours(out)
    variants = compare(
        run_variants(config, overrides, vary[0], out, progress()) if vary else stored_variants(paths)
    )
    write_comparison(variants, out)
    tell(f"Table and page: {shown(out / 'compare.md')}, {shown(out / 'compare.html')}")
    if as_json:
        show_json(variants.as_json())
    else:
        show(rendered.plain(variants))
    return EXIT_CODES["inconclusive" if any(variant.caveat for variant in variants.every) else "pass"]
