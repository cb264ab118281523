"""`evalgate import`."""

import gzip
import json
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.suite.traces.reading import TraceStore
from evalgate.suite.traces.span import read_span
from evalgate.suite.traces.trace_case import PassedOver, case_in
from evalgate.util.progress import Watcher
from tests.helpers.agents import RECORDED
from tests.helpers.model_server import Says

PYDANTIC_AI = """
    from pydantic_ai import Agent
    agent = Agent("openai-chat:gpt-4o", instructions="Be brief.")

    @agent.tool_plain
    def get_weather(city: str) -> str:
        return "rain"

    def answer(text):
        return agent.run_sync(text).output

    if __name__ == "__main__":
        from google.protobuf.json_format import MessageToJson
        from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from pydantic_ai import InstrumentationSettings

        provider, kept = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(export.SimpleSpanProcessor(kept))
        Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
        answer("How is the weather in Oslo?")
        print(MessageToJson(encode_spans(kept.get_finished_spans())))
"""


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def span(trace, attributes, number=1, parent="", **more):
    ids = {"trace_id": f"t{trace}", "span_id": f"s{number}", "parent_span_id": parent}
    return ids | {"start_time": number, "end_time": number + 1, "attributes": attributes} | more


def chat(trace, question, answer="Yes.", history=(), **more):
    messages = {"input": [*history, said("user", question)], "output": [said("assistant", answer)]}
    attributes = {f"gen_ai.{side}.messages": json.dumps(each) for side, each in messages.items()}
    return span(trace, {"gen_ai.operation.name": "chat"} | attributes, **more)


def imported(project, spans, *options):
    project.write("traces.jsonl", spans)
    return project.evalgate("import", "traces.jsonl", *options), [
        *map(json.loads, project.lines("cases.jsonl"))
    ]


@pytest.mark.parametrize(
    ("name", "question", "answer", "tools"),
    [
        ("pydantic-ai", "What's the weather like in Seattle right now?", "62°F", ["get_weather"]),
        (
            "openai-agents",
            "Look up the stock price for AMZN",
            "$240,980",
            ["ask_research_specialist", "ask_math_specialist"],
        ),
        ("smolagents", "What is the population of Tokyo?", "14 million", ["web_search", "final_answer"]),
        ("jaeger-helm", "list all Helm releases", "two Helm releases", ["helm_list_releases"]),
        ("otlp-rag", "what was meta's revenue in Q4 2023", "$40.1 billion", []),
    ],
)
def test_real_traces_in_any_order(data, tmp_path, name, question, answer, tools):
    store = TraceStore(Watcher())
    store.read(data / f"traces/{name}.json")
    [trace] = store.traces()
    case = case_in(trace.spans, errors=False)
    assert case["input"].startswith(question) and answer in case["expected"]
    assert [call["name"] for call in case["expected_calls"]] == tools
    for seed in range(20):
        assert case_in(random.Random(seed).sample(trace.spans, len(trace.spans)), errors=False) == case


CALL = {"name": "look", "arguments": {"n": 1}}
CONVENTIONS = {
    "vercel": [
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.prompt.messages": '[{"role": "user", "content": "Q"}]',
        },
        {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "look", "ai.toolCall.args": '{"n": 1}'},
        {"ai.operationId": "ai.generateText.doGenerate", "ai.response.text": "A"},
    ],
    "openllmetry": [
        {
            "gen_ai.prompt.0.content": "Q",
            **{f"gen_ai.completion.0.tool_calls.0.{k}": v for k, v in CALL.items()},
        },
        {"gen_ai.prompt.0.content": "Q", "gen_ai.completion.0.content": "A"},
    ],
    "langfuse": [
        {"langfuse.observation.type": "span", "langfuse.observation.input": '{"question": "Q"}'},
        {"langfuse.observation.type": "tool", "langfuse.observation.input": '{"n": 1}'},
        {"langfuse.observation.type": "generation", "langfuse.observation.output": "A"},
    ],
}


