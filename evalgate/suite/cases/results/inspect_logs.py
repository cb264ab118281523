"""Inspect's logs, as `.eval` archives or as JSON."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.suite.cases.results.rows import score_in
from evalgate.suite.cases.results.scored import ScoredTrial
from evalgate.util import limits
from evalgate.util.errors import EvalgateError, Skipped
from evalgate.util.files.json_reader import parse_json
from evalgate.util.files.text import shown
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact, redact_error
from evalgate.util.values import Json, as_text, first_of

NAME, SIGN = "Inspect", re.compile(r'\A\s*\{\s*"version"\s*:\s*\d+,\s*"status"\s*:\s*"\w+",\s*"eval"')
_WORDS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0}
_KEPT = ("id", "epoch", "input", "target", "output", "scores", "error")


def unpacked(path: Path) -> Json:
    """An archive's log, with only those parts of each sample that are read."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    def read(entry: str) -> Json:
        return parse_json(archive.read(entry).decode(errors="replace"), f"{shown(path)}, {entry}")

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > limits.FILE_BYTES:
                raise ValueError(f"it holds more than the limit of {limits.megabytes(limits.FILE_BYTES)}")
            samples = map(read, sorted({each for each in archive.namelist() if each.startswith("samples/")}))
            return read("header.json") | {"samples": [{key: it.get(key) for key in _KEPT} for it in samples]}
    except EvalgateError:
        raise
    except Exception as error:  # Each compression has errors of its own.
        raise EvalgateError(f"{shown(path)} is no finished log of Inspect: {error}. Run it again.") from None


def _scores(sample: Json, where: str, out_of: float) -> Iterator[tuple[str, Score]]:
    for scorer, given in sample["scores"].items():
        value = given["value"]
        for part, each in value.items() if isinstance(value, dict) else [("", value)]:
            name, word = redact(f"{scorer}_{part}" if part else scorer), _WORDS.get(as_text(each).lower())
            each = each if word is None else word * out_of
            yield name, score_in(each, given.get("explanation"), name, where, out_of)


def _answer(sample: Json, where: str, out_of: float) -> Answer:
    if error := sample.get("error"):
        return Answer(error=as_text(first_of(error, "message")))
    values = [each["value"] for each in (sample.get("scores") or {}).values()]
    if not values or any(each != each or each in (None, "NaN") for each in values):
        return Answer(skipped=Skipped("Inspect has not scored it"))
    return Answer(sample["output"].get("completion"), scores=dict(_scores(sample, where, out_of)))


def trials(document: Json, name: str, out_of: float) -> Iterator[ScoredTrial]:
    if document["status"] != "success":  # The samples that it did not reach would pass for removed ones.
        why = (
            clip(redact_error(as_text(first_of(document.get("error"), "message"))), 300) or document["status"]
        )
        raise EvalgateError(f"{name}: Inspect has stopped early ({why}). Run it with --no-fail-on-error.")
    for sample in sorted(document["samples"], key=lambda each: each["epoch"]):
        where, given = f"{name}, sample {sample['id']}", sample["input"]
        if isinstance(given, list):  # Its messages have a new id in each run.
            given = [{key: message[key] for key in ("role", "content")} for message in given]
        case_id = redact(f"{document['eval']['task']}: {sample['id']}")
        case = Case(case_id, given, sample["target"] or None, origin=where)
        yield ScoredTrial(case, _answer(sample, where, out_of))
