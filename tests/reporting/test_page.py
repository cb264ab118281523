import json
import random

import pytest
from playwright.sync_api import expect
from rapidfuzz.distance import LCSseq

from tests.gating.rules.test_pairwise import shown
from tests.helpers.browser import browser_page
from tests.helpers.project import numbered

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
    return page.locator(".case > .row strong").all_inner_texts()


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

    expect(page.locator("h1")).to_have_text("FAIL default: quality regressed")
    assert (ids(page), page.locator("figure").count()) == (["c1", "c0", "c2"], 1)
    for control, value, wanted in (
        ("status", "passed", ["c0", "c2"]),
        ("tag", "fox", ["c1", "c0"]),
        ("scorer", "correctness", ["c1"]),
    ):
        page.select_option(f"#{control}", value)
        assert ids(page) == wanted
        page.select_option(f"#{control}", "")

    page.locator(".case .row button").first.press("Enter")
    expect(page.locator("del")).to_have_text("quick")
    expect(page.locator("ins")).to_have_text("slow")
    expect(page.locator(".case[open]")).to_contain_text("jump")

    page.keyboard.press("/")
    page.keyboard.type("ONERROR")
    page.locator(".case > .row").click()
    expect(page.locator(".case[open]")).to_contain_text(MARKUP)
    assert (ids(page), page.locator("img, b").count(), page.title()) == (["c2"], 0, "default · evalgate")

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")


def test_trials_and_transcripts(project, model, page):
    page.goto((project.suite(target={"model": "openai/m"}, repeats=2).run().folder / "report.html").as_uri())
    page.locator(".case > .row").click()
    page.get_by_role("button", name="Trial 2").click()
    page.get_by_text("Transcript of").click()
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
    page.get_by_role("button", name="What changed").click()
    expect(page.locator("#causes del")).to_have_text("- Be kind.")
    expect(page.locator("#causes ins")).to_have_text(f"+ {MARKUP}")


HOLD = {"gate": {"max_regression": 0}}


def compared(project, page, before, after, cases=None, view="", **settings):
    project.recorded(before, cases, **HOLD | settings).run(out="base")
    run = project.recorded(after, cases, **HOLD | settings).run("--baseline", "base")
    page.goto((run.folder / "report.html").as_uri() + view)
    return page.locator(".case[open]")


def test_the_address_holds_the_view(project, page):
    cases = [case | {"tags": ["a & b"]} for case in numbered(150)]
    compared(project, page, [True] * 150, [False] * 2 + [True] * 148, cases)
    page.select_option("#status", "failed")
    page.select_option("#tag", "a & b")
    page.locator("#search").press_sequentially("c1")
    page.locator(".case > .row").click()
    assert page.url.endswith("#status=failed&tag=a+%26+b&q=c1&case=c1")
    page.reload()
    expect(page.locator(".case[open] > .row strong")).to_have_text("c1")
    expect(page.locator("#search")).to_have_value("c1")
    page.go_back()
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#status")).to_have_value("failed")
    assert ids(page) == ["c0", "c1"]
    page.goto(f"{page.url.partition('#')[0]}#case=c149")
    expect(page.locator(".case[open] > .row strong")).to_be_in_viewport()


def panel(project, model, page):
    def answer(call):
        name = call.body["model"]
        return call.verdict(
            1 if call.graded != "good" and name != "b" else 2, f"Judge {name} on {call.graded}."
        )

    model.answer = answer
    scorers = [{"type": "correctness", "judges": ["openai/a", "openai/b", "openai/c"]}]
    after = [{"output": "two\nlines", "tool_calls": ["look_up"]}, {"output": "good"}]
    return compared(
        project, page, [{"output": "good"}] * 2, after, view="#case=c0", scorers=scorers, repeats=2
    )


def test_the_search_finds_any_text_of_a_case_and_says_when_it_finds_none(project, model, page):
    panel(project, model, page)
    for phrase in ("two lines", "look_up", "judge b on two"):
        page.fill("#search", phrase)
        assert ids(page) == ["c0"]
    page.fill("#search", "nowhere")
    expect(page.locator("#count")).to_contain_text("No case matches")
    page.click("#clear")
    assert (ids(page), page.input_value("#search")) == (["c0", "c1"], "")


