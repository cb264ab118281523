"""The commands that reproduce a run's failures on a laptop."""

import shlex
from pathlib import PurePath

from evalgate.core.outcome import Outcome
from evalgate.reporting import wording
from evalgate.storage.folder import PARENT, pulled_name

MAX_IDS = 10


def _worth_a_rerun(outcome: Outcome) -> list[str]:
    dropped = (change.new.id for change in wording.dropped(outcome) if not change.is_noise)
    blamed = dict.fromkeys([*dropped, *(new.id for new, _, _ in wording.lost_pairs(outcome))])
    if not blamed and wording.needs_a_look(outcome):
        return []  # The cases in question are the old ones, which the checkout no longer has.
    worst = outcome.verdict.worst if outcome.verdict is not None else []
    if not blamed and any(each.rule.about == "effort" for each in worst):
        return [case_id for check in worst for case_id in check.cases]
    return [*blamed] or [result.id for result in wording.failing(outcome)]


def rerun_commands(outcome: Outcome) -> str:
    typable = [
        case_id for case_id in _worth_a_rerun(outcome) if case_id.isprintable() and len(case_id) <= 200
    ][:MAX_IDS]
    if not typable:
        return ""
    config = [] if outcome.config == "eval.yml" else [outcome.config]
    run, pull = ["evalgate", "run", *config], []
    if number := outcome.trigger.pull_request:
        folder = PurePath(outcome.config).parent / PARENT
        suite, baseline = outcome.run.report.suite, outcome.baseline
        pull = ["evalgate", "pull", *config, "--pr", str(number)]
        run += ["--replay", str(folder / pulled_name(suite, number))]
        if baseline.was_evaluated:
            run += ["--base", str(baseline.commit)]
        elif baseline.branch:
            run += ["--baseline", str(folder / pulled_name(suite, number, is_baseline=True))]
    run += [word for case_id in typable for word in ("--id", case_id)]
    run += () if number else outcome.against
    return "\n".join(shlex.join(command) for command in (pull, run) if command)
