"""`evalgate pull`: brings a run from GitHub to the laptop."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from evalgate.app.commands.options import ConfigArgument
from evalgate.app.console import show
from evalgate.app.output_folder import OutputFolder
from evalgate.github.api import Api, ApiError
from evalgate.github.artifacts import SEVERAL, Artifacts
from evalgate.github.job import Job, at
from evalgate.process.git import ask_git, commit_of
from evalgate.storage.folder import FILES, default_folder, pulled_name
from evalgate.storage.stored_run import read_run
from evalgate.suite.file import find_config, peek_name
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.files.text import shown
from evalgate.util.redaction import add_secret


def _repository(root: Path) -> str:
    """The repository's OWNER/NAME. The token goes to GitHub or GITHUB_API_URL, never to a remote's host."""
    if named := os.environ.get("GITHUB_REPOSITORY"):
        return named
    remote = ask_git(root, "remote", "get-url", "origin") or ""
    found = re.search(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", remote)
    if not found or not (os.environ.get("GITHUB_API_URL") or re.search(r"[@/]github\.com[:/]", remote)):
        raise EvalgateError(
            "The remote `origin` is not on github.com. Set GITHUB_REPOSITORY to OWNER/NAME, "
            "and for GitHub Enterprise also GITHUB_API_URL."
        )
    return found[1]


class _Puller:
    def __init__(self, config: Path, out: Path | None, scratch: Path) -> None:
        token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
        if not token:
            raise EvalgateError(
                "Artifacts need a token. Set GITHUB_TOKEN or GH_TOKEN: `export GH_TOKEN=$(gh auth token)`."
            )
        add_secret(token)
        self._root, self._suite, self._out = find_config(config).parent, peek_name(config), out
        self.repository = _repository(self._root)
        given = {"GITHUB_REPOSITORY": self.repository, "GITHUB_API_URL": os.environ.get("GITHUB_API_URL", "")}
        job = Job.from_environment(given)
        self._api = Api(job, token)
        self._artifact = f"evalgate-{self._suite}"
        alone = Artifacts(job, self._api, self._artifact, scratch, FILES)
        together = Artifacts(job, self._api, SEVERAL, scratch, FILES)
        self._artifacts = [together.of_suite(self._suite), alone]

    def _first(self, find: Callable[[Artifacts], Path | None]) -> Path | None:
        return next(filter(None, map(find, self._artifacts)), None)

    def _kept(self, source: Path, out: Path | None, name: str) -> str:
        folder = out or default_folder(self._root, name)
        OutputFolder(folder).fill_from(source)
        return shown(folder)

    def _default_branch(self) -> str:
        return at(self._api.get_if_there(""), "default_branch") or "main"

    def baseline(self, branch: str | None) -> Iterator[str]:
        branch = branch or self._default_branch()
        if not (source := self._first(lambda each: each.latest(branch))):
            raise EvalgateError(
                f"`{branch}` has no usable artifact `{self._artifact}`. A push there leaves one."
            )
        kept = self._kept(source, self._out, pulled_name(self._suite, is_baseline=True))
        yield f"The baseline of {branch} is in {kept}"

    def commit(self, ref: str, branch: str | None) -> Iterator[str]:
        path = f"commits/{quote(ref, safe='')}"
        commit = commit_of(self._root, ref) or at(self._api.get_if_there(path), "sha")
        branch = branch or self._default_branch()
        if not (commit and (source := self._first(lambda each: each.of_commit(commit, [branch], None)))):
            raise EvalgateError(
                f"No push of {ref} to `{branch}` has left an artifact `{self._artifact}`, or it has expired."
            )
        kept = self._kept(source, self._out, f"{self._suite}-{commit[:7]}")
        yield f"The report of {commit[:7]} is in {kept}"

    def pull_request(self, number: int) -> Iterator[str]:
        """Pulls its report, and the very baseline that it was compared with: the branch may have moved on."""
        pull = self._api.get(f"pulls/{number}")
        if not (source := self._first(lambda each: each.of_earlier_push(pull))):
            raise EvalgateError(
                f"Pull request {number} has no artifact `{self._artifact}`. "
                "Wait for its run, or start it again."
            )
        history = read_run(source).stats.history
        kept = self._kept(source, self._out, pulled_name(self._suite, number))
        yield f"The report of pull request {number} is in {kept}"
        branches = [at(pull, "base.ref"), at(pull, "base.repo.default_branch")]
        commit = history[-1].commit if history else None
        if commit and (source := self._first(lambda each: each.of_commit(commit, branches, None))):
            out = self._out and self._out.absolute().with_name(f"{self._out.absolute().name}-baseline")
            kept = self._kept(source, out, pulled_name(self._suite, number, is_baseline=True))
            yield f"Its baseline is in {kept}"


def command(
    config: ConfigArgument = Path("eval.yml"),
    number: Annotated[
        int | None,
        typer.Option("--pr", metavar="N", min=1, help="This pull request's report and its baseline."),
    ] = None,
    branch: Annotated[str | None, typer.Option(help="Whose baseline. Default: the default branch.")] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="The report of this commit's push.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in evalgate-out.")] = None,
) -> None:
    if number and commit:
        raise typer.BadParameter("give either --pr or --commit.")
    logging.getLogger("github").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="evalgate-") as scratch:
        puller = _Puller(config, out, Path(scratch))
        try:
            of_main = puller.commit(commit, branch) if commit else puller.baseline(branch)
            for line in puller.pull_request(number) if number else of_main:
                show(line)
        except ApiError as error:
            if error.is_outage:
                raise CouldNotRun(f"Nothing was pulled: {error}. Try again.") from None
            raise EvalgateError(
                f"Nothing was pulled: {error}. "
                f"Check the number, and that the token may read the actions of {puller.repository}."
            ) from None
