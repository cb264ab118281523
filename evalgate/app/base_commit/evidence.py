"""Signs in what two runs did that one of them had the wrong code or data."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from evalgate.core.result import CaseResult, sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial
from evalgate.process.git import git_paths
from evalgate.process.worktrees import Worktree
from evalgate.replay.differences import counterpart, differences_between
from evalgate.replay.sent_requests import PartKind, requests_in
from evalgate.util import limits
from evalgate.util.values import as_text, to_json

FEWEST_WORDS, WORDS_A_PIECE = 3, 4
MAX_FILE_BYTES, MAX_BYTES, MAX_LINES = limits.MB, 50 * limits.MB, 2000


def _words(text: str) -> str:
    """The words alone, so that quotes, escapes and line breaks in code make no difference."""
    return " ".join(["", *re.findall(r"\w+", re.sub(r"\\[nt]|\b[fr][\"']", " ", text)), ""])


def _words_of(paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    room = MAX_BYTES
    for path in paths:
        if path.is_file() and (size := path.stat().st_size) <= min(room, MAX_FILE_BYTES):
            room -= size
            yield path, _words(path.read_text(encoding="utf-8", errors="replace"))


def _could_be_composed(line: str, text: str) -> bool:
    """Whether a few pieces of the text make up the line, as a template and its values would."""
    words, piece, pieces = line.split(), " ", 1
    for word in words:
        if f"{piece}{word} " not in text:
            piece, pieces = " ", pieces + 1
        if (piece := f"{piece}{word} ") not in text:
            return False
    return pieces <= 2 + len(words) // WORDS_A_PIECE


def line_of_the_change(run: RunRecord, differing: Sequence[Path], tree: Worktree) -> tuple[str, Path] | None:
    """A line in the base's requests that only the change's files have, with that file."""
    lines = {
        line: None
        for result in run.report.results
        for transcript in run.transcripts_of(result.id)[:1]
        for request in requests_in(transcript)
        for (part, _), text in request.parts.items()
        if part.kind is not PartKind.ASSISTANT
        for line in text.split("\n")
    }
    by_words = {_words(line): line for line in [*lines][:MAX_LINES]}
    found = {
        words: path
        for path, text in _words_of(differing if lines else ())
        for words in by_words
        if words.count(" ") > FEWEST_WORDS and words in text
    }
    if not found:
        return None
    own = [*map(tree.moved, differing), *git_paths(tree.path, "ls-files", "-z", "--recurse-submodules")]
    inputs = (_words(to_json(each.input)) for each in run.report.results)
    known = "".join([*(text for _, text in _words_of(own)), *inputs])
    return next(
        ((by_words[words], path) for words, path in found.items() if not _could_be_composed(words, known)),
        None,
    )


def behaves_otherwise(here: CaseResult, there: CaseResult) -> bool:
    """Whether each trial in one place scores above each in the other, or each place has its one answer."""
    ours, theirs = sample(here).values, sample(there).values
    if not (ours and theirs):
        return bool(ours or theirs)
    answers = [{as_text(trial.answer) for trial in each.trials} for each in (here, there)]
    is_settled = len(answers[0]) == len(answers[1]) == 1
    return min(ours) > max(theirs) or max(ours) < min(theirs) or (is_settled and answers[0] != answers[1])


def inherited_setting(fresh: Mapping[str, Sequence[Trial]], stored: RunRecord) -> str | None:
    """How the base asks otherwise than its stored run did. It then has a setting of the change's."""
    calls = (call for trials in fresh.values() for each in trials for call in each.usage.calls)
    models = {call.model for call in calls if call.role == "target"}
    if models and stored.stats.target_models and models.isdisjoint(stored.stats.target_models):
        return f"it asks for {min(models)}, which its stored run did not"
    for case_id, (trial, *_) in fresh.items():
        old = [request for each in stored.transcripts_of(case_id)[:1] for request in requests_in(each)]
        rules = stored.stats.ignore
        for now in requests_in(trial.transcript.get())[:1] if old and trial.transcript else ():
            for each in differences_between(old[counterpart(now, old, rules, "")], now, rules):
                if each.part.kind in (PartKind.MODEL, PartKind.PARAMETER) and not each.suggestion:
                    return f"{each.part} is not what it was in its stored run"
            was, sent = (
                " ".join(text for each in side for text in each.parts.values()) for side in (old, [now])
            )
            for name, value in os.environ.items():
                if len(value.split()) > 1 and value in sent and value not in was:
                    return f"it sends the value of {name}, which its stored run did not"
    return None
