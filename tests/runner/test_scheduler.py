import signal

import pytest

from tests.helpers.model_server import error
from tests.helpers.project import numbered, wait_until

pytestmark = pytest.mark.long

LOGGING = """
    import os, time
    def note(line):
        with open(os.path.join(os.environ["EVALGATE_ROOT"], "calls.log"), "a") as log:
            log.write(line + "\\n")
"""
TAKES_TIME = (
    LOGGING
    + """
    def answer(text):
        note("+" + text)
        time.sleep(0.5 if text == "c0" else 0.05)
        note("-" + text)
        return text
"""
)
HANGS_HALF_WAY = (
    LOGGING
    + """
    def answer(text):
        note(text)
        while int(text[1:]) >= 10 and os.path.exists("hang"):
            time.sleep(0.02)
        return text
"""
)


def max_in_flight(log):
    return max(sum(1 if line[0] == "+" else -1 for line in log[: end + 1]) for end in range(len(log)))


def test_concurrency_is_bounded(project):
    project.suite(numbered(12), TAKES_TIME, concurrency=3).run().exits(0)
    assert 2 <= max_in_flight(project.lines("calls.log")) <= 3


def test_a_wave_waits_for_its_slowest_case(project):
    project.suite(numbered(6), TAKES_TIME, waves=3).run().exits(0)
    assert {line[1:] for line in project.lines("calls.log")[:6]} == {"c0", "c1", "c2"}


@pytest.mark.parametrize(
    ("message", "retries", "status"),
    [
        ("broken", 0, "error"),
        ("broken", 1, "passed"),
        ("Error code: 429", 0, "passed"),
        ("RESOURCE_EXHAUSTED", 0, "passed"),
        ("order 4290 is unknown", 0, "error"),
    ],
)
def test_a_rate_limit_is_retried_whatever_retries_says(project, message, retries, status):
    app = f"""
        tried = []
        def answer(text):
            tried.append(text)
            assert len(tried) > 1, {message!r}
            return text
    """
    assert project.suite(app=app, retries=retries).run().statuses == [status]


def test_exit_code_75_is_an_outage(project):
    project.suite(target={"command": "test -e tried && cat || { touch tried; exit 75; }"}).run().exits(0)


def test_an_sdks_authentication_error_ends_the_run(project, model):
    model.answer = lambda call: error(401)
    app = """
        import openai
        def answer(text):
            messages = [{"role": "user", "content": text}]
            try:
                openai.OpenAI().chat.completions.create(model="m", messages=messages)
            except Exception as error:
                raise RuntimeError("the agent gave up") from error
    """
    project.suite(numbered(20), app, concurrency=1).run().exits(2, "Check the API key")
    assert len(model.requests) == 1


def test_filters(project):
    project.suite([*numbered(2, tags=["a"]), {"id": "other", "input": "x", "expected": "x"}])
    run = project.run("--tag", "a", out="part").exits(0)
    assert (run.report["total"], run.report["complete"]) == (2, False)
    assert project.run("--id", "other").result["id"] == "other"
    project.run("--tag", "b").exits(2, "no case has this tag")
    project.run("--baseline", "part").exits(2, "cannot be a baseline")


def interrupted(project, number):
    project.suite(numbered(20), HANGS_HALF_WAY, concurrency=2).write("hang", "")
    process = project.start("run")
    wait_until(lambda: len(project.lines("calls.log")) == 12)
    process.send_signal(number)
    run = project.finish(process)
    wait_until(lambda: not project.leftovers())
    for name in ("hang", "calls.log"):
        (project.path / name).unlink()
    return run


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupt_leaves_a_report(project, number, code):
    report = interrupted(project, number).exits(code, "--resume").report
    assert (report["complete"], report["passed"], report["skipped"]) == (False, 10, 10)


def test_resume_after_a_kill_repeats_only_what_was_in_flight(project):
    interrupted(project, signal.SIGKILL)
    resumed = project.run("--resume").exits(0).text("report.json")
    assert sorted(project.lines("calls.log")) == [f"c{n}" for n in range(10, 20)]
    assert resumed == project.run().text("report.json")


@pytest.mark.parametrize("in_git", [True, False])
def test_resume_runs_skipped_cases_and_refuses_after_a_change(project, model, in_git):
    model.answer = lambda call: error(503) if call.prompt == "c1" else call.prompt
    project.suite(
        numbered(3), target={"model": "openai/m"}, providers={"openai": {"max_wait": 0}}, cache="off"
    )
    project.write("helper.py", "A = 1")
    if in_git:
        project.commit()
    project.run().exits(3)
    project.run("--resume", "--set", "threshold=0.5").exits(2, "the suite has changed")
    project.write("helper.py", "A = 2")
    project.run("--resume").exits(2, "code has changed")
    project.write("helper.py", "A = 1")
    model.take_calls()
    model.answer = lambda call: call.prompt
    project.run("--resume").exits(0)
    assert [call.prompt for call in model.take_calls()] == ["c1"]


@pytest.mark.parametrize("in_git", [True, False])
def test_resume_refuses_after_a_change_of_data_but_not_for_what_the_run_wrote(project, in_git):
    app = """
        def answer(text):
            open("seen.txt", "a").write(text)
            return {"output": open("index.bin").read(), "usage": {"cost": 1}}
    """
    project.suite(numbered(2), app, budget=0, concurrency=1)
    project.write(".gitignore", "index.bin")
    if in_git:
        project.commit()
    project.write("index.bin", "c0")
    project.run().exits(3)
    project.write("index.bin", "c9")
    project.run("--resume").exits(2, "the data in index.bin has changed")
    project.write("index.bin", "c0")
    project.write("new.json", "{}")
    project.run("--resume").exits(2, "the data in new.json has changed")
    (project.path / "new.json").unlink()
    assert project.run("--resume").exits(1, "1 finished").statuses == ["passed", "failed"]
