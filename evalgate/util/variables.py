"""`${NAME}` in eval.yml, and .env files."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import add_named_secrets, add_secret

VARIABLE = re.compile(r"\$\{(\w+)\}")
_SAMPLES = (".example", ".sample", ".template", ".dist")


def expand(text: str, key: str, *, secret: bool = False) -> str:
    """Fills in `${NAME}` from the environment. `key` says where in eval.yml the text stands."""

    def variable(match: re.Match[str]) -> str:
        value = os.environ.get(match[1])
        if value is None:
            raise EvalgateError(
                f"{key} uses ${{{match[1]}}}, which is not set. Set that environment variable."
            )
        # What opens a URL is its address; what comes later may be a key under any name.
        is_past_the_host = "/" in text[: match.start()].partition("://")[2]
        if secret or is_past_the_host:
            add_secret(value)
        return value

    expanded = VARIABLE.sub(variable, text)
    add_named_secrets({key.rpartition(".")[2]: expanded})
    return expanded


def env_files(*folders: Path) -> Iterator[Path]:
    """The .env files from these folders upwards, those that take precedence first."""
    for folder in dict.fromkeys(
        [*(each for start in folders for each in (start, *start.parents)), Path.cwd()]
    ):
        with contextlib.suppress(OSError):
            paths = (folder / ".env.local", folder / ".env", *sorted(folder.glob(".env.*")))
            yield from (
                path for path in dict.fromkeys(paths) if path.is_file() and path.suffix not in _SAMPLES
            )


def variables_in(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = parse_stream(io.StringIO(file.read(limits.MB)))
        return {line.key: line.value for line in lines if line.key and line.value}
    return {}


def from_env_files(*folders: Path) -> dict[str, str]:
    """What an app in these folders gets from `.env` and `.env.local`."""
    paths = [path for path in env_files(*folders) if path.name in (".env", ".env.local")]
    return {name: value for path in reversed(paths) for name, value in variables_in(path).items()}
