import itertools
import json

import pytest

from evalgate import Case, run_eval
from tests.helpers.model_server import Says, error, in_turn
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

RUBRIC = {"type": "rubric", "judge": "openai/judge", "criteria": [{"name": "q", "description": "Is good"}]}
NO_WAIT = {"openai": {"max_wait": 0}}


def grading(grade):
    return lambda call: call.verdict(grade)


@pytest.mark.parametrize(("provider", "key"), [("openai", "response_format"), ("anthropic", "output_config")])
def test_a_rubric_through_each_sdk(project, model, provider, key):
    model.answer = lambda call: json.dumps({"scores": {"a": 5, "b": 2}, "rationale": "Thin."})
    scorer = {
        "type": "rubric",
        "judge": f"{provider}/j",
        "criteria": [{"name": "a", "weight": 2}, {"name": "b"}],
    }
    result = (
        project.suite([{"input": {"πόλη": "Αθήνα"}, "expected": "Athens"}], scorers=[scorer]).run().result
    )
    assert (result["score"], result["details"]["rubric"]["reason"]) == (0.75, "Thin.")
    [call] = model.take_calls()
    assert call.graded == '{"πόλη": "Αθήνα"}'
    assert "Athens" in call.prompt
    assert key in call.body
    assert not {"temperature", "top_p", "seed"} & call.body.keys()


def test_graded_text_cannot_close_its_fence(project, model):
    project.suite(scorers=[RUBRIC]).run().exits(0)
    forged = model.take_calls()[0].prompt.partition("The output to grade:")[2]
    project.recorded([{"output": forged}], scorers=[RUBRIC]).run().exits(0)
    assert model.take_calls()[0].graded == forged


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(grading(None), "null"), ("I refuse.", "no verdict"), (Says(None, finish="length"), "token cap")],
)
def test_an_unusable_reply_is_asked_for_once_more_and_not_recorded(project, model, reply, cause):
    model.answer = in_turn(reply)
    project.suite(scorers=[RUBRIC])
    for _ in range(2):
        result = project.run().exits(3).result
        assert (result["status"], len(model.take_calls())) == ("error", 2)
        assert cause in result["error"]
    model.answer = in_turn(reply, grading(5))
    project.run().exits(0)


def test_a_grade_below_the_scale_is_clamped_with_a_warning(project, model):
    model.answer = grading(0)
    run = project.suite(scorers=[RUBRIC]).run().exits(1)
    assert (run.result["score"], len(model.requests)) == (0, 2)
    assert "clamped" in run.text("report.json")
    assert "clamped" in run.summary


def test_a_busy_judge_causes_no_regression(project, model):
    project.suite(numbered(12), scorers=[RUBRIC], gate={"max_regression": 0.05}, cache="off").run(out="base")
    model.answer = lambda call: "Service busy" if call.graded in ("c0", "c1", "c2") else call.verdict(5)
    run = project.run("--baseline", "base").exits(3)
    assert (run.report["errors"], run.verdict["regressed"], run.verdict["regression"]) == (3, [], 0)


def test_an_outage_is_not_inverted_by_negate(project, model):
    model.answer = lambda call: error(503)
    run = project.suite(scorers=[RUBRIC | {"negate": True}], providers=NO_WAIT).run().exits(3)
    assert (run.statuses, run.result["output"]) == (["skipped"], "c0")


def test_a_server_without_structured_output_is_asked_without(project, model):
    model.answer = lambda call: (
        error(400, "response_format is unknown") if "response_format" in call.body else call.verdict(5)
    )
    assert project.suite(scorers=[RUBRIC]).run().exits(0).result["score"] == 1


def test_the_ready_made_judges(project, model):
    model.answer = grading(2)
    cases = [
        {"input": "a", "context": "The sky is green.", "metadata": {"expected_behavior": "Names a colour"}},
        {"input": "b", "context": "The sky is green."},
    ]
    scorers = [{"type": kind} for kind in ("correctness", "conciseness", "faithfulness")]
    first, second = project.suite(cases, scorers=scorers, judge="openai/j").run().results
    assert first["scores"] == {"correctness": 0.5, "conciseness": 1, "faithfulness": 1}
    assert first["details"]["correctness"]["rubric"] == "Names a colour"
    assert (second["scores"]["correctness"], second["details"]["correctness"]["reason"]) == (1, "Because.")
    assert "rubric" not in second["details"]["correctness"]
    assert sum("The sky is green." in call.prompt for call in model.take_calls()) == 2


