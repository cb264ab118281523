"""A dozen kinds of pull request, and what the comment says above its folds."""

import re

import pytest

from tests.helpers.github_server import GitRepository
from tests.helpers.model_server import Says, error
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

FACTS = {
    "refund": "Refunds take 5 days.",
    "shipping": "Shipping is free over $50.",
    "return": "Returns are open for 30 days.",
    "card": "We accept cards and PayPal.",
    "shop": "The shop opens at 9.",
}
POLICY, NO_MONEY = "docs/policy.md", ("prompt.txt", "Be brief.", "Be very brief.\nNever talk about money.")
APP = """
    import json, urllib.request, os
    def answer(question):
        # Each question gets the document with its lines in another order, and in another company.
        lines = open("docs/policy.md").read().splitlines()
        turn = int(question.split()[1])
        system = open("prompt.txt").read() + "\\n".join(lines[turn:] + lines[:turn])
        messages = [dict(role="system", content=system), dict(role="user", content=question)]
        body = json.dumps(dict(model="gpt-4o", messages=messages)).encode()
        reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
        return json.load(reply)["choices"][0]["message"]["content"]
"""


def case(topic, number=1, expected=None):
    given = f"Question {number} about {topic}"
    return {"id": f"{topic}-{number}", "input": given, "expected": expected or FACTS[topic].split(" ", 2)[2]}


CASES = [*(case(topic, n) for topic in FACTS for n in range(1, 6)), case("warranty", 1, "2 years")]
NEW = [case("gift", 1, "never expire"), case("refund", 9), case("voucher", 1, "one year")]
NO_SHIPPING = (POLICY, "Shipping is free over $50.\n", "")
# Each with its edits, its exit code, and what its lead says.
CHANGES = {
    "unrelated": ([], 0, ["quality held", "0 live"]),
    "harmless": (
        [("prompt.txt", "brief.", "brief.\nSign as Sam.")],
        0,
        ["`prompt.txt:3`", "evalgate generate --base"],
    ),
    "harmful": (
        [NO_MONEY],
        1,
        [
            "**10 cases regressed:** `refund-1`",
            "Undo or rework the edit at `prompt.txt:3`",
            "11 failed (1 as before)",
            "The system prompt, in `prompt.txt:3`",
            "10 replayed calls",
        ],
    ),
    "document": (
        [(POLICY, "5 days", "two weeks"), (POLICY, "at 9.", "at 9. Welcome!")],
        1,
        ["at `docs/policy.md:2`"],
    ),
    "deleted": ([NO_SHIPPING], 1, ["at `docs/policy.md:3`", "- Shipping is free"]),
    "fix": (
        [(POLICY, "at 9.", "at 9.\nThe warranty is 2 years.\nGift coupons never expire."), CASES + NEW],
        0,
        [
            "**1 case fixed:** `warranty-1`",
            "fixed by this change:** `gift-1`",
            "passing:** `refund-9`",
            "failing:** `v",
        ],
    ),
    "code": ([("app.py", '["content"]', '["content"][:22]')], 1, ["It is the code around the model"]),
    "crash": (
        [("app.py", "    turn =", "    assert 'return' not in question\n    turn =")],
        1,
        ["5 cases crashed"],
    ),
    "hidden": (
        [NO_SHIPPING, CASES[:5] + CASES[10:]],
        1,
        ["Removed (tried on this change as they were: 5 failed):** `shipping-1`", "fix what they hide"],
    ),
    "rewritten": (
        [(POLICY, "5 days", "9 days"), [case("refund", n, "9 days") for n in range(1, 6)] + CASES[5:]],
        1,
        ["Expected answer edited", "`docs/policy.md:2`", "+ Refunds take 9 days."],
    ),
    "covered": (
        [(POLICY, "at 9.", "at 9.\nGift coupons never expire."), CASES + NEW[:1]],
        0,
        ["fixed by this change:** `gift-1`"],
    ),
    "outage": ([("prompt.txt", "brief", "down")], 3, ["inconclusive", "run the job again"]),
    "dearer": (
        [("app.py", "gpt-4o", "o1")],
        1,
        ["each case once rose", "starting with `app.py:9`. If that is intended, accept"],
    ),
    "looser": ([("eval.yml", "0.05", "0.5"), NO_MONEY], 1, ["needs a look", "weakens the suite"]),
}


def bot(call):
    system, topic = call.messages[0]["content"], call.prompt.split()[-1]
    if "Be down" in system:
        return error(503)
    if "about money" in system and topic in ("refund", "card"):
        return "I cannot discuss that."
    return next((line for line in system.splitlines() if topic in line.lower()), "I do not know.")


@pytest.mark.parametrize("kind", CHANGES)
def test_the_lead_is_short_and_says_what_happened_and_what_to_do(project, model, github, kind):
    model.answer, repository = bot, GitRepository(project, github)
    project.write("prompt.txt", "You help our customers.\nBe brief.\n")
    project.write(POLICY, "\n".join(["# Policy", *FACTS.values(), ""]))
    settings = {
        "target": {"python": "app:answer", "record": True},
        "gate": {"max_regression": 0.05, "max_cost_increase": 0.5},
        "providers": {"openai": {"max_wait": 0.2}},
    }
    project.suite(CASES, APP, scorers=[{"type": "includes"}], **settings)
    repository.push().exits(0)
    edits, code, phrases = CHANGES[kind]
    for edit in edits:
        project.write("cases.jsonl", edit) if isinstance(edit, list) else project.edit(*edit)
    run = repository.pull_request().exits(code)
    body = repository.github.comments[0]["body"]
    lead = body.partition("<details>")[0]
    assert len(lead.split()) <= (200 if code else 80) and [each for each in phrases if each not in lead] == []
    assert "**Next:**" in lead if code else "regressed" not in body.lower() + run.said
    assert ("| ❌" in body) == (code == 1) and not re.search(r"`\w{7}\.`", body)
    assert kind not in ("rewritten", "covered") or not re.search("No model request|[Nn]o case shows", body)
    if kind == "dearer":
        assert "--id warranty-1" not in body and "no case shows its effect" not in body
    if kind == "hidden":  # The removed cases do show the edit's effect, and cannot be run locally.
        assert "no case shows its effect" not in body and "evalgate run" not in body
    if kind in ("document", "deleted"):
        assert [each["file"] for each in run.verdict["causes"]] == [POLICY] * len(edits)


