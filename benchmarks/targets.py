"""What the `pytest` and `node` targets cost, beside plain pytest and a Python function."""

import sys
from functools import partial

from benchmarks.measuring import Bench, Sample
from benchmarks.speed import ECHO, PLAIN, fresh_run, numbered_cases

TOTAL = 1000
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
TESTS = f"import pytest\n@pytest.mark.parametrize('n', range({TOTAL}))\ndef test_it(n):\n    assert n >= 0\n"


def measure(bench: Bench) -> None:
    (bench.folder / "test_trivial.py").write_text(TESTS)
    (bench.folder / "eval.yml").write_text("target: {pytest: test_trivial.py}")
    plain = partial(bench.timed, sys.executable, "-m", "pytest", "--quiet", "test_trivial.py", **NO_PLUGINS)
    ours, theirs = bench.medians(partial(fresh_run, bench, **NO_PLUGINS), plain)
    bench.hold(
        "1,000 tests: time ÷ plain pytest's", ours.seconds / theirs.seconds, 2, f"{ours.seconds:.2f} s"
    )

    def function(**target: str) -> Sample:
        bench.write_suite(numbered_cases(TOTAL), ECHO, target=target, scorers=PLAIN)
        return fresh_run(bench)

    (bench.folder / "app.mjs").write_text("export const answer = (text) => text;")
    node, python = bench.medians(
        partial(function, node="app.mjs:answer"), partial(function, python="app:answer")
    )
    bench.hold(
        "1,000 cases: Node's time ÷ Python's", node.seconds / python.seconds, 1.5, f"{node.seconds:.2f} s"
    )
