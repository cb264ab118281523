"""When a first look leaves doubt, the base commit is run beside the change."""

import json
import re
from collections import Counter

import pytest

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.github_server import GitRepository
from tests.helpers.model_server import error
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
APP = (
    PLAIN_AGENT
    + """
    def answer(text):
        return ask(f"{open('prompt.txt').read()} {text}")
"""
)
FIRST_FIVE = {f"c{n}" for n in range(5)}


class Shop:
    """25 cases. The model is wrong on those of `wrong`, and on those that the prompt names."""

    def __init__(self, project, model, app=APP, record=True, total=25, target=None, **settings):
        self.project, self.model, self.wrong = project, model, set()
        model.answer = self.answer
        project.write(".gitignore", "main\ncut\nevalgate-out\n")
        project.write("prompt.txt", "old")
        target = {"python": "app:answer", "record": record, **(target or {})}
        project.suite(numbered(total), app, target=target, **{"gate": LIMIT} | settings).commit()
        project.run(out="main").exits(0)

    def answer(self, call):
        if call.graded is not None:
            return call.verdict(call.top_grade if call.graded.startswith("c") else 1)
        *prompt, case = call.prompt.split()
        return "no" if case in self.wrong or case in prompt else case

    def change(self, prompt, *options):
        self.project.write("prompt.txt", prompt)
        self.model.take_calls()
        run = self.project.run("--baseline", "main", "--base", "HEAD", *options)
        self.asked = Counter(
            call.prompt.split()[0] for call in self.model.take_calls() if call.graded is None
        )
        return run


def test_a_harmless_change_takes_one_trial_a_case_and_no_base(project, model):
    shop = Shop(project, model)
    assert "base commit" not in shop.change("new").exits(0, "quality held").said
    assert shop.asked == {"new": 25}


def test_a_small_suite_takes_24_trials_unless_it_is_unchanged_or_has_repeats(project, model):
    shop = Shop(project, model, total=5)
    assert (shop.change("old").code, shop.asked) == (0, {})
    assert (shop.change("new").code, shop.asked) == (0, {"new": 25})
    assert (shop.change("newer", "--set", "repeats=1").code, shop.asked) == (0, {"newer": 5})
    assert (shop.change("newest", "--id", "c1").code, shop.asked) == (0, {"newest": 1})


@pytest.mark.parametrize("record", [True, False])
def test_a_provider_change_is_not_the_changes(project, model, record):
    shop = Shop(project, model, record=record)
    shop.wrong = FIRST_FIVE
    run = shop.change("new").exits(0, "passed, but the provider has changed")
    assert (run.verdict["provider_drift"], run.verdict["provider_fall"], run.verdict["regression"]) == (
        True,
        0.2,
        0,
    )
    assert ("The provider has changed" in run.summary, run.verdict["drift"]) == (True, 0)
    assert shop.asked == {"new": 25, "old": 25}
    again = project.evalgate("gate", run.folder, "--baseline", "main", out="again").verdict
    assert again | {"causes": None} == run.verdict | {"causes": None}  # Only a run looks at the checkout.


@pytest.mark.parametrize("record", [True, False])
def test_a_regression_fails_on_two_trials_of_each_side_also_beside_a_provider_change(project, model, record):
    shop = Shop(project, model, record=record, blame=False)
    shop.wrong = FIRST_FIVE
    run = shop.change("new c7 c8 c9").exits(1, "dropped by 0.120")
    assert (shop.asked, run.verdict["regressed"]) == ({"new": 50, "old": 50}, ["c7", "c8", "c9"])
    assert run.stats["live_calls"] == (100 if record else 0)


def test_the_same_replies_are_not_paid_for_again_on_either_side(project, model):
    shop = Shop(project, model, blame=False)
    first = shop.change("new c7 c8 c9").exits(1).verdict
    assert (shop.change("new c7 c8 c9").exits(1).verdict, shop.asked) == (first, {})


