import itertools
import json
import shutil
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.providers.dialects.openai import CHAT
from evalgate.providers.replies import read_reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.rewriting import rewritten
from evalgate.replay.stand_ins import IgnoredValues
from evalgate.replay.volatile import Volatile, suggested_rules
from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import Says
from tests.helpers.server import Response, Server

pytestmark = pytest.mark.long

A, B, C = (str(uuid.UUID(int=n * 7**40)) for n in (1, 2, 3))
SEARCHER = """
    import datetime, uuid
    def answer(text):
        url = f"{os.environ['SEARCH_URL']}/find?q={text}&api_key={os.environ.get('KEY_OF_SEARCH', '')}"
        request = urllib.request.Request(url, headers={"Authorization": "Bearer header-credential-1"})
        found, ticket = urllib.request.urlopen(request).read().decode(), str(uuid.uuid4())
        reply = post({"model": "m", "messages": [
            {"role": "system", "content": f"It is {datetime.datetime.now()}."},
            {"role": "user", "content": text},
            {"role": "tool", "tool_call_id": "1", "content": json.dumps({"found": found, "ticket": ticket})},
        ]})
        return text if ticket in reply["content"] else "a stale ticket"
"""


def key_of(value, rules=("uuid", "timestamp", "date"), case_input=""):
    return IgnoredValues(Volatile(rules, case_input)).in_key(value)


@pytest.mark.parametrize(
    ("rule", "one", "other"),
    [
        ("uuid", f"id:\n{A}", f"id:\n{B}"),
        ("date", "Today is Monday, March 2, 2026.", "Today is Tuesday, March 10, 2026."),
        ("date", "on 2026-03-02", "on 2026-03-03"),
        ("timestamp", "at 2026-03-02T10:00:00.123+01:00", "at 2026-03-03T11:30:01Z"),
        ("timestamp", "now 1790000000", "now 1790000123"),
        ({"field": "took_ms"}, '{"took_ms": 12}', '{"took_ms": 9.5}'),
    ],
)
def test_each_kind_is_ignored_and_is_found_as_the_suggestion(rule, one, other):
    assert key_of(one, [rule]) == key_of(other, [rule])
    assert suggested_rules(one, other) == [rule]
    assert suggested_rules(one, f"{other} Be brief.") == []


@pytest.mark.parametrize("text", ["closes at 17:00", "John 3:16", "Order 1712345678", "Marketing 5, 2024"])
def test_what_only_looks_like_a_time_is_kept(text):
    assert key_of(text) == text


def test_what_is_not_ignored():
    by_id = [{"field": "id"}]
    assert key_of([{"id": 1}, {"id": 2}], by_id) != key_of([{"id": 1}, {"id": 1}], by_id)
    assert key_of([A, B, A]) == key_of([B, C, B]) != key_of([A, B, B])
    assert key_of(A, case_input=f"Order {A}") == A
    assert key_of({"model": "m 2024-08-06", "text": "gpt-4o-2024-08-06"})["text"] == "gpt-4o-2024-08-06"
    schema = {"properties": {"user": {"type": "string"}}}
    assert key_of(schema, [{"field": "user"}]) == schema
    assert key_of({"user": "ann"}, [{"field": "user"}]) == key_of({"user": "bob"}, [{"field": "user"}])
    ignored = IgnoredValues(Volatile(["uuid"]))
    ignored.note_reply(f"Orders {A} and {B}")
    assert ignored.in_key(B) == B


@given(st.lists(st.integers(0, 50), max_size=8))
def test_a_streamed_reply_gets_this_runs_value_wherever_it_was_split(cuts):
    text, edges = f"Your ticket: {A}.", sorted({0, *cuts, 60})
    events = [{"choices": [{"delta": {"content": text[a:b]}}]} for a, b in itertools.pairwise(edges)]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    then, now = (IgnoredValues(Volatile(["uuid"])) for _ in range(2))
    then.in_key(A), now.in_key(B)
    request = ModelRequest("openai", CHAT, {})
    stored = rewritten(read_reply("openai", CHAT, body), request, then.hide, [*then])
    assert rewritten(stored, request, now.restore).text == f"Your ticket: {B}."


