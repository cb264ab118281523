"""The `pytest` target."""

import random
import shutil
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from benchmarks.verdicts import GPT_35, Fitted, read_systems
from tests.helpers.agents import PLAIN_AGENT, RECORDED

pytestmark = pytest.mark.long

GATE = {"max_regression": 0.05}
BOT = f'''{PLAIN_AGENT}
    KEY = os.environ["OPENAI_API_KEY"]
    PROMPT = """Be brief.
    Repeat the question.
    """
    def ask(text):
        said = [dict(role="system", content=PROMPT), dict(role="user", content=text)]
        return post(dict(model="m", messages=said))["content"]
'''
ECHO_TESTS = """
    import pytest
    from bot import ask

    @pytest.mark.parametrize("word", ["a", "b", "c", "d"])
    def test_echo(word):
        assert ask(word) == word
"""


def suite(project, tests, target=None, **settings):
    project.write("evals/test_bot.py", tests)
    project.write("eval.yml", yaml.safe_dump({"target": {"pytest": "evals"} | (target or {})} | settings))
    return project


@pytest.fixture(autouse=True)
def _few_plugins(project):
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def by_name(run):
    return {result["id"].rpartition("::")[2]: result for result in run.results}


def test_each_way_in_which_a_test_ends(project):
    tests = """
        import pytest, unittest

        @pytest.mark.billing
        def test_passes(capsys, tmp_path):
            print("noise")
            assert capsys.readouterr().out == "noise\\n"
        def test_fails():
            assert "5 days" in "Soon."
        def test_does_not_raise():
            with pytest.raises(ValueError): pass
        def test_crashes():
            raise ValueError("oops")
        def test_is_skipped():
            pytest.skip("not today")
        @pytest.mark.xfail(reason="known")
        def test_is_known_to_fail():
            assert False
        @pytest.mark.anyio
        @pytest.mark.parametrize("anyio_backend", ["asyncio"])
        async def test_waits(anyio_backend):
            assert False, "it ran"
        class TestOld(unittest.TestCase):
            def test_old_style(self):
                self.assertFalse(hasattr(self, "seen"))
                self.seen = True
    """
    project.write("pytest.ini", "[pytest]\naddopts = -x -p xdist -p anyio -n 2\n")
    results = by_name(suite(project, tests, repeats=2, concurrency=1).run().exits(1))
    assert {
        name: (each["status"], each["score"]) for name, each in results.items() if "skip" not in name
    } == {
        "test_passes": ("passed", 1),
        "test_fails": ("failed", 0),
        "test_does_not_raise": ("failed", 0),
        "test_crashes": ("error", 0),
        "test_is_known_to_fail": ("failed", 0),
        "test_waits[asyncio]": ("failed", 0),
        "test_old_style": ("passed", 1),
    }
    assert (results["test_is_skipped"]["status"], results["test_passes"]["tags"]) == ("skipped", ["billing"])
    assert results["test_fails"]["details"]["score"]["reason"] == "assert '5 days' in 'Soon.'"
    assert "it ran" in results["test_waits[asyncio]"]["details"]["score"]["reason"]
    assert "ValueError: oops" in results["test_crashes"]["error"]


def test_what_a_test_records(project):
    tests = """
        def test_graded(record_property):
            for name, value in {"score": 0.8, "input": "Why?", "output": "Because."}.items():
                record_property(name, value)
        def test_graded_and_failed(record_property):
            record_property("score", 0.9)
            assert False
    """
    graded, failed = suite(project, tests).run().exits(1).results
    assert [graded[key] for key in ("status", "score", "input", "output")] == [
        "passed",
        0.8,
        "Why?",
        "Because.",
    ]
    assert (failed["status"], failed["score"]) == ("failed", 0.9)


