"""`evalgate view`."""

import webbrowser
from pathlib import Path

from evalgate.config.file import find_config, peek_name
from evalgate.core.errors import EvalgateError
from evalgate.files.text import shown
from evalgate.pipeline.console import show
from evalgate.pipeline.output_folder import PAGE, default_folder


def open_page(path: Path) -> None:
    folder = path if path.is_dir() or not path.suffix else path.parent
    config = find_config(path)
    if config.suffix in (".yml", ".yaml") and config.is_file() and not (path / PAGE).is_file():
        folder = default_folder(config.parent, peek_name(config))
    page = folder / PAGE
    if not page.is_file():
        raise EvalgateError(
            f"There is no {shown(page)}. Make it with `evalgate run`, or give a run's folder."
        )
    address = page.resolve().as_uri()
    show(f"Opened {address}" if webbrowser.open(address) else f"No browser was found. Open {address}")
