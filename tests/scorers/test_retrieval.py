import csv
import math

import pytest

from tests.helpers.scoring import result_of

GATE = {"max_regression": 0.02}


@pytest.mark.parametrize(
    ("options", "ranking", "score"),
    [
        ({"metric": "recall"}, "xab", 2 / 3),
        ({"metric": "recall", "k": 2}, "xab", 1 / 3),
        ({"metric": "recall", "k": 2}, "aab", 2 / 3),
        ({"metric": "precision"}, "xa", 1 / 2),
        ({"metric": "precision", "k": 5}, "xa", 1 / 5),
        ({"metric": "mrr"}, "xxyb", 1 / 3),
        ({"metric": "mrr"}, "z", 0),
        ({"metric": "ndcg", "k": 2}, "ba", (1 + 3 / math.log2(3)) / (3 + 1 / math.log2(3))),
        *(({"metric": metric}, "", 0) for metric in ("recall", "precision", "mrr", "ndcg")),
    ],
)
def test_the_measures(options, ranking, score):
    output = {"output": "x", "context": [{"id": name} for name in ranking]}
    result = result_of(
        {"type": "retrieval", **options}, output, expected_ids={"a": 3, "b": 1, "c": 1, "z": 0}
    )
    assert (result.score, result.error) == (pytest.approx(score), None)


def test_no_context_is_an_error_and_no_expected_ids_a_load_error(project):
    assert "no context" in result_of({"type": "retrieval"}, "x", expected_ids=["a"]).error
    project.suite([{"input": "q", "expected_ids": []}], scorers=[{"type": "retrieval"}]).run().exits(
        2, "expected_ids"
    )


def test_a_baseline_is_scored_again_from_its_stored_context(project):
    cases = [{"id": "a", "input": "q", "expected_ids": ["a.md"]}]
    found = {"output": "x", "context": ["a.md", "b.md"]}
    project.recorded([found], cases, scorers=[{"type": "retrieval"}]).run(out="base").exits(0)
    lower = found | {"context": ["b.md", "a.md"]}
    project.recorded([lower], cases, scorers=[{"type": "retrieval", "metric": "mrr"}], gate=GATE)
    run = project.run("--baseline", "base").exits(1, "quality regressed")
    assert "Retrieved, in another order" in run.summary


def test_faithfulness_and_context_recall_see_what_was_retrieved(project, model):
    cases = [{"id": "a", "input": "q", "expected": "Lima", "context": "stale"}]
    row = {"output": "It is Lima", "context": [{"id": "peru", "text": "Lima is the capital"}]}
    scorers = [{"type": "faithfulness"}, {"type": "context_recall"}]
    assert (
        "refus" not in project.recorded([row], cases, scorers=scorers, judge="openai/j").run().exits(0).said
    )
    calls = model.take_calls()
    assert sorted(call.graded for call in calls) == ["It is Lima", "[1] Lima is the capital"]
    assert all("Lima is the capital" in call.prompt and "stale" not in call.prompt for call in calls)
    project.recorded([row], cases, scorers=scorers[:1], judge="openai/j").run().exits(0, "refus")


def test_an_empty_context_recalls_nothing_and_asks_no_judge(project, model):
    project.recorded([{"output": "x", "context": []}], scorers=[{"type": "context_recall"}], judge="openai/j")
    assert (project.run().statuses, model.take_calls()) == (["failed"], [])


def published(folder, **wanted):
    with (folder / "published.csv").open() as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def run_rankings(project, cases, outputs, scorers, *arguments, out=None):
    target = {"outputs": str(outputs), "fields": {"context": "@"}}
    return project.suite(str(cases), target=target, scorers=scorers, gate=GATE).run(*arguments, out=out)


@pytest.mark.parametrize("qrels", ["binary", "graded"])
def test_trec_evals_figures(project, data, qrels):
    metrics = {"P": "precision", "recall": "recall", "ndcg_cut": "ndcg", "recip": "mrr"}
    rows = [
        row for row in published(data / "trec", qrels=qrels) if row["metric"].rpartition("_")[0] in metrics
    ]
    scorers = [
        {
            "type": "retrieval",
            "name": f"{name}_{k}",
            "metric": metrics[name],
            **({"k": int(k)} if k.isdigit() else {}),
        }
        for name, _, k in sorted({row["metric"].rpartition("_") for row in rows})
    ]
    run = run_rankings(project, data / f"trec/cases.{qrels}.jsonl", data / "trec/outputs.jsonl", scorers)
    scores = {result["id"]: result["scores"] for result in run.results}
    scores["all"] = {
        each["name"]: sum(s[each["name"]] for s in scores.values()) / len(scores) for each in scorers
    }
    assert len(rows) > 30
    assert [f"{scores[row['id']][row['metric']]:.4f}" for row in rows] == [row["value"] for row in rows]


def test_three_retrievers_case_by_case_and_the_step_back_is_blocked(project, data):
    folder, metrics = (
        data / "rag-docs",
        {"precision": "precision", "recall": "recall", "mrr": "reciprocal_rank"},
    )
    scorers = [{"type": "retrieval", "metric": metric} for metric in metrics]
    for system, baseline in (("level_two", ()), ("level_three", ()), ("base", ("--baseline", "level_three"))):
        run = run_rankings(
            project,
            folder / "cases.jsonl",
            folder / f"outputs.{system}.jsonl",
            scorers,
            *baseline,
            out=system,
        )
        scores = {
            result["id"]: [result["scores"].get(metric, 0) for metric in metrics] for result in run.results
        }
        rows = published(folder, system=system)
        assert len(rows) == 100
        for row in rows:
            assert scores[row["id"]] == pytest.approx(
                [float(row[column] or 0) for column in metrics.values()]
            )
    assert "max_regression" in run.exits(1).rules
    assert "https://docs.claude.com/" in run.summary.partition("No longer retrieved")[2][:100]
