"""What a reviewer does with the page, in Chromium and in Firefox."""

import json
import shutil

import pytest

from tests.helpers.browser import browser_page, firefox_page
from tests.helpers.project import numbered

pytestmark = pytest.mark.slow
HOLD = {"max_regression": 0}


class Reviewer:
    def __init__(self, page):
        self.page = page

    def open(self, run, view=""):
        self.page.goto((run.folder / "report.html").as_uri() + view)

    def do(self, script):
        self.page.evaluate(
            f"(async () => {{ {script}; await new Promise(done => setTimeout(done, 200)) }})()"
        )

    def click(self, text):
        every = "[...document.querySelectorAll('a, button, label')]"
        self.do(f"{every}.find(n => n.textContent.includes({json.dumps(text)})).click()")

    def texts(self, selector):
        return self.page.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(n => n.textContent)"
        )

    def search(self, text):
        self.do(
            f"search.value = {json.dumps(text)}; search.dispatchEvent(new Event('input', {{bubbles: true}}))"
        )
        return self.texts(".case > .row strong")


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def reviewer(request, tmp_path_factory):
    program = shutil.which(request.param) or pytest.skip(f"{request.param} is not installed")
    is_firefox = request.param != "chromium"
    with (
        firefox_page(program, tmp_path_factory.mktemp("profile"))
        if is_firefox
        else browser_page(program) as page
    ):
        yield Reviewer(page)


def compared(project, before, after, cases=None, **settings):
    project.recorded(before, cases, **{"gate": HOLD} | settings).run(out="base")
    return project.recorded(after, cases, **{"gate": HOLD} | settings).run("--baseline", "base")


def test_the_search_finds_what_is_cut_structured_or_in_a_call(project, reviewer):
    outputs = [
        {"output": "word " * 20_000 + "needle"},
        {"output": {"text": 'She said "no"\nand left.'}},
        {"output": "Done.", "tool_calls": [{"name": "refund", "arguments": {"order": 4812}}]},
    ]
    reviewer.open(project.recorded(outputs).run())
    phrases = ["needle", 'said "no" and left', 'refund {"order": 4812}']
    assert [*map(reviewer.search, phrases)] == [["c0"], ["c1"], ["c2"]]


def test_an_edit_lists_its_cases_and_transcripts_are_searched(project, model, reviewer):
    project.suite(numbered(3), target={"model": "openai/m", "system": "Be kind."}).run(out="base")
    system = "Be {{ 'curt' if input == 'c1' else 'kind' }}."
    reviewer.open(
        project.suite(numbered(3), target={"model": "openai/m", "system": system}).run("--baseline", "base")
    )
    assert reviewer.search("be curt") == ["c1"]
    reviewer.click("The case that saw it")
    assert (reviewer.texts(".case > .row strong"), reviewer.texts(":focus, #cases-title")[0]) == (
        ["c1"],
        "Cases",
    )
    assert reviewer.page.evaluate("document.activeElement.id") == "cases-title"


def test_each_trial_of_both_runs_can_be_opened_and_linked(project, reviewer):
    def run(outputs, *arguments, **options):
        project.suite(target={"outputs": "outputs.jsonl"}, gate=HOLD)
        project.write(
            "outputs.jsonl", [{"id": "c0", "trial": n, "output": each} for n, each in enumerate(outputs)]
        )
        return project.run(*arguments, **options)

    run(["c0", "old"], out="base")
    reviewer.open(run(["first", "second"], "--baseline", "base"), "#case=c0&trial=2")
    assert reviewer.texts(".case[open] pre")[-1] == "second"
    reviewer.click("Baseline, Trial 2")
    assert reviewer.texts(".case[open] pre")[-2:] == ["old", "second"]
    reviewer.do(
        "[...document.querySelectorAll('button')].find(n => n.textContent.startsWith('Trial 1')).click()"
    )
    assert reviewer.page.evaluate("location.hash") == "#case=c0&trial=1&then=2"


def test_back_keeps_what_show_more_has_shown(project, reviewer):
    reviewer.open(compared(project, [True] * 150, [False] + [True] * 149))
    reviewer.click("Show more")
    reviewer.click("Mean score")
    assert reviewer.texts(".case > .row strong") == ["c0"]
    reviewer.do("history.back()")
    assert len(reviewer.texts(".case")) == 150
    assert reviewer.texts("#next")[0].startswith("Next: Compare the old")


def test_a_flip_is_marked_with_both_reasons_and_unrelated_answers_are_not(project, model, reviewer):
    model.answer = lambda call: json.dumps(
        {
            "winner": "first",
            "rationale": f"I saw {call.prompt.index('Apples') < call.prompt.index('Zebras')}.",
        }
    )
    gate = {"pairwise": {"criteria": "Apt.", "judge": "openai/j"}}
    before, after = ([{"output": f"{word} " * 20}] for word in ("Apples", "Zebras"))
    reviewer.open(compared(project, before, after, scorers=[], gate=gate), "#case=c0")
    assert reviewer.texts(".case .flipped") == ["flipped"]
    assert [text.split()[-1] for text in reviewer.texts("p.reason")] == ["True.", "False."]
    assert reviewer.texts("p.reason strong") == ["The baseline's output won.", "This run's output won."]
    assert reviewer.texts(".unmarked")
    reviewer.click("Mark the difference")
    assert not reviewer.texts(".unmarked")


def test_fields_and_expected_documents(project, reviewer):
    cases = [
        {"id": "c0", "input": "q", "expected": {"total": 12, "due": "May"}, "expected_ids": ["a.md", "b.md"]}
    ]
    before, after = (
        [{"output": {"total": n, "due": "May"}, "context": ["c.md", "a.md"]}] for n in (12, 1200)
    )
    reviewer.open(
        compared(project, before, after, cases, scorers=[{"type": "json"}, {"type": "retrieval"}]), "#case=c0"
    )
    assert reviewer.texts("#fields td")[:4] == ["json.total", "1.000", "0.000", "−1.000"]
    assert reviewer.texts(".score td") == ["total", "12", "1200"]
    assert reviewer.texts(".documents li")[-2:] == ["c.md", "expected a.md"]
    assert "a.md\nb.md" in reviewer.texts("pre")
