import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalgate.reporting import escaping
from evalgate.storage.case_files import file_stem
from tests.helpers.project import numbered

HOSTILE = (
    "🎉 | `` ``` @octocat #12 <img src=x> </details> ![a](http://x.invalid/a) www.x.invalid <!-- "
    "\n::error::boo ##[error]"
)
MARKDOWN = MarkdownIt("commonmark").enable("table")


def outside_code(markdown):
    """What is left of the rendered page once code spans and blocks are taken out."""
    return re.sub(r"(?s)<code[^>]*>.*?</code>", "", MARKDOWN.render(markdown))


@pytest.mark.long
def test_900_hostile_failures_make_a_comment_that_fits_and_is_inert(project):
    cases = [
        {"id": f"{n} {HOSTILE}", "input": HOSTILE * 50, "expected": "a", "tags": [f"{n}{HOSTILE}"]}
        for n in range(900)
    ]
    gate = {"max_regression": 0, "tags": {"*": {"max_regression": 0}}}
    project.recorded([True] * 900, cases, gate=gate).run(out="base")
    rows = [{"output": HOSTILE * 50}, {"error": HOSTILE}] * 440
    run = project.recorded(rows, cases[:880], gate=gate).run("--baseline", "base").exits(1)
    assert run.summary.startswith("### ❌ default: quality regressed")
    assert len(run.summary.encode()) < 65_536
    assert re.search(r"and 87\d more cases", run.summary)
    page = outside_code(run.summary)
    assert not re.search(r"@octocat|#12|<img|<a |www\.|<!--", page)
    assert page.count("<details>") == page.count("</details>") == 4
    assert not re.search(r"(?m)^\s*::|##\[", run.said + project.run("--json").said)


@given(st.text(st.sampled_from(list("`|\\*_[]()<>@#:&!~$ \n\ra1w.")), max_size=30))
def test_any_text_stays_text(text):
    for markdown in (f"x {escaping.prose(text)}", f"x {escaping.code(text)}", escaping.block(text, 99)):
        assert not re.search(r"[@#]|<(?!/?(p|pre)>)", outside_code(markdown))
    table = outside_code(f"| a | b |\n|---|---|\n| {escaping.cell(text)} | end |")
    assert "<td></td>\n<td>end</td>" in table


def test_odd_ids_and_broken_text_give_files_that_parse_and_stay_inside(project):
    ids = ["../x", "a/b", "Case", "case", "nul\x00\x1b[31m", "Ελληνικά", "lone \ud800", "x" * 5000]
    cases = [{"id": name, "input": name, "expected": "y"} for name in ids]
    run = project.suite(cases, "def answer(text):\n    return text + '\\udc80\\x07\\ufffe'").run().exits(1)
    assert run.text("outputs.txt").count("=== case ") == len(ids)
    stems = {file_stem(name).lower() for name in ids}
    assert len(stems) == len(ids) and all(re.fullmatch(r"[\w-]{1,80}", stem, re.ASCII) for stem in stems)
    assert (
        len(ElementTree.parse(run.folder / "junit.xml").findall(".//failure"))
        == run.report["total"]
        == len(ids)
    )
    embedded = re.search(r'(?s)type="application/json">(.*?)</script>', run.text("report.html"))[1]
    assert len(json.loads(embedded)["cases"]) == len(ids)
    assert "\x1b" not in run.said + run.summary


def test_junit_keeps_failures_errors_and_skips_apart(project):
    run = project.recorded([True, False, {"error": "broke"}, {"error": "rate limit"}]).run()
    suite = ElementTree.parse(run.folder / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"], ["skipped"]]


def test_the_comment_says_why_and_how_to_rerun(project, model):
    model.answer = lambda call: call.verdict(1, "It says no.") if call.graded == "no" else call.verdict(2)
    settings = {"scorers": [{"type": "correctness", "judge": "openai/j"}], "gate": {"max_regression": 0.05}}
    project.recorded([True] * 4, **settings).run(out="base")
    summary = project.recorded([True, False, True, True], **settings).run("--baseline", "base").summary
    top, _, details = summary.partition("<details>")
    assert "| Mean score | 1.000 | 0.750 | drop ≤ 0.050 | ❌ dropped by 0.250 |" in details
    assert "**1 case regressed:** `c1`" in top
    assert all(
        part in details for part in ("Before: `c1`", "After: `no`", "It says no.", "evalgate run --id c1")
    )


def test_a_second_run_leaves_no_file_of_the_first_and_none_of_the_users_is_lost(project, model):
    project.write("out/cases/mine.txt", "mine")
    project.suite(numbered(3), target={"model": "openai/m"}).run(out="out")
    run = project.suite(numbered(1), target={"model": "openai/m"}).run(out="out")
    assert sorted(path.name[:2] for path in run.folder.glob("cases/*")) == ["c0", "mi"]
    assert not (run.folder / ".gitignore").exists()


def test_two_models_are_named_when_they_are_compared(project, model):
    project.suite(target={"model": "openai/old"}).run(out="old")
    run = project.run("--set", "target.model=openai/new", "--baseline", "old")
    assert all(
        "openai/new in place of openai/old" in run.text(name) for name in ("summary.md", "report.html")
    )


def test_long_ids_keep_what_tells_them_apart(project):
    ids = [f"tests/evals/test_customer_support_bot.py::TestRefunds::test_reply[{n}]" for n in "ab"]
    cases = [{"id": each, "input": each, "expected": "yes"} for each in ids]
    project.recorded([False, False], cases).run().exits(
        1, "  …test_reply[a] [failed]", "  …test_reply[b] [failed]"
    )
