"""Tells a set-up that no case can get past from cases that fail."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from evalgate.core.trial import Trial
from evalgate.core.usage import UNSEEN_CALLS
from evalgate.util.errors import EvalgateError

_IDS_AND_COUNTS = re.compile(r"\w*\d\w*")
_ABOUT_THE_PROMPT = re.compile(
    r"context.(length|window)|too long|content.(filter|policy|management)|flagged", re.I
)


def check_access(trials: Collection[Trial], *, is_whole_suite: bool) -> None:
    tried = [trial for trial in trials if trial.fault != "skipped"]
    if len(tried) >= (1 if is_whole_suite else 2) and all(trial.usage.was_denied for trial in tried):
        raise EvalgateError(
            f"The target denied access on every case. {tried[0].error}\n"
            "Check its credentials, in `headers` or `env`. Pull requests from forks get no secrets."
        )


def check_rejections(trials: Mapping[int, Trial], failed_before: Collection[int]) -> None:
    """Raises if a model rejected every live call in the same way. `trials` has one for each case's position.

    A rejected request is never replayed, so a few bad cases can be the only live calls of a working suite.
    """
    rejected: dict[str, dict[int, str]] = defaultdict(dict)
    for position, trial in trials.items():
        for model, message in trial.usage.rejections.items():
            rejected[model][position] = message
    for model, messages in rejected.items():
        answered = [call for trial in trials.values() for call in trial.usage.calls if call.model == model]
        said = next(iter(messages.values()))
        is_alike = len({_IDS_AND_COUNTS.sub("", message) for message in messages.values()}) == 1
        is_new = len(messages.keys() - set(failed_before)) > 1
        is_the_cases_fault = answered and _ABOUT_THE_PROMPT.search(said)
        if is_alike and is_new and not is_the_cases_fault and all(call.replayed for call in answered):
            raise EvalgateError(
                f"Every call to {model} was rejected in the same way. {said}\n"
                "Check the account, the model's name and the request's parameters."
            )


def check_calls_are_seen(trials: Collection[Trial]) -> None:
    """Raises if no call of the target was seen, since it could then spend its `budget` unnoticed."""
    is_seen = any(call.role == "target" for trial in trials for call in trial.usage.calls)
    if not is_seen and any(not trial.fault for trial in trials):
        raise EvalgateError(f"`budget` cannot be kept: {UNSEEN_CALLS}. Or remove `budget`.")
