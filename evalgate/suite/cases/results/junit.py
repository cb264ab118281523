"""JUnit XML, as pytest, Vitest, Jest and Node write it. A case is a test's class and name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.score import SCORE, Score
from evalgate.process.failures import meaning_of
from evalgate.suite.cases.results.scored import LONGEST_REASON, ScoredTrial
from evalgate.util import limits
from evalgate.util.errors import EvalgateError, SetAside
from evalgate.util.files.xml_reader import Element, read_elements
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact

_PROBLEMS = ("failure", "error", "skipped")
_NOT_RUN = ("disabled", "notrun", "skipped", "pending")  # As a test's `status`.
# A failure that begins so is an exception other than an assertion's, and may be an outage.
_RAISED = re.compile(r"(?![\w.]*Assertion|Error: expect\()[\w.]*(Error|Exception|Timeout)\b")
_JEST_COULD_NOT_RUN = "Test suite failed to run"
_PYTEST_COULD_NOT_RUN = ("collection failure", "internal error")
_IN_A_FIXTURE = re.compile(r'(?s)failed on (?:setup|teardown) with "(.*)"')
_NODES_CAUSE = re.compile(r"^  cause: (.*)", re.MULTILINE)


@dataclass(slots=True)
class _Test:
    group: str
    name: str
    suite: str
    where: str
    answer: Answer

    @property
    def id(self) -> str:
        return redact("::".join(dict.fromkeys(filter(None, (self.group, self.name)))))

    @property
    def has_failed(self) -> bool:
        return bool(self.answer.error or (self.answer.scores and not self.answer.scores[SCORE].value))


def _message(problem: Element) -> str:
    message, kind = problem.get("message") or problem.text.strip(), problem.get("type")
    nodes_cause = kind == "testCodeFailure" and _NODES_CAUSE.search(problem.text)
    if found := _IN_A_FIXTURE.fullmatch(message) or nodes_cause:
        message = found[1]
    if kind.endswith(("Error", "Exception")) and not message.startswith(kind):
        message = f"{kind}: {message}"
    return clip(redact(message), LONGEST_REASON) or problem.tag


def _answer(test: Element, problems: Mapping[str, Element]) -> Answer:
    skip = problems.get("skipped")
    problem = next((problems[tag] for tag in _PROBLEMS if tag in problems), None)
    problem = skip if skip and skip.get("type") == "todo" else problem
    if problem is None:
        status = test.get("status").lower()
        return Answer(skipped=SetAside(status)) if status in _NOT_RUN else Answer(scores={SCORE: Score(1.0)})
    message = _message(problem)
    if problem is skip and problem.get("type") != "pytest.xfail":
        return Answer(skipped=SetAside(message))
    error = message.partition("\n")[0] if problem.tag == "failure" else message
    if problem.tag == "error" or (_RAISED.match(message) and meaning_of(error)):
        return Answer(error=error)
    return Answer(scores={SCORE: Score(0.0, f"expected to fail: {message}" if problem is skip else message)})


def _could_not_run(what: str, problem: Element, where: str) -> EvalgateError:
    is_pytests = problem.get("message") in _PYTEST_COULD_NOT_RUN
    why = redact(problem.text).strip()[-300:] if is_pytests else clip(_message(problem), 300)
    return EvalgateError(
        f"{where}: the runner could not run the tests in {clip(what, 200)}. Fix that first: {why}"
    )


def _suite_name(suite: Element | None) -> str:
    if suite is None or suite.tag != "testsuite":
        return ""
    return " > ".join(filter(None, [_suite_name(suite.parent), suite.get("file") or suite.get("name")]))


def _test(element: Element, problems: Mapping[str, Element], where: str) -> _Test:
    group, name = element.get("classname"), element.get("name")
    if not (group or name):
        raise EvalgateError(f"{where}: this test has no name, as when a run is interrupted. Run it again.")
    # A file that does not load stands in the place of its tests, which would pass for removed ones.
    if problem := problems.get("failure") or problems.get("error"):
        is_file = group in (name, _JEST_COULD_NOT_RUN) and re.search(r"\.[cm]?[jt]sx?$", name)
        if is_file or problem.get("message") in _PYTEST_COULD_NOT_RUN:
            raise _could_not_run(name, problem, where)
    suite = element.get("file") or _suite_name(element.parent)
    return _Test(group, name, suite, where, _answer(element, problems))


def _without_hooks(tests: list[_Test]) -> list[_Test]:
    """Moves a hook's failure to its tests. Vitest writes it as a test named after the `describe`."""
    failed, hooks = {(test.group, test.name): test for test in tests if test.has_failed}, set()
    for test in tests if failed else ():
        for end in re.finditer(" > ", test.name):
            if hook := failed.get((test.group, test.name[: end.start()])):
                test.answer = hook.answer
                hooks.add(id(hook))
    return [test for test in tests if id(test) not in hooks]


def _as_counted(suite: Element, tests: list[_Test]) -> list[_Test]:
    """A suite's tests without hooks, or without reruns if it has more entries than it counts."""
    if not suite.get("tests").isdecimal() or len(tests) <= int(suite.get("tests")[:12]):
        return _without_hooks(tests)
    # pytest-rerunfailures writes a failed attempt like a pass. The last one is the test's result.
    last = [*{test.id: test for test in tests}.values()]
    if len(last) == len(tests):
        warning = "The file has more tests than it counts. Jest's `test.todo` cannot be told from a pass."
        tests[0].answer.warning = warning
    return last


def _tests(text: str, name: str) -> Iterator[_Test]:
    problems: dict[str, Element] = {}
    waiting: dict[int, list[_Test]] = defaultdict(list)  # By their suite.
    total = 0
    for element in read_elements(text, name, {"testsuite", "testcase", *_PROBLEMS}):
        parent = element.parent
        if parent is None and element.tag not in ("testsuites", "testsuite"):
            raise EvalgateError(
                f"{name}:{element.line}: this is not JUnit XML, which begins with <testsuites>."
            )
        if element.tag == "testcase":
            waiting[id(parent)].append(_test(element, problems, f"{name}:{element.line}"))
            problems, total = {}, total + 1
            if total > limits.CASES:
                raise EvalgateError(f"{name} has more than the limit of {limits.CASES:,} tests. Split it.")
        elif element.tag not in _PROBLEMS:
            yield from _as_counted(element, waiting.pop(id(element))) if id(element) in waiting else ()
        elif parent and parent.tag == "testcase":
            problems.setdefault(element.tag, element)
        elif element.tag != "skipped":
            raise _could_not_run(_suite_name(parent) or name, element, f"{name}:{element.line}")


def trials(text: str, name: str) -> Iterator[ScoredTrial]:
    tests = [*_tests(text, name)]
    suites = Counter(case_id for case_id, _ in {(test.id, test.suite) for test in tests})
    for test in tests:
        case_id = f"{redact(test.suite)}::{test.id}" if suites[test.id] > 1 else test.id
        yield ScoredTrial(Case(case_id, test.id, origin=test.where), test.answer)