@given(st.sampled_from([*CONVENTIONS]), st.randoms(use_true_random=False))
def test_each_convention_in_any_order(convention, chance):
    spans = [read_span(span(1, each, n, name="look")) for n, each in enumerate(CONVENTIONS[convention], 1)]
    chance.shuffle(spans)
    assert case_in(spans, errors=False) == {"input": "Q", "expected": "A", "expected_calls": [CALL]}


def test_the_older_events_and_a_conversation():
    told = [
        ("user.message", "Hi"),
        ("assistant.message", "Hello"),
        ("user.message", "Bye"),
        ("choice", "Bye!"),
    ]
    events = [{"name": f"gen_ai.{name}", "attributes": {"content": text}} for name, text in told]
    case = case_in([read_span(span(1, {"gen_ai.operation.name": "chat"}, events=events))], errors=False)
    assert (case["turns"], case["expected"]) == (["Hi", "Bye"], "Bye!")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gzip"])
@pytest.mark.parametrize("indent", [None, 1])
def test_files_as_they_are_saved(tmp_path, encoding, indent):
    text = "\r\n".join(
        json.dumps(
            {"batches": [{"scopeSpans": [{"spans": [chat(n, "é")]}]}]}, indent=indent, ensure_ascii=False
        )
        for n in (1, 2)
    )
    path, store = tmp_path / ("a.gz" if encoding == "gzip" else "a.json"), TraceStore(Watcher())
    path.write_bytes(gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding))
    store.read(path)
    assert [case_in(trace.spans, errors=False)["input"] for trace in store.traces()] == ["é", "é"]


def test_importing_again_keeps_edits_and_deletions(project):
    traces = [chat(1, "One?"), chat(2, " One? "), chat(3, "Two?"), chat(4, "Three?")]
    run, cases = imported(project, traces)
    run.exits(0, "4 traces read, 3 used, 1 passed over", "the same request")
    assert run.stdout.splitlines()[-1].endswith("`evalgate run --set cases=cases.jsonl`.")
    edited = [cases[0] | {"id": "mine", "input": "Uno?", "expected": "No."}, cases[1]]
    project.write("cases.jsonl", edited)
    run, cases = imported(project, [*traces, chat(5, "Four?"), chat(0, "Three?")])
    assert (cases[:2], [case["metadata"] for case in cases[2:]]) == (edited, [{"trace_id": "t5"}])


def test_what_is_passed_over_has_its_place_and_reason(project):
    failed = chat(2, "Why?", status={"code": 2, "message": "Boom"})
    rows = [
        chat(1, "Fine?"),
        failed,
        span(3, {"gen_ai.operation.name": "chat"}),
        chat(4, "Whole?"),
        span(5, 7),
    ]
    text = "".join(json.dumps(row) + "\n" for row in rows) + json.dumps(chat(4, "Cut", number=2))[:60]
    run, cases = imported(project, text)
    run.exits(
        0,
        "not valid JSON (traces.jsonl:6)",
        "CAPTURE_MESSAGE_CONTENT",
        "--errors (traces.jsonl:2)",
        "traces.jsonl:5",
    )
    assert [case["input"] for case in cases] == ["Fine?"]
    case = imported(project, text, "--errors")[1][-1]
    assert (case["input"], case["metadata"]["error"], "expected" in case) == ("Why?", "Boom", False)


def test_a_failure_writes_nothing(project):
    project.write("good.jsonl", [chat(1, "Fine?")])
    project.write("cut.json", json.dumps([chat(2, "A"), chat(3, "B")], indent=1)[:-30])
    project.evalgate("import", "good.jsonl", "cut.json").exits(2, "cut.json: after 1 span")
    assert not (project.path / "cases.jsonl").exists()


def test_a_sample_is_the_same_each_time(project):
    traces = [chat(n, f"{n}?") for n in range(30)]
    first = imported(project, traces, "--sample", 5)[1]
    assert len(first) == 5 and imported(project, traces[::-1], "--sample", 5)[1] == first


