"""`type: json`, and scorers that give several scores."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.case import Case
from evalgate.core.trace import NO_TRACE
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.json_answer import JsonAnswer
from evalgate.util.values import as_text

INVOICE = {"number": "A-1", "total": 12.5, "due": "2026-04-03", "note": None}


def scored(expected, output, **options):
    scorer = JsonAnswer.model_validate({"type": "json", **options})
    return scorer.check(ScoreContext(Case(expected=expected), output, as_text(output), NO_TRACE, Path()))


@pytest.mark.parametrize(
    ("expected", "output", "options", "score"),
    [
        (INVOICE, f"Here [1]:\n```json\n{json.dumps(INVOICE | {'number': ' a‑1'})}\n```", {}, 1),
        (INVOICE, INVOICE | {"total": 1250}, {}, 3 / 4),
        (INVOICE, INVOICE | {"made_up": 1}, {}, 4 / 5),
        (INVOICE, INVOICE | {"made_up": 1}, {"fields": {"made_up": {"ignore": True}}}, 1),
        (INVOICE, {key: value for key, value in INVOICE.items() if value}, {}, 3 / 4),
        (INVOICE, "Sorry.", {}, 0),
        ({"a": 1}, {"a": True}, {}, 0),
        ({"a": 1}, {"a": 1.0}, {}, 1),
        ({"a": 1.1}, {"a": 1.11}, {"fields": {"a": {"tolerance": 0.01}}}, 1),
        ({"a": 1.1}, {"a": 1.12}, {"fields": {"a": {"tolerance": 0.01}}}, 0),
        ({"a": 1200}, {"a": "$1,200.00"}, {"fields": {"a": {"as": "number"}}}, 1),
        ({"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1, "c": 0}, "d": 3}, {}, 3 / 4),
        (["a", "b", "c"], ["C", "a"], {}, 4 / 5),
        (["a"], ["a", "a"], {}, 2 / 3),
        (["a", "b"], ["a", "c", "b"], {"ordered": True}, 1 / 3),
        ([], [], {}, 1),
        (["a"], 'Of ["a", "b"] I pick ["a"] [1].', {}, 1),
        ({"a": [50, -5]}, {"a": ["50.00 EUR", "(5.00)"]}, {"fields": {"a": {"as": "number"}}}, 1),
        ({"a": "X"}, {"a": "x"}, {"fields": {"a": {"case_sensitive": True}}}, 0),
        ([{"n": 1}, {"n": 2}], [{"n": 2.9}, {"n": 1.9}], {"fields": {"n": {"tolerance": 1}}}, 1),
        ([{"id": 1, "n": 5}], [{"id": 1, "n": 6}], {}, 0),
        (
            [{"id": 1, "a": "x", "b": 1, "c": 1}, {"id": 1, "a": "y", "b": 2, "c": 2}],
            [{"id": 1, "a": "z", "b": 1, "c": 1}, {"id": 1, "a": "w", "b": 2, "c": 2}],
            {"key": "id"},
            3 / 4,
        ),
        (
            [{"x": 1, "y": 1}, {"x": 2, "y": 0}],
            [{"x": 1, "y": 1}, {"x": 2, "y": 2}],
            {"fields": {"x": {"tolerance": 1}, "y": {"tolerance": 1}}},
            1,
        ),
        ([], "I cannot do this.\n- [ ] Ask a person", {}, 0),
        ([], "It returns a string[], which I cannot make.", {}, 0),
        ([], "There are none: []", {}, 1),
        ({"a": 1}, '{"a": 1}\n{"a": 2}', {}, 2 / 3),
        ({"a": 1}, 'So {"a": 1}, or in short {"a": 1}. See {"source": 2}.', {}, 1),
        ({"a": 1}, 'As in {"a": 0}:\n```json\n{"a": 1}\n```', {}, 1),
        (["a"], '["b"]\n["a"]', {}, 2 / 3),
        ([{"id": 1, "n": 5}], [{"id": 1, "n": 6}, {"id": 2, "n": 5}], {"key": "id"}, 1 / 3),
    ],
)
def test_scores(expected, output, options, score):
    assert scored(expected, output, **options).value == pytest.approx(score)


@pytest.mark.parametrize(
    ("expected", "output", "order", "is_same"),
    [
        ("2026-04-03", "3 April 2026", None, True),
        ("2026-04-03", "2026/04/03", "dmy", True),
        ("2026-04-13", "13/04/2026", None, True),
        ("2026-04-03", "03/04/2026", None, False),
        ("2026-03-04", "03/04/2026", None, False),
        ("03/04/2026", "03/04/2026", None, True),
        ("2026-04-03", "03/04/2026", "dmy", True),
        ("2026-04-03", "03/04/2026", "mdy", False),
        ("2026-04-13", "04/13/2026", "dmy", False),
        ("2026-04-01", "April 2026", None, False),
    ],
)
def test_dates(expected, output, order, is_same):
    fields = {"due": {"as": "date"} | ({"order": order} if order else {})}
    assert scored({"due": expected}, {"due": output}, fields=fields).value == is_same


def test_the_reason_names_what_is_missing_and_extra():
    assert (
        scored({"tags": ["a", "b"]}, {"tags": ["b", "c"]}).reason
        == 'in tags, missing: ["a"] and extra: ["c"]'
    )


@pytest.mark.parametrize(
    ("expected", "output"), [([{"n": 1}], []), ([], [{"n": 1}]), ([{"n": 1}], [{"n": 2}])]
)
def test_a_required_field_that_is_lost_invented_or_wrong(expected, output):
    assert scored({"a": expected}, {"a": output}, fields={"a.n": {"required": True}}).parts["a.n"] == 0


VALUES = st.recursive(
    st.integers(0, 3) | st.sampled_from(["x", "y", None]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abk"), inner),
    max_leaves=12,
)


def shuffled(value, chance):
    if isinstance(value, dict):
        return {key: shuffled(value[key], chance) for key in chance.sample([*value], len(value))}
    return (
        [shuffled(each, chance) for each in chance.sample(value, len(value))]
        if isinstance(value, list)
        else value
    )


@given(st.lists(VALUES, max_size=5), st.lists(VALUES, max_size=5), st.randoms(use_true_random=False))
def test_the_order_of_keys_and_lists_changes_nothing(expected, output, chance):
    options = {"key": "k", "fields": {"a": {"tolerance": 1}}}
    assert scored(expected, shuffled(expected, chance), **options).value == 1
    again = scored(shuffled(expected, chance), shuffled(output, chance), **options)
    assert again.value == pytest.approx(scored(expected, output, **options).value)


def test_the_published_f1_of_text2kgbench(data):
    cases, outputs = (
        [*map(json.loads, (data / f"triples/{name}.jsonl").read_text().splitlines())]
        for name in ("cases", "outputs")
    )
    said = {row["id"]: row["output"] for row in outputs}
    ours = [f"{case['id']},{scored(case['expected'], said[case['id']]).value:.2f}" for case in cases]
    assert len(ours) == 840
    assert ours == (data / "triples/published.csv").read_text().splitlines()[1:]


def invoices(project, wrong, scorer=None, **settings):
    """Of ten fields each, so that one of them hardly moves the mean."""
    right = {"total": 12} | dict.fromkeys("abcdefghi", "x")
    cases = [{"id": n, "input": n, "expected": right} for n in range(20)]
    outputs = [{"output": right | {"total": 1200 if n < wrong else 12}} for n in range(20)]
    return project.recorded(outputs, cases, scorers=[scorer or {"type": "json"}], **settings)


def test_max_regression_holds_for_each_field(project):
    gate = {"max_regression": 0.05}
    invoices(project, 0, gate=gate).run(out="base").exits(0)
    invoices(project, 1, gate=gate).run("--baseline", "base").exits(0)
    run = invoices(project, 4, gate=gate).run("--baseline", "base").exits(1)
    assert (run.rules, run.report["by_scorer"]["json.total"]) == (["scorers.json.total.max_regression"], 0.8)
    assert "| `json.total` | 1.000 | 0.800 | −0.200 |" in run.summary
    assert "| `total` | `12` | *right* | `1200` |" in run.summary
    edited = {"type": "json", "fields": {"a": {"ignore": True}}}
    assert invoices(project, 4, edited, gate=gate).run("--baseline", "base").exits(1).rules == run.rules


def test_a_required_field_fails_its_case_and_rules_name_fields(project):
    required = {"type": "json", "fields": {"total": {"required": True}}}
    assert invoices(project, 3, required, repeats=2).run().exits(1).report["passed"] == 17
    invoices(project, 3, gate={"scorers": {"json.total": {"min_mean_score": 0.9}}}).run().exits(
        1, "json.total"
    )
    invoices(project, 0, gate={"scorers": {"json.totl": {"min_mean_score": 0.9}}}).run().exits(2, "json.totl")
    invoices(project, 0, {"type": "json", "fields": {"totl": {"required": True}}}).run().exits(2, "'total'")
    invoices(project, 0, {"type": "label"}).run().exits(2, "`type: json`")


def test_a_python_scorer_gives_several_scores(project):
    def suite(tone, **gate):
        project.write("checks.py", "def style(output):\n    return {'scores': output}")
        scorers = [{"type": "python", "function": "checks:style", "name": "style"}]
        outputs = [{"output": dict.fromkeys("abcd", 1) | tone}]
        return project.recorded(outputs, scorers=scorers, gate={"max_regression": 0.2} | gate)

    assert suite({"tone": 0.5}).run(out="base").exits(0).result["scores"]["style"] == 0.9
    suite({"tone": 0.5, "new": None}).run("--baseline", "base").exits(0)
    warns = {"style": {"warn": True}}
    suite({"tone": 0.5}, scorers=warns).run(out="warns").exits(0)
    suite({"tone": 0}, scorers=warns).run("--baseline", "warns").exits(0, "style.tone")
    suite({"tone": 2}).run().exits(2, "out_of")
    for tone in ({"tone": 0}, {}):
        assert suite(tone).run("--baseline", "base").exits(1).rules == ["scorers.style.tone.max_regression"]
    suite({"tone": 1}, scorers={"style.tome": {"min_mean_score": 0.5}}).run().exits(
        3, "no case has that score"
    )
