import csv
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.scorers.numerals import answer_in, expected_number

READ = {
    -35: [
        r"$-\$35$",
        "-US$35",
        "x = - 35",
        "It is \u201135.",
        "$-35",
        "negative 35",
        r"\boxed{- 35}",
        "−35 °C",
    ],
    35: [
        "- 35",
        "Total - 35",
        "from 10-35",
        "**35**",
        "USD35",
        r"\approx35",
        "35/hour",
        "35!",
        "1,2,35",
        "_35_",
    ],
    "1/2": [
        r"\boxed{\frac{1}{2}}",
        "1/2",
        r"\dfrac12",
        "½",
        "0,5",
        ".5",
        "5e-1",
        "1 / 2",
        "2^{-1}",
        r"\boxed{x = 0.5}",
    ],
    "5/2": ["2½", "2 1/2", r"2\frac{1}{2}", r"\boxed{2 \frac{1}{2}}", "2,5", "2{,}5"],
    "-3/4": [r"-\frac{3}{4}", r"\frac{-3}{4}", "-3/4"],
    7: [
        r"\boxed{7} dozen in 4 weeks",
        r"\boxed{3}, no: \boxed{7 \text{ days}}",
        r"In \boxed{}: 7",
        r"\boxed 7",
    ],
    48: [
        *(
            r"48 \text{ cm}^2",
            "48 m²",
            "48 kg of CO2",
            r"4.8 \times 10^{1}",
            "4.8 x 10¹",
            "48 m s^{-1}",
            r"48^\circ",
        ),
        *(
            "48 for x_1",
            "48, says GPT-4",
            r"\boxed{48\text{ cm}^2}",
            r"\boxed{48\%}",
            r"\boxed{48 cm}",
            "Area: **48**.",
        ),
    ],
    1234567: [
        "1,234,567",
        "1.234.567",
        "12,34,567",
        r"1,\!234,\!567",
        "1.234567 million",
        "1\u202f234\u202f567",
    ],
    "1/8": ["0,125"],
}
NOT_READ = [
    *(
        r"7\pi",
        "7π",
        r"3\sqrt{10}",
        r"\sqrt{2}",
        r"\frac{\pi}{2}",
        r"\frac{x+1}{2}",
        "π/2",
        "x/2",
        "2^x",
        "(a+b)^2",
    ),
    *("at 4:30", "on 2024-01-05", "on 1/2/2024", "version 1.2.3", "1/0", "1e99999", "9" * 2000, "9^{99999}"),
    *(
        r"\boxed{4a-2}",
        r"\boxed{4t}",
        r"\boxed{3, 5}",
        r"\boxed{A} of 4",
        r"\boxed{x > 5}",
        r"5, so \boxed{\frac{1",
    ),
]


@pytest.mark.parametrize(
    ("text", "value"), [(text, value) for value, texts in READ.items() for text in texts]
)
def test_a_value_is_read_whole(text, value):
    assert answer_in(text).value == Fraction(value)


@pytest.mark.parametrize("text", NOT_READ, ids=lambda text: text[:20])
def test_or_not_at_all(text):
    assert answer_in(f"Step 1 gives {text}").value is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(
            (text, "3/4")
            for text in ("3/4", r"\frac{3}{4}", "$0.75", "0.75%", r"So $\boxed{\tfrac34}$.", "+0.75")
        ),
        ("She has 9 * 2 = <<9*2=18>>18.\n#### 18", 18),
        *((text, None) for text in ("less than 5", "5 or 6", "4:30", "4a", "5 apples", "", "1-2")),
    ],
)
def test_an_expected_value_is_nothing_but_a_number(text, value):
    assert expected_number(text) == (value and Fraction(value))


@st.composite
def written(draw):
    top, bottom = draw(st.integers(0, 10**9)), draw(st.integers(1, 999))
    forms = {
        f"{top}": top,
        f"{top:,}": top,
        f"{top:,}".replace(",", "{,}"): top,
        f"${top / 100:,.2f}": Fraction(top, 100),
        f"{top / 100:,.2f}".translate({44: ".", 46: ","}): Fraction(top, 100),
        f"{top}/{bottom}": Fraction(top, bottom),
        rf"\frac{{{top}}}{{{bottom}}}": Fraction(top, bottom),
        rf"{top}\frac{{1}}{{{bottom}}}": top + Fraction(1, bottom),
        rf"{top} \times 10^{{-{bottom % 9}}}": Fraction(top, 10 ** (bottom % 9)),
    }
    text, sign = draw(st.sampled_from(list(forms))), draw(st.sampled_from(["", "-", "−"]))
    return sign + text, -forms[text] if sign else forms[text]


@given(
    written(), st.sampled_from(["{}", "Step 1 gives {}.", "({})", "**{}** m^2", r"\boxed{{{}}} in 2 ways"])
)
def test_any_number_reads_the_same_in_an_output_and_as_expected(number, around):
    text, value = number
    assert answer_in(around.format(text)).value == expected_number(text) == value


@given(st.lists(st.sampled_from([*"019-.,/^{}e $½²", r"\frac", r"\boxed", r"\times", "10"])))
def test_any_text_gives_a_number_or_none(pieces):
    text = "".join(pieces)
    alone = expected_number(text)
    assert alone is None or answer_in(f"={text.strip()}").value == alone


def test_the_published_verdicts_on_math(project, data):
    folder = data / "math-boxed"
    no_numbers = ("3", "22", "33", "43", "81")
    cases = [
        line
        for n, line in enumerate((folder / "cases.jsonl").read_text().splitlines())
        if str(n) not in no_numbers
    ]
    project.write("math.jsonl", "\n".join(cases).encode())
    project.suite(
        "math.jsonl",
        target={"outputs": str(folder / "outputs.jsonl")},
        scorers=[{"type": "number"}],
        repeats=8,
    )
    ours = {(r["id"], str(n)): t["score"] for r in project.run().results for n, t in enumerate(r["trials"])}
    published = csv.DictReader((folder / "published.csv").read_text().splitlines())
    agreed = [row for row in published if ours.get((row["id"], row["trial"])) == int(row["correct"])]
    assert (len(ours), len(agreed) >= 757) == (760, True)


@pytest.mark.parametrize(
    ("value", "outputs"),
    [
        (
            7,
            [
                r"\boxed{x \approx 7}",
                r"\boxed{\boldsymbol{7}}",
                r"\boxed{7 \, \Omega}",
                r"\boxed{\textbf{(B) } 7}",
                "RM7",
            ],
        ),
        (
            48,
            [
                r"4.8\,\times\,10^{1}",
                r"4.8 \times {10}^{1}",
                "4.8 ⋅ 10^1",
                "48 cm**2",
                "48 L/100km",
                "83 minus 48",
            ],
        ),
        (-35, ["The answer is - 35", "-CHF 35", "-₩35", r"$-\,35$", "-**35**", "minus 35", "﹣35"]),
        ("1/2", [r"{1 \over 2}", "１／２", "1∕2", "1 ÷ 2"]),
        (3_000_000, ["3 Million"]),
        (None, [r"\boxed{x >= 7}", r"\boxed{x != 7}", r"\boxed{x=3 \text{ or } x=7}", r"0.\overline{3}"]),
    ],
)
def test_rarer_spellings(value, outputs):
    assert {output: answer_in(output).value for output in outputs} == dict.fromkeys(
        outputs, value and Fraction(value)
    )
