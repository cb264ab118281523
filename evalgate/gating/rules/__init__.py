"""Each file here is a rule: its `checks` go from the facts to rows of the table, in its `PLACE` there.

A rule is registered by its key in model/gate_settings.py.
"""

import importlib
import pkgutil

_FILES = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
RULES = [file.checks for file in sorted(_FILES, key=lambda file: file.PLACE)]
