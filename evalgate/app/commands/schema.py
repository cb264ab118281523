"""`evalgate schema`."""

from evalgate.suite.schema import json_schema


def command() -> None:
    print(json_schema())
