"""One trial in which the gateway undoes edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evalgate.providers.dialects.images import without_images
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import CallScope
from evalgate.replay.differences import Difference, counterpart, differences_between
from evalgate.replay.sent_requests import SentRequest, as_the_model_sees
from evalgate.replay.undoing import Undo, undone
from evalgate.util.errors import UnsafeCall
from evalgate.util.redaction import redact_json


@dataclass
class Experiment:
    undos: Sequence[Undo] = ()
    # With the baseline's requests, every edit is undone as it shows, and the baseline's replies are replayed.
    replayed: list[SentRequest] | None = None
    found: list[tuple[int, Difference]] = field(default_factory=list)  # Then, with the number of their call.
    asks_judges: bool = False
    may_call: Callable[[str], bool] | None = None  # Whether the target may be asked to run this tool.
    refused: list[str] = field(default_factory=list)
    _waiting: list[SentRequest] = field(default_factory=list)

    @property
    def only_replays(self) -> bool:
        return self.replayed is not None

    def check_reply(self, reply: Reply) -> None:
        names = ["a tool"] if reply.unreadable else [call["name"] for call in reply.tool_calls]
        for name in (name for name in names if self.may_call and not self.may_call(name)):
            self.refused.append(name)
            raise UnsafeCall(f"the model asked for {name}, which was not run")

    def applied_to(self, request: ModelRequest, number: int, scope: CallScope) -> ModelRequest:
        rules, case_text = scope.ignore_rules, scope.case_text
        if self.replayed is None:
            return undone(request, self.undos)
        self._waiting = self._waiting if number else [*self.replayed]
        if not self._waiting:
            return request
        body = redact_json(without_images(as_the_model_sees(request.body or {})))
        sent = SentRequest(request.provider, request.path, body)
        old = self._waiting.pop(counterpart(sent, self._waiting, rules, case_text))
        differences = differences_between(old, sent, rules, case_text)
        self.found += [(number, difference) for difference in differences]
        return undone(request, [difference.undo for difference in differences if difference.undo])
