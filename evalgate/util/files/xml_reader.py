"""XML as a stream, without a document type, and so without entities."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from xml.parsers import expat

from evalgate.util import limits
from evalgate.util.errors import EvalgateError

CHUNK, LONGEST_TEXT = 65_536, 50_000


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    parent: "Element | None"  # The nearest one that was asked for.
    text: str = ""  # Its beginning.

    def get(self, name: str) -> str:
        return self.attributes.get(name, "").strip()


def read_elements(text: str, name: str, tags: Collection[str]) -> Iterator[Element]:
    """Yields the root and the elements with one of the tags, each when it ends."""
    parser, blank_lines = expat.ParserCreate("utf-8"), text[: len(text) - len(text.lstrip())].count("\n")
    text, ended = text.lstrip(), list[Element]()
    around: list[Element | None] = [None]  # For each open tag, the nearest element.
    unread = itertools.count(1)

    def refusal(problem: str) -> EvalgateError:
        return EvalgateError(f"{name}:{parser.CurrentLineNumber + blank_lines}: {problem}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(around) > limits.NESTING:
            raise refusal(f"nested more than {limits.NESTING} levels deep. Flatten it.")
        parent = around[-1]
        is_wanted = tag in tags or parent is None
        if not is_wanted and next(unread) > limits.UNREAD_ELEMENTS:
            raise refusal(f"more than {limits.UNREAD_ELEMENTS:,} elements hold no result. Leave them out.")
        line = parser.CurrentLineNumber + blank_lines
        around.append(Element(tag, attributes, line, parent) if is_wanted else parent)

    def end(_tag: str) -> None:
        if (element := around.pop()) is not around[-1] and element:
            ended.append(element)

    def add_text(piece: str) -> None:
        if (element := around[-1]) and element is not around[-2] and len(element.text) < LONGEST_TEXT:
            element.text += piece

    def refuse_document_type(*_: object) -> None:
        raise refusal("a DOCTYPE could bring in other files, and is not read. Remove it.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = add_text, refuse_document_type
    try:
        for at in range(0, len(text) + 1, CHUNK):
            parser.Parse(text[at : at + CHUNK], at + CHUNK > len(text))
            yield from ended
            ended.clear()
    except expat.ExpatError as error:
        raise refusal(
            f"this is not whole XML: {expat.ErrorString(error.code)}. "
            "See whether the program that wrote it came to its end."
        ) from None
