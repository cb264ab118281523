"""Reasoning, answers that were cut off, and images."""

import base64

import pytest

from tests.helpers.model_server import Says
from tests.helpers.project import numbered
from tests.helpers.scoring import result_of

DRAFT = '<think>Perhaps {"city": "Canberra"}?</think>'
PICTURE = base64.b64encode(bytes(range(256)) * 600).decode()
IMAGE_PARTS = [
    {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{PICTURE}"}},
    {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": PICTURE}},
    {"type": "input_image", "image_url": f"data:image/jpeg;base64,{PICTURE}"},
    {"inlineData": {"mimeType": "image/jpeg", "data": PICTURE}},
    {"image": {"format": "jpeg", "source": {"bytes": PICTURE}}},
    {"type": "image", "image": PICTURE, "mediaType": "image/jpeg"},
    {"type": "image", "base64": PICTURE, "mime_type": "image/jpeg"},
]


@pytest.mark.parametrize(
    ("scorer", "output", "status"),
    [
        ({"type": "includes"}, f"{DRAFT}Sydney", "failed"),
        ({"type": "includes"}, "Canberra?\n</think>\n\nSydney", "failed"),
        ({"type": "includes"}, "<think>Canberra or", "error"),
        ({"type": "exact_match"}, f"\n{DRAFT}\n{DRAFT}\n\nCanberra", "passed"),
        ({"type": "includes"}, "Canberra. Models write <think> and </think>.", "passed"),
        ({"type": "json_field", "field": "city"}, DRAFT + '{"city": "Sydney"}', "failed"),
        ({"type": "json_schema", "schema": {"required": ["city"]}}, f"{DRAFT}I do not know.", "failed"),
    ],
)
def test_a_draft_is_no_answer(scorer, output, status):
    assert result_of(scorer, output, "Canberra").status == status


def test_reasoning_is_kept_in_the_trace_and_the_baselines_is_treated_like_todays(project):
    outputs, keep = [{"output": "<think>c0?</think>no"}, True], ("--set", "target.keep_reasoning=true")
    project.recorded(outputs, scorers=[{"type": "includes"}], gate={"max_regression": 0, "protect": True})
    assert project.run(*keep, out="kept").result["score"] == 1
    run = project.run("--baseline", "kept", out="split").exits(0, "scored again")
    assert (run.result["output"], run.result["trials"][0]["reasoning"], run.verdict["regression"]) == (
        "no",
        "c0?",
        0,
    )
    assert project.run(*keep, "--baseline", "split").exits(0).verdict["improved"] == []


def test_an_answer_that_was_cut_off_is_marked(project, model):
    model.answer = lambda call: Says(call.prompt, finish="length" if call.prompt == "c1" else None)
    run = project.suite(numbered(2), target={"model": "openai/m"}).run().exits(0)
    assert "The token cap cut off the answer in 1 case: c1" in run.summary
    assert [result["trials"][0].get("cut_off") for result in run.results] == [None, True]


@pytest.mark.parametrize(("provider", "wanted"), [("openai", IMAGE_PARTS[0]), ("anthropic", IMAGE_PARTS[1])])
def test_an_image_reaches_the_model_and_the_judge_as_an_image(project, model, provider, wanted):
    question = {"type": "text", "text": "What is it?"}
    cases = [{"input": [{"role": "user", "content": [question, part]}]} for part in IMAGE_PARTS]
    project.suite(
        cases, target={"model": f"{provider}/m"}, scorers=[{"type": "correctness"}], judge=f"{provider}/j"
    )
    run, calls = project.run().exits(0), model.take_calls()
    assert [wanted in call.parts and PICTURE[:100] not in call.prompt for call in calls] == [True] * 14
    transcripts = {path.read_text() for path in run.folder.glob("cases/*.transcript.json")}
    assert [len(text) < 2000 and "[image sha256:" in text for text in transcripts] == [True]
