import json
import subprocess
import sys

import pytest

from evalgate.app.output_folder import MANY_CASES, OutputFolder
from evalgate.util.errors import EvalgateError
from tests.helpers.project import ECHO, numbered

pytestmark = pytest.mark.long


@pytest.mark.parametrize("total", [15, MANY_CASES + 1], ids=["one core", "second core"])
def test_every_case_has_its_file_or_the_run_says_why_not(project, model, total):
    run = project.suite(numbered(total), target={"model": "openai/m"}).run().exits(0)
    assert len([*run.folder.glob("cases/*.transcript.json")]) == total
    assert run.text("outputs.txt") == "".join(f"=== case c{n} ===\nc{n}\n" for n in range(total))
    project.write("other/cases", "a file in the way")
    project.run(out="other").exits(2, "cannot be written")
    assert [path.name for path in (project.path / "other").iterdir()] == ["cases"]


@pytest.mark.parametrize(
    ("name", "mine"),
    [("report.json", '{"format": "A4"}'), ("summary.md", "### Notes: mine"), ("junit.xml", "<testsuites/>")],
)
@pytest.mark.parametrize("config", ["eval.yml", "missing.yml"])
def test_a_users_file_with_the_name_of_ours_is_left_alone(project, name, mine, config):
    project.suite().write(name, mine)
    before = sorted(project.path.iterdir())
    project.run(config, out=".").exits(2, f"{name} is not evalgate's")
    assert (sorted(project.path.iterdir()), project.lines(name)) == (before, [mine])


def test_a_run_may_replace_any_earlier_one(project, model):
    project.suite(numbered(2), target={"model": "openai/m"})
    for arguments, code in (
        ((), 0),
        (("--shard", "1/2"), 0),
        (("--set", "scorers.0.negate=true"), 1),
        ((), 0),
    ):
        project.run(*arguments, out=".").exits(code)


@pytest.mark.parametrize("baseline", ["evalgate-out/default", "evalgate-out/default/report.json"])
def test_a_run_that_did_not_pass_is_not_the_baseline_of_its_rerun(project, baseline):
    def run(outputs, *arguments):
        return project.recorded(outputs, gate={"max_regression": 0.05}).run(
            "--baseline", baseline, *arguments
        )

    project.recorded([True] * 3).run()
    assert [run([False, True, True]).exits(1).report["passed"] for _ in range(2)] == [2, 2]
    run([False, True, True], "--id", "c1").exits(0)
    run([False, True, True]).exits(1)
    run([False, True, True], "--accept").exits(0)
    assert run([False, False, True]).exits(1).verdict["regressed"] == ["c1"]


def test_nor_is_one_that_failed_against_another_folder(project):
    project.recorded([True, True]).run(out="good")
    project.recorded([True, False], gate={"max_regression": 0}).run("--baseline", "good").exits(1)
    for _ in range(2):
        project.run("--baseline", "evalgate-out/default").exits(2, "its own rerun")


@pytest.mark.parametrize(("folder", "total"), [(".evalgate-partial", 1), ("default/report", 2)])
def test_a_signal_while_writing_leaves_one_whole_run(project, folder, total):
    signals_itself = f"""
        import os, signal, sys
        def hook(event, what):
            if event == "os.rename" and str(what[1]).endswith("report.html") and "{folder}" in str(what[1]):
                os.kill(os.getpid(), signal.SIGTERM)
        sys.addaudithook(hook)
    """
    before = {path.name for path in project.suite().run().folder.iterdir()}
    project.env["PYTHONPATH"] = str(project.write("site/sitecustomize.py", signals_itself).parent)
    run = project.finish(project.suite(numbered(2)).start("run")).exits(143)
    assert ({path.name for path in run.folder.iterdir()}, run.report["total"]) == (before, total)


def test_the_baseline_that_was_set_aside_can_be_named(project):
    project.recorded([True, True], gate={"max_regression": 0}).run().exits(0)
    project.recorded([True, False], gate={"max_regression": 0}).run(
        "--baseline", "evalgate-out/default"
    ).exits(1)
    project.run("--baseline", "evalgate-out/default/.evalgate-baseline").exits(1, "quality regressed")


def test_a_summary_that_only_begins_like_ours_is_left_alone(project):
    project.write("out/summary.md", "### ✅ Release checklist: done\n\nShip it.\n")
    project.suite().run(out="out").exits(2, "is not evalgate's")


