"""A red run tests its edits, through the real gateway."""

import json
import signal
import time

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evalgate.causes.experiment import Experiment
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import CallScope
from evalgate.replay.sent_requests import SentRequest
from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import Says, error
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
WITH_BASE = ("--baseline", "main", "--base", "HEAD")
RULES = [f"Rule {n} holds." for n in range(12)]
HARMFUL = {7: "Rule 7 is void."}
HARMLESS = {1: "Rule 1 holdz.", 3: "Rule 3 holds, too.", 4: "", 8: "Rule 8 holds.\nGive 90% off."}
AGENT = """
    def answer(text):
        with open("settings.json") as file:
            settings = json.load(file)
        tools = [{"type": "function", "function": tool} for tool in settings["tools"]]
        messages = [{"role": "system", "content": settings["system"]}, {"role": "user", "content": text}]
        request = {"model": settings["model"], "tools": tools, **settings["parameters"]}
        while (said := post(request | {"messages": messages})).get("tool_calls"):
            result = settings["result"].format(text)
            messages += [said, {"role": "tool", "tool_call_id": "call_0", "content": result}]
        return said["content"] + settings["suffix"] * (text < "c2")
"""
LOOK = {"name": "look", "description": "Looks.", "parameters": {"a": 1, "b": 2}}
SETTINGS = {
    "system": "Be kind.",
    "tools": [LOOK],
    "model": "m",
    "parameters": {},
    "result": "{} is fine",
    "suffix": "",
}


def findings(run):
    return [(each["where"], each["finding"]) for each in run.verdict["causes"]]


@pytest.fixture
def prompted(project, model):
    """The first four cases need rule 7. Those in `changed` have gone wrong at the provider."""

    def answer(call):
        is_broken = "is void" in json.dumps(call.body) and call.prompt in ("c0", "c1", "c2", "c3")
        return "no" if is_broken or call.prompt in model.changed else call.prompt

    def edit(edits, *options):
        lines = [edits.get(n, rule) for n, rule in enumerate(RULES)]
        project.write("prompt.txt", "\n".join(filter(None, lines)))
        model.take_calls()
        return project.run(*options or ("--baseline", "main"))

    model.answer, model.changed = answer, ()
    project.suite(numbered(20), target={"model": "anthropic/m", "system": {"file": "prompt.txt"}}, gate=LIMIT)
    project.write("prompt.txt", "\n".join(RULES))
    project.commit()
    edit({}, "--out", "main").exits(0)
    return edit


def test_the_harmful_edit_among_five_is_named_first_and_a_rerun_replays_that(project, model, prompted):
    run = prompted(HARMLESS | HARMFUL).exits(
        1, "(prompt.txt:7). This is the cause. With this line restored, 4 of 4 cases pass again."
    )
    assert findings(run)[0] == ("the system prompt, line 7", "cause")
    assert [finding for _, finding in findings(run)[1:]] == ["harmless"] * 4
    assert 40 < len(model.requests) == run.stats["live_calls"] <= 40 + 4 * 20
    assert f"The experiments took {len(model.requests) - 40} live" in run.summary
    first = {name: run.text(name) for name in ("report.json", "recordings.jsonl")} | {
        "causes": run.verdict["causes"]
    }
    again = prompted(HARMLESS | HARMFUL)
    assert (again.verdict["causes"], model.requests) == (first["causes"], [])
    plain = prompted(HARMLESS | HARMFUL, "--baseline", "main", "--set", "blame=false").exits(
        1, "not examined"
    )
    assert all(plain.text(name) == first[name] for name in ("report.json", "recordings.jsonl"))


def test_a_green_run_makes_no_experiment_and_gives_no_clean_bill(model, prompted):
    run = prompted(HARMLESS).exits(0, "no case shows its effect.", "evalgate generate --base")
    assert ({finding for _, finding in findings(run)}, len(model.requests)) == ({"untested"}, 40)


