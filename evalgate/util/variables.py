"""`${NAME}` in eval.yml."""

import os
import re

from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import add_named_secrets, add_secret

VARIABLE = re.compile(r"\$\{(\w+)\}")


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
