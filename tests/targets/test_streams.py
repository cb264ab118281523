import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.app.library import run_eval
from evalgate.core.case import Case
from evalgate.process.fields import Fields
from evalgate.targets.streams import Stream, read_events
from evalgate.util.errors import CaseError, Unavailable
from evalgate.util.files.server_events import EVENT_STREAM
from tests.helpers.server import Response, Server

NDJSON = "application/x-ndjson"
STREAMS = {
    "text": ("data: c\n\n: ping\n\ndata:0\n\ndata: [DONE]\n\n", {}),
    "json": (
        'data: {"role": "x"}\r\n\r\ndata: {"d": "c"}\r\n\r\ndata: {"d":\r\ndata: "0"}\r\n\r\n',
        {"output": "d"},
    ),
    "named": ("event: step\ndata: x\n\nevent: token\ndata: c0\n\n", {"stream": {"event": "token"}}),
    "growing": ("\ufeffdata: c\n\ndata: c0\n\n", {"stream": {"take": "last"}}),
    "lines": ('{"d": "c"}\n{"d": "0"}\n{"done": true}\n', {"output": "d"}),
}


def run_against(project, text, http=None, mishap=None, **target):
    headers = {"Content-Type": NDJSON if text[0] == "{" else EVENT_STREAM}
    with Server(lambda request: Response(text.encode(), headers=headers, mishap=mishap)) as service:
        return project.suite(target={"http": {"url": service.url, **(http or {})}, **target}).run()


@pytest.mark.parametrize(("text", "http"), STREAMS.values(), ids=STREAMS)
def test_the_pieces_are_the_answer(project, text, http):
    assert run_against(project, text, http).exits(0).result["output"] == "c0"


def test_the_context_may_come_in_an_event_of_its_own(project):
    text = 'data: {"sources": ["a"]}\n\ndata: {"d": "c0"}\n\n'
    run = run_against(project, text, fields={"output": "d", "context": "sources"}).exits(0)
    assert run.result["trials"][0]["context"] == ["a"]


def test_json_events_need_a_path(project):
    run_against(project, STREAMS["json"][0]).exits(2, "target.http.output")


@pytest.mark.parametrize("end", ["event: error\ndata: broken\n\n", 'data: {"error": "broken"}\n\n'])
def test_an_error_event_is_no_short_answer(project, end):
    assert "broken" in run_against(project, "data: c0\n\n" + end).exits(1).result["error"]


@pytest.mark.slow
def test_nor_is_a_connection_that_breaks_off(project):
    assert run_against(project, "data: c0\n\ndata: c1\n\n", mishap="cut").exits(3).statuses == ["skipped"]


@given(st.lists(st.text(), min_size=1), st.sampled_from(["\n", "\r\n", "\r", None]))
def test_any_text_survives_the_framing(pieces, line_end):
    events = [json.dumps({"d": piece}, ensure_ascii=False) for piece in pieces]
    text = "".join(f"data: {event}{line_end * 2}" if line_end else f"{event}\n" for event in events)
    read = read_events(text, EVENT_STREAM if line_end else NDJSON, is_complete=False)
    assert Stream().answer(read, Fields(output="d")).output == "".join(pieces)


def answer_to(rest):
    events = read_events('data: {"d": "Yes"}\n\n' + rest, EVENT_STREAM, is_complete=True)
    return Stream().answer(events, Fields(output="d"))


@pytest.mark.parametrize(
    ("rest", "fault"),
    [
        ("event: response.failed\ndata: {}\n\n", CaseError),
        ('data: {"type": "RUN_ERROR"}\n\n', CaseError),
        ('event: data\ndata: {"type": "error"}\n\n', CaseError),
        ('data: {"d": ", but n', Unavailable),
    ],
)
def test_a_stream_that_ends_badly_is_no_answer(rest, fault):
    with pytest.raises(fault):
        answer_to(rest)


def test_a_last_event_needs_no_blank_line_and_a_cap_is_noticed():
    answer = answer_to('data: {"d": " not", "finish_reason": "length"}')
    assert (answer.output, answer.trace.cut_off) == ("Yes not", True)


def answer_of(events, **stream):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    with Server(lambda request: Response(body, headers={"Content-Type": "text/event-stream"})) as server:
        target = {"http": {"url": server.url, "output": "delta", "stream": stream}}
        return run_eval([Case(input="q")], target, [{"type": "regex", "pattern": "."}]).results[0]


def test_reasoning_is_no_part_of_the_answer_and_an_aborted_one_is_not_whole():
    events = [{"type": "reasoning-delta", "delta": "Hm. "}, {"type": "text-delta", "delta": "Yes"}]
    assert answer_of(events).output == "Yes"
    assert answer_of([*events, {"type": "abort"}]).status == "error"


def test_a_split_emoji_and_a_long_answer_that_each_event_repeats():
    assert answer_of([{"delta": "\ud83d"}, {"delta": "\ude00"}]).output == "😀"
    assert answer_of([{"delta": "words" * n} for n in range(2101)], take="last").output == "words" * 2100
