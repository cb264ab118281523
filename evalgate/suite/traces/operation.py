"""What a span says of the app's work, whichever convention it follows."""

from dataclasses import dataclass
from typing import Literal

from evalgate.util.values import Json

OperationKind = Literal["model", "tool", "agent", "chain", "retrieval"]


@dataclass(frozen=True)
class Operation:
    kind: OperationKind
    given: Json = None  # For a model its messages, and for a tool its arguments.
    gave: Json = None
    tool: str = ""
    call_id: str | None = None
