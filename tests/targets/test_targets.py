import json
import venv

import pytest

from tests.helpers.model_server import Says, in_turn
from tests.helpers.project import numbered, wait_until
from tests.helpers.server import Response, Server

TRICKY = 'Explain {{ expected }} and {% raw "$(touch pwned)" `id`\nü'


@pytest.mark.parametrize(
    "target",
    [
        {"python": "app:answer"},
        {"command": "cat"},
        {"model": "openai/m", "prompt": "{{ input }}"},
        {"model": "anthropic/m"},
    ],
)
def test_case_text_reaches_the_target_unchanged(project, model, target):
    assert project.suite([{"input": TRICKY, "expected": "x"}], target=target).run().result["output"] == TRICKY
    assert not (project.path / "pwned").exists()


def test_a_target_sees_its_case_but_not_the_answer(project):
    app = "async def answer(text, case):\n    return vars(case)"
    case = {
        "id": 7,
        "input": "q",
        "expected": "A",
        "ideal": "A",
        "expected_behavior": "B",
        "tags": "t",
        "level": 2,
    }
    case |= {"gold": "A", "Correct Answers": "A; a", "Grading Rubric": "B"}
    seen = project.suite([case], app).run().result["output"]
    assert seen == {"id": "7", "tags": ["t"], "metadata": {"level": 2}, "trial": 0}
    project.suite(target={"model": "openai/m", "prompt": "{{ expected }}"}).run().exits(
        2, "never the expected"
    )


def test_a_command_gets_its_variables(project):
    project.env["REGION"] = "north"
    line = 'echo "$EVALGATE_CASE_ID $EVALGATE_TRIAL $WHERE $(basename "$EVALGATE_ROOT")"'
    run = project.suite(target={"command": line, "env": {"WHERE": "${REGION}"}}, repeats=2).run()
    assert [trial["output"] for trial in run.result["trials"]] == ["c0 0 north project", "c0 1 north project"]


def test_a_crash_with_no_output_does_not_pass_a_negated_check(project):
    target, scorers = {"command": "echo broken pipe >&2; exit 7"}, [{"type": "includes", "negate": True}]
    error = project.suite(target=target, scorers=scorers).run().exits(1).result["error"]
    assert error == "Run failed: exit code 7: broken pipe"


def test_a_misbehaving_case_is_one_error_and_leaves_nothing_running(project):
    app = """
        import os, subprocess, sys, time
        def answer(text):
            if text == "c0":
                time.sleep(600)
            while text == "c1":
                print("x" * 10_000)
            if text == "c2":
                os._exit(3)
            if text == "c3":
                sys.exit(0)
            if text == "c4":
                return " "
            if text == "c5":
                return {"output": "partial", "error": "tool broke"}
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            return text
    """
    run = project.suite(numbered(8), app, timeout=3).run().exits(1)
    assert run.statuses == ["error"] * 6 + ["passed"] * 2
    causes = ["timed out", "timed out", "exit code 3", "SystemExit", "Empty output", "Run failed: tool broke"]
    assert all(cause in result["error"] for cause, result in zip(causes, run.results, strict=False))
    assert run.results[5]["output"] == "partial"
    wait_until(lambda: not project.leftovers())


def test_an_import_error_ends_the_run(project):
    project.suite(app="import nowhere").run().exits(2, "app:answer cannot be loaded", "app.py:1")


def test_an_edit_to_a_helper_is_noticed(project):
    project.suite(app="from helper import answer")
    for text in ("c0", "c1"):
        project.write("helper.py", f"def answer(text):\n    return '{text}'")
        assert project.run().result["output"] == text


def test_the_interpreter_needs_no_evalgate(project):
    venv.create(project.path / "env", symlinks=True)
    app = """
        from importlib.util import find_spec
        def answer(text):
            return [find_spec(name) is None for name in ("evalgate", "workers")]
    """
    project.env["VIRTUAL_ENV"] = str(project.path / "env")
    assert project.suite(app=app).run().result["output"] == [True, True]


def test_http_fills_its_body_value_by_value(project):
    project.env["SERVICE"] = "a-long-secret-token"
    with Server(lambda request: {"data": [{"text": request.body["q"]}]}) as server:
        endpoint = {"url": server.url, "headers": {"X-Auth": "${SERVICE}"}, "output": "data[0].text"}
        body = {"q": "{{ input }}", "n": "{{ metadata.n }}"}
        run = project.suite(
            [{"input": TRICKY, "expected": TRICKY, "n": 2}], target={"http": endpoint | {"body": body}}
        ).run()
    assert (run.code, server.requests[0].body["n"]) == (0, 2)
    assert server.requests[0].headers["x-auth"] == "a-long-secret-token"


@pytest.mark.parametrize(
    ("first", "status"),
    [
        (Response(b"busy", 503), "passed"),
        (Response(b"slow", 429, {"Retry-After": 0}), "passed"),
        (Response(b"oops", 500), "error"),
        (Response(b"c0" * 100, mishap="drip"), "error"),
    ],
)
def test_http_outages_are_waited_out_and_failures_are_not(project, first, status):
    with Server(in_turn(first, "c0")) as server:
        assert project.suite(target={"http": {"url": server.url}}, timeout=2).run().statuses == [status]


def test_a_model_gets_the_system_prompt_messages_and_params(project, model):
    messages = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": "b"},
        {"role": "user", "content": "c"},
    ]
    target = {"model": "anthropic/m", "system": "Speak {{ metadata.language }}.", "params": {"max_tokens": 5}}
    project.suite([{"input": messages, "expected": "c", "language": "Greek"}], target=target).run().exits(0)
    assert model.requests[0].body == {
        "model": "m",
        "messages": messages,
        "system": "Speak Greek.",
        "max_tokens": 5,
    }


def test_an_exhausted_token_cap_is_named(project, model):
    model.answer = lambda call: Says(None, finish="length")
    assert "token cap" in project.suite(target={"model": "openai/m"}).run().exits(1).result["error"]


def test_recorded_outputs(project):
    project.recorded([True, {"error": "HTTP 429"}, {"error": "order 14290 failed"}, {"output": "429"}, True])
    project.write("outputs.jsonl", [json.loads(line) for line in project.lines("outputs.jsonl")[:-1]])
    assert project.run().statuses == ["passed", "skipped", "error", "failed", "error"]


def test_waiting_for_a_worker_does_not_use_up_the_timeout(project):
    app = """
        import os, time
        os.register_at_fork(before=lambda: time.sleep(0.3))
        def answer(text):
            return text
    """
    assert project.suite(numbered(6), app, concurrency=6, timeout=1.2).run().statuses == ["passed"] * 6
