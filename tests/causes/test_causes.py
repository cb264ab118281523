import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.providers.dialects.openai import CHAT
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.differences import differences_between
from evalgate.replay.sent_requests import SentRequest, requests_in
from evalgate.replay.transcript import Transcript
from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

AGENT = """
    def answer(text):
        settings = json.load(open("settings.json"))
        own = settings["odd" if int(text[1:]) % 2 else "even"]
        tool = {"type": "function", "function": {"name": "look", "description": settings["description"]}}
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages = [
            {"role": "system", "content": settings["system"]},
            {"role": "user", "content": own.format(text)},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": settings["result"].format(text)},
        ]
        return post({"model": settings["model"], "messages": messages, "tools": [tool]})["content"]
"""
RULES = "\n".join(f"Rule {n}." for n in range(1, 201))
SETTINGS = {
    "system": RULES,
    "odd": "Odd: {}",
    "even": "Even: {}",
    "description": "Looks.",
    "result": "{0} is 4 EUR",
    "model": "m",
}


@pytest.fixture
def edited(project, model):
    def answer(call):
        case = call.messages[-1]["content"][:2]
        return "wrong" if "Never" in call.messages[0]["content"] and case < "c2" else case

    def write(**changes):
        project.write("settings.json", json.dumps(SETTINGS | changes))
        return project

    model.answer = answer
    project.suite(numbered(4), PLAIN_AGENT + AGENT, target=RECORDED, gate={"max_regression": 0.05})
    write()
    return write


def test_one_line_of_a_long_prompt_is_the_cause_of_a_pull_requests_drop(edited, repository, github):
    repository.push().exits(0)
    edited(system=RULES.replace("Rule 37.", "Never ``` @all <b>"))
    run = repository.on_a_new_machine().pull_request().exits(1)
    assert run.verdict["causes"] == [
        {
            "where": "the system prompt, line 37",
            "before": "Rule 37.",
            "after": "Never ``` @all <b>",
            "cases": ["c0", "c1", "c2", "c3"],
            "regressed": ["c0", "c1"],
            "finding": "cause",
            "recovered": ["c0", "c1"],
            "tried": ["c0", "c1"],
            "file": "settings.json",
            "line": 1,
        }
    ]
    comment = github.comments[0]["body"]
    assert (
        "With this line restored, "
        "2 of 2 cases pass again.**\n\n````diff\n- Rule 37.\n+ Never ``` @all <b>\n````" in comment
    )


def test_each_kind_of_edit_is_named(project, edited):
    project.run(out="base").exits(0)

    def causes(**changes):
        found = edited(**changes).run("--baseline", "base").exits(0, "What changed").verdict["causes"]
        return [(each["where"], each["before"], each["after"], len(each["cases"])) for each in found]

    assert causes(odd="Uneven: {}", even="Even: {} Be brief.") == [
        ("the user's message", "Even: …", "Even: … Be brief.", 2),
        ("the user's message", "Odd: …", "Uneven: …", 2),
    ]
    assert causes(description="Finds.") == [("the description of the tool look", "Looks.", "Finds.", 4)]
    assert causes(result="{0} is 4 USD") == [("the result of the tool look", "… is 4 EUR", "… is 4 USD", 4)]
    assert causes(model="n") == [("the model", "m", "n", 4)]
    unchanged = edited().run("--baseline", "base", "--cache", "off").exits(0, "No model request differs")
    assert unchanged.verdict["causes"] == []


def test_a_date_gets_its_suggestion_and_a_miss_explains_itself(project, edited):
    suggestion = "record: {ignore: [date]}"
    edited(system="Today is 2026-03-02.\nBe kind.").run(out="base").exits(0)
    edited(system="Today is 2026-03-03.\nBe kind.")
    project.run("--baseline", "base", "--cache", "only").exits(3, "in the system prompt", suggestion)
    key = project.env.pop("OPENAI_API_KEY")
    project.run("--baseline", "base").exits(2, "OPENAI_API_KEY", "2026-03-02", suggestion)
    project.env["OPENAI_API_KEY"] = key
    assert f"`{suggestion}`" in project.run("--baseline", "base").exits(0, suggestion).summary
    run = edited(system=f"Today is 2026-03-04.\nBe {key}.").run("--baseline", "base").exits(0)
    assert [(each["before"], each["after"]) for each in run.verdict["causes"]][:1] == [
        ("Be kind.", "Be [redacted].")
    ]


def asking(text):
    return SentRequest("openai", CHAT, {"messages": [{"role": "user", "content": text}]})


@given(st.text("ab \n", min_size=1, max_size=30), st.text("ab \n", min_size=1, max_size=30))
def test_any_edit_is_found(before, after):
    difference = next(iter(differences_between(asking(before), asking(after), None)), None)
    assert bool(difference) == (before != after)
    assert not difference or len(set(difference.sides())) == 2


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=6), max_size=6))
def test_a_transcript_gives_its_requests_back(histories):
    bodies = [{"messages": [{"content": text} for text in history], "tools": [1]} for history in histories]
    transcript = Transcript()
    for body in bodies:
        transcript.begin(ModelRequest("openai", CHAT, body)).reply = Reply("")
    assert [request.body for request in requests_in(transcript.as_json())] == bodies


def test_a_date_of_the_cases_own_is_never_passed_over():
    old, new = asking("Book 2026-03-05"), asking("Book 2026-05-03")
    assert differences_between(old, new, ["date"]) == []
    assert differences_between(old, new, ["date"], "Book 2026-03-05")[0].suggestion == []
