"""The suites that a repository could have, the likeliest first. Each finder knows one kind of evals."""

import ast
import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from evalgate.app.survey.case_files import CaseFile, case_files
from evalgate.app.survey.entry_points import (
    IS_TEST,
    EntryPoint,
    entry_points,
    located,
    parsed_python,
)
from evalgate.app.survey.repository import Repository
from evalgate.suite.cases.sources import CaseReader
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

ADAPTERS = Path(__file__).with_name("adapters")
RESULTS = ".evalgate/results"  # git ignores that folder by itself.
_OUTPUT = re.compile(r"(?i)answer|output|reply|response|result|sql|text|content|label")
_CONTEXT = re.compile(r"(?i)contexts?|doc(ument)?s|sources|chunks|passages|hits|(search_|retrieved_)\w+")
_EVALS = re.compile(r"(?i)(?<![a-z])eval")
_TAKES_A_FIXTURE = re.compile(r"def test\w*\((?!self\))\s*\w")
_QUIET = {
    "langsmith": {"LANGSMITH_TEST_TRACKING": "false", "LANGSMITH_TRACING": "false"},
    "deepeval": {"DEEPEVAL_TELEMETRY_OPT_OUT": "1"},
}


@dataclass
class Proposal:
    title: str
    source: str  # The file whose package manager installs what it needs.
    settings: dict[str, Json]
    files: dict[str, str] = field(default_factory=dict)  # To write beside eval.yml.
    needs: tuple[str, ...] = ()  # Packages that the repository may not list.


def _runner(repository: Repository, title: str, name: str, line: str, suffix: str, folder: Path) -> Proposal:
    """`line` has RESULTS where the runner is told what to write, and runs in `folder`."""
    results = os.path.relpath(repository.folder / (RESULTS + suffix), repository.top / folder)
    target = {"run": line.replace("RESULTS", shlex.quote(results)), "results": RESULTS + suffix}
    cwd = repository.from_suite(folder)
    return Proposal(title, name, {"target": target | ({} if cwd == "." else {"cwd": cwd})})


def _project_of(repository: Repository, name: str, *manifests: str) -> Path:
    return (repository.nearest(Path(name).parent, *manifests) or Path("top")).parent


def _arguments(names: list[str], folder: Path) -> list[str]:
    """The files, or their folder if that is one of evals and so may gain more."""
    own = [os.path.relpath(name, folder) for name in names if Path(name).is_relative_to(folder)]
    common = os.path.commonpath([os.path.dirname(each) for each in own])
    return [common] if _EVALS.search(Path(common).name) else sorted(own)


def _promptfoo(repository: Repository) -> Iterator[Proposal]:
    for name in repository.matching(r"(^|/)promptfooconfig[^/]*\.(ya?ml|json|[cm]?[jt]s)$", 5):
        line = f"npx --yes promptfoo eval -c {shlex.quote(Path(name).name)} -o RESULTS"
        yield _runner(repository, f"promptfoo's {name}", name, line, ".json", Path(name).parent)


def _node_runners(repository: Repository) -> Iterator[Proposal]:
    tests = [name for name in repository.sources if IS_TEST.search(name) and repository.is_near(name)]
    for name in [each for each in tests if re.search(r"""["']evalite["']""", repository.text(each))][:1]:
        line, folder = "npx evalite run --outputPath RESULTS", _project_of(repository, name, "package.json")
        yield _runner(repository, f"evalite's {name}", name, line, ".json", folder)
    if own := [
        each for each in repository.with_models if each in tests and "vitest" in repository.text(each)
    ]:
        folder = _project_of(repository, own[0], "package.json")
        line = f"npx vitest run {shlex.join(_arguments(own, folder))} --reporter=junit --outputFile=RESULTS"
        yield _runner(repository, f"Vitest's {own[0]}", own[0], line, ".xml", folder)


def _inspect(repository: Repository) -> Iterator[Proposal]:
    near = filter(repository.is_near, repository.sources)
    if own := [each for each in near if "inspect_ai" in (text := repository.text(each)) and "@task" in text]:
        folder = _project_of(repository, own[0], "pyproject.toml", "requirements.txt")
        line = f"inspect eval {shlex.join(_arguments(own, folder))} --no-fail-on-error --log-dir RESULTS"
        yield _runner(repository, f"Inspect's {own[0]}", own[0], line, "", folder)


