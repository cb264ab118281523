from tests.helpers.project import numbered

CLEANROOM = {"python": "app:answer", "isolation": "cleanroom"}


def test_nothing_that_a_case_dirties_is_seen_by_the_next(project):
    app = """
        import os, tempfile
        from pathlib import Path
        ROOT, HOME_AT_IMPORT, seen = Path(os.environ["EVALGATE_ROOT"]), Path.home(), []
        with open(ROOT / "imports.log", "a") as log:
            log.write("imported\\n")
        def answer(text):
            places = [Path.cwd(), Path.home(), HOME_AT_IMPORT, Path(tempfile.gettempdir())]
            dirt = [seen, os.environ.get("DIRT"), *(os.listdir(at) or ROOT in at.parents for at in places)]
            clean = not any(dirt)
            seen.append(text)
            os.environ["DIRT"] = text
            for place in places:
                (place / "locked").mkdir(exist_ok=True, mode=0o500)
            return text if clean else str(dirt)
    """
    project.suite(numbered(6), app, target=CLEANROOM, concurrency=2).run().exits(0)
    assert len(project.lines("imports.log")) <= 2
    assert not project.leftovers()


def test_setup_comes_first_then_the_target_the_scorers_and_teardown(project):
    target = {
        "command": "cat database; echo changed > database",
        "isolation": "cleanroom",
        "setup": 'echo "$EVALGATE_CASE_ID" > database; sleep 600 > /dev/null 2>&1 &',
        "teardown": 'cat database >> "$EVALGATE_ROOT/teardown.log"; rm database',
    }
    scorers = [{"type": "exact_match"}, {"type": "command", "command": "grep changed database"}]
    project.suite(numbered(2), target=target, scorers=scorers).run().exits(0)
    assert (project.lines("teardown.log"), project.leftovers()) == (["changed"] * 2, [])


def test_a_failing_setup_is_a_case_error_and_a_failing_teardown_a_warning(project):
    run = project.suite(target=CLEANROOM | {"setup": 'echo "no $PWD/db" >&2; exit 4'}).run().exits(1)
    assert run.result["error"] == "Run failed: setup: exit code 4: no ./db"
    project.suite(target=CLEANROOM | {"teardown": "exit 5"}).run().exits(0, "teardown: exit code 5")
