"""What runs remember: drift, flaky cases, and the age of replies."""

import json
from collections import Counter

import pytest

from tests.helpers.github_server import GitRepository
from tests.helpers.model_server import KEY, error
from tests.helpers.project import numbered
from tests.helpers.server import Response

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
COUNTING = """
import json
def answer(text, case):
    open("asked", "a").write(text + "\\n")
    return "no" if case.trial in json.load(open("wrong.json")).get(text, ()) else text
"""


def wrong(number, total=50):
    return [False] * number + [True] * (total - number)


def history(project, *arguments):
    return json.loads(project.evalgate("history", *arguments, "--json").exits(0).stdout)


def test_small_steps_add_up_until_they_are_accepted(project):
    def step(number, *options):
        return project.recorded(wrong(2 * number), gate=LIMIT).run(
            "--baseline", f"r{number - 1}", *options, out=f"r{number}"
        )

    project.recorded(wrong(0), gate=LIMIT).run(out="r0")
    assert "Drift" not in step(1).exits(0).summary
    assert "Drift: the mean score has dropped by 0.080" in step(2).exits(0).summary
    run = step(3).exits(1, "quality has drifted")
    assert (run.rules, run.verdict["drift"]) == (["max_drift"], 0.12)
    project.run("--baseline", "r3", out="innocent").exits(0, "no clear drop of its own")
    assert step(3, "--set", "gate.max_drift=false").exits(1).rules == ["baseline_rules"]
    step(3, "--accept").exits(0)
    assert step(4).exits(0).verdict["drift"] == 0.04
    assert [each["mean_score"] for each in history(project, "r4")["runs"]] == [1, 0.96, 0.92, 0.88, 0.84]
    project.evalgate("history", "r4").exits(0, "0.880  −0.040    ← reference", "Largest drops")


def test_edits_neither_cause_drift_nor_hide_it_and_a_gain_moves_the_reference(project):
    project.recorded(wrong(0), gate=LIMIT).run(out="main")

    def drift(outputs, cases):
        return (
            project.recorded(outputs, cases, gate=LIMIT)
            .run("--baseline", "main", out="main")
            .exits(0)
            .verdict["drift"]
        )

    assert drift(wrong(2), numbered(50)) == 0.04
    assert drift([True] * 48, numbered(50)[2:]) == 0.04
    assert drift([True] * 48 + [False] * 30, numbered(80)[2:]) == 2 / 80
    assert drift([True] * 78, numbered(80)[2:]) == -28 / 80
    assert drift(wrong(1, 78), numbered(80)[2:]) == 3 / 80
    assert drift([True] * 80, numbered(80)) == 0


def test_a_push_beyond_the_limit_is_red_and_names_the_commits(project, github):
    repository, steps = GitRepository(project, github), []
    for number in (0, 2, 2, 4, 6):
        project.recorded(wrong(number), gate=LIMIT)
        steps.append(repository.push())
    assert [step.code for step in steps] == [0, 0, 0, 0, 1]
    assert [
        step.sha[:7] in steps[-1].job_summary.partition("It dropped at")[2].split("\n")[0] for step in steps
    ] == [False, True, False, True, True]
    project.recorded(wrong(7), gate=LIMIT)
    repository.pull_request(label="evalgate-accept").exits(0)
    project.recorded(wrong(6), gate=LIMIT)
    assert repository.push().exits(0).verdict["drift"] == 0.12  # The pull request has written nothing.
    repository.push(event="workflow_dispatch", accept="true").exits(0)
    assert repository.push().exits(0).verdict["drift"] == 0


def test_a_label_counts_although_its_push_has_not_finished(project, repository):
    project.recorded(wrong(0), gate=LIMIT)
    repository.push()
    project.recorded(wrong(20), gate=LIMIT)
    repository.merge("evalgate-accept")
    repository.push().exits(0, "accepted")
    assert repository.push().exits(0).verdict["drift"] == 0


