"""The same work in pydantic-evals. It reads the same cases, and prints only its averages."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, EqualsExpected, Evaluator, EvaluatorContext, LLMJudge


@dataclass
class HasDigits(Evaluator):
    def evaluate(self, context: EvaluatorContext) -> bool:
        return any(character.isdigit() for character in context.output)


async def echo(text: str) -> str:
    return text


def judged_work() -> tuple[Any, list[Evaluator]]:
    from openai import AsyncOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    # With the default retries it loses cases behind a rate limit.
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=30)))
    agent = Agent(model)

    async def ask(text: str) -> str:
        return (await agent.run(text)).output

    return ask, [LLMJudge(rubric="Is correct", model=model, include_expected_output=True)]


kind, concurrency = sys.argv[1:]
rows = map(json.loads, Path("cases.jsonl").read_text().splitlines())
cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expected"]) for row in rows]
task, evaluators = (
    judged_work() if kind == "judged" else (echo, [EqualsExpected(), Contains("case"), HasDigits()])
)
dataset = Dataset(name="benchmark", cases=cases, evaluators=evaluators)
report = dataset.evaluate_sync(task, max_concurrency=int(concurrency), progress=False)
averages = report.averages()
if report.failures or averages.assertions != 1 or any(case.evaluator_failures for case in report.cases):
    raise SystemExit(f"{len(report.failures)} cases were lost: {report.failures[:1]}")
print(averages.assertions)
