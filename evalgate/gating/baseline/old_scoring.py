"""Today's trials as a case's old version would have scored them, as far as their own scores tell."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial, mean, scorer_of, tidy
from evalgate.util.values import parsed


def todays_name(name: str, old: CaseResult, new: CaseResult) -> str | None:
    """The name that one of the old scorers has now. None if it has been removed."""
    fingerprint = old.scorers[name].fingerprint
    added = (each for each in new.scorers if each not in old.scorers)
    alike = (each for each in added if new.scorers[each].fingerprint == fingerprint)
    return name if name in new.scorers else next(alike, None)


def _counting(result: CaseResult) -> list[str]:
    return [name for name, info in result.scorers.items() if info.weight or info.required]


def removed_scorers(old: CaseResult, new: CaseResult) -> list[str]:
    return [name for name in _counting(old) if not todays_name(name, old, new)]


def edited_scorers(old: CaseResult, new: CaseResult) -> list[str]:
    """Those that measure otherwise now. A new `extract` is left out: it follows a new format."""
    both = ((name, old.scorers[name], new.scorers.get(name)) for name in _counting(old))
    return [
        name
        for name, was, now in both
        if now and was.is_edited_in(now) and not (was.is_reported or now.differs_only_in_extract(was))
    ]


def _fields(result: CaseResult, scorer: str) -> list[str]:
    """The scorer's parts that are fields of the expected answer."""
    expected = parsed(result.expected)
    names = (f"{scorer}.{name}" for name in (expected if isinstance(expected, dict) else ()))
    return [name for name in names if name in result.scores]


def lost_with_the_answer(old: CaseResult, new: CaseResult) -> list[str] | None:
    """The scorers and fields that an edit of a structured answer leaves uncompared. None for all."""
    was, now = parsed(old.expected), parsed(new.expected)
    if not (isinstance(was, dict) and isinstance(now, dict) and old.checks == new.checks):
        return None
    edited = [name for name in was if name not in now or was[name] != now[name]]
    unedited = (
        name
        for name, info in old.scorers.items()
        if info.method == getattr(new.scorers.get(name), "method", None)
    )
    by_field = [name for name in unedited if _fields(old, name)]
    fields = (f"{scorer}.{name}" for scorer in by_field for name in edited)
    lost = [*(name for name in old.scorers if name not in by_field), *filter(old.scores.__contains__, fields)]
    return lost if by_field else None


def with_the_same_answers(old: CaseResult, new: CaseResult) -> CaseResult | None:
    """Today's trials with the scores that the baseline gave the same answers. None if any answer is new."""
    every = [trial if trial.fault else old.twin_of(trial) for trial in (*new.trials, *new.retrials)]
    if len(known := [*filter(None, every)]) < len(every):
        return None
    return replace(old, tags=new.tags, trials=known[: len(new.trials)], retrials=known[len(new.trials) :])


def scored_as_before(
    old: CaseResult, new: CaseResult, lost: Collection[str], stand_ins: Mapping[str, float]
) -> CaseResult:
    """The old case with today's trials. For a new answer, a lost score gets its stand-in, or 0."""
    fields = {
        name: _fields(old, name) for name in old.scorers if name not in lost and old.expected != new.expected
    }

    def score(name: str, trial: Trial) -> float:
        scorer = scorer_of(name, old.scorers) or name
        if scorer in lost or any(f"{name}.".startswith(f"{each}.") for each in lost):
            return stand_ins.get(name, 0.0)
        return trial.scores.get(f"{todays_name(scorer, old, new)}{name.removeprefix(scorer)}", 0.0)

    def scored(trial: Trial) -> Trial:
        if known := trial if trial.fault else old.twin_of(trial):
            return known
        scores = {name: score(name, trial) for name in old.scores}
        for scorer in (each for each in fields if fields[each]):
            # Fields that nobody expects cost marks, now as before.
            todays = mean([trial.scores.get(name, 0.0) for name in _fields(new, scorer)])
            kept = min(1.0, scores[scorer] / todays) if todays else 1.0
            scores[scorer] = tidy(kept * mean([scores[name] for name in fields[scorer]]))
        return replace(trial, scores=scores)

    return replace(
        old, tags=new.tags, trials=[*map(scored, new.trials)], retrials=[*map(scored, new.retrials)]
    )