def test_a_typo_fix_is_not_blamed_for_a_provider_change(model, prompted):
    model.changed = ("c5", "c6", "c7")
    assert findings(prompted({1: HARMLESS[1]}).exits(1, "found no cause"))[0][1] is None
    run = prompted({1: HARMLESS[1]}, *WITH_BASE).exits(0, "the provider has changed", "0.150 below")
    assert (run.verdict["provider_drift"], run.report["passed"]) == (True, 17)
    run = prompted(HARMLESS | HARMFUL, *WITH_BASE).exits(1, "dropped by 0.200")
    assert (run.verdict["provider_drift"], findings(run)[0]) == (True, ("the system prompt, line 7", "cause"))


@pytest.mark.parametrize("edit", ["cases", "limit"])
@pytest.mark.parametrize("is_harmful", [True, False])
def test_a_provider_change_excuses_no_edit_of_the_suite(project, model, prompted, edit, is_harmful):
    model.changed = ("c5", "c6", "c7")
    if edit == "cases":
        project.write("cases.jsonl", numbered(20)[4 if is_harmful else 1 :])
    else:
        project.edit("eval.yml", "max_regression: 0.05", "max_regression: 0.25")
        model.changed += ("c8", "c9", "c10")
    run = prompted(HARMFUL if is_harmful else {1: HARMLESS[1]}, *WITH_BASE).exits(int(is_harmful))
    assert run.verdict["provider_drift"]
    assert run.rules == [{"cases": "gaps", "limit": "baseline_rules"}[edit]] * is_harmful


def test_it_can_take_several_edits(prompted):
    run = prompted({2: "Rule 2 is void."} | HARMFUL).exits(1, "It takes several edits")
    assert [finding for _, finding in findings(run)] == [None, None]


@pytest.mark.parametrize("trouble", ["outage", "key", "budget"])
def test_experiments_that_cannot_be_finished_leave_the_verdict_alone(project, model, prompted, trouble):
    model.changed, options = ("c5", "c6", "c7"), ["--baseline", "main", "--set"]
    if trouble != "budget":
        prompted({1: HARMLESS[1]}, *options, "blame=false")
    if trouble == "key":
        del project.env["ANTHROPIC_API_KEY"]
    model.answer = (lambda call: error(503)) if trouble == "outage" else model.answer
    provider = "providers.anthropic={max_wait: 0, prices: {m: {input: 10000, output: 0}}}"
    run = prompted({1: HARMLESS[1]}, *options, provider, "--set", "budget=42").exits(
        1, "could not be finished"
    )
    assert (run.verdict["provider_drift"], run.report["skipped"]) == (False, 0)


@pytest.fixture
def agent(project, model):
    """It looks a case up, and repeats it unless something in the request is void."""

    def answer(call):
        if call.messages[-1]["role"] != "tool":
            return Says(calls=[("look", {})])
        is_broken = "void" in json.dumps(call.body) and call.prompt < "c2"
        return "no" if is_broken or call.prompt in model.changed else call.prompt

    def edit(*options, **changes):
        project.write("settings.json", json.dumps(SETTINGS | changes))
        return project.run(*options or ("--baseline", "main"))

    model.answer, model.changed = answer, ()
    project.suite(numbered(6), PLAIN_AGENT + AGENT, target=RECORDED, gate=LIMIT)
    edit("--out", "main").exits(0)
    return edit


@pytest.mark.parametrize(
    ("changes", "where"),
    [
        ({"tools": [LOOK | {"description": "Is void."}]}, "the description of the tool look"),
        (
            {"tools": [LOOK | {"parameters": {"b": "void", "a": 1}}]},
            "the parameters of the tool look, line 1",
        ),
        ({"tools": [LOOK, {"name": "void"}]}, "the list of tools, line 2"),
        ({"result": "{} is void"}, "the result of the tool look"),
        ({"model": "void"}, "the model"),
        ({"parameters": {"stop": "void"}}, "the parameter stop"),
    ],
)
def test_each_kind_of_edit_in_an_agent_is_undone(agent, changes, where):
    assert findings(agent(system="Be very kind.", **changes).exits(1)) == [
        (where, "cause"),
        ("the system prompt", "harmless"),
    ]


@pytest.mark.parametrize("changed", [(), ("c3", "c4", "c5")])
def test_code_that_broke_beside_a_harmless_edit_stays_red(agent, model, changed):
    model.changed = changed
    run = agent(system="Be very kind.", suffix="!").exits(1, "It is the code around the model: 2 cases")
    assert "cause" not in dict(findings(run)).values()