def test_with_one_trial_at_most_the_plain_rule_decides(project, model):
    shop = Shop(project, model, max_repeats=1, blame=False)
    shop.wrong = FIRST_FIVE
    assert (shop.change("new").code, shop.asked) == (1, {"new": 25})


def test_a_base_that_must_not_run_leaves_the_steps_to_the_change(project, model):
    shop = Shop(project, model, target={"base": False}, blame=False)
    assert (shop.change("new c7 c8").code, shop.asked) == (1, {"new": 50})


def test_settled_cases_decide_with_no_key_and_no_base(project, model):
    shop = Shop(project, model)
    project.write("app.py", APP.replace('{text}")', "{text}\").replace('c1', '')"))
    del project.env["OPENAI_API_KEY"]
    assert (shop.change("old").code, shop.asked) == (1, {})


def test_a_drop_that_a_second_replay_does_not_repeat_settles_nothing(project, model):
    shop = Shop(project, model)
    stumbles = """
    def answer(text):
        said = ask(f"{open('prompt.txt').read()} {text}")
        if text in ("c1", "c2") and not os.path.exists("main/" + text):
            os.mkdir("main/" + text)
            return "no"
        return said
    """
    project.write("app.py", PLAIN_AGENT + stumbles)
    run = shop.change("old").exits(0)
    assert len(run.stats["replayed_cases"]) == 23


def test_a_chain_whose_second_call_is_edited_passes_a_provider_change(project, model):
    chain = APP.replace("return ask(", "text = ask('first ' + text)\n        return ask(")
    shop = Shop(project, model, chain)
    shop.wrong = FIRST_FIVE
    shop.change("new").exits(0, "the provider has changed")


def test_a_harsher_judge_neither_blames_a_change_nor_excuses_one(project, model):
    shop = Shop(project, model, record=False, scorers=[{"type": "correctness", "judge": "openai/j"}])

    def harsh(call):
        if call.graded is None:
            return shop.answer(call) + "!" * ("loud" in call.prompt)
        return call.verdict(1) if call.graded.strip("!") in FIRST_FIVE else shop.answer(call)

    model.answer = harsh
    assert shop.change("loud").exits(0).verdict["provider_drift"]
    assert shop.change("new c7 c8 c9").exits(1).verdict["regression"] == 0.12


def test_the_base_is_scored_as_the_change_is(project, model):
    shop = Shop(project, model)
    shop.wrong = FIRST_FIVE
    project.edit("eval.yml", "exact_match", "exact_match\n- type: includes")
    assert shop.change("new").exits(0).verdict["regression"] == 0


@pytest.mark.parametrize("side", ["old", "new"])
def test_an_outage_in_the_second_step_is_inconclusive(project, model, side):
    shop, seen = Shop(project, model, providers={"openai": {"max_wait": 0}}), Counter()

    def failing(call):
        seen[call.prompt] += 1
        return (
            error(503)
            if call.prompt.startswith(side) and seen[call.prompt] > (side == "new")
            else shop.answer(call)
        )

    model.answer = failing
    run = shop.change("new c7 c8 c9").exits(3, "needs further trials")
    assert {len(each["trials"]) for each in run.results} == {1}


def test_a_spent_budget_in_the_second_step_is_inconclusive(project, model):
    shop = Shop(project, model, APP.replace('"m"', '"gpt-4o"'), concurrency=1)
    shop.wrong = FIRST_FIVE
    budget = 1.5 * project.run("--cache", "refresh").stats["spend"]
    shop.change("new", "--set", f"budget={budget:.8f}").exits(3, "budget")
    assert shop.asked["old"] < 25


