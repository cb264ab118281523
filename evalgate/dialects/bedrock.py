"""The messages of Bedrock's Converse."""

from evalgate.dialects.dialect import Dialect
from evalgate.support.values import first_of

DIALECT = Dialect(
    call_keys=("toolUse",),
    result_keys=("toolResult",),
    inert_keys=(
        r"image|document|video|guardContent|cachePoint|reasoningContent|citationsContent|searchResult",
        r"tool(Addition|Removal)",
    ),
    messages_in=lambda whole: first_of(whole.get("output"), "message"),
)
