"""What a run lends to its target and its scorers, and what one attempt does."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.core.answer import StoredAnswers
from evalgate.core.case import Case, Label
from evalgate.process.launcher import Start
from evalgate.process.user_code import UserCode
from evalgate.replay.call_log import CallLog
from evalgate.replay.models import Models
from evalgate.util.values import Json


@dataclass(frozen=True)
class Resources:
    root: Path
    timeout: float
    code: UserCode
    models: Models
    stored_answers: StoredAnswers
    corrections: Sequence[Label]
    # Where the user's own scorers run. With `record`, their model calls go into the log.
    scorer_start: Callable[[CallLog | None], AbstractAsyncContextManager[Start]]
    judge_identities: dict[int, Json] = field(default_factory=dict)  # Their code is read once a run.


@dataclass(slots=True)
class TrialContext:
    """What one attempt at a trial works with. Each turn of a conversation has a new one."""

    case: Case
    trial: int
    resources: Resources
    calls: CallLog
    start: Start  # Of the target's processes.
    folder: Path
    variables: dict[str, str]  # On top of the start's.
    session: str
    input: Json  # What the target is given: in a conversation, the messages so far.
    turn: int = 1