@pytest.mark.parametrize(
    ("options", "code"), [(("--base", "HEAD"), 3), ((), 3), (("--set", "max_repeats=1"), 1)]
)
def test_no_run_fails_on_the_one_trial_that_a_budget_left_it(project, model, options, code):
    model.answer = lambda call: call.prompt
    target = {"model": "openai/gpt-4o", "system": {"file": "prompt.txt"}}
    project.write("prompt.txt", "Be kind.")
    project.suite(numbered(30), target=target, gate={"max_regression": 0.05}).commit()
    budget = project.run(out="main").stats["spend"] / 3
    model.answer = lambda call: "The provider has changed."
    project.write("prompt.txt", "Be polite.")
    run = project.run("--baseline", "main", "--set", f"budget={budget:f}", *options).exits(code)
    assert ("Raise `budget`" in run.summary) == (code == 3)


def test_the_history_says_why_a_score_has_moved_without_a_change(project, model):
    shop = Shop(project, model)
    assert "commit's own" not in project.evalgate("history", shop.change("new").folder).stdout
    model.answer = lambda call: "no" if call.prompt.split()[-1] in FIRST_FIVE else shop.answer(call)
    run = shop.change("newer").exits(0, "the provider has changed")
    project.evalgate("history", run.folder).exits(0, "Change is the commit's own")


def test_a_signal_in_the_bases_turn_leaves_no_failure(project, model):
    shop = Shop(project, model)
    project.write("prompt.txt", "new c0 c1 c2")
    running = project.start("run", "--baseline", "main", "--base", "HEAD")

    def answer(call):
        if call.prompt.startswith("old"):
            running.terminate()
            running.wait(60)
        return shop.answer(call)

    model.answer = answer
    assert running.wait(120) == 143
    assert (
        json.loads((project.path / "evalgate-out/default/verdict.json").read_text())["verdict"]
        == "inconclusive"
    )


def test_where_the_base_crashes_its_stored_score_stands(project, model):
    shop = Shop(project, model, blame=False)
    model.answer = lambda call: error(400) if call.prompt in ("old c7", "old c8") else shop.answer(call)
    assert shop.change("new c7 c8").exits(1, "stored scores stand for c7").verdict["regressed"] == [
        "c7",
        "c8",
    ]


def test_a_base_that_inherits_another_model_is_not_used(project, model):
    project.env["MODEL"] = "good"
    shop = Shop(project, model, APP.replace('"m"', 'os.environ["MODEL"]'), blame=False)
    project.env["MODEL"], shop.wrong = "cheap", FIRST_FIVE
    assert (
        not shop.change("old")
        .exits(1, "asks for openai/cheap", "stored run decides")
        .verdict["provider_drift"]
    )


def test_a_base_inherits_no_setting_and_no_prompt_from_a_variable(project, model):
    project.env["PROMPT"] = "old"
    shop = Shop(project, model, APP.replace("open('prompt.txt').read()", "os.environ['PROMPT']"), blame=False)
    shop.change("old", "--set", "target.env.PROMPT=new c7 c8").exits(1, "this run's `--set`")
    project.env["PROMPT"] = "new c7 c8"
    shop.change("old").exits(1, "the value of PROMPT")
    project.env["PROMPT"], shop.wrong = "old", FIRST_FIVE
    shop.change("old", "--set", "concurrency=2", "--cache", "refresh").exits(0, "the provider has changed")


def test_a_replay_of_a_run_that_was_cut_short_takes_what_it_lacked(project, model):
    shop = Shop(project, model, providers={"openai": {"max_wait": 0}}, blame=False)
    shop.wrong = FIRST_FIVE
    model.answer = lambda call: error(503) if call.prompt.startswith("old") else shop.answer(call)
    shop.change("new", "--out", "cut").exits(3)
    replay = "--replay", "cut"
    shop.change("new", *replay).exits(3)
    model.answer = shop.answer
    shop.change("new", *replay).exits(0, "the provider has changed")


