"""The options of `target.record`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from evalgate.providers.dialects.kinds import APIS
from evalgate.replay.volatile import KINDS
from evalgate.util.patterns import compiled
from evalgate.util.phrases import suggest
from evalgate.util.sections import Strict, Text, Texts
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


IgnoreRule = Literal["uuid", "timestamp", "date"] | dict[Literal["pattern", "field"], str]


class Record(Strict):
    ignore: list[Annotated[IgnoreRule, BeforeValidator(_rule)]] = Field(
        [], description="Values that are new in each run, and are left out of a recording's key."
    )
    services: Annotated[dict[str, AnyService], AfterValidator(_services)] = Field(
        {}, description="HTTP services to record, by the variable that holds the URL."
    )

    @property
    def rules(self) -> list[Json]:
        return list(self.ignore)