@pytest.mark.parametrize(
    "thread", ["", "threading.Thread(target=time.sleep, args=[99], daemon=True).start()"]
)
def test_fixtures_of_every_scope(project, thread):
    fixtures = "".join(
        f"@pytest.fixture(scope='{scope}', autouse=True)\ndef of_{scope}():\n    note('+{scope}'); yield; "
        f"note('-{scope}')\n"
        for scope in ("session", "module", "function")
    )
    head = f"import pytest, threading, time\n{thread}\ndef note(text): print(text, file=open('log', 'a'))\n"
    project.write("evals/conftest.py", head + fixtures)
    project.write("evals/test_other.py", "def test_c(): pass")
    suite(project, "def test_a(): pass\ndef test_b(): pass", concurrency=1).run().exits(0)
    one = ["+function", "-function"]
    assert project.lines("log") == [
        "+session",
        "+module",
        *one,
        *one,
        "-module",
        "+module",
        *one,
        "-module",
        "-session",
    ]
    assert not project.leftovers()


def test_it_replays_and_names_an_edited_line(project, model):
    model.answer = lambda call: call.prompt if "Repeat" in call.messages[0]["content"] else "No."
    project.write("bot.py", BOT)
    suite(project, ECHO_TESTS, {"record": True}, gate=GATE).commit()
    assert project.run(out="base").exits(0).stats["live_calls"] == 4
    assert project.run("--base", "HEAD").exits(0).stats["live_calls"] == 0
    project.edit("bot.py", "Repeat the question.", "Refuse.")
    [cause] = project.run("--baseline", "base").exits(1, "assert 'No.' == 'a'").verdict["causes"]
    assert (cause["finding"], cause["after"], cause["file"]) == ("cause", "Refuse.", "bot.py")


def test_calls_of_imports_and_shared_fixtures_belong_to_no_case_and_replay_without_a_key(project, model):
    project.write("bot.py", BOT)
    shared = """
    INDEX = ask("at import")

    @pytest.fixture(scope="session", autouse=True)
    def index():
        return ask("in a fixture")
    """
    first = suite(project, ECHO_TESTS + shared, {"record": True}, gate=GATE).run(out="base").exits(0)
    assert sorted(call.prompt for call in model.take_calls()) == [
        "a",
        "at import",
        "b",
        "c",
        "d",
        "in a fixture",
    ]
    assert [len(result["trials"][0]["messages"]) for result in first.results] == [2] * 4
    shutil.rmtree(project.path / ".evalgate")
    del project.env["OPENAI_API_KEY"]
    assert project.run("--baseline", "base").exits(0).stats["live_calls"] == 0


def test_an_outage_in_a_shared_fixture_is_waited_out(project):
    tests = """
        import os, pytest
        @pytest.fixture(scope="session")
        def database():
            if not os.path.exists("up"):
                open("up", "w").close()
                raise ConnectionRefusedError
        def test_a(database): pass
    """
    assert suite(project, tests).run().exits(0).stats["retries"] == 1


def test_editing_a_test_is_an_edit_and_tidying_it_is_not(project):
    tests = "from app import reply\nWANTED = 'yes'\ndef check(said):\n    assert said == WANTED\n"
    tests += "def test_a():\n    check(reply())\n"
    project.write("app.py", "def reply(): return 'yes'")
    suite(project, tests + "def test_b(): pass\n", gate=GATE).run(out="base").exits(0)
    project.edit(
        "evals/test_bot.py", "def test_a():", "def test_renamed():\n    'Says yes.'\n    # A remark."
    )
    verdict = project.run("--baseline", "base").exits(0).verdict
    assert verdict["gaps"] == verdict["changed"] == verdict["added"] == []
    project.write("app.py", "def reply(): return 'no'")
    suite(project, tests.replace("'yes'", "'no'") + "def test_b(): pass\n", gate=GATE)
    gaps = project.run("--baseline", "base").exits(1, "needs a look").verdict["gaps"]
    assert gaps == [{"id": "evals/test_bot.py::test_a", "why": "checks edited"}]


