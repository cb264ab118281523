"""The one reader of amounts: a number, with the currency or unit that stands beside it."""

import re
from dataclasses import dataclass
from fractions import Fraction

from evalgate.scorers import units
from evalgate.scorers.numerals import Reading, answer_in, expected_number

LONGEST_AMOUNT = 100
_PLAIN = {0xFF01 + n: 0x21 + n for n in range(94)} | str.maketrans("\xa0\u202f\u2009٬٫", "   ,.")
_PARTS = re.compile(
    r"(?P<sign>[-−–+]?) ?(?P<before>[^\d\-−–]*?) ?(?P<number>[-−–]?\.?\d(?:[\d.,'’ ]*\d)?)"
    r"(?:[.,:][-–—]+)?(?P<after>\D*[23]?)"
)
_SCALE = re.compile(r"(?i)\s*(thousand|[mb]illion|trillion)\b")
_BEFORE = re.compile(r"(?:\b[A-Z]{0,3}[$¢-¥₠-⃀]|[$¢-¥₠-⃀]|\b[A-Z]{3}|\bRs\.?)(?= ?[-−]?$)")
_AFTER = re.compile(r" ?((?:[^\W\d_]|[$¢-¥₠-⃀%°/²³])+(?: [^\W\d_]+){0,2})")
_THOUSANDS = re.compile(r"(?!0)\d{1,3}\.\d{3}")


@dataclass(frozen=True)
class Amount:
    value: Fraction
    unit: str = ""

    def is_near(self, other: "Amount", tolerance: Fraction) -> bool:
        return abs(self.value - other.value) <= tolerance and units.may_be_the_same(self.unit, other.unit)


def _times(digits: str, unit: str) -> int:
    """1,000 for 3.200 €, and 1 for $3.200."""
    return 1000 if unit and _THOUSANDS.fullmatch(digits) and units.groups_with_a_point(unit) else 1


def amount_in(text: str) -> Amount | None:
    """Reads a text that is one amount, or a worked solution that ends in one."""
    plain = re.sub(r"^\((.*)\)$", r"-\1", text.strip().translate(_PLAIN))  # An accountant's brackets.
    if len(plain) <= LONGEST_AMOUNT and (parts := _PARTS.fullmatch(plain)):
        scale = _SCALE.match(parts["after"])
        names = [
            each for each in (parts["before"], parts["after"][scale.end() if scale else 0 :].strip()) if each
        ]
        digits = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", "", parts["number"])
        # One sign needs no look-up.
        if all(re.fullmatch(r"[$€£¥%]|[A-Z]{3}", each) or units.meanings(each) for each in names):
            value = expected_number(f"{parts['sign']}{digits}{f' {scale[1]}' if scale else ''}")
            unit = max(names, key=len, default="")
            if value is not None:
                return Amount(value * (1 if scale else _times(digits.lstrip("-−–"), unit)), unit)
    return None if (value := expected_number(text)) is None else Amount(value)


def _unit_beside(reading: Reading) -> str:
    """The currency or unit of a number in prose. Of "$5 USD" it is the code, and of "$5 a day" the sign."""
    before = found[0] if (found := _BEFORE.search(reading.before)) and units.is_known(found[0]) else ""
    words = found[1].split() if (found := _AFTER.match(reading.after.translate(_PLAIN))) else []
    phrases = (" ".join(words[:length]) for length in range(len(words), 0, -1))
    after = next(filter(units.is_unit_in_prose, phrases), "")
    return after if not before or (after.isupper() and units.may_be_the_same(before, after)) else before


def amount_answered(output: str, *, with_unit: bool) -> tuple[str, Amount | None] | None:
    """The answer of an output in prose, as written and as read. None if it has no number."""
    if not (reading := answer_in(output)):
        return None
    if reading.value is None:
        return reading.text, None
    is_ambiguous = _THOUSANDS.fullmatch(reading.digits)
    unit = _unit_beside(reading) if with_unit or is_ambiguous else ""
    text = reading.text if unit in reading.text else f"{reading.text} {unit}"
    return text, Amount(reading.value * _times(reading.digits, unit), unit)
