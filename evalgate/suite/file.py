"""Reads eval.yml, with the command line's changes on top."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.storage.folder import REPORT, default_folder
from evalgate.suite.messages import validate
from evalgate.suite.schema import DEFAULT_NAME, SuiteFile
from evalgate.targets.kinds import KINDS, kinds_in
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_yaml
from evalgate.util.files.text import read_text, shown
from evalgate.util.files.yaml_reader import Location, parse_yaml
from evalgate.util.sections import SuiteName
from evalgate.util.values import Json, as_items

CACHE_FOLDER = ".evalgate"


@dataclass(frozen=True)
class Config:
    root: Path
    settings: SuiteFile
    where: Callable[..., str]  # From the keys that lead to a value, to its file and line.

    @property
    def input_files(self) -> list[Path]:
        settings = self.settings
        named = [settings.target and settings.target.file, settings.corrections, *as_items(settings.cases)]
        return [self.root / name for each in named if isinstance(name := getattr(each, "path", each), str)]

    def committed_baseline(self) -> Path | None:
        path = self.root / self.settings.baseline if self.settings.baseline else None
        if path and not path.exists():
            raise EvalgateError(
                f"{self.where('baseline')}: there is no {shown(path)}. Make it with "
                "`evalgate run --set baseline=`, and copy report.json there."
            )
        return path


def _override(data: Json, assignment: str) -> Location:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise EvalgateError(f"--set {assignment}: should be KEY=VALUE, such as gate.min_pass_rate=0.9.")
    value: Json = text
    with contextlib.suppress(EvalgateError):  # What is not YAML, such as a prompt, is text.
        parsed = parse_yaml(text, "--set").value
        value = text if isinstance(parsed, dict) and not text.lstrip().startswith("{") else parsed
    path: list[str | int] = []
    steps = re.sub(r"\[(\d+)\]", r".\1", key.strip()).split(".")
    for index, word in enumerate(steps):
        is_item = isinstance(data, list) and word.isdecimal() and int(word) < len(data)
        if not is_item and not isinstance(data, dict):
            raise EvalgateError(f"--set {key}: {'.'.join(steps[:index])} has no '{word}'.")
        path.append(int(word) if is_item else word)
        if index < len(steps) - 1:
            data = data[path[-1]] if is_item else data.setdefault(word, {})
    if len(path) == 2 and path[0] == "target" and path[1] in KINDS and len(kinds_in({*data, word})) > 1:
        for other in KINDS:  # A target of another kind takes the place of the old one.
            data.pop(other, None)
    data[path[-1]] = value
    if value is None:
        del data[path[-1]]
    return tuple(path)


def find_config(path: Path) -> Path:
    path = path / "eval.yml" if path.is_dir() else path
    return path.with_suffix(".yaml") if not path.exists() and path.with_suffix(".yaml").exists() else path


def read_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    path = find_config(path)
    if not path.exists():
        raise EvalgateError(f"There is no {shown(path)}. Write one with `evalgate init`, or give its path.")
    document = read_yaml(path)
    if not isinstance(document.value, dict):
        raise EvalgateError(f"{document.where()}: should be a mapping with `cases`, `target` and `scorers`.")
    overridden = [_override(document.value, assignment) for assignment in overrides]

    def where(*location: str | int) -> str:
        for path in overridden if location else ():
            was_added = location not in document.lines and path[: len(location)] == location
            if was_added or location[: len(path)] == path:
                return "--set"
        return document.where(*location)

    settings = validate(TypeAdapter(SuiteFile), document.value, where)
    return Config(path.absolute().parent.resolve(), settings, where)


def peek_name(path: Path, overrides: Sequence[str] = (), if_invalid: str = DEFAULT_NAME) -> str:
    """The suite's name even if its file is broken: its old report and comment must still be found."""
    given = [assignment.removeprefix("name=") for assignment in overrides if assignment.startswith("name=")]
    with contextlib.suppress(EvalgateError, ValueError, LookupError, TypeError):
        if not given:
            text = read_text(find_config(path), limits.YAML_BYTES)
            given = re.findall(r"""(?m)^["']?name["']? *:(.*)""", text)
        value = parse_yaml(given[-1], "").value if given else parse_yaml(text, "").value["name"]
        name: str = TypeAdapter(SuiteName).validate_python(value)
        return name
    return if_invalid if given else DEFAULT_NAME


def find_run(path: Path) -> Path:
    """Finds a run's report from its path or folder, or from a suite's eval.yml or its folder."""
    config = find_config(path)
    if config.suffix in (".yml", ".yaml") and config.is_file() and not (path / REPORT).is_file():
        path = default_folder(config.parent, peek_name(config))
    if not (path.is_file() or (path / REPORT).is_file()):
        raise EvalgateError(
            f"There is no report at {shown(path)}. Make one with `evalgate run`, or give a run's folder."
        )
    return path
