"""The one form in which texts are compared. It folds what looks the same, and nothing that changes a word."""

import unicodedata

_ALIKE = {
    "\n": "\r\x85\u2028\u2029",
    " ": "\xa0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))),
    "-": "\u2010\u2011\u2012\u2013\u2212",
    "'": "\u2018\u2019\u02bc",
    '"': "\u201c\u201d",
    "...": "\u2026",
    "ff": "\ufb00",
    "fi": "\ufb01",
    "fl": "\ufb02",
    # Invisible. The joiners are not among them, since Persian and the Indic scripts spell with them.
    "": "\xad\u200b\u200e\u200f\u2060\ufe0e\ufe0f\ufeff",
}
_FOLDS = {ord(character): plain for plain, characters in _ALIKE.items() for character in characters}


def normal_text(text: str) -> str:
    if text.isascii() and "\r" not in text:
        return text
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").translate(_FOLDS))


def case_blind(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def label_key(text: str) -> str:
    """A label's normal form, which is the same for all its spellings."""
    return case_blind(normal_text(text).strip())
