"""Finds personal data, and gives each value a stand-in.

A stand-in follows from what it stands for, so it is the same in each import. It is too short to lead back.
"""

import contextlib
import importlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import phonenumbers
from stdnum import iban, luhn

from evalgate.util.values import digest

# Scripts that are written without spaces are left out, or an address would take its sentence with it.
_LETTER = r"[^\W\u0e00-\u0e7f\u2e80-\ud7ff]"
_EMAIL = re.compile(
    rf"(?<![.+%-])(?<!{_LETTER})(?:{_LETTER}|[.+%'\u0300-\u036f-]){{1,64}}+(?:@| ?[\[(]at[\])] ?)"
    rf"(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}(?!\d){_LETTER}{{2,24}}"
)
_START, _END = r"(?<![A-Za-z\d_+])(?<!\d[./-])", r"(?![A-Za-z\d_]|[./-]\d)"
_CARD = re.compile(rf"{_START}[2-6]\d{{3}}(?:\d{{9,15}}|([ .-]{{1,3}})\d{{4,6}}(?:\1\d{{3,5}}){{1,3}}){_END}")
_IBAN = re.compile(r"(?i)(?<![A-Z\d])[A-Z]{2}\d\d(?:[ -]?[A-Z\d]{4}){2,7}(?:[ -]?[A-Z\d]{1,3})?")
# By python-stdnum's name: how it is written, and any words that must stand before it.
_NATIONAL_IDS = [
    ("us.ssn", r"\d{3}-\d\d-\d{4}", ""),
    ("us.ssn", r"\d{3} ?\d\d ?\d{4}", "ssn|social security"),
    ("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", ""),
    ("br.cpf", r"\d{11}", "cpf"),
    ("ca.sin", r"\d{3}[ -]?\d{3}[ -]?\d{3}", r"\bsin\b|social insurance"),
    ("cn.ric", r"\d{17}[\dXx]", ""),
    ("de.idnr", r"\d\d ?\d{3} ?\d{3} ?\d{3}", "steuer|idnr|tax"),
    ("es.nif", r"[XYZ\d]-?\d{7}-?[A-Z]", ""),
    ("fr.nir", r"[12] ?\d\d ?\d\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", ""),
    ("gb.nhs", r"\d{3} ?\d{3} ?\d{4}", "nhs"),
    ("in_.aadhaar", r"\d{4} \d{4} \d{4}", ""),
    ("in_.aadhaar", r"\d{12}", "aadhaa?r"),
    ("it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", ""),
    ("kr.rrn", r"\d{6}-\d{7}", ""),
    ("nl.bsn", r"\d{9}", "bsn|burgerservice"),
    ("pl.pesel", r"\d{11}", "pesel"),
    ("se.personnummer", r"(?:\d\d)?\d{6}-\d{4}", ""),
]
_TIMES = re.compile(
    r"(?<![\d./-])(?:(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d|[0-2]?\d:[0-5]\d)(?!\d)"
)
_PHONE = re.compile(rf"{_START}(?<![$€£#])(?:\+ ?)?\(?\d(?:[ ./()-]{{0,3}}\d){{6,16}}(?![A-Za-z\d_])")
_REGIONS = (
    "US",
    "GB",
    "DE",
    "FR",
    "BR",
    "IN",
    "CN",
    "JP",
    "ES",
    "IT",
    "NL",
    "MX",
    "AU",
    "PL",
    "SE",
    "KR",
    "RU",
    "TR",
)
# Without a country's code or a word such as "call", only these are taken for phone numbers.
_USUAL_PHONE = re.compile(
    r"\(.*|0[1-9].{8,}|(1[ .-])?\d{3}([ .-]?)\d{3}\2\d{4}|\d\d 9?\d{4}-\d{4}|1[3-9]\d{9}"
)
_NAMED_PHONE = r"(?i)(?<![a-z])((tele)?phone|tel|mobile|cell|fax|whatsapp)s?([ _]?(number|no))?\W{0,3}(is )?$"
_CALLING = re.compile(
    r"(?i)(?<![a-z])(call|text|ring|reach|dial|contact|phone|tel[eé]f|celular|handy|m[oó]vil|lig[au])|电话|手机|電話"
)
_A_REFERENCE = re.compile(
    r"(?i)(?<![a-z])(order|invoice|ticket|tracking|package|parcel|shipment|booking|reservation|confirmation|"
    r"transaction|receipt|reference|ref|serial|sku|isbn|item|product|case|account|customer|imei|timestamp|"
    r"bestell\w*|rechnung\w*|pedido|commande|订单)s?([\W_]{0,3}(number|no|nr|id|code|is|was))*[\W_]{0,4}$"
)


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    stand_in: str


