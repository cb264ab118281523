import json

from hypothesis import given
from hypothesis import strategies as st

from evalgate.providers.dialects.anthropic import MESSAGES
from evalgate.providers.replies import read_reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.transcript import Transcript

USE = {"type": "tool_use", "name": "look", "input": {}}


def transcript_of(*exchanges):
    transcript = Transcript()
    for messages, content in exchanges:
        exchange = transcript.begin(ModelRequest("anthropic", MESSAGES, {"messages": messages}))
        exchange.reply = read_reply("anthropic", MESSAGES, json.dumps({"content": content}))
    return transcript


@given(st.lists(st.lists(st.integers(0, 4), max_size=8), max_size=6))
def test_every_request_can_be_put_together_again(calls):
    histories = [[{"role": "user", "content": str(n)} for n in call] for call in calls]
    whole = []
    for call, entry in enumerate(transcript_of(*((history, []) for history in histories)).as_json()):
        messages, repeated = entry["request"]["messages"], entry.get("repeated", {}).get("messages", [])
        assert not any(message in earlier for message in messages for earlier in whole)
        if isinstance(repeated, int):
            repeated = [{"at": 0, "call": call - 1, "from": 0, "count": repeated}]
        for each in repeated:
            messages[each["at"] : each["at"]] = whole[each["call"]][each["from"] :][: each["count"]]
        whole.append(messages)
    assert whole == histories


def test_results_find_their_calls_and_nothing_is_told_twice():
    def results(*pairs):
        blocks = [{"type": "tool_result", "tool_use_id": key, "content": text} for key, text in pairs]
        return {"role": "user", "content": blocks}

    uses = [USE | {"id": "a"}, USE | {"id": "b"}]
    example = {"role": "assistant", "content": [USE | {"id": "example"}]}
    question, echo = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": uses}
    cached = {"role": "user", "content": [{"type": "text", "text": "Why?", "cache_control": {}}]}
    trace = transcript_of(
        ([example, cached], uses),
        ([example, question, echo, results(("b", "second"), ("a", "first"))], []),
        ([question, echo, results(("b", "…"), ("a", "…")), question], [{"type": "text", "text": "So."}]),
    ).trace()
    assert [call["result"] for call in trace.tool_calls] == ["first", "second"]
    assert [each["content"] for each in trace.messages] == ["", "Why?", "", "second", "first", "Why?", "So."]
