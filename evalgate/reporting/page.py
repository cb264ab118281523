"""report.html: one file that works offline. Its script builds the page from JSON, and only ever sets text."""

import base64
import hashlib
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template

from evalgate.core.outcome import Outcome
from evalgate.reporting.page_cases import PageCases
from evalgate.reporting.page_head import page_head
from evalgate.util.redaction import redact_json
from evalgate.util.values import Json, packed

_SCRIPTS = "elements address diff texts search trace scores case charts verdict list report"
CASES_AT_ONCE = 50


def _asset(name: str) -> str:
    return (files("evalgate.reporting") / "templates" / name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _embedded(value: Json) -> str:
    return packed(value).replace("<", "\\u003c")


def _document(title: str, body: str, script: str = "") -> str:
    style = _asset("report.css")
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    template = Template(_asset("page.html"))
    return template.substitute(policy=policy, style=style, title=escape(title), body=body)


def static_page(title: str, body: str) -> str:
    """A page without a script, in the report's style. `body` is HTML."""
    return _document(title, body)


def page(outcome: Outcome) -> Iterator[str]:
    report, cases = outcome.run.report, PageCases(outcome)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    before, _, after = _document(report.suite, _asset("report.html"), script).rpartition("$cases")
    yield f'{before}{{"head": {_embedded(redact_json(page_head(outcome)))}, "cases": ['
    for start in range(0, report.total, CASES_AT_ONCE):
        some = _embedded([*map(cases.of, report.results[start : start + CASES_AT_ONCE])])
        yield f"{',' if start else ''}\n{some[1:-1]}"
    yield '], "removed": ' + _embedded([*cases.removed()]) + "}" + after.replace("$script", script)
