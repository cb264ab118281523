"""The bounds that a user can meet, set well above real use. docs/limits.md lists them."""

from collections.abc import AsyncIterable, Callable

MB = 1024 * 1024

FILE_BYTES = 200 * MB
YAML_BYTES = 20 * MB
REPORT_BYTES = 2048 * MB
CASES = 500_000
TRIALS = 100
TURNS = 200
EXPECTED_CALLS = 200
FIELDS = 500
TRACE_SPANS, TRACE_BYTES = 20_000, 32 * MB
SPAN_BYTES, SPAN_VALUES = 16 * MB, 500_000
NESTING = 100
YAML_ALIAS_BYTES = 20 * MB
UNREAD_ELEMENTS = 1_000_000
SHEET_CELLS = 10_000_000
OUTPUT_BYTES = 10 * MB
MODEL_BYTES = 64 * MB
REGEX_SECONDS = 2.0
STORE_BYTES = 1024 * MB
TRANSCRIPT_BYTES = 1024 * MB
ARTIFACT_BYTES = 1024 * MB


def megabytes(size: int) -> str:
    return f"{size // MB} MB"


async def read_within(
    chunks: AsyncIterable[bytes], limit: int, too_large: Callable[[str], Exception]
) -> bytes:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise too_large(f"the reply is over the limit of {megabytes(limit)}")
    return bytes(data)
