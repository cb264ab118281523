"""`evalgate view`: opens a run's page in the browser."""

import webbrowser
from pathlib import Path

from evalgate.app.commands.options import RunArgument
from evalgate.app.console import show
from evalgate.storage.folder import PAGE
from evalgate.suite.file import find_run
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown


def command(path: RunArgument = Path()) -> None:
    found = find_run(path)
    page = (found if found.is_dir() else found.parent) / PAGE
    if not page.is_file():
        raise EvalgateError(f"There is no {shown(page)}. Make it with `evalgate gate {shown(found)}`.")
    address = page.resolve().as_uri()
    show(f"Opened {address}" if webbrowser.open(address) else f"No browser was found. Open {address}")
