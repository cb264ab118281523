"""Drafts questions on documents, and keeps those whose answer stands there and is not known without."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgate.app.generating.case_file import Row, input_of
from evalgate.app.generating.drafts import words_of
from evalgate.app.generating.generation import Generation
from evalgate.causes.arms import Setup
from evalgate.causes.experiment import Experiment
from evalgate.providers.chat import provider_of
from evalgate.providers.providers import BUILT_IN
from evalgate.scorers.judged.judge import Judge
from evalgate.scorers.judged.prompt import Task
from evalgate.suite.suite import Suite
from evalgate.targets.model import ModelTarget
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text, shown
from evalgate.util.redaction import redact
from evalgate.util.values import as_items, as_text

SUFFIXES = (".md", ".mdx", ".txt", ".rst", ".html", ".htm", ".adoc")
LONGEST_PASSAGE, MAX_PASSAGES, MAX_DOCUMENTS, LARGEST_DOCUMENT = 2000, 40, 2000, 5_000_000
_CLOSED_BOOK = "Answer in a sentence. If you do not know, say so."


@dataclass(frozen=True)
class Passage:
    document: str  # Its id.
    text: str


def _pieces(text: str) -> Iterator[str]:
    piece = ""
    for paragraph in re.split(r"\n\s*\n", text):
        for part in textwrap.wrap(paragraph, LONGEST_PASSAGE) if paragraph[LONGEST_PASSAGE:] else [paragraph]:
            if len(piece) + len(part) > LONGEST_PASSAGE:
                yield piece.strip()
                piece = ""
            piece += f"{part}\n\n"
    yield piece.strip()


def passages_in(paths: Sequence[Path], suite: Suite) -> list[Passage]:
    """At most MAX_PASSAGES, spread evenly over the documents."""
    found = []
    for given in paths:
        inside = (each for each in given.rglob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
        found += [(each, given) for each in sorted(inside)] if given.is_dir() else [(given, given.parent)]
    if not 0 < len(found) <= MAX_DOCUMENTS:
        raise EvalgateError(
            f"--from {shown(paths[0])}: should hold 1 to {MAX_DOCUMENTS:,} files of {', '.join(SUFFIXES)}."
        )
    known = {
        as_text(each) for case in suite.cases for each in as_items(case.metadata.get("expected_ids") or [])
    }
    # A document's id is its path, unless the suite's cases name documents in a shorter way.
    forms = [
        (os.path.relpath(it, suite.root), os.path.relpath(it, top), it.name, it.stem) for it, top in found
    ]
    form = max(range(4), key=lambda number: sum(each[number] in known for each in forms))
    every = [
        Passage(ids[form], redact(piece))
        for (path, _), ids in list(zip(found, forms, strict=True))[:: -(-len(found) // MAX_PASSAGES)]
        for piece in _pieces(read_text(path, LARGEST_DOCUMENT))
        if piece
    ]
    return every[:: -(-len(every) // MAX_PASSAGES) or 1]


def _holds(text: str, expected: object) -> bool:
    wanted = [words_of(each) for each in as_items(expected)]
    return any(each and f" {each} " in f" {words_of(text)} " for each in wanted)


async def _model_of(job: Generation, row: Row) -> Judge:
    """The target's model, if it can be asked directly, and else the writer."""
    if isinstance(job.suite.target, ModelTarget):
        return Judge(model=job.suite.target.model)
    if job.suite.sees_model_calls:
        async with job.opened(job.drafts.suite_of([row])) as ablation:
            [trial] = await ablation([Setup(row["id"], 0, Experiment(may_call=lambda _: False))])
        for call in reversed(trial.usage.calls):
            is_known = provider_of(call.model) in (*BUILT_IN, *job.suite.settings.providers)
            if call.role == "target" and is_known and "embed" not in call.model:
                return Judge(model=call.model)
    return job.writer


async def ask_about(job: Generation, passages: Sequence[Passage]) -> None:
    async with job.opened(job.suite) as ablation:
        tasks = [job.drafts.for_passage(each.text) for each in passages]
        replies = await job.replies(ablation, job.writer, tasks, "Drafting questions")
    rows, passed_over = [], job.drafts.passed_over
    for passage, reply in zip(passages, replies, strict=True):
        own = [*job.drafts.rows_in(reply, {"expected_ids": [passage.document]})]
        rows += (standing := [row for row in own if _holds(passage.text, row.get("expected"))])
        passed_over["with an answer that is not in their passage"] += len(own) - len(standing)
    if not rows:
        return
    model = await _model_of(job, rows[0])
    async with job.opened(job.suite) as ablation:
        tasks = [Task(_CLOSED_BOOK, as_text(input_of(row))) for row in rows]
        replies = await job.replies(ablation, model, tasks, "Asking without the documents", are_drafts=False)
    for row, reply in zip(rows, replies, strict=True):
        if _holds(reply, row["expected"]) or _holds(as_text(input_of(row)), row["expected"]):
            passed_over["that the model knows without the documents"] += 1
        elif reply:
            job.keep(row)
