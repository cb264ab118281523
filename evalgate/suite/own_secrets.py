"""Learns the secrets that a target gets by other ways than the environment."""

import contextlib
import io
from pathlib import Path

from evalgate.targets.base import TargetSettings
from evalgate.util import limits
from evalgate.util.redaction import add_named_secrets

_SAMPLES = (".example", ".sample", ".template", ".dist")


def learn_secrets(root: Path, target: TargetSettings | None) -> None:
    """Learns those in `target.env`, and in .env files from here upwards. Call it before any is quoted."""
    if target:
        add_named_secrets({name: value for name, value in target.env.items() if "${" not in value})
    for folder in dict.fromkeys([root, *root.parents, Path.cwd()]):
        with contextlib.suppress(OSError):
            for path in (*folder.glob(".env"), *folder.glob(".env.*")):
                if path.is_file() and path.suffix not in _SAMPLES:
                    add_named_secrets(_variables_in(path))


def _variables_in(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = parse_stream(io.StringIO(file.read(limits.MB)))
    return {line.key: line.value for line in lines if line.key and line.value}