def test_calls_that_are_not_one_exchange():
    def case(*spans, errors=False):
        return case_in([*map(read_span, (span(1, {}, 0), *spans))], errors=errors)

    rewrite = chat(1, "Weather?", "weather today", parent="s0")
    failed = span(1, {"gen_ai.operation.name": "chat", "error.type": "RateLimitError"}, 2, "s0")
    assert case(rewrite, failed, errors=True)["tags"] == ["failed"]
    assert case(rewrite, chat(1, "Make a title.", number=2, parent="s0"))["tags"] == ["unsure"]
    assert (
        case(chat(1, "Keep it short.", history=[said("user", "Sum up.")]))["input"]
        == "Sum up.\n\nKeep it short."
    )
    with pytest.raises(PassedOver, match="image"):
        case(chat(1, "What is it?", history=[{"role": "user", "parts": [{"type": "uri", "uri": "a.png"}]}]))


def test_a_call_that_two_instrumentations_describe_counts_once():
    asked = CONVENTIONS["openllmetry"]
    spans = [span(1, asked[0], 1, end_time=9), span(1, asked[0], 2, "s1"), span(1, asked[1], 10)]
    assert case_in([*map(read_span, spans)], errors=False)["expected_calls"] == [CALL]


def test_secrets_go_even_where_personal_data_is_kept(project):
    traces = [chat(1, "I am a@shop.example, with sk-abcdefghijklmnopqrstuvw123")]
    assert (
        imported(project, traces, "--keep-personal")[1][0]["input"] == "I am a@shop.example, with [redacted]"
    )
    assert "shop.example" not in imported(project, [chat(2, "b@shop.example")])[1][1]["input"]


def test_opentelemetrys_messages_are_understood_elsewhere(project, model):
    project.suite(
        [{"input": [said("user", "c0")], "expected": "c0"}], target={"model": "openai/m"}
    ).run().exits(0)
    reply = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "1", **CALL}]}]
    reply += [
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "result": "ok"}]},
        said("assistant", "c0"),
    ]
    assert project.recorded([{"output": reply}]).run().exits(0).result["tool_calls"] == [
        CALL | {"result": "ok"}
    ]


@pytest.mark.slow
def test_a_fresh_export_of_pydantic_ai_runs_as_a_suite(project, model, python):
    model.answer = lambda call: (
        "It rains." if "rain" in str(call.messages) else Says(calls=[("get_weather", {"city": "Oslo"})])
    )
    scorers = [{"type": "exact_match"}, {"type": "tool_calls"}]
    project.suite("cases.jsonl", PYDANTIC_AI, target=RECORDED | {"interpreter": python}, scorers=scorers)
    project.write(
        "export.json", subprocess.check_output([python, "app.py"], cwd=project.path, env=project.env)
    )
    project.evalgate("import", "export.json").exits(0, "Added 1 case")
    result = project.run().exits(0).result
    assert (result["input"], result["score"], result["tool_calls"][0]["name"]) == (
        "How is the weather in Oslo?",
        1,
        "get_weather",
    )


@pytest.mark.parametrize(
    ("name", "question"), [("positional-and-keyword", "Q mixed args"), ("two-positional", "Q two args")]
)
def test_the_request_among_a_functions_arguments(project, data, name, question):
    project.evalgate("import", data / f"traces/langfuse-5.3-otlp-{name}.json").exits(0)
    [case] = map(json.loads, project.lines("cases.jsonl"))
    assert (case["input"], case.get("tags")) == (question, None)


def test_two_arguments_that_could_each_be_the_request_are_unsure():
    given = json.dumps({"args": ["Why so?", "Some notes."], "kwargs": {}})
    observed = {"type": "span", "input": given, "output": "A"}
    attributes = {f"langfuse.observation.{key}": value for key, value in observed.items()}
    assert case_in([read_span(span(1, attributes))], errors=False)["tags"] == ["unsure"]


