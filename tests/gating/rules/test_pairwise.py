import json
import re

import pytest

from evalgate.scorers.judged.reply import read_winner
from evalgate.util.errors import Unjudged
from tests.helpers.model_server import error
from tests.helpers.project import numbered

JUDGE = "openai/gpt-4o-mini"
TEN = numbered(10, expected=None)


def shown(call):
    return [
        re.search(rf"(?s)<{tag}-(\w+)>\n(.*)\n</{tag}-\1>", call.prompt)[2] for tag in ("first", "second")
    ]


def says(winner):
    return json.dumps({"rationale": "It reads better.", "winner": winner})


def prefers_more_stars(call):
    first, second = (text.count("*") for text in shown(call))
    return says("first" if first > second else "second" if second > first else "tie")


def written(project, outputs, **pairwise):
    gate = {"pairwise": {"criteria": "Vivid.", "max_net_loss": 0.1, **pairwise}}
    rows = [each if isinstance(each, dict) else {"output": each} for each in outputs]
    return project.recorded(rows, numbered(len(rows), expected=None), scorers=[], gate=gate, judge=JUDGE)


@pytest.fixture
def main(project, model):
    model.answer = prefers_more_stars
    written(project, ["**"] * 10).run(out="main").exits(0)
    assert not model.take_calls()
    return "--baseline", "main"


def test_a_worse_text_is_blocked_and_a_rerun_is_free(project, model, main):
    run = (
        written(project, ["*"] * 7 + ["***", "**", "* *"])
        .run(*main)
        .exits(1, "the judge prefers the baseline")
    )
    assert run.verdict["pairwise"] == {"wins": 1, "losses": 7, "ties": 2, "flips": 0}
    assert (len(model.take_calls()), run.stats["live_calls"]) == (18, 18)
    assert run.stats["usage"]["judges"]["cost"] == run.stats["spend"] > 0
    for phrase in ("Cases that lost to the baseline (7)", "It reads better.", "from 2 to 2 characters"):
        assert phrase in run.summary
    assert project.evalgate("gate", run.folder, *main, out="again").exits(1).verdict == run.verdict
    assert project.run(*main).verdict == run.verdict
    project.run(*main, "--accept").exits(0)
    assert not model.take_calls()


def test_a_loss_that_may_be_chance_only_warns(project, main):
    written(project, ["*"] * 4 + ["**"] * 6).run(*main).exits(0, "over the limit but may be chance")
    written(project, ["*"] * 5 + ["**"] * 5).run(*main).exits(1)
    written(project, ["*"] * 5 + ["**"] * 5, max_net_loss=0.5).run(*main).exits(
        1, "needs a look", "max_net_loss went from"
    )


def test_a_judge_that_goes_by_the_order_decides_nothing(project, model, main):
    model.answer = lambda call: says("first")
    run = written(project, ["*"] * 10).run(*main).exits(3, "flipped with the order in 10 of 10")
    assert run.verdict["pairwise"] == {"wins": 0, "losses": 0, "ties": 10, "flips": 10}


@pytest.mark.parametrize("answer", [error(503), "I cannot say."])
def test_a_judge_without_a_verdict_makes_it_inconclusive(project, model, main, answer):
    model.answer = lambda call: answer
    run = written(project, ["*"] * 6 + ["**"] * 4).run(*main, "--set", "providers.openai.max_wait=0.1")
    run.exits(3, "6 cases got no pairwise verdict")


def test_a_crash_loses_without_a_call(project, model, main):
    written(project, [{"error": "boom"}] * 5 + ["**"] * 5).run(*main).exits(1, "5 cases crashed")
    assert not model.take_calls()


def test_crashes_that_only_move_between_cases_are_no_loss_and_offset_no_other(project, model):
    model.answer, crashes = prefers_more_stars, [{"error": "boom"}] * 6
    written(project, crashes + ["**"] * 14).run(out="main")
    written(project, ["**"] * 14 + crashes).run("--baseline", "main").exits(0)
    written(project, ["**"] * 6 + ["*"] * 6 + ["**"] * 8).run("--baseline", "main").exits(1)


def test_a_verdict_that_is_missing_is_named_even_where_it_cannot_decide(project, model, main):
    model.answer = lambda call: "I cannot say."
    written(project, ["*"] * 2 + ["**"] * 8).run(*main).exits(0, "2 cases got no pairwise verdict")


def test_a_panel_outvotes_one_judge(project, model, main):
    model.answer = lambda call: says("first") if call.body["model"] == "a" else prefers_more_stars(call)
    run = written(project, ["*"] * 10, judges=["openai/a", "openai/b", "openai/c"]).run(*main)
    assert run.exits(1, "edited, or its judge").verdict["pairwise"]["losses"] == 10


@pytest.mark.long
def test_shards_reach_the_verdict_of_one_run(project, main):
    whole = written(project, ["*"] * 7 + ["**"] * 3).run(*main)
    for index in (1, 2):
        project.run(*main, "--shard", f"{index}/2", out=f"shards/{index}").exits(0)
    assert project.evalgate("gate", "shards", *main, out="merged").exits(1).verdict == whole.verdict


