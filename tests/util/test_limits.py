"""Each limit, passed by a program that has little memory and time."""

import resource
import sys

import openpyxl
import pytest

from evalgate.util import limits

pytestmark = pytest.mark.long

ALIASES = "a0: &a0 [lol, lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def capped(project):
    def cap():
        if sys.platform == "linux":  # macOS refuses this limit.
            resource.setrlimit(resource.RLIMIT_DATA, (1024 * limits.MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

    return project.finish(project.start("run", preexec_fn=cap))


@pytest.mark.parametrize(("name", "size"), [("a.jsonl", limits.FILE_BYTES), ("a.yml", limits.YAML_BYTES)])
def test_file_size(project, name, size):
    with project.write(name, "").open("wb") as file:
        file.truncate(size + 1)
    capped(project.suite(name)).exits(2, f"over the limit of {limits.megabytes(size)}")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("a.json", "[" * 200_000 + "]" * 200_000, "levels deep"),
        ("a.yml", "[" * 200_000 + "]" * 200_000, "levels deep"),
        ("a.yml", ALIASES, "alias"),
        ("a.yml", "- &loop {input: *loop}", "no earlier anchor"),
        pytest.param(
            "a.csv", "input\n" + "q\n" * (limits.CASES + 1), "limit of 500,000", marks=pytest.mark.slow
        ),
    ],
    ids=["deep JSON", "deep YAML", "aliases", "loop", "cases"],
)
def test_a_case_file_past_a_limit_is_refused(project, name, content, phrase):
    project.write(name, content.encode())
    capped(project.suite(name)).exits(2, phrase)


def test_xml_elements_that_hold_no_result(project):
    project.write("eval.yml", "target: {results: out.xml}")
    for total, code in ((1000, 0), (limits.UNREAD_ELEMENTS + 1, 2)):
        project.write("out.xml", f'<testsuite><testcase name="a"/>{"<a/>" * total}</testsuite>')
        run = capped(project).exits(code)
    assert "out.xml:1: more than 1,000,000 elements" in run.said


def test_sheet_size(project):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "input", "far"
    book.save(project.path / "a.xlsx")
    capped(project.suite("a.xlsx")).exits(2, "cells")


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"target": {"command": "yes"}}, "over the limit of 10 MB"),
        ({"app": "def answer(text):\n    return 'x' * 50_000_000"}, "over the limit of 10 MB"),
        (
            {"app": "import json\ndef answer(text):\n    return json.loads('[' * 500 + ']' * 500)"},
            "levels deep",
        ),
        (
            {
                "target": {"command": f"echo {'a' * 60}!"},
                "scorers": [{"type": "regex", "pattern": "^(a|aa)+$"}],
            },
            "longer than the limit",
        ),
    ],
)
def test_an_output_past_a_limit_is_a_case_error(project, settings, phrase):
    assert phrase in capped(project.suite(**settings)).exits(1).result["error"]
