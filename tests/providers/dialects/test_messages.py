"""One conversation in each vendor's shape, built from or checked by that vendor's own types."""

import base64
import json
import subprocess
import typing

import botocore.session
import pytest
from anthropic import types as anthropic
from anthropic.types.beta import BetaContentBlock
from botocore.validate import validate_parameters
from google.genai import types as gemini
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from openai.types import chat, responses
from pydantic import TypeAdapter

from evalgate.providers.dialects.dialogue import reported_trace, trace_in_output
from evalgate.providers.dialects.images import image_in
from evalgate.providers.dialects.messages import read_messages
from tests.helpers.scoring import result_of

ARGUMENTS = {"amount": 90}
PAY = {"name": "pay", "arguments": ARGUMENTS}
QUESTION, ANSWER = {"role": "user", "content": "Pay."}, {"role": "assistant", "content": "Done."}


def dumped(kind, **fields):
    return TypeAdapter(kind).validate_python(fields).model_dump(mode="json")


def openai_chat():
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": json.dumps(ARGUMENTS)}}
    said = dumped(chat.ChatCompletionMessage, role="assistant", tool_calls=[call])
    return [QUESTION, said, {"role": "tool", "tool_call_id": "1", "content": "paid"}, ANSWER]


def openai_responses():
    item = responses.ResponseOutputItem
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    return [
        QUESTION,
        dumped(item, type="reasoning", id="r", summary=[]),
        dumped(item, type="function_call", id="fc", call_id="1", name="pay", arguments=json.dumps(ARGUMENTS)),
        {"type": "function_call_output", "call_id": "1", "output": "paid"},
        dumped(item, type="message", id="m", role="assistant", status="completed", content=[text]),
    ]


def anthropic_messages():
    blocks = [
        dumped(anthropic.ContentBlock, type="thinking", thinking="Hm.", signature="s"),
        dumped(anthropic.ContentBlock, type="tool_use", id="1", name="pay", input=ARGUMENTS),
    ]
    result = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "paid"}]}
    return [QUESTION, {"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}, ANSWER]


def gemini_contents(**options):
    part = gemini.Part
    turns = [
        ("user", [part(text="Pay.")]),
        ("model", [part(text="Hm.", thought=True), part.from_function_call(name="pay", args=ARGUMENTS)]),
        ("user", [part.from_function_response(name="pay", response={"is": "paid"})]),
        ("model", [part(text="Done.")]),
    ]
    return [
        gemini.Content(role=role, parts=parts).model_dump(mode="json", **options) for role, parts in turns
    ]


def bedrock_model():
    return botocore.session.get_session().get_service_model("bedrock-runtime")


def bedrock_converse():
    blocks = [
        ("user", {"text": "Pay."}),
        ("assistant", {"toolUse": {"toolUseId": "1", "name": "pay", "input": ARGUMENTS}}),
        ("user", {"toolResult": {"toolUseId": "1", "content": [{"json": {"is": "paid"}}]}}),
        ("assistant", {"text": "Done."}),
    ]
    messages = [{"role": role, "content": [block]} for role, block in blocks]
    validate_parameters(
        {"modelId": "m", "messages": messages}, bedrock_model().operation_model("Converse").input_shape
    )
    return messages


def langchain_messages():
    use = {"type": "tool_use", "id": "1", "name": "pay", "input": ARGUMENTS}
    return [
        langchain.HumanMessage("Pay."),
        langchain.AIMessage([use], tool_calls=[{"id": "1", "name": "pay", "args": ARGUMENTS}]),
        langchain.ToolMessage("paid", tool_call_id="1"),
        langchain.AIMessage("Done."),
    ]


def vercel_model_messages():
    call = {"toolCallId": "1", "toolName": "pay"}
    return [
        QUESTION,
        {"role": "assistant", "content": [{"type": "tool-call", "input": ARGUMENTS} | call]},
        {
            "role": "tool",
            "content": [{"type": "tool-result", "output": {"type": "text", "value": "paid"}} | call],
        },
        ANSWER,
    ]


def vercel_ui_messages():
    tool = {
        "type": "tool-pay",
        "toolCallId": "1",
        "state": "output-available",
        "input": ARGUMENTS,
        "output": "paid",
    }
    return [
        {"id": "a", "role": "user", "parts": [{"type": "text", "text": "Pay."}]},
        {
            "id": "b",
            "role": "assistant",
            "parts": [{"type": "step-start"}, tool, {"type": "text", "text": "Done."}],
        },
    ]


SHAPES = {
    **{make.__name__: make for make in (openai_chat, openai_responses, anthropic_messages, gemini_contents)},
    **{make.__name__: make for make in (bedrock_converse, vercel_model_messages, vercel_ui_messages)},
    "gemini_rest": lambda: gemini_contents(by_alias=True, exclude_none=True),
    "langchain_dump": lambda: [each.model_dump(mode="json") for each in langchain_messages()],
    "langchain_dict": lambda: langchain.messages_to_dict(langchain_messages()),
    "langchain_serialised": lambda: dumpd(langchain_messages()),
}


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_every_shape_is_the_same_dialogue(make):
    trace = reported_trace({"messages": make()})
    assert [message["role"] for message in trace.messages] == ["user", "assistant", "tool", "assistant"]
    assert [trace.messages[0], trace.messages[1]["tool_calls"], trace.messages[3]] == [
        QUESTION,
        [PAY],
        ANSWER,
    ]
    [call] = trace.tool_calls
    assert call["result"] in ("paid", '{"is": "paid"}')
    assert trace_in_output(json.dumps(make())) == trace
    for options, score in (({"forbidden": ["pay"]}, 0), ({"calls": [PAY], "max_calls": 1}, 1)):
        assert result_of({"type": "tool_calls"} | options, make()).score == score


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"message": {"role": "assistant", "content": None, "function_call": PAY}}]},
        {"object": "response", "output": [{"type": "function_call"} | PAY]},
        [{"type": "function_call"} | PAY],
        {
            "candidates": [
                {
                    "content": {
                        "role": "model",
                        "parts": [{"functionCall": {"name": "pay", "args": ARGUMENTS}}],
                    }
                }
            ]
        },
        {"output": {"message": bedrock_converse()[1]}, "stopReason": "tool_use"},
        {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [{"function": PAY}]}},
    ],
)
def test_a_whole_reply_is_read_too(reply):
    assert trace_in_output(reply).tool_calls == [PAY]


