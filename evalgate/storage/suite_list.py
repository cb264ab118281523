"""suites.json, which says what the folder of several suites holds."""

import contextlib
import json
from pathlib import Path

from evalgate.storage.folder import REPORT
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text

SUITE_LIST, FORMAT = "suites.json", 1


def dump_suite_list(configs: dict[str, str]) -> str:
    return json.dumps({"format": FORMAT, "suites": configs}, ensure_ascii=False, indent=2) + "\n"


def read_suite_list(folder: Path) -> dict[str, str]:
    """Each suite's file, by its name. Without a list, it goes by the reports that are there."""
    with contextlib.suppress(EvalgateError, ValueError, LookupError, TypeError, AttributeError):
        listed = json.loads(read_text(folder / SUITE_LIST))["suites"]
        return {name: str(config) for name, config in listed.items()}
    return {path.parent.name: "" for path in sorted(folder.glob(f"[!.]*/{REPORT}"))}
