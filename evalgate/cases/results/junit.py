"""JUnit XML, as pytest, Vitest and Jest write it. A case is a test's class and name."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from evalgate.cases.results.scored import SCORE, ScoredTrial
from evalgate.files.xml_reader import LINE
from evalgate.model.answer import Answer
from evalgate.model.case import Case
from evalgate.model.score import Score
from evalgate.support.errors import EvalgateError
from evalgate.support.values import clip
from evalgate.usercode.failures import outage_in

LONGEST_REASON = 2000
# A failure that begins so is an exception other than an assertion's, and may be an outage.
_RAISED = re.compile(r"(?![\w.]*Assertion|Error: expect\()[\w.]*(Error|Exception)\b")
_JEST_COULD_NOT_RUN = "Test suite failed to run"
_IN_A_FIXTURE = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*)"')


def _child(element: Element, *tags: str) -> Element | None:
    return next((each for tag in tags for each in element.findall(tag)), None)


def _message(problem: Element) -> str:
    message, kind = problem.get("message") or (problem.text or "").strip(), problem.get("type", "")
    if wrapped := _IN_A_FIXTURE.fullmatch(message):
        message = wrapped[1]
    if kind.endswith(("Error", "Exception")) and not message.startswith(kind):
        message = f"{kind}: {message}"
    return clip(message, LONGEST_REASON) or problem.tag


def _answer(test: Element) -> Answer:
    problem = _child(test, "failure", "error", "skipped")
    if problem is None:
        return Answer(scores={SCORE: Score(1.0)})
    message = _message(problem)
    if problem.tag == "skipped":
        return Answer(skipped=f"The runner skipped it: {message}")
    crashed = Answer(error=message.partition("\n")[0] if problem.tag == "failure" else message)
    if problem.tag == "error" or (_RAISED.match(message) and outage_in(crashed)):
        return crashed
    return Answer(scores={SCORE: Score(0.0, message)})


def _check_is_a_test(test: Element, where: str) -> None:
    """A file that does not load stands in the place of its tests, which would pass for removed ones."""
    name, problem = test.get("name", ""), _child(test, "failure", "error")
    if problem is None:
        return
    is_file = test.get("classname") in (name, _JEST_COULD_NOT_RUN) and re.search(r"\.[cm]?[jt]sx?$", name)
    if is_file or problem.get("message") in ("collection failure", "internal error"):
        raise EvalgateError(
            f"{where}: the runner could not run the tests in {clip(name, 200)}. Mend that first: "
            f"{clip(_message(problem) if is_file else (problem.text or '').strip()[-300:], 300)}"
        )


def trials(root: Element, name: str) -> Iterator[ScoredTrial]:
    if root.tag not in ("testsuites", "testsuite"):
        raise EvalgateError(
            f"{name}:{root.get(LINE)}: this is not JUnit XML, which begins with <testsuites>."
        )
    for test in root.iter("testcase"):
        where = f"{name}:{test.get(LINE)}"
        _check_is_a_test(test, where)
        parts = (test.get(key, "").strip() for key in ("classname", "name"))
        if not (case_id := "::".join(dict.fromkeys(filter(None, parts)))):
            raise EvalgateError(
                f"{where}: this test has no name, as when a run is interrupted. Run it again."
            )
        yield ScoredTrial(Case(case_id, case_id, origin=where), _answer(test))