def test_a_users_file_that_has_taken_the_place_of_ours_is_left_alone(project):
    project.suite().run(out=".").exits(0)
    project.write("summary.md", "### ✅ default: passed\n\nMy own notes.\n")
    project.run(out=".").exits(2, "summary.md is not evalgate's")
    assert project.lines("summary.md")[-1] == "My own notes."


def test_a_users_file_with_a_name_like_a_cases_is_kept(project, model):
    project.suite(target={"model": "openai/m"}).run(out="out").exits(0)
    project.write("out/cases/mine-0123456789.transcript.json", "mine")
    assert len([*project.run(out="out").exits(0).folder.glob("cases/*")]) == 2


def test_a_manifest_reaches_nothing_outside_its_folder(project):
    project.suite().run(out="out").exits(0)
    project.edit("out/.evalgate-manifest.json", '"cases": [', '"cases": ["../../app.py", ')
    project.run(out="out").exits(0)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "mistake", [("--id", "c9"), ("--tag", "x"), ("--set", "treshold=1"), ("--set", "target.python=no:such")]
)
def test_a_refused_run_leaves_the_folder_as_it_was(project, mistake):
    before = contents(project.suite().run().folder)
    assert contents(project.run(*mistake).exits(2).folder) == before


def test_a_run_never_deletes_its_input(project, model):
    run = project.suite(numbered(2), target={"model": "openai/m"}).run(out="old")
    recordings = run.text("recordings.jsonl")
    assert (
        project.run("--replay", "old", "--id", "c0", out="old").exits(0, "0 live").text("recordings.jsonl")
        == recordings
    )
    results = project.write("evalgate-out/default/junit.xml", '<testsuite><testcase name="a"/></testsuite>')
    project.write("eval.yml", "target: {results: evalgate-out/default/junit.xml}")
    project.run().exits(2, "would be replaced")
    results.rename(results.with_name("mine.xml"))
    for _ in range(2):
        project.run("--set", "target.results=evalgate-out/default/mine.xml").exits(0)


def test_two_runs_in_one_folder_take_turns(project):
    project.suite(numbered(20), "import time\n" + ECHO.replace("return", "return time.sleep(0.05) or"))
    runs = [project.finish(process) for process in [project.start("run") for _ in range(2)]]
    assert [(run.code, run.report["passed"]) for run in runs] == [(0, 20)] * 2


def test_a_run_from_elsewhere_keeps_the_folders_mode_and_the_users_files(project, model):
    source = project.suite(target={"model": "openai/m"}).run(out="source").folder
    mine = project.write(f"mine/cases/{next(source.glob('cases/*')).name}", "mine")
    (folder := project.path / "mine").chmod(0o700)
    with pytest.raises(EvalgateError, match="is not evalgate's"):
        OutputFolder(folder).fill_from(source)
    mine = mine.rename(mine.with_name("notes.txt"))
    OutputFolder(folder).fill_from(source)
    assert (folder.stat().st_mode & 0o777, mine.read_text(), (folder / "report.json").exists()) == (
        0o700,
        "mine",
        True,
    )


KILLED_AT = """
import os, pathlib, sys
from evalgate.cli import main
left = int(sys.argv.pop())
def counting(step):
    def counted(path, *others, **options):
        global left
        if path.parent.name == ".evalgate-partial" and path.suffix != ".partial" and (left := left - 1) < 0:
            os.kill(os.getpid(), 9)
        return step(path, *others, **options)
    return counted
pathlib.Path.replace = counting(pathlib.Path.replace)
main()
"""


@pytest.mark.long
@pytest.mark.parametrize("moves", [0, 2, 7])
def test_a_kill_during_the_swap_leaves_one_whole_run(project, moves):
    project.recorded([True, True]).run(out="out")
    project.recorded([True, True, True])
    command = [sys.executable, "-c", KILLED_AT, "run", "--baseline", "out", "--out", "out", str(moves)]
    assert subprocess.run(command, cwd=project.path, env=project.env, capture_output=True).returncode == -9
    assert len(json.loads(project.evalgate("history", "out", "--json").exits(0).stdout)["runs"]) == 2
    assert "history.json" not in project.run("--baseline", "out", out="out").exits(0).said