def test_a_panel_is_shown_whole(project, model, page):
    case = panel(project, model, page)
    for phrase in (
        "The judges disagreed",
        "openai/c was not asked",
        "Judge a on good.",
        "Trial 2: failed, 0.000",
    ):
        expect(case).to_contain_text(phrase)


def agent(*calls):
    made = [{"id": name, "function": {"name": name, "arguments": json.dumps(given)}} for name, given in calls]
    results = [{"role": "tool", "tool_call_id": name, "content": f"Found by {name}."} for name, _ in calls]
    opening = [{"role": "user", "content": "Refund A1."}, {"role": "assistant", "tool_calls": made}]
    return {"output": [*opening, *results, {"role": "assistant", "content": "All done."}]}


def test_an_agent_is_a_dialogue_with_a_row_for_each_expected_call(project, page):
    calls = [("look_up", {"order": "A1"}), ("refund", {"order": "A1"}), ("notify", {})]
    scorers = [{"type": "tool_calls", "calls": [{"name": name, "arguments": given} for name, given in calls]}]
    before = agent(*calls) | {"context": [{"id": "refunds.md", "text": "Five days."}]}
    after = agent(calls[0], ("refund", {"order": "B2"})) | {"context": [{"id": "hours.md", "text": "Nine."}]}
    case = compared(project, page, [before], [after], view="#case=c0", scorers=scorers)
    rows = case.locator("table").last.locator("td:last-child")
    expect(rows).to_have_text(["made", 'differs: order is "B2", not "A1"', "missing"])
    old, new = case.locator(".dialogue").all()
    expect(old).to_contain_text("Result of notifyFound by notify.")
    expect(new.locator(".call")).to_have_text(
        ['calls look_up {"order": "A1"}', 'calls refund {"order": "B2"}']
    )
    assert case.inner_text().count("All done.") == 4  # The output and the dialogue, on either side.
    expect(case.locator(".documents")).to_have_text(
        ["refunds.md no longer retrievedFive days.", "hours.md newNine."]
    )


WORDS = " ".join(f"w{n}" for n in range(3000))
LONG = WORDS * 4


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [
        ("if x:\n  go()", "if x:\n    go()", ["  "], ["    "]),
        ("返金は30日以内です。", "返金は14日以内です。", ["30"], ["14"]),
        (f"First {WORDS} last", f"Start {WORDS} end", ["First", "last"], ["Start", "end"]),
        (f"{LONG} old {WORDS}", f"{LONG} new {WORDS}", ["old"], ["new"]),
        (f"First {LONG} last", f"Beginning {LONG} end", ["First", "last"], ["Beginning", "end"]),
    ],
    ids=["indentation", "Japanese", "both ends", "past the cut", "both ends past the cut"],
)
def test_the_diff_marks_just_the_change(project, page, before, after, removed, added):
    case = compared(project, page, [{"output": before}], [{"output": after}], view="#case=c0")
    expect(case.locator("ins")).to_have_count(len(added))
    assert [case.locator(tag).all_text_contents() for tag in ("del", "ins")] == [removed, added]


def test_the_diff_of_any_two_texts_is_a_shortest_one(project, page):
    compared(project, page, [True], [True])
    chance = random.Random(0)
    for _ in range(200):
        a, b = (chance.choices("abc", k=chance.randrange(12)) for _ in range(2))
        changed = page.evaluate("([a, b]) => changedTokens(a, b)", [a, b])
        kept = [
            [each for each, mark in zip(*side, strict=True) if not mark]
            for side in zip((a, b), changed, strict=True)
        ]
        assert kept[0] == kept[1]
        assert len(kept[0]) == LCSseq.similarity(a, b)


