"""XML without a document type, and so without entities. Each element has its line as the attribute LINE."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from evalgate.support import limits
from evalgate.support.errors import EvalgateError

LINE = " line"  # No attribute of a document can have this name.


def parse_xml(text: str, name: str) -> Element:
    parser, blank_lines = expat.ParserCreate("utf-8"), text[: len(text) - len(text.lstrip())].count("\n")
    tree, open_tags = TreeBuilder(), list[Element]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber + blank_lines
        if len(open_tags) >= limits.NESTING:
            raise EvalgateError(f"{name}:{line}: nested more than {limits.NESTING} levels deep. Flatten it.")
        open_tags.append(tree.start(tag, attributes | {LINE: str(line)}))

    def refuse_document_type(*_: object) -> None:
        line = parser.CurrentLineNumber + blank_lines
        raise EvalgateError(
            f"{name}:{line}: a DOCTYPE could bring in other files, and is not read. Remove it."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_document_type
    parser.EndElementHandler = lambda _: tree.end(open_tags.pop().tag)
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise EvalgateError(
            f"{name}:{error.lineno + blank_lines}: this is not whole XML: {expat.ErrorString(error.code)}. "
            "See whether the program that wrote it came to its end."
        ) from None
    return tree.close()
