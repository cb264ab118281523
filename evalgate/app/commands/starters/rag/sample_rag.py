"""A stand-in for your RAG app. It needs no model and no key."""

import re

DOCUMENTS = {
    "refunds.md": "A refund takes 5 working days.",
    "shipping.md": "Shipping is free above 50 euros.",
    "warranty.md": "Every product has a warranty of two years.",
}


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def ask(question: str) -> dict[str, object]:
    best = sorted(DOCUMENTS, key=lambda path: -len(words(question) & words(DOCUMENTS[path])))[:2]
    return {
        "answer": DOCUMENTS[best[0]],
        "sources": [{"path": path, "text": DOCUMENTS[path]} for path in best],
    }
