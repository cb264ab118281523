"""A model's reasoning before its answer, which is no part of the answer."""

import re
from dataclasses import replace

from evalgate.core.trace import Trace
from evalgate.util.values import Json

_BLOCK = re.compile(r"[\s\ufeff]*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL | re.IGNORECASE)
# Some servers put the opening tag into the prompt, so that only the closing one is in the reply.
_CLOSING_LINE = re.compile(r"^</think>\s*", re.MULTILINE)


def without_reasoning(output: Json, trace: Trace) -> tuple[Json, Trace]:
    """Moves leading <think> blocks to the trace. One that never closes leaves nothing."""
    if isinstance(output, dict) and output.get("role") == "assistant":
        content, trace = without_reasoning(output.get("content"), trace)
        return output if content is output.get("content") else output | {"content": content}, trace
    if not isinstance(output, str) or "<" not in output:
        return output, trace
    thoughts, position = [], 0
    while block := _BLOCK.match(output, position):
        thoughts.append(block[1].strip())
        position = block.end()
    if not thoughts and (end := _CLOSING_LINE.search(output)) and "<think>" not in output[: end.start()]:
        thoughts, position = [output[: end.start()].strip()], end.end()
    if not thoughts:
        return output, trace
    return output[position:], replace(trace, reasoning="\n\n".join(thoughts))


def with_reasoning(output: Json, trace: Trace) -> tuple[Json, Trace]:
    if trace.reasoning is None:
        return output, trace
    if isinstance(output, dict):
        content, trace = with_reasoning(output.get("content"), trace)
        return output | {"content": content}, trace
    return f"<think>{trace.reasoning}</think>{output}", replace(trace, reasoning=None)
