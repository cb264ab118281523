"""Holds a conversation with the target: the script first, then the simulated user."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from evalgate.core.answer import Answer
from evalgate.core.conversation import Messages, turns_of
from evalgate.core.trace import Trace
from evalgate.process.context import TrialContext
from evalgate.providers.dialects.dialogue import reply_in
from evalgate.runner.simulator import next_move
from evalgate.scorers.judged.judge import Judge
from evalgate.util.errors import Unjudged
from evalgate.util.values import Json, as_text, is_blank, parsed

Ask = Callable[[TrialContext], Awaitable[Answer]]


class Conversation:
    def __init__(self, context: TrialContext, simulator: Judge | None, ask: Ask) -> None:
        self._context, self._simulator, self._ask = context, simulator, ask
        self._messages: Messages = []  # A reply has its turn's tool calls and context.
        self._calls: list[Json] | None = None
        self._last = Answer()
        self.simulator_failure: Unjudged | None = None

    @property
    def _said(self) -> Messages:
        return [{"role": message["role"], "content": message["content"]} for message in self._messages]

    async def hold(self) -> Answer:
        """The last reply, with the trace of all turns."""
        try:
            ended = await self._play()
        except Unjudged as failure:
            ended, self.simulator_failure = None, failure
        last = self._last.trace
        calls = None if last.unreadable else self._calls
        trace = replace(last, messages=self._messages, tool_calls=calls, ended=ended)
        return replace(self._last, trace=trace)

    async def _play(self) -> str | None:
        """Plays the turns, and returns what ended the conversation, or None after a fault."""
        case = self._context.case
        for turn in case.turns:
            if not await self._turn(turn["user"]):
                return None
        if not (case.simulated_user and self._simulator):
            return "script"
        while len(self._messages) < 2 * case.simulated_user["max_turns"]:
            move = await next_move(self._simulator, self._said, self._context)
            # A user who says "yes" and leaves must still see the agent act on it.
            if move.message and not await self._turn(move.message):
                return None
            if move.is_done:
                return "user"
        return "max_turns"

    def _new_calls(self, trace: Trace) -> list[Json]:
        """The tool calls of the latest turn. A target may return its whole history each time."""
        calls, earlier = trace.tool_calls or [], self._calls or []
        told = [call for message in trace.messages or () for call in message.get("tool_calls", ())]
        latest = next(reversed(turns_of(trace.messages or [])), [])
        last_turn = [call for message in latest for call in message.get("tool_calls", ())]
        has_history = len(calls) >= len(told) > len(last_turn) and calls[: len(earlier)] == earlier
        return calls[len(earlier) :] if has_history else calls

    async def _turn(self, text: str) -> bool:
        """Sends one message of the user's, and returns whether it was answered."""
        self._messages.append({"role": "user", "content": text})
        number, before = (len(self._messages) + 1) // 2, self._last.trace
        answer = self._last = await self._ask(replace(self._context, input=self._said, turn=number))
        calls = self._new_calls(answer.trace)
        if answer.trace.tool_calls is not None:
            self._calls = [*(self._calls or []), *calls]
        answer.trace = answer.trace.over(Trace(cut_off=before.cut_off, unreadable=before.unreadable))
        said = reply_in(parsed(answer.output))[0]  # A command prints its messages as JSON.
        content = said if isinstance(said, str) else as_text(answer.output)
        reply: dict[str, Json] = {"role": "assistant", "content": content}
        reply |= {"tool_calls": calls} if calls else {}
        reply |= {} if answer.trace.context is None else {"context": answer.trace.context}
        self._messages.append(reply)
        if answer.error or is_blank(answer.output):
            answer.error = f"in turn {number}: {answer.error or 'the reply was empty'}"
        return not answer.error
