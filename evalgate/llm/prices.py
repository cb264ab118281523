"""What a call costs. An unknown price is None, never 0."""

import functools
import warnings

from evalgate.dialects.tokens import Tokens
from evalgate.support.sections import NotNegative, Strict

_PRICE_LISTS = {"bedrock": "aws", "vertex": "google", "gemini": "google"}


class Price(Strict):
    """Dollars per million tokens."""

    input: NotNegative
    output: NotNegative
    cache_read: NotNegative | None = None
    cache_write: NotNegative | None = None

    def of(self, tokens: Tokens) -> float:
        fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        dollars = fresh * self.input + tokens.cache_read * read + tokens.cache_write * write
        return (dollars + tokens.output * self.output) / 1e6


@functools.lru_cache(maxsize=4096)
def list_price(model: str, tokens: Tokens, vendor: str | None, url: str | None) -> float | None:
    """From the table that genai-prices ships with. A provider that is no vendor is known by its URL."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            if url and not vendor:
                return float(calc_price(usage, model, provider_api_url=url).total_price)
            return float(
                calc_price(usage, model, provider_id=_PRICE_LISTS.get(vendor or "", vendor)).total_price
            )
    except (LookupError, ValueError):
        return None


def load_price_table() -> None:
    list_price("gpt-4o", Tokens(), "openai", None)
