"""Amounts and dates, as each country writes them."""

import itertools
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from evalgate.scorers.amounts import amount_in
from evalgate.scorers.dates import moment_in
from evalgate.scorers.units import may_be_the_same
from evalgate.util.assignment import best_pairs
from tests.helpers.scoring import result_of
from tests.scorers.test_json_answer import scored

SAME = [
    ("12500", "12 500 kr"),
    ("99", "99 zł"),
    ("3200", "3.200 €"),
    ("3.2", "$3.200"),
    ("1234.5", "R$ 1.234,50"),
    ("$40.00", "40 USD"),
    ("$40.00", "40 dollars"),
    ("$40.00", "40"),
    ("€40", "40 euros"),
    ("£5", "5 pounds"),
    ("12500 SEK", "12\xa0500,00 kr"),
    ("CHF 1250.5", "CHF 1'250.50"),
    ("₹125000", "Rs. 1,25,000"),
    ("5 kg", "5 kilograms"),
    ("60 mph", "60 miles an hour"),
    ("$1.5 million", "1,500,000 USD"),
    ("-€3.50", "−3,50 €"),
]
DIFFERENT = [
    ("$40.00", "€40.00"),
    ("$40.00", "40 EUR"),
    ("$40", "40 euros"),
    ("USD 40", "40 CAD"),
    ("US$40", "R$40"),
    ("3.200 €", "3,20 €"),
    ("99 zł", "99 kr"),
    ("5 kg", "5 lb"),
    ("5 km", "5 miles"),
    ("20 °C", "20 °F"),
    ("15%", "$15"),
]


@pytest.mark.parametrize(("expected", "given"), SAME + DIFFERENT)
def test_both_scorers_read_an_amount_alike(expected, given):
    score = (expected, given) in SAME
    for options in ({"as": "number"}, {"tolerance": 0.01}):
        assert scored({"a": expected}, {"a": given}, fields={"a": options}).value == score
    assert result_of({"type": "number"}, f"It comes to {given}, all in all.", expected).score == score


@pytest.mark.parametrize("words", ["in total", "a day", "apples", "at the market", "each", "per week"])
def test_a_word_after_a_number_is_no_unit(words):
    assert result_of({"type": "number"}, f"She makes 18 {words}.", "$18").score == 1


@pytest.mark.parametrize("given", ["40 or more", "over 40", "40 to 50"])
def test_a_bound_is_no_amount(given):
    assert amount_in(given) is None


CURRENCIES = {
    "en_US": "USD",
    "de_DE": "EUR",
    "fr_FR": "EUR",
    "sv_SE": "SEK",
    "pl_PL": "PLN",
    "pt_BR": "BRL",
    "de_CH": "CHF",
    "en_IN": "INR",
    "cs_CZ": "CZK",
    "tr_TR": "TRY",
    "da_DK": "DKK",
    "ru_RU": "RUB",
}


@given(st.integers(-(10**10), 10**10), st.sampled_from([*CURRENCIES]))
@settings(deadline=None)
def test_any_amount_reads_the_same_in_any_country(cents, locale):
    amount = amount_in(format_currency(Decimal(cents) / 100, CURRENCIES[locale], locale=locale))
    assert amount.value == Fraction(cents, 100)
    assert may_be_the_same(amount.unit, CURRENCIES[locale]) and not may_be_the_same(amount.unit, "GBP")


@given(
    st.dates(datetime(1990, 1, 1).date(), datetime(2060, 1, 1).date()),
    st.sampled_from(["en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru", "ja", "zh", "ko", "tr"]),
)
@settings(deadline=None, max_examples=40)
def test_any_date_reads_the_same_in_any_language(day, language):
    assert moment_in(format_date(day, "long", language), None).day == day


@pytest.mark.parametrize(
    ("given", "is_same"),
    [
        ("4. Mai 2026", True),
        ("4 May 2026, 9am", True),
        ("Montag, 4. Mai 2026 um 9 Uhr", True),
        ("2026-05-04T07:00:00Z", True),
        ("2026-05-04T09:00:00Z", False),
        ("2026-05-04 17:30", False),
        ("le 4 mai 2026 à 17h30", False),
        ("5. Mai 2026", False),
        ("Mai 2026", False),
    ],
)
def test_a_time_counts_where_both_give_one(given, is_same):
    assert (
        scored({"a": "2026-05-04T09:00+02:00"}, {"a": given}, fields={"a": {"as": "date"}}).value == is_same
    )


@given(
    st.integers(0, 4).flatmap(
        lambda width: st.lists(st.lists(st.integers(0, 5), min_size=width, max_size=width), max_size=4)
    )
)
def test_the_assignment_is_the_best(worth):
    rows, columns = len(worth), len(worth[0]) if worth else 0
    pairs, size = best_pairs(worth), min(rows, columns)
    every = itertools.product(
        itertools.combinations(range(rows), size), itertools.permutations(range(columns), size)
    )
    best = max(sum(worth[a][b] for a, b in zip(*each, strict=True)) for each in every)
    assert (sum(worth[a][b] for a, b in pairs), len({*dict(pairs).values()})) == (best, size)
