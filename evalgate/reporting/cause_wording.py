"""What is said of a cause, as plain text."""

from evalgate.core.cause import Cause
from evalgate.core.check import figure
from evalgate.core.verdict import Verdict
from evalgate.util.phrases import clip, count, listed

NO_CAUSE = "No model request differs from the baseline's."


def _what(cause: Cause) -> str:
    if not cause.is_of_lines:
        return "this edit undone"
    return "this line restored" if cause.before else "this line removed"


def about_cause(cause: Cause) -> str:
    cases = count(len(cause.cases), "case")
    dropped = f"{len(cause.regressed):,}" if cause.regressed else "none"
    if cause.finding == "cause":
        recovered, tried = len(cause.recovered or ()), count(len(cause.tried or ()), "case")
        return f"This is the cause. With {_what(cause)}, {recovered:,} of {tried} pass again."
    if cause.ignore:
        said = f"A date, a time or an id differs, so {cases} could not be replayed."
        return f"{said} {dropped.capitalize()} dropped."
    if cause.finding == "harmless":
        return "It is not the cause." + " No case shows its effect." * (not cause.before)
    if cause.finding == "untested":
        advice = " Add a case for it." * (not cause.before)
        return f"{cases} saw this edit, and no score moved, so no case shows its effect.{advice}"
    return f"{cases} saw this edit, and {dropped} dropped. It was not examined."


def about_experiments(verdict: Verdict) -> list[str]:
    provider = (
        f"The provider has changed: the base commit now scores {figure(verdict.provider_drop)} below its "
        "stored run. That may also be a judge, or outside data. The change is not blamed for it."
    )
    return [provider] * bool(verdict.provider_drop) + _about_ablation(verdict)


def _about_ablation(verdict: Verdict) -> list[str]:
    if not (found := verdict.experiments):
        return []
    said = []
    if found.in_code:
        said.append(
            f"It is the code around the model: {count(len(found.in_code), 'case')} still dropped with "
            f"every edit undone and the baseline's replies: {listed(found.in_code)}."
        )
    if found.takes_several:
        said.append(
            "It takes several edits: the cases pass again with all of them undone, but with no single one."
        )
    if found.stopped:
        said.append(f"The experiments could not be finished: {clip(found.stopped, 300).rstrip('.')}.")
    elif not said and not any(cause.finding == "cause" for cause in verdict.causes or ()):
        said.append("The experiments found no cause: undoing the edits made no clear difference.")
    if found.live_calls or found.replayed_calls:
        cost = "" if found.cost is None or not found.live_calls else f", for {figure(found.cost, 'dollars')}"
        said.append(
            f"The experiments took {found.live_calls:,} live and "
            f"{count(found.replayed_calls, 'replayed call')}{cost}."
        )
    return said


def cause_place(cause: Cause) -> str:
    return cause.where + (f" ({cause.file}:{cause.line})" if cause.file else "")


def cause_title(cause: Cause) -> str:
    place = cause_place(cause)
    return place[0].upper() + place[1:]


def cause_diff(cause: Cause, max_lines: int = 12, length: int = 400) -> list[str]:
    lines = []
    for sign, text in (("-", cause.before), ("+", cause.after)):
        own = text.split("\n") if text else []
        lines += [f"{sign} {clip(line, length)}" for line in own[:max_lines]]
        lines += [f"{sign} …"] if len(own) > max_lines else []
    return lines
