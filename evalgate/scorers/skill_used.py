"""Checks that a coding agent has loaded a skill."""

import re
from collections.abc import Collection, Iterator
from typing import ClassVar, Literal

from evalgate.core.case import Case, column_named
from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable
from evalgate.util.phrases import listed
from evalgate.util.values import Json, as_items, as_text, first_of

_SKILL_FILE = re.compile(r"(?<![\w.-])(?:([\w.-]+)/|(?<!/))SKILL\.md")
_READER = re.compile(r"(?<![\w-])(cat|sed|head|tail|less|more|bat|nl|awk|Get-Content|read_text|open)\b")
_READING_TOOL = re.compile(r"(?i)read|view|open|^cat$")
_FRONT_MATTER = re.compile(r"""---\s+(?:.*\n){0,10}?[\s\d→]*name: *["']?([\w.-]+)""")
_NOT_FOUND = re.compile(r"(?i)<tool_use_error>|unknown (skill|(slash )?command)|no such file|does not exist")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _read_by(command: str, folder: str) -> Iterator[str]:
    """The skills whose text a shell line prints. To list or to write the file loads nothing."""
    for step in re.split(r"&&|\|\|?|;|\n", command):
        folder = moved[1] if (moved := re.search(r"\bcd +(\S+)", step)) else folder
        for found in _SKILL_FILE.finditer(re.sub(r"> *\S+", "", step)) if _READER.search(step) else ():
            yield found[1] or folder.strip("\"'/").rpartition("/")[2]


def _loaded_by(call: Json) -> list[str]:
    """The skills that a tool call loaded. Claude Code has a tool for that, and Codex reads SKILL.md."""
    arguments, result = call.get("arguments"), as_text(call.get("result"))[:2000]
    if _NOT_FOUND.search(result[:300]):
        return []
    if call["name"].lower() == "skill":
        return [as_text(first_of(arguments, "skill", "name", "command")).lstrip("/")]
    if _READING_TOOL.search(call["name"]):
        return [*_read_by(f"cat {as_text(arguments)[:2000]}", "")]
    command = (
        arguments if isinstance(arguments, str) else first_of(arguments, "cmd", "command", "code", "input")
    )
    line = " ".join(map(as_text, as_items(command)))[:2000]
    printed = _FRONT_MATTER.findall(result) if "SKILL" in line else []
    return [*_read_by(line, as_text(first_of(arguments, "workdir", "cwd"))), *printed]


class SkillUsed(PlainScorer):
    revision: ClassVar[int] = 1

    type: Literal["skill_used"]

    def columns_read(self, case: Case) -> Collection[str]:
        return [column] if (column := column_named(case, "should_trigger")) else []

    def _should_trigger(self, case: Case) -> bool:
        for column in self.columns_read(case):
            if (said := as_text(case.metadata[column]).strip().lower()) not in _TRUTHS:
                raise ValueError(f"its `{column}` should be true or false.")
            return _TRUTHS[said]
        return True

    def check_case(self, case: Case) -> None:
        self._should_trigger(case)

    def check(self, context: ScoreContext) -> Score:
        wanted, calls = [*map(as_text, as_items(self.value or []))], context.trace.tool_calls
        # An agent loads the skill that a task names, as in "/haiku about rain", before it asks its model.
        command = re.match(r"\s*[/$]([\w.:-]+)", as_text(context.case.input))
        is_found = not _NOT_FOUND.search(context.text[:300])
        named = [command[1]] if command and command[1] in wanted and is_found else []
        if calls is None and not named:
            return unreadable("no tool calls were seen")
        loaded = dict.fromkeys([*named, *(name for call in calls or () for name in _loaded_by(call) if name)])
        is_used = bool(loaded.keys() & wanted if wanted else loaded)
        if not (self.negate or self._should_trigger(context.case)):
            return Score(0.0, f"it loaded {listed(loaded)}, and should not have") if is_used else Score(1.0)
        if is_used:
            return Score(1.0, f"it loaded {listed(loaded)}" if self.negate else None)
        if self.negate:
            return Score(0.0)
        missed = f"the skill {' or '.join(wanted)} was not loaded" if wanted else "no skill was loaded"
        return Score(0.0, missed + (f", only {listed(loaded)}" if loaded else ""))
