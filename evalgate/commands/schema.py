"""`evalgate schema`."""

from evalgate.config.schema import json_schema


def command() -> None:
    print(json_schema())
