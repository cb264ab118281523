"""`run` beside `results`, with a small runner of our own. tests/app/survey has the real ones."""

import json
import zipfile

import pytest

from tests.helpers.model_server import error
from tests.helpers.shop import LIMIT

pytestmark = pytest.mark.long

RUNNER = """
    import json, os, sys, urllib.request
    def ask(system, text):
        messages = [dict(role="system", content=system), dict(role="user", content=text)]
        url, body = os.environ["OPENAI_BASE_URL"] + "/chat/completions", dict(model="o3", messages=messages)
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    def row(n, trial):
        try:
            said = ask(open("prompt.txt").read(), f"Question {n}")
            score = float(ask("Judge it.", said).endswith(f"answer {n}"))
            return dict(id=n, trial=trial, input=f"Question {n}", output=said, score=score)
        except OSError as error:
            return dict(id=n, trial=trial, input=f"Question {n}", error=str(error))
    open("runs", "a").write("run\\n")
    rows = [row(n, trial) for n in range(6) for trial in range(int(os.environ.get("EPOCHS", 1)))]
    open("results.jsonl", "w").writelines(json.dumps(each) + "\\n" for each in rows)
"""


def bot(call):
    is_harmed = "Be wrong" in json.dumps(call.body) and call.prompt[-1] in "01"
    return call.prompt.replace("Question", "No answer to" if is_harmed else "The answer")


@pytest.fixture
def shop(project, model):
    model.answer = bot
    project.write("runner.py", RUNNER)
    project.write("prompt.txt", "For example: Question 3.\nBe right.\n")
    project.write(".gitignore", "runs\nmain\n")

    def suite(run="python runner.py", record=True, **settings):
        target = {"run": run, "results": "results.jsonl", "record": record}
        project.write("eval.yml", json.dumps({"target": target, "gate": LIMIT, "repeats": 1} | settings))
        return project

    return suite


def test_it_runs_once_replays_and_pays_only_for_the_cases_in_doubt(project, model, shop):
    run = shop().run(out="main").exits(0, "12 live")
    assert len(project.lines("runs")) == 1 and run.stats["spend"] > 0
    project.run("--baseline", "main").exits(0, "0 live, 12 replayed")
    project.commit()
    project.edit("prompt.txt", "Be right", "Be wrong")
    for options in (["--baseline", "main"], ["--base", "HEAD"], ["--baseline", "main", "--base", "HEAD"]):
        model.take_calls()
        run = project.run(*options).exits(1)
        [cause] = run.verdict["causes"]
        assert (cause["finding"], cause["line"], run.verdict["regressed"]) == ("cause", 2, ["0", "1"])
        calls = model.take_calls()
        assert run.stats["live_calls"] == len(calls)
        assert sum(call.prompt == "Question 5" for call in calls) <= 3


def test_a_drop_in_the_runners_own_code_is_settled_without_a_call(project, model, shop):
    shop().run(out="main")
    project.edit("runner.py", "score=score", "score=score * (n > 0)")
    assert project.run("--baseline", "main").exits(1, "0 live").verdict["broken"] == ["0"]


def test_without_record_a_lucky_failure_is_tried_again(project, model, shop):
    shop(record=False).run(out="main")
    model.take_calls()
    model.answer = lambda call: "no" if len(model.requests) == 1 else bot(call)
    assert len(project.run("--baseline", "main").exits(0).result["trials"]) > 1


def test_its_own_repeats_are_trials(project, shop):
    project.env["EPOCHS"] = "3"
    assert len(shop().run().exits(0, "36 live").result["trials"]) == 3 and len(project.lines("runs")) == 1


def test_an_outage_skips_its_case_alone(project, model, shop):
    model.answer = lambda call: error(503) if call.prompt == "Question 5" else bot(call)
    run = shop(providers={"openai": {"max_wait": 0.2}}).run().exits(3)
    assert run.statuses == ["passed"] * 5 + ["skipped"]


