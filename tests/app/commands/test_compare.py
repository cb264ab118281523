import json

import pytest
from pytest import approx

from evalgate.core.run import RunRecord
from evalgate.gating.variants import compare
from tests.helpers.model_server import error
from tests.helpers.project import numbered
from tests.helpers.reports import report_of

pytestmark = pytest.mark.long

MODEL = {"model": "openai/large", "prompt": "{{ input }}"}
PRICES = {name: {"input": price, "output": 0} for name, price in (("large", 90), ("small", 10), ("tiny", 1))}
VARY = "--vary", "target.model=openai/large,openai/small,openai/tiny"


def models(project, model, provider=(), **settings):
    model.answer = lambda call: (
        "<b>no" if call.body["model"] == "tiny" and call.prompt < "c3" else call.prompt
    )
    return project.suite(
        numbered(6), target=MODEL, providers={"openai": {"prices": PRICES, **dict(provider)}}, **settings
    )


def test_it_names_the_cheapest_that_holds_the_quality(project, model):
    run = models(project, model).evalgate("compare", *VARY)
    run.exits(0, "openai/tiny loses 3 cases: c0, c1, c2.", "of the first: openai/small")
    folder = project.path / "evalgate-out/compare"
    assert "| `openai/tiny` | 0.500 | −0.500 |" in (folder / "compare.md").read_text()
    assert "<pre>&lt;b&gt;no</pre>" in (folder / "compare.html").read_text()
    found = json.loads(project.evalgate("compare", folder / "1", folder / "3", "--json").exits(0).stdout)
    assert [(each["mean_score"], each["change"]) for each in found["variants"]] == [(1, 0), (0.5, -0.5)]
    assert found["cheapest"] == "evalgate-out/compare/1"


def test_the_variants_share_the_budget(project, model):
    run = models(project, model, budget=0.056, concurrency=1).evalgate("compare", *VARY)
    run.exits(3, "openai/small cannot be chosen", "of the first: openai/large")
    assert len(model.take_calls()) == 9


def test_and_what_a_provider_has_said_of_its_limits(project, model):
    models(project, model, concurrency=1)
    model.answer = lambda call: error(429, "Slow down.", {"retry-after": 3600})
    project.evalgate("compare", *VARY).exits(3)
    assert len(model.take_calls()) == 1


@pytest.mark.parametrize(("others", "z"), [(1, 1.960), (5, 2.576)])
def test_the_interval_widens_with_the_number_of_variants(others, z):
    coins = RunRecord(report_of([[1, 0, 1, 0]] * 6 + [[1] * 4] * 4))  # The SE of a change is 0.1.
    assert compare([("", coins)] * (1 + others)).every[1].interval == approx((-z / 10, z / 10), abs=1e-4)


def test_single_trials_and_outages_give_no_false_certainty():
    runs = [
        (name, RunRecord(report_of(scores, max_skipped=1)))
        for name, scores in {
            "first": [1, 1, 0, 0],
            "other": [0, 1, 1, 0],
            "gaps": ["skipped", 1, 0, 0],
        }.items()
    ]
    assert [variant.name for variant in compare(runs).within_limit] == ["first"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "two or more reports"),
        (["--vary", "judge=a/b,a/c"], "all variants share `judge`"),
        (["--vary", "retries=1"], "2 to 20"),
    ],
)
def test_bad_usage(project, arguments, message):
    project.suite().evalgate("compare", *arguments).exits(2, message)


def test_a_value_may_hold_commas_within_brackets(project):
    run = project.suite().evalgate("compare", "--json", "--vary", "target.command=[tr, c, d], cat").exits(3)
    assert [each["name"] for each in json.loads(run.stdout)["variants"]] == ["[tr, c, d]", "cat"]


def test_a_file_of_the_users_is_not_replaced(project):
    project.suite().write("docs/compare.md", "Ours.")
    project.evalgate("compare", "--vary", "retries=0,1", out="docs").exits(2, "is not evalgate's")
    for _ in range(2):
        project.evalgate("compare", "--vary", "retries=0,1", out="table").exits(0)
