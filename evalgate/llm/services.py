"""What a run lends to its target and its scorers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalgate.core.case import Label, StoredAnswers
from evalgate.core.values import Json
from evalgate.llm.models import Models
from evalgate.system.launcher import Launcher


@dataclass(frozen=True)
class Services:
    launcher: Launcher
    models: Models
    timeout: float
    stored_answers: StoredAnswers
    corrections: Sequence[Label]
    judge_identities: dict[int, Json] = field(default_factory=dict)  # Their code is read once a run.