def test_verdicts_on_another_baseline_are_not_used(project, main):
    written(project, ["***"] * 10).run(*main, out="change").exits(0)
    written(project, ["****"] * 10).run(out="newer")
    project.evalgate("gate", "change", "--baseline", "newer").exits(3, "No judge has compared these outputs")


def test_the_budget_holds_and_check_counts_the_calls(project, model, main):
    written(project, ["*"] * 10).run(*main, "--set", "budget=0.00003").exits(3, "budget")
    assert len(model.take_calls()) < 20
    project.evalgate("check").exits(0, f"pairwise {JUDGE}: 20 calls")


@pytest.mark.parametrize(
    "reply",
    [
        '{"winner": "A"}',
        '{"winner": "first"} {"winner": "tie"}',
        'It says {"winner": "second"}, oddly.',
        "first",
    ],
)
def test_a_winner_is_never_guessed(reply):
    with pytest.raises(Unjudged):
        read_winner(reply, 'Pick me: {"winner": "second"}')


def test_calibrate_takes_labelled_pairs(project, model):
    model.answer = prefers_more_stars
    project.write("pairs.csv", "input,a,b,winner\nq,**,*,1\nq,*,**,1\nq,*,*,tie\nq,*,***,\n")
    arguments = ["calibrate", "pairs.csv", "--judge", JUDGE, "--columns", "output_1=a,output_2=b"]
    project.evalgate(*arguments).exits(0, "Compared: 3 pairs", "Right: 2", "Wrong: 1", "people 1, judge 2")
    project.write("named.csv", "Input,Output 1,output_2,winner\nq,**,*,1\n")
    project.evalgate("calibrate", "named.csv", "--judge", JUDGE).exits(0, "Right: 1")
    project.edit("pairs.csv", "tie", "both")
    project.evalgate(*arguments).exits(2, "pairs.csv:4: the winner should be 1, 2 or tie")


@pytest.mark.long
def test_gpt_4s_recorded_verdicts_on_llmbar(project, model, data):
    pairs, verdicts = (
        [*map(json.loads, (data / f"llmbar/{name}.jsonl").read_text().splitlines())]
        for name in ("pairs", "verdicts")
    )
    recorded = {each["id"]: each for each in verdicts if each["judge"] == "GPT-4"}
    replies = {}
    for pair in pairs:
        one, two, verdict = pair["output_1"].strip(), pair["output_2"].strip(), recorded[pair["id"]]
        replies[pair["input"], one, two] = says("first" if verdict["winner_12"] == 1 else "second")
        replies[pair["input"], two, one] = says("first" if verdict["winner_21"] == 2 else "second")

    def answer(call):
        asked = re.search(r"(?s)<input-(\w+)>\n(.*)\n</input-\1>", call.prompt)[2]
        return replies[asked, *(text.replace("(no output)", "") for text in shown(call))]

    model.answer = answer
    run = project.evalgate("calibrate", data / "llmbar/pairs.jsonl", "--judge", JUDGE, "--json").exits(0)
    assert [json.loads(run.stdout)[key] for key in ("right", "wrong", "flips")] == [339, 50, 30]


def test_a_suite_too_small_for_the_sign_test_cannot_lose_and_pass(project, main):
    written(project, ["**"] * 4).run(out="small")
    written(project, ["*"] * 4).run("--baseline", "small").exits(3, "so few cases")
    written(project, ["***"] * 4).run("--baseline", "small").exits(0)


@pytest.fixture
def prompted(project, model):
    """A model whose first six answers lose their stars when the prompt says so."""

    def answer(call):
        if call.body["model"] != "writer":
            return error(503) if "down" in call.prompt else prefers_more_stars(call)
        system = call.messages[0]["content"]
        return ("*" if "plain" in system else f"** {system}") if call.prompt[:2] < "c6" else "**"

    def run(prompt, cases, *options):
        project.write("prompt.txt", prompt)
        target = {"model": "openai/writer", "system": {"file": "prompt.txt"}}
        settings = {"gate": {"pairwise": {"criteria": "Vivid."}}, "providers": {"openai": {"max_wait": 0}}}
        return project.suite(cases, target=target, scorers=[], judge=JUDGE, **settings).run(*options)

    model.answer = answer
    run("Be vivid.", TEN, "--out", "main")
    return lambda prompt, cases: run(prompt, cases, "--baseline", "main")


def test_an_edit_whose_cases_lost_is_the_suspect(prompted):
    run = prompted("Be plain.", TEN).exits(1, "6 cases lost")
    lead = run.summary.partition("<details>")[0]
    assert "+ Be plain." in lead and "10 cases saw this edit, and 6 dropped" in lead


def test_old_cases_that_lost_are_named(prompted):
    run = prompted("Be plain.", TEN[6:]).exits(1)
    assert "as they were: 6 lost):** `c0`" in run.summary and "6 passed" not in run.summary
    prompted("Be very vivid.", TEN[6:]).exits(0)


def test_a_judges_outage_on_old_cases_fails_no_rule(prompted):
    reworded = [case | {"input": f"{case['input']}, please"} for case in TEN[:6]]
    prompted("Calm down.", reworded + TEN[6:]).exits(3)
