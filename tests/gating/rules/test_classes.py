import csv
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from evalgate.core.gate_settings import GateSettings
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.rules.classes import _sides
from tests.helpers.reports import context_of, verdict_of

LABEL = {"label": ScorerInfo("label", classifies=True)}
FAULTS = {"?": "skipped", "!": "target"}


def labelled(expected, said, max_repeats=1, **rules):
    """A letter for each case's class, and a word with a letter for each of its trials."""

    def trial(right, given):
        said = Trial(scores={"label": float(given == right)}, details={"label": {"predicted": given}})
        return Trial(fault=FAULTS[given], error="no") if given in FAULTS else said

    results = [
        CaseResult(f"c{n}", "", right, (), "", LABEL, 0.7, [trial(right, each) for each in trials])
        for n, (right, trials) in enumerate(zip(expected, said.split(), strict=True))
    ]
    return Report("default", ReportSettings(0.7, 1, max_repeats, GateSettings(**rules)), LABEL, results)


def states(report, baseline=None):
    return {check.name: check.state for check in verdict_of(report, baseline).checks if check.rule.label}


def test_the_figures_of_each_class():
    report = labelled("aaabbc", "a a b ab x !")
    figures = {
        name: (each.precision, each.recall, each.f1, each.support) for name, each in report.by_class.items()
    }
    assert figures == {
        "a": approx((0.8, 2 / 3, 8 / 11, 3)),
        "b": approx((1 / 3, 0.25, 2 / 7, 2)),
        "c": (0, 0, 0, 1),
    }
    assert report.macro_f1 == approx((8 / 11 + 2 / 7) / 3)


@pytest.mark.parametrize(
    ("said", "state"),
    [
        ("a a b b", "passed"),
        ("a a a b", "failed"),
        ("a a ? b", "undecided"),
        ("a ? b b", "passed"),
        ("? a a ?", "failed"),
    ],
)
def test_an_outage_leaves_a_floor_undecided_only_where_it_matters(said, state):
    report = labelled("aabb", said, classes={"A": {"min_precision": 0.9}}, max_skipped=1)
    assert states(report) == {"classes.a.min_precision": state}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from("abx"), st.sampled_from("abx"), st.booleans()),
        min_size=1,
    )
)
def test_an_outage_never_turns_one_verdict_into_the_other(cases):
    expected, before, after, lost = zip(*cases, strict=True)
    rules = {"classes": {"*": {"max_regression": 0.2, "min_recall": 0.4}}, "min_macro_f1": 0.4}
    baseline = labelled(expected, " ".join(before))
    whole = states(labelled(expected, " ".join(after), **rules), baseline)
    said = " ".join("?" if is_lost else each for each, is_lost in zip(after, lost, strict=True))
    for name, state in states(labelled(expected, said, **rules), baseline).items():
        assert name not in whole or state in (whole[name], "undecided", "unchecked")


def test_resampling_gives_the_standard_error_of_a_recall_and_the_same_one_each_time():
    report = labelled("a" * 12, "abab " * 12)
    pairs = context_of(report, report).alignment.pairs
    errors = [_sides(pairs)[1].level(lambda scores: scores("a").recall).standard_error for _ in range(2)]
    assert errors[0] == errors[1] == approx(math.sqrt(1 / 3 / 4 / 12), rel=0.12)


def test_a_drop_in_f1_within_the_noise_only_warns():
    rules = {"classes": {"a": {"max_regression": 0.02}}}
    before = labelled("aaaabbbb", "aaab aaab aaba aaaa bbbb bbbb bbbb bbbb")
    slightly, clearly = (
        f"{said} bbbb bbbb bbbb bbbb" for said in ("aabb aaab aaba aaaa", "bbbb bbbb bbba aaaa")
    )
    assert [*states(labelled("aaaabbbb", slightly, 4, **rules), before).values()] == ["noise"]
    assert [*states(labelled("aaaabbbb", clearly, 4, **rules), before).values()] == ["failed"]


def test_the_baselines_errors_hide_no_drop():
    report = labelled("aaaab", "aa aa ab ab bb", classes={"a": {"max_regression": 0.05}})
    assert [*states(report, labelled("aaaab", "a! a! a! a! bb")).values()] == ["failed"]


def spam(project, said, **settings):
    cases = [{"id": f"m{n}", "input": n, "expected": "Spam" if n < 5 else "Ham"} for n in range(100)]
    outputs = [{"output": said(n)} for n in range(100)]
    return project.recorded(outputs, cases, **({"scorers": [{"type": "label"}]} | settings))


def test_a_drop_in_precision_that_the_mean_hides(project):
    gate = {"max_regression": 0.05, "classes": {"spam": {"min_precision": 0.9}}}
    spam(project, lambda n: " SPAM\n" if n < 5 else "ham", gate=gate).run(out="main").exits(0)
    run = spam(project, lambda n: "spam" if n < 9 else "ham", gate=gate).run("--baseline", "main")
    assert run.exits(1, "precision is 0.556", "m5, m6, m7, m8").rules == ["classes.Spam.min_precision"]
    assert "| `Ham` | `Spam` | 0 | 4 | `m5`, `m6`, `m7`, … |" in run.summary


def test_a_baseline_of_another_scorer_is_labelled_anew(project):
    def said(n):
        return f"Label: {'spam' if n < 9 else 'ham'}"

    spam(project, said, scorers=[{"type": "includes"}], gate={"min_pass_rate": 0}).run(out="main")
    gate = {"classes": {"*": {"max_regression": 0}}}
    spam(project, said, scorers=[{"type": "label", "extract": "Label: (.*)"}], gate=gate)
    assert "Confusions" not in project.run("--baseline", "main").exits(0).summary


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gate": {"classes": {"spma": {"min_f1": 1}}}}, "'spma' matches no label. Did you mean 'Spam'?"),
        ({"gate": {"classes": {"spam": {}}}}, "classes.spam sets no limit"),
        ({"gate": {"min_macro_f1": 1}, "scorers": [{"type": "includes"}]}, "Add the scorer `type: label`"),
        ({"scorers": [{"type": "label", "value": "spam"}]}, "does not go with `label`"),
    ],
)
def test_a_limit_that_could_never_be_checked_is_refused(project, settings, message):
    spam(project, str, **settings).run().exits(2, message)


def test_the_support_tickets(project, data):
    published = list(csv.DictReader((data / "tickets/computed-per-class.csv").read_text().splitlines()))
    gate = {"classes": {"*": {"max_regression": 0.1}}}
    project.suite(str(data / "tickets/cases.jsonl"), scorers=[{"type": "label"}], gate=gate)
    for system, macro_f1 in {"rag": 0.9433, "rag-cot": 0.9498, "simple": 0.6753}.items():
        against = ["--baseline", "rag"] if system == "simple" else []
        run = project.run(
            "--set", f"target.outputs={data}/tickets/outputs.{system}.jsonl", *against, out=system
        )
        assert run.report["macro_f1"] == approx(macro_f1, abs=5e-5)
        rows = {row["label"]: row for row in published if row["system"] == system}
        assert rows.keys() == run.report["by_class"].keys()
        for label, scores in run.report["by_class"].items():
            for name in ("precision", "recall", "f1"):
                assert scores[name] == approx(float(rows[label][name]), abs=5e-5)
    assert "**Confusions that grew**" in run.exits(1, "quality regressed").summary
