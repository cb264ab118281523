"""A repository whose true quality is known, and the services around it, which can fail."""

import random
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from tests.helpers.github_server import GitHub, Repository, refusal
from tests.helpers.model_server import ModelServer, error
from tests.helpers.project import Project
from tests.helpers.server import Response, Server

CASES = [f"c{n}" for n in range(8)]
RIGHT, WRONG, COIN = "right", "wrong", "coin"  # A coin is right or blank, drawn anew for each live call.


@dataclass(frozen=True)
class Commit:
    version: int  # Of the product. Another one makes other model calls.
    truth: dict
    edits: dict  # How often each case has been edited.
    judge: str = "one"


@dataclass(frozen=True)
class Faults:
    """Each has the cases that it hits."""

    target_down: frozenset = field(default_factory=frozenset)
    target_crashes: frozenset = field(default_factory=frozenset)
    judge_down: frozenset = field(default_factory=frozenset)
    judge_babbles: frozenset = field(default_factory=frozenset)
    github_down: bool = False

    @property
    def hit(self):
        return self.target_down | self.target_crashes | self.judge_down | self.judge_babbles

    def __bool__(self):
        return bool(self.hit or self.github_down)


class Team:
    def __init__(self, is_recorded, gate):
        self.is_recorded, self.gate, self.chance = is_recorded, gate, random.Random(0)
        self.stack = ExitStack()
        self.project = Project(Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "project"))
        self.github, model = self.stack.enter_context(GitHub()), self.stack.enter_context(ModelServer())
        self.service = self.stack.enter_context(Server(lambda request: self._answer(request.body["input"])))
        self.project.env |= model.variables | {"SSL_CERT_DIR": str(self.project.scratch)}
        self.repository = Repository(self.project, self.github)
        model.answer = lambda call: self._answer(call.prompt) if call.graded is None else self._judge(call)
        self.github.interfere = lambda request, route: self.faults.github_down and refusal(429)

    def _answer(self, case):
        if case in self.faults.target_down:
            return Response(status=502, headers={} if self.is_recorded else {"Retry-After": 0})
        if case in self.faults.target_crashes:
            return error(400 if self.is_recorded else 500, "Broken" + "!" * CASES.index(case))
        truth = self.commit.truth[case]
        if truth == COIN and self.chance.random() < 0.5:
            return ""
        return f"{case} {WRONG if truth == WRONG else RIGHT} {self.commit.version}"

    def _judge(self, call):
        case, truth, _ = call.graded.split()
        if case in self.faults.judge_down:
            return error(503)
        if case in self.faults.judge_babbles:
            return "Busy."
        return call.verdict(2 if truth == RIGHT and call.body["model"] != "harsh" else 1)

    def check_out(self, commit, faults):
        self.commit, self.faults = commit, faults
        model = {"model": "openai/m", "system": f"Version {commit.version}."}
        self.project.suite(
            [{"id": case, "input": case, "expected": f"Edit {commit.edits[case]}."} for case in CASES],
            target=model if self.is_recorded else {"http": {"url": self.service.url}},
            scorers=[{"type": "correctness", "judge": f"openai/{commit.judge}"}],
            providers={"openai": {"max_wait": 0}},
            concurrency=len(CASES),
            gate=self.gate,
        )
        return self.repository.on_a_new_machine()
