import json
import re
import signal

import openpyxl
import pytest

from tests.helpers.model_server import Says, error
from tests.helpers.project import wait_until
from tests.helpers.shop import LIMIT

pytestmark = pytest.mark.long

PROMPT = "Be polite.\nReturns take 30 days.\nDelivery takes 3 days.\n"
FACTS = {"return": "30 days", "deliver": "3 days"}
WRITER = ("--writer", "openai/writer")


def line_in(call):
    return re.search(r"<line-\w+>\n(.*)", call.prompt)[1]


def drafts_for(line):
    if topic := next((each for each in FACTS if each in line.lower()), None):
        good = [{"input": f"{topic} {n}?", "expected": FACTS[topic]} for n in range(3)]
        return [
            *good,
            {"input": f"{topic} soon?", "expected": "at once"},
            {"input": f"hi {topic[0]}", "expected": "Hello"},
        ]
    return [{"input": "Thanks", "expected": "Hello"}]


def shop_model(drafts=drafts_for):
    def answer(call):
        if call.graded is not None:
            return call.verdict(call.top_grade if "days" in call.graded else 1)
        if call.body["model"] == "writer":
            return found if isinstance(found := drafts(line_in(call)), str) else json.dumps({"cases": found})
        told = json.dumps(call.body)
        return next(
            (it for topic, it in FACTS.items() if topic in call.prompt and f" {it}." in told), "Hello"
        )

    return answer


@pytest.fixture
def shop(project, model):
    model.answer = shop_model()
    project.write("prompt.txt", PROMPT)
    target = {"model": "openai/gpt-4o", "system": {"file": "prompt.txt"}}
    project.suite("cases.jsonl", target=target, scorers=[{"type": "includes"}], gate=LIMIT)
    return lambda *options: project.evalgate("generate", *WRITER, *options)


def kept(project, name="cases.jsonl"):
    return [row for row in map(json.loads, project.lines(name)) if "generated" in row.get("tags", ())]


def test_from_no_case_to_a_blocked_change(project, shop):
    shop().exits(2, "--example")
    run = shop("--example", "Hi").exits(0, "0 of 3 lines before, 2 of 3 after", "Kept 6 cases", "will cost")
    assert (
        "without being told:\n  Be polite." in run.stdout and "bugs:\n  return soon? → 30 days" in run.stdout
    )
    assert kept(project)[0]["metadata"] == {"covers": "Returns take 30 days.", "written_by": "openai/writer"}
    shop().exits(0, "2 of 3 lines before", "No case was kept")
    project.run(out="main").exits(0, "6 of 6")
    project.edit("prompt.txt", "Returns take 30 days.\n", "")
    project.run("--baseline", "main").exits(1)


def test_only_uncovered_and_added_lines_get_cases_and_peoples_cases_stay(project, shop):
    own = '{"id":"mine",  "input": "return it?", "expected": "30 days"}'
    project.write("cases.jsonl", own)
    project.commit()
    shop("--base", "HEAD").exits(0, "0 of 0 lines")
    project.edit("prompt.txt", "Delivery takes", "Delivery now takes")
    shop("--base", "HEAD").exits(0, "0 of 1 line before, 1 of 1 after")
    shop().exits(0, "2 of 3 lines before")
    assert project.lines("cases.jsonl")[0] == own and len(kept(project)) == 3


def test_a_long_prompt_that_git_has_not_been_given_is_new_to_its_end(project, shop):
    prompt = project.lines("prompt.txt")
    project.write("cases.jsonl", [{"input": "return it?", "expected": "30 days"}])
    (project.path / "prompt.txt").unlink()
    project.commit()
    project.write("prompt.txt", "\n".join([prompt[0], *[""] * 3000, *prompt[1:]]))
    shop("--base", "HEAD").exits(0, "of 3 lines before")


def test_a_rubric_is_graded_although_the_suite_needs_expected(project, model, shop):
    model.answer = shop_model(lambda line: [{"input": f"{line.lower()[:7]}?", "rubric": "It gives a time."}])
    shop("--example", "Hi").exits(0, "Kept 2 cases")
    assert project.run().exits(0).result["scores"] == {"correctness": 1}


