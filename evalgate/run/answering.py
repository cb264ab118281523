"""Gets the target's answer in one attempt: on the clock, within the limits, and with its trace."""

import contextlib
from dataclasses import replace

from evalgate.dialects.dialogue import trace_in_output
from evalgate.dialects.reasoning import without_reasoning
from evalgate.dialects.tokens import tokens_of
from evalgate.files.json_reader import too_deep
from evalgate.llm.spending import Spending
from evalgate.model.answer import Answer
from evalgate.model.trace import NO_TRACE, Trace
from evalgate.model.usage import ModelCall
from evalgate.support import limits
from evalgate.support.clock import Clocks, TimedOut
from evalgate.support.errors import CaseError
from evalgate.support.redaction import redact
from evalgate.support.values import Json, as_text, is_number, looks_like_json
from evalgate.targets.base import Target
from evalgate.usercode.context import TrialContext
from evalgate.usercode.failures import outage_in


async def timed_answer(target: Target, context: TrialContext, clocks: Clocks) -> Answer:
    calls = context.calls
    clock = calls.clock = clocks.new()
    calls.replayed_seconds = 0.0
    try:
        async with clock:
            answer = await target.answer(context)
    finally:
        seconds = round(clock.elapsed + calls.replayed_seconds, 4)
        calls.usage.seconds = max(seconds, calls.usage.seconds or 0.0)  # A conversation's slowest turn.
    if seconds > clocks.seconds:
        # No alarm has gone off if its slow calls were replayed, or if it blocked the event loop.
        raise TimedOut.after(clocks.seconds)
    return answer


def checked(answer: Answer, context: TrialContext) -> Answer:
    """Counts the usage that it reports. Raises for an outage that it reports, and past a limit."""
    calls = context.calls
    if answer.usage and not calls.transcript:
        calls.usage.calls.append(_reported_call(answer.usage, context.resources.models.spending))
    if outage := outage_in(answer):
        raise outage
    if not isinstance(answer.output, str) and too_deep(answer.output):
        raise CaseError(f"the output is nested more than {limits.NESTING} levels deep")
    if len(as_text(answer.output)) > limits.OUTPUT_BYTES:
        raise CaseError(f"the output is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}")
    return answer


def with_whole_trace(answer: Answer, observed: Trace, *, keep_reasoning: bool) -> Answer:
    """What the target reports comes first, then what its model calls show, then what its output does."""
    output, trace = answer.output, answer.trace.over(observed)
    if not keep_reasoning:
        output, trace = without_reasoning(output, trace)
    if trace is NO_TRACE and isinstance(output, str) and not looks_like_json(output):
        return answer
    # Any JSON may look like messages. Only a scorer that needs the calls has to mind.
    with contextlib.suppress(ValueError):
        trace = trace if trace.unreadable else trace.over(trace_in_output(output))
    if trace is NO_TRACE:
        return answer
    if too_deep(trace.tool_calls):
        return Answer(output, f"a tool call is nested more than {limits.NESTING} levels deep")
    return replace(answer, output=output, trace=trace)


def _reported_call(usage: Json, spending: Spending) -> ModelCall:
    try:
        tokens = tokens_of(usage)
    except (TypeError, ValueError, AttributeError, OverflowError):
        tokens = None
    if tokens is None:
        raise CaseError("`usage` should be a mapping such as {input_tokens, output_tokens, model, cost}")
    model, cost = redact(as_text(usage.get("model"))), usage.get("cost")
    if not (is_number(cost) and 0 <= cost < 1e9):
        cost = spending.price_anywhere(model, tokens) if model else None
    return ModelCall("target", model or "the target's model", "reported", tokens.input, tokens.output, cost)
