"""Makes the cases and scorers of a suite whose target is another runner's results."""

from dataclasses import replace

from evalgate.cases.results.scored import SCORE, SUCCESS, Scored
from evalgate.model.case import Case
from evalgate.scorers.base import Scorer
from evalgate.scorers.reported import Reported


def cases_of(scored: Scored, listed: list[Case]) -> list[Case]:
    """A case that eval.yml lists must have a result, and adds what it knows to that."""
    cases = dict(scored.cases)
    for case in listed:
        found = cases.get(case.id, case)
        tags = tuple(dict.fromkeys([*case.tags, *found.tags]))
        cases[case.id] = replace(case, tags=tags, metadata=case.metadata | found.metadata)
    return list(cases.values())


def scorers_of(scored: Scored, cases: list[Case]) -> tuple[list[Scorer], dict[str, list[Scorer]]]:
    """Those of every case, and by id those of single ones. A case without a result has them all."""
    every = scored.every_name
    has_total = all(SCORE in names for names in scored.names.values())
    scorers = {
        name: Reported(
            name=name,
            weight=float(name == SCORE or not has_total),
            ignores_threshold=scored.gives_verdicts,
            required=1.0 if scored.gives_verdicts and name == SUCCESS else 0.0,
        )
        for name in every
    }
    shared = [name for name in every if all(name in names for names in scored.names.values())]
    own: dict[str, list[Scorer]] = {
        case.id: [scorers[name] for name in scored.names.get(case.id, every) if name not in shared]
        for case in cases
    }
    return [scorers[name] for name in shared], {case_id: each for case_id, each in own.items() if each}
