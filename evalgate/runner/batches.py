"""Takes the trials of a `run` target. One batch answers many cases, among which its calls are shared out."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from evalgate.core.answer import Answer
from evalgate.core.usage import Usage
from evalgate.process.context import TrialContext
from evalgate.replay.call_log import CallLog
from evalgate.replay.models import NOT_RECORDED
from evalgate.replay.normalising import name_of
from evalgate.replay.recordings import Recordings
from evalgate.runner.call_owners import CallOwners, said_in
from evalgate.runner.trial_id import TrialId
from evalgate.suite.batch import Batch, BatchCall, OtherRunner, replies_in
from evalgate.suite.suite import Suite
from evalgate.targets.stored import as_given
from evalgate.util.errors import CaseError, Skipped


@dataclass
class _Share:
    """What a batch has for one trial."""

    answer: Answer | None = None
    usage: Usage = field(default_factory=Usage)
    told: list[CallLog] = field(default_factory=list)  # The calls of its transcript.
    trouble: Exception | None = None


def _as_import(usage: Usage) -> Usage:
    """Calls that no trial rests on. They are paid for all the same."""
    return Usage(calls=[replace(call, role="import") for call in usage.calls if not call.replayed])


class Batches:
    def __init__(self, suite: Suite, runner: OtherRunner, recordings: Recordings) -> None:
        assert suite.first_batch
        self._suite, self._runner, self._recordings = suite, runner, recordings
        self._first = suite.first_batch
        self._owners = CallOwners(self._first.scored.cases.values(), self._first.calls)
        self._replies, self._have_calls = replies_in(self._first), set[str]()
        for call in self._first.calls:
            self._have_calls.update(self._owners.of(call.request))
        self._repeats = self._first.scored.repeats
        self._expected: dict[tuple[int, int], TrialId] = {}
        self._shares: dict[tuple[int, int], _Share] = {}
        self._one_at_a_time = asyncio.Lock()  # They write the same file.

    def expect(self, trial_ids: Iterable[TrialId]) -> None:
        self._expected, self._shares = {(each.position, each.trial): each for each in trial_ids}, {}

    def _first_serves(self, wanted: TrialId) -> bool:
        """Whether the batch that found the cases is what these recordings would give."""
        is_plain = wanted.source == "any" and not wanted.intervention
        if self._first.is_used or wanted.trial >= self._repeats or not is_plain:
            return False
        if self._runner.endpoint and (
            self._recordings.salts or self._recordings.mode != self._suite.settings.cache
        ):
            return False
        usages = (call.log.usage for call in self._first.calls)
        return self._recordings.mode not in ("use", "only") or all(
            (key in self._recordings.baseline) == (each.calls[0].source == "baseline")
            for each in usages
            for key in each.recordings
        )

    async def _run(self, number: int, wanted: Mapping[str, list[TrialId]]) -> Batch:
        made, waiting = Counter[str](), list[BatchCall]()

        def direct(call: BatchCall) -> None:
            for each in [*waiting]:
                if each.reply or each.trouble:
                    self._owners.learn_reply(each)
                    waiting.remove(each)
            waiting.append(call)
            call.owners = self._owners.of(call.request)
            if wanted.keys().isdisjoint(call.owners) and not wanted.keys() <= self._have_calls:
                call.owners = []  # It may be that of a case whose calls cannot be told.
            if not (case_id := next((each for each in call.owners or wanted if each in wanted), "")):
                # The runner cannot leave a case out, so that one gets its first reply again.
                call.reply, call.log.scope = self._replies.get(name_of(call.request)), self._runner.scope()
                return
            own = wanted[case_id][0]
            call.log.scope = replace(
                call.log.scope,
                case_id=case_id,
                source=own.source,
                intervention=own.intervention,
                earlier_calls=made[case_id],
            )
            made[case_id] += 1
            if own.intervention and own.intervention.only_replays and not call.owners:
                call.trouble = Skipped(NOT_RECORDED)  # Its request in the baseline is not known.

        return await self._runner.run(number, direct)

    def _share_calls(self, batch: Batch, shares: Mapping[str, _Share]) -> None:
        """Each call counts for one trial, and is told to all that may rest on it."""
        first, strays = next(iter(shares.values())), list[BatchCall]()
        for call in batch.calls:
            call.owners = self._owners.of(call.request) if call.owners is None else call.owners
            self._owners.learn_reply(call)
            if owners := [shares[each] for each in call.owners if each in shares]:
                min(owners, key=lambda each: len(each.usage.calls)).usage.add(call.log.usage)
                for share in owners:
                    share.usage.shared |= {each.source for each in call.log.usage.calls}
                    share.told.append(call.log)
                    share.trouble = share.trouble or call.trouble
            elif call.owners:
                first.usage.add(_as_import(call.log.usage))
            else:
                strays.append(call)
        silent = [share for share in shares.values() if not share.told] or [*shares.values()]
        usages = [batch.rest.usage, *(call.log.usage for call in strays)]
        for number, usage in enumerate(usages, -1):
            silent[number % len(silent)].usage.add(usage)
        sources = {call.source for usage in usages for call in usage.calls}
        trouble = next((call.trouble for call in strays if call.trouble), None)
        # One that is the same in every batch shows an edit of the prompt.
        sample = sorted((call for call in strays if call.reply), key=lambda call: said_in(call.request))[:1]
        for share in shares.values():
            share.usage.shared |= sources
            share.told, share.trouble = share.told or [call.log for call in sample], share.trouble or trouble

    async def _take(self, one: TrialId) -> None:
        number, wanted = one.trial // self._repeats, defaultdict[str, list[TrialId]](list)
        for key, each in sorted({**self._expected, (one.position, one.trial): one}.items()):
            if each.trial // self._repeats == number and each.source == one.source:
                wanted[self._suite.cases[each.position].id].append(each)
                self._expected.pop(key, None)
        shares, first = {case_id: _Share() for case_id in wanted}, self._first
        try:
            batch = first if self._first_serves(one) else await self._run(number, dict(wanted))
            self._share_calls(batch, shares)
        except Skipped as error:
            batch, shares = Batch(first.rest), {case_id: _Share(trouble=error) for case_id in wanted}
        for call in first.calls if batch is not first and not first.is_used else ():
            shares[next(iter(wanted))].usage.add(_as_import(call.log.usage))
        first.is_used = True
        for case_id, trial_ids in wanted.items():
            answers, share = batch.scored.answers.get(case_id, {}), shares[case_id]
            for each in trial_ids:
                answer = answers[each.trial % self._repeats % len(answers)].get() if answers else None
                self._shares[each.position, each.trial] = replace(share, answer=answer)
                share = replace(share, usage=Usage(shared=share.usage.shared))  # Its calls count once.

    async def answer(self, trial_id: TrialId, context: TrialContext) -> Answer:
        async with self._one_at_a_time:
            if (key := (trial_id.position, trial_id.trial)) not in self._shares:
                await self._take(trial_id)
        share, log = self._shares.pop(key), context.calls
        log.usage.add(share.usage)
        log.usage.shared = share.usage.shared
        for told in share.told:
            log.transcript.extend(told.transcript)
        if share.trouble:
            raise share.trouble
        if not share.answer:
            raise CaseError("the runner gave no result for this case")
        return as_given(share.answer)
