"""Groups the cases by the first thing that changed in what they sent to a model."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from evalgate.model.run import RunRecord
from evalgate.model.verdict import Cause, Comparison
from evalgate.replay.differences import Difference, difference_between, shared_start, words_of
from evalgate.replay.sent_requests import TOOL_RESULT, SentRequest, requests_in
from evalgate.replay.volatile import KINDS, Volatile, ignore_line
from evalgate.support.phrases import clip
from evalgate.support.values import Json, as_text

LONGEST_SIDE = 2000
MOST_LONE_RESULTS = 3  # If a tool's result differs in its own way in more cases, the tool is the cause.

Seen = list[tuple[str, Difference]]  # With the id of the case.


def _first_difference(
    old: list[SentRequest], new: list[SentRequest], rules: Sequence[Json] | None, case_text: str
) -> Difference | None:
    """Only up to the first reply that differs, since all that follows may be its doing."""
    volatile: Difference | None = None
    any_value = Volatile([*KINDS, *(rules or ())])
    for was, now in zip(old, new, strict=False):
        if not now.is_same(was) and any(map(now.is_same, old)) and any(map(was.is_same, new)):
            continue  # Calls made side by side arrive in any order.
        if not now.is_same(was) and (difference := difference_between(was, now, rules, case_text)):
            if not difference.cure:
                return difference
            volatile = replace(volatile, cure=[*volatile.cure, *difference.cure]) if volatile else difference
        if was.reply != now.reply and any_value.replaced(was.reply) != any_value.replaced(now.reply):
            return volatile
    if len(old) != len(new):
        return Difference("the number of model calls", None, ((str(len(old)), str(len(new))),), ("", ""))
    return volatile


def _in_common(texts: Sequence[str]) -> str:
    """What differs from case to case is left out."""
    if len(set(texts)) == 1:
        return texts[0]
    every = [words_of(text) for text in set(texts)]
    start = shared_start(every)
    end = shared_start([words[start:][::-1] for words in every])
    return "".join([*every[0][:start], "…", *every[0][len(every[0]) - end :]])


def _cause(seen: Seen, fallen: set[str], rules: Sequence[Json]) -> Cause:
    ids, differences = [case_id for case_id, _ in seen], [difference for _, difference in seen]
    first = differences[0]
    if all(each.edits == first.edits for each in differences):
        around = zip(*(each.around for each in differences), strict=True)
        first = replace(first, around=tuple(map(_in_common, around)))
    has_line = first.line and all(each.line == first.line for each in differences)
    before, after = (clip(side, LONGEST_SIDE) for side in first.sides())
    cure = [rule for each in differences for rule in each.cure]
    where = f"{first.part}, line {first.line}" if has_line else first.part
    fell = [case_id for case_id in ids if case_id in fallen]
    return Cause(where, before, after, ids, fell, ignore_line([*rules, *cure]) if cure else None)


def _grouped(seen: Seen) -> list[Seen]:
    def edit(difference: Difference) -> Hashable:
        return difference.part, None if difference.cure else difference.edits

    times = Counter(edit(difference) for _, difference in seen)
    lone = Counter(
        each.part for _, each in seen if times[edit(each)] == 1 and each.part.startswith(TOOL_RESULT)
    )
    groups: dict[Hashable, Seen] = defaultdict(list)
    for case_id, each in seen:
        is_lone = times[edit(each)] == 1 and lone[each.part] > MOST_LONE_RESULTS and not each.cure
        groups[each.part if is_lone else edit(each)].append((case_id, each))
    return list(groups.values())


def causes(run: RunRecord, baseline: RunRecord, comparison: Comparison) -> list[Cause] | None:
    """None where the requests are not known, and so an empty list where none changed."""
    replayed, rules = set(run.stats.replayed_cases), run.stats.ignore
    seen: Seen = []
    is_known = bool(run.stats.target_models and comparison.changes)
    results = run.report.by_id
    for case_id in (change.new.id for change in comparison.changes if change.new.id not in replayed):
        parked = results[case_id].trials[0].transcript
        stored = baseline.transcript_of(case_id) if parked else None
        old = requests_in(stored or [])
        if not parked or stored is None or len(old) != len(stored):
            is_known = False
        elif difference := _first_difference(
            old, requests_in(parked.get()), rules, as_text(results[case_id].input)
        ):
            seen.append((case_id, difference))
    fallen = {change.new.id for change in comparison.regressed}
    found = [_cause(group, fallen, rules or ()) for group in _grouped(seen)]
    found.sort(key=lambda cause: (-len(cause.regressed), -len(cause.cases)))
    return found if found or is_known else None
