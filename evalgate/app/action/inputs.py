"""The action's inputs. A blank one is unset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.app.several_suites import are_several
from evalgate.util.errors import EvalgateError


@dataclass(frozen=True)
class Inputs:
    configs: list[str]  # Paths or globs.
    token: str = field(repr=False)
    setup: str
    baseline: Path | None
    baseline_workflow: str
    accept: str
    comment: str
    cache: str
    shard: str
    reports: list[str]
    extras: list[str]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Inputs":
        def given(name: str) -> str:
            # The runner keeps a name's hyphen, which a shell cannot pass on.
            spellings = (f"INPUT_{name.upper()}", f"INPUT_{name.upper().replace('-', '_')}")
            return next(filter(None, (environment.get(each, "").strip() for each in spellings)), "")

        def paths(name: str) -> list[str]:
            found = []
            for line in filter(None, map(str.strip, given(name).splitlines())):
                found += [line] if Path(line).exists() else line.replace(",", " ").split()
            return found

        return cls(
            configs=paths("config") or ["eval.yml"],
            token=given("github-token"),
            setup=given("setup"),
            baseline=Path(given("baseline")) if given("baseline") else None,
            baseline_workflow=given("baseline-workflow"),
            accept=given("accept").lower() or "false",
            comment=given("comment").lower() or "true",
            cache=given("cache").lower(),
            shard=given("shard"),
            extras=given("extras").replace(",", " ").split(),
            reports=paths("reports"),
        )

    def check(self) -> None:
        if self.accept not in ("true", "false"):
            raise EvalgateError(f"The input `accept` should be true or false, not {self.accept!r}.")
        if self.comment not in ("true", "false", "changes"):
            raise EvalgateError(
                f"The input `comment` should be true, false or changes, not {self.comment!r}."
            )
        if self.cache not in ("", "use", "refresh", "only", "off"):
            raise EvalgateError(f"The input `cache` should be use, refresh, only or off, not {self.cache!r}.")
        if self.shard and are_several(self.configs):
            raise EvalgateError("The input `shard` takes one suite. Give each of them a job of its own.")
        if self.shard and self.reports:
            raise EvalgateError(
                "The inputs `shard` and `reports` belong to different jobs. Give one of them."
            )
