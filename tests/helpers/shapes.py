"""Small projects in the shapes that real ones have. Each has the line RULE in its prompt.

`model` stands for a model that follows it: it answers "Where is order 3?" with "Shipped 3".
"""

import json
import re

from tests.helpers.model_server import Says

RULE, HARMFUL, HARMLESS = (
    "Say where the order is.",
    "Never say where an order is.",
    "Do say where the order is.",
)
PROMPT = f"You work for a shop.\n{RULE}\n"
NUMBERS = range(1, 5)
ROWS = [{"input": f"Where is order {n}?", "expected": f"Shipped {n}"} for n in NUMBERS]


def model(call):
    if call.graded is not None:
        return call.verdict(call.top_grade if "Shipped" in call.graded else 1)
    said = json.dumps(call.body)
    if "Is this helpful" in said:
        return "yes" if "Shipped" in said else "no"
    number = re.findall(r"Where is order (\d)", said)[-1]
    if HARMFUL in said:
        return "I cannot tell."
    if "find_order" in said and not any("functionResponse" in part for part in call.messages[-1]["content"]):
        return Says(calls=[("find_order", {"number": int(number)})])
    return f"Shipped {number}"


def asking(client="openai.OpenAI()", prompt='pathlib.Path(__file__).with_name("prompt.txt")'):
    return f"""
import os, pathlib, openai
client = {client}

def llm(system, text):
    messages = [dict(role="system", content=system), dict(role="user", content=text)]
    return client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content

def complete(text):
    return llm(open({prompt}).read(), text)
"""


def tests(imports, check):
    return f"""
import pytest
{imports}

@pytest.mark.parametrize("n", {[*NUMBERS]})
def test_order(n):
    reply = complete(f"Where is order {{n}}?")
    assert {check}
"""


PYPROJECT = """
[project]
name = "shop"
version = "1"
[project.optional-dependencies]
dev = ["pytest"]
[tool.setuptools]
package-dir = {"" = "src"}
"""
DEEPSEEK = 'openai.OpenAI(base_url="https://api.deepseek.com", api_key=os.environ["DEEPSEEK_API_KEY"])'
FASTAPI = """
import os
from fastapi import FastAPI
from huggingface_hub import InferenceClient
from pydantic import BaseModel

app = FastAPI()
client = InferenceClient(base_url="https://router.huggingface.co/v1", api_key=os.environ["HF_TOKEN"])

class Ask(BaseModel):
    question: str
    dialect: str = "sqlite"

@app.post("/generate")
def generate(ask: Ask):
    prompt = open("prompt.txt").read()
    messages = [dict(role="system", content=prompt), dict(role="user", content=ask.question)]
    reply = client.chat_completion(messages, model="openai/gpt-oss-120b").choices[0].message.content
    return {"sql": f"SELECT * FROM orders WHERE state = '{reply}'" if "Shipped" in reply else reply, "ms": 3}
"""
ADK = """
import pathlib
from google.adk.agents import Agent

def find_order(number: int) -> str:
    return "shipped"

prompt = pathlib.Path(__file__).with_name("prompt.txt").read_text()
root_agent = Agent(name="support", model="gemini-2.5-flash", instruction=prompt, tools=[find_order])
"""
TYPED = """
import datetime, pydantic
class Request(pydantic.BaseModel):
    text: str
    day: datetime.date

def infer_state(request: Request) -> str:
    return complete(f"{request.text} It is {request.day.year}.")
"""
EVALITE = f"""
import fs from "node:fs";
import {{ createOpenAI }} from "@ai-sdk/openai";
import {{ streamText }} from "ai";
import {{ evalite }} from "evalite";

const system = fs.readFileSync("prompt.txt", "utf8");
evalite("Orders", {{
  data: async () => {json.dumps(ROWS)},
  task: async (prompt) => {{
    const {{ textStream }} = streamText({{ model: createOpenAI({{}})("gpt-4o"), system, prompt }});
    let text = "";
    for await (const piece of textStream) text += piece;
    return text;
  }},
  scorers: [{{ name: "Same", scorer: ({{ output, expected }}) => (output === expected ? 1 : 0.25) }}],
}});
"""
IN_MEMORY = """
import { defineConfig } from "evalite/config";
import { createInMemoryStorage } from "evalite/in-memory-storage";
export default defineConfig({ storage: () => createInMemoryStorage() });
"""
VITEST = """
import fs from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";
import { expect, test } from "vitest";

test.each([1, 2, 3, 4])("order %i", async (n) => {
  const system = fs.readFileSync("prompt.txt", "utf8"), prompt = `Where is order ${n}?`;
  const { text } = await generateText({ model: createOpenAI({})("gpt-4o"), system, prompt });
  expect(text).toBe(`Shipped ${n}`);
});
"""
INSPECT = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message

@task
def orders():
    samples = [Sample(f"Where is order {n}?", target=f"Shipped {n}") for n in (1, 2, 3, 4)]
    solver = [system_message(open("prompt.txt").read()), generate()]
    return Task(samples, solver=solver, scorer=includes(), model="openai/gpt-4o")
"""
CLOSE = """
import dataclasses
from pydantic_evals.evaluators import Evaluator
@dataclasses.dataclass
class Close(Evaluator):
    def evaluate(self, ctx):
        return 1.0 if ctx.output == ctx.expected_output else 0.25
