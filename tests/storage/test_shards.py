import shutil

import pytest

from tests.helpers.project import numbered

pytestmark = pytest.mark.long


def run_shards(project, count, *arguments):
    return [
        project.run("--shard", f"{n}/{count}", *arguments, out=f"shards/{n}").exits(0)
        for n in range(1, count + 1)
    ]


def test_merged_shards_are_the_report_of_one_run(project, model):
    model.answer = lambda call: "no" if call.prompt.endswith("3") else call.prompt
    whole = project.suite(numbered(20), target={"model": "openai/m"}, max_repeats=2).run(out="whole").exits(1)
    shards = run_shards(project, 3)
    assert [(shard.report["total"], shard.report["complete"]) for shard in shards] == [
        (7, False),
        (7, False),
        (6, False),
    ]
    merged = project.evalgate("gate", "shards/3", "shards/1/report.json", "shards/2", out="merged").exits(1)
    for name in ("report.json", "verdict.json", "recordings.jsonl", "junit.xml", "outputs.txt"):
        assert merged.text(name) == whole.text(name)
    assert len(list(merged.folder.glob("cases/*"))) == 20


def test_the_split_does_not_depend_on_the_order_of_the_file(project):
    def first_shard(cases):
        return {result["id"] for result in project.suite(cases).run("--shard", "1/2").results}

    assert first_shard(numbered(10)) == first_shard(numbered(10)[::-1])


def test_missing_doubled_and_mismatched_shards_are_refused(project):
    run_shards(project.suite(numbered(2)), 3)
    project.evalgate("gate", "shards").exits(0)
    assert (
        project.evalgate("gate", "shards/1", "shards/3").exits(3, "Shard 2 of 3").verdict["verdict"]
        == "inconclusive"
    )
    project.evalgate("gate", "shards", "shards/2").exits(2, "given twice")
    project.run("--shard", "2/3", "--set", "threshold=0.5", out="shards/2")
    project.evalgate("gate", "shards").exits(2, "not of one run")
    project.run("--baseline", "shards/1").exits(2, "single shard")
    project.run("--shard", "0/3").exits(2, "I/N")


def test_each_shard_scores_its_part_of_the_baseline_again(project):
    project.recorded([True, False] * 3, gate={"max_regression": 0}).run(out="base")
    run_shards(project, 2, "--baseline", "base", "--set", "scorers.0.negate=true")
    verdict = project.evalgate("gate", "shards", "--baseline", "base").exits(0, "scored again").verdict
    assert (verdict["regression"], verdict["regressed"]) == (0, [])


def test_a_figure_that_one_shard_lacks_is_missing(project):
    run_shards(project.suite(numbered(4), gate={"max_latency_p95": 60}), 2)
    project.evalgate("gate", "shards").exits(0)
    shutil.move(project.path / "shards/1/run.json", project.path)
    project.evalgate("gate", "shards").exits(3, "max_latency_p95")


def test_shards_split_the_budget(project, model):
    prices = {"openai": {"prices": {"m": {"input": 1000, "output": 0}}}}
    run_shards(
        project.suite(
            numbered(40), target={"model": "openai/m"}, providers=prices, budget=0.9, concurrency=1
        ),
        2,
    )
    assert len(model.requests) == 10
    project.evalgate("gate", "shards").exits(3, "budget")


def test_the_figures_of_shards_add_up_and_their_commits_must_agree(project, model):
    project.suite(numbered(3), target={"model": "openai/gpt-4o"}).commit()
    parts = [shard.stats for shard in run_shards(project, 2)]
    whole = project.evalgate("gate", "shards").exits(0).stats
    assert (whole["live_calls"], whole["usage"]["target"]["output_tokens"], len(whole["latencies"])) == (
        3,
        30,
        3,
    )
    assert whole["spend"] == pytest.approx(sum(part["spend"] for part in parts))
    project.evalgate("gate", "shards/2").exits(3, "Shard 1 of 2")
    project.commit()
    project.run("--shard", "2/2", out="shards/2")
    project.evalgate("gate", "shards").exits(2, "different commits")
    project.run("--shard", "2/3", out="shards/2")
    project.evalgate("gate", "shards").exits(2, "not of one run")


def test_gate_takes_the_threshold_from_its_config(project):
    scorers = [{"type": "exact_match"}, {"type": "regex", "pattern": "."}]
    project.recorded([False], scorers=scorers, threshold=0.5).run(out="half").exits(0)
    project.edit("eval.yml", "threshold: 0.5", "threshold: 0.6")
    project.evalgate("gate", "half", out="own").exits(0)
    stricter = project.evalgate("gate", "half", "--config", "eval.yml", out="given").exits(1)
    assert (stricter.report["threshold"], stricter.statuses) == (0.6, ["failed"])
