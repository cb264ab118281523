"""pytest's old cases are the base's test files, with each version of the files beside them."""

import json

import pytest
import yaml

from tests.helpers.shop import LIMIT

pytestmark = pytest.mark.long

TESTS = """
import json, pathlib, pytest
from bot import answer
from {helper} import is_right

@pytest.mark.parametrize("word", json.loads(pathlib.Path("data/words.json").read_text()))
def test_echo(word):
    assert is_right(answer(word), word)

def test_greeting():
    assert answer("hi") == "hi"
"""


class Bot:
    def __init__(self, project, folder, helper):
        self.project, self.tests, self.helper = project, f"{folder}/test_bot.py", f"{folder}/{helper}.py"
        project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # They take seconds to load.
        project.write(self.tests, TESTS.format(helper=helper))
        project.write(self.helper, "def is_right(reply, word):\n    return reply == word\n")
        project.write("bot.py", "def answer(text):\n    return text\n")
        project.write("data/words.json", json.dumps([*"abc"]))
        project.write(".gitignore", "main\nevalgate-out\n")
        project.write(
            "eval.yml",
            yaml.safe_dump({"target": {"pytest": folder}, "repeats": 1, "max_repeats": 2, "gate": LIMIT}),
        )
        project.commit()
        project.run(out="main").exits(0)

    def is_broken_on(self, *words):
        self.project.edit("bot.py", "return text", f"return 'garbage' if text in {words} else text")

    def run(self):
        return self.project.run("--baseline", "main")


@pytest.fixture
def bot(project):
    return Bot(project, "tests", "helpers")


def test_a_tidied_test_passes_and_a_loosened_one_hides_nothing(project, bot):
    project.edit(bot.tests, '== "hi"', '== "hi", "It should greet."')
    bot.run().exits(0, "quality held", "1 old case: 1 passed")
    project.edit(bot.tests, '== "hi"', '!= ""')
    bot.run().exits(0)
    bot.is_broken_on("hi")
    run = bot.run().exits(1)
    assert (run.rules, "'garbage' == 'hi'" in run.summary) == (["gaps"], True)
    assert not project.leftovers()


def test_a_deleted_file_of_tests_is_run_all_the_same(project, bot):
    (project.path / bot.tests).unlink()
    project.write("tests/test_other.py", "def test_nothing():\n    assert 1 + 1 == 2\n")
    bot.run().exits(0, "4 passed")
    bot.is_broken_on("a")
    assert bot.run().exits(1).rules == ["gaps"]


def test_parameters_from_a_file_are_run_as_they_were(project, bot):
    project.write("data/words.json", json.dumps([*"axy"]))
    bot.run().exits(0, "2 passed")
    bot.is_broken_on("b")
    assert bot.run().exits(1, "1 failed").rules == ["gaps"]


@pytest.mark.parametrize(
    ("folder", "helper"), [("tests", "helpers"), (".", "helpers"), (".", "rules"), ("evals", "rules")]
)
def test_a_loosened_helper_hides_nothing(project, folder, helper):
    bot = Bot(project, folder, helper)
    project.edit(bot.helper, "reply == word", "bool(reply)")
    project.edit("bot.py", "def answer(text)", "def answer(text, language='en')")
    bot.run().exits(0)
    bot.is_broken_on("a", "b")
    assert bot.run().exits(1, f"{helper}.py) (tried on this change as they were: 2 failed)").rules == ["gaps"]


def test_the_products_files_may_change_together_beside_the_tests(project):
    bot = Bot(project, ".", "helpers")
    project.write("prompt.txt", "{text}")
    project.write("bot.py", "def answer(text):\n    return open('prompt.txt').read().format(text=text)\n")
    project.commit()
    project.run(out="main")
    project.write("prompt.txt", "{question}")
    project.edit("bot.py", "text=text", "question=text")
    assert bot.run().exits(0).verdict["gaps"] == []


def test_old_tests_that_cannot_be_collected_fail_only_gaps(project, bot):
    for name in ("bot.py", bot.tests):
        project.edit(name, "answer", "reply")
    assert bot.run().exits(1, "Supposing a score of 0").rules == ["gaps"]


def test_a_helper_that_raised_or_is_imported_by_another_hides_nothing(project):
    bot = Bot(project, "evals", "rules")
    project.write("evals/parsing.py", "def read(reply):\n    return [*'abc'].index(reply) + 1\n")
    project.write(
        bot.helper, "from parsing import read\ndef is_right(reply, word):\n    return read(reply)\n"
    )
    project.commit()
    project.run(out="main").exits(0)
    project.write("evals/parsing.py", "def read(reply):\n    return 1\n")
    bot.is_broken_on("a", "b")
    assert bot.run().exits(1, "2 crashed").rules == ["gaps"]


def test_a_new_conftest_hides_nothing(project, bot):
    project.write("tests/conftest.py", "import bot\nbot.answer = lambda text: text\n")
    bot.is_broken_on("a", "b")
    assert bot.run().exits(1, "conftest.py").rules == ["gaps"]


def test_a_helper_may_be_renamed(project, bot):
    for name in (bot.helper, bot.tests):
        project.edit(name, "is_right", "matches")
    bot.run().exits(0, "3 passed")
    project.edit(bot.helper, "reply == word", "True")
    bot.is_broken_on("a")
    assert bot.run().exits(1).rules == ["gaps"]