def _skills(repository: Repository) -> Iterator[Proposal]:
    for name in repository.matching(r"(^|/)evals/evals\.json$", 5):
        if ((skill := Path(name).parent.parent) / "SKILL.md").as_posix() in repository.names:
            target = {
                "agent": "claude-code",
                "model": "claude-sonnet-5-5",
                "skills": [repository.from_suite(skill)],
            }
            scorers = [{"type": "skill_used", "weight": 0, "required": True}]
            is_graded = re.search(r'"(expect|assertions)', repository.text(name))
            scorers = [*scorers, {"type": "correctness"}] if is_graded else [{"type": "skill_used"}]
            settings = {"cases": repository.from_suite(name), "target": target, "scorers": scorers}
            yield Proposal(f"the skill {skill / 'SKILL.md'}, with its evals", name, settings)


def _adapter(name: str, **values: str) -> dict[str, str]:
    return {f"evalgate_{name}.py": Template((ADAPTERS / f"{name}.txt").read_text("utf-8")).substitute(values)}


def _importing_from(repository: Repository, place: dict[str, Json]) -> dict[str, Json]:
    """The target's keys for an adapter beside eval.yml that imports the user's code."""
    if "cwd" not in place:
        return place
    own = os.path.relpath(repository.folder, repository.folder / place["cwd"])
    return place | {"env": {"PYTHONPATH": os.pathsep.join([own, *place.get("env", {}).values()])}}


def _adk(repository: Repository) -> Iterator[Proposal]:
    sign = re.compile(r'"(eval_?[cC]ases|expected_tool_use)"')
    sets = [
        name
        for name in repository.matching(r"(?i)(eval|test).*\.json$")
        if sign.search(repository.text(name))
    ]
    agents = [
        name for name in repository.with_models if re.search(r"(?m)^root_agent\b", repository.text(name))
    ]
    if sets and agents:
        agent = max(agents, key=lambda name: len(os.path.commonpath([name, sets[0]])))
        module, place = located(repository, agent)
        folder = _project_of(repository, agent, "pyproject.toml", "requirements.txt")
        own = sorted(
            repository.from_suite(each)
            for each in sets
            if Path(each).is_relative_to(folder) or each == sets[0]
        )
        texts = [repository.text(each) for each in sets]
        has_calls = all(re.search(r"(?i)tool_?use|function_?call", it) for it in texts)
        scorers = [{"type": "tool_calls"}] if has_calls else []
        target = {"python": "evalgate_adk:answer"} | _importing_from(repository, place)
        settings = {"cases": own, "target": target, "scorers": [*scorers, {"type": "token_f1"}]}
        yield Proposal(f"ADK's {sets[0]}, for {agent}", agent, settings, _adapter("adk", module=module))


def _own_evaluators(repository: Repository) -> Iterator[tuple[str, str]]:
    for name in (each for each in repository.sources if "pydantic_evals" in repository.text(each)):
        for node in parsed_python(repository.text(name)).body:
            if isinstance(node, ast.ClassDef) and any(
                "Evaluator" in ast.unparse(base) for base in node.bases
            ):
                yield located(repository, name)[0], node.name


def _pydantic_evals(repository: Repository) -> Iterator[Proposal]:
    """For a dataset whose evaluators only pydantic-evals can apply."""
    sign = re.compile(r"(?m)^ *\"?evaluators\"?:")
    likely = repository.matching(r"\.ya?ml$|(eval|data).*\.json$")
    for name in (each for each in likely if sign.search(repository.text(each))):
        with contextlib.suppress(EvalgateError):
            all(CaseReader(repository.top, repository.top, lambda *_: "").read(name))
            continue
        for entry in [
            each for each in entry_points(repository, repository.with_models) if "python" in each.target
        ][:1]:
            module, function = entry.target["python"].split(":")
            own = [*_own_evaluators(repository)]
            files = _adapter(
                "pydantic_evals",
                imports="".join(
                    f"from {place} import {kind}\n" for place, kind in [(module, function), *own]
                ),
                function=function,
                dataset=repr(repository.from_suite(name)),
                evaluators=", ".join(kind for _, kind in own),
            )
            place = {key: value for key, value in entry.target.items() if key != "python"}
            folder = Path(os.path.relpath(repository.folder / place.get("cwd", ""), repository.top))
            title = f"pydantic-evals' {name}, for {entry.title}"
            found = _runner(
                repository, title, entry.file, "python -m evalgate_pydantic_evals RESULTS", ".json", folder
            )
            found.settings["target"] |= _importing_from(repository, place)
            yield Proposal(title, entry.file, found.settings, files)


