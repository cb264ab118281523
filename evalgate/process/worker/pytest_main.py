"""Runs a user's tests for evalgate, in the user's own pytest (7 or later). It is worker_main.py otherwise.

The function takes a node id with its digest, and runs that test. Given None, it lists the tests.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalgate.process.worker import pytest_cases, worker_calls, worker_main
else:
    import pytest_cases
    import worker_calls
    import worker_main

LONGEST_REASON = 2000


class CollectionError(Exception):
    pass


def _hook(**options: bool) -> Callable[[Any], Any]:
    """Marks a hook like `pytest.hookimpl`, since pytest may be missing, which is reported later."""

    def marked(method: Any) -> Any:
        method.pytest_impl = options
        return method

    return marked


def _keep_no_bytecode() -> None:
    """Stops pytest caching the user's bytecode, which goes by size and second and could hide an edit."""
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    write = rewrite._write_pyc
    rewrite._write_pyc = lambda *given: worker_calls.is_under_test(str(given[-1])) or write(*given)


def _show_vcr_the_real_addresses() -> None:
    """Cassettes match by address, so VCR must not see the gateway's."""
    if "pytest_recording" in sys.modules:  # It imports VCR only within a test.
        importlib.import_module("vcr.request")
    request: Any = getattr(sys.modules.get("vcr.request"), "Request", None)
    real = json.loads(os.environ.get("EVALGATE_REAL_URLS", "{}"))
    if request is None or hasattr(request.__init__, "__wrapped__"):
        return

    @functools.wraps(make := request.__init__)
    def with_real_address(self: Any, method: str, uri: str, *others: Any, **options: Any) -> None:
        own = max((each for each in real if str(uri).startswith(each)), key=len, default=None)
        make(self, method, real[own] + str(uri)[len(own) :] if own else uri, *others, **options)

    request.__init__ = with_real_address


class Tests(worker_main.Program):
    """The program that runs one test at a time. It is also the pytest plugin that takes over the loop."""

    spare_files = 1  # That of pytest's faulthandler.

    def load(self, then: Callable[[], None]) -> None:
        import pytest

        self._then, self._errors = then, list[str]()
        self._reports: list[tuple[Any, Any]] = []
        self._descriptions: dict[str, dict[str, Any]] = {}
        self._line: worker_main.Line | None = None
        self._has_failed_fixture, self._failed_teardown = False, ""
        _keep_no_bytecode()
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
        """Overrides the options for which tests run, where and how often: evalgate decides that."""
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
        if is_shared and outcome.excinfo and isinstance(outcome.excinfo[1], Exception):
            self._has_failed_fixture = True

    def _tear_down_all_but_that_of(self, item: Any) -> None:
        """Tears down the fixtures that `item` does not need. pytest cannot: the next test was not known."""
        state = self._session._setupstate
        if not set(state.stack) <= set(item.listchain() if item else ()):
            try:
                with self._outside_the_case():
                    state.teardown_exact(item)
            except BaseException as error:
                self._failed_teardown = f"{type(error).__name__}: {error}"[:LONGEST_REASON]

    def _described(self, item: Any) -> dict[str, Any]:
        """As it was first seen, since a test may change its parameters."""
        if item.nodeid not in self._descriptions:
            self._descriptions[item.nodeid] = pytest_cases.described(item, self.setup["root"])
        return self._descriptions[item.nodeid]

    def _refuse_other_loops(self) -> None:
        """A plugin that runs its tests in a loop of its own cannot run one at a time."""
        manager = self._session.config.pluginmanager
        loops = {
            each.plugin_name.replace("-", "_") for each in manager.hook.pytest_runtestloop.get_hookimpls()
        }
        for item in self._items.values():
            for name in loops.intersection(mark.name for mark in item.iter_markers()):
                if inspect.iscoroutinefunction(getattr(item, "function", None)):
                    raise CollectionError(
                        f"{item.nodeid} is run by the plugin pytest-{name.replace('_', '-')}, which cannot "
                        "run one test at a time. Mark it for pytest-asyncio or anyio instead"
                    )

    def _item(self, node_id: str, code: str) -> Any:
        """The test. Where parameters come in another order in each process, its number means nothing."""
        item, name = self._items.get(node_id), node_id.partition("[")[0]
        if item and self._described(item)["code"] == code:
            return item
        others = (each for key, each in self._items.items() if key.partition("[")[0] == name)
        return next((each for each in others if self._described(each)["code"] == code), item)

    def _run(self, test: list[str] | None) -> Any:
        if test is None:
            self._refuse_other_loops()
            return [*map(self._described, self._items.values())]
        if not (item := self._item(*test)):
            raise LookupError("pytest has not collected this test. Its id must be the same in each run")
        self._tear_down_all_but_that_of(item)
        item.user_properties.clear()
        item._report_sections.clear()
        if vars(item).pop("_instance", None) or inspect.ismethod(getattr(item, "_obj", None)):
            item._obj = None  # Each trial gets an instance of its class.
        _show_vcr_the_real_addresses()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        recorded = {
            name: value for name, value in item.user_properties if name in ("score", "input", "output")
        }
        return recorded | self._ending()

    def _ending(self) -> dict[str, str]:
        import pytest

        # A subtest that is skipped must not hide one that fails.
        for report, raised in sorted(self._reports, key=lambda each: not each[0].failed):
            if report.passed:
                continue
            if hasattr(report, "wasxfail"):
                return {"failure": f"expected to fail: {report.wasxfail}".rstrip(": ")}
            if report.skipped:
                return {"skipped": str(report.longrepr[-1]).removeprefix("Skipped: ")}
            if raised and not raised.errisinstance((AssertionError, pytest.fail.Exception)):
                raise raised.value
            if raised:
                said = str(raised.value) or str(raised.traceback[-1].statement).strip()
            else:
                said = report.longreprtext
            return {"failure": said[:LONGEST_REASON]}
        return {}

    def serve(self, line: worker_main.Line, request: Any) -> None:
        self._line = line
        super().serve(line, request)
        self._line = None
        self._tear_down_all_but_that_of(None)
        line.send(json.dumps(self._failed_teardown))

    def is_spent(self) -> bool:
        return self._has_failed_fixture


if __name__ == "__main__":
    worker_main.main(Tests)
