"""The tokens of a call, from a `usage` in OpenAI's or Anthropic's words."""

from dataclasses import dataclass

from evalgate.util.values import Json

_TIERS = ("flex", "priority", "fast", "ultrafast")


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # Cached tokens included.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # Of `cache_write`.
    web_searches: int = 0
    tier: str | None = None  # One that has prices of its own.


def tokens_of(usage: Json) -> Tokens | None:
    if not isinstance(usage, dict):
        return None

    def number(source: Json, *keys: str) -> int:
        return max(0, sum(int(source.get(key) or 0) for key in keys))

    # Anthropic counts cached tokens apart from the input, and OpenAI within it.
    cached = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
    given = number(usage, "prompt_tokens") or number(usage, "input_tokens") + read + written
    # xAI counts reasoning in the total alone.
    unlisted = number(usage, "total_tokens") - given if given else 0
    return Tokens(
        given,
        max(number(usage, "completion_tokens") or number(usage, "output_tokens"), unlisted),
        read or number(cached, "cached_tokens"),
        written or number(cached, "cache_write_tokens"),
        number(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens"),
        number(usage.get("server_tool_use") or {}, "web_search_requests"),
        next((tier for tier in _TIERS if tier in (usage.get("service_tier"), usage.get("speed"))), None),
    )
