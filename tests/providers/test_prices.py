import pytest

from evalgate.providers.dialects.tokens import Tokens, tokens_of
from evalgate.providers.prices import Price, list_price

CACHED = Tokens(input=1_000_000, output=100_000, cache_read=600_000, cache_write=100_000)


def test_cached_tokens_have_their_own_price_or_that_of_the_input():
    assert Price(input=3, output=10, cache_read=0.5, cache_write=4).of(CACHED) == pytest.approx(2.6)
    assert Price(input=3, output=10).of(CACHED) == pytest.approx(4)


def test_a_listed_model_charges_less_for_cached_tokens_but_not_nothing():
    fresh, cached = (list_price("gpt-4o", Tokens(1000, 0, read), "openai", None) for read in (0, 1000))
    assert 0 < cached < fresh


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}},
        {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}},
        {"input_tokens": 40, "output_tokens": 7, "cache_read_input_tokens": 60},
    ],
)
def test_cached_tokens_are_part_of_the_input_in_every_dialect(usage):
    assert tokens_of(usage) == Tokens(100, 7, 60)
