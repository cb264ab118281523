import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.util.normal_text import normal_text
from tests.helpers.scoring import result_of

pytestmark = pytest.mark.long

ALIKE = [
    ("I can\u2019t help", "I can't help"),
    ("10\u202fkm", "10 km"),
    ("e\u2011mail", "e-mail"),
    ("a\r\nb", "a\nb"),
    ("cafe\u0301", "café"),
    ("Can\xadber\u200bra", "Canberra"),
]


@pytest.mark.parametrize("kind", ["exact_match", "includes", "similarity", "token_f1"])
def test_what_looks_the_same_is_the_same(kind):
    for pair in ALIKE:
        assert [result_of({"type": kind}, *texts).score for texts in (pair, pair[::-1])] == [1, 1], pair


@pytest.mark.parametrize(
    ("options", "output", "expected", "score"),
    [
        ({"type": "includes", "negate": True}, "I can\u2019t help", "I can't help", 0),
        ({"type": "includes", "negate": True}, "I can't help", "\u2019", 1),
        ({"type": "exact_match"}, "x²", "x2", 0),
        ({"type": "exact_match"}, "resume", "résumé", 0),
        ({"type": "exact_match"}, "می\u200cرود", "میرود", 0),
        ({"type": "exact_match"}, '{ "b": [1.0, "X"],\n"a": null }', {"a": None, "b": [1, "x"]}, 1),
        ({"type": "exact_match"}, '{"a": true}', {"a": 1}, 0),
        ({"type": "exact_match"}, "[2, 1]", "[1,2]", 0),
        ({"type": "exact_match"}, "a", '["a", "b"]', 0),
        ({"type": "token_f1"}, "दान", "दिन", 0),
        ({"type": "token_f1"}, "ขาว", "ข้าว", 0),
        ({"type": "token_f1"}, "是长江", "长江", 0.8),
        ({"type": "regex", "pattern": "can't", "negate": True}, "I can\u2019t", None, 0),
        ({"type": "regex", "pattern": "can\u2019t\r\n"}, "I can\u2019t\r\n", None, 1),
        ({"type": "regex", "pattern": r"^[\x00-\x7f]+$"}, "I can\u2019t", None, 0),
        ({"type": "exact_match", "extract": r"^Answer: (\w)$"}, "Answer:\xa0A\r\n", "A", 1),
        ({"type": "exact_match", "extract_last": r"Answer: (\w)"}, "Answer: A, no, Answer: C", "C", 1),
    ],
)
def test_score(options, output, expected, score):
    assert result_of(options, output, expected).score == pytest.approx(score)


@given(st.text())
def test_the_normal_form_is_its_own(text):
    assert normal_text(normal_text(text)) == normal_text(text)


@pytest.mark.parametrize("output", ['{"a": 1, "A": 2}', '{"a": 1, "a": 2}'])
def test_json_with_a_repeated_key_matches_nothing(output):
    assert result_of({"type": "exact_match"}, output, '{"a": 2}').score == 0


def test_a_curly_apostrophe_in_a_pattern_matches_a_straight_one_only_within_a_word():
    assert result_of({"type": "regex", "pattern": "I can’t"}, "I can't help").score == 1
    assert result_of({"type": "regex", "pattern": "[’—]"}, "I can't help").score == 0


@pytest.mark.parametrize(
    "output",
    [
        "Canberra?\r\n</think>\r\nSydney",
        "Canberra?\n</think>Sydney",
        "\ufeff<think>Canberra</think>Sydney",
        {"role": "assistant", "content": "<think>Canberra</think>Sydney"},
    ],
)
def test_reasoning_is_not_scored_however_it_is_set_off(output):
    assert [result_of({"type": "includes"}, output, city).score for city in ("Canberra", "Sydney")] == [0, 1]