def test_an_edit_that_moves_chunks_and_their_ranks_is_still_one_entry(project, model):
    app = APP.replace('lines = open("docs/policy.md").read().splitlines()', "lines = CHUNKS") + (
        '    TEXT = " ".join(open("docs/policy.md").read().split())\n'
        "    CHUNKS = [TEXT[at : at + 45] for at in range(0, len(TEXT), 15)]\n"
    )
    model.answer = lambda call: (
        "yes" if "take 5 days" in call.messages[0]["content"] or "1" in call.prompt else "no"
    )
    project.write("prompt.txt", "Be brief.\n")
    project.write(POLICY, "\n".join(FACTS.values()))
    cases = [case("refund", n, "yes") for n in range(1, 7)]
    project.suite(
        cases, app, target={"python": "app:answer", "record": True}, gate={"max_regression": 0.05}
    ).commit()
    project.edit(POLICY, "5 days", "a fortnight or so")
    [cause] = project.run("--base", "HEAD").exits(1).verdict["causes"]
    assert (cause["file"], cause["line"], cause["finding"]) == (POLICY, 1, "cause")


def test_a_deleted_line_has_its_place_without_git(project, model):
    project.write("prompt.txt", "Be kind to all.\nBe brief.\nSign off.\n")
    project.suite(target={"model": "openai/m", "system": {"file": "prompt.txt"}}).run(out="main")
    project.edit("prompt.txt", "Be brief.\n", "")
    [cause] = project.run("--baseline", "main").verdict["causes"]
    assert (cause["file"], cause["line"]) == ("prompt.txt", 2)


def test_ids_that_the_model_made_up_are_no_edits(project, model):
    app = """
        import openai, uuid
        def answer(text):
            call = {"id": uuid.uuid4().hex, "type": "function", "function": {"name": "f", "arguments": "{}"}}
            result = {"role": "tool", "tool_call_id": call["id"], "content": "ok"}
            messages = [dict(role="user", content=text), dict(role="assistant", tool_calls=[call]), result]
            reply = openai.OpenAI().chat.completions.create(model="m", messages=messages)
            return reply.choices[0].message.content
    """
    model.answer = lambda call: Says(call.prompt)
    project.suite(app=app, target={"python": "app:answer", "record": True}).run(out="main")
    assert project.run("--baseline", "main", "--cache", "refresh").exits(0).verdict["causes"] == []


def test_a_standing_warning_is_told_by_check_and_by_the_change_that_brings_it(project, model):
    def suite(judge):
        scorers = [{"type": "correctness", "judge": judge}]
        return project.suite(numbered(2), target={"model": "openai/gpt-4o"}, scorers=scorers)

    suite("openai/other").run(out="a")
    assert "same family" in suite("openai/gpt-4.1").run("--baseline", "a", out="b").summary
    assert "same family" not in project.run("--baseline", "b").summary
    project.evalgate("check").exits(0, "same family")


def test_a_cause_says_how_many_cases_were_tried_and_whether_they_had_failed(project, model):
    model.answer = lambda call: call.prompt + " too" * ("Chat" in call.messages[0]["content"])
    project.write("prompt.txt", "Be brief.\n")
    scorers = [{"type": "includes", "weight": 4}, {"type": "exact_match"}]
    target = {"model": "openai/m", "system": {"file": "prompt.txt"}}
    project.suite(numbered(12), target=target, scorers=scorers, gate={"max_regression": 0.05}).run(out="main")
    project.edit("prompt.txt", "Be brief.", "Chat a little.")
    run = project.run("--baseline", "main").exits(1, "12 of 12 cases passed")
    assert "6 of 6 cases recover. The other 6 were not tried." in run.summary


def test_merged_shards_name_an_edit_by_its_file_too(project, model):
    model.answer = bot
    project.write("prompt.txt", "Be brief.\n")
    project.write(POLICY, "\n".join(["# Policy", *FACTS.values(), ""]))
    settings = {"target": {"python": "app:answer", "record": True}, "gate": {"max_regression": 0.05}}
    project.suite(CASES, APP, scorers=[{"type": "includes"}], **settings).commit()
    project.run(out="main")
    project.edit(*NO_SHIPPING)
    project.commit()
    for shard in "12":
        project.run("--shard", f"{shard}/2", "--baseline", "main", out=f"shards/{shard}")
    [cause] = project.evalgate("gate", "shards", "--baseline", "main", out="all").exits(1).verdict["causes"]
    assert (cause["file"], cause["line"]) == (POLICY, 3)
    project.edit(POLICY, "5 days.", "5 days.\nShipping is free over $70.")  # No request has held this.
    assert "$70" not in project.evalgate("gate", "shards", "--baseline", "main", out="all").exits(1).summary


def test_a_baseline_that_says_nothing_is_not_asked_for_again(project):
    project.recorded([False] * 4, gate={"max_regression": 0.05}).run(out="main")
    run = project.recorded([True] * 4, gate={"max_regression": 0.05}).run("--baseline", "main").exits(3)
    assert "**Next:** Read this run's answers" in run.summary and "push to the base" not in run.summary