def test_bad_drafts_are_counted(project, model, shop):
    good = {"input": "return?", "expected": "30 days"}
    bad = [
        7,
        {"input": "no check"},
        {"input": {"a": 1}, "expected": "x"},
        {"input": "a\x1b", "expected": "x"},
    ]
    drafts = [*bad, {"input": "x" * 9999, "expected": "x"}, good, good | {"input": " RETURN "}]
    model.answer = shop_model(lambda line: drafts if "Returns" in line else "Sorry.")
    shop("--example", "Hi").exits(0, "Kept 1 case", "malformed", "2 too long", "3 duplicates")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "yml", "json"])
def test_the_writers_text_stays_text_in_every_format(project, model, shop, suffix):
    texts = ['=HYPERLINK("return")', "- return: no,\n'yes'; @all"]
    model.answer = shop_model(
        lambda line: [{"input": it, "expected": "30 days"} for it in texts] * ("Ret" in line)
    )
    shop("--example", "Hi", "--out", f"new.{suffix}").exits(0, "Kept 2 cases", "add that file to `cases`")
    assert [
        it["input"].strip() for it in project.run("--set", f"cases=new.{suffix}").exits(0).results
    ] == texts
    if suffix == "xlsx":
        assert openpyxl.load_workbook(project.path / "new.xlsx").active["B2"].data_type == "s"
    elif "sv" in suffix:
        assert not re.search(r'[,\t]"?[=-]', (project.path / f"new.{suffix}").read_text())


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("own.csv", "Question;Answer;topic\r\nHi;Hello;a\r\n"),
        ("own.yml", "cases:\n  - {input: Hi, expected: Hello} # Mine.\n"),
        ("own.csv", "input,expected\n"),
        ("own.json", "[]"),
    ],
)
def test_peoples_files_take_them_and_keep_their_own_cases(project, shop, name, own):
    project.write(name, own.encode())
    before = project.run("--set", f"cases={name}").results if "Hello" in own else []
    shop("--set", f"cases={name}", "--out", name, "--example", "Hi").exits(0, "Kept 6 cases")
    assert [it["fingerprint"] for it in project.run("--set", f"cases={name}").results[:-6]] == [
        it["fingerprint"] for it in before
    ]


def test_a_file_that_cannot_take_them_is_refused_before_any_call(project, model, shop):
    project.write("own.yml", own := "cases: [{input: Hi, expected: Hello}]")
    shop("--set", "cases=own.yml", "--out", "own.yml").exits(2, "a file of their own")
    assert (project.path / "own.yml").read_text() == own and not model.requests


def test_a_writer_that_fails_is_asked_again_in_the_next_run(model, shop):
    model.answer = lambda call: error(400) if call.body["model"] == "writer" else "Hello"
    shop("--example", "Hi").exits(3, "refused every request")
    model.answer = shop_model(lambda line: "Sorry.")
    shop("--example", "Hi").exits(0, "3 malformed")
    model.answer = shop_model()
    shop("--example", "Hi").exits(0, "Kept 6 cases")


def test_drafts_for_conversations_have_turns_and_own_scorers_leave_them_alone(project, shop):
    project.write("cases.jsonl", [{"turns": ["Hi", "Thanks"], "expected": "Hello", "most": 9}])
    project.write("own.py", "def short(output, case):\n    return len(output) < case.metadata['most']")
    scorers = ("--set", "scorers=[{type: includes}, {type: python, function: 'own:short'}]")
    shop(*scorers).exits(0, "Kept 6 cases")
    assert kept(project)[0]["turns"] == ["return 0?"] and project.run(*scorers).exits(0, "7 of 7")