def _mark(value: str) -> str:
    return f"{int(digest(value), 16) % 100_000:05}"


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - 40) : found.start()]


def _beginnings(found: re.Match[str]) -> Iterator[str]:
    """The match, and then less and less of it, since a word or another number may have followed."""
    text = found[0]
    yield text
    yield from (text[: space.start()] for space in reversed([*re.finditer(" +", text)]))


def _accounts(text: str) -> Iterator[Found]:
    for found in _IBAN.finditer(text):
        if number := next(
            filter(lambda each: iban.is_valid(each, check_country=False), _beginnings(found)), None
        ):
            stand_in = f"XX00000000000{_mark(iban.compact(number))}"
            yield Found(found.start(), found.start() + len(number), "IBAN", stand_in)
    for found in _CARD.finditer(text):
        cards = (
            each for each in _beginnings(found) if len(_digits(each)) >= 13 and luhn.is_valid(_digits(each))
        )
        if (number := next(cards, None)) and (found[1] == " " or not _A_REFERENCE.search(_before(found))):
            stand_in = f"40000000000{_mark(_digits(number))}"
            yield Found(found.start(), found.start() + len(number), "card number", stand_in)


def _national_ids(text: str) -> Iterator[Found]:
    for name, shape, words in _NATIONAL_IDS:
        for found in re.finditer(f"{_START}{shape}{_END}", text):
            before = _before(found)
            is_meant = re.search(f"(?i){words}", before) if words else not _A_REFERENCE.search(before)
            if is_meant and importlib.import_module(f"stdnum.{name}").is_valid(found[0].replace(" ", "")):
                yield Found(*found.span(), "national id", f"000-00-{_mark(_digits(found[0]))}")


def _is_valid_phone(number: str) -> bool:
    for region in _REGIONS[:1] if number.startswith("+") else _REGIONS:
        with contextlib.suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(phonenumbers.parse(number, region)):
                return True
    return False


def _is_phone(number: str, before: str) -> bool:
    digits = len(_digits(number))
    if not 7 <= digits <= 15 or re.fullmatch(r"\+?\d+\.\d+|\d{1,3}(\.\d{1,3}){3}", number):
        return False
    if re.search(_NAMED_PHONE, before):
        return True
    if not number.startswith("+"):
        is_likely = _USUAL_PHONE.fullmatch(number) or (digits >= 9 and _CALLING.search(before))
        if not is_likely or _A_REFERENCE.search(before):
            return False
    return _is_valid_phone(number)


def _phones(text: str) -> Iterator[Found]:
    text, at = _TIMES.sub(lambda found: "\0" * len(found[0]), text), 0
    while found := _PHONE.search(text, at):
        number = next((each for each in _beginnings(found) if _is_phone(each, _before(found))), "")
        at = found.start() + len(number) if number else found.end()
        if number:  # Its stand-in is the same with and without the country's code.
            yield Found(found.start(), at, "phone number", f"+1-555-00{_mark(_digits(number)[-9:])}")


def personal_data_in(text: str) -> Iterator[Found]:
    """Of two that overlap, the surer comes first."""
    for found in _EMAIL.finditer(text) if "@" in text or "at]" in text or "at)" in text else ():
        yield Found(*found.span(), "e-mail", f"user{_mark(found[0].lower())}@example.com")
    if re.search(r"\d\d", text):
        for find in (_accounts, _national_ids, _phones):
            yield from find(text)
