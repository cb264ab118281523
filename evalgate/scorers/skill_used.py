"""Checks that a coding agent has loaded a skill."""

import re
from typing import Literal

from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable
from evalgate.util.phrases import listed
from evalgate.util.values import Json, as_items, as_text, first_of

_READS_SKILL = re.compile(r"([^/\s\"']+)/SKILL\.md")
_NOT_FOUND = re.compile(r"(?i)<tool_use_error>|unknown skill|no such file|does not exist")


def _loaded_by(call: Json) -> list[str]:
    """The skills that a tool call loaded. Claude Code has a tool for that, and Codex reads SKILL.md."""
    if _NOT_FOUND.search(as_text(call.get("result"))[:300]):
        return []
    if call["name"].lower() == "skill":
        return [as_text(first_of(call.get("arguments"), "skill", "name", "command")).lstrip("/")]
    return _READS_SKILL.findall(as_text(call.get("arguments")))


class SkillUsed(PlainScorer):
    type: Literal["skill_used"]

    def check(self, context: ScoreContext) -> Score:
        if (calls := context.trace.tool_calls) is None:
            return unreadable("no tool calls were seen")
        loaded = dict.fromkeys(name for call in calls for name in _loaded_by(call))
        wanted = [*map(as_text, as_items(self.value or []))]
        if loaded.keys() & wanted if wanted else loaded:
            return Score(1.0, f"it loaded {listed(loaded)}" if self.negate else None)
        if self.negate:
            return Score(0.0)
        missed = f"the skill {' or '.join(wanted)} was not loaded" if wanted else "no skill was loaded"
        return Score(0.0, missed + (f", only {listed(loaded)}" if loaded else ""))
