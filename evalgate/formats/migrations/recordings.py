"""The keys of recordings."""

from evalgate.support.values import Json


def former_identities(identity: list[Json], schemas: list[Json]) -> list[list[Json]]:
    """Under which an earlier release has recorded the same request. 1.0 left out the order of a schema."""
    return [identity] if schemas else []
