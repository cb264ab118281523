"""Each case as the page's script gets it."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from evalgate.core.outcome import Outcome
from evalgate.core.preference import Preference
from evalgate.core.result import CaseResult, trial_status
from evalgate.core.trace import NO_TRACE, Trace, document_id, document_text
from evalgate.core.trial import Grade, Trial
from evalgate.core.verdict import Change, Gap, Verdict
from evalgate.providers.dialects.messages import looks_like_messages
from evalgate.reporting.excerpts import around_difference
from evalgate.util.values import Json, as_text, to_json

# Characters of case text in the whole page, shared out among the cases. report.json has all of it.
TEXT_BUDGET = 30_000_000
SHORTEST_TEXT, LONGEST_TEXT = 200, 50_000
SEARCH_BUDGET = 30_000_000  # For the text that is cut, which only the search sees.
MAX_EDITS = 200
MAX_ITEMS = 500  # Messages, calls or documents of one trial.
_PAIRWISE = {"win": "won", "loss": "lost", "flip": "flipped"}


def _change_of(change: Change) -> str | None:
    if change.after == change.before:
        return None
    return "noise" if change.is_noise else "dropped" if change.after < change.before else "improved"


def _changes(verdict: Verdict) -> dict[str, str | None]:
    """What became of each case, by id, in the page's words."""
    if not (comparison := verdict.comparison):
        return {}
    changes = {change.new.id: _change_of(change) for change in comparison.changes}
    if verdict.verdict == "fail":
        changes |= {case_id: "regressed" for case_id, change in changes.items() if change == "dropped"}
    for case_id, preference in verdict.pairwise.preferences.items() if verdict.pairwise else ():
        changes[case_id] = changes.get(case_id) or _PAIRWISE.get(preference.result)
    return changes | dict.fromkeys(comparison.added, "added") | dict.fromkeys(comparison.changed, "edited")


def _winners(preference: Preference) -> list[str]:
    """Who won with the baseline's output first, and who with this run's. Empty if that is not known."""
    names = ({"first": "baseline", "second": "run"}, {"first": "run", "second": "baseline"})
    if preference.flip:
        return [own.get(place, "tie") for own, place in zip(names, preference.flip.split(), strict=False)]
    return {"win": ["run"] * 2, "loss": ["baseline"] * 2, "tie": ["tie"] * 2}.get(preference.result, [])


def _graded(trial: Trial, grade: Grade | None) -> dict[str, Json]:
    return {"status": trial_status(trial, grade), "score": grade.score if grade else None}