def test_a_row_has_its_status_and_its_change_in_words_that_are_explained(project, page):
    scorers = [{"type": "similarity", "value": "abcd"}]
    compared(project, page, [{"output": "x"}], [{"output": "ab"}], view="#status=failed", scorers=scorers)
    expect(page.locator(".case > .row")).to_contain_text("failedimproved")
    page.get_by_text("What the words mean").click()
    expect(page.get_by_text("It may still fail.")).to_be_visible()


def test_the_cases_behind_a_broken_tag_rule_come_first_and_are_a_click_away(project, page):
    cases = [case | {"tags": ["refunds" if n >= 398 else "other"]} for n, case in enumerate(numbered(400))]
    gate = {"tags": {"refunds": {"max_regression": 0}}}
    compared(project, page, [True] * 400, [False] * 300 + [True] * 99 + [False], cases, gate=gate)
    assert ids(page)[0] == "c399"
    page.get_by_role("link", name="Mean score: refunds").click()
    expect(page.locator("#status option[value=failed]")).to_have_text("failed (1)")
    assert ids(page) == ["c399", "c398"]
    page.get_by_role("button", name="Charts").click()
    page.locator("#charts").get_by_role("link", name="other").click()
    expect(page.locator("#count")).to_have_text("398 of 400 cases")


CLIPPED = """selector => [...document.querySelectorAll(selector)].filter(node =>
    node.scrollWidth > node.clientWidth + 1 || node.getBoundingClientRect().right > innerWidth
).length"""
OVERLAPS = """() => [...document.querySelectorAll("svg")].flatMap(chart => {
    const boxes = [...chart.querySelectorAll("text")].map(text => text.getBBox());
    return boxes.filter((a, n) => boxes.slice(n + 1).some(
        b => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height));
}).length"""


@pytest.mark.parametrize("width", [1200, 390])
def test_charts_ids_and_reasons_can_be_read_whole(project, page, width):
    name = "tracking_shuffled_objects_with_a_very_long_name_indeed"
    cases = [
        {"id": f"{name}-{n}", "input": "q", "expected": name * 2, "tags": [f"{name}_{n}"]} for n in range(4)
    ]
    page.set_viewport_size({"width": width, "height": 800})
    after, scorers = [True] * 3 + [{"output": name}], [{"type": "similarity"}]
    compared(project, page, [True] * 4, after, cases, f"#case={name}-3&panel=Charts", scorers=scorers)
    expect(page.locator(".case[open] .reason").last).to_contain_text(f"expected '{name}")
    assert page.evaluate(CLIPPED, ".slices > span, .case > .row strong, .score, html") == 0
    assert page.evaluate(OVERLAPS) == 0
    assert page.locator("g.then text, g.now text").all_text_contents() == ["0", "1", "4", "3"]
    assert {"threshold 0.7"} <= set(page.locator("svg text").all_text_contents())


def test_a_traceback_keeps_its_lines_and_a_filtered_run_is_marked(project, page):
    run = project.recorded([{"error": "Traceback:\n  File a.py\nKeyError"}, True]).run("--id", "c0")
    page.goto(f"{(run.folder / 'report.html').as_uri()}#case=c0")
    assert page.locator("pre.error").inner_text().endswith("Traceback:\n  File a.py\nKeyError")
    expect(page.locator("header")).to_contain_text("This run is partial")


def test_confusions_and_pairwise_verdicts(project, model, page):
    model.answer = lambda call: json.dumps(
        {"winner": "first" if "c0" in shown(call)[0] else "second", "rationale": "Apter."}
    )
    gate = {"pairwise": {"criteria": "Apt.", "judge": "openai/j"}}
    case = compared(
        project, page, [True] * 2, [{"output": "c1"}, True], scorers=[{"type": "label"}], gate=gate
    )
    page.get_by_role("button", name="Confusions").click()
    expect(page.locator("#confusions td")).to_have_text(["c0", "c1", "0", "1", "c0"])
    page.locator("#confusions").get_by_role("link").click()
    expect(case).to_contain_text("The baseline's output won. Apter.")


