"""The files of a repository, read within bounds."""

import functools
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from evalgate.process.git import ask_git, top_of

MAX_LISTED, MAX_SOURCES, MAX_BYTES = 200_000, 1500, 200_000
_FOREIGN = re.compile(
    r"(?m)^(.*/)?(node_modules|site-packages|\.?venv|evalgate-out|\.evalgate|\.git|__pycache__|dist|vendor)(/.*)?$"
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?)$")
TELLING = re.compile(r"(?i)eval|agent|llm|prompt|rag|bot|chat|assistant|golden|ground.?truth|cases|questions")
USES_A_MODEL = re.compile(
    r"(import(?: \w+,)*|from|require\()\s*[\"']?(openai|@?anthropic|@?langchain|langgraph|litellm|llama_index"
    r"|pydantic_ai|groq|mistralai|huggingface_hub|google[./](genai|generativeai|adk)|google import genai"
    r"|@google/gen|@ai-sdk|ai[\"']|agents\b|dspy|ollama|cohere|deepeval|ragas|autoevals)"
    r"|/chat/completions|/v1/messages"
)


def _walked(top: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(each for each in folders if not _FOREIGN.match(each) and each[0] != ".")
        place = os.path.relpath(parent, top)
        yield from (name if place == "." else f"{place}/{name}" for name in names)


class Repository:
    """Paths are relative to its top. `folder` is where the suite is to be."""

    def __init__(self, folder: Path) -> None:
        existing = next(each for each in (folder, *folder.parents) if each.is_dir())
        self.folder, self.top = folder, top_of(existing) or folder
        listed = ask_git(self.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = listed.split("\0") if listed is not None else _walked(self.top)
        self.names = {name for name in itertools.islice(names, MAX_LISTED) if name}
        self._prefix = "" if folder == self.top else f"{folder.relative_to(self.top)}/"
        self._texts: dict[str, str] = {}

    def _likeliest_first(self, name: str) -> tuple[bool, bool, int, str]:
        return not name.startswith(self._prefix), not TELLING.search(name), name.count("/"), name

    def matching(
        self, pattern: str | re.Pattern[str], most: int = 50, *, anywhere: bool = False
    ) -> list[str]:
        """The likeliest of the paths that match. They are in the suite's folder, or else `anywhere`."""
        found = filter(re.compile(pattern).search, self.names)
        near = sorted((each for each in found if anywhere or self.is_near(each)), key=self._likeliest_first)
        return [*itertools.islice((each for each in near if not _FOREIGN.match(each)), most)]

    def is_near(self, name: str) -> bool:
        return name.startswith(self._prefix)

    def text(self, name: str) -> str:
        if name not in self._texts:
            path, self._texts[name] = self.top / name, ""
            if name in self.names and path.is_file() and os.access(path, os.R_OK):
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    self._texts[name] = file.read(MAX_BYTES)
        return self._texts[name]

    @functools.cached_property
    def sources(self) -> list[str]:
        return self.matching(_SOURCE, MAX_SOURCES, anywhere=True)

    @functools.cached_property
    def with_models(self) -> list[str]:
        """The sources that use a model, or import one that does."""
        found = dict.fromkeys(name for name in self.sources if USES_A_MODEL.search(self.text(name)))

        def words_in_imports(name: str) -> set[str]:
            lines = re.findall(r"(?m)^\s*(?:import|from) .*", self.text(name))
            return set(re.findall(r"\w+", " ".join(lines)))

        imports = {name: words_in_imports(name) for name in (self.sources if found else ())}
        for _ in range(3):
            paths = map(Path, found)
            modules = {
                path.parent.name if path.stem in ("__init__", "index") else path.stem for path in paths
            }
            found |= dict.fromkeys(name for name, words in imports.items() if words & modules)
        return [*found]

    def nearest(self, start: Path, *names: str) -> Path | None:
        """The first of these files in a folder, or else above it."""
        places = (folder / name for folder in (start, *start.parents) for name in names)
        return next((path for path in places if path.as_posix() in self.names), None)

    def from_suite(self, name: str | Path) -> str:
        return os.path.relpath(self.top / name, self.folder)
