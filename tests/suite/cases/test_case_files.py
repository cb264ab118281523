import csv
import io
import json

import openpyxl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.case import target_input, target_view
from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.cases.sources import CaseReader, CaseSource
from evalgate.suite.cases.stored import read_answers
from evalgate.util.errors import EvalgateError
from evalgate.util.values import as_text
from tests.helpers.tables import table

ROWS = [
    ["Question", "Answer", "Tags"],
    ["Où est-il, ce café?", "00421", "a, b"],
    ['Say "NA"; twice', "NA", "b"],
]
WANTED = [("Où est-il, ce café?", "00421", ["a", "b"]), ('Say "NA"; twice', "NA", ["b"])]
MAPPINGS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def load(folder, name, content=None):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return with_ids(CaseReader(folder, folder / ".evalgate", lambda *_: "eval.yml:1").read(name))


def workbook(rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


SAVINGS = {
    "plain.csv": table(ROWS, lineterminator="\n"),
    "excel.csv": table(ROWS).encode("utf-8-sig"),
    "semicolons.csv": table(ROWS, delimiter=";"),
    "hinted.csv": "sep=;\n" + table(ROWS, delimiter=";"),
    "pipes.csv": table(ROWS, delimiter="|"),
    "unicode-text.tsv": table(ROWS, delimiter="\t").encode("utf-16"),
    "old-mac.csv": table(ROWS, lineterminator="\r"),
    "titled.CSV": table([["Our cases", "", ""], [], *ROWS[:2], ["", "", ""], ROWS[2], []]),
    "keyword-title.csv": table([["Prompt", "v2"], *ROWS]),
    "shouting.csv": table([[" QUESTION", "answer ", "TAGS"], *ROWS[1:]], quoting=csv.QUOTE_ALL),
    "book.xlsx": workbook([["Our cases"], [], *ROWS]),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, MAPPINGS)).encode("utf-8-sig"),
    "array.json": json.dumps(MAPPINGS, indent=2, ensure_ascii=False),
    "wrapped.json": json.dumps({"cases": MAPPINGS}),
    "list.yaml": yaml.safe_dump(MAPPINGS, allow_unicode=True),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_every_saving_gives_the_same_cases_and_ids(tmp_path, name):
    cases = load(tmp_path, name, SAVINGS[name])
    assert [(case.input, case.expected, list(case.tags)) for case in cases] == WANTED
    assert [case.id for case in cases] == [case.id for case in load(tmp_path, "a.csv", table(ROWS))]


@pytest.mark.parametrize(
    "written", ["00421", "2.50", "no", "2024-01-05", "1e3", "0x1F", "12:30", "true", "1_000"]
)
def test_unquoted_yaml_is_seen_as_written(tmp_path, written):
    [case] = load(tmp_path, "cases.yml", f"- input: q\n  expected: {written}\n")
    assert as_text(case.expected) == written


def test_a_large_cell_with_newlines_loads_whole(tmp_path):
    cell = "a line, with a comma\n" * 20_000
    assert load(tmp_path, "a.csv", table([["input"], [cell]]))[0].input == cell


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "input,expected\n", "holds no cases"),
        ("a.csv", 'input,expected\nq,a\n"open,a\nq,a\n', r"a\.csv:3: .*quote"),
        ("a.csv", "input,expected\nq,a,extra\n", r"a\.csv:2"),
        ("a.csv", "input,expected\ncafé,a\n".encode("cp1252"), r"a\.csv:2: .*UTF-8"),
        ("a.csv", "id,input\n1,q\nExported on Monday\n", r"a\.csv:3: this row ends before its input"),
        ("a.csv", "text,label\nwhat?,other\nhow?,question\nab,x\n", "has no input"),
        ("a.csv", "name,__expected\nx,not-contains:{{ typo }}\n", r"a\.csv:2.*__expected"),
        ("a.csv", "name,__expected\nx,not-icontain: a\n", r"a\.csv:2.*__expected"),
        ("a.csv", "question,prompt\na,b\n", "columns: {input: question}"),
        ("a.csv", "id,input\n1,a\n1,b\n", r"a\.csv:3: duplicate id '1', first used at .*a\.csv:2"),
        ("a.csv", "name,__expected\nx,javascript: 1\n", r"a\.csv:2.*__expected"),
        ("a.jsonl", '{"input": "a"}\n{"input": }\n', r"a\.jsonl:2: this is not valid JSON"),
        ("a.jsonl", '{"input": "a", "input": "b"}\n', "given twice"),
        ("a.jsonl", '{"text": "a"}\n', "has no input"),
        ("a.xlsx", b"not a workbook", "a.xlsx"),
        ("a.txt", "q", "cannot tell the format"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, name, content, message):
    with pytest.raises(EvalgateError, match=message):
        load(tmp_path, name, content)