def test_history_survives_an_outage_shards_a_queue_and_a_base_commit_that_was_run(project, github):
    repository = GitRepository(project, github)
    for outputs in (wrong(0), wrong(2), [{"error": "HTTP 502"}] * 50):
        project.recorded(outputs, gate=LIMIT)
        repository.push()
    project.recorded(wrong(3), gate=LIMIT)
    shards = [repository.push(shard="1/2")]
    shards.append(repository.start(*shards[0].started_with[:4], {"shard": "2/2"}))
    merged = repository.start(*shards[0].started_with[:4], {"reports": "evalgate-out/default-shard-*"}).exits(
        0
    )
    assert (merged.verdict["drift"], len(history(project)["runs"])) == (0.06, 3)
    sha, branch = repository.commit(merged.sha), "gh-readonly-queue/main/pr-7-abc"
    event = {"merge_group": {"base_sha": merged.sha, "base_ref": "refs/heads/main", "head_ref": branch}}
    assert (
        repository.start(github.add_run("merge_group", sha, branch), sha, branch, event, {}).verdict["drift"]
        == 0.06
    )
    project.recorded(wrong(5), gate=LIMIT)
    repository.advance()
    project.recorded(wrong(6), gate=LIMIT)
    step = repository.pull_request().exits(1, "Evaluating the base commit")
    assert (step.rules, step.verdict["drift"]) == (["max_drift"], 0.12)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "is missing"),
        ("{", "is damaged"),
        ('{"format": 1, "cases": 3}', "is damaged"),
        ("[]", "is damaged"),
    ],
)
def test_a_lost_history_is_said_and_started_again(project, content, said):
    project.recorded([True], gate=LIMIT).run(out="main")
    path = project.run("--baseline", "main", out="main").folder / "history.json"
    path.write_text(content) if content else path.unlink()
    project.run("--baseline", "main").exits(0, f"history.json {said}")
    assert len(history(project)["runs"]) == 3


@pytest.mark.parametrize("drift", ["-5", "1e308"])
def test_an_impossible_drift_is_damage(project, drift):
    project.recorded([True], gate=LIMIT).run(out="main")
    project.edit("main/history.json", '"drift":0.0', f'"drift":{drift}')
    project.run("--baseline", "main").exits(0, "history.json is damaged")


def asked(project, start, **wrong_trials):
    project.write("wrong.json", json.dumps(wrong_trials))
    project.write("asked", "")
    return start(), Counter(project.lines("asked"))


def test_a_baseline_spares_the_stable_cases(project, repository):
    project.suite(numbered(4), COUNTING, max_repeats=8, gate=LIMIT | {"max_drift": False})
    assert set(asked(project, repository.push, c0=[2])[1].values()) == {8}
    assert asked(project, repository.push)[1] == {"c0": 8, "c1": 1, "c2": 1, "c3": 1}
    assert asked(project, repository.push, c1=[0])[1] == {"c0": 1, "c1": 8, "c2": 1, "c3": 1}
    assert asked(project, repository.push, c2=[0], c3=[0])[1] == {"c0": 4, "c1": 8, "c2": 8, "c3": 8}


def test_history_learns_which_cases_are_flaky(project, repository):
    project.suite(numbered(10), COUNTING, gate=LIMIT)
    for trials, total in (([], 10), ([0], 11), ([], 10)):
        assert asked(project, repository.push, c0=trials)[1].total() == total
    assert history(project, "--id", "c0")["trials"] == [1, 0, 1, 1]
    assert history(project)["flaky"] == ["c0"]
    asked(project, repository.pull_request, c0=[0])[0].exits(0)
    asked(project, repository.pull_request, c1=[*range(8)], c2=[*range(8)])[0].exits(1)


def test_a_replay_is_no_evidence_and_an_edit_starts_a_case_again(project, model):
    def trials(cases, system):
        project.suite(cases, target={"model": "openai/m", "system": system}, gate=LIMIT, repeats=1).run(
            "--baseline", "main", out="main"
        )
        return history(project, "main", "--id", cases[0]["id"])["trials"]

    project.suite(numbered(2), target={"model": "openai/m", "system": "A"}, gate=LIMIT).run(out="main")
    assert trials(numbered(2), "A") == [1]
    assert trials([case | {"id": f"new{case['id']}", "owner": "x"} for case in numbered(2)], "B") == [1, 1]
    assert trials(numbered(2, expected=["c0", "c1"]), "C") == [1]


