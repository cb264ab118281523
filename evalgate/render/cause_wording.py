"""What is said of a cause, as plain text."""

from evalgate.model.verdict import Cause
from evalgate.support.phrases import clip, count

NO_CAUSE = "No model request differs from the baseline's."


def about_cause(cause: Cause) -> str:
    if cause.ignore:
        cases, fell = (
            count(len(cause.cases), "case"),
            f"{len(cause.regressed):,}" if cause.regressed else "None",
        )
        return f"A date, a time or an id differs, so {cases} could not be replayed. {fell} fell."
    fell = "none" if not cause.regressed else f"{len(cause.regressed):,}"
    if len(cause.cases) == 1:
        return f"1 case saw this edit, and it {'fell' if cause.regressed else 'did not fall'}."
    return f"{len(cause.cases):,} cases saw this edit, and {fell} of them fell."


def cause_title(cause: Cause) -> str:
    return cause.where[0].upper() + cause.where[1:]


def cause_diff(cause: Cause, most_lines: int = 12, length: int = 400) -> list[str]:
    lines = []
    for sign, text in (("-", cause.before), ("+", cause.after)):
        own = text.split("\n") if text else []
        lines += [f"{sign} {clip(line, length)}" for line in own[:most_lines]]
        lines += [f"{sign} …"] if len(own) > most_lines else []
    return lines
