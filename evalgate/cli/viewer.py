"""`evalgate view`."""

import webbrowser
from pathlib import Path

from evalgate.files.text import shown
from evalgate.formats.stored_run import find_run
from evalgate.pipeline.console import show
from evalgate.pipeline.output_folder import PAGE
from evalgate.support.errors import EvalgateError


def open_page(path: Path) -> None:
    found = find_run(path)
    page = (found if found.is_dir() else found.parent) / PAGE
    if not page.is_file():
        raise EvalgateError(f"There is no {shown(page)}. Make it with `evalgate gate {shown(found)}`.")
    address = page.resolve().as_uri()
    show(f"Opened {address}" if webbrowser.open(address) else f"No browser was found. Open {address}")
