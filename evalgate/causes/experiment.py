"""One trial in which the gateway undoes edits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalgate.providers.dialects.images import without_images
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import CallScope
from evalgate.replay.differences import Difference, counterpart, differences_between
from evalgate.replay.sent_requests import SentRequest, as_the_model_sees
from evalgate.replay.undoing import Undo, undone
from evalgate.util.redaction import redact_json


@dataclass
class Experiment:
    undos: Sequence[Undo] = ()
    # With the baseline's requests, every edit is undone as it shows, and the baseline's replies are replayed.
    replayed: list[SentRequest] | None = None
    found: list[tuple[int, Difference]] = field(default_factory=list)  # Then, with the number of their call.
    asks_judges: bool = False
    _waiting: list[SentRequest] = field(default_factory=list)

    @property
    def only_replays(self) -> bool:
        return self.replayed is not None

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
