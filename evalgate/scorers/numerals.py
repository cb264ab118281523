"""Reads a number as people and models write it: whole, or not at all."""

import functools
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from unicodedata import normalize

LONGEST_NUMERAL, LARGEST_EXPONENT = 1000, 1000

_MINUS = r"[-−–‐‑‒－﹣]"
_OVER = "[/⁄∕／÷]"
_THIN = r"(?:\s|\\[,;!\ ])*+"
_CURRENCY = r"(?:[A-Z]{0,3}\\?[$¢-¥₠-⃀]|USD|EUR|GBP|INR|CHF|JPY|CNY|CAD|AUD|RM|Rs\.?)"
# With plain spaces. "100 200" may be two numbers, unless a 0 or a currency tells.
_SPACED = (
    r"(?<!\d\ )(?!0)(?:\d\d?|\d{3}(?=\ 0|(?:\ \d{3})++(?:[,.]\d|\ ?(?:kr|zł|Kč|[€$£₽]|[A-Z]{3}\b))))"
    r"(?:\ \d{3})++(?![\d/])"
)
_WESTERN = r"(?!0)\d{1,3}(?:(?:[,'’\u202f\u2009\u00a0]|\{,\}|\\,|,\\!)\d{3})++(?!\d)"
_INDIAN = r"\d{1,2}(?:,\d\d)+,\d{3}(?!\d)"
_GROUPED = f"{_WESTERN}|{_INDIAN}|{_SPACED}"
_POINT = rf"(?:{_GROUPED}|\d++)(?:\.\d++)?|(?<![A-Za-z\d.])\.\d++"
_NARROW = r"(?!0)\d{1,3}(?:[\u202f\u2009\u00a0]\d{3})++"
_CONTINENTAL = (
    rf"(?:{_SPACED}|{_NARROW}),\d\d?(?!\d)|" r"\d{1,3}(?:\.\d{3})++,\d++|\d{1,3}(?:\.\d{3}){2,}+(?![.\d]?\d)"
)
_COMMA = rf"(?!{_GROUPED})(?<!\d,)\d++(?:,|\{{,\}})\d++(?![,.]\d)"  # In 1,2,3 it parts a list.
_VULGAR = "[¼-¾⅐-⅞]"
_RAISED = "[⁺⁻]?[⁰¹²³⁴-⁹]++"
_ARGUMENT = rf"\s*(?:\{{\s*{_MINUS}?(?:{_POINT})\s*\}}|\d)"
_FRACTION = rf"\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}|{_VULGAR}"
_POWER = rf"(?:\^|(?<=\d)\*\*)(?:[{{(]\s*{_MINUS}?\d++\s*[}})]|{_MINUS}?\d++)|{_RAISED}"
_BRACES = r"\{(?:[^{}]|\{[^{}]{0,200}\}){0,200}+\}"
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_NUMERAL = rf"""
    # A hyphen that follows a word or a number joins them, as in 10-20, and one before a space is a dash.
    (?P<minus>(?<![A-Za-z\d)%]){_MINUS}(?:\\[,;!]|\*\*)?
      | (?:(?<=[=≈({{$])|(?<=\bis))\ ?{_MINUS}\ |\b[Nn]egative\ |(?<!\d\ )\b[Mm]inus\ )?
    (?:{_CURRENCY}\ ?(?P<late_minus>{_MINUS})?)?
    (?:
        (?:(?P<whole>\d++)(?:\ |\\,)?)?(?P<fraction>{_FRACTION})
      | (?P<mixed>\d++)\ (?P<proper>\d{{1,2}}[/⁄]\d{{1,3}})(?![\d/])
      | (?:(?P<continental>{_CONTINENTAL}|{_COMMA})|(?P<point>{_POINT}))
        (?:
            [eE](?P<exponent>[-+]?\d++)\b
          | {_THIN}(?:[×x*·⋅]|\\times|\\cdot){_THIN}(?:10|\{{10\}})(?P<tens>{_POWER})
          | (?P<power>{_POWER})
          | \ ?(?:{_OVER}|\\over\b)\ ?(?P<divisor>{_MINUS}?(?:{_POINT}))
        )?
    )
    (?:\ (?P<scale>(?i:{"|".join(_SCALES)}))\b)?
    # What makes it a piece of something else: a time, a date, a version, a multiple of π.
    (?P<rest>(?:[:./]\d++|\.?\\(?:overline|bar|dot){_BRACES}
      | \ ?/?\ ?(?:\\pi\b|π|\\sqrt{_BRACES}|√\d++)|\^(?!\{{?\\circ)(?:{_BRACES}|\w++))++)?
"""
# These hold digits that are no value, and are passed over: cm^2, x_1, CO2, GPT-4.
_NAME = rf"""
    (?<=[A-Za-z])(?:\*\*[23]\b(?!\*)|/100\ ?k?[gm]\b)
  | (?<=[A-Za-z}}])(?:{_POWER}|_(?:\{{\w++\}}|\d++))
  | (?<![\\A-Za-z])(?!{_CURRENCY})(?:[A-Za-z]++\d\w*+|[A-Z]{{2,}}+-\d++(?:\.\d++)*+)
"""
_FORMULA = rf"""
    \\[dtc]?frac{_BRACES}{_BRACES}|\\sqrt(?:\[\d\])?(?:{_BRACES}|\ ?\d)|√\(?\d++|(?:\\pi|π|\b[a-z]|\))/\d++
  | \)(?:{_POWER})|\d{{4}}-\d\d-\d\d
"""
_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|(?P<bare>[^\s${}]+))")
_NO_ONE_VALUE = re.compile(r"[<>!]=|\bor\b.*=|=.*,\s*[a-z]\s*=")  # A bound, or several solutions.
_LAYOUT = re.compile(
    r"\\(?:text|textbf|mathrm|mathbf|mbox|boldsymbol|bf|displaystyle|left|right|circ|degree|quad|Omega|mu)\b"
    r"|\\[,;!%$ ()\[\]]"
    r"|[{}$€£¥%°^*+~\s]"
)
_UNIT_IN_LATEX = re.compile(rf"\\(?:text|textbf|mathrm|mbox)\s*\{{[^{{}}\d]*\}}(?:{_POWER})?")


