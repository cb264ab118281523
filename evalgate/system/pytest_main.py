"""Runs a user's tests for evalgate, in the user's own pytest (7 or later). It is worker_main.py otherwise.

The function takes a node id, and runs that test. Given None, it lists the tests.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import hashlib
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalgate.system import worker_main
else:
    import worker_main

LONGEST_REASON = 2000
_NO_TAGS = {"parametrize", "skip", "skipif", "xfail", "usefixtures", "filterwarnings", "asyncio", "anyio"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class CollectionError(Exception):
    pass


def _hook(**options: bool) -> Callable[[Any], Any]:
    """As `pytest.hookimpl`, which cannot be imported before its absence can be reported."""

    def marked(method: Any) -> Any:
        method.pytest_impl = options
        return method

    return marked


@functools.cache
def _definitions(path: str) -> dict[str, list[ast.stmt]]:
    """The statements of a file and of its classes, by the name that they give a value."""
    found: dict[str, list[ast.stmt]] = {}
    with open(path, "rb") as file:
        waiting = [("", each) for each in ast.parse(file.read()).body]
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


def _names_in(node: ast.AST, within: str) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            yield each.id
        elif isinstance(each, ast.arg):  # A fixture.
            yield from (each.arg, f"{within}.{each.arg}")
        elif isinstance(each, ast.Attribute):
            yield f"{within}.{each.attr}"


@functools.cache
def _code_of(path: str, name: str) -> str:
    """The test and all that it uses of its own file, without its name, decorators, comments and layout."""
    definitions, seen, within = _definitions(path), {name}, name.rpartition(".")[0]
    nodes: list[ast.AST] = []
    for test in (each for each in definitions.get(name, [])[-1:] if isinstance(each, _FUNCTIONS)):
        nodes += [test.args, *test.body[bool(ast.get_docstring(test)) :]]
    for node in nodes:
        for used in _names_in(node, within):
            nodes += [] if used in seen else definitions.get(used, [])
            seen.add(used)
    return "\n".join(map(ast.unparse, nodes))


def _plain(value: Any) -> Any:
    with contextlib.suppress(TypeError):
        return worker_main.jsonable(value)
    if isinstance(value, (set, frozenset)):
        return sorted(map(str, value))
    return getattr(value, "__name__", None) or (
        type(value).__name__ if " at 0x" in repr(value) else repr(value)
    )


def _described(item: Any) -> dict[str, Any]:
    code, parameters = "", getattr(getattr(item, "callspec", None), "params", {})
    with contextlib.suppress(AttributeError, OSError, SyntaxError):  # A doctest is no function.
        code = _code_of(sys.modules[item.function.__module__].__file__, item.function.__qualname__)
    try:
        given = json.dumps(parameters, default=_plain, sort_keys=True)
    except (TypeError, ValueError):
        given = item.name
    return {
        "id": item.nodeid,
        "tags": sorted({mark.name for mark in item.iter_markers()} - _NO_TAGS),
        "code": hashlib.sha256(ascii([code or item.nodeid, given]).encode()).hexdigest()[:16],
        "records_score": "'score'" in code and "record_property" in code,
    }


def _keep_no_bytecode_of(root: str) -> None:
    """pytest's own goes by size and second too."""
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    write = rewrite._write_pyc
    rewrite._write_pyc = lambda *given: worker_main.is_users(str(given[-1]), root) or write(*given)


class Tests(worker_main.Program):
    """It is a plugin too."""

    spare_files = 1  # That of pytest's faulthandler.

    def load(self, then: Callable[[], None]) -> None:
        import pytest

        self._then, self._errors = then, list[str]()
        self._reports: list[tuple[Any, Any]] = []
        self._line: worker_main.Line | None = None
        self._has_failed_fixture = False
        _keep_no_bytecode_of(self.setup["root"])
        os.chdir(self.setup["root"])
        # Output that is captured in a file would be shared by the workers.
        arguments = [*shlex.split(self.setup["function"]), "--capture=sys", "--color=no", "--tb=short"]
        code = pytest.main(arguments, [self])
        if self._errors:
            raise CollectionError("\n".join(self._errors)[-LONGEST_REASON:].strip())
        sys.stderr.flush()
        os._exit(code)  # evalgate shows what it has printed.

    @_hook(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        """Which tests run, where and how often is evalgate's to say."""
        own = {"numprocesses": 0, "dist": "no", "tx": [], "maxfail": 0, "lf": False, "stepwise": False}
        vars(config.option).update(own)
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._errors.append(f"{report.nodeid}\n{report.longreprtext[-600:]}")

    @_hook(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        if not self._errors:
            self._session, self._items = session, {item.nodeid: item for item in session.items}
            self.function = self._run
            self._then()
        return True

    @_hook(tryfirst=True)
    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        return "", "", ""

    @_hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        report = (yield).get_result()
        # Of the attempts that a plugin makes, the last counts.
        self._reports = [*([] if call.when == "setup" else self._reports), (report, call.excinfo)]

    @contextlib.contextmanager
    def _outside_the_case(self) -> Iterator[None]:
        line, self._line = self._line, None  # One fixture may ask for another.
        try:
            with line.outside_the_case() if line else contextlib.nullcontext():
                yield
        finally:
            self._line = line

    @_hook(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        is_shared = fixturedef.scope != "function"
        with self._outside_the_case() if is_shared else contextlib.nullcontext():
            outcome = yield
        # pytest would remember the failure, also once an outage is over.
        self._has_failed_fixture |= bool(
            is_shared and outcome.excinfo and isinstance(outcome.excinfo[1], Exception)
        )

    def _tear_down_all_but_that_of(self, item: Any) -> None:
        """pytest does it after a test, but here the next one is not known until it is asked for."""
        state = self._session._setupstate
        if not set(state.stack) <= set(item.listchain() if item else ()):
            with self._outside_the_case(), contextlib.suppress(Exception):
                state.teardown_exact(item)

    def _run(self, node_id: str | None) -> Any:
        if node_id is None:
            return [*map(_described, self._items.values())]
        if not (item := self._items.get(node_id)):
            raise LookupError("pytest has not collected this test. Its id must be the same in each run")
        self._tear_down_all_but_that_of(item)
        item.user_properties.clear()
        item._report_sections.clear()
        if vars(item).pop("_instance", None):  # Each trial gets an instance of its class.
            item._obj = None
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        recorded = {
            name: value for name, value in item.user_properties if name in ("score", "input", "output")
        }
        return recorded | self._ending()

    def _ending(self) -> dict[str, str]:
        import pytest

        for report, raised in self._reports:
            if report.passed:
                continue
            if hasattr(report, "wasxfail"):
                return {"failure": f"expected to fail: {report.wasxfail}".rstrip(": ")}
            if report.skipped:
                return {"skipped": str(report.longrepr[-1]).removeprefix("Skipped: ")}
            if raised and not raised.errisinstance((AssertionError, pytest.fail.Exception)):
                raise raised.value
            said = (
                str(raised.value) or str(raised.traceback[-1].statement).strip()
                if raised
                else report.longreprtext
            )
            return {"failure": said[:LONGEST_REASON]}
        return {}

    def serve(self, line: worker_main.Line, request: Any) -> None:
        self._line = line
        super().serve(line, request)
        self._line = None
        self._tear_down_all_but_that_of(None)
        line.send("{}")

    def is_spent(self) -> bool:
        return self._has_failed_fixture


if __name__ == "__main__":
    worker_main.main(Tests)
