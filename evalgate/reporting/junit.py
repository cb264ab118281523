"""junit.xml: a test for each case, with failures, errors and skips apart."""

from collections.abc import Iterator
from html import escape

from evalgate.core.check import figure
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.reporting.escaping import one_line, visible
from evalgate.reporting.wording import why_in_a_line
from evalgate.util.phrases import clip
from evalgate.util.values import as_text

LONGEST_TEXT = 2000
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def _attribute(text: str) -> str:
    return escape(visible(text)).replace("\n", "&#10;").replace("\t", "&#9;")


def _problem(result: CaseResult) -> str:
    element, reason = _ELEMENTS[result.status], why_in_a_line(result)
    message = f"Scored {figure(result.score)}. {reason}" if result.status == "failed" else reason
    parts = {
        "Reason": message,
        "Input": result.input,  # GitLab shows the text alone.
        "Expected": result.expected,
        "Output": result.worst.output,
    }
    body = "\n".join(
        f"{name}: {clip(as_text(value), LONGEST_TEXT)}" for name, value in parts.items() if value is not None
    )
    return f'<{element} message="{_attribute(one_line(message, 500))}">{escape(visible(body))}</{element}>'


def junit(report: Report) -> Iterator[str]:
    name = _attribute(report.suite)
    totals = (
        f'name="{name}" tests="{report.total}" failures="{report.failed - report.errors}" '
        f'errors="{report.errors}" skipped="{report.skipped}"'
    )
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n'
    for result in report.results:
        opening = f'    <testcase classname="{name}" name="{_attribute(result.id)}"'
        yield f"{opening}/>\n" if result.status == "passed" else f"{opening}>{_problem(result)}</testcase>\n"
    yield "  </testsuite>\n</testsuites>\n"