@functools.cache
def _tokens() -> re.Pattern[str]:
    date = r"(?!\d{4}-\d\d-\d\d)"
    return re.compile(rf"(?P<name>{_NAME})|{date}(?P<numeral>{_NUMERAL})|{_FORMULA}", re.VERBOSE)


@dataclass(frozen=True)
class Reading:
    text: str
    value: Fraction | None  # None for what only has a number in it.
    digits: str = ""  # Of a plain number.
    before: str = ""  # The text on each side of them, where its unit may stand.
    after: str = ""


def _decimal(text: str) -> Fraction:
    sign = -1 if re.search(_MINUS, text) else 1
    return sign * Fraction(re.sub(r"[^\d.]", "", text))


def _raised(base: Fraction, power: str) -> Fraction:
    exponent = int(_decimal(normalize("NFKC", power)))
    if abs(exponent) > LARGEST_EXPONENT:
        raise ValueError
    return base**exponent


def _fraction(text: str) -> Fraction:
    parts = re.findall(_ARGUMENT, text) if text[0] == "\\" else re.split("[/⁄]", normalize("NFKC", text))
    return _decimal(parts[0]) / _decimal(parts[1])


def _size(found: re.Match[str]) -> Fraction:
    if part := found["fraction"] or found["proper"]:
        return _decimal(found["whole"] or found["mixed"] or "0") + _fraction(part)
    value = _decimal(found["point"] or found["continental"].replace(".", "").replace(",", "."))
    if tens := found["exponent"] or found["tens"]:
        return value * _raised(Fraction(10), tens)
    if found["power"]:
        return _raised(value, found["power"])
    return value / _decimal(found["divisor"]) if found["divisor"] else value


def _reading(found: re.Match[str]) -> Reading:
    text = found[0].strip()
    if not found["numeral"] or found["rest"] or len(text) > LONGEST_NUMERAL:
        return Reading(text, None)
    try:
        value = _size(found) * _SCALES.get((found["scale"] or "").lower(), 1)
    except (ValueError, ZeroDivisionError):
        return Reading(text, None)
    value = -value if found["minus"] or found["late_minus"] else value
    start = found.start("point" if found["point"] else "continental" if found["continental"] else 0)
    before, after = found.string[max(0, start - 8) : start], found.string[found.end() :][:40]
    return Reading(text, value, found["point"] if found.end("point") == found.end() else "", before, after)


def _found_in(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _tokens().finditer(text) if not found["name"])


def _last_box(text: str) -> str | None:
    """The content of the last \\boxed{}. An empty one only quotes the instruction, and is skipped."""
    for box in reversed(deque(_BOX.finditer(text), maxlen=10)):
        depth, inside = 1, box["bare"]
        for brace in re.finditer("[{}]", "" if inside else text[box.end() :]):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                inside = text[box.end() :][: brace.start()]
                break
        if inside is None or inside.strip():
            return inside or box[0]
    return None


def _alone(text: str, *, with_words: bool) -> Reading:
    """Reads the text as one number, with nothing around it but layout and a unit."""
    numerals = list(_found_in(f"={text.strip()}"))
    if len(numerals) != 1:
        return Reading(text, None)
    [found] = numerals
    before, after = found.string[1 : found.start()], found.string[found.end() :]
    around = _LAYOUT.sub("", _UNIT_IN_LATEX.sub("", before) + _UNIT_IN_LATEX.sub("", after))
    is_times_a_variable = re.match(r"(?![mgsh])[a-z]\b", after)
    is_words = with_words and re.fullmatch(r"[\w./:]*", around) and not is_times_a_variable
    return _reading(found) if is_words or not around else Reading(text, None)


def answer_in(output: str) -> Reading | None:
    """The number that an output gives as its answer: the boxed one, else the last."""
    if box := _last_box(output):
        if _NO_ONE_VALUE.search(box):
            return Reading(box, None)
        return _alone(re.split(r"=|≈|\\approx", box)[-1], with_words=True)
    return next(map(_reading, deque(_found_in(output), maxlen=1)), None)


def expected_number(text: str) -> Fraction | None:
    """Parses a number, or a worked solution that ends in `#### 18` or has its result boxed."""
    result = text.rpartition("####")[2] if "####" in text else (_last_box(text) or text)
    return _alone(result, with_words=False).value
