"""The job that the action runs in, read once from the runner's environment."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text
from evalgate.util.values import Json

PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target")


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
        """The variables that give one git process the token, for this server alone, in place of its own."""
        key = f"http.{self.server_url}/.extraheader"
        login = base64.b64encode(f"x-access-token:{token}".encode())
        variables = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": ""}
        header = {"GIT_CONFIG_KEY_1": key, "GIT_CONFIG_VALUE_1": f"Authorization: Basic {login.decode()}"}
        return variables | header if token else {}

    @property
    def run_url(self) -> str:
        run = at(self.event, "workflow_run.id") or self.run_id
        return f"{self.server_url}/{self.repository}/actions/runs/{run}"