class PageCases:
    def __init__(self, outcome: Outcome) -> None:
        verdict = outcome.verdict if outcome.verdict is not None else Verdict("pass", [])
        baseline = outcome.baseline
        self._changes = _changes(verdict)
        self._preferences = verdict.pairwise.preferences if verdict.pairwise else {}
        compared = verdict.comparison.changes if verdict.comparison else ()
        self._rescored = {each.new.id: each.old for each in compared}
        self._old = baseline.run.report.by_id if baseline.run else {}
        self._past = outcome.run.history.trials if outcome.run.history else {}
        self._quarantined = outcome.run.report.quarantined
        self._rules: dict[str, list[str]] = defaultdict(list)
        self._singled_out: set[str] = set()
        for check in verdict.checks:
            for case_id in check.cases:
                self._rules[case_id].append(check.name)
            self._singled_out.update(check.cases if check.section or check.singles_out_cases else ())
        self._edits: dict[str, list[str]] = defaultdict(list)
        for number, cause in enumerate((verdict.causes or ())[:MAX_EDITS], 1):
            for case_id in cause.cases:
                self._edits[case_id].append(str(number))
        self._gaps = {gap.new.id: gap.why for gap in verdict.gaps if gap.new}
        gone = verdict.comparison.removed if verdict.comparison else ()
        asked = {gap.old.id: gap for gap in verdict.gaps if gap.why == "removed"}
        self._removed = [
            asked.get(each) or Gap("removed", self._old[each]) for each in gone if each in self._old
        ]
        self._cut: dict[str, None] = {}  # The whole of each text of the case at hand that has been cut.
        self._search_room = SEARCH_BUDGET
        trials = sum(len(result.trials) + 1 for result in outcome.run.report.results)
        self._length = max(SHORTEST_TEXT, min(LONGEST_TEXT, TEXT_BUDGET // max(1, trials)))

    def _text(self, value: Json, among: int = 1) -> str:
        text = as_text(value)
        if len(text) <= SHORTEST_TEXT or len(text) <= (length := max(SHORTEST_TEXT, self._length // among)):
            return text
        self._cut[text] = None
        return f"{text[:length]}\n… (cut)"

    def _call(self, call: Json, among: int) -> dict[str, Json]:
        texts = {key: self._text(call[key], among) for key in ("arguments", "result") if key in call}
        return {"name": call["name"], **texts}

    def _message(self, message: Json, among: int) -> dict[str, Json]:
        calls = [self._call(call, among) for call in message.get("tool_calls", ())]
        text = self._text(message["content"], among)
        return {"role": message["role"], "name": message.get("name"), "text": text, "calls": calls}

    def _trace(self, trace: Trace) -> dict[str, Json]:
        shown: dict[str, Json] = {}
        messages, calls = trace.messages or [], trace.tool_calls or []
        has_calls = any(message.get("tool_calls") for message in messages)
        if len(messages) > 2 or has_calls:
            shown["dialogue"] = [self._message(each, len(messages)) for each in messages[:MAX_ITEMS]]
        if calls and not has_calls:
            shown["calls"] = [self._call(call, len(calls)) for call in calls[:MAX_ITEMS]]
        if (context := trace.context) is not None:
            texts = functools.partial(self._text, among=len(context))
            shown["documents"] = [
                {"id": texts(document_id(each)), "text": texts(document_text(each))}
                for each in context[:MAX_ITEMS]
            ]
        if left_out := [item for items in (messages, calls, context or []) for item in items[MAX_ITEMS:]]:
            shown["leftOut"], self._cut[to_json(left_out)] = len(left_out), None
        if trace.reasoning:
            shown["reasoning"] = self._text(trace.reasoning)
        return shown

    def _trial(self, trial: Trial, old_output: str | None = None) -> dict[str, Json]:
        output, trace = trial.output, trial.trace
        text = as_text(output)
        shown: dict[str, Json] = {"output": text, "scores": trial.scores}
        if old_output is not None and max(len(text), len(old_output)) > self._length:
            self._cut |= {text: None, old_output: None}
            shown["whole"] = [[*self._cut].index(each) for each in (old_output, text)]
            shown["before"], shown["output"] = around_difference(old_output, text, self._length)
        elif len(text) > self._length:
            shown["output"] = self._text(text)
        if trial.error:
            shown["error"] = trial.error
        if details := trial.details:
            shown["details"] = details
        if trace is not NO_TRACE:
            shown |= self._trace(trace)
            shown["isTheDialogue"] = "dialogue" in shown and looks_like_messages(output)
        if transcript := trial.transcript and trial.transcript.get():
            shown["transcript"] = transcript
            if len(whole := to_json(transcript)) > 4 * self._length:
                self._cut[whole] = None
                shown["transcript"] = "Too long for this page. It is in the folder `cases`."
        return shown

    def _trials(self, result: CaseResult, old_output: str | None = None) -> dict[str, Json]:
        every = (*result.trials, *result.retrials)
        trials = [self._trial(trial, old_output) for trial in every]
        if len(trials) == 1:
            return {"trials": trials}
        for shown, trial, grade in zip(trials, every, result.grades + result.retrial_grades, strict=True):
            shown |= _graded(trial, grade)
        return {"trials": trials, "counted": len(result.trials)}

    def _before(self, old: CaseResult) -> dict[str, Json]:
        """The baseline's side of a case, with the scores that today's scorers give."""
        scored, before = self._rescored.get(old.id, old), self._trials(old)
        if len(scored.trials) == len(old.trials):
            for shown, trial, grade in zip(before["trials"], scored.trials, scored.grades, strict=False):
                shown |= {"scores": trial.scores, **_graded(trial, grade)}
        return before | {"score": scored.score, "shown": old.shown_number}

    def _for_the_search(self) -> dict[str, Json]:
        texts, self._cut = [*self._cut], {}
        if (size := sum(map(len, texts))) > self._search_room:
            return {"isPartlySearched": True}
        self._search_room -= size
        return {"cut": texts}

    def removed(self) -> Iterator[dict[str, Json]]:
        """The baseline's cases that are gone, each with the change's answer to it if it was asked."""
        for gap in self._removed:
            case = self.of(gap.measured or gap.old) | {"status": "removed", "change": None}
            unasked = {"trials": [{"output": "", "scores": {}}], "score": None, "shown": 0}
            yield case if gap.measured else case | unasked

    def of(self, result: CaseResult) -> dict[str, Json]:
        old = self._old.get(result.id)
        case: dict[str, Json] = {"id": result.id, "status": result.status, "score": result.score}
        case |= self._trials(result, as_text(old.shown.output) if old else None)
        case["input"] = self._text(result.input)
        if len(result.trials) > 1:
            case["shown"] = next(n for n, trial in enumerate(result.trials) if trial is result.worst)
        if result.id in self._edits:
            case["edits"] = self._edits[result.id]
        if result.id in self._gaps:
            case["gap"] = self._gaps[result.id]
        if len(past := self._past.get(result.id, ())) > 1:
            case["past"] = past
        if result.id in self._quarantined:
            case["isQuarantined"] = True
        if parts := result.parts:
            case["parts"] = parts
        if result.tags:
            case["tags"] = result.tags
        if result.expected is not None:
            case["expected"] = self._text(result.expected)
        if result.id in self._rules:
            case |= {"rules": self._rules[result.id], "isSingledOut": result.id in self._singled_out}
        if change := self._changes.get(result.id):
            case["change"] = change
        if preference := self._preferences.get(result.id):
            reasons = [preference.reason, preference.reversed_reason]
            case["pairwise"] = {"winners": _winners(preference), "reasons": reasons}
        if old:
            case["old"] = self._before(old)
        return case | self._for_the_search() if self._cut else case
