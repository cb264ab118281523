"""The options of `target.record`."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from evalgate.providers.dialects.kinds import APIS
from evalgate.replay.volatile import KINDS
from evalgate.util.patterns import compiled
from evalgate.util.phrases import suggest
from evalgate.util.sections import Flag, Strict, Text, Texts
from evalgate.util.values import Json


def _rule(given: Any) -> Any:
    if isinstance(given, str) and given not in KINDS:
        hint = suggest(given, KINDS)
        raise ValueError(f"'{given}' is no kind of value. {hint} Or write {{pattern: REGEX}}.")
    if not isinstance(given, str):
        [(key, value)] = given.items() if isinstance(given, dict) and len(given) == 1 else [(None, None)]
        if key not in ("pattern", "field") or not (isinstance(value, str) and value):
            raise ValueError("should be uuid, timestamp, date, {pattern: REGEX} or {field: NAME}.")
        if key == "pattern":
            compiled(value)
    return given


class ServiceSettings(Strict):
    url: Text
    depends_on: Texts = Field(
        [], description="Files, folders or globs. An edit to them makes its calls live."
    )


def _with_url(given: Any) -> Any:
    return given if isinstance(given, dict | ServiceSettings) else {"url": given}


AnyService = Annotated[
    ServiceSettings, BeforeValidator(_with_url, json_schema_input_type=ServiceSettings | str)
]


def _services(services: dict[str, ServiceSettings]) -> dict[str, ServiceSettings]:
    for name in services:
        if name in (api.url_variable for api in APIS.values() if api.url):
            raise ValueError(f"`record` sets {name} itself. Give its URL under `providers`.")
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"'{name}' should be the name of a variable, such as SEARCH_URL.")
    return services


def _host(given: str) -> str:
    """Takes a URL too. `*.` at its start stands for every host below."""
    host = urlsplit(given if "//" in given else f"//{given}").hostname or ""
    if not re.fullmatch(r"(\*\.(?=.*\.))?[a-z\d-]+(\.[a-z\d-]+)*", host):
        raise ValueError(f"'{given}' should be a host, such as llm.example.com.")
    return host.removeprefix("*")


IgnoreRule = Literal["uuid", "timestamp", "date"] | dict[Literal["pattern", "field"], str]


class Record(Strict):
    ignore: list[Annotated[IgnoreRule, BeforeValidator(_rule)]] = Field(
        [], description="Values that are new in each run, and are left out of a recording's key."
    )
    services: Annotated[dict[str, AnyService], AfterValidator(_services)] = Field(
        {}, description="HTTP services to record, by the variable that holds the URL."
    )
    proxy: Flag = Field(True, description="Also record clients that have their address in their code.")
    hosts: list[Annotated[Text, AfterValidator(_host)]] = Field([], description="Further hosts of models.")
    headers: list[Annotated[Text, AfterValidator(str.lower)]] = Field(
        [], description="Further headers that choose the model."
    )

    @property
    def rules(self) -> list[Json]:
        return list(self.ignore)
