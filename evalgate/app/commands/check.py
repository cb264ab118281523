"""`evalgate check`: loads all that a run would, and says what it would cost. It calls no model."""

import asyncio
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalgate.app.commands.options import ConfigArgument, SetOption
from evalgate.app.console import show
from evalgate.core.case import target_view
from evalgate.core.check import figure
from evalgate.core.stats import add_dollars
from evalgate.core.trace import NO_TRACE
from evalgate.process.commands import cannot_start
from evalgate.providers.chat import provider_of
from evalgate.providers.dialects.tokens import Tokens
from evalgate.replay.models import Models
from evalgate.replay.recordings import Recordings
from evalgate.reporting.escaping import one_line
from evalgate.runner.options import BaselineSources
from evalgate.runner.simulator import simulator_task
from evalgate.runner.trial_runner import TrialRunner
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.judged.rubrics import JudgedScorer
from evalgate.suite.file import read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.targets.kinds import kinds_in
from evalgate.targets.model import ModelTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import count, listed
from evalgate.util.spool import Spool
from evalgate.util.values import as_text, to_json
from evalgate.util.variables import expand

CHARACTERS_PER_TOKEN = 4
REPLY_TOKENS = 300
SHOWN_CASES = 5


@dataclass
class _Demand:
    calls: int = 0
    tokens: int = 0

    def add(self, prompt: str, further_tokens: int = 0) -> None:
        self.calls += 1
        self.tokens += len(prompt) // CHARACTERS_PER_TOKEN + further_tokens


def _demands(suite: Suite) -> dict[tuple[str, str], _Demand]:
    """The calls and tokens that one trial of every case needs, by role and model."""
    demands: dict[tuple[str, str], _Demand] = defaultdict(_Demand)
    for case in suite.cases:
        turns, user = max(len(case.turns), 1), case.simulated_user
        if user and suite.simulator:
            turns = max(len(case.turns), user["max_turns"])
            for turn in range(len(case.turns), turns):
                task, earlier = simulator_task(user, []), turn * REPLY_TOKENS
                demands["simulator", suite.simulator.title].add(task.instructions + task.prompt, earlier)
        if isinstance(suite.target, ModelTarget):
            for turn in range(turns):
                prompt = to_json(suite.target.messages(case))
                demands["target", suite.target.model].add(prompt, turn * REPLY_TOKENS)
        for scorer in suite.scorer_set(case).scorers.values():
            if isinstance(scorer, JudgedScorer):
                scored = ScoreContext(case, "", "", NO_TRACE, suite.root)
                task = scorer.task(scorer.question(case), scored, suite.corrections)
                for judge in scorer.seats:
                    demands["judge", judge.title].add(task.instructions + task.prompt, turns * REPLY_TOKENS)
        if suite.pairwise:
            task, both_outputs = suite.pairwise.task(case, "", ""), 2 * turns * REPLY_TOKENS
            for judge in 2 * suite.pairwise.seats:  # Once for each order.
                demands["pairwise", judge.title].add(task.instructions + task.prompt, both_outputs)
    return demands


