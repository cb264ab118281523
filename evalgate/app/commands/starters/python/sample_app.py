"""A stand-in for your application. Replace it, or point eval.yml at your own function."""

ANSWERS = {
    "refund": "You can ask for a refund within 30 days.",
    "ship": "Orders ship within 2 working days.",
    "password": "Use the reset link on the sign-in page.",
}


def answer(question: str) -> str:
    found = (text for topic, text in ANSWERS.items() if topic in question.lower())
    return next(found, "I am not sure. Please contact support.")
