"""Takes secrets, e-mail addresses, phone numbers and card numbers out of a case.

A stand-in follows from what it stands for, so it is the same in each import. It is too short to lead back.
"""

import re
from collections import Counter

import phonenumbers

from evalgate.util.redaction import MASK, redact_error, redact_json
from evalgate.util.secrets import secrets_in
from evalgate.util.values import Json, digest, parsed, to_json

# The last is AWS's secret key.
_CREDENTIAL = re.compile(
    r"\b(?:AKIA|ASIA)[A-Z\d]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=(?i:authorization): Basic )\S+"
    r"|(?<![\w/+])(?=\S{0,39}\d)(?=\S{0,39}[a-z])(?=\S{0,39}[A-Z])[A-Za-z\d/+]{40}(?![\w/+=])",
    re.ASCII,
)
_NAMED_VALUE = re.compile(r"""(?<![\w-])([\w-]{1,60})(["']? ?[:=] ?["']?)([^\s"',;&]{6,})""", re.ASCII)
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24}", re.ASCII)
_CARD = re.compile(r"(?<![\w+])(?<!\d[.-])[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{3,6}){2,3})(?!\w|\.\d)", re.ASCII)
_MANY_DIGITS = re.compile(r"\d(?:[ ./()-]{0,2}\d){6}")
# How a number without its country's code begins. Those of other countries are known by a word before them.
_NATIONAL = {"US": "", "GB": r"\(?0", "DE": r"\(?0[1-9]\d+\D+\d{3}", "FR": r"0\d\D\d\d\D", "CN": r"1\d{10}$"}
_NAMED_PHONE = re.compile(
    r"(?i)((?<![a-z])(?:(?:tele)?phone|tel|mobile|cell|fax|whatsapp)(?:[ _]?(?:number|no))?\W{0,3}(?:is )?)"
    r"(?<![+\d])((?!\d{4}-\d\d-\d\d)\d(?:[ .-]?\d){6,14})(?!\d)"
)


def _mark(value: str) -> str:
    return f"{int(digest(value), 16) % 100_000:05}"


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _is_card(number: str) -> bool:
    digits = [*map(int, reversed(_digits(number)))]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return len(digits) >= 13 and luhn % 10 == 0


def _without_secrets(text: str) -> str:
    def named(found: re.Match[str]) -> str:
        is_secret = not found[3].isalpha() and found[3] in secrets_in(found[1], found[3])
        return found[1] + found[2] + MASK if is_secret else found[0]

    return _NAMED_VALUE.sub(named, _CREDENTIAL.sub(MASK, redact_error(text)))


class Masker:
    def __init__(self, *, keep_personal: bool) -> None:
        self._keep_personal = keep_personal
        self.replaced = Counter[str]()  # By the kind of value.

    def _stand_in(self, kind: str, stand_in: str) -> str:
        self.replaced[kind] += 1
        return stand_in

    def _phone(self, number: str) -> str:
        """A phone number's stand-in, which is the same with and without the country code."""
        return self._stand_in("phone number", f"+1-555-00{_mark(_digits(number)[-9:])}")

    def _card(self, found: re.Match[str]) -> str:
        if not _is_card(found[0]):
            return found[0]
        return self._stand_in("card number", f"40000000000{_mark(_digits(found[0]))}")

    def _email(self, found: re.Match[str]) -> str:
        return self._stand_in("e-mail", f"user{_mark(found[0].lower())}@example.com")

    def _without_phones(self, text: str) -> str:
        for region, beginning in _NATIONAL.items():
            pieces, at = [], 0
            for found in phonenumbers.PhoneNumberMatcher(text, region):
                if re.match(beginning, found.raw_string):
                    pieces += [text[at : found.start], self._phone(found.raw_string)]
                    at = found.end
            text = "".join([*pieces, text[at:]])
        return _NAMED_PHONE.sub(lambda found: found[1] + self._phone(found[2]), text)

    def _in_text(self, text: str) -> str:
        text, masks = _without_secrets(text), text.count(MASK)
        self.replaced["secret"] += text.count(MASK) - masks
        if self._keep_personal:
            return text
        text = _EMAIL.sub(self._email, text) if "@" in text else text
        # After a comma, the library would take the next digits for an extension.
        parts = _CARD.sub(self._card, text).split(",")
        return ",".join(self._without_phones(part) if _MANY_DIGITS.search(part) else part for part in parts)

    def masked(self, value: Json, key: str = "") -> Json:
        if isinstance(value, dict):
            return {self._in_text(name): self.masked(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item, key) for item in value]
        if (inner := parsed(value)) is not value:  # JSON text stays JSON.
            return value if (changed := self.masked(inner)) == inner else to_json(changed)
        if not isinstance(value, str | int):
            return redact_json(value)
        if isinstance(value, str) and value in secrets_in(key, value):
            return self._stand_in("secret", MASK)
        lead = f"{key}: " if _NAMED_PHONE.match(f"{key}: {value}") else ""
        changed = self._in_text(f"{lead}{value}").removeprefix(lead)
        return value if changed == str(value) else changed
