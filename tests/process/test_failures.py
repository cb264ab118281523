import socket
import subprocess
import sys
import time
import urllib.request

import httpx2
import pytest
import requests

from evalgate.process.commands import Finished
from evalgate.process.commands import Finished as Ended
from evalgate.process.failures import Failed, Failure, classify
from evalgate.process.worker.worker_calls import describe
from evalgate.process.workers import Raised
from evalgate.util.errors import EvalgateError, MachineLimit, Unavailable
from tests.helpers.model_server import error
from tests.helpers.server import Response, Server, closed_url

CLIENTS = {
    "urllib": urllib.request.urlopen,
    "requests": lambda url: requests.get(url).raise_for_status(),
    "httpx": lambda url: httpx2.get(url, verify=False).raise_for_status(),
}


def meaning_of(work):
    """For a scorer, so that only the exception's types and status can tell."""
    try:
        try:
            work()
        except Exception as error:
            raise RuntimeError("The agent gave up.") from error
    except RuntimeError as error:
        return type(classify(Failure.raised(Raised(**describe(error))), scored=""))


@pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)
def test_an_exception_is_known_by_those_behind_it(client):
    assert meaning_of(lambda: client(closed_url())) is Unavailable
    replies = {status: Response(status=status) for status in (408, 502, 504, 529, 404, 500)}
    replies["reset"] = Response(mishap="reset")
    with Server(lambda request: next(v for k, v in replies.items() if f"/{k}" == request.path)) as server:
        own = [key for key in replies if meaning_of(lambda key=key: client(f"{server.url}/{key}")) is Failed]
    assert own == [404, 500]


@pytest.mark.parametrize(
    ("stderr", "meaning"),
    [
        ('psycopg.OperationalError: connection to server at "db" failed: Connection refused', Unavailable),
        ("curl: (22) The requested URL returned error: 502", Unavailable),
        ("curl: (7) Failed to connect to db port 80 after 0 ms: Couldn't connect to server", Unavailable),
        (
            "TypeError: fetch failed\n    at main (a.js:1)\n  [cause]: Error: connect ECONNREFUSED\n}",
            Unavailable,
        ),
        ("requests.exceptions.HTTPError: 504 Server Error: Gateway Timeout for url", Unavailable),
        ("openai.APITimeoutError: Request timed out.", Unavailable),
        ("openai.AuthenticationError: Error code: 401", EvalgateError),
        ("sh: 1: Cannot fork", MachineLimit),
        ("Warning: connection refused, going on without it\nKeyError: 'x'", Failed),
        ("HTTP Error 500: upstream said HTTP 502", Failed),
        ("KeyError: 'order 502'", Failed),
        ("IndexError: index 429 is out of bounds", Failed),
        ("HTTP Error 500: KeyError: 429", Failed),
        ("order 429 not found", Failed),
        ("429 Too Many Requests", Unavailable),
        ("Error: socket hang up", Unavailable),
        ("OSError: [Errno 24] Too many open files", Failed),
    ],
)
def test_a_program_is_known_by_its_last_words(stderr, meaning):
    assert type(classify(Failure.exited(Finished(1, "", stderr)))) is meaning


def test_a_python_program_that_is_refused_is_an_outage_also_as_a_scorer():
    script = f"import socket; socket.create_connection(('127.0.0.1', {closed_url().rpartition(':')[2]}))"
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert isinstance(classify(Failure.exited(Finished(1, "", stderr)), scored=""), Unavailable)


def test_a_scorers_wording_counts_unless_it_may_quote_the_output():
    failure = Failure.exited(Finished(1, "", "psycopg.OperationalError: Connection refused"))
    assert isinstance(classify(failure, scored="SELECT 1"), Unavailable)
    assert isinstance(classify(failure, scored="It says: connection refused"), Failed)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("import not_installed", "error"),
        ("assert False, 'Connection refused'", "failed"),
        ("exec('import what_the_model_wrote')", "failed"),
        ("import json; json.loads('prose')", "failed"),
    ],
)
def test_a_command_scorer_that_cannot_load_gives_no_score(project, script, status):
    project.write("check.py", script)
    run = project.recorded([True], scorers=[{"type": "command", "command": "python check.py"}]).run()
    assert run.exits(1).statuses == [status]


@pytest.mark.parametrize(
    ("error", "is_outage"),
    [
        ("google.genai.errors.ServerError: 503 UNAVAILABLE. {'error': {}}", True),
        ("anthropic.APIStatusError: Overloaded", True),
        ("API error: 500 Internal Server Error", True),
        ("Request timed out.", True),
        ("Error: getaddrinfo ENOTFOUND api.example.invalid", True),
        ("UserError: Failed to connect to MCP server 'shop': Could not reach the server.", True),
        ("HTTP 500: KeyError", False),
        ("TypeError: call of overloaded function is ambiguous", False),
        ("Error: Test timed out in 5000ms.", False),
        ("ValueError: 503 items are left", False),
    ],
)
def test_words_mean_the_same_from_an_exception_a_command_and_a_file(error, is_outage):
    raised = Raised("RuntimeError", error, ["builtins.RuntimeError"], None, None)
    for failure in (Failure.raised(raised), Failure.exited(Ended(1, "", error)), Failure.reported(error)):
        assert isinstance(classify(failure), Unavailable) == is_outage


def test_a_failed_look_up_of_a_name_and_a_read_timeout_are_outages():
    with Server(lambda request: time.sleep(1)) as slow, pytest.raises(requests.Timeout) as timeout:
        requests.get(slow.url, timeout=0.01)
    for raised, is_outage in (
        (timeout.value, True),
        (socket.gaierror(-2, "?"), True),
        (TimeoutError(), False),
    ):
        assert isinstance(classify(Failure.raised(Raised(**describe(raised)))), Unavailable) == is_outage


@pytest.mark.long
def test_a_starter_whose_app_apologises_for_an_outage_is_inconclusive(project, model):
    project.evalgate("init").exits(0)
    app = """
        import openai
        def answer(question):
            try:
                return openai.OpenAI().responses.create(model="m", input=question).output_text
            except openai.OpenAIError:
                return "Sorry."
    """
    project.write("sample_app.py", app)
    model.answer = lambda call: error(503)
    project.run("--set", "providers.openai.max_wait=0.3").exits(
        3, "Waiting to try again. Unavailable: openai"
    )
