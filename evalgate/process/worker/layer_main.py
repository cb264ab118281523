"""Makes a virtual environment on top of this Python's, and prints what that one has installed.

The new one sees all the packages below it, and what is installed into it leaves those as they are.
"""

from __future__ import annotations

import contextlib
import csv
import json
import os
import site
import sys
import venv
from collections.abc import Iterator
from typing import Any


def distributions(folder: str) -> Iterator[dict[str, Any]]:
    """Each with its name, the folder or file that it came from, and its own files."""
    for entry in sorted(os.listdir(folder)):
        if entry.endswith(".dist-info") and os.path.exists(record := os.path.join(folder, entry, "RECORD")):
            with open(record, encoding="utf-8", errors="replace", newline="") as rows:
                files = [row[0] for row in csv.reader(rows) if row and "__pycache__" not in row[0]]
            url = ""
            with (
                contextlib.suppress(OSError, ValueError),
                open(record[:-6] + "direct_url.json", "rb") as file,
            ):
                url = json.load(file).get("url", "")
            tops = {name.partition("/")[0] for name in files} - {entry, ".."}
            own = [name for name in files if name.partition("/")[0] in tops and url.startswith("file:")]
            yield {
                "name": entry.partition("-")[0],
                "folder": folder,
                "url": url,
                "tops": sorted(tops),
                "files": own,
                "entry_points": [
                    name for name in files if name.endswith("/entry_points.txt") or "../bin/" in name
                ],
            }


def main(layer: str) -> None:
    user_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    sites = [os.path.realpath(each) for each in (*user_site, *site.getsitepackages()) if os.path.isdir(each)]
    venv.create(layer, symlinks=True)
    own = os.path.join(layer, "lib", f"python{sys.version_info[0]}.{sys.version_info[1]}", "site-packages")
    with open(os.path.join(own, "zz_below.pth"), "w", encoding="utf-8") as file:
        file.writelines(f"import site; site.addsitedir({folder!r})\n" for folder in sites)
    said = {"prefix": os.path.realpath(sys.prefix), "executable": sys.executable, "site": own, "sites": sites}
    found = [each for folder in dict.fromkeys(sites) for each in distributions(folder)]
    print(json.dumps({**said, "path": sys.path[1:], "distributions": found}))


if __name__ == "__main__":
    main(sys.argv[1])