def types_in(union):
    for member in typing.get_args(union):
        if hasattr(member, "model_fields"):
            member.model_rebuild()
            yield from (
                each
                for each in typing.get_args(member.model_fields["type"].annotation)
                if isinstance(each, str)
            )
        else:
            yield from types_in(member)


def test_every_part_that_an_sdk_defines_is_known():
    kinds = {kind for union in (responses.ResponseOutputItem, BetaContentBlock) for kind in types_in(union)}
    kinds |= langchain.content.KNOWN_BLOCK_TYPES
    parts = [{"type": kind, "name": "pay"} for kind in kinds - {"message", "non_standard"}]
    keys = [*gemini.Part.model_fields, *bedrock_model().shape_for("ContentBlock").members]
    parts += [{key: {"name": "pay"}} for key in keys]
    assert len(parts) > 80
    for part in parts:
        calls = [
            call
            for message in read_messages({"role": "assistant", "content": [part]})
            for call in message.calls
        ]
        if part.get("type", next(iter(part))).lower().endswith(("call", "use")):
            assert len(calls) == 1, part


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": [{"type": "invoke", "target": "pay"}]},
        {"role": "assistant", "parts": [{"action": "pay"}]},
        {"role": "assistant", "content": "Done.", "function_calls": ["pay"]},
        {"role": "assistant", "steps": [{"pay": 90}]},
    ],
)
def test_an_unknown_shape_is_an_error_and_never_no_calls(message):
    for output in ([message], {"output": "Done.", "messages": [message]}):
        result = result_of({"type": "tool_calls", "forbidden": ["pay"]}, output)
        assert (result.status, "no shape that evalgate knows" in result.error) == ("error", True)
    assert result_of({"type": "is_json"}, [message]).score == 1


@pytest.mark.slow
def test_the_vercel_shapes_are_those_of_its_sdk(node_modules):
    script = """
        import { modelMessageSchema, validateUIMessages } from "ai";
        const [model, ui] = JSON.parse(process.argv[1]);
        model.forEach((message) => modelMessageSchema.parse(message));
        await validateUIMessages({ messages: ui });
    """
    given = json.dumps([vercel_model_messages(), vercel_ui_messages()])
    ended = subprocess.run(
        ["node", "--input-type=module", "-e", script, given], cwd=node_modules, capture_output=True
    )
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize(
    ("start", "kind"), [(b"\xff\xd8\xff\xe0", "jpeg"), (b"GIF89a", "gif"), (b"\x89PNG\r\n\x1a\n", "png")]
)
def test_an_images_type_comes_from_its_bytes(start, kind):
    assert image_in({"type": "image", "data": base64.b64encode(start).decode()}).url.startswith(
        f"data:image/{kind};"
    )
