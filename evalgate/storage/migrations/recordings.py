"""The keys of recordings."""

from evalgate.util.values import Json


def former_identities(identity: list[Json], whole: list[Json], schemas: list[Json]) -> list[list[Json]]:
    """The identities under which an earlier release has recorded the same request.

    1.1 went by the whole request, with its labels and ids. 1.0 also left out the order of a schema.
    """
    return [whole + schemas] * (whole != identity) + [whole] * bool(schemas)
