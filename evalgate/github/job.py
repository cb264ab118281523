"""The job that the action runs in, read once from the runner's environment."""

import base64
import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalgate.process.git import ask_git
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text
from evalgate.util.values import Json

PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target")
_SSH_SERVER = re.compile(r"ssh://[^/]+/|[\w.-]+@[\w.-]+:")


def at(value: Json, path: str) -> Json:
    """The value at a dotted path of GitHub's JSON, where almost anything may be absent or null."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class Job:
    event_name: str
    event: Json
    repository: str
    repository_id: int | None
    sha: str
    branch: str
    run_id: int
    attempt: int
    workflow: str | None  # The path of its file.
    api_url: str
    server_url: str
    workspace: Path
    checkout: Path = Path()  # The repository, which `path:` of actions/checkout puts below the workspace.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Job":
        def given(name: str, default: str = "") -> str:
            return environment.get(f"GITHUB_{name}", "").strip() or default

        try:
            event = json.loads(read_text(Path(given("EVENT_PATH")))) if given("EVENT_PATH") else {}
        except ValueError:
            raise EvalgateError("The file at GITHUB_EVENT_PATH is not JSON.") from None
        workflow = re.search(r"\.github/workflows/[^@]+", given("WORKFLOW_REF"))
        return cls(
            event_name=given("EVENT_NAME"),
            event=event,
            repository=given("REPOSITORY"),
            repository_id=at(event, "repository.id") or int(given("REPOSITORY_ID", "0")) or None,
            sha=given("SHA"),
            branch=given("REF").removeprefix("refs/heads/") or given("REF_NAME"),
            run_id=int(given("RUN_ID", "0")),
            attempt=int(given("RUN_ATTEMPT", "1")),
            workflow=at(event, "workflow_run.path") or (workflow[0] if workflow else None),
            api_url=given("API_URL", "https://api.github.com").rstrip("/"),
            server_url=given("SERVER_URL", "https://github.com").rstrip("/"),
            workspace=Path(given("WORKSPACE", ".")).absolute(),
        )

    def git_variables(self, token: str) -> dict[str, str]:
        """Variables that give one git process the token, for this server alone, in place of any other."""
        key = f"http.{self.server_url}/.extraheader"
        login = base64.b64encode(f"x-access-token:{token}".encode())
        settings = [(key, ""), (key, f"Authorization: Basic {login.decode()}")]
        # With `ssh-key`, the checkout has SSH addresses, for which the token is no good.
        if ssh := _SSH_SERVER.match(ask_git(self.checkout, "config", "remote.origin.url") or ""):
            # The key may open submodules that the token does not.
            path = self.repository if shutil.which("ssh") else ""
            settings.append((f"url.{self.server_url}/{path}.insteadOf", ssh[0] + path))
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (name, value) in enumerate(settings):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return variables if token else {}

    @property
    def run_url(self) -> str:
        run = at(self.event, "workflow_run.id") or self.run_id
        return f"{self.server_url}/{self.repository}/actions/runs/{run}"
