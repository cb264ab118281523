"""What a release stored must open, whole, in every later one. Never edit a fixture; add one."""

import json
import shutil

import pytest

from evalgate.formats import report as report_format
from evalgate.support.spool import Spool
from tests.helpers.project import REPOSITORY

FORMAT_1 = REPOSITORY / "tests/fixtures/format-1"
AGENT = REPOSITORY / "tests/fixtures/format-1-agent"
RELEASE_1_1 = REPOSITORY / "tests/fixtures/release-1.1"


def holds(whole, part):
    """Whether all of `part` is in `whole`, which may have further fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return (
        len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part
    )


@pytest.mark.parametrize("sample", [FORMAT_1, AGENT, RELEASE_1_1])
def test_a_format_1_report_opens_whole(sample):
    stored = json.loads((sample / "stored/report.json").read_text())
    assert holds(json.loads("".join(report_format.dump(report_format.load(stored, Spool())))), stored)


@pytest.mark.parametrize(("sample", "calls"), [(FORMAT_1, 16), (AGENT, 10), (RELEASE_1_1, 36)])
def test_format_1_recordings_replay_and_its_fingerprints_still_match(project, sample, calls):
    shutil.copytree(sample, project.path, dirs_exist_ok=True)
    run = project.run("--baseline", "stored", "--cache", "only").exits(0)
    assert (run.stats["replayed_calls"], run.report["skipped"]) == (calls, 0)
    assert (run.verdict["regression"], run.verdict["changed"], run.verdict["weakened"]) == (0, [], [])


def test_unknown_fields_are_ignored_and_a_newer_format_is_refused(project):
    stored = json.loads((FORMAT_1 / "stored/report.json").read_text())
    for section in (stored, stored["gate"], stored["results"][0], stored["scorers"]["includes"]):
        section["from_the_future"] = 1
    project.write("later.json", json.dumps(stored))
    project.evalgate("gate", "later.json").exits(0)
    project.write("later.json", json.dumps(stored | {"format": 2}))
    project.evalgate("gate", "later.json").exits(2, "format 2", "Upgrade")


def test_an_answer_that_1_1_read_from_the_metadata_needs_no_new_score(project):
    shutil.copytree(RELEASE_1_1, project.path, dirs_exist_ok=True)
    run = project.run("--baseline", "stored", "--cache", "only").exits(0)
    assert run.stats["rescored"] == {}
    assert "scored again" not in run.said


@pytest.mark.parametrize("sample", [AGENT, RELEASE_1_1])
def test_a_folder_from_before_the_manifest_is_replaced_whole(project, sample):
    shutil.copytree(sample / "stored", project.path / "out")
    project.write("out/cases/mine.txt", "mine")
    run = project.suite().run(out="out").exits(0)
    assert sorted(path.name[:2] for path in run.folder.glob("cases/*")) == ["c0", "mi"]
    assert not (run.folder / "recordings.jsonl").exists()
