"""What a step tells the runner: outputs, the job summary and annotations."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalgate.reporting.escaping import for_log, one_line

MAX_ANNOTATIONS = 10


def _escaped(text: str, also: str = "") -> str:
    for character in f"%\r\n{also}":
        text = text.replace(character, f"%{ord(character):02X}")
    return text


@dataclass(frozen=True)
class Annotation:
    level: str
    message: str
    title: str
    file: str | None = None  # From the top of the repository.
    line: int | None = None


def annotate(lists: Iterable[Sequence[Annotation]]) -> None:
    """Prints as many of each level as the runner keeps for a step. The lists take turns."""
    room: dict[str, int] = defaultdict(lambda: MAX_ANNOTATIONS)
    for each in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*lists))):
        if room[each.level]:
            room[each.level] -= 1
            properties = {"file": each.file, "line": str(each.line or ""), "title": each.title}
            pairs = (
                f"{key}={_escaped(one_line(text, 200), ':,')}" for key, text in properties.items() if text
            )
            print(f"::{each.level} {','.join(pairs)}::{_escaped(for_log(each.message)[:4000])}", flush=True)


class RunnerFiles:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._outputs, self._summary = map(environment.get, ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"))

    def set_outputs(self, outputs: Mapping[str, str]) -> None:
        end = f"evalgate-{os.urandom(8).hex()}"
        lines = (
            f"{name}={value}\n" if value.isprintable() else f"{name}<<{end}\n{value}\n{end}\n"
            for name, value in outputs.items()
        )
        _append(self._outputs, "".join(lines))

    def add_summary(self, markdown: str) -> None:
        _append(self._summary, markdown + "\n")


def _append(path: str | None, text: str) -> None:
    if path:
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(text)
