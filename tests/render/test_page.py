import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.project import numbered

pytestmark = pytest.mark.slow
MARKUP = "</script><img src=x onerror=\"document.title='owned'\"> $script <b>bold</b>"


@pytest.fixture
def page(program):
    with browser_page(program("chromium")) as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        yield page
        assert not problems


def ids(page):
    return page.locator(".case > summary strong").all_inner_texts()


def test_filters_search_diff_and_markup(project, model, page):
    model.answer = lambda call: call.verdict(1 if "slow" in call.graded else 2, "Too slow.")
    cases = [case | {"tags": [tag]} for case, tag in zip(numbered(3), ["fox", "fox", MARKUP], strict=True)]
    settings = {
        "scorers": [{"type": "correctness", "judge": "openai/j", "votes": 3}],
        "gate": {"max_regression": 0},
    }
    project.recorded([{"output": "the quick brown fox"}] * 3, cases, **settings).run(out="base")
    outputs = [
        {"output": "a fox"},
        {"output": "the slow brown fox", "tool_calls": ["jump"]},
        {"output": MARKUP},
    ]
    page.goto(
        (
            project.recorded(outputs, cases, **settings).run("--baseline", "base").folder / "report.html"
        ).as_uri()
    )

    expect(page.locator("h1")).to_have_text("FAIL · default: quality regressed")
    assert (ids(page), page.locator("figure").count()) == (["c1", "c0", "c2"], 3)
    for control, value, wanted in (
        ("status", "passed", ["c0", "c2"]),
        ("tag", "fox", ["c1", "c0"]),
        ("scorer", "correctness", ["c1"]),
    ):
        page.select_option(f"#{control}", value)
        assert ids(page) == wanted
        page.select_option(f"#{control}", "")

    page.locator(".case > summary").first.press("Enter")
    expect(page.locator("del")).to_have_text("quick")
    expect(page.locator("ins")).to_have_text("slow")
    expect(page.get_by_label("Votes").locator("li")).to_have_count(2)
    expect(page.locator(".case[open]")).to_contain_text("jump")

    page.keyboard.press("/")
    page.keyboard.type("ONERROR")
    page.locator(".case > summary").click()
    expect(page.locator(".case[open]")).to_contain_text(MARKUP)
    assert (ids(page), page.locator("img, b").count(), page.title()) == (["c2"], 0, "default · evalgate")

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")


def test_trials_and_transcripts(project, model, page):
    page.goto((project.suite(target={"model": "openai/m"}, repeats=2).run().folder / "report.html").as_uri())
    page.locator(".case > summary").click()
    page.get_by_role("button", name="Trial 2").click()
    page.get_by_text("Transcript").click()
    expect(page.get_by_text("user: c0")).to_be_visible()


def test_ten_thousand_cases_are_shown_a_page_at_a_time(project, page):
    page.goto((project.recorded([True] * 10_000).run().folder / "report.html").as_uri())
    page.click("#more")
    assert len(ids(page)) == 200
    page.fill("#search", "c9999")
    assert ids(page) == ["c9999"]


def test_a_cause_is_shown_as_text(project, model, page):
    project.suite(target={"model": "openai/m", "system": "Be kind."}).run(out="base")
    run = project.suite(target={"model": "openai/m", "system": MARKUP}).run("--baseline", "base")
    page.goto((run.folder / "report.html").as_uri())
    expect(page.locator("#causes del")).to_have_text("- Be kind.")
    expect(page.locator("#causes ins")).to_have_text(f"+ {MARKUP}")
