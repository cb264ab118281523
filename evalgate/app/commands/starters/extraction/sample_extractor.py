import re


def extract(text: str) -> dict[str, object]:
    """It stands for your own code, which may return a mapping or JSON text."""
    number, items, total, due = re.findall(r"Invoice (.+): (.+)\. Total (.+), due (.+)\.", text)[0]
    return {"number": number, "items": items.split(", "), "total": float(total.replace(",", "")), "due": due}
