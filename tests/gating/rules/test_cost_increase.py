import json

import pytest

from tests.helpers.project import numbered

PRICES = {"openai": {"prices": {"own": {"input": 1000, "output": 0}}}}


def costing(project, tokens, **settings):
    """Each number is a case's tokens, at a dollar a thousand."""
    rows = [
        {"output": f"c{n}", "usage": {"model": "openai/own", "input_tokens": each, "output_tokens": 0}}
        if isinstance(each, int)
        else {"output": f"c{n}", "error": each}
        for n, each in enumerate(tokens)
    ]
    settings = {
        "gate": {"max_cost_increase": 0.2, "max_skipped": 0.5, "min_pass_rate": 0.1},
        "providers": PRICES,
    } | settings
    return project.recorded(rows, numbered(len(rows)), **settings)


@pytest.mark.parametrize(
    ("before", "after", "code", "phrase"),
    [
        ([100, 100], [100, 140], 0, "rose by 20.0%"),
        ([100, 100], [100, 150], 1, "from $0.20 to $0.25, by more than the limit of 20.0%. Cases: c1."),
        ([100, 100], [100, 100, 900], 0, "$0.20 → $0.20"),
        ([100, 900], [150], 1, "rose by 50.0%"),
        ([100, 100, "boom"], [100, 100, 100], 0, "$0.20 → $0.20"),
        ([100, 100], [150, "429 Too Many Requests"], 3, "depends on cases that have no cost"),
        ([100, 100], [150, None], 3, "depends on cases that have no cost"),
        ([100, 100], [None, None], 3, "no model call of the target was seen"),
        ([0, 0], [0, 10], 1, "the cost rose"),
    ],
)
def test_the_cost_of_the_shared_cases_is_compared(project, before, after, code, phrase):
    costing(project, before).run(out="main").exits(0)
    costing(project, after).run("--baseline", "main").exits(code, phrase)


def test_an_unknown_cost_is_no_pass_and_a_rise_can_be_accepted(project):
    costing(project, [100]).run(out="main")
    costing(project, [200]).run("--baseline", "main", "--accept").exits(0)
    costing(project, [100], providers={}).run("--baseline", "main").exits(3, "no price is known")
    (project.path / "main/run.json").unlink()
    costing(project, [100]).run("--baseline", "main").exits(3, "The baseline's cost is unknown")


@pytest.mark.parametrize("is_of_1_2", [False, True])
@pytest.mark.parametrize(
    ("target", "judge", "code"), [("dear", "judge", 1), ("own", "dearer", 0), ("own", "unpriced", 0)]
)
def test_only_the_target_counts(project, model, target, judge, code, is_of_1_2):
    def suite(target, judge):
        prices = {"own": 100, "dear": 270, "judge": 2000, "dearer": 5000}
        return project.suite(
            target={"model": f"openai/{target}"},
            scorers=[{"type": "correctness", "judge": f"openai/{judge}"}],
            providers={
                "openai": {"prices": {name: {"input": each, "output": 0} for name, each in prices.items()}}
            },
            gate={"max_cost_increase": 0.2},
        )

    stats = suite("own", "judge").run(out="main").exits(0).stats
    if is_of_1_2:
        del stats["case_costs_of"]
        project.write("main/run.json", json.dumps(stats | {"case_costs": {"c0": stats["cost_per_trial"]}}))
    suite(target, judge).run("--baseline", "main").exits(code, "rose by 170.0%" * code)
