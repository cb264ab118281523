from pathlib import Path

import pytest

from tests.helpers.project import numbered, wait_until

pytestmark = pytest.mark.long

LIMIT = {"gate": {"max_regression": 0.05}}
WORSE = "def answer(text):\n    return 'no'\n"


def test_a_laptop_compares_with_a_commit(project):
    commit = project.suite(numbered(3), **LIMIT).commit()
    project.write("app.py", WORSE)
    run = project.run("--base", "main").exits(1, f"against main at {commit[:7]}")
    assert run.verdict["regression"] == 1
    assert (project.git("status", "--short"), project.git("worktree", "list").count("\n")) == ("M app.py", 0)
    assert not project.leftovers()
    project.run("--base", "nowhere").exits(2, "not in this repository")


def test_the_change_that_adds_the_suite_is_compared_with_the_old_code(project):
    project.write("app.py", "def answer(text):\n    return text\n")
    project.commit()
    assert project.suite(app=WORSE, **LIMIT).run("--base", "HEAD").exits(1).verdict["regressed"] == ["c0"]


def test_a_committed_report_serves_as_the_baseline(project):
    project.write("good.json", project.suite(**LIMIT).run().text("report.json"))
    assert project.suite(app=WORSE, baseline="good.json", **LIMIT).run().exits(1).rules == ["max_regression"]


def test_the_base_imports_its_own_code(project):
    project.write("src/shop.py", "def answer(text):\n    return text\n")
    project.suite(app="from shop import answer", **LIMIT).commit()
    project.env["PYTHONPATH"] = str(project.path / "src")
    project.write("src/shop.py", WORSE)
    project.run("--base", "HEAD").exits(1)


def test_a_base_that_cannot_run_is_no_baseline(project):
    app = "def answer(text):\n    return text if text == 'c0' else open('index').read()"
    project.write(".gitignore", "index")
    project.suite(numbered(20), app, **LIMIT).commit()
    project.write("index", "wrong")
    project.run("--base", "HEAD").exits(3, "reads `index`", "shared: [index]")
    (project.path / "index").unlink()
    project.run("--base", "HEAD").exits(3, "95.0% of its trials were errors", "FileNotFoundError")


def test_the_bases_calls_are_counted_and_recorded(project, model):
    project.suite(target={"model": "openai/m"}, **LIMIT).commit()
    run = project.suite(target={"model": "openai/m", "system": "New."}, **LIMIT).run("--base", "HEAD")
    assert run.stats["live_calls"] == len(run.text("recordings.jsonl").splitlines()) == 1 + 8


def test_the_next_run_removes_the_worktree_of_one_that_was_killed(project):
    app = """
        import os, time
        def answer(text):
            if "evalgate-base-" in os.getcwd():
                open(os.environ["HOME"] + "/started", "w")
                time.sleep(60)
            return text
    """
    project.suite(app=app, **LIMIT).commit()
    process = project.start("run", "--base", "HEAD", "--out", "other")
    wait_until(Path(project.env["HOME"], "started").exists)
    project.run().exits(0)
    assert "evalgate-base-" in project.git("worktree", "list")
    process.kill()
    project.finish(process)
    project.run().exits(0)
    assert ("evalgate-base-" in project.git("worktree", "list"), project.leftovers()) == (False, [])