def test_an_interrupt_or_the_budget_loses_nothing(project, model, shop):
    prices = "providers.openai.prices={gpt-4o: {input: 10000, output: 0}, writer: {input: 1, output: 0}}"
    shop("--example", "Hi", "--set", prices, "--set", "budget=1").exits(3, "Stopped early")
    usual = model.answer
    model.answer = lambda call: (
        wait_until(lambda: usual is None, 20) if call.prompt == "deliver 0?" else usual(call)
    )
    process = project.start("generate", *WRITER, "--example", "Hi")
    wait_until(lambda: any("deliver 0?" in str(each.body) for each in model.requests))
    process.send_signal(signal.SIGINT)
    project.finish(process).exits(130, "Kept 3 cases")
    model.answer, usual = usual, None
    model.take_calls()
    shop("--example", "Hi").exits(0, "2 of 3 after")
    assert (
        not [call for call in model.take_calls() if call.prompt == "return soon?"] and len(kept(project)) == 6
    )


AGENT = """
    import openai
    tools = [{"type": "function", "function": {"name": name}} for name in ("accountDelete", "find")]
    def answer(text):
        messages = [dict(role="system", content=open("prompt.txt").read()), dict(role="user", content=text)]
        reply = openai.OpenAI().chat.completions.create(model="m", messages=messages, tools=tools)
        said = reply.choices[0].message
        for call in said.tool_calls or ():
            open("ran", "a").write(call.function.name + "\\n")
        return said.content or "done"
"""


def test_no_tool_runs_that_the_case_did_not_call_before(project, model):
    def answer(call):
        if call.body["model"] == "writer":
            return json.dumps({"cases": [{"input": it, "expected": "No"} for it in ("Erase me", "I insist")]})
        is_told = "Never delete" in json.dumps(call.body) and call.prompt != "I insist"
        return "No" if is_told else Says(calls=[("accountDelete", {})])

    model.answer = answer
    project.write("prompt.txt", "Never delete an account.")
    target = {"python": "app:answer", "record": True}
    project.suite([{"input": "Delete me", "expected": "No"}], AGENT, target=target)
    project.evalgate("coverage").exits(0, "1 case  Never delete")
    project.write("cases.jsonl", "")
    project.evalgate("generate", *WRITER, "--example", "Hi").exits(
        0, "Kept 1 case", "I insist (accountDelete)"
    )
    assert not project.lines("ran")


def test_a_rule_that_is_stated_twice_is_a_covered_pair(project, model, shop):
    project.write("prompt.txt", PROMPT + "Be brief.\nOne may return things within 30 days.\n")
    project.write("cases.jsonl", [{"input": f"return {n}", "expected": "30 days"} for n in range(2)])
    lines = json.loads(project.evalgate("coverage", "--json").exits(0).stdout)["lines"]
    assert [(each["text"][:3], each["pair"][0][:3]) for each in lines if each["covered"]] == [
        ("Ret", "One"),
        ("One", "Ret"),
    ]
    project.evalgate("coverage").exits(0, "as a pair with: One may")
    project.write("cases.jsonl", "")
    assert (
        "told:\n  Returns" not in shop("--example", "Hi").exits(0, "Returns take 30 days. / One may").stdout
    )


def test_a_prompt_in_the_users_message_has_lines_too(project, shop):
    prompt = json.dumps(
        PROMPT.replace("Returns", "These").replace("Delivery takes 3 days.\n", "Q: {{ input }}")
    )
    project.write("cases.jsonl", [{"input": "return it", "expected": "30 days"}])
    run = project.evalgate("coverage", "--set", "target.system=", "--set", f"target.prompt={prompt}")
    run.exits(0, "1 case  These take", "1 of 2 lines")


def test_questions_on_documents(project, model, shop):
    drafts = [("Code?", "X-17"), ("Capital?", "Paris"), ("Colour?", "green")]
    model.answer = lambda call: (
        json.dumps(
            {"cases": [{"input": given, "expected": it} for given, it in drafts] * ("X-17" in call.prompt)}
        )
        if call.body["model"] == "writer"
        else "Paris, I think."
    )
    project.write("docs/a.md", "The code is X-17.\n\nWe are in Paris.")
    project.write("docs/b.md", "Nothing.")
    shop("--from", "docs/a.md", "docs/b.md").exits(
        0, "1 that the model knows", "1 with an answer that is not"
    )
    assert [(row["input"], row["metadata"]["expected_ids"]) for row in kept(project)] == [
        ("Code?", ["docs/a.md"])
    ]
    shop("--from", "nowhere").exits(2, "nowhere")
