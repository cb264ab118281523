def answer(question: str) -> str:
    """It stands for your own code."""
    return "A refund takes 5 days." if "refund" in question else "Shipping is free."