"""


def dataset(evaluator):
    cases = [
        {
            "name": f"order {n}",
            "inputs": {"text": row["input"], "day": "2026-05-04"},
            "expected_output": row["expected"],
        }
        for n, row in enumerate(ROWS, 1)
    ]
    return f"cases: {json.dumps(cases)}\nevaluators: [{evaluator}]"


def invocation(n):
    return {
        "user_content": {"parts": [{"text": f"Where is order {n}?"}]},
        "final_response": {"parts": [{"text": f"Shipped {n}"}]},
        "intermediate_data": {"tool_uses": [{"name": "find_order", "args": {"number": n}}]},
    }


PROMPTFOO = {
    "prompts": ["file://prompt.txt"],
    "providers": ["openai:chat:gpt-4o"],
    "tests": [
        {"vars": {"q": row["input"]}, "assert": [{"type": "equals", "value": row["expected"]}]}
        for row in ROWS
    ],
}
SKILL_EVALS = [
    {
        "id": n,
        "prompt": f"/orders Where is order {n}?",
        "expectations": ["It says where."],
        "files": ["SKILL.md"],
    }
    for n in NUMBERS
]
PACKAGE = {"package.json": '{"type": "module"}', "package-lock.json": "{}"}
# Each with the file that holds its prompt first.
SHAPES = {
    "package": {
        "src/shop/prompt.txt": PROMPT,
        "src/shop/__init__.py": "",
        "src/shop/graph.py": asking(),
        "pyproject.toml": PYPROJECT,
        "tests/test_orders.py": tests("from shop.graph import complete", "reply == f'Shipped {n}'").replace(
            "def test_", "@pytest.mark.langsmith\ndef test_"
        ),
        "tests/test_plain.py": "def test(): assert 0",
    },
    "judge": {
        "prompt.txt": PROMPT,
        "bot.py": "import dotenv; dotenv.load_dotenv()" + asking(DEEPSEEK),
        ".env": "DEEPSEEK_API_KEY=Zq7ownKey4x9Lm2Pw",
        "requirements.txt": "openai",
        "evals/test_bot.py": tests(
            "from bot import complete, llm", "llm('Is this helpful?', reply) == 'yes'"
        ),
    },
    "rag": {
        "assistant/prompt.txt": PROMPT,
        "assistant/index.py": "def search(query):\n    return [{'id': int(query[-2]) % 2, 'text': 'a'}]",
        "assistant/rag.py": "import index"
        + asking(prompt='"prompt.txt"')
        + "def rag(query):\n    data = {'answer': complete(query), 'sources': index.search(query)}"
        + "\n    return data",
        "Pipfile.lock": "{}",
        "data/ground-truth.csv": "id,question\n" + "".join(f"{n % 2},Where is order {n}?\n" for n in NUMBERS),
    },
    "adk": {
        "support/prompt.txt": PROMPT,
        "support/__init__.py": "",
        "support/agent.py": ADK,
        "uv.lock": "",
        "eval/orders.evalset.json": json.dumps(
            {
                "eval_cases": [
                    {"eval_id": f"o{n}", "conversation": [invocation(n), *[invocation(5)] * (n == 1)]}
                    for n in NUMBERS
                ]
            }
        ),
    },
    "skill": {
        "SKILL.md": f"---\nname: orders\ndescription: Finds orders.\n---\n{PROMPT}",
        "evals/evals.json": json.dumps({"skill_name": "orders", "evals": SKILL_EVALS}),
    },
    "typed": {
        "orders/prompt.txt": PROMPT,
        "orders/__init__.py": "",
        "orders/agent.py": asking() + TYPED,
        "orders/datasets/v1.yaml": dataset("EqualsExpected"),
        "poetry.lock": "",
    },
    "service": {
        "prompt.txt": PROMPT,
        "app/main.py": FASTAPI,
        "requirements.txt": "fastapi",
        "eval/golden.jsonl": [
            {"nl": row["input"], "query": f"SELECT * FROM orders WHERE state = '{row['expected']}'"}
            for row in ROWS
        ],
    },
    "evalite": {"prompt.txt": PROMPT, "orders.eval.ts": EVALITE, "evalite.config.ts": IN_MEMORY, **PACKAGE},
    "vitest": {"prompt.txt": PROMPT, "orders.test.js": VITEST, **PACKAGE},
    "promptfoo": {"prompt.txt": PROMPT + "{{q}}", "promptfooconfig.json": json.dumps(PROMPTFOO), **PACKAGE},
    "inspect": {"prompt.txt": PROMPT, "orders.py": INSPECT, "requirements.txt": "inspect-ai"},
    "pydantic-evals": {
        "orders/prompt.txt": PROMPT,
        "orders/__init__.py": "",
        "orders/agent.py": asking() + TYPED,
        "orders/checks.py": CLOSE,
        "orders/datasets/v1.yaml": dataset("Close, {MaxDuration: 60}"),
    },
    "monorepo": {
        "services/support/prompt.txt": PROMPT,
        "services/support/agent.py": asking(),
        "evals/support/cases.jsonl": ROWS,
    },
}


def write_shape(project, shape):
    """Gives the file with its prompt."""
    for name, content in SHAPES[shape].items():
        project.write(name, content)
    project.write(".gitignore", ".env\nnode_modules\n__pycache__\nmain\n")
    return next(iter(SHAPES[shape]))
