"""Tells which case a runner's model call is for: the one whose input it holds, or whose reply it quotes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evalgate.core.case import Case
from evalgate.providers.request import ModelRequest
from evalgate.suite.batch import BatchCall
from evalgate.util.values import Json, as_text

MAX_OWNERS = 8  # A call that more cases could have made says nothing of any.
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\w")  # Chinese and Japanese have no spaces.


def _texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    else:
        yield as_text(value)


def words_in(value: Json) -> str:
    """Only the words, since a template may quote or escape the rest."""
    text = " ".join(_texts_in(value)).replace("\\n", " ")
    return f" {' '.join(_WORD.findall(text))} "


def said_in(request: ModelRequest) -> str:
    return words_in(request.own_model.identity if request.own_model else request.body)


class _Texts:
    """Finds known texts in a request without reading it once for each."""

    def __init__(self) -> None:
        self._by_word: dict[str, list[str]] = defaultdict(list)
        self._owners: dict[str, dict[str, None]] = {}

    def add(self, text: str, owners: Iterable[str]) -> None:
        if text not in self._owners and (words := text.split()):
            rarest = min(words, key=lambda word: (len(self._by_word.get(word, ())), -len(word)))
            self._by_word[rarest].append(text)
        self._owners.setdefault(text, {}).update(dict.fromkeys(owners))

    def within(self, said: str) -> list[str]:
        return [text for word in set(said.split()) for text in self._by_word.get(word, ()) if text in said]

    def owners(self, texts: Sequence[str]) -> list[str]:
        """Those whose texts are here, unless another's hold them all, and more."""
        few = {
            owner for text in texts if len(self._owners[text]) <= MAX_OWNERS for owner in self._owners[text]
        }
        found = {owner: [text for text in texts if owner in self._owners[text]] for owner in few}

        def holds(one: str, other: str) -> bool:
            return all(any(part in whole for whole in found[one]) for part in found[other])

        best = sorted(each for each in few if not any(holds(it, each) and not holds(each, it) for it in few))
        return best if len(best) <= MAX_OWNERS else []


class CallOwners:
    def __init__(self, cases: Iterable[Case], calls: Sequence[BatchCall]) -> None:
        """`calls` are those of a whole batch. What most of them hold is a part of the prompt."""
        self._inputs, self._replies = _Texts(), _Texts()
        for case in cases:
            for text in _texts_in(case.input):
                self._inputs.add(words_in(text), [case.id])
        seen = Counter(text for call in calls for text in self._inputs.within(said_in(call.request)))
        self._usual = {text for text, times in seen.items() if times > len(calls) / 2}

    def of(self, request: ModelRequest) -> list[str]:
        inputs = self._inputs.within(said := said_in(request))
        telling = self._inputs.owners([text for text in inputs if text not in self._usual])
        return telling or self._replies.owners(self._replies.within(said)) or self._inputs.owners(inputs)

    def learn_reply(self, call: BatchCall) -> None:
        """A judge's call may hold the output, and not the input."""
        if call.reply and call.owners:
            self._replies.add(words_in(call.reply.text), call.owners)