def test_the_search_agrees_with_the_report_and_counts_the_baseline_apart(project, page):
    chance, words = random.Random(0), ["alpha", "bravo", "charlie", "delta", "echo"]
    before, after = ([{"output": " ".join(chance.sample(words, 2))} for _ in range(60)] for _ in range(2))
    compared(project, page, before, after, scorers=[{"type": "regex", "pattern": "^[a-c]"}])
    now, old = (
        json.loads((project.path / it / "report.json").read_text()) for it in ("evalgate-out/default", "base")
    )
    for word in words:
        own, theirs = ({each["id"] for each in it["results"] if word in each["output"]} for it in (now, old))
        page.fill("#search", word)
        assert set(ids(page)) == own
        page.get_by_role("link", name=f"{len(theirs - own)} only in the baseline").click()
        expect(page.locator(".case")).to_have_count(len(theirs - own))
        assert set(ids(page)) == theirs - own


def test_a_hit_is_marked_in_the_trial_that_has_it(project, page):
    project.suite(target={"outputs": "outputs.jsonl"})
    outputs = ["no", "a fine <b>needle</b>"]
    project.write("outputs.jsonl", [{"id": "c0", "trial": n, "output": it} for n, it in enumerate(outputs)])
    page.goto(f"{(project.run().folder / 'report.html').as_uri()}#q=FINE+<b>&case=c0")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("Trial 2")
    expect(page.locator("mark")).to_have_text("fine <b>")


def test_cut_text_can_be_shown_whole_and_the_link_keeps_that(project, page):
    case = compared(project, page, [{"output": f"{LONG} old"}], [{"output": f"{LONG} new"}], view="#case=c0")
    assert LONG not in case.inner_text()
    page.get_by_role("button", name="Show the cut texts whole").click()
    page.evaluate("navigator.clipboard.writeText = async (text) => (window.copied = text); 0")
    page.get_by_role("button", name="Copy link").click()
    page.goto(page.evaluate("copied"))
    page.reload()
    assert case.inner_text().count(LONG) == 2


def test_json_is_indented_and_folds_and_colour_follows_right_and_wrong(project, page):
    right, wrong = ({"id": 12345678901234567890, "items": [{"n": n}]} for n in (1, 2))
    cases = [{"id": "c0", "input": "q", "expected": right}]
    case = compared(project, page, [{"output": wrong}], [{"output": right}], cases, "#case=c0")
    expect(case.locator(".wrong del")).to_have_text("2")
    assert '\n  "id": 12345678901234567890,\n' in case.locator(".right pre").text_content()
    case.locator(".right summary", has_text="items").click()
    expect(case.locator(".right ins")).to_be_hidden()


@pytest.mark.parametrize("size", [(1280, 720), (390, 844)])
def test_cases_are_on_the_first_screen_sort_and_include_the_removed(project, page, size):
    project.recorded([True] * 12, **HOLD).run(out="base")
    run = project.recorded([True] * 10 + [False], **HOLD).run("--baseline", "base")
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    page.goto((run.folder / "report.html").as_uri())
    expect(page.locator(".row").first).to_be_in_viewport()
    assert ids(page)[:2] == ["c10", "c11"] and not page.locator("figure").count()
    for _ in range(2):
        page.get_by_role("columnheader").get_by_role("button", name="Case").click()
    page.reload()
    assert ids(page)[:3] == ["c11", "c10", "c9"]
    page.locator(".row").first.click()
    expect(page.locator(".case[open]")).to_contain_text("Output in the baselinec11")
    page.get_by_role("button", name="Run locally").click()
    expect(page.get_by_text("evalgate run --id c10")).to_be_visible()


def test_drift_has_its_limit_and_its_cases(project, page):
    gate = {"max_regression": 0.1}
    for number in range(3):
        options = ["--baseline", f"run{number - 1}"] * bool(number)
        run = project.recorded([False] * number + [True] * (20 - number), gate=gate | {"max_broken": 1})
        run = run.run(*options, out=f"run{number}")
    page.goto(f"{(run.folder / 'report.html').as_uri()}#panel=Drift")
    expect(page.locator("#drift")).to_contain_text("The limit is 0.200.")
    expect(page.locator("#drift a")).to_have_text(["c0", "c1"])
