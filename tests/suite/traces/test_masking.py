"""What `evalgate import` masks, and what it leaves."""

import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import iban, luhn

from evalgate.suite.traces.masking.masker import Masker

STAND_IN = re.compile(r"\[redacted\]|(\+1-555-00|40{10}|XX0{11}|000-00-)\d{5}|user\d{5}@example.com")


def without_personal(value):
    return Masker(keep_personal=False).masked(value)


@pytest.mark.parametrize(
    "value",
    [
        "Ann.Lee+x@shop.co.uk",
        "+44 20 7946 0958",
        "(202) 555-0143",
        "202-555-0143",
        "020 7946 0958",
        "4111 1111 1111 1111",
    ],
)
def test_personal_data_has_one_stand_in(value):
    first, second = without_personal([f"It is {value}.", {"to": value}])
    assert value not in first and first == f"It is {second['to']}."
    assert without_personal({"phone": 2025550143}) != {"phone": 2025550143}


def test_ordinary_numbers_stay():
    text = "Order 1234567890 of 2026-03-04 at 10.30 costs $1,234,567.89, or 0.123456789; "
    text += "call by 2026-03-05. 4111 1111 1111 1112"
    assert without_personal(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Meeting 01/02/2026 10:30",
            "iPhone order 12345678",
            "mobile revenue was 12500000",
            "a call on 12.03.2026",
        ),
        *("Book a table for 2026-03-15 10 am", "Where is order 4155552672?", "Order no. 415-555-2671"),
        *("My password is not working.", "The password is incorrect.", "Reset my password please"),
        *("I forgot my password, help", "The key is consistency.", "The password is too short"),
        *(
            "It costs 125 000 000 kr",
            "From 10.20.30.40 on",
            "Tracking number 4111111111111111",
            "２ üp 100%20",
        ),
        *("docker run -u 1000:1000 app", "commit 9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c"),
        *("Invoice 0123456789", "+12500000 dollars", "at +37.7749295", "key: something", '{"total":  12}'),
    ],
)
def test_ordinary_text_stays(text):
    assert without_personal(text) == text


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("password: ", "Hunter2xyz9", ""),
        ("Hi, my password is ", "Tr0ub4dor&3", " and it fails."),
        ("My password is ", "swordfish", "."),
        ("The password for the router was '", "open sesame", "'."),
        ("I changed my password to ", "hunter22", ", sadly."),
        ("**Password:** ", "hunter22", "\n"),
        ("Mein Passwort lautet ", "Geheim123", ""),
        ("curl -u admin:", "s3cret", " localhost"),
        ("my API key is ", "9f8e7d6c5b4a39281706f5e4d3c2b1a0", "."),
        (
            "Key: ",
            "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nMIIE\n-----END RSA PRIVATE KEY-----",
            "!",
        ),
        ("Use ", "npm_" + "aB3" * 12, " here"),
        ("Use ", f"SG.{'a' * 22}.{'b' * 43}", " here"),
        ("Card ", "4111.1111.1111.1111", "."),
        ("Card ", "4111\xa01111\xa01111\xa01111", " 123"),
        ("カード", "４１１１１１１１１１１１１１１１", "です"),
        ("Card ", "4111\u200b1111\u200b1111\u200b1111", " ü"),
        ("An ", "jörg.müller@bücher.example", ", bitte"),
        ("?to=", "jane%40corp.example", "&a=1"),
        ("To ", "DE89 3704 0044 0532 0130 00", " please"),
        ("To ", "be68539007547034", " now"),
        ("Meu número: ", "(11) 91234-5678", "."),
        ("É ", "11 91234-5678", "."),
        ("On 2026-03-15 ", "+55 11 91234-5678", " 10 am"),
        ("I am ", "536-90-4399", "."),
        ("CPF ", "390.533.447-05", "."),
        ("DNI ", "12345678Z", "."),
        ("api_key=", "9f8e7d6c5b4a39281706", "&a=1"),
        ("Use ", "AKIAABCDEFGHIJKLMNOP", "."),
        ("Authorization: Basic ", "dXNlcjpwYXNz", ""),
        ("Bob,", "415-555-2671", ",12"),
        ("Card no.", "4111111111111111", ""),
        ("Tel.", "+49 171 1234567", ""),
        ("On ", "06.12.34.56.78", "."),
        ("Phones: 1, ", "4155552672", ""),
        ("我的电话是", "13812345678", "，谢谢"),
        ("请发邮件到", "bob@corp.example", "谢谢"),
        ('{"note": "Card:\\n', "4111111111111111", '"}'),
        ('{"password": "', "open sesame", '"}'),
    ],
)
def test_only_the_value_goes(before, value, after):
    masked = without_personal(before + value + after)
    assert STAND_IN.fullmatch(masked.removeprefix(before).removesuffix(after)), masked


FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")


@given(st.integers(0, 10**14 - 1), st.sampled_from(["", " ", "-", ".", "\xa0", "\u2009", "‑"]), st.booleans())
def test_a_card_has_one_stand_in_however_it_is_typed(number, gap, is_wide):
    digits = f"4{number:014}"
    digits += luhn.calc_check_digit(digits)
    typed = gap.join(digits[at : at + 4] for at in range(0, 16, 4)).translate(FULL_WIDTH if is_wide else {})
    assert (
        without_personal(f"Pay by {typed}.") == without_personal(f"Pay by {digits}.") != f"Pay by {digits}."
    )


@given(st.integers(0, 10**18 - 1), st.sampled_from([iban.format, iban.compact]))
def test_any_iban_goes_whole(account, spelt):
    number = f"DE{iban.calc_check_digits(f'DE00{account:018}')}{account:018}"
    assert STAND_IN.fullmatch(without_personal(spelt(number)))


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H", "%d.%m.%Y %H:%M", "%m/%d/%Y %I"]),
    st.integers(0, 10**16),
)
@settings(max_examples=200)
def test_dates_and_order_numbers_stay(moment, layout, order):
    text = f"Call me on {moment:{layout}} am about order #{order}."
    assert without_personal(text) == text
