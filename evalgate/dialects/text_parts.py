"""The text of a message, which all dialects write alike."""

from evalgate.support.values import Json, as_text

TEXT_TYPES = ("text", "input_text", "output_text")


def text_of(part: Json) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    is_text = part.get("type", "text") in TEXT_TYPES and not part.get("thought")
    return as_text(part.get("text")) if is_text else ""


def text_in(content: Json) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    return "".join(map(text_of, content)) if isinstance(content, list) else text_of(content)
