"""A stand-in for your chatbot. It needs no model and no key."""

import re


def reply(messages: list[dict[str, str]]) -> str:
    said = " ".join(message["content"] for message in messages if message["role"] == "user")
    if not re.search("refund|money back", said):
        return "How can I help?"
    order = re.search(r"\d{4}", said)
    return f"Order {order[0]} is refunded." if order else "What is your order number?"
