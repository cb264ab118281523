"""report.html: one file that works offline. Its script builds the page from JSON, and only ever sets text."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from html import escape
from importlib.resources import files
from string import Template

from evalgate.core.baseline import Baseline
from evalgate.core.conversation import as_dialogue
from evalgate.core.outcome import Outcome
from evalgate.core.redaction import redact_json
from evalgate.core.report import Result, trial_status
from evalgate.core.trace import document_line
from evalgate.core.trial import Trial
from evalgate.core.values import Json, as_text, listed, packed, to_json
from evalgate.core.verdict import Change
from evalgate.render import wording

# Characters of case text in the whole page, shared out among the cases. report.json has all of it.
TEXT_BUDGET = 30_000_000
MOST_CAUSES = 200
SHORTEST_TEXT, LONGEST_TEXT = 200, 50_000


def _asset(name: str) -> str:
    return (files("evalgate.render") / "templates" / name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embedded(value: Json) -> str:
    return packed(value).replace("<", "\\u003c")


def _head(outcome: Outcome) -> dict[str, Json]:
    verdict = outcome.verdict
    facts = [wording.tally(outcome), wording.against(outcome), wording.change_of_model(outcome)]
    facts.append(wording.spending(outcome))
    head: dict[str, Json] = {
        "suite": outcome.run.report.suite,
        "threshold": outcome.run.report.settings.threshold,
        "slices": wording.slice_means(outcome),
        "trend": [[each.commit, each.mean_score] for each in wording.trend(outcome)],
    }
    if verdict is None:
        return head | {"verdict": "shard", "headline": "one shard", "facts": facts}
    if verdict.comparison:
        facts.insert(1, ", ".join(wording.changes(verdict.comparison)))
    return head | {
        "verdict": verdict.verdict,
        "headline": wording.headline(verdict),
        "facts": facts,
        "rules": [asdict(row) | {"title": row.title} for row in wording.rows(verdict)],
        "reasons": [*verdict.reasons, *filter(None, [wording.about_crashes(verdict)])],
        "warnings": verdict.warnings,
        "causes": [
            {
                "about": f"{wording.cause_title(cause)}. {wording.about_cause(cause)}",
                "diff": wording.cause_diff(cause, 40, 2000),
                "ignore": cause.ignore,
                "fell": listed(cause.regressed, 20),
            }
            for cause in (verdict.causes or ())[:MOST_CAUSES]
        ],
        "remarks": [
            *wording.certainty(outcome),
            wording.slices_held(verdict),
            wording.acceptance(outcome),
            wording.NO_CAUSE if verdict.causes == [] else "",
        ],
    }


class _Cases:
    def __init__(self, outcome: Outcome) -> None:
        comparison = outcome.verdict.comparison if outcome.verdict is not None else None
        self._changes = {change.new.id: change for change in comparison.changes} if comparison else {}
        self._kinds = dict.fromkeys(comparison.added, "added") if comparison else {}
        self._kinds |= dict.fromkeys(comparison.changed if comparison else (), "edited")
        baseline = outcome.baseline
        self._old = (
            {old.id: old for old in baseline.run.report.results} if isinstance(baseline, Baseline) else {}
        )
        trials = sum(len(result.trials) + 1 for result in outcome.run.report.results)
        self._length = max(SHORTEST_TEXT, min(LONGEST_TEXT, TEXT_BUDGET // max(1, trials)))

    def _text(self, value: Json) -> str:
        text = as_text(value)
        return (
            text
            if len(text) <= self._length
            else f"{text[: self._length]}\n… (cut; all of it is in report.json)"
        )

    def _trial(self, trial: Trial) -> dict[str, Json]:
        shown: dict[str, Json] = {"output": self._text(trial.output), "scores": trial.scores}
        if trial.error:
            shown["error"] = trial.error
        if details := trial.details:
            shown["details"] = details
        trace = trial.trace
        if len(trace.messages or ()) > 2:
            shown["dialogue"] = self._text(as_dialogue(trace.messages or []))
        if trace.context is not None:
            shown["context"] = self._text("\n".join(map(document_line, trace.context)) or "(nothing)")
        if trace.reasoning:
            shown["reasoning"] = self._text(trace.reasoning)
        if calls := trace.tool_calls:
            shown["calls"] = self._text("\n".join(map(to_json, calls)))
        if transcript := trial.transcript and trial.transcript.get():
            fits = len(to_json(transcript)) <= 4 * self._length
            shown["transcript"] = (
                transcript if fits else "Too long for this page. It is in the folder `cases`."
            )
        return shown

    def _kind(self, result: Result, change: Change | None) -> str | None:
        if change is None:
            return self._kinds.get(result.id)
        if change.after == change.before:
            return None
        return "flickers" if change.flickers else "regressed" if change.after < change.before else "improved"

    def of(self, result: Result) -> dict[str, Json]:
        change = self._changes.get(result.id)
        trials = [
            self._trial(trial) | {"status": trial_status(trial, graded)}
            for trial, graded in zip(result.trials, result.grades, strict=True)
        ]
        case: dict[str, Json] = {"id": result.id, "status": result.status, "score": result.score}
        case["trials"] = trials
        case["input"] = self._text(result.input)
        if len(trials) > 1:
            case["shown"] = next(n for n, trial in enumerate(result.trials) if trial is result.worst)
        if result.tags:
            case["tags"] = result.tags
        if result.expected is not None:
            case["expected"] = self._text(result.expected)
        if kind := self._kind(result, change):
            case["kind"] = kind
        if old := self._old.get(result.id):
            scored = change.old if change else old
            case["old"] = self._trial(old.shown) | {"score": scored.score, "scores": scored.scores}
        return case


def page(outcome: Outcome) -> Iterator[str]:
    style, script = (
        _asset("report.css"),
        "\n".join(map(_asset, ("elements.js", "charts.js", "case.js", "report.js"))),
    )
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    before, after = _asset("report.html").split("$cases")
    # The suite's name comes last, so that nothing in it is taken for a placeholder.
    before = before.replace("$policy", policy).replace("$style", style)
    yield before.replace("$title", escape(outcome.run.report.suite))
    yield f'{{"head": {_embedded(redact_json(_head(outcome)))}, "cases": ['
    cases = _Cases(outcome)
    for index, result in enumerate(outcome.run.report.results):
        yield f"{',' if index else ''}\n{_embedded(cases.of(result))}"
    yield "]}" + after.replace("$script", script)


def static_page(title: str, body: str) -> str:
    """One without a script, in the report's style. `body` is HTML."""
    style = _asset("report.css")
    policy = f"default-src 'none'; style-src {_allowed(style)}"
    return Template(_asset("static.html")).substitute(
        policy=policy, style=style, title=escape(title), body=body
    )
