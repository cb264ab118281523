"""Gets the target's answer in one attempt: on the clock, within the limits, and with its trace."""

import contextlib
import re
from dataclasses import replace

from evalgate.core.answer import Answer
from evalgate.core.trace import NO_TRACE, Trace
from evalgate.core.usage import ModelCall
from evalgate.process.context import TrialContext
from evalgate.process.failures import meaning_of
from evalgate.process.fields import WHOLE
from evalgate.providers.dialects.dialogue import reply_in, trace_in_output, with_observed_calls
from evalgate.providers.dialects.reasoning import without_reasoning
from evalgate.providers.dialects.tokens import tokens_of
from evalgate.providers.spending import Spending
from evalgate.suite.cases.columns import plain
from evalgate.suite.suite import ScorerSet
from evalgate.targets.base import Target, TargetSettings
from evalgate.util import limits
from evalgate.util.clock import Clocks, TimedOut
from evalgate.util.errors import CaseError, EvalgateError, Unavailable
from evalgate.util.files.json_reader import too_deep
from evalgate.util.phrases import listed
from evalgate.util.redaction import redact
from evalgate.util.values import Json, as_text, is_number, looks_like_json

_ANSWER_NAME = re.compile(r"answer|reply|response|result|text|content|label", re.IGNORECASE)


async def timed_answer(target: Target, context: TrialContext, clocks: Clocks) -> Answer:
    calls = context.calls
    clock = calls.clock = clocks.new()
    calls.replays.seconds = 0.0
    try:
        async with clock:
            answer = await target.answer(context)
    finally:
        seconds = round(clock.elapsed + calls.replays.seconds, 4)
        calls.usage.seconds = max(seconds, calls.usage.seconds or 0.0)  # A conversation's slowest turn.
    if seconds > clocks.seconds:
        # No alarm has gone off if its slow calls were replayed, or if it blocked the event loop.
        raise TimedOut.after(clocks.seconds)
    return answer


def checked(answer: Answer, context: TrialContext) -> Answer:
    """Counts the usage that it reports. Raises for an outage that it reports, and past a limit."""
    calls = context.calls
    if answer.usage and not calls.transcript:
        calls.usage.calls.append(_reported_call(answer.usage, context.resources.models.sender.spending))
    if isinstance(meaning := meaning_of(answer.error), Unavailable):
        raise meaning
    calls.usage.was_denied = meaning == "denied"
    if not isinstance(answer.output, str) and too_deep(answer.output):
        raise CaseError(f"the output is nested more than {limits.NESTING} levels deep")
    if len(as_text(answer.output)) > limits.OUTPUT_BYTES:
        raise CaseError(f"the output is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}")
    return answer


def with_whole_trace(answer: Answer, observed: Trace, target: TargetSettings) -> Answer:
    """Completes the trace from what the target reports, then its model calls, then its output."""
    output, trace, spoken = answer.output, with_observed_calls(answer.trace, observed), NO_TRACE
    if not (isinstance(output, str) or target.keeps_messages):
        output, spoken = reply_in(output)
    if not target.keep_reasoning:
        output, trace = without_reasoning(output, trace)
    if trace is spoken is NO_TRACE and isinstance(output, str) and not looks_like_json(output):
        return answer
    # Any JSON may look like messages. Only a scorer that needs the calls has to mind.
    with contextlib.suppress(ValueError):
        trace = trace if trace.unreadable else trace.over(spoken).over(trace_in_output(output))
    if trace is NO_TRACE:
        return answer
    if too_deep(trace.tool_calls):
        return Answer(output, f"a tool call is nested more than {limits.NESTING} levels deep")
    return replace(answer, output=output, trace=trace, is_unpicked=answer.is_unpicked and spoken is NO_TRACE)


def check_is_picked(answer: Answer, scorers: ScorerSet) -> None:
    """Raises if a scorer of prose would read a whole mapping, where a log could pass for the answer."""
    for name, scorer in scorers.scorers.items():
        if scorer.reads_prose and not (scorer.extract or scorer.extract_last):
            keys = sorted(
                answer.output,
                key=lambda key: (not _ANSWER_NAME.search(key), not isinstance(answer.output[key], str)),
            )
            raise EvalgateError(
                f"The target returned a mapping of {listed(answer.output)}, "
                f"and '{name}' would search all of it. "
                f"Say under `target` which is the answer:\n  fields: {{output: {plain(keys[0])}}}\n"
                f'To score it whole, write `fields: {{output: "{WHOLE}"}}`.'
            )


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
