import json

import pytest

from tests.helpers.server import Server

RETURNED = {"answer": "c0", "sources": [{"path": "a.md", "text": "A"}], "steps": [{"name": "search"}]}
FIELDS = {"output": "answer", "context": "sources[].{id: path, text: text}", "tool_calls": "steps"}


@pytest.mark.parametrize("kind", ["python", "command", "http", "model", "outputs"])
def test_fields_pick_from_what_any_target_returns(project, model, kind):
    model.answer = lambda call: json.dumps(RETURNED)
    project.write("returned.json", json.dumps(RETURNED))
    project.write("rows.jsonl", [{"id": "c0", "output": RETURNED}])
    with Server(lambda request: RETURNED) as service:
        given = {
            "python": "app:answer",
            "command": "cat returned.json",
            "http": {"url": service.url},
            "model": "openai/m",
            "outputs": "rows.jsonl",
        }
        target = {kind: given[kind], "fields": FIELDS}
        run = project.suite(app=f"def answer(text):\n    return {RETURNED}", target=target).run().exits(0)
    [trial] = run.result["trials"]
    assert (run.result["output"], trial["context"]) == ("c0", [{"id": "a.md", "text": "A"}])
    assert run.result["tool_calls"] == [{"name": "search"}]


def test_fields_reach_into_objects(project):
    app = """
        from types import SimpleNamespace
        def answer(text):
            document = SimpleNamespace(page_content="A", metadata={"source": "a"})
            return SimpleNamespace(text=text, found=[document])
    """
    target = {"python": "app:answer", "fields": {"output": "text", "context": "found"}}
    [trial] = project.suite(app=app, target=target).run().exits(0).result["trials"]
    assert trial["context"] == [{"id": "a", "text": "A"}]


def test_a_path_that_leads_nowhere_is_an_error(project):
    target = {"python": "app:answer", "fields": {"output": "anser"}}
    run = project.suite(app=f"def answer(text):\n    return {RETURNED}", target=target).run().exits(1)
    assert "nothing at 'anser'" in run.result["error"]
    project.run("--set", "target.fields.output=a..b").exits(2, "fields")


def test_fields_keep_the_error_that_a_target_reports(project):
    app = "def answer(text):\n    return {'output': text, 'error': 'no index', 'sources': []}"
    target = {"python": "app:answer", "fields": {"context": "sources"}}
    assert "no index" in project.suite(app=app, target=target).run().exits(1).result["error"]
