"""What a release stored must open, whole, in every later one. Never edit a fixture; add one."""

import json
import shutil

import pytest

from evalgate.storage import report as report_format
from evalgate.storage.suite_list import read_suite_list
from evalgate.util.spool import Spool
from tests.helpers.model_server import KEY, ModelServer
from tests.helpers.project import REPOSITORY, Project

FORMAT_1 = REPOSITORY / "tests/fixtures/format-1"
AGENT = REPOSITORY / "tests/fixtures/format-1-agent"
RELEASE_1_1 = REPOSITORY / "tests/fixtures/release-1.1"
RELEASE_1_2 = REPOSITORY / "tests/fixtures/release-1.2"
RELEASE_1_3 = REPOSITORY / "tests/fixtures/release-1.3"


def holds(whole, part):
    """Whether all of `part` is in `whole`, which may have further fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return (
        len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part
    )


@pytest.mark.parametrize("sample", [FORMAT_1, AGENT, RELEASE_1_1, RELEASE_1_2, RELEASE_1_3])
def test_a_format_1_report_opens_whole(sample):
    stored = json.loads(next(sample.glob("stored/**/report.json")).read_text())
    assert holds(json.loads("".join(report_format.dump(report_format.load(stored, Spool())))), stored)


def test_an_upgrade_replays_the_targets_calls_and_passes_a_protected_suite(tmp_path):
    """Only a judge that is now shown tool calls is asked anew. The samples name the port."""
    with ModelServer(port=48123) as model:
        for sample in (FORMAT_1, AGENT, RELEASE_1_1):
            project = Project(tmp_path / sample.name)
            project.env["OPENAI_API_KEY"] = KEY
            shutil.copytree(sample, project.path, dirs_exist_ok=True)
            run = project.run("--baseline", "stored").exits(0)
            assert run.stats["replayed_calls"]
            assert all("The tools that it called" in call.prompt for call in model.take_calls())
            assert (run.verdict["regression"], run.verdict["changed"], run.verdict["weakened"]) == (0, [], [])


def test_unknown_fields_are_ignored_and_a_newer_format_is_refused(project):
    stored = json.loads((FORMAT_1 / "stored/report.json").read_text())
    for section in (stored, stored["gate"], stored["results"][0], stored["scorers"]["includes"]):
        section["from_the_future"] = 1
    project.write("later.json", json.dumps(stored))
    project.evalgate("gate", "later.json").exits(0)
    project.write("later.json", json.dumps(stored | {"format": 2}))
    project.evalgate("gate", "later.json").exits(2, "format 2", "Upgrade")


@pytest.mark.parametrize("sample", [AGENT, RELEASE_1_1])
def test_a_folder_from_before_the_manifest_is_replaced_whole(project, sample):
    shutil.copytree(sample / "stored", project.path / "out")
    project.write("out/cases/mine.txt", "mine")
    run = project.suite().run(out="out").exits(0)
    assert sorted(path.name[:2] for path in run.folder.glob("cases/*")) == ["mi"]
    assert not (run.folder / "recordings.jsonl").exists()


def test_a_format_1_history_goes_on(project):
    shutil.copytree(REPOSITORY / "tests/fixtures/history-1", project.path, dirs_exist_ok=True)
    assert project.run("--baseline", "stored").exits(0).verdict["drift"] == 0
    history = json.loads(project.evalgate("history", "--json").stdout)
    assert ([run["mean_score"] for run in history["runs"]], history["flaky"]) == ([1, 0.875, 1], ["flaky"])


def test_several_suites_of_1_2_replay_and_compare(project):
    shutil.copytree(RELEASE_1_2, project.path, dirs_exist_ok=True)
    project.run("*.yml", "--baseline", "stored").exits(0, "0 live, 4 replayed", "quality held")
    assert read_suite_list(RELEASE_1_2 / "stored") == {"invoices": "eval.yml"}


def test_a_red_run_of_1_3_opens_with_its_base_old_cases_and_history(project):
    shutil.copytree(RELEASE_1_3, project.path, dirs_exist_ok=True)
    stored = json.loads((RELEASE_1_3 / "stored/verdict.json").read_text())
    again = project.evalgate("gate", "stored", "--baseline", "main", out="again").exits(1, "run again")
    kept = ("reasons", "regressed", "old_cases", "drift")
    assert [again.verdict[key] for key in kept] == [stored[key] for key in kept]
    history = json.loads(project.evalgate("history", "stored", "--json").stdout)
    assert ([run["mean_score"] for run in history["runs"]], history["drift"]) == ([1, 0.5], 0.5)
    project.run("--baseline", "stored").exits(0, "0 live, 4 replayed")
