"""Keeps users' and models' text from acting as markup or as a command."""

import re

from evalgate.util.phrases import clip
from evalgate.util.redaction import redact

MAX_LINES = 30  # Of a block.

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_WORKFLOW_COMMAND = re.compile(r"(?m)(^[^\S\n]*+:)(?=:)|(?<!\w)(:)(?=:[\w-]+(?:::| \w+=))|(##)(?=(?:vso)?\[)")
_WORD = re.compile(r"`[^`]+`[,.:;)]?(?!\S)|\S+")
_HARMLESS = re.compile(
    r"`[^`]+`[,.:;)]?|[·→]|\+\d[\d.]*\)?,?|[(\"']?(?:\$(?=\d))?(?:[^\W_]|[',.;%/–−…-]|(?<=\w)_(?=[^\W_]))*[)\"',.:;?!]*"
)
_LINKED_BY_GITHUB = re.compile(r"(?i)www\.|gh-\d|\b[0-9a-f]{7,40}\b")


def visible(text: str) -> str:
    """The text without secrets, and with control characters spelt out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), redact(text))


def one_line(text: str, length: int) -> str:
    return clip(visible(" ".join(redact(text)[: length * 4].split())), length)


def for_log(text: str) -> str:
    """Makes text safe for a CI log, where `::` at the start of a line and `##[` anywhere are commands."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", visible(text))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, length: int = 120) -> str:
    """A Markdown code span, in which nothing links, mentions or renders."""
    text = one_line(text, length) or " "
    fence, gap = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def cell(text: str) -> str:
    """A code span for a table, where even a pipe within one ends the cell."""
    return code(text.replace("\\|", "\\ |"), 80).replace("|", "\\|")


def block(text: str, length: int, language: str = "text") -> str:
    text = "\n".join(clip(visible(redact(text)[: length + 1]), length).split("\n")[:MAX_LINES])
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def prose(text: str, length: int = 600) -> str:
    """A sentence of ours that may quote anything. Each word that could be markup becomes a code span."""

    def inert(found: re.Match[str]) -> str:
        word = found[0]
        is_plain = _HARMLESS.fullmatch(word) and (word[0] == "`" or not _LINKED_BY_GITHUB.search(word))
        quoted = word.rstrip(".,") or word  # The sentence's own signs stay outside.
        return word if is_plain else code(quoted, length) + word[len(quoted) :]

    return _WORD.sub(inert, one_line(text, length))
