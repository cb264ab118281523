"""Answers questions from a staff handbook by keyword search. It needs no model and no key."""

import re

PASSAGES = [
    ("leave", "Everyone has 28 days of holiday in a year."),
    ("leave", "From the third day of an illness, send a note from a doctor."),
    ("travel", "Book second class on a train."),
    ("travel", "A hotel may cost up to 140 euros a night."),
    ("expenses", "Hand in receipts within 30 days."),
    ("equipment", "Report a lost laptop to the security desk at once."),
]
TOP = 2


def keywords(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def ask(question: str) -> dict[str, object]:
    found = sorted(PASSAGES, key=lambda entry: -len(keywords(question) & keywords(entry[1])))[:TOP]
    return {"answer": found[0][1], "sources": [{"page": page, "passage": passage} for page, passage in found]}