def test_mlflows_own_export_quotes_its_texts(project, data):
    project.evalgate("import", data / "traces/mlflow-3.19-to_json-quoted-answer.json").exits(0)
    assert [json.loads(line)["expected"][0].isalpha() for line in project.lines("cases.jsonl")] == [True]


def test_reasoning_is_no_part_of_the_answer():
    attributes = {"openinference.span.kind": "LLM", "llm.input_messages.0.message.role": "user"}
    attributes |= {"llm.input_messages.0.message.content": "Capital?"}
    for number, (kind, text) in enumerate([("reasoning", "Sydney? No."), ("text", "Canberra")]):
        part = f"llm.output_messages.0.message.contents.{number}.message_content"
        attributes |= {f"{part}.type": kind, f"{part}.text": text}
    assert case_in([read_span(span(1, attributes))], errors=False)["expected"] == "Canberra"


@pytest.mark.parametrize("side", ["input", "output"])
def test_messages_that_a_limit_has_cut_are_passed_over(side):
    whole = chat(1, 'Is {"a": 1 valid?', history=[said("system", "Secret rules.")])
    assert case_in([read_span(whole)], errors=False)["input"] == 'Is {"a": 1 valid?'
    text = whole["attributes"][name := f"gen_ai.{side}.messages"]
    for length in range(4, len(text)):
        whole["attributes"][name] = text[:length]
        with pytest.raises(PassedOver, match="cut"):
            case_in([read_span(whole)], errors=False)


@pytest.mark.parametrize(
    ("start", "middle", "times", "said"),
    [
        (b"", b"[", 20_000, "nested more than 100"),
        (b'{"a": "', b"x", 20_000_000, "over the limit"),
        (b"[", b"[],", 1_000_000, "over the limit"),
        (json.dumps(chat(1, "A")).encode() + b'\n{"a": 1}', b"\n", 200_000, "holds no span"),
    ],
    ids=["deep", "long", "wide", "blank"],
)
def test_a_small_file_that_holds_too_much_is_refused(project, start, middle, times, said):
    project.write("traces.json.gz", gzip.compress(start + middle * times))
    project.evalgate("import", "traces.json.gz").exits(2, "traces.json.gz: after", said)


@pytest.mark.long
def test_a_long_line_among_short_ones_and_brackets_within_texts_are_read(project):
    long = {"spans": [chat(n, f'{n} \\"' + "[" * 100_000) for n in range(3, 33)]}
    assert len(imported(project, [chat(1, "A"), chat(2, "B"), long, chat(33, "C")])[1]) == 33


def test_langfuses_own_export(project, data):
    document = json.loads((data / "traces/langfuse-ui-autogen.json").read_text())
    forms = [json.dumps(document, indent=1), json.dumps([document]), json.dumps(document) + '\n{ "data": []}']
    for number, text in enumerate(forms):
        project.write("export.json", text)
        project.evalgate("import", "export.json", "--out", f"{number}.jsonl").exits(0)
        [case] = map(json.loads, project.lines(f"{number}.jsonl"))
        assert (case["input"], case["expected"]) == ("Say 'Hello World!'", "Hello World!")


@pytest.mark.parametrize(
    "row",
    [
        {
            "id": "a",
            "traceId": "t",
            "parentObservationId": None,
            "type": "SPAN",
            "input": "Hi?",
            "output": "Yes",
        },
        {
            "id": "a",
            "trace_id": "t",
            "run_type": "chain",
            "inputs": {"q": "Hi?"},
            "outputs": {"output": "Yes"},
        },
        {
            "span_id": "a",
            "root_span_id": "a",
            "span_attributes": {"type": "task"},
            "input": "Hi?",
            "output": "Yes",
        },
    ],
)
def test_the_rows_of_langfuse_langsmith_and_braintrust(project, row):
    project.write("rows.json", json.dumps({"data": [row]}))
    project.evalgate("import", "rows.json").exits(0)
    assert json.loads(project.lines("cases.jsonl")[0]).items() >= {"input": "Hi?", "expected": "Yes"}.items()
