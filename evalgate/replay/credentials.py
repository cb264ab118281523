"""The credentials in a client's requests: which variable gave each, and the placeholders for missing ones."""

import re
from collections.abc import Collection, Mapping

from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.util.secrets import SHORTEST_WORD, secrets_in

CREDENTIAL_HEADER = re.compile(r"(?i)authorization|(x-(goog-)?)?api-key")
CREDENTIAL_PARAMETER = re.compile(r"(?i)(.*[_-])?((api)?key|(access)?token|sig|signature|secret|code|auth)")


class Credentials:
    """Those of one process. `environment` is what it gets, and `env_files` what it may load by itself."""

    def __init__(
        self, environment: Mapping[str, str], env_files: Mapping[str, str], wanted: Collection[str]
    ) -> None:
        unset = [name for name in sorted(wanted) if name.isidentifier() and not environment.get(name)]
        self.variables = {name: env_files.get(name, PLACEHOLDER_KEY) for name in unset}
        every = {**env_files, **{name: value for name, value in environment.items() if value}}
        self._names: dict[str, list[str]] = {}
        for name, value in every.items():
            if len(value := value.strip()) >= SHORTEST_WORD and name.isidentifier():
                self._names.setdefault(value, []).append(name)

    def variables_behind(self, values: Mapping[str, str]) -> list[str]:
        """The variables whose values stand as credentials among these headers and parameters."""
        found = set()
        for field, text in values.items():
            for name in self._names.get(value := text.rpartition(" ")[2], ()):
                is_secret = any(secrets_in(name, value)) or any(secrets_in(field, value))
                if is_secret or CREDENTIAL_HEADER.fullmatch(field):
                    found.add(name)
        return sorted(found)

    def missing_for(self, values: Mapping[str, str], provider: str) -> str | None:
        """If these hold a placeholder, the variables that it may stand for."""
        if not any(PLACEHOLDER_KEY in value for value in values.values()):
            return None
        names = [name for name, value in self.variables.items() if value == PLACEHOLDER_KEY]
        likely = [name for name in names if provider.lower() in name.lower()]
        return " or ".join(likely or names[-3:]) or "its key"