def _pytest(repository: Repository) -> Iterator[Proposal]:
    fixtures = [Path(name).parent for name in repository.with_models if Path(name).name == "conftest.py"]

    def is_eval(name: str) -> bool:
        has_fixture = any(map(Path(name).is_relative_to, fixtures)) and _TAKES_A_FIXTURE.search(
            repository.text(name)
        )
        is_mocked = re.search(r"\b(mock|monkeypatch|respx)\b", repository.text(name)) and not _EVALS.search(
            name
        )
        return bool(name in repository.with_models or has_fixture) and not is_mocked

    tests = (name for name in repository.sources if re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name))
    if own := [name for name in tests if repository.is_near(name) and is_eval(name)]:
        own = [*filter(_EVALS.search, own)] or own
        folder = _project_of(
            repository, own[0], "pytest.ini", "pyproject.toml", "setup.py", "requirements.txt"
        )
        arguments, cwd = _arguments(own, folder), repository.from_suite(folder)
        env = {
            name: value
            for package, variables in _QUIET.items()
            if any(package in repository.text(each) for each in own)
            for name, value in variables.items()
        }
        if any(Path(it).is_relative_to(folder / "src") for it in repository.with_models):
            env["PYTHONPATH"] = "src"
        target = {
            "pytest": arguments if arguments[1:] else arguments[0],
            "cwd": cwd != "." and cwd,
            "env": env,
        }
        target = {key: value for key, value in target.items() if value}
        yield Proposal(f"pytest's {', '.join(arguments[:3])}", own[0], {"target": target}, needs=("pytest",))


def _with_entry(repository: Repository, found: CaseFile, entry: EntryPoint) -> Proposal:
    target, path = dict(entry.target), repository.from_suite(found.name)
    is_whole = all(isinstance(case.expected, dict) for case in found.cases)
    keys = [] if is_whole else entry.returned
    output = min(filter(_OUTPUT.search, keys), key=lambda key: not _OUTPUT.fullmatch(key), default=None)
    context = next(filter(_CONTEXT.fullmatch, keys), None)
    if "http" in target and output:
        target["http"] = target["http"] | {"output": output}
    if fields := {
        key: it for key, it in (("output", "http" not in target and output), ("context", context)) if it
    }:
        target["fields"] = fields
    cases = {"path": path, "columns": found.columns} if found.columns else path
    settings: dict[str, Json] = {
        "cases": cases,
        "target": target,
        "scorers": found.scorers(has_context=bool(context)),
    }
    needs_judge = "llm" in repository.text(found.name).lower() and any(case.scorers for case in found.cases)
    settings |= {"judge": None} if needs_judge else {}
    return Proposal(f"the cases in {found.name}, for {entry.title}", entry.file, settings)


def _cases(repository: Repository) -> Iterator[Proposal]:
    if files := [*case_files(repository)][:3]:
        entries = entry_points(repository, repository.with_models)
        plain = [] if entries else entry_points(repository, repository.sources)
        entries += [each for each in plain if each.is_named_so]
        title = "a function that you must name under `target`"
        entries = entries or [EntryPoint(title, "app.py", {"python": "your_module:your_function"}, False)]
        for number, found in enumerate(files):
            yield from (_with_entry(repository, found, entry) for entry in entries[: 1 if number else 3])


def proposals(repository: Repository) -> list[Proposal]:
    finders = (_promptfoo, _node_runners, _inspect, _skills, _adk, _pydantic_evals, _pytest, _cases)
    return [each for find in finders for each in find(repository)]
