"""Each file here is a rule: its `checks` go from the context to rows of the table, in its `PLACE` there.

A rule is registered by its key in core/gate_settings.py.
"""

import importlib
import pkgutil

from evalgate.core.check import Check
from evalgate.gating.context import GateContext

_FILES = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
_RULES = [file.checks for file in sorted(_FILES, key=lambda file: file.PLACE)]


def apply_rules(context: GateContext) -> list[Check]:
    return [check for rule in _RULES for check in rule(context)]