def test_a_judge_that_fails_on_the_base_is_an_outage(project, model):
    shop = Shop(project, model, scorers=[{"type": "correctness", "judge": "openai/j"}], blame=False)

    def babbling(call):
        if call.graded is None:
            return shop.answer(call) + "!" * call.prompt.startswith("old")
        return "Busy." if call.graded.endswith("!") else shop.answer(call)

    model.answer = babbling
    shop.change("new c7 c8").exits(3, "needs further trials")


def test_a_pairwise_loss_is_judged_again_on_the_bases_new_outputs(project, model):
    pairwise = {"criteria": "Right.", "judge": "openai/j"}
    shop = Shop(project, model, gate={"pairwise": pairwise}, blame=False)

    def preferring(call):
        if call.body["model"] != "j":
            return shop.answer(call)
        last = re.findall(r">\n(no|c\d+)\n</", call.prompt)[-1]
        return json.dumps({"rationale": "It is right.", "winner": "first" if last == "no" else "second"})

    model.answer, shop.wrong = preferring, {*FIRST_FIVE, "c5", "c6"}
    shop.change("new").exits(0)
    shop.change("new c7 c8 c9 c10 c11 c12").exits(1, "prefers the baseline")


def test_a_command_in_waves_takes_turns_with_its_base(project):
    project.write("bot.sh", 'read text; test -e "$HOME/$text" && echo no || echo "$text"')
    project.suite(numbered(6), target={"command": "sh bot.sh"}, waves=2, gate=LIMIT).commit()
    project.run(out="../main").exits(0)
    for case in ("c0", "c1"):
        project.write(f"{project.env['HOME']}/{case}", "")
    project.run("--baseline", "../main", "--base", "HEAD").exits(0, "the provider has changed")
    project.edit("bot.sh", "test -e", "test $text = c5 -o -e")
    assert project.run("--baseline", "../main", "--base", "HEAD").exits(1).verdict["regressed"] == ["c5"]


def test_a_shard_takes_more_trials_only_if_its_own_cases_are_in_doubt(project, model):
    shop = Shop(project, model, record=False)
    for prompt, most, code in (("new", 1, 0), ("new c7 c8 c9", 2, 1)):
        for shard in (1, 2):
            shop.change(prompt, "--shard", f"{shard}/2", "--out", f"cut/{shard}")
        run = project.evalgate("gate", "cut", "--baseline", "main", out="evalgate-out/all").exits(code)
        assert max(len(each["trials"]) for each in run.results) == most


def test_a_pipeline_runs_the_base_unless_the_change_edits_its_workflow(project, model):
    shop = Shop(project, model, blame=False)
    shop.wrong, workflow = FIRST_FIVE, ".github/workflows/evals.yml"
    project.git("switch", "--quiet", "--create", "feature")
    project.write("prompt.txt", "new")
    project.commit()
    project.run("--baseline", "main").exits(1)
    project.env |= {
        "GITHUB_BASE_REF": "main",
        "GITHUB_WORKFLOW_REF": f"org/shop/{workflow}@refs/pull/1/merge",
    }
    project.run("--baseline", "main").exits(0, "the provider has changed")
    project.write(workflow, "env: {MODE: cheap}")
    project.commit()
    project.run("--baseline", "main").exits(1, f"edits `{workflow}`")


def test_a_case_is_broken_only_if_the_base_passes_as_many_trials(project, model):
    shop, seen = Shop(project, model, gate={"max_broken": 0}, blame=False), Counter()
    shop.change("new c7").exits(1, "failed every trial now")

    def flaky(call):
        seen[call.prompt] += 1
        return "no" if call.prompt == "old c8" and seen[call.prompt] == 5 else shop.answer(call)

    model.answer = flaky
    shop.change("newer c8").exits(0)


