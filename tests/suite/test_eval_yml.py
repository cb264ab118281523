import json

import jsonschema
import pytest
import yaml

from tests.helpers.project import REPOSITORY

CLEAN = (
    "cases:\n  - {id: a, input: hi, expected: hi}\ntarget:\n  command: cat\nscorers:\n  - type: includes\n"
)


@pytest.mark.parametrize(
    ("addition", "phrases"),
    [
        ("treshold: 0.9", ["eval.yml:7", "Did you mean 'threshold'"]),
        ("retries: 1\nretries: 2", ["eval.yml:8", "retries"]),
        ("repeats: 0", ["eval.yml:7", "at least 1"]),
        ("threshold: 85", ["eval.yml:7", "write 0.85"]),
        ("threshold: .nan", ["eval.yml:7", "threshold"]),
        ("    weight: -1", ["eval.yml:7", "scorers[0].weight"]),
        ("    weight: 0", ["weight 0"]),
        ("    case_sensitiv: true", ["eval.yml:7", "Did you mean 'case_sensitive'"]),
        ("    negate: yes", ["eval.yml:7", "true or false"]),
        ("  - type: includes", ["eval.yml:7", "two scorers"]),
        ("  - type: exactmatch", ["eval.yml:7", "Did you mean 'exact_match'"]),
        ("  - type: regex\n    pattern: '('", ["eval.yml:8", "regular expression"]),
        ("  - type: correctness", ["eval.yml:7", "needs a judge"]),
        ("  - {type: correctness, judge: opnai/x}", ["Did you mean 'openai'"]),
        ("repeats: 3\nmax_repeats: 2", ["eval.yml:8", "below repeats"]),
        ("gate:\n  tags:\n    refunds: {min_pass_rate: 1}", ["eval.yml:9", "matches no tag"]),
        ("gate:\n  scorers:\n    include: {min_pass_rate: 1}", ["eval.yml:9", "Did you mean 'includes'"]),
        ("gate:\n  min_pass_rate:", ["eval.yml:8", "has no value"]),
        ("cache: false", ["eval.yml:7", "cache"]),
        ("name: ../up", ["eval.yml:7", "name"]),
        ("\tthreshold: 1", ["eval.yml:7"]),
        ("baseline: old.json", ["eval.yml:7", "--set baseline="]),
    ],
)
def test_a_mistake_is_named_with_its_line(project, addition, phrases):
    project.write("eval.yml", f"{CLEAN}{addition}\n")
    project.run().exits(2, *phrases)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("scorers:\n  - type: includes\n", "", "has no scorer"),
        ("expected: hi", "expected: ' '", "missing or blank"),
        ("command: cat", "comand: cat", "Did you mean 'command'"),
        ("command: cat", "command: cat\n  python: a:b", "exactly one"),
        ("command: cat", "command: [no-such-program]", "cannot be started"),
        ("command: cat", "python: app.answer", "module:function"),
        ("command: cat", "command: cat\n  env: {A: '${UNSET}'}", "${UNSET}, which is not set"),
        ("target:\n  command: cat\n", "", "`target` is missing"),
    ],
)
def test_a_suite_that_cannot_run_is_refused(project, old, new, phrase):
    project.write("eval.yml", CLEAN.replace(old, new))
    project.run().exits(2, phrase)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# Größe\n{CLEAN}\n\n".encode(),
        json.dumps(yaml.safe_load(CLEAN)).encode(),
    ],
)
def test_the_way_it_was_saved_changes_nothing(project, saved):
    project.write("eval.yml", CLEAN)
    clean = project.run().exits(0).text("report.json")
    project.write("eval.yml", saved)
    assert project.run().exits(0).text("report.json") == clean


def test_off_is_a_word_and_zero_is_a_value(project):
    project.write("eval.yml", CLEAN.replace("expected: hi", "expected: 0") + "cache: off\nthreshold: 0\n")
    result = project.run().result
    assert (result["status"], result["score"]) == ("passed", 0)


def test_set_reaches_into_mappings_and_lists(project):
    project.write("eval.yml", CLEAN)
    run = project.run("--set", "scorers[0].negate=true", "--set", "gate.min_pass_rate=0").exits(1, "≥ 0.0%")
    assert run.report["pass_rate"] == 0
    project.run("--set", "gate.min_pas_rate=1").exits(2, "--set", "min_pass_rate")


def test_the_schema_accepts_the_examples_and_refuses_a_typo(project):
    validator = jsonschema.Draft202012Validator(json.loads(project.evalgate("schema").exits(0).stdout))
    suites = [
        *REPOSITORY.glob("examples/*/eval.yml"),
        *REPOSITORY.glob("evalgate/app/commands/starters/*/eval.yml"),
    ]
    assert len(suites) > 10
    for text in [CLEAN, *(path.read_text() for path in suites)]:
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid(yaml.safe_load(CLEAN + "treshold: 1"))


def test_extract_last_is_a_pattern_and_no_switch(project):
    project.suite(scorers=[{"type": "includes", "extract": "c.", "extract_last": True}])
    project.run().exits(2, "eval.yml:", "should be a regex, in place of `extract`")
