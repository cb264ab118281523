"""What is said of a cause, as plain text."""

from evalgate.core.cause import Cause
from evalgate.core.check import figure
from evalgate.core.verdict import Verdict
from evalgate.util.phrases import clip, count

NO_CAUSE = "No model request differs from the baseline's."


def _what(cause: Cause) -> str:
    if not cause.is_of_lines:
        return "this edit undone"
    return "this line restored" if cause.before else "this line removed"


def _about_proof(cause: Cause) -> str:
    recovered, tried = len(cause.recovered or ()), cause.tried or ()
    verbs = ("passes again", "pass again") if cause.had_failed else ("recovers", "recover")
    result = f"{recovered:,} of {count(len(tried), 'case')} {verbs[recovered != 1]}"
    others = len({*cause.regressed} - {*tried})
    untried = f" The other {f'{others:,} were' if others > 1 else 'one was'} not tried." if others else ""
    return f"This is the cause. With {_what(cause)}, {result}.{untried}"


def about_cause(cause: Cause) -> str:
    cases = count(len(cause.cases), "case")
    dropped = f"{len(cause.regressed):,}" if cause.regressed else "none"
    if cause.finding == "cause":
        return _about_proof(cause)
    if cause.ignore:
        said = f"A date, a time or an id differs, so {cases} could not be replayed."
        return f"{said} {dropped.capitalize()} dropped."
    if cause.finding == "harmless":
        return "It is not the cause." + " No case shows its effect." * (not cause.before)
    if cause.finding == "untested":
        said = f"{cases} saw this edit, and no score moved"
        return f"{said}, so no case shows its effect." if cause.is_of_lines else f"{said}."
    if not cause.regressed:
        return f"{cases} saw this edit, and none of those dropped."
    return f"{cases} saw this edit, and {dropped} dropped. It was not examined."


def about_provider(verdict: Verdict) -> str:
    return (
        f"The provider has changed, or a judge or outside data: the base commit now scores "
        f"{figure(verdict.provider_drop)} below its stored run. The change is not blamed for it."
    ) * bool(verdict.provider_drop)


def leading_causes(verdict: Verdict) -> list[Cause]:
    """Those that were found to be the cause. Failing that, a failure's only suspect."""
    causes = verdict.causes or []
    suspects = [each for each in causes if each.finding is None and each.regressed and not each.ignore]
    is_open = verdict.verdict == "fail" and not (verdict.experiments and verdict.experiments.in_code)
    return [each for each in causes if each.finding == "cause"] or suspects * (is_open and len(suspects) == 1)


def about_experiments(verdict: Verdict) -> list[str]:
    """What they found besides single causes."""
    if not (found := verdict.experiments):
        return []
    said = []
    if found.in_code and not verdict.crashed:
        said.append(
            f"It is the code around the model: {count(len(found.in_code), 'case')} dropped even "
            "with the same model replies as in the baseline."
        )
    if found.takes_several:
        said.append(
            "It takes several edits: the cases pass again with all of them undone, but with no single one."
        )
    if found.stopped:
        said.append(f"The experiments could not be finished: {clip(found.stopped, 300).rstrip('.')}.")
    elif not (said or found.in_code) and not any(cause.finding == "cause" for cause in verdict.causes or ()):
        said.append("The experiments found no cause: undoing the edits made no clear difference.")
    return said


def cost_of_experiments(verdict: Verdict) -> str:
    if not ((found := verdict.experiments) and found.live_calls + found.replayed_calls):
        return ""
    cost = "" if found.cost is None or not found.live_calls else f", for {figure(found.cost, 'dollars')}"
    replayed = count(found.replayed_calls, "replayed call")
    return f"The experiments took {found.live_calls:,} live and {replayed}{cost}."


def short_where(cause: Cause) -> str:
    """For beside its file: without a line's number that is the file's too."""
    return cause.where.removesuffix(f", line {cause.line}")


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
