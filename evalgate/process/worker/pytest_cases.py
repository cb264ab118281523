"""Describes a collected test as a case. Like pytest_main.py, it runs in the user's Python."""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

_NO_TAGS = {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings", "asyncio", "anyio"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPLICIT = ("setup_module", "setup_function", "setUpModule", "teardown_function")


class _Essence(ast.NodeTransformer):
    """Drops docstrings and type hints."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, (ast.arg, *_FUNCTIONS)):
            setattr(node, "annotation" if isinstance(node, ast.arg) else "returns", None)
        return super().generic_visit(node)


@functools.cache
def _definitions(path: str) -> dict[str, list[ast.stmt]]:
    """The statements of a file and of its classes, by the name that they give a value."""
    found: dict[str, list[ast.stmt]] = {}
    with open(path, "rb") as file:
        waiting = [("", each) for each in _Essence().visit(ast.parse(file.read())).body]
    for prefix, statement in waiting:
        if isinstance(statement, ast.ClassDef):
            waiting += [(f"{prefix}{statement.name}.", each) for each in statement.body]
        if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
            names = [statement.name]
        else:
            stored = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
            names = [each.id for each in stored if isinstance(each.ctx, ast.Store)]
        for name in names:
            found.setdefault(prefix + name, []).append(statement)
    return found


def _names_in(node: ast.AST) -> Iterator[str]:
    return (each.id for each in ast.walk(node) if isinstance(each, ast.Name))


@functools.cache
def _code_of(path: str, name: str, classes: tuple[str, ...], fixtures: tuple[str, ...]) -> str:
    """The test and all that it uses of its own file, without its name, decorators, comments and layout."""
    definitions = _definitions(path)
    members = (each for each in definitions if each.rpartition(".")[0] in classes)
    implicit = [*_IMPLICIT, *fixtures, *(each for each in members if ".test" not in each)]
    nodes: list[ast.AST] = []
    for test in (each for each in definitions.get(name, [])[-1:] if isinstance(each, _FUNCTIONS)):
        nodes += [test.args, *test.body]
    nodes += [node for each in implicit for node in definitions.get(each, [])]
    seen = {name, *implicit}
    for node in nodes:
        for used in _names_in(node):
            nodes += [] if used in seen else definitions.get(used, [])
            seen.add(used)
    return "\n".join(map(ast.unparse, nodes))


def _plain(value: Any, module: str) -> Any:
    """A parameter as JSON. What another module has made may hold anything, and is known by its name."""
    is_own = getattr(value, "__module__", None) == module
    if code := is_own and getattr(value, "__code__", None):
        return [code.co_code.hex(), code.co_names, code.co_consts]
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if isinstance(value, (set, frozenset)):
        return sorted(map(str, value))
    if " at 0x" not in repr(value):
        return repr(value)
    attributes = is_own and getattr(value, "__dict__", None)
    return getattr(value, "__name__", None) or attributes or type(value).__name__


@functools.cache
def _checkout_of(folder: str) -> str:
    is_top = os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder)
    return folder if is_top else _checkout_of(os.path.dirname(folder))


def described(item: Any, root: str) -> dict[str, Any]:
    code, module, parameters = "", "", getattr(getattr(item, "callspec", None), "params", {})
    with contextlib.suppress(AttributeError, KeyError, OSError, SyntaxError):  # A doctest is no function.
        module, name = item.function.__module__, item.function.__qualname__
        classes = tuple(each.__qualname__ for each in getattr(item.cls, "__mro__", ()))
        code = _code_of(sys.modules[module].__file__, name, classes, tuple(item.fixturenames))
    try:
        given = json.dumps(parameters, default=lambda value: _plain(value, module), sort_keys=True)
    except (TypeError, ValueError, RecursionError):
        given = item.name
    given = given.replace(_checkout_of(root).rstrip("/") or root, "")  # A base commit lies elsewhere.
    return {
        "id": item.nodeid,
        "path": str(item.path),
        "tags": sorted({mark.name for mark in item.iter_markers()} - _NO_TAGS),
        "code": hashlib.sha256(ascii([code or item.nodeid, given]).encode()).hexdigest()[:16],
        "records_score": "'score'" in code and "record_property" in code,
    }
