"""When an edit is named, with scripted trials in place of a model."""

import asyncio

import pytest

from evalgate.causes.arms import Contrast
from evalgate.causes.file_edits import NO_FILES
from evalgate.causes.investigation import Investigation
from evalgate.causes.request_diffs import RequestDiff
from evalgate.core.trial import Trial
from evalgate.core.usage import ModelCall, Usage
from evalgate.gating.decision import decide
from evalgate.replay.differences import differences_between
from evalgate.replay.sent_requests import SentRequest
from tests.helpers.reports import context_of, report_of

CALLED = Usage(calls=[ModelCall("target", "m", "live", 1, 1, 0.0)])
[EDIT] = differences_between(
    *(SentRequest("openai", "/chat", {"system": text}) for text in ("Old.", "New.")), None
)


def examined(undone, *, dropped=4, total=20, is_noisy=True, max_repeats=8):
    """Cases drop from 1 to 0, and score `undone` with the edit undone. Gives the finding, and the trials."""
    rest = [[0, 1] if is_noisy else [1, 1]] + [[1, 1]] * (total - dropped - 1)
    report = report_of([[0, 0]] * dropped + rest, max_repeats=max_repeats, max_regression=0.05)
    context, taken = context_of(report, report_of([[1, 1]] * dropped + rest)), []

    async def ablation(setups):
        taken.extend(each for each in setups if each.experiment.undos)
        scores = (undone if each.experiment.undos else 0.0 for each in setups)
        return [Trial(scores={"quality": score}, usage=CALLED) for score in scores]

    seen = [RequestDiff(each.id, 0, EDIT) for each in report.results]
    investigation = Investigation(ablation, context.run, context.old, decide(context), seen, NO_FILES)
    asyncio.run(investigation.examine())
    return investigation.causes()[0].finding, len(taken)


def test_a_gain_counts_beyond_2_5_standard_errors():
    assert (Contrast(0.251, 0.1).is_over(), Contrast(0.249, 0.1).is_over()) == (True, False)


def test_no_cause_is_named_on_one_trial_unless_that_is_all_that_a_case_may_have():
    assert examined(1.0, is_noisy=False) == ("cause", 2 * 4)
    assert examined(1.0, is_noisy=False, max_repeats=1) == ("cause", 4)


def test_amid_noise_an_edit_must_fix_two_fifths_of_the_drop():
    assert [examined(score)[0] for score in (0.41, 0.39)] == ["cause", None]
    assert examined(0.1, is_noisy=False)[0] == "cause"


def test_amid_noise_a_case_that_looks_stable_is_still_taken_to_vary():
    """Its variance is a twentieth, so one case needs a gain of 0.56 in two trials and of 0.46 in three."""
    assert [examined(score, dropped=1) for score in (0.57, 0.55, 0.45)] == [
        ("cause", 2),
        ("cause", 3),
        (None, 3),
    ]


def test_an_arm_that_is_far_from_helping_gets_no_third_trial():
    assert examined(0.2) == (None, 2 * 4)


@pytest.mark.parametrize(("total", "dropped", "tried"), [(6, 5, 4), (14, 12, 7), (40, 30, 10)])
def test_between_four_and_ten_cases_are_tried(total, dropped, tried):
    assert examined(1.0, dropped=dropped, total=total, is_noisy=False) == ("cause", 2 * tried)
