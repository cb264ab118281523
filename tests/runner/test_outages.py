"""What is not the change's doing is never called a regression."""

import resource
import time

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import echo_and_approve, error, in_turn
from tests.helpers.project import Project, numbered
from tests.helpers.server import Response, Server, closed_url

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
PRICED = {"openai": {"prices": {"m": {"input": 1000, "output": 0}}}}  # A call costs $0.10.
AGENT = PLAIN_AGENT + "    answer = ask"


def stall(call):
    time.sleep(20)
    return "late"


def test_a_service_that_stays_down_is_inconclusive_and_waited_for_once(project):
    project.recorded([True] * 30, gate=LIMIT).run(out="base")
    with Server(lambda request: Response(status=int(request.path[1:]), headers={"Retry-After": 0})) as server:
        for status in (408, 502, 504, 529):
            server.requests.clear()
            project.suite(numbered(30), target={"http": {"url": f"{server.url}/{status}"}}, gate=LIMIT)
            run = project.run("--baseline", "base").exits(3, f"Unavailable: HTTP {status}")
            assert (run.report["skipped"], run.verdict["regressed"]) == (30, [])
            assert len(server.requests) <= 4 * 6 + 26


def test_a_connection_that_is_refused_or_reset_is_an_outage(tmp_path):
    database = "import socket\ndef answer(text):\n    socket.create_connection(('127.0.0.1', {}))"
    with Server(lambda request: Response(mishap="reset")) as server:
        suites = [
            {"target": {"http": {"url": server.url}}},
            {"target": {"http": {"url": closed_url()}}},
            {"app": database.format(closed_url().rpartition(":")[2])},
            {"target": {"command": "cat", "setup": "exit 75"}},
        ]
        # Side by side, since each waits for a quarter of a minute.
        projects = [Project(tmp_path / str(n)).suite(numbered(20), **each) for n, each in enumerate(suites)]
        for project, process in [(project, project.start("run")) for project in projects]:
            assert project.finish(process).exits(3).report["skipped"] == 20


def test_an_outage_at_import_is_inconclusive(project):
    project.suite(app="raise ConnectionRefusedError('db')").run().exits(3, "cannot be loaded")


@pytest.mark.parametrize("target", [{"model": "openai/m"}, RECORDED])
def test_a_provider_that_never_answers_is_an_outage(project, model, target):
    model.answer = stall
    run = project.suite(numbered(30), AGENT, target=target, timeout=1, gate={"max_latency_p95": 0.5}).run()
    assert run.exits(3, "openai had not answered").report["skipped"] == 30
    assert len(model.requests) <= 12


def test_an_agent_that_gives_up_on_a_silent_provider_is_not_scored_on_its_apology(project, model):
    model.answer = stall
    app = """
    import socket
    def answer(text):
        socket.setdefaulttimeout(1)
        try: return ask(text)
        except OSError: return "Sorry."
    """
    assert project.suite(app=PLAIN_AGENT + app, target=RECORDED).run().exits(3).statuses == ["skipped"]


def test_an_attempt_that_an_outage_made_void_does_not_count_towards_max_cost(project, model):
    app = """
    def answer(text):
        reply = ask(text)
        if not os.path.exists("tried"):
            open("tried", "w")
            raise ConnectionResetError
        return reply
    """
    project.suite(app=PLAIN_AGENT + app, target=RECORDED, providers=PRICED, gate={"max_cost": 0.15})
    assert project.run("--cache", "off").exits(0).stats["spend"] == pytest.approx(0.2)


@pytest.mark.parametrize("kind", ["command", "http"])
def test_a_low_limit_on_open_files_only_slows_the_run(project, kind):
    with Server(lambda request: time.sleep(0.1) or request.body["input"]) as server:
        target = {"command": "sleep 0.1; cat"} if kind == "command" else {"http": {"url": server.url}}
        project.suite(numbered(300), target=target, concurrency=512)
        process = project.start(
            "run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        )
        assert project.finish(process).exits(0).report["passed"] == 300


def test_fewer_run_at_a_time_when_no_process_can_be_started(project):
    line = "mkdir busy 2>/dev/null || { echo 'sh: 1: Cannot fork' >&2; exit 2; }; sleep 0.1; rmdir busy; cat"
    project.suite(numbered(6), target={"command": line}).run().exits(0)
    (project.path / "busy").mkdir()
    project.run().exits(3, "cannot run even one case")


def test_a_command_scorer_that_exits_75_is_tried_again(project):
    scorer = {"type": "command", "command": "test -e tried || { touch tried; exit 75; }"}
    project.suite(scorers=[scorer]).run().exits(0)


def test_a_last_call_may_cross_the_budget(project, model):
    project.suite(numbered(3), target={"model": "openai/m"}, providers=PRICED, budget=0.25, concurrency=1)
    assert project.run().exits(0).report["complete"]


@pytest.mark.parametrize("status", [401, 403])
def test_a_target_that_denies_every_case_is_misconfigured(project, status):
    with Server(
        lambda request: "c0" if request.body["input"] in allowed else Response(status=status)
    ) as server:
        allowed = []
        project.suite(numbered(3), target={"http": {"url": server.url}}).run().exits(
            2, "Check its credentials"
        )
        allowed = ["c0"]
        assert project.run("--resume").exits(1).statuses == ["passed", "error", "error"]


@pytest.mark.parametrize(
    "settings",
    [
        {"target": {"model": "openai/m"}},
        {"target": RECORDED},
        {"scorers": [{"type": "correctness"}], "app": "answer = str"},
    ],
)
def test_the_same_rejection_of_every_live_call_is_a_misconfiguration(project, model, settings):
    model.answer = in_turn(*(error(400, f"Your region is not served (req_{n}).") for n in range(3)))
    project.suite(numbered(3), **{"app": AGENT} | settings, judge="openai/m")
    project.run().exits(2, "Every call to openai/m was rejected", "is not served")


def test_a_few_rejected_cases_are_errors_even_as_the_only_live_calls(project, model):
    model.answer = lambda call: error(400, "Odd.") if call.prompt < "c2" else echo_and_approve(call)
    project.suite(numbered(5), target={"model": "openai/m"}, gate=LIMIT).run(out="base").exits(0)
    assert project.run("--baseline", "base").exits(0).report["errors"] == 2


def test_a_target_that_closes_its_output_harms_no_later_case(project):
    app = """
        import os, sys
        def answer(text):
            print(text)
            {"c0": sys.stdout.close, "c2": lambda: os.close(1)}.get(text, int)()
            return text
    """
    project.suite(numbered(4), app, concurrency=1).run().exits(0)


def test_an_outage_is_not_blamed_on_the_targets_endpoint_and_shows_no_score(project, model):
    model.answer = lambda call: error(500, "Down.")
    project.suite(numbered(2), AGENT, target=RECORDED, providers={"openai": {"max_wait": 0}})
    said = project.run().exits(3, "2 skipped").said
    assert "saw no model call" not in said
    assert "mean score" not in said
