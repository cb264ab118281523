"""Lists the edits in what the cases sent to a model."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.causes.file_edits import FileEdit, FileEdits
from evalgate.core.cause import Cause, Finding
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.core.verdict import Verdict
from evalgate.replay.differences import Difference, counterpart, differences_between, shared_start, words_of
from evalgate.replay.sent_requests import SYSTEM_PROMPT, Part, PartKind, SentRequest, requests_in
from evalgate.replay.undoing import LineUndo
from evalgate.replay.volatile import KINDS, Volatile, ignore_line
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_text

LONGEST_SIDE = 2000
MAX_LONE_RESULTS = 3  # If a tool's result differs in its own way in more cases, the tool is the cause.


@dataclass(frozen=True)
class RequestDiff:
    case_id: str
    call: int  # The number of the first call that has it.
    difference: Difference
    origin: FileEdit | None = None


SeenEdit = list[RequestDiff]  # All those of one edit.


def _differences(
    old: list[SentRequest], new: list[SentRequest], rules: Sequence[Json] | None, case_text: str
) -> Iterator[tuple[int, Difference]]:
    """The differences between two trials' requests, up to the first reply that differs."""
    any_value, waiting = Volatile([*KINDS, *(rules or ())]), [*old]
    for number, now in enumerate(new[: len(old)]):
        was = waiting.pop(counterpart(now, waiting, rules, case_text))
        yield from ((number, difference) for difference in differences_between(was, now, rules, case_text))
        if was.reply != now.reply and any_value.replaced(was.reply) != any_value.replaced(now.reply):
            return
    if len(old) != len(new):
        yield len(old), Difference(Part(PartKind.CALLS), None, ((str(len(old)), str(len(new))),), ("", ""))


def request_diffs(run: RunRecord, baseline: RunRecord, verdict: Verdict) -> list[RequestDiff] | None:
    """Every difference from the baseline's requests. None where the requests are not known."""
    replayed, seen = set(run.stats.replayed_cases), []
    ids = [change.new.id for change in (verdict.comparison.changes if verdict.comparison else ())]
    ids += (gap.new.id for gap in verdict.gaps if gap.is_edit and gap.new and gap.new.has_same_input(gap.old))
    is_known = bool(run.stats.target_models and ids)
    for case_id in (each for each in dict.fromkeys(ids) if each not in replayed):
        result, new = run.report.by_id[case_id], run.transcripts_of(case_id)
        stored = baseline.transcripts_of(case_id) if new else []
        old = [*map(requests_in, stored[: len(new)])]
        if not old or any(len(each) != len(whole) for each, whole in zip(old, stored, strict=False)):
            is_known = False
            continue
        for number, transcript in enumerate(new):
            if transcript or not result.trials[number].fault:
                pair = old[min(number, len(old) - 1)], requests_in(transcript)
                differences = _differences(*pair, run.stats.ignore, as_text(result.input))
                seen += [RequestDiff(case_id, *each) for each in differences]
    return seen if seen or is_known else None


def _in_common(texts: Sequence[str]) -> str:
    """The start and the end that the texts share, with "…" for what differs between them."""
    if len(set(texts)) == 1:
        return texts[0]
    every = [words_of(text) for text in set(texts)]
    start = shared_start(every)
    end = shared_start([words[start:][::-1] for words in every])
    return "".join([*every[0][:start], "…", *every[0][len(every[0]) - end :]])


def _with_origins(seen: Sequence[RequestDiff], files: FileEdits) -> list[RequestDiff]:
    """An edited document may move others in or out of a request. That is the same edit."""
    seen = [replace(each, origin=files.of(each.difference)) for each in seen]
    documents = {
        (each.case_id, each.difference.part): each.origin
        for each in seen
        if each.origin and each.origin.is_of_a_document
    }
    elsewhere = {
        each.difference.edits for each in seen if (each.case_id, each.difference.part) not in documents
    }
    cases = len({each.case_id for each in seen})
    times = Counter(words for _, words in {(each.case_id, each.difference.edits) for each in seen})

    def followed(each: RequestDiff) -> FileEdit | None:
        origin, words = documents.get((each.case_id, each.difference.part)), each.difference.edits
        if each.origin or each.difference.suggestion or not origin:
            return each.origin
        is_its_own = words in elsewhere or times[words] == cases
        return origin if not is_its_own or files.is_within(each.difference, origin) else None

    return [replace(each, origin=followed(each)) for each in seen]


