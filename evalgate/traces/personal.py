"""Replaces e-mail addresses, phone numbers and card numbers.

A stand-in follows from what it stands for, so it is the same in each import. It is too short to lead back.
"""

import re

from evalgate.support.values import Json, digest

_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}")
_CARD = re.compile(r"(?<![\w.+-])[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{3,6}){2,3})(?![\w]|\.\d)")
_PHONE = re.compile(
    r"(?<![\w.,/$€£-])(?:\+\d(?:[ .()-]{0,2}\d){7,14}"
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}|[2-9]\d\d \d{3} \d{4}"
    r"|\(?0[1-9](?:[ /()]{0,2}\d){8,10}|0[1-9]\d{0,3}-\d{3,4}-?\d{4})(?![\w]|[.,-]\d)"
)
_NAMES_A_PHONE = r"(?i:phone|\btel\b|mobile|\bcell\b|\bcall\b|\bfax\b|whatsapp)"
_NAMED_PHONE = re.compile(
    rf"({_NAMES_A_PHONE}[^\d\n+(]{{0,20}})((?!\d{{4}}-\d\d-\d\d)\d(?:[ .-]?\d){{6,14}})(?!\d)"
)


def _mark(value: str) -> str:
    return f"{int(digest(value), 16) % 100_000:05}"


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _phone(number: str) -> str:
    """With and without its country's code, it is the same number."""
    return f"+1-555-00{_mark(_digits(number)[-9:])}"


def _card(found: re.Match[str]) -> str:
    digits = [*map(int, reversed(_digits(found[0])))]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return f"40000000000{_mark(_digits(found[0]))}" if len(digits) >= 13 and luhn % 10 == 0 else found[0]


def _in_text(text: str) -> str:
    text = (
        _EMAIL.sub(lambda found: f"user{_mark(found[0].lower())}@example.com", text) if "@" in text else text
    )
    text = _PHONE.sub(lambda found: _phone(found[0]), _CARD.sub(_card, text))
    return _NAMED_PHONE.sub(lambda found: found[1] + _phone(found[2]), text)


def without_personal(value: Json, key: str = "") -> Json:
    if isinstance(value, dict):
        return {_in_text(name): without_personal(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_personal(item, key) for item in value]
    if not isinstance(value, str | int):
        return value
    lead = f"{key}: " if re.search(_NAMES_A_PHONE, key) else ""
    replaced = _in_text(f"{lead}{value}").removeprefix(lead)
    return value if replaced == str(value) else replaced
