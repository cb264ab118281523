import os
import shutil

import pytest

from evalgate.replay.recordings import Store
from tests.helpers.model_server import ModelServer, Says, error, in_turn
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

TARGET = {"model": "openai/m", "system": "Be brief."}
SCORERS = [{"type": "rubric", "judge": "openai/j", "criteria": [{"name": "q"}]}]


def live_calls(project, *arguments):
    return project.run(*arguments).stats["live_calls"]


def test_each_trial_keeps_its_own_reply(project, model):
    model.answer = in_turn("c0", "no", "c0", "no")
    project.suite(target=TARGET, repeats=4)
    first, second = project.run(out="a"), project.run(out="b")
    assert (first.report["pass_rate"], len(model.requests)) == (0.5, 4)
    assert first.text("report.json") == second.text("report.json")


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ("target.model=openai/other", 1),
        ("target.params.seed=1", 1),
        ("target.system=Be kind.", 1),
        ("scorers.0.criteria.0.description=New", 1),
        ("timeout=5", 0),
        ("scorers.0.weight=2", 0),
    ],
)
def test_only_a_changed_request_is_a_miss(project, model, change, calls):
    assert live_calls(project.suite(target=TARGET, scorers=SCORERS)) == 2
    project.env["OPENAI_API_KEY"] = "another-key-0123456789"
    assert live_calls(project, "--set", change) == calls


def test_another_endpoint_is_a_miss(project, model):
    project.suite(target=TARGET).run()
    with ModelServer() as other:
        project.env |= other.variables
        assert live_calls(project) == 1


def test_the_four_modes(project, model):
    project.suite(target=TARGET)
    assert live_calls(project, "--cache", "off") == 1
    assert project.run("--cache", "only").exits(3).statuses == ["skipped"]
    assert [live_calls(project, "--cache", mode) for mode in ("use", "use", "off", "only")] == [1, 0, 1, 0]
    model.answer = lambda call: "newer"
    assert live_calls(project, "--cache", "refresh") == 1
    assert project.run("--cache", "only").result["output"] == "newer"


def test_a_failure_is_not_recorded_and_a_damaged_entry_is_a_miss(project, model):
    model.answer = in_turn(error(400), "c0")
    project.suite(target=TARGET).run().exits(1)
    project.run().exits(0)
    [entry] = (project.path / ".evalgate/recordings").iterdir()
    entry.write_text(entry.read_text().replace("c0", "c1"))
    assert (project.run().exits(0).stats["live_calls"], live_calls(project)) == (1, 0)


def test_a_baselines_folder_replays_without_a_key_a_cache_or_an_sdk(project, model):
    project.suite(numbered(3), target=TARGET, scorers=SCORERS).run(out="base")
    shutil.rmtree(project.path / ".evalgate")
    project.env |= {"OPENAI_API_KEY": "", "PYTHONPROFILEIMPORTTIME": "1"}
    run = project.finish(project.start("run", "--baseline", "base")).exits(0)
    assert (run.stats["replayed_calls"], run.verdict["regression"]) == (6, 0)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "pydantic" in imported
    assert not {"openai", "anthropic", "aiohttp"} & imported


def test_runs_side_by_side_share_the_store(project, model):
    project.suite(numbered(30), target=TARGET)
    for process in [project.start("run", "--out", name) for name in "ab"]:
        project.finish(process).exits(0)
    assert live_calls(project) == 0


def test_the_store_drops_what_was_used_longest_ago(tmp_path):
    store = Store(tmp_path, limit=25)
    for age, key in enumerate("abc"):
        store.put(key, "x" * 10)
        os.utime(tmp_path / "recordings" / f"{key}.json", (age, age))
    store.get("a")
    store.trim()
    assert [key for key in "abc" if store.get(key)] == ["a", "c"]


@pytest.mark.parametrize(
    "reply", [Says(""), Says(None, finish="content_filter"), Says(None, finish="length")]
)
def test_a_reply_that_is_no_answer_is_recorded_too(project, model, reply):
    model.answer = in_turn(reply, "c0")
    project.suite(target=TARGET)
    assert [project.run().exits(1).stats["live_calls"] for _ in range(2)] == [1, 0]
    assert [project.run("--set", "retries=1").exits(0).stats["live_calls"] for _ in range(2)] == [1, 0]


def test_a_beta_header_is_part_of_the_request_and_another_header_is_not(project, model):
    def live_calls(**headers):
        project.suite(target={"model": "anthropic/m"}, providers={"anthropic": {"headers": headers}})
        return project.run().exits(0).stats["live_calls"]

    betas = [
        {},
        {"x-team": "a"},
        {"Anthropic-Beta": "one"},
        {"anthropic-beta": "one"},
        {"anthropic-beta": "two"},
    ]
    assert [live_calls(**headers) for headers in betas] == [1, 0, 1, 0, 1]
