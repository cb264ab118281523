"""Finds the function or the route that answers a case, and the folder from which it can be imported."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.app.survey.repository import Repository
from evalgate.util.values import Json

MAX_PARSED = 60
IS_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$|\.(test|spec|eval)\.[cm]?[jt]sx?$")
_ANSWERS = re.compile(
    r"(?i)answer|ask|chat|rag|respon|reply|predict|generate|classif|extract|infer|run|to_?sql"
)
_CALLS_A_MODEL = {
    "create",
    "parse",
    "invoke",
    "ainvoke",
    "run",
    "run_sync",
    "completion",
    "acompletion",
    "stream",
}
_CALLS_A_MODEL |= {"chat_completion", "complete", "generate_content", "post", "urlopen", "chat", "query"}
_EXPORTED = re.compile(
    r"export (?:(?:async )?function\*? (\w+)|const (\w+) = (?:async )?)\s*\(\s*\w+\s*(?::[^,()]+)?\)"
)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class EntryPoint:
    title: str
    file: str
    target: dict[str, Json]
    is_named_so: bool  # As `answer` is.
    returned: list[str] = field(default_factory=list)  # The keys of the mapping that it gives.


def parsed_python(text: str) -> ast.Module:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(text)
    return ast.Module([], [])


def located(repository: Repository, name: str) -> tuple[str, dict[str, Json]]:
    """A Python file's name as a module, and the target's keys that make it importable so."""
    path, text, names = Path(name), repository.text(name), repository.names
    folder = path.parent
    imported = set(re.findall(r"(?m)^\s*(?:import|from) (\w+)", text))
    opened = re.findall(r"""["']([\w./-]+\.\w+)["']""", text) if "__file__" not in text else []
    is_at_home = any(f"{folder}/{each}.py" in names for each in imported) or any(
        Path(re.sub(r"[^/]+/\.\./", "", f"{folder}/{each}")).as_posix() in names for each in opened
    )
    is_at_home, root = is_at_home and not re.search(r"(?m)^\s*from \.", text), folder
    while not is_at_home and root.name and f"{root}/__init__.py" in names:
        root = root.parent
    if not is_at_home and root.name != "src":  # A package needs no __init__.py.
        manifest = repository.nearest(root, "pyproject.toml", "requirements.txt", "setup.py")
        above = manifest.parent if manifest else Path()
        is_importable = all(part.isidentifier() and part != "src" for part in root.relative_to(above).parts)
        root = above if is_importable else root
    module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    cwd = repository.from_suite(root.parent if root.name == "src" else root)
    return module, ({} if cwd == "." else {"cwd": cwd}) | (
        {"env": {"PYTHONPATH": "src"}} if root.name == "src" else {}
    )


def _called(function: ast.AST) -> set[str]:
    calls = (node.func for node in ast.walk(function) if isinstance(node, ast.Call))
    return {getattr(each, "attr", None) or getattr(each, "id", "") for each in calls}


def _required(function: _Function) -> list[ast.arg]:
    given = [*function.args.posonlyargs, *function.args.args]
    return given[: len(given) - len(function.args.defaults)]


def _keys_returned(function: _Function) -> list[str]:
    assignments = (node for node in ast.walk(function) if isinstance(node, ast.Assign))
    assigned = {ast.unparse(node.targets[0]): node.value for node in assignments}
    for node in reversed([node.value for node in ast.walk(function) if isinstance(node, ast.Return)]):
        value = assigned.get(node.id) if isinstance(node, ast.Name) else node
        if isinstance(value, ast.Dict):
            return [str(key.value) for key in value.keys if isinstance(key, ast.Constant)]
        if isinstance(value, ast.Call) and re.fullmatch(r"dict|[A-Z]\w+", getattr(value.func, "id", "")):
            return [each.arg for each in value.keywords if each.arg]
    return []


def _is_required(default: ast.expr | None) -> bool:
    return default is None or bool(
        re.match(r"Field\((\.\.\.|(?!default)\w+=(?!.*default))", ast.unparse(default))
    )


def _functions(tree: ast.Module) -> Iterator[tuple[str, _Function, int]]:
    """Each with its name in the module, and the number of its parameters that are for no input."""
    assigned = (
        node for node in tree.body if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    )
    instances = {ast.unparse(node.value).partition("(")[0]: ast.unparse(node.targets[0]) for node in assigned}
    for node in tree.body:
        if isinstance(node, _Function):
            yield node.name, node, 0
        elif isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, _Function)]
            if node.name in instances or not any(
                it.name == "__init__" and _required(it)[1:] for it in methods
            ):
                yield from ((f"{instances.get(node.name, node.name)}.{it.name}", it, 1) for it in methods)


