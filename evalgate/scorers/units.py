"""The names of currencies and units, from Unicode's CLDR. It is loaded only when two spellings differ."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from evalgate.util.normal_text import case_blind

# Where a currency has its local sign, and the languages whose names are known.
_LOCALES = (
    "en en_GB en_CA en_AU en_IN en_ZA en_SG en_NZ en_NG de de_CH fr es es_MX es_AR es_CL es_CO it pt nl "
    "sv nb da is fi pl cs hu ro bg el tr ru uk he ar hi th vi id ms fil ja ko zh zh_Hant"
)
_COUNTRIES = "US GB CA AU IN CH MX JP CN DE BR AR CL CO SE NO DK IS PL CZ HU RO TR RU UA VN ID"
_ALIASES = {
    "rs": "INR",
    "rmb": "CNY",
    "yuan": "CNY",
    "元": "CNY",
    "fr": "CHF",
    "sfr": "CHF",
    "tl": "TRY",
    "lbs": "mass-pound",
    "hrs": "duration-hour",
}
# After a number in English prose, these are words and no units.
_WORDS = re.compile(
    r"in|a|at|as|am|do|of|or|to|is|it|so|be|by|if|on|no|and|for|the|per|each|real|won|items?|points?|times?"
)


def _key(name: str) -> str:
    name = re.sub(r"(?<=\w) (?:an?|each) (?=\w)", " per ", " ".join(case_blind(name).split()))
    return name.replace("¥", "￥").strip(". ")


def _patterns(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.replace("{0}", "")
    elif hasattr(value, "values"):
        yield from (each for inner in value.values() for each in _patterns(inner))


@functools.cache
def _table(locale_name: str) -> dict[str, set[str]]:
    from babel import Locale

    locale, table = Locale.parse(locale_name), defaultdict[str, set[str]](set)
    for code, sign in locale.currency_symbols.items():
        for name in (sign, sign[-1] if sign[-1] in "$£¥" else sign):
            table[_key(name)].add(code)
    for code, names in locale._data["currency_names_plural"].items():
        for name in (each for each in _patterns(names) if each.strip() and "(" not in each):
            for word in {name, name.split()[-1] if locale.language in ("en", "de") else name}:
                table[_key(word)].add(code)
    for unit, patterns in locale._data["unit_patterns"].items():
        for name in _patterns(patterns):
            table[_key(name)].add(unit)
    return table


@functools.lru_cache(maxsize=1024)
def meanings(name: str) -> frozenset[str]:
    """The currencies and units that a name may stand for. "$" and "kr" have several, and a mere word none."""
    key, locales = _key(name), _LOCALES.split()
    found = {name} if re.fullmatch("[A-Z]{3}", name) else set()
    found |= {_ALIASES[key]} if key in _ALIASES else set()
    found |= {each for locale in locales if key for each in _table(locale).get(key, ())}
    return frozenset(found)


def is_unit_in_prose(name: str) -> bool:
    """Whether it is a currency or a unit, and no English word that happens to be one in some language."""
    if _WORDS.fullmatch(key := _key(name)) or _WORDS.fullmatch(name.split()[0]):
        return False
    is_english = any(key in _table(each) for each in ("en", "en_GB")) or key in _ALIASES
    is_sign = len(key) < 3 or not key.isascii()
    return is_english or (
        (is_sign or name.isupper()) and any(map(is_currency, meanings(name))) and is_known(name)
    )


def is_currency(meaning: str) -> bool:
    return meaning.isupper()


def is_known(name: str) -> bool:
    from babel import Locale

    return not name.isupper() or len(name) != 3 or name in Locale("en").currencies


def may_be_the_same(one: str, other: str) -> bool:
    """Whether two amounts' units agree. An amount without one agrees with any."""
    return not (one and other) or _key(one) == _key(other) or bool(meanings(one) & meanings(other))


@functools.lru_cache(maxsize=256)
def groups_with_a_point(name: str) -> bool:
    """Whether it is a currency whose countries write a thousand as 1.000."""
    from babel import Locale
    from babel.numbers import get_decimal_symbol, get_territory_currencies

    countries = (Locale.parse(f"und_{code}") for code in _COUNTRIES.split())
    marks = {
        get_decimal_symbol(each)
        for each in countries
        if meanings(name).intersection(get_territory_currencies(each.territory or ""))
    }
    return marks == {","}