def searching(project, service, **settings):
    record = {"ignore": ["uuid", "timestamp"], "services": {"SEARCH_URL": f"{service.url}/v2"}}
    return project.suite(app=PLAIN_AGENT + SEARCHER, target=RECORDED | {"record": record}, **settings)


def test_an_agent_with_the_time_a_uuid_and_a_search_replays_from_the_baseline_alone(project, model):
    model.answer = lambda call: Says(f"Done: {call.messages[-1]['content']}")
    project.env["KEY_OF_SEARCH"] = "query-credential-2"
    with Server(lambda request: {"hits": ["a"], "took_ms": request.at}) as service:
        first = searching(project, service).run(out="base").exits(0)
        shutil.rmtree(project.path / ".evalgate")
        del project.env["KEY_OF_SEARCH"], project.env["OPENAI_API_KEY"]
        second = project.run("--baseline", "base").exits(0, "No model request differs")
    assert (first.stats["live_calls"], second.stats["live_calls"]) == (2, 0)
    [request] = service.requests
    assert (request.path, request.parameter("api_key")) == ("/v2/find", "query-credential-2")
    assert request.headers["authorization"] == "Bearer header-credential-1"
    assert "evalgate-ignored" not in model.requests[0].data.decode() + second.text("report.json")
    assert not any("-credential-" in path.read_text() for path in first.folder.rglob("*.*"))


@pytest.mark.parametrize(("status", "code"), [(503, 3), (403, 2), (500, 1)])
def test_a_services_fault_is_not_recorded(project, model, status, code):
    with Server(lambda request: Response(status=status, headers={"Retry-After": 0})) as service:
        searching(project, service).run().exits(code)
    assert not list(project.path.rglob("recordings*"))


def test_only_the_named_service_is_reached(project, model):
    app = """
    import http.client
    def answer(text):
        host, _, path = os.environ["SEARCH_URL"].removeprefix("http://").partition("/")
        def status(path):
            connection = http.client.HTTPConnection(host)
            connection.request("GET", "/" + path)
            return connection.getresponse().status
        return [status(path), status(path.replace("SEARCH", "OTHER")), status(path + "/../admin")]
    """
    with (
        Server() as other,
        Server(lambda request: Response(status=302, headers={"Location": other.url})) as service,
    ):
        searching(project, service).write("app.py", PLAIN_AGENT + app)
        assert project.run().result["output"] == [302, 404, 404]
    assert (len(service.requests), other.requests) == (1, [])


@pytest.mark.parametrize(
    ("record", "phrase"),
    [
        ({"ignore": ["uid"]}, "uuid"),
        ({"ignore": [{"pattern": "("}]}, "regular expression"),
        ({"services": {"OPENAI_BASE_URL": "http://127.0.0.1:9"}}, "providers"),
        ("always", "should be true, false"),
    ],
)
def test_a_mistake_in_record_is_named(project, record, phrase):
    project.suite(target=RECORDED | {"record": record}).run().exits(2, "eval.yml:", phrase)


def test_a_token_that_a_service_issues_is_not_stored(project, model):
    with Server(lambda request: {"access_token": "q8Zr77-issued"}) as service:
        searching(project, service).run()
    assert len(service.requests) == 1
    assert not any("q8Zr77" in path.read_text() for path in project.path.rglob("*.json*"))


def test_a_scorer_is_asked_about_the_real_date(project, model):
    app = """
    def answer(text): return os.environ["DAY"]
    def score(output, case): return ask(output) == "2026-03-05"
    """
    scorers = [{"type": "python", "function": "app:score"}]
    project.suite(app=PLAIN_AGENT + app, target=RECORDED | {"record": {"ignore": ["date"]}}, scorers=scorers)
    for day, code in (("2026-03-05", 0), ("1999-12-31", 1)):
        project.env["DAY"] = day
        project.run().exits(code)
    assert len(model.requests) == 2
