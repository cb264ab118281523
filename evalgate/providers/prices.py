"""What a call costs. An unknown price is None, never 0."""

import functools
import warnings
from dataclasses import replace

from pydantic import Field

from evalgate.providers.dialects.tokens import Tokens
from evalgate.util.sections import NotNegative, Strict

_PRICE_LISTS = {"bedrock": "aws", "vertex": "google", "gemini": "google"}


class Price(Strict):
    """Dollars per million tokens."""

    input: NotNegative
    output: NotNegative
    cache_read: NotNegative | None = None
    cache_write: NotNegative | None = None
    cache_write_1h: NotNegative | None = None
    web_search: NotNegative | None = Field(None, description="Dollars per thousand searches.")

    def of(self, tokens: Tokens) -> float | None:
        if tokens.cache_write_1h and self.cache_write_1h is None:
            return None
        if tokens.web_searches and self.web_search is None:
            return None
        fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        brief_writes = tokens.cache_write - tokens.cache_write_1h
        dollars = fresh * self.input + tokens.cache_read * read + brief_writes * write
        dollars += tokens.cache_write_1h * (self.cache_write_1h or 0.0) + tokens.output * self.output
        return dollars / 1e6 + tokens.web_searches * (self.web_search or 0.0) / 1e3


def _in_table(model: str, tokens: Tokens, vendor: str | None, url: str | None) -> float | None:
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h or None,
        web_searches=tokens.web_searches or None,
    )
    tier = dict.fromkeys(("service_tier", "speed"), tokens.tier) if tokens.tier else None
    try:
        with warnings.catch_warnings(action="ignore"):
            if url and not vendor:
                return float(calc_price(usage, model, provider_api_url=url, price_context=tier).total_price)
            seller = _PRICE_LISTS.get(vendor or "", vendor)
            return float(calc_price(usage, model, provider_id=seller, price_context=tier).total_price)
    except (LookupError, ValueError):
        return None


@functools.lru_cache(maxsize=4096)
def list_price(model: str, tokens: Tokens, vendor: str | None, url: str | None) -> float | None:
    """The price in the table that genai-prices ships with, by the vendor or else by the provider's URL."""
    price = _in_table(model, tokens, vendor, url)
    # The table ignores what it has no price for.
    extras = (replace(tokens, cache_write_1h=0), replace(tokens, web_searches=0), replace(tokens, tier=None))
    without = set(extras) - {tokens}
    return None if any(_in_table(model, each, vendor, url) == price for each in without) else price


def load_price_table() -> None:
    list_price("gpt-4o", Tokens(), "openai", None)