def test_globs_mapped_columns_and_metadata(tmp_path):
    for name in "ba":
        (tmp_path / f"{name}.csv").write_text(
            f"Ask,Best Answer,expected_behavior,Level\n{name},yes,Be kind,3\n"
        )
    cases = load(tmp_path, CaseSource(path="*.csv", columns={"input": "ask", "expected": "Best Answer"}))
    assert [(c.input, c.expected, c.rubric, c.metadata) for c in cases] == [
        (name, "yes", "Be kind", {"Level": "3"}) for name in "ab"
    ]


@pytest.mark.parametrize("name", ["outputs.csv", "outputs.jsonl"])
def test_recorded_outputs_may_be_saved_like_cases(tmp_path, name):
    saved = {
        "outputs.csv": "Run 7;\r\nID;Output\r\n1;Né 007\r\n;\r\n",
        "outputs.jsonl": '{"Id": 1, "OUTPUT": "Né 007"}',
    }
    (tmp_path / name).write_text(saved[name], encoding="utf-8-sig")
    assert read_answers(tmp_path / name)["1"][None].get().output == "Né 007"


CELLS = st.text(st.sampled_from(list('ab é,;\t|"\n0.')), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_table_that_csv_writes_is_read_back(tmp_path_factory, rows, separator):
    text = table([["input", "expected"], *rows], delimiter=separator)
    cases = load(tmp_path_factory.mktemp("table"), "a.csv", text)
    assert [(case.input, case.expected) for case in cases] == rows


@given(
    st.text(st.sampled_from(list('input{}[]":,-\n \t&*!|1\x00')), max_size=40),
    st.sampled_from(["csv", "json", "yml"]),
)
def test_any_text_gives_cases_or_a_message(tmp_path_factory, text, suffix):
    try:
        assert load(tmp_path_factory.mktemp("text"), f"a.{suffix}", text)
    except EvalgateError as error:
        assert f"a.{suffix}" in str(error)


@pytest.mark.parametrize(
    ("pattern", "total"),
    [
        ("openai-evals/hebrew_rhyme*", 50),
        ("openai-evals/test_fuzzy_match*", 3),
        ("openai-evals/test_match*", 3),
        ("openai-evals/test_modelgraded*", 10),
        ("inspect/biology_qa*", 20),
        ("inspect/samples*", 1),
        ("deepeval/goldens.*", 15),
        ("langsmith/csv_qa.csv", 50),
        ("promptfoo/csv-metadata*", 3),
        ("promptfoo/self-grading*", 10),
        ("promptfoo/simple-csv*", 4),
    ],
)
def test_other_tools_datasets_load_as_they_are(data, pattern, total):
    paths = list((data / "peer-datasets").glob(pattern))
    assert {len(load(path.parent, path.name)) for path in paths} == {total}


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("openai-evals/test_match__samples.jsonl", "Once upon a", "time"),
        ("inspect/biology_qa.jsonl", "Hansen's disease", "Leprosy"),
        ("inspect/samples-md.csv", "Say 'Hello, World'", "Hello, World"),
        ("deepeval/goldens.csv", "tallest mountain", "Mount Everest"),
        ("deepeval/goldens.json", "tallest mountain", "Mount Everest"),
        ("langsmith/csv_qa.csv", "How old", "27"),
        ("promptfoo/csv-metadata__tests.csv", "machine learning", None),
    ],
)
def test_their_inputs_and_answers_are_the_right_columns(data, name, given, expected):
    case = load(data / "peer-datasets", name)[0]
    assert (given in as_text(target_input(case)), case.expected) == (True, expected)
    assert not expected or expected not in as_text(target_view(case, 0))


def test_an_lfs_pointer_is_named(data):
    with pytest.raises(EvalgateError, match="Git LFS pointer"):
        load(data / "peer-datasets/openai-evals", "lfs_pointer_not_data.jsonl")