def grouped(seen: Sequence[RequestDiff], files: FileEdits) -> list[SeenEdit]:
    # The same word may be edited in two lines of one text. A line's number may differ from case to case.
    lines: dict[Hashable, list[int | None]] = defaultdict(list)
    edits: dict[Hashable, SeenEdit] = defaultdict(list)
    for each in _with_origins(seen, files):
        part, words, line = each.difference.part, each.difference.edits, each.difference.line
        own = lines[each.case_id, part, words]
        own += [line] if line not in own and part == SYSTEM_PROMPT else []
        occurrence = own.index(line) if own else 0
        edits[
            each.origin or ((part, None) if each.difference.suggestion else (part, words, occurrence))
        ].append(each)
    lone = {
        key: edit[0].difference.part
        for key, edit in edits.items()
        if len(ids_in(edit)) == 1 and not edit[0].origin
    }
    times = Counter(part for part in lone.values() if part.kind is PartKind.TOOL_RESULT)
    for key, part in lone.items():
        if times[part] > MAX_LONE_RESULTS:
            edits[part] += edits.pop(key)
    return list(edits.values())


def ids_in(edit: SeenEdit) -> list[str]:
    return [*dict.fromkeys(each.case_id for each in edit)]


def as_cause(edit: SeenEdit, verdict: Verdict, stats: RunStats) -> Cause:
    ids, differences = ids_in(edit), [each.difference for each in edit]
    first = differences[0]
    if all(each.edits == first.edits for each in differences):
        around = zip(*(each.around for each in differences), strict=True)
        first = replace(first, around=tuple(map(_in_common, around)))
    has_line = first.line and all(each.line == first.line for each in differences)
    before, after = (clip(side, LONGEST_SIDE) for side in first.sides())
    suggestion = [rule for each in differences for rule in each.suggestion]
    where = f"{first.part}, line {first.line}" if has_line else str(first.part)
    dropped = [case_id for case_id in ids if case_id in verdict.dropped_ids]
    # A date that breaks the cases must not be overlooked.
    may_ignore = suggestion and 2 * len(dropped) <= len(ids)
    ignore = ignore_line([*(stats.ignore or ()), *suggestion]) if may_ignore else None
    # An old case that has moved, or a new one that is fixed, may show what any of the edits does.
    has_effect = verdict.has_moved_old_cases or stats.fixed_new_cases or not verdict.moved_ids.isdisjoint(ids)
    finding: Finding | None = None if has_effect else "untested"
    is_of_lines = bool(has_line) or first.part == SYSTEM_PROMPT
    cause = Cause(where, before, after, ids, dropped, is_of_lines, ignore, finding)
    if origin := edit[0].origin:
        if len({each.edits for each in differences}) > 1 or (
            first.edits != origin.words and origin.is_of_a_document
        ):
            cause = replace(
                cause, before=clip(origin.before, LONGEST_SIDE), after=clip(origin.after, LONGEST_SIDE)
            )
        return replace(cause, file=origin.file, line=origin.line)
    if isinstance(undo := first.undo, LineUndo) and undo.span[0] == undo.span[1]:  # Lines were deleted.
        return replace(cause, beside=(undo.found[0], undo.span[0]))
    return cause


def in_order(causes: Iterable[Cause]) -> list[Cause]:
    """The edits, with the cause first and a date or an id last."""

    def rank(each: Cause) -> tuple[int, ...]:
        by_finding = {"cause": 0, None: 1}.get(each.finding, 2)
        return by_finding, -len(each.regressed), bool(each.ignore), -len(each.cases)

    return sorted(causes, key=rank)


def causes(run: RunRecord, baseline: RunRecord, verdict: Verdict, files: FileEdits) -> list[Cause] | None:
    """Every edit that the requests show, not yet tested. None where the requests are not known."""
    if (seen := request_diffs(run, baseline, verdict)) is None:
        return None
    return in_order(as_cause(edit, verdict, run.stats) for edit in grouped(seen, files))
