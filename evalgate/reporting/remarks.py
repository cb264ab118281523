"""What is said of a run besides its lead, for those who want to know more."""

from evalgate.core.outcome import Outcome
from evalgate.reporting import wording
from evalgate.reporting.cause_wording import NO_CAUSE, cost_of_experiments
from evalgate.reporting.certainty import certainty
from evalgate.reporting.gaps import about_old_cases
from evalgate.reporting.rule_rows import slices_passed


def remarks(outcome: Outcome) -> list[str]:
    if (verdict := outcome.verdict) is None:
        return []
    has_counts = verdict.comparison and outcome.run.report.scorer_names
    said = [
        f"{', '.join(wording.counts(outcome))} {wording.against(outcome)}." if has_counts else "",
        wording.about_pairwise(verdict),
        wording.about_drift(outcome),
        about_old_cases(verdict),
        *certainty(outcome),
        slices_passed(verdict),
        NO_CAUSE if verdict.causes == [] else "",
        cost_of_experiments(verdict),
    ]
    return [*filter(None, said)]
