"""`target.fields`: paths into whatever a target returns, so that it needs no adapter."""

from pydantic import Field

from evalgate.core.answer import ANSWER_KEYS, Answer
from evalgate.providers.dialects.dialogue import reported_trace
from evalgate.util.errors import CaseError
from evalgate.util.files.json_path import JsonPath, value_at
from evalgate.util.phrases import clip
from evalgate.util.sections import Strict
from evalgate.util.values import Json, as_text, parsed

WHOLE = "@"


def as_answer(parts: dict[str, Json]) -> Answer:
    """Makes an answer from a mapping of `output` and whatever else the target reports."""
    error = as_text(parts["error"]) if parts.get("error") else None
    try:
        return Answer(parts.get("output"), error, reported_trace(parts), parts.get("usage"))
    except ValueError as problem:
        raise CaseError(str(problem)) from None


class Fields(Strict):
    output: JsonPath | None = Field(None, description="Default: its `output`, else all of it.")
    context: JsonPath | None = Field(
        None, description="What was retrieved: texts or {id, text}, in rank order."
    )
    tool_calls: JsonPath | None = None
    messages: JsonPath | None = None
    usage: JsonPath | None = None

    @property
    def paths(self) -> dict[str, str]:
        return {name: path for name, path in vars(self).items() if path}

    def pick(self, *sources: Json) -> dict[str, Json]:
        """Each field from the first source that has it."""
        values = [value for value in map(parsed, sources) if isinstance(value, dict | list)]
        found = ((name, value_at(value, path)) for value in values[::-1] for name, path in self.paths.items())
        return {name: part for name, part in found if part is not None}

    def answer(self, returned: Json, usual: Answer | None = None) -> Answer:
        """Picks the answer out of what was returned. `usual` is the answer without these paths."""
        whole, parts = parsed(returned), self.pick(*([usual.output] if usual else []), returned)
        if not usual:
            usual = Answer(returned)
            if isinstance(whole, dict) and "output" in whole:
                usual = as_answer({"output": whole["output"], "error": whole.get("error")})
        if self.output and "output" not in parts and not usual.error:
            raise CaseError(f"the reply has nothing at '{self.output}': {clip(as_text(returned), 300)}")
        picked = as_answer({"output": usual.output, "usage": usual.usage, "error": usual.error} | parts)
        picked.trace = picked.trace.over(usual.trace)
        return picked

    def stored_answer(self, row: Json, usual: Answer) -> Answer:
        try:
            return self.answer(row, usual)
        except CaseError as error:
            return Answer(usual.output, str(error))


def returned_answer(value: Json, fields: Fields | None) -> Answer:
    """The answer in what a function or a service has returned."""
    has_output = isinstance(value, dict) and "output" in value
    if fields:
        is_ours = has_output and value.keys() <= ANSWER_KEYS and fields.output != WHOLE
        return fields.answer(value, as_answer(value) if is_ours else None)
    if has_output:
        return as_answer(value)
    return Answer(value, is_unpicked=isinstance(value, dict) and len(value) > 1)
