"""Holds the stand-in server, and what evalgate asks of it, to GitHub's OpenAPI description."""

import json
import os
from pathlib import Path

import pytest

from tests.app.commands.test_daily_loop import on_a_laptop
from tests.github.test_busy_repository import bury
from tests.helpers.github_server import FORK

TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


class Description:
    def __init__(self, path):
        self.whole = json.loads(Path(path).read_text())

    def resolved(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self.whole["components"][kind][name]
        return node

    def check(self, value, schema):
        """The stand-in leaves fields out, but may invent none."""
        schema = self.resolved(schema)
        schema = self.resolved(schema.get("anyOf", [schema])[0])
        assert isinstance(value, TYPES[schema["type"]])
        for key, item in value.items() if isinstance(value, dict) else ():
            self.check(item, schema["properties"][key])
        for item in value if isinstance(value, list) else ():
            self.check(item, schema["items"])


@pytest.mark.slow
def test_every_exchange_is_one_that_github_describes(project, model, repository, github):
    if not os.environ.get("EVALGATE_GITHUB_OPENAPI"):
        pytest.skip("EVALGATE_GITHUB_OPENAPI does not name api.github.com.json of @octokit/openapi")
    description = Description(os.environ["EVALGATE_GITHUB_OPENAPI"])
    project.recorded([True], gate={"max_regression": 0})
    repository.push()
    for _ in range(15):
        repository.advance()
    repository.pull_request()
    github.add_label("evalgate-accept")
    fork = repository.pull_request(repository.open_or_update(repository=FORK))
    event = {"workflow_run": fork.run}
    repository.start(
        github.add_run("workflow_run", fork.sha, "main"),
        fork.sha,
        "main",
        event,
        {"reports": str(fork.folder)},
    )

    bury(github, 100)
    repository.push()
    repository.pull_request()

    project.recorded([False], gate={"max_regression": 0})
    dropped = repository.push().exits(1)
    github.comments.clear()
    failed = repository.pull_request(comment="false")
    github.artifacts.remove(failed.artifact)
    repository.rerun(failed)
    on_a_laptop(project, repository)
    project.evalgate("pull", "--commit", dropped.sha)

    assert {route for route, _, _ in github.served} == set(github.routes())
    for route, request, response in github.served:
        method, path = route.split()
        operation = description.whole["paths"][f"/repos/{{owner}}/{{repo}}/{path}"][method.lower()]
        assert request.query.keys() <= {
            description.resolved(each)["name"] for each in operation["parameters"]
        }
        described = description.resolved(operation["responses"][str(response.status)])
        if request.data:
            description.check(request.body, operation["requestBody"]["content"]["application/json"]["schema"])
        if response.body and "labeled" not in str(response.body):
            description.check(response.body, described["content"]["application/json"]["schema"])
        elif response.body:
            description.check(response.body[0], {"$ref": "#/components/schemas/labeled-issue-event"})