def test_deleting_a_numbered_parameter_edits_no_other(project):
    tests = "import pytest\nROWS = [{'n': n} for n in range(FIRST, 30)]\n"
    tests += "@pytest.mark.parametrize('row', ROWS)\ndef test_a(row): assert row['n'] != 5"
    suite(project, tests.replace("FIRST", "0"), gate=GATE).run(out="base").exits(0)
    verdict = (
        suite(project, tests.replace("FIRST", "1"), gate=GATE).run("--baseline", "base").exits(0).verdict
    )
    assert (len(verdict["removed"]), verdict["changed"], verdict["regressed"]) == (1, [], [])


@pytest.mark.parametrize(
    "tests",
    [
        "@pytest.mark.parametrize('n', [1], ids=['a'])\ndef test_a(n): pass",
        "@pytest.mark.parametrize('check', [lambda: 1], ids=['a'])\ndef test_a(check): pass",
        "class Row:\n  def __init__(self, n): self.n = n\n"
        "@pytest.mark.parametrize('r', [Row(1)])\ndef test_a(r): pass",
        "class TestA:\n  def setup_method(self): self.n = 1\n  def test_a(self): pass",
        "class Base:\n  def test_a(self): pass\nclass TestA(Base):\n  n = 1",
    ],
)
def test_what_counts_as_an_edit(project, tests):
    before, after = (
        suite(project, f"import pytest\n{each}").run().exits(0).result["fingerprint"]
        for each in (tests, tests.replace("1", "2"))
    )
    assert before != after


def test_paths_hints_and_docstrings_are_no_edit(project):
    tests = "import pathlib, pytest\ndef ask(q):\n  return q\n"
    tests += "@pytest.mark.parametrize('file', [pathlib.Path(__file__)])\ndef test_a(file): ask(file)"
    suite(project, tests, gate=GATE).commit()
    project.edit("evals/test_bot.py", "ask(q):", "ask(q: object) -> object:\n  'Asks.'")
    assert project.run("--base", "HEAD").exits(0).verdict["changed"] == []


def test_no_failure_hides_behind_a_skip_a_teardown_or_an_earlier_trial(project):
    tests = """
        import os, pytest, unittest
        @pytest.fixture(scope="module")
        def checked():
            yield
            assert False, "too few were right"
        def test_once(checked, record_property):
            if os.environ["EVALGATE_TRIAL"] == "0":
                record_property("output", "first")
        class TestParts(unittest.TestCase):
            def test_parts(self):
                for n in range(2):
                    with self.subTest(n=n):
                        self.fail() if n else self.skipTest("not this one")
    """
    run = suite(project, tests, repeats=2, concurrency=1, gate={"min_pass_rate": 0.5}).run()
    run.exits(3, "too few were right", "test_bot.py::TestParts::")
    assert run.statuses == ["passed", "failed"]
    assert [trial["output"] for trial in run.result["trials"]] == ["first", None]


@pytest.mark.parametrize(
    ("tests", "arguments", "said"),
    [
        ("import nowhere", "evals", "No module named 'nowhere'"),
        ("def helper(): pass", "evals", "finds no test"),
        ("def test_a(): pass", "elsewhere", "elsewhere"),
        ("def test_a(): pass", ["evals", "--bogus"], "--bogus"),
    ],
)
def test_what_cannot_be_collected_is_exit_2(project, tests, arguments, said):
    suite(project, tests, {"pytest": arguments}).run().exits(2, said)


def test_a_test_that_hangs_costs_no_other(project):
    tests = "import time\ndef test_a(): time.sleep(99)\ndef test_b(): pass"
    assert suite(project, tests, timeout=1, concurrency=1).run().exits(1).statuses == ["error", "passed"]


def test_further_trials_of_results_point_to_run(project):
    project.write("results.jsonl", [{"id": "a", "score": 1}])
    project.write("eval.yml", "target: {results: results.jsonl}\nmax_repeats: 8")
    project.run().exits(0, "as `run`")


