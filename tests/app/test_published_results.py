"""Other people's outputs, whose scores are published."""

import csv
import json

import pytest

from tests.helpers.bbh import bbh_suite


@pytest.mark.slow
def test_big_bench_hard(project, data):
    runs = {name: bbh_suite(project, data, name).run(out=name) for name in ("direct", "cot")}
    assert [run.report["passed"] for run in runs.values()] == [3408, 4816]
    published = list(csv.DictReader((data / "bbh/published.csv").read_text().splitlines()))
    assert len(published) == 27
    for row in published:
        for name, run in runs.items():
            assert run.report["by_tag"][row["task"]]["pass_rate"] * 100 == pytest.approx(
                float(row[name]), abs=1e-3
            )
    project.evalgate("gate", "direct", "--baseline", "cot").exits(1)

    verdict = (
        project.run("--baseline", "direct", "--set", "gate.tags.*={max_regression: 0.02}").exits(1).verdict
    )
    assert [reason["rule"].split(".")[0] for reason in verdict["reasons"]] == ["tags"] * 3
    assert (len(verdict["regressed"]), len(verdict["improved"])) == (573, 1981)
    assert verdict["regression"] < 0


@pytest.mark.slow
def test_three_shards_of_big_bench_hard_merge_into_one_run(project, data):
    whole = bbh_suite(project, data, "cot").run(out="whole")
    for n in (1, 2, 3):
        project.run("--shard", f"{n}/3", out=f"shards/{n}")
    assert project.evalgate("gate", "shards").text("report.json") == whole.text("report.json")


def test_pass_hat_k_on_tau_bench(project, data):
    rows = [json.loads(line) for line in (data / "tau-airline/transcripts.jsonl").read_text().splitlines()]
    project.write(
        "outputs.jsonl", [{"id": r["id"], "trial": r["trial"], "output": r["reward"]} for r in rows]
    )
    project.suite(
        str(data / "tau-airline/cases.jsonl"),
        target={"outputs": "outputs.jsonl"},
        scorers=[{"type": "number", "value": 1}],
        repeats=4,
    )
    assert list(project.run().report["pass_hat_k"].values()) == pytest.approx(
        [0.420, 0.273, 0.220, 0.200], abs=5e-4
    )
