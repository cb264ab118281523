import pytest

from evalgate import run_eval
from tests.helpers.project import numbered

TYPED = """
    from __future__ import annotations
    import dataclasses, datetime, enum, sys, typing
    from pydantic import BaseModel
    class Size(enum.Enum):
        BIG = "big"
    class Order(BaseModel):
        day: datetime.date
    @dataclasses.dataclass
    class Parcel:
        sizes: list[Size]
    class Loose(typing.TypedDict):
        a: int
    class Dated(typing.TypedDict):
        day: datetime.date
    def model(order: Order) -> Unknown: return order.day.year
    def optional(orders: list[Order] | None): return orders[0].day.year
    def parcel(parcel: Parcel): return parcel.sizes[0].name
    class Bot:
        def answer(self, text): return text.upper()
    def number(n: int): return n + 1
    def text(text: str): return text["a"]
    def loose(given: Loose): return given["b"]
    def dated(given: Dated): return given["day"].year
"""


@pytest.mark.parametrize(
    ("function", "given", "output"),
    [
        ("model", {"day": "2026-05-04"}, 2026),
        ("model", '{"day": "2026-05-04"}', 2026),
        ("optional", [{"day": "2026-05-04"}], 2026),
        ("dated", {"day": "2026-05-04"}, 2026),
        ("parcel", {"sizes": ["big"]}, "BIG"),
        ("model", "2026-05-04", 2026),
        ("Bot.answer", "a", "A"),
        ("number", "41", 42),
        ("text", {"a": "as it was"}, "as it was"),
        ("loose", {"b": "kept"}, "kept"),
    ],
)
def test_an_input_is_validated_into_its_type(project, function, given, output):
    cases = [{"input": given, "expected": output}]
    project.suite(cases, TYPED, target={"python": f"app:{function}"}).run().exits(0)


def test_a_dataclass_needs_no_pydantic_and_a_wrong_input_is_its_cases_error(project):
    cases = [{"input": {"sizes": [size]}, "expected": "BIG"} for size in ("big", "huge")]
    run = project.suite(cases, TYPED + "    sys.modules['pydantic'] = None", target={"python": "app:parcel"})
    assert run.run().exits(1, "'huge' is not a valid Size").statuses == ["passed", "error"]


@pytest.mark.parametrize(
    "body",
    [
        "def answer(text):\n    yield from [*text, None]",
        "async def answer(text):\n    for each in text:\n        yield each",
        "async def answer(text):\n    return iter([text.encode()[:1], text.encode()[1:]])",
    ],
)
def test_a_stream_is_joined(project, body):
    project.suite([{"input": "été", "expected": "été"}], body).run().exits(0)
    exec(body, scope := {})
    assert run_eval([{"input": "été"}], scope["answer"], [lambda output: output == "été"]).pass_rate == 1


@pytest.mark.parametrize(
    ("body", "said"), [("yield {}", "a stream of dict"), ("while True: yield 'x' * 9999", "over the limit")]
)
def test_a_stream_must_be_text_and_end(project, body, said):
    project.suite(app=f"def answer(text):\n    {body}").run().exits(1, said)


def test_cwd_is_where_the_target_starts_and_imports_from_and_a_hint_leads_there(project):
    project.write("services/support/agent.py", "answer = lambda text: open('data.txt').read() + text")
    project.write("data.txt", "c")
    project.write("evals/support/check.sh", "grep -q c0")
    suite = "cases: [{input: '0'}]\nscorers: [{type: command, command: sh check.sh}]\n"
    project.write("evals/support/eval.yml", suite + "target: {python: 'services.support.agent:answer'}")
    project.run("evals/support").exits(2, "add `cwd: ../..`")
    project.run("evals/support", "--set", "target.cwd=../..").exits(0)
    project.run("evals/support", "--set", "target.cwd=gone").exits(2, "there is no folder gone")


def test_cwd_serves_pytest_commands_and_env_files(project):
    project.write("bot/test_bot.py", "def test(): assert open('prompt.txt').read()")
    project.write("bot/prompt.txt", "c0")
    project.write("bot/.env", "BOT_API_KEY=Zq7ownKey4x9Lm2Pw")
    project.write("eval.yml", "target: {pytest: test_bot.py, cwd: bot}")
    project.run().exits(0)
    project.suite(target={"command": "cat prompt.txt", "cwd": "bot"}).run().exits(0)
    assert "Zq7own" not in project.run("--set", "target.command=cat .env").exits(1).text("report.json")


def test_node_scorers_in_each_usual_shape(project, program):
    program("node")
    source = """
        import assert from "node:assert";
        export const usual = (output, testCase) => output === testCase.expected;
        export const evalite = async ({ output, expected }) => ({ score: +(output === expected) });
        export function asserts(output, { expected }) { assert.equal(output, expected); }
    """
    project.write("scorers.mjs", source)
    names = ("usual", "evalite", "asserts")
    scorers = [{"type": "node", "name": name, "function": f"scorers.mjs:{name}"} for name in names]
    run = project.suite(
        numbered(2), "answer = lambda text: 'c0'", scorers=scorers, gate={"max_regression": 0}
    )
    first, second = run.run(out="main").exits(0).results
    assert (first["scores"], second["scores"]) == (dict.fromkeys(names, 1), dict.fromkeys(names, 0))
    project.edit("scorers.mjs", "output === testCase.expected", "true")
    assert "usual" in project.run("--baseline", "main").summary


def test_an_env_file_beside_the_module_serves_and_is_masked(project, model):
    app = "import dotenv, openai, os\ndotenv.load_dotenv()\ndef answer(text):\n"
    app += (
        "    openai.OpenAI().chat.completions.create(model='m', messages=[dict(role='user', content=text)])\n"
    )
    project.write("bot/core.py", app + "    return os.environ['DB_PASSWORD']")
    project.write("bot/.env", "OPENAI_API_KEY=Zq7ownKey4x9Lm2Pw\nDB_PASSWORD=Hx7secretWord9")
    del project.env["OPENAI_API_KEY"]
    run = project.suite(target={"python": "bot.core:answer", "record": True}).run().exits(1, "1 live")
    assert "Hx7secret" not in run.text("report.json")