@pytest.mark.slow
def test_a_flaky_suite_gets_the_verdicts_of_a_python_target(project, model, data):
    system, chance = Fitted(read_systems(data)[GPT_35[0]]), random.Random(1)
    rates, asked = system.rates(system.pick(50, chance), chance), Counter()

    def answer(call):
        prompt, case = call.messages[0]["content"], int(call.prompt)
        asked[prompt, case] += 1
        is_harmed = "Refuse" in prompt and case % 3 == 0
        draw = random.Random(f"{prompt} {case} {asked[prompt, case]}").random()
        return "yes" if draw < rates[case] and not is_harmed else "no"

    def run(prompt, *arguments, **options):
        said = f"[{{'role': 'system', 'content': '{prompt}'}}, {{'role': 'user', 'content': text}}]"
        project.write(
            "app.py", PLAIN_AGENT + f"    answer = lambda text: post({{'messages': {said}}})['content']"
        )
        return project.run(*arguments, **options)

    model.answer, blocked = answer, []
    tests = "import app, pytest\n@pytest.mark.parametrize('n', range(50))\n"
    project.write("evals/test_bot.py", tests + "def test_it(n): assert app.answer(str(n)) == 'yes'")
    for kind in ("python", "pytest"):
        asked.clear()
        shutil.rmtree(project.path / ".evalgate", ignore_errors=True)
        if kind == "python":
            cases = [{"input": str(n), "expected": "yes"} for n in range(50)]
            project.suite(cases, target=RECORDED, gate=GATE, max_repeats=8)
        else:
            project.write(
                "eval.yml",
                yaml.safe_dump(
                    {"target": {"pytest": "evals", "record": True}, "gate": GATE, "max_repeats": 8}
                ),
            )
        run("Be brief.", out=kind).exits(0)
        assert run("Be brief.", "--baseline", kind).exits(0).stats["live_calls"] == 0
        blocked.append(sum(run(f"Be brief, {n}.", "--baseline", kind).code != 0 for n in range(4)))
        [cause] = run("Refuse.", "--baseline", kind).exits(1).verdict["causes"]
        assert (cause["finding"], cause["after"]) == ("cause", "Refuse.")
    assert blocked[1] <= blocked[0]


def test_parameters_from_a_set_keep_their_results(project):
    tests = """
        import pytest
        class Pair:
            def __init__(self, n): self.n = n
        @pytest.mark.parametrize("pair", {(f"w{n}", n) for n in range(6)})
        def test_tuples(pair):
            assert pair[1] % 2
        @pytest.mark.parametrize("pair", {Pair(n) for n in range(6)})
        def test_objects(pair):
            assert pair.n % 2
    """
    suite(project, tests, gate=GATE, repeats=2).run(out="main").exits(0)
    for _ in range(2):
        project.run("--baseline", "main").exits(0, "0 cases dropped, 0 improved, 12 unchanged")


def test_a_plugin_with_a_loop_of_its_own_is_named(project):
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    tests = "import pytest\n@pytest.mark.asyncio_cooperative\nasync def test_waits():\n    pass\n"
    suite(project, tests).run().exits(2, "pytest-asyncio-cooperative", "pytest-asyncio or anyio")


def test_a_cassette_works_beside_record(project, model):
    tests = """
        import pytest
        from bot import ask
        @pytest.mark.vcr
        def test_taped():
            assert ask("a") == "a"
        def test_live():
            assert ask("b") == "b"
    """
    project.write("evals/bot.py", BOT)
    plugin = ["-p", "pytest_recording.plugin"]
    suite(project, tests, {"pytest": ["evals", *plugin], "record": True}, repeats=1)
    taping = [sys.executable, "-m", "pytest", "evals", *plugin, "--record-mode=once"]
    subprocess.run(taping, cwd=project.path, env=project.env, check=True, capture_output=True)
    model.take_calls()
    assert project.run().exits(0).statuses == ["passed", "passed"]
    assert [call.prompt for call in model.take_calls()] == ["b"]


def test_no_part_of_a_key_is_shown(project):
    project.env["SHOP_API_KEY"] = key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
    run = suite(
        project, "import os\ndef test_key():\n    key = os.environ['SHOP_API_KEY']\n    assert key == 'x'"
    ).run()
    assert "[redacted]...[redacted]" in run.summary
    assert not any(key[at : at + 8] in run.said + run.text("report.json") for at in range(25))