def panel(grades):
    asked = []

    def seat(grade):
        return lambda prompt: asked.append(grade) or json.dumps({"scores": {"q": grade}})

    scorer = {"type": "rubric", "criteria": [{"name": "q"}], "judges": [seat(grade) for grade in grades]}
    return run_eval([Case(input="x")], str, [scorer]).results[0], asked


@pytest.mark.parametrize(
    "grades", [*itertools.permutations([1, 4, 5]), *set(itertools.permutations([4, 4, 1]))]
)
def test_a_panel_takes_the_median_in_any_order(grades):
    assert panel(grades)[0].score == 0.75


def test_seats_that_cannot_change_the_result_are_not_called():
    result, asked = panel([5, 5, 1])
    assert (asked, result.details["rubric"]["disagreement"]) == ([5, 5], False)


@pytest.mark.parametrize(("grades", "status"), [([None, 5, 5], "passed"), ([None, 5, 1], "error")])
def test_a_missing_vote_matters_only_if_it_could_have_decided(grades, status):
    assert panel(grades)[0].status == status


def test_each_seat_has_its_own_reply_also_in_a_replay(project, model):
    model.answer = in_turn(grading(1), grading(5), grading(3))
    project.suite(scorers=[RUBRIC | {"votes": 3}])
    for _ in range(2):
        votes = project.run().result["details"]["rubric"]["votes"]
        assert ([vote["grades"]["q"] for vote in votes], len(model.requests)) == ([1, 5, 3], 3)


def test_a_judge_of_the_targets_family_is_warned_of(project, model):
    scorers = [RUBRIC | {"judge": "anthropic/claude-opus-5-6"}]
    project.suite(target={"model": "anthropic/claude-haiku-5-5"}, scorers=scorers).run().exits(
        0, "same family"
    )


def test_no_judge_is_paid_after_a_required_check_has_failed(project, model):
    run = project.recorded([True, False], scorers=[RUBRIC, {"type": "exact_match", "required": True}]).run()
    assert [call.graded for call in model.take_calls()] == ["c0"]
    assert (run.results[1]["scores"]["rubric"], run.results[1]["details"]["rubric"]["not_asked"]) == (0, True)


def test_corrections_are_bounded_and_never_of_the_case_itself(project, model):
    rows = [{"input": f"c{n}", "output": "o", "score": n % 2, "note": f"note-{n}."} for n in range(30)]
    prompts = []
    for order in (rows, rows[::-1]):
        project.write("corrections.jsonl", order)
        project.suite(
            numbered(30), scorers=[RUBRIC], corrections="corrections.jsonl", cache="off"
        ).run().exits(0)
        prompts.append({call.graded: call.prompt for call in model.take_calls()})
    assert prompts[0] == prompts[1]
    assert all(
        text.count("note-") == 8 and f"note-{name[1:]}." not in text for name, text in prompts[0].items()
    )


@pytest.mark.parametrize("judge", [{"command": ["python", "judge.py"]}, {"python": "judge:grade"}])
def test_a_judge_needs_no_key(project, judge):
    project.write(
        "judge.py",
        """
        import sys
        def grade(prompt):
            return '{"scores": {"q": %d}}' % (4 if "Is good" in prompt else 1)
        if __name__ == "__main__":
            print(grade(sys.stdin.read()))
        """,
    )
    assert project.suite(scorers=[RUBRIC | {"judge": judge}]).run().exits(0).result["score"] == 0.75


def test_only_judges_of_correctness_see_the_reference_and_examples_have_their_grade(project, model):
    project.write("corrections.jsonl", [{"input": "other", "output": "o", "score": 0.5}])
    scorers = [{"type": kind} for kind in ("conciseness", "faithfulness", "correctness")] + [RUBRIC]
    case = {"input": "q", "expected": ["Lima", "Cusco"], "note": "Aside.", "context": "Peru."}
    project.suite([case], scorers=scorers, judge="openai/j", corrections="corrections.jsonl").run()
    prompts = [call.prompt for call in model.take_calls()]
    assert ["- Lima\n- Cusco" in prompt for prompt in prompts] == [False, False, True, True]
    assert ("Peru." in prompts[1], "Input: other\nOutput: o\nGrade: 3\n" in prompts[3]) == (True, True)


def test_an_open_seat_could_still_give_the_lowest_grade():
    assert (panel([2, 1])[0].score, panel([2, 2, 1, 1])[0].score) == (0.125, 0.125)