def _about_calls(suite: Suite, models: Models) -> Iterator[str]:
    demands, costs, warnings, trials = _demands(suite), [], {}, suite.settings.max_trials
    yield f"Model calls in one trial, without replay: {sum(each.calls for each in demands.values()):,}"
    for (role, name), demand in demands.items():
        cost: float | None = 0.0
        if role == "target" or name in (*suite.judge_models, suite.simulator and suite.simulator.model):
            provider, average = provider_of(name), Tokens(demand.tokens // demand.calls, REPLY_TOKENS)
            each = models.sender.spending.price(provider, name.partition("/")[2], average)
            cost = None if each is None else each * demand.calls
            try:
                models.sender.provider(provider).check_credentials()
            except EvalgateError:
                variable = models.sender.provider(provider).key_variable
                warnings[provider] = f"Warning: {variable} is not set, so a run could only replay."
        costs.append(cost and cost * (1 if role == "pairwise" else trials))
        price = "price unknown" if cost is None else f"about {figure(cost, 'dollars')}"
        yield f"  {role} {name}: {count(demand.calls, 'call')}, {price}"
    if suite.simulator:
        yield "  A simulated user is counted up to its max_turns."
    if suite.target.runs_code:
        yield "  Calls by the target's own code cannot be known before it runs."
    if demands:
        total = add_dollars(costs)
        yield (
            "Likely cost: unknown. Give the missing prices under `providers`."
            if total is None
            else f"Likely cost: {figure(total, 'dollars')} for {count(trials, 'trial')}, "
            f"if replies are {REPLY_TOKENS} tokens long."
        )
    yield from warnings.values()


def _about_cases(suite: Suite) -> Iterator[str]:
    yield f"Suite {suite.settings.name}: {count(len(suite.cases), 'case')}"
    for case in suite.cases[:SHOWN_CASES]:
        expected = "" if case.expected is None else f" → {one_line(as_text(case.expected), 40)}"
        yield f"  {one_line(case.id, 40)}: {one_line(as_text(case.input), 70)}{expected}"
    if len(suite.cases) > SHOWN_CASES:
        yield f"  … and {len(suite.cases) - SHOWN_CASES:,} more"
    if tags := Counter(tag for case in suite.cases for tag in case.tags):
        yield f"Tags: {listed((f'{tag} ({times:,})' for tag, times in tags.most_common()), 12)}"
    [kind] = kinds_in(type(suite.target).model_fields)
    what = getattr(suite.target, kind)
    yield f"Target: {kind} {what.url if kind == 'http' else as_text(what)}"
    with_own = sum(len(each.scorers) > len(suite.shared.scorers) for each in suite.own.values())
    own = f" and those of {count(with_own, 'case')}" if with_own else ""
    yield f"Scorers: {listed(suite.shared.scorers, 12) or 'none for all'}{own}"


def _about_columns(suite: Suite) -> Iterator[str]:
    for source, roles in suite.column_roles.items():
        yield f"Columns of {source}:"
        yield from (f"  {one_line(column, 60)} → {role}" for column, role in roles.items())
    if isinstance(suite.target, StoredOutputs):
        return
    withheld: dict[str, None] = {}
    unused: dict[str, None] = {}
    for case in suite.cases:
        visible, seen = target_view(case, 0)["metadata"], suite.target.columns_seen(case)
        variables = case.input if isinstance(case.input, dict) else ()
        withheld |= {key: None for key in case.metadata if key not in visible}
        if seen is not None:
            unused |= {key: None for key in visible if key not in seen and key not in variables}
    yield f"Withheld from the target: {listed(['the expected answer', *withheld], 30)}"
    if withheld:
        yield "  To pass a column on, name it: `columns: {metadata: [NAME]}`."
    if unused:
        yield f"Not sent to the target: {listed(unused, 30)}"


def _check_programs(suite: Suite) -> None:
    """Raises if a command's program is missing. Shell lines and what `setup` makes cannot be checked."""
    judges = suite.judges
    for owner in judges if suite.target.setup or suite.in_cleanroom else [suite.target, *judges]:
        command = getattr(owner, "command", None)
        if isinstance(command, list):
            program = str(suite.root / command[0]) if "/" in command[0] else command[0]
            if not shutil.which(program):
                raise cannot_start(command)


async def _loaded_models(suite: Suite) -> Models:
    async with TrialRunner(suite, Recordings("off"), Spool()).opened() as runner:
        return runner.models


def command(config: ConfigArgument = Path("eval.yml"), overrides: SetOption = None) -> None:
    loaded = read_config(config, overrides or ())
    if isinstance(target := loaded.settings.target, RunTarget):
        show(f"Target: run {as_text(target.run)}\neval.yml is valid. Only a run can tell what the cases are.")
        return
    suite, settings = load_suite(loaded), loaded.settings
    BaselineSources().find(loaded.committed_baseline)
    _check_programs(suite)
    if settings.lock and settings.lock.redis:
        expand(settings.lock.redis, "lock.redis")
    models = asyncio.run(_loaded_models(suite))
    judges = suite.about_judges([suite.target.model] if isinstance(suite.target, ModelTarget) else [])
    warnings = [f"Warning: {warning}" for warning in (*suite.warnings, *judges)]
    lines = [*_about_cases(suite), *_about_columns(suite), *_about_calls(suite, models), *warnings]
    show("\n".join([*lines, "Everything loads."]))
