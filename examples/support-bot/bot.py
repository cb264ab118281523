"""A shop's help desk: finds the help article that best fits a question. It needs no model and no key."""

import math
import re
from pathlib import Path

FALLBACK = "I could not find that in our help pages. Please write to our support team."
MIN_RELEVANCE = 1.5
STOP_WORDS = re.compile(
    "a|an|and|are|at|be|can|do|does|for|from|get|have|how|i|if|in|is|it|long|me|my|of|on|or|the|to|we|"
    "what|when|where|will|with|you|your"
)


def keywords(text: str) -> set[str]:
    words = re.findall(r"[a-z]+", text.lower())
    return {re.sub(r"(ing|ed|s)$", "", word) for word in words if not STOP_WORDS.fullmatch(word)}


def load_articles() -> list[tuple[set[str], str]]:
    sections = Path(__file__).with_name("help.md").read_text(encoding="utf-8").split("## ")[1:]
    return [(keywords(section), section.partition("\n")[2].strip()) for section in sections]


ARTICLES = load_articles()


def rarity(word: str) -> float:
    return math.log(len(ARTICLES) / sum(word in words for words, _ in ARTICLES))


def answer(question: str) -> str:
    asked = keywords(question)
    relevance, text = max((sum(map(rarity, asked & words)), text) for words, text in ARTICLES)
    return text if relevance >= MIN_RELEVANCE else FALLBACK
