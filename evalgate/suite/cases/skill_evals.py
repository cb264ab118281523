"""The evals.json that Anthropic's skill-creator writes into a skill's `evals` folder."""

from collections.abc import Sequence
from pathlib import Path

from evalgate.core.case import Case
from evalgate.suite.cases.columns import Columns
from evalgate.suite.cases.from_rows import fields_of
from evalgate.util.errors import EvalgateError
from evalgate.util.files.digests import files_digest
from evalgate.util.files.rows import SkillEval
from evalgate.util.values import as_items, as_text, first_of


def _file(name: str, folders: Sequence[Path], where: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise EvalgateError(
            f"{where}: the file '{name}' is outside the skill. Put a copy into its `evals` folder."
        )
    if not (found := next((folder / name for folder in folders if (folder / name).exists()), None)):
        raise EvalgateError(f"{where}: there is no file '{name}'. Paths start at the skill's folder.")
    return found


def _is_under_test(path: Path, source: Path) -> bool:
    """Whether the file is part of the skill, and not of its evals."""
    return (source.parent.parent / "SKILL.md").is_file() and not path.is_relative_to(source.parent)


def skill_case(row: SkillEval, columns: Columns, where: str, source: Path) -> Case:
    """Makes a case with the expectations as its rubric. Files go where the prompt says, else at the top."""
    expectations = as_items(row.pop("expectations", None) or row.pop("assertions", None) or [])
    names = [*map(as_text, as_items(row.pop("files", None) or []))]
    lines = (f"- {as_text(first_of(each, 'text') or each)}" for each in expectations)
    case, _ = fields_of(row, columns, where)
    case.rubric = "\n".join(filter(None, [case.rubric, *lines])) or None
    files = {name: _file(name, [source.parent.parent, source.parent], where) for name in names}
    are_distinct = len({path.name for path in files.values()}) == len(files)
    places = {
        path: path.name if are_distinct and name not in as_text(case.input) else name
        for name, path in files.items()
    }
    if places:
        case.files = places
        given = {path: place for path, place in places.items() if not _is_under_test(path, source)}
        case.files_digest = files_digest(given)
    return case