def _route(function: _Function, tree: ast.Module, module: str, classes: dict[str, list[str]]) -> Json:
    """The target for a FastAPI route that takes a model with one text."""
    for decorator in map(ast.unparse, function.decorator_list):
        route = re.match(r"(\w+)\.post\('(/[\w/-]*)'", decorator)
        types = (ast.unparse(each.annotation) for each in _required(function) if each.annotation)
        fields = [name for each in types for name in classes.get(each, ())]
        if route and fields and f"{route[1]} = FastAPI(" in ast.unparse(tree):
            body = {fields[0]: "{{ input }}"} | {name: f"{{{{ {name} }}}}" for name in fields[1:]}
            http = {"url": "http://127.0.0.1:${PORT}" + route[2], "body": body}
            return {"http": http, "serve": {"command": f"python -m uvicorn {module}:{route[1]} --port $PORT"}}
    return None


def _in_python(repository: Repository, files: list[str]) -> Iterator[EntryPoint]:
    trees = {name: parsed_python(repository.text(name)) for name in files[:MAX_PARSED]}
    every = [node for tree in trees.values() for node in ast.walk(tree)]
    calls = {node.name: _called(node) for node in every if isinstance(node, _Function)}
    classes = {
        node.name: [
            ast.unparse(it.target)
            for it in node.body
            if isinstance(it, ast.AnnAssign) and _is_required(it.value)
        ]
        for node in every
        if isinstance(node, ast.ClassDef)
    }
    depth: dict[str, int] = {}  # How many calls lie between it and the model.
    for level in range(1, 6):
        depth |= {
            name: level for name in calls if name not in depth and calls[name] & {*depth, *_CALLS_A_MODEL}
        }
    found = []
    for name, tree in trees.items():
        module, place = located(repository, name)
        for path, each, own in _functions(tree):
            is_plain = len(_required(each)) == 1 + own and not re.match(
                r"_|main$|eval|judge|score", each.name
            )
            is_plain &= not any(
                re.search(r"\.(post|get|route)\(|tool", ast.unparse(it)) for it in each.decorator_list
            )
            route = _route(each, tree, module, classes)
            is_named_so = bool(route or _ANSWERS.search(each.name))
            if (route or is_plain) and (each.name in depth or (is_named_so and not depth)):
                title = f"{path} in {name}"
                target = (route or {"python": f"{module}:{path}"}) | place
                rank = (
                    each.name not in depth,
                    not is_named_so,
                    "eval" in name.replace("retrieval", ""),
                    -depth.get(each.name, 0),
                )
                found.append((rank, EntryPoint(title, name, target, is_named_so, _keys_returned(each))))
    return (entry for _, entry in sorted(found, key=lambda each: each[0]))


def _in_node(repository: Repository, name: str) -> Iterator[EntryPoint]:
    for function in (each[1] or each[2] for each in _EXPORTED.finditer(repository.text(name))):
        target = {"node": f"{repository.from_suite(name)}:{function}"}
        yield EntryPoint(f"{function} in {name}", name, target, bool(_ANSWERS.search(function)))


def entry_points(repository: Repository, sources: list[str]) -> list[EntryPoint]:
    """The likeliest first: those that lead to a model, and among them the outermost."""
    files = [name for name in sources if not IS_TEST.search(name)]
    in_node = [each for name in files if not name.endswith(".py") for each in _in_node(repository, name)]
    in_python = _in_python(repository, [name for name in files if name.endswith(".py")])
    return [*in_python, *sorted(in_node, key=lambda each: not each.is_named_so)]