def test_an_old_file_is_neither_read_nor_lost(project, shop):
    project.write("results.jsonl", [{"id": "old", "score": 1}])
    shop("echo No such option; exit 4").run().exits(
        2, "(exit code 4) without writing results.jsonl", "No such option"
    )
    assert "old" in project.lines("results.jsonl")[0]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"run": "python runner.py; exit 1"}, "exit code 1, although no test"),
        ({"run": "sleep 30", "timeout": 0.2}, "did not end within 0.2 s"),
        ({"record": False, "budget": 1}, "needs `record: true`"),
    ],
)
def test_what_is_no_pass(project, shop, settings, said):
    shop(**settings).run().exits(2, said)
    assert not project.leftovers()


def test_a_base_that_lacks_the_runners_data_is_not_used(project, shop):
    project.write(".gitignore", "runs\nknown\n")
    project.edit("runner.py", "score=score", "score=score * os.path.exists('known')")
    shop().commit()
    project.write("known", "data")
    project.edit("prompt.txt", "Be right", "Be wrong")
    project.run("--base", "HEAD").exits(3, "could not be used")


def test_check_runs_nothing(project, shop):
    shop().evalgate("check").exits(0, "eval.yml is valid")
    assert not project.lines("runs")


def evalite(*results, **group):
    rows = [{"input": "a", "output": "b", "status": "success", "scores": []} | each for each in results]
    return json.dumps(
        {"run": {"id": 1, "runType": "full"}, "evals": [{"name": "Bot", "results": rows} | group]}
    )


def test_evalites_scores_errors_and_missing_data(project):
    project.write("eval.yml", "target: {results: r.json}")
    scores = [{"name": "Close", "score": 0.5}, {"name": "Close", "score": None}]
    crash = {"input": "c", "status": "fail", "output": {"name": "TypeError", "message": "x"}}
    project.write("r.json", evalite({"scores": scores}, crash))
    run = project.run().exits(1, "TypeError: x")
    assert (run.result["id"], run.result["score"], run.statuses[1]) == ("Bot: a", 0.25, "error")
    project.write("r.json", evalite(crash | {"input": None}))
    project.run().exits(2, "could not load the data of 'Bot'")
    project.write("r.json", evalite(results=7))
    project.run().exits(2, "not as evalite writes it")


def test_inspects_newest_log_counts_and_one_that_stopped_does_not(project):
    def write(name, value, status="success"):
        sample = {"id": 1, "epoch": 1, "input": "a", "target": "b", "output": {"completion": "c"}}
        with zipfile.ZipFile(project.write(f"logs/{name}.eval", b""), "w") as archive:
            archive.writestr("header.json", json.dumps({"status": status, "eval": {"task": "t"}}))
            archive.writestr("samples/1.json", json.dumps(sample | {"scores": {"match": {"value": value}}}))
        return project.run()

    project.write("eval.yml", "target: {results: logs}")
    assert [write(*each).result["score"] for each in enumerate(["C", "P", {"a": 1, "b": "I"}])] == [
        1,
        0.5,
        0.5,
    ]
    write(4, "C", "error").exits(2, "stopped early")
    project.write("logs/4.eval", "cut")
    project.run().exits(2, "no finished log")


def test_both_sides_keep_to_one_budget_and_every_call_is_counted(project, model, shop):
    shop(budget=16.5, providers={"openai": {"prices": {"o3": {"input": 10000, "output": 0}}}}).commit()
    project.edit("prompt.txt", "Be right", "Be wrong")
    run = project.run("--base", "HEAD").exits(3)
    assert run.stats["live_calls"] == len(model.requests) < 18
    project.run("--shard", "1/2").exits(2, "each shard would pay")


def test_a_call_that_quotes_another_cases_input_is_still_asked_again(project, model, shop):
    project.edit("runner.py", 'f"Question {n}")\n', 'f"Question {n}" + " Like Question 1 1" * (not n))\n')
    project.edit(
        "runner.py", 'input=f"Question {n}", output', 'input=f"Question {n}" + " 1" * (n == 1), output'
    )
    model.answer = lambda call: bot(call).partition(" Like")[0]
    shop(gate={"max_broken": 0}).run(out="main").exits(0, "6 of 6")
    bad = iter(["no", "no"])
    model.answer = lambda call: ("Like" in call.prompt and next(bad, "")) or bot(call).partition(" Like")[0]
    project.edit("prompt.txt", "Be right", "Be kind")
    project.run("--baseline", "main").exits(0)
