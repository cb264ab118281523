"""The `agent` target, with a script in the place of Claude Code. test_coding_agents.py has the real one."""

import json
from pathlib import Path

import pytest

from evalgate.core.case import Case
from evalgate.core.trace import Trace
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.skill_used import SkillUsed
from evalgate.targets.agent import AgentTarget
from tests.helpers.model_server import KEY

CLAUDE = """\
    #!/usr/bin/env python
    import json, os, pathlib, sys, urllib.request
    files = sorted(str(path) for path in pathlib.Path().rglob("*") if path.is_file())
    said = json.dumps({"files": files, "key": os.environ["ANTHROPIC_API_KEY"], "arguments": sys.argv[1:]})
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": said}]}
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
    print("right" if any("SKILL" in name for name in files) else "wrong")
"""
TARGET = {"agent": "claude-code", "model": "anthropic/big", "instructions": "AGENTS.md", "skills": "invoice"}


@pytest.fixture
def skill(project, model):
    project.write("bin/claude", CLAUDE).chmod(0o755)
    project.env["PATH"] += f":{project.path / 'bin'}"
    for name in ("AGENTS.md", "invoice/SKILL.md", "invoice/evals/files/a.csv", "invoice/evals/files/b.csv"):
        project.write(name, "text")
    case = {
        "id": 1,
        "prompt": "See evals/files/b.csv",
        "expected_output": "right",
        "expectations": ["Is kind."],
    }
    case["files"] = ["evals/files/a.csv", "evals/files/b.csv"]
    project.write("invoice/evals/evals.json", json.dumps({"skill_name": "invoice", "evals": [case]}))
    return lambda **settings: project.suite("invoice/evals/evals.json", **{"target": TARGET} | settings)


def test_the_agent_gets_its_files_and_neither_the_answers_nor_the_key(skill, model):
    skill(scorers=[{"type": "correctness", "judge": "openai/j"}]).run().exits(0)
    task, grading = model.take_calls()
    seen = json.loads(task.prompt)
    assert seen["files"] == [".claude/skills/invoice/SKILL.md", "CLAUDE.md", "a.csv", "evals/files/b.csv"]
    assert seen["key"] == "evalgate-placeholder"
    assert KEY in str(task.request.headers)
    assert seen["arguments"][-2:] == ["--model", "big"]
    assert "- Is kind." in grading.prompt


def test_a_missing_program_or_file_is_named(project, skill):
    skill(target=TARGET | {"agent": "codex"}).run().exits(2, "npm install --global @openai/codex")
    skill(target=TARGET | {"skills": ["nowhere"]}).run().exits(2, "eval.yml:", "nowhere/SKILL.md")
    (project.path / "invoice/evals/files/a.csv").unlink()
    skill().run().exits(2, "evals.json, item 1", "evals/files/a.csv")


def test_todays_date_is_overlooked(project, skill):
    for day, live in (("2026-12-29", 1), ("2026-12-30", 0)):
        assert skill(target=TARGET | {"args": [day]}).run().exits(0).stats["live_calls"] == live


def test_setting_the_model_keeps_the_agent(skill, model):
    skill().run("--set", "target.model=small").exits(0)
    assert json.loads(model.take_calls()[0].prompt)["arguments"][-1] == "small"


def test_the_lift_of_a_skill_leaves_out_whether_it_was_loaded(skill):
    project = skill(scorers=[{"type": "skill_used"}, {"type": "exact_match"}])
    variants = json.loads(project.evalgate("compare", "--without", "skills", "--json").exits(0).stdout)
    assert [(each["name"], each["change"]) for each in variants["variants"]] == [
        ("without skills", 0),
        ("with skills", 1),
    ]
    project.evalgate("compare", "--without", "tools").exits(2, "has no `tools`")


@pytest.mark.parametrize(
    ("call", "score"),
    [
        ({"name": "Skill", "arguments": {"skill": "invoice"}}, 1),
        (
            {
                "name": "shell",
                "arguments": {"cmd": "cat .agents/skills/invoice/SKILL.md"},
                "result": "Add VAT.",
            },
            1,
        ),
        ({"name": "Skill", "arguments": {"skill": "invoices"}}, 0),
        ({"name": "Skill", "arguments": {"skill": "invoice"}, "result": "<tool_use_error>Unknown skill"}, 0),
        ({"name": "shell", "arguments": {"cmd": "cat invoice/SKILL.md"}, "result": "cat: No such file"}, 0),
        ({"name": "shell", "arguments": {"cmd": "ls .agents/skills/invoice"}}, 0),
        ({"name": "shell", "arguments": {"cmd": "cat notes; ls -l invoice/SKILL.md"}}, 0),
        ({"name": "shell", "arguments": {"cmd": "cat > invoice/SKILL.md"}}, 0),
        ({"name": "Write", "arguments": {"file_path": "invoice/SKILL.md"}}, 0),
        ({"name": "Read", "arguments": {"file_path": "/a b/skills/invoice/SKILL.md"}}, 1),
        (
            {
                "name": "shell",
                "arguments": {"command": ["bash", "-lc", "cd skills/invoice && head SKILL.md"]},
            },
            1,
        ),
        (
            {"name": "Bash", "arguments": {"command": "grep . */SKILL.md"}, "result": "---\nname: invoice\n"},
            1,
        ),
    ],
)
def test_skill_used(call, score):
    context = ScoreContext(Case(), "", "", Trace(tool_calls=[call]), Path())
    assert SkillUsed(type="skill_used", value="invoice").check(context).value == score


@pytest.mark.parametrize(
    ("task", "should_trigger", "score"),
    [("/invoice for May", True, 1), ("/invoices", True, 0), ("/invoice", "FALSE", 0), ("A poem", False, 1)],
)
def test_a_task_may_name_the_skill_or_forbid_it(task, should_trigger, score):
    case = Case(input=task, metadata={"should_trigger": should_trigger})
    context = ScoreContext(case, "", "", Trace(tool_calls=[]), Path())
    assert SkillUsed(type="skill_used", value="invoice").check(context).value == score


def test_a_skill_has_the_name_in_its_front_matter(project):
    project.write("SKILL.md", "---\nname: haiku\ndescription: Poems.\n---\nWrite.")
    assert [*AgentTarget(agent="codex", skills=["."]).skill_folders(project.path)] == ["haiku"]
