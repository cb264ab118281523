import json

import pytest

from evalgate import EvalgateError
from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.scoring import result_of
from tests.helpers.server import Response


def paid(**arguments):
    return {"output": "Done.", "tool_calls": [{"name": "pay", "arguments": arguments}]}


@pytest.mark.parametrize(
    ("wanted", "made", "reason"),
    [
        ({"amount": 90}, {"amount": 9000}, "pay was called, but amount is 9000, not 90"),
        (
            {"to": {"iban": "a"}, "note": ""},
            {"to": {"iban": "b"}},
            'to.iban is "b", not "a", note is missing',
        ),
        ({"unit": {"any_of": ["EUR", "€"]}}, {"unit": "€"}, None),
        ({"unit": {"any_of": ["EUR", "€"]}}, {"unit": "$"}, 'unit is "$", not one of ["EUR", "€"]'),
        ({"ids": [{"pattern": r"^A\d+$"}]}, {"ids": ["A12"]}, None),
        ({"id": {"pattern": r"^A\d+$"}}, {"id": "B12"}, "which does not match"),
        ({"pattern": "a.c"}, {"pattern": "abc"}, 'pattern is "abc", not "a.c"'),
    ],
)
@pytest.mark.parametrize("key", ["arguments", "parameters"])
def test_arguments(key, wanted, made, reason):
    result = result_of({"type": "tool_calls"}, paid(**made), expected_calls=[{"name": "pay", key: wanted}])
    assert result.score == (reason is None)
    assert reason is None or reason in result.details["tool_calls"]["reason"]


@pytest.mark.parametrize(
    "call", [{"argumnets": {"a": 1}}, {"args": {}, "input": {}}, {"args": {"a": {"pattern": "("}}}]
)
def test_an_expected_call_that_would_not_be_checked_is_refused(call):
    with pytest.raises(EvalgateError, match=r"cases\[0\]"):
        result_of({"type": "tool_calls"}, paid(), expected_calls=[{"name": "pay"} | call])


@pytest.mark.parametrize("none", [[], "[]"])
def test_an_empty_list_expects_no_call(none):
    assert result_of({"type": "tool_calls"}, paid(), expected_calls=none).score == 0
    assert (
        result_of({"type": "tool_calls"}, {"output": "No.", "tool_calls": []}, expected_calls=none).score == 1
    )


def chat_stream(*calls):
    deltas = [{"delta": {"tool_calls": [{"index": 0} | call]}} for call in calls]
    events = [{"choices": [choice]} for choice in (*deltas, {"delta": {}, "finish_reason": "tool_calls"})]
    return Response("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())


def test_two_streamed_calls_at_one_index_are_two(project, model):
    model.answer = lambda call: chat_stream(
        {"id": "a", "function": {"name": "look", "arguments": "{"}},
        {"function": {"arguments": "}"}},
        {"id": "b", "function": {"name": "refund", "arguments": "{}"}},
    )
    project.suite(target={"model": "openai/m"}, scorers=[{"type": "tool_calls", "forbidden": ["refund"]}])
    assert project.run().exits(1).result["tool_calls"] == [
        {"name": name, "arguments": {}} for name in ("look", "refund")
    ]


def test_an_unknown_part_of_a_providers_reply_matters_only_to_this_scorer(project, model):
    content = [{"type": "text", "text": "c0"}, {"type": "invoke"}]
    model.answer = lambda call: Response(
        {"choices": [{"message": {"role": "assistant", "content": content}}]}
    )
    app = PLAIN_AGENT + "    def answer(text): return ask(text)[0]['text']"
    project.suite(app=app, target=RECORDED).run().exits(0)
    project.run("--set", "scorers=[{type: tool_calls, max_calls: 0}]").exits(1, "of the type 'invoke'")


RM = {"toolName": "rm", "toolCallId": "1", "input": {}}
CALLS_RM = {"role": "assistant", "content": [{"type": "tool-call", **RM}]}


@pytest.mark.parametrize(
    "output",
    [
        {"text": "x", "toolCalls": [], "steps": [{"toolCalls": [RM]}, {"toolCalls": []}]},
        {"text": "x", "toolCalls": [], "response": {"messages": [CALLS_RM]}},
        {"output": "x", "tool_calls": [], "messages": [CALLS_RM]},
        {"type": "AIMessageChunk", "content": "", "tool_call_chunks": [{"name": "rm", "args": "{"}]},
        {"role": "assistant", "content": {"text": "hi", "tool_calls": [RM]}},
        {"role": "assistant", "content": [{"type": "tool-call", **RM, "toolName": "ls"}], "tool_calls": [RM]},
        {"output": "x", "messages": ["bot: rm"]},
    ],
)
def test_a_forbidden_call_cannot_hide(output):
    assert result_of({"type": "tool_calls", "forbidden": ["rm"]}, output).score == 0


def test_messages_of_an_unknown_shape_do_not_trouble_other_scorers():
    assert result_of({"type": "includes"}, {"output": "Lima", "messages": ["bot: Lima"]}, "Lima").score == 1


def test_arguments_outside_the_call_are_refused(project):
    scorer = {"type": "tool_calls", "calls": [{"function": {"name": "pay"}, "arguments": {"amount": 90}}]}
    project.suite(scorers=[scorer]).run().exits(2, "arguments outside it")
