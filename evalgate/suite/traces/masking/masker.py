"""Replaces what is found in a text's normal form, and leaves the rest exactly as it was."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Sequence

from evalgate.suite.traces.masking.credentials import credentials_in
from evalgate.suite.traces.masking.personal import Found, personal_data_in
from evalgate.util.normal_text import normal_text
from evalgate.util.redaction import MASK, redact_error, redact_json
from evalgate.util.secrets import secrets_in
from evalgate.util.values import Json, parsed, to_json

_ODD = re.compile(r"%(?:40|2[0Bb])|&#64;|[^\0-\x7f]")
_ESCAPES = {"%40": "@", "&#64;": "@", "%20": " ", "%2B": "+", "%2b": "+"}


def _plain(odd: str) -> str:
    """One character, or none for an invisible one."""
    if odd in _ESCAPES or odd.isdecimal():
        return _ESCAPES.get(odd) or str(int(odd))
    plain = normal_text(unicodedata.normalize("NFKC", odd))
    return plain if len(plain) < 2 else odd


def _normal_form(text: str) -> tuple[str, Sequence[int]]:
    """The text with plain digits, spaces and signs, and for each place in it the place in the original."""
    plain = {each: _plain(each) for each in {*_ODD.findall(text)}}
    normal = _ODD.sub(lambda found: plain[found[0]], text) if plain else text
    if len(normal) == len(text):
        return normal, range(len(text) + 1)
    places, at = array("I"), 0
    for found in _ODD.finditer(text):
        places.extend(range(at, found.start() + len(plain[found[0]])))
        at = found.end()
    places.extend(range(at, len(text) + 1))
    return normal, places


class Masker:
    def __init__(self, *, keep_personal: bool) -> None:
        self._keep_personal = keep_personal
        self.replaced = Counter[str]()  # By the kind of value.

    def _in_text(self, text: str) -> str:
        text, masks = redact_error(text), text.count(MASK)
        self.replaced["secret"] += text.count(MASK) - masks
        normal, places = _normal_form(text)
        secrets = sorted(credentials_in(normal), key=lambda span: span[0] - span[1])
        found = [
            Found(*span, "secret", MASK)
            for span in secrets
            if MASK not in normal[slice(*span)] or span[1] - span[0] > 2 * len(MASK)
        ]
        found += () if self._keep_personal else personal_data_in(normal)
        taken, kept = bytearray(len(normal)), []
        for each in found:
            if taken.find(1, each.start, each.end) < 0:
                taken[each.start : each.end] = b"\1" * (each.end - each.start)
                kept.append(each)
        pieces, at = [], 0
        for each in sorted(kept):
            self.replaced[each.kind] += 1
            pieces += [text[at : places[each.start]], each.stand_in]
            at = places[each.end]
        return "".join([*pieces, text[at:]])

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
            self.replaced["secret"] += 1
            return MASK
        # A field's name tells what its number is, as the words before it would.
        lead = f"{key}: " if key.isidentifier() and re.fullmatch(r"[\d ().+-]{7,25}", str(value)) else ""
        changed = self._in_text(f"{lead}{value}").removeprefix(lead)
        return value if changed == str(value) else changed
