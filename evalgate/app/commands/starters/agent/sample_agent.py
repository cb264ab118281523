"""A stand-in for your agent: a plain SDK loop with one tool. It knows nothing of evalgate."""

import json
from typing import Any

from openai import OpenAI

client = OpenAI()
ORDERS = {"A100": "shipped", "B200": "cancelled"}
TOOL: Any = {
    "type": "function",
    "function": {
        "name": "order_status",
        "description": "Look up the status of an order.",
        "parameters": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    },
}


def answer(question: str) -> str:
    messages: list[Any] = [{"role": "user", "content": question}]
    for _ in range(5):
        reply = client.chat.completions.create(
            model="gpt-6-luna", messages=messages, tools=[TOOL], reasoning_effort="none"
        )
        message: Any = reply.choices[0].message
        if not message.tool_calls:
            return str(message.content or "")
        messages.append(message)
        for call in message.tool_calls:
            status = ORDERS.get(json.loads(call.function.arguments)["order"], "unknown")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": status})
    return "I could not find out."
