"""An order assistant: a plain SDK loop with tools. It knows nothing of evalgate."""

import json
from typing import Any

from openai import OpenAI

INSTRUCTIONS = "You help the customers of a shop. Use the tools, and name the order in your answer."
REFUND_POLICY = "Refund an order only after you have looked it up."
MOST_TURNS = 6

client = OpenAI()


def order_status(order: str) -> str:
    return "delivered" if order.endswith("0") else "on its way"


def refund_order(order: str) -> str:
    return f"{order} is refunded"


FUNCTIONS = {function.__name__: function for function in (order_status, refund_order)}
PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS: Any = [
    {"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in FUNCTIONS
]


def answer(question: str) -> str:
    system = f"{INSTRUCTIONS} {REFUND_POLICY}" if "refund" in question else INSTRUCTIONS
    messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    for _ in range(MOST_TURNS):
        reply = client.chat.completions.create(
            model="gpt-6-luna", messages=messages, tools=TOOLS, reasoning_effort="none"
        )
        message: Any = reply.choices[0].message
        if not message.tool_calls:
            return str(message.content or "")
        messages.append(message)
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "I could not finish this."
