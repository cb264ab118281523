"""XML without a document type, and so without entities. Each element knows its line."""

from dataclasses import dataclass, field
from xml.parsers import expat

from evalgate.support import limits
from evalgate.support.errors import EvalgateError


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def child(self, *tags: str) -> "Element | None":
        """Of the first of these tags that it has."""
        return next((each for tag in tags for each in self.children if each.tag == tag), None)


def parse_xml(text: str, name: str) -> Element:
    parser, blank_lines = expat.ParserCreate("utf-8"), text[: len(text) - len(text.lstrip())].count("\n")
    open_elements = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, parser.CurrentLineNumber + blank_lines)
        if len(open_elements) > limits.NESTING:
            raise EvalgateError(
                f"{name}:{element.line}: nested more than {limits.NESTING} levels deep. Flatten it."
            )
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_document_type(*_: object) -> None:
        line = parser.CurrentLineNumber + blank_lines
        raise EvalgateError(
            f"{name}:{line}: a DOCTYPE could bring in other files, and is not read. Remove it."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_document_type
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda piece: open_elements[-1].pieces.append(piece)
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise EvalgateError(
            f"{name}:{error.lineno + blank_lines}: this is not whole XML: {expat.ErrorString(error.code)}. "
            "See whether the program that wrote it came to its end."
        ) from None
    return open_elements[0].children[0]
