"""The regression gate for LLM features and agents."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalgate.app.library import gate, run_eval
    from evalgate.core.case import Case
    from evalgate.util.errors import EvalgateError

__all__ = ["Case", "EvalgateError", "gate", "run_eval"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'evalgate' has no attribute {name!r}")
    from evalgate.app import library

    return getattr(library, name)
