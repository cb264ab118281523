"""Secrets that no variable of the job holds, or that are cut or split on their way."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.util.phrases import clip
from evalgate.util.redaction import MASK, add_secret, keeping_secrets, redact
from tests.helpers.server import Response

OWN = "Zq81hunterXv93kLm0Pq"
SHAPES = ["AIza" + "Sy8x" * 8 + "abc", "sk_live_" + "a1B2" * 6, "xoxb-1234567890-" + "aB3" * 8]


def everything(project, run):
    paths = [path for path in run.folder.rglob("*") if path.is_file()]
    return run.said + "".join(f"{path}{path.read_text()}" for path in paths)


@pytest.mark.parametrize("key", SHAPES)
def test_a_key_is_known_by_its_shape(key):
    assert redact(f"key={key}, then") == f"key={MASK}, then"
    assert redact(f"the prefix {key[:8]} is no key") == f"the prefix {key[:8]} is no key"


@pytest.mark.parametrize("target", [{"python": "app:answer"}, {"command": "cat .env >&2; exit 1"}])
def test_keys_that_the_target_loads_itself_are_masked(project, target):
    project.write(
        ".env",
        f"export "
        f'SHOP_API_KEY="{OWN}"\nALERT_WEBHOOK=https://chat.example.invalid/hooks/{OWN[::-1]}\nMODE=verbosely\n',
    )
    app = f"""
        import os
        def answer(text):
            os.environ["VAULT_TOKEN"] = "{OWN.swapcase()}"
            raise ValueError(open(".env").read() + os.environ["VAULT_TOKEN"])
    """
    said = everything(project, project.suite(app=app, target=target).run().exits(1, "verbosely"))
    assert not re.search(f"(?i){OWN}|{OWN[::-1]}", said)


def test_a_secret_in_a_name_is_in_no_id(project):
    project.env["API_KEY"] = OWN
    project.write("out.xml", f'<testsuite><testcase name="test[{OWN}]"><failure/></testcase></testsuite>')
    result = {"promptIdx": 0, "score": 0, "success": False, "testCase": {"vars": {"a": "x" * 80, "key": OWN}}}
    project.write("out.json", json.dumps({"results": {"results": [result]}}))
    for file in ("out.xml", "out.json"):
        project.write("eval.yml", f"target: {{results: {file}}}")
        assert OWN[:6] not in everything(project, project.run().exits(1))


@given(st.integers(0, 60))
def test_text_is_masked_before_it_is_cut(before):
    with keeping_secrets():
        add_secret(OWN)
        assert "Z" not in clip("." * before + OWN + "." * 60, 50)


def test_a_secret_that_is_split_over_reasoning_is_not_recorded(project, model):
    deltas = [{"reasoning_content": OWN[:9]}, {"reasoning_content": OWN[9:]}, {"content": "c0"}]
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    model.answer, project.env["API_KEY"] = lambda call: Response(body.encode()), OWN
    run = project.suite(target={"model": "openai/m", "params": {"stream": True}}).run().exits(0)
    assert OWN[:9] not in everything(project, run)


def test_varied_keys_are_not_printed(project):
    run = (
        project.suite()
        .evalgate("compare", "--vary", f"target.env.X_API_KEY={OWN},abc", out="table")
        .exits(0, "value 2")
    )
    assert OWN not in everything(project, run)


def test_a_models_token_is_no_secret(project, model):
    project.env |= {"STOP_TOKEN": "endofturn", "ROLE_TOKEN": "assistant"}
    cases = [{"input": "assistant endofturn", "expected": "assistant endofturn"}]
    project.suite(cases, target={"model": "openai/m"}).run()
    run = project.run().exits(0, "(0 live")
    assert run.result["output"] == "assistant endofturn"


@pytest.mark.parametrize(
    "key",
    [
        "xoxb-1234567890",
        "ya29." + "a.b-" * 5,
        "hooks.slack.com/a/" + "B1/" * 7,
        "sk-1" + "é_-" * 7,
        "ghp_" + "a1" * 15,
    ],
)
def test_the_shortest_key_of_a_shape_is_masked_among_short_words(key):
    assert redact(f"it is {key} or so") == "it is [redacted] or so"