def test_a_push_asks_again_for_old_replies(project, repository, model):
    project.suite(
        numbered(2), target={"model": "openai/m"}, gate=LIMIT, providers={"openai": {"max_wait": 0}}
    )
    assert [repository.push().stats["live_calls"] for _ in range(2)] == [2, 0]
    project.write("eval.yml", (project.path / "eval.yml").read_text() + "max_age: 0\n")
    assert repository.pull_request().stats["live_calls"] == 0
    model.answer = lambda call: error(503)
    assert repository.push().exits(0).stats["replayed_calls"] == 2
    reply = {
        "model": "m-2",
        "choices": [{"message": {"role": "assistant", "content": "c0"}, "finish_reason": "stop"}],
    }
    model.answer = lambda call: Response(reply)
    assert "answered by m-2 in place of m" in repository.push().exits(1).job_summary
    del project.env["OPENAI_API_KEY"]
    assert repository.push(accept="true").exits(0).stats["live_calls"] == 0
    project.env["OPENAI_API_KEY"] = KEY
    project.edit("eval.yml", "max_age: 0", "max_age: false")
    assert repository.push().exits(0).stats["live_calls"] == 0


def test_a_flaky_case_may_be_put_in_quarantine_unless_the_change_breaks_it(project):
    def run(until, *options, **wrong_trials):
        gate = (
            LIMIT
            | {"min_pass_rate": 0.95}
            | ({"quarantine": [{"id": "c0", "until": until}]} if until else {})
        )
        project.suite(numbered(4), COUNTING, max_repeats=4, gate=gate)
        return asked(project, lambda: project.run(*options), **wrong_trials)[0]

    always = {"c0": [0, 1, 2, 3]}
    run(None, "--out", "stable")
    run(None, "--out", "flaky", c0=[1])
    assert run("2999-01-01", "--baseline", "stable", **always).exits(1).verdict["gaps"] == [
        {"id": "c0", "why": "quarantined"}
    ]
    assert '- {id: "c0", until: ' in run(None, "--baseline", "flaky", **always).exits(1).summary
    assert run("2999-01-01", "--baseline", "flaky", **always).exits(1).rules == ["gaps"]
    run("2999-01-01", "--baseline", "flaky", c0=[0]).exits(0, "In quarantine")
    run("2001-01-01", "--baseline", "flaky", **always).exits(1, "ended on 2001-01-01")
    run("soon").exits(2, "eval.yml:", "should be a date")
    project.run("--set", "gate.quarantine=[{tag: x, until: 2999-01-01}]").exits(2, "matches no case")


def test_it_stays_small(project):
    cases = [case | {"id": "x" * 150 + case["id"]} for case in numbered(200)]
    run = project.recorded(
        [{"output": "c12"}] * 200, cases, scorers=[{"type": "similarity"}], repeats=8
    ).run()
    assert len(run.text("history.json")) < 100 * 200


@pytest.mark.parametrize(("day", "code"), [("2020-01-31", 0), ("2020-02-01", 1)])
def test_a_stored_report_is_judged_by_the_day_on_which_it_ran(project, day, code):
    gate = {"quarantine": [{"id": "c0", "until": "2020-01-31"}]}
    run = project.recorded([False, True], gate=gate).run(out="old").exits(1, "ended on 2020-01-31")
    project.write("copy.json", run.text("report.json").replace(run.report["day"], day))
    project.evalgate("gate", "copy.json").exits(code)
    run = project.run("--set", "gate={}", out="plain")
    assert "day" not in run.report
    project.edit("plain/run.json", run.stats["started"][:10], day)
    project.evalgate("gate", "plain", "--config", "eval.yml").exits(code)
    project.write("copy.json", run.text("report.json"))
    project.evalgate("gate", "copy.json", "--config", "eval.yml").exits(2, "day of this report")