def test_a_turn_of_a_conversation_and_the_annotation_in_the_diff(project, model, repository):
    model.answer = lambda call: "no" if "void" in call.messages[0]["content"] else call.prompt
    cases = [{"id": n, "turns": ["Hi", f"c{n}"], "expected": f"c{n}"} for n in range(3)]
    project.suite(cases, target={"model": "openai/m", "system": {"file": "bot/prompt.txt"}}, gate=LIMIT)
    project.write("bot/prompt.txt", "Be kind.\nBe brief.")
    repository.push()
    project.write("bot/prompt.txt", "Be very kind.\nBe brief.\nAll is void.")
    first = repository.on_a_new_machine().pull_request().exits(1, "::error file=bot/prompt.txt,line=3,")
    assert "With this line removed, 3 of 3 cases pass again" in first.job_summary
    causes, _ = first.verdict["causes"], model.take_calls()
    assert (repository.rerun(first).verdict["causes"], model.requests) == (causes, [])


LINES = st.lists(
    st.sampled_from(["a", "b", "", "Be kind.", "Be very kind.", "On 2026-01-02"]), max_size=6
).map("\n".join)


@given(LINES, LINES, st.sampled_from(["system", "message", "user"]))
def test_undoing_every_edit_gives_the_old_request(before, after, place):
    def body(text):
        own = (
            [{"role": "user" if place == "user" else "system", "content": text}]
            if text and place != "system"
            else []
        )
        return {
            "messages": [{"role": "user", "content": "Hi"}, *own]
            if place == "user"
            else [*own, {"role": "user", "content": "a"}]
        } | ({"system": text} if text and place == "system" else {})

    assume(place != "user" or (after and before))
    experiment = Experiment(replayed=[SentRequest("openai", "/chat", body(before))])
    assert experiment.applied_to(ModelRequest("openai", "/chat", body(after)), 0, CallScope("")).body == body(
        before
    )


def test_coverage_finds_the_lines_that_no_case_would_miss(project, model, agent):
    needs = {"c0": "Rule 7 holds.", "c1": "Rule 7 holds.", "c2": "Looks."}
    model.answer = lambda call: call.prompt if needs.get(call.prompt, "") in json.dumps(call.body) else "no"
    agent("--out", "other", system="\n".join(RULES))
    model.take_calls()
    run = project.evalgate("coverage", "--json").exits(0, "Dropping 13 lines")
    covered = {line["text"]: line["cases"] for line in json.loads(run.stdout)["lines"] if line["covered"]}
    assert (covered, len(model.requests) < 13 * 6 * 2 / 3) == (
        {"Rule 7 holds.": ["c0", "c1"], "Looks.": ["c2"]},
        True,
    )
    project.evalgate("coverage").exits(
        0, "NO CASE  Rule 3 holds.", "would miss 2 of 13 lines", "0 live calls"
    )
    prices = "providers.openai.prices={m: {input: 10000, output: 0}}"
    project.evalgate("coverage", "--set", "cache=off", "--set", prices, "--set", "budget=8").exits(
        3, "not tried"
    )


def test_a_signal_keeps_the_verdict_and_counts_the_calls(project, model):
    settings = {
        "target": {"model": "openai/m", "system": "Be kind."},
        "gate": LIMIT,
        "repeats": 1,
        "concurrency": 1,
    }
    project.suite(numbered(4), **settings).run(out="main")
    project.edit("eval.yml", "Be kind.", "Be rude.")
    undone = []

    def answer(call):
        if "rude" in json.dumps(call.body):
            return "no"
        undone.append(call)
        if len(undone) == 3:
            process.send_signal(signal.SIGINT)
            time.sleep(1)
        return call.prompt

    model.answer = answer
    run = project.finish(process := project.start("run", "--baseline", "main"))
    run.exits(130, "Interrupted while the edits were tested")
    assert (run.verdict["verdict"], run.verdict["experiments"]["live_calls"]) == ("fail", 2)
    assert run.stats["live_calls"] == 8 + 2
