"""The command line."""

import gc
import importlib
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from evalgate.app.commands import COMMANDS


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"evalgate {version('evalgate-action')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def program(loaded: Collection[str]) -> typer.Typer:
    """The other commands are only listed, so that `--help` is quick."""
    app = typer.Typer(
        help="The regression gate for LLM features and agents.",
        epilog="Exit codes: 0 pass, 1 fail, 2 bad configuration or usage, 3 inconclusive.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name, summary in COMMANDS.items():
        command = (
            importlib.import_module(f"evalgate.app.commands.{name}").command if name in loaded else _options
        )
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=summary)(command)
    return app


def main() -> None:
    if not (named := [word for word in sys.argv[1:] if word in COMMANDS][:1]):
        program(())(prog_name="evalgate")
    gc.disable()  # All that is imported stays, so a collection would find nothing.
    from evalgate.app.console import as_program

    with as_program():
        app = program(named)
        gc.freeze()
        gc.enable()
        app(prog_name="evalgate")
