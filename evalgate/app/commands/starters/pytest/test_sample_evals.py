import pytest
from sample_bot import answer


@pytest.mark.parametrize(
    ("question", "expected"),
    [("How long does a refund take?", "5 days"), ("What does shipping cost?", "free")],
    ids=["refund", "shipping"],
)
def test_answer(question, expected, record_property):
    reply = answer(question)
    record_property("input", question)  # Optional. The comment then shows them.
    record_property("output", reply)
    assert expected in reply
