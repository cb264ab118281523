"""Gemini's own API, calls at import time, and scorers' calls."""

import shutil

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import KEY, Says, error
from tests.helpers.project import numbered
from tests.helpers.server import Server

pytestmark = pytest.mark.long


def test_gemini_with_its_own_sdk(project, model):
    app = """
        from google import genai
        client = genai.Client()
        def look(at: int) -> str:
            return f"seen {at}"
        def answer(text):
            asked = {"model": "gemini-2.5-flash", "contents": text, "config": {"tools": [look]}}
            streamed = "".join(chunk.text or "" for chunk in client.models.generate_content_stream(**asked))
            return [client.models.generate_content(**asked).text, streamed]
    """
    model.answer = lambda call: "done" if len(call.messages) > 1 else Says(calls=[("look", {"at": 1})])
    live = project.suite(app=app, target=RECORDED).run()
    assert live.result["output"] == ["done", "done"]
    assert live.result["tool_calls"][0] == {
        "name": "look",
        "arguments": {"at": 1},
        "result": '{"result": "seen 1"}',
    }
    usage = live.stats["usage"]["target"]
    assert (usage["output_tokens"], usage["cost"] > 0) == (40, True)
    assert live.stats["target_models"] == ["gemini/gemini-2.5-flash"]
    sent = model.requests[0]
    assert (sent.headers["x-goog-api-key"], "authorization" in sent.headers) == (KEY, False)
    assert (sent.path, sent.query) == (
        "/v1/models/gemini-2.5-flash:streamGenerateContent",
        {"alt": ["sse"]},
    )
    del project.env["GEMINI_API_KEY"]
    result = live.result
    assert (project.run().result, len(model.requests)) == (result, 4)


def test_calls_at_import_are_made_once_and_belong_to_no_case(project, model):
    # The thread makes each worker import the module again, within a case.
    app = """
    import threading, time
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    INDEX = ask("index")
    answer = ask
    """
    run = project.suite(numbered(3), PLAIN_AGENT + app, target=RECORDED).run(out="base").exits(0)
    assert sorted(call.prompt for call in model.take_calls()) == ["c0", "c1", "c2", "index"]
    assert (run.stats["usage"]["import"]["input_tokens"], "index" in run.text("report.json")) == (100, False)
    shutil.rmtree(project.path / ".evalgate")
    assert project.run("--baseline", "base", "--cache", "only").exits(0).stats["live_calls"] == 0


def test_an_outage_at_import_is_inconclusive(project, model):
    model.answer = lambda call: error(503)
    providers = {"openai": {"max_wait": 0}}
    project.suite(app=PLAIN_AGENT + "    answer = ask; ask('index')", target=RECORDED, providers=providers)
    project.run().exits(3, "import time")


def test_a_scorers_own_calls_are_recorded_and_priced(project, model):
    project.write(
        "check.py",
        PLAIN_AGENT
        + """
    def score(output, case):
        return ask(f"python {output}") == f"python {output}"
    if __name__ == "__main__":
        ask("command")
    """,
    )
    scorers = [
        {"type": "python", "function": "check:score"},
        {"type": "command", "command": "python check.py"},
    ]
    project.suite(numbered(2), PLAIN_AGENT + "    answer = ask", target=RECORDED, scorers=scorers)
    assert project.run().exits(0).stats["usage"]["scorers"]["input_tokens"] == 400
    assert project.run("--cache", "only").exits(0).stats["replayed_calls"] == 6
    project.edit("check.py", '"command"', '"another"')
    assert project.run("--cache", "only").exits(3).statuses == ["skipped"] * 2
    assert len(model.requests) == 6


def test_a_reordered_schema_is_another_request(project, model):
    app = """
    def answer(text):
        schema = {"type": "object", "properties": dict.fromkeys(os.environ["ORDER"].split(), {})}
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        return post(body | {"response_format": {"json_schema": {"schema": schema}}})["content"]
    """
    project.suite(app=PLAIN_AGENT + app, target=RECORDED).env["ORDER"] = "reason verdict"
    project.run(out="base").exits(0)
    assert project.run("--baseline", "base").stats["live_calls"] == 0
    project.env["ORDER"] = "verdict reason"
    assert project.run("--baseline", "base").exits(0, "parameter response_format").stats["live_calls"] == 1


def test_geminis_other_calls_are_passed_on_unrecorded(project, model):
    app = """
    def answer(text):
        url = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1/cachedContents?page=2"
        return json.load(urllib.request.urlopen(url))["name"]
    """
    with Server(lambda request: {"name": "c0"}) as google:
        project.env["GOOGLE_GEMINI_BASE_URL"] = google.url
        project.suite(app=PLAIN_AGENT + app, target=RECORDED).run().exits(0)
        project.run("--cache", "only").exits(1)
    assert [(each.path, each.query) for each in google.requests] == [("/v1/cachedContents", {"page": ["2"]})]