def test_no_cause_is_named_where_the_app_answers_from_its_cache(project, model):
    cached = """
    def answer(text):
        key = f"{open('prompt.txt').read()} {text}"
        if not os.path.exists(path := f"/{os.environ['ANSWERS']}/{key}"):
            said = ask(key)
            open(path, "w").write(said)
        return open(path).read()
    """
    project.env["ANSWERS"] = project.env["HOME"]
    shop = Shop(project, model, PLAIN_AGENT + cached, target={"base": False})
    run = shop.change("new c7 c8 c9").exits(1, "without calling its model")
    assert {cause["finding"] for cause in run.verdict["causes"]} == {None}


def test_spent_credit_is_no_crash(project, model):
    app = """
    import anthropic
    def answer(text):
        messages = [{"role": "user", "content": text}]
        return anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=messages)
    """
    model.answer = lambda call: error(400, "Your credit balance is too low to access the Anthropic API.")
    assert "crashed" not in project.suite(numbered(5), app).run().exits(3, "credit is spent").said


class TestOnGitHub:
    @pytest.fixture
    def start(self, project, model, github):
        def start(**settings):
            shop, repository = Shop(project, model, blame=False, **settings), GitRepository(project, github)
            repository.on_a_new_machine().push().exits(0)
            model.take_calls()
            return shop, repository

        return start

    def test_a_merge_replays_its_pull_request_and_enters_the_history_once(
        self, project, model, github, start
    ):
        _, repository = start(max_repeats=8)
        project.write("prompt.txt", "new")
        repository.pull_request().exits(0)
        assert len(model.take_calls()) == 25
        repository.on_a_new_machine().push(pull=github.pull).exits(0)
        history = json.loads(repository.push().exits(0).text("history.json"))
        assert (model.take_calls(), history["trials"][0]) == ([], [1, 1])

    def test_a_merge_replays_its_merge_group(self, project, model, github, start):
        _, repository = start()
        project.write("prompt.txt", "new")
        repository.pull_request().exits(0)
        model.take_calls()
        base, branch = repository.tips["main"], "gh-readonly-queue/main/pr-7-abc"
        group, sha = (
            {"base_sha": base, "base_ref": "refs/heads/main", "head_ref": branch},
            repository.commit(base),
        )
        run = github.add_run("merge_group", sha, branch)
        repository.on_a_new_machine().start(run, sha, branch, {"merge_group": group}, {}).exits(0)
        repository.start(
            github.add_run("push", sha, "main"), sha, "refs/heads/main", {"after": sha}, {}
        ).exits(0)
        assert model.take_calls() == []

    def test_a_forks_recordings_never_reach_the_baseline(self, project, model, github, start):
        _, repository = start()
        project.write("prompt.txt", "new")
        repository.pull_request(repository.open_or_update(repository=99)).exits(0)
        model.take_calls()
        assert repository.on_a_new_machine().push(pull=github.pull).exits(0).stats["live_calls"] == 25

    def test_a_rerun_keeps_the_trials_of_both_sides(self, project, model, start):
        shop, repository = start(record=False)
        project.write("prompt.txt", "new c7 c8")
        failed = repository.pull_request().exits(1)
        shop.wrong, _ = {"c7", "c8"}, model.take_calls()
        repository.rerun(failed).exits(1)
        assert model.take_calls() == []

    def test_a_case_that_dropped_in_the_last_commit_gets_every_trial(self, project, start):
        _, repository = start()
        project.write("prompt.txt", "new c7 c8")
        repository.pull_request().exits(1)
        project.write("prompt.txt", "fixed")
        results = repository.pull_request().exits(0).results
        assert {each["id"] for each in results if len(each["trials"]) == 8} == {"c7", "c8"}

    def test_a_bad_merge_and_its_revert_leave_a_case_stable(self, project, model, start):
        _, repository = start(record=False)
        for prompt, calls in (("new c7 c8", 27), ("old", 25), ("old", 25)):
            project.write("prompt.txt", prompt)
            push = repository.push().exits(0)
            assert len(model.take_calls()) == calls
        assert json.loads(push.text("history.json"))["trials"][7] == [1, 1]
