"""A stand-in for GitHub's REST API, and for the runner that starts the action."""

import hashlib
import io
import itertools
import json
import os
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from tests.helpers.program import run_program
from tests.helpers.project import Finished
from tests.helpers.server import Response, Server

TOKEN = "job-token-0123456789"
HOME, FORK = 1, 2  # Repository ids.
WORKFLOW = ".github/workflows/evalgate.yml"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def refusal(status):
    return Response({"message": "Refused."}, status)


class GitHub(Server):
    """Serves under /api/v3, as GitHub Enterprise does."""

    def __init__(self):
        super().__init__()
        self.api_url = f"{self.url}/api/v3"
        self.parents, self.runs, self.archives, self.conclusions = {}, {}, {}, {}
        self.artifacts, self.comments, self.label_events, self.served = [], [], [], []
        self.author, self.pull, self.merged = BOT, None, {}
        self.interfere = lambda request, route: None
        self._ids = itertools.count(100)

    def now(self):
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._ids))
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")

    def add_run(self, event, sha, branch, repository=HOME, path=WORKFLOW):
        run = {"id": next(self._ids), "event": event, "head_sha": sha, "head_branch": branch, "path": path}
        self.runs[run["id"]] = run | {"head_repository": {"id": repository}, "created_at": self.now()}
        return self.runs[run["id"]]

    def add_artifact(self, run, name, archive):
        origin = {"id": run["id"], "head_sha": run["head_sha"], "head_branch": run["head_branch"]}
        origin |= {"repository_id": HOME, "head_repository_id": run["head_repository"]["id"]}
        self.artifacts.append({"id": next(self._ids), "name": name, "expired": False, "workflow_run": origin})
        self.archives[self.artifacts[-1]["id"]] = archive
        return self.artifacts[-1]

    def add_comment(self, body, user):
        self.comments.append({"id": next(self._ids), "body": body, "user": user})
        return self.comments[-1]

    def add_label(self, name):
        self.pull["labels"].append({"name": name})
        self.label_events.append({"event": "labeled", "label": {"name": name}, "created_at": self.now()})

    def page(self, request, items, key=None):
        size, page = int(request.parameter("per_page", 30)), int(request.parameter("page", 1))
        shown = items[(page - 1) * size : page * size]
        following = urlencode(request.query | {"page": page + 1}, doseq=True)
        link = (
            {"Link": f'<{self.url}{request.path}?{following}>; rel="next"'}
            if page * size < len(items)
            else {}
        )
        return Response({"total_count": len(items), key: shown} if key else shown, headers=link)

    def _commit(self, sha):
        return {"sha": sha, "parents": [{"sha": parent} for parent in self.parents[sha]]}

    def _history(self, sha):
        return [self._commit(sha), *(self._history(self.parents[sha][0]) if self.parents[sha] else [])]

    def _edit(self, request, number):
        comment = next(comment for comment in self.comments if comment["id"] == int(number))
        comment["body"] = request.body["body"]
        return comment

    def _create(self, request, _):
        too_long = len(request.body["body"]) > 65_536
        return (
            refusal(422) if too_long else Response(self.add_comment(request.body["body"], self.author), 201)
        )

    def routes(self):
        def named(request):
            return [each for each in self.artifacts if each["name"] == request.parameter("name")]

        def matching(request):
            keys = {"branch": "head_branch", "head_sha": "head_sha", "event": "event"}
            return [
                run
                for run in reversed(self.runs.values())
                if all(request.parameter(name, run[key]) == run[key] for name, key in keys.items())
            ]

        def of_run(request, number):
            own = [each for each in named(request) if each["workflow_run"]["id"] == int(number)]
            return self.page(request, own, "artifacts")

        return {
            "GET actions/artifacts": lambda request: self.page(request, named(request), "artifacts"),
            "GET actions/artifacts/{artifact_id}/{archive_format}": lambda request, number, _: Response(
                status=302, headers={"Location": f"{self.url}/blob/{number}?signature=1"}
            ),
            "GET actions/runs": lambda request: self.page(request, matching(request), "workflow_runs"),
            "GET actions/runs/{run_id}": lambda request, number: self.runs[int(number)],
            "GET actions/runs/{run_id}/attempts/{attempt_number}": lambda request, number, attempt: {
                "conclusion": self.conclusions[int(number), int(attempt)]
            },
            "GET actions/runs/{run_id}/artifacts": of_run,
            "GET git/commits/{commit_sha}": lambda request, sha: self._commit(sha),
            "GET commits/{ref}": lambda request, sha: self._commit(sha),
            "GET commits": lambda request: self.page(request, self._history(request.parameter("sha"))),
            "GET commits/{commit_sha}/pulls": lambda request, sha: self.merged.get(sha, []),
            "GET pulls": lambda request: [self.pull],
            "GET pulls/{pull_number}": lambda request, _: self.pull,
            "GET issues/{issue_number}/events": lambda request, _: self.page(request, self.label_events),
            "GET issues/{issue_number}/comments": lambda request, _: self.page(request, self.comments),
            "POST issues/{issue_number}/comments": self._create,
            "PATCH issues/comments/{comment_id}": self._edit,
        }

    def respond(self, request):
        if request.path.startswith("/blob/"):
            has_token = "authorization" in request.headers
            return refusal(400) if has_token else Response(self.archives[int(request.path[6:])])
        if request.path == "/upload":
            return self.add_artifact(
                self.runs[int(request.parameter("run"))], request.parameter("name"), request.data
            )
        if request.path == "/download":
            own = [
                each for each in self.artifacts if each["workflow_run"]["id"] == int(request.parameter("run"))
            ]
            return {each["name"]: f"{self.url}/blob/{each['id']}" for each in own}
        if TOKEN not in request.headers.get("authorization", ""):
            return refusal(401)
        if request.path == "/api/v3/user":
            return refusal(403) if self.author["type"] == "Bot" else self.author
        called = f"{request.method} {request.path.removeprefix('/api/v3/repos/org/shop/')}"
        for route, handler in self.routes().items():
            if found := re.fullmatch(re.sub(r"{\w+}", r"(\\w+)", route), called):
                if response := self.interfere(request, route):
                    return response
                try:
                    response = handler(request, *found.groups())
                except KeyError:
                    return refusal(404)
                response = response if isinstance(response, Response) else Response(response)
                self.served.append((route, request, response))
                return response
        return refusal(404)


class Repository:
    """Plays GitHub's part around a project: its commits, events, runs and uploads."""

    def __init__(self, project, github):
        self.project, self.github, self.tips = project, github, {}
        self.start = self.start_action

    def commit(self, *parents):
        sha = hashlib.sha1(b"%d" % len(self.github.parents)).hexdigest()
        self.github.parents[sha] = [parent for parent in parents if parent]
        return sha

    def advance(self, branch="main"):
        self.tips[branch] = self.commit(self.tips.get(branch) or self.tips.get("main"))
        return self.tips[branch]

    def merge(self, label=None, branch="main", pull=None):
        """As a pull request with that label, and with no run yet."""
        sha, labels = self.advance(branch), [{"name": label}] if label else []
        self.github.merged[sha] = [(pull or {}) | {"merged_at": self.github.now(), "labels": labels}]
        return sha

    def push(self, branch="main", event="push", path=WORKFLOW, label=None, pull=None, **inputs):
        sha = self.merge(label, branch, pull) if event == "push" else self.tips[branch]
        run = self.github.add_run(event, sha, branch, path=path)
        return self.start(
            run, sha, f"refs/heads/{branch}", {"ref": f"refs/heads/{branch}", "after": sha}, inputs
        )

    def on_a_new_machine(self):
        shutil.rmtree(self.project.path / ".evalgate", ignore_errors=True)
        return self

    def rerun(self, step):
        """The same event again."""
        attempts = sum(run == step.run["id"] for run, _ in self.github.conclusions)
        self.project.env["GITHUB_RUN_ATTEMPT"] = str(attempts + 1)
        try:
            return self.on_a_new_machine().start(*step.started_with)
        finally:
            del self.project.env["GITHUB_RUN_ATTEMPT"]

    def open_or_update(self, base="main", repository=HOME, branch="feature"):
        head, tip = self.commit(self.tips.get(base)), self.tips.get(base) or self.advance(base)
        self.github.pull = {
            "number": 7,
            "labels": self.github.pull["labels"] if self.github.pull else [],
            "merge_commit_sha": self.commit(tip, head),
            "head": {"sha": head, "ref": branch, "repo": {"id": repository}},
            "base": {"sha": next(iter(self.github.parents)), "ref": base},  # It lags, as GitHub's can.
        }
        return self.github.pull

    def pull_request(self, pull=None, label=None, **inputs):
        """A new push to the pull request, or with `pull` another event on that one."""
        pull = pull or self.open_or_update()
        event = {"action": "synchronize", "number": 7, "pull_request": pull}
        if label:
            self.github.add_label(label)
            event |= {"action": "labeled", "label": {"name": label}}
        head = pull["head"]
        run = self.github.add_run("pull_request", head["sha"], head["ref"], head["repo"]["id"])
        return self.start(run, pull["merge_commit_sha"], "refs/pull/7/merge", event, inputs)

    def variables(self, run, sha, ref):
        return {
            "GITHUB_API_URL": self.github.api_url,
            "GITHUB_REPOSITORY": "org/shop",
            "GITHUB_RUN_ID": str(run["id"]),
            "GITHUB_SHA": sha,
            "GITHUB_REF": ref,
            "GITHUB_WORKFLOW_REF": f"org/shop/{run['path']}@{ref}",
        }

    def write_event(self, event):
        path = self.project.scratch / "event.json"
        path.write_text(json.dumps(event | {"repository": {"id": HOME, "default_branch": "main"}}))
        return path

    def start_action(self, run, sha, ref, event, inputs):
        project = self.project
        files = {name: project.scratch / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        env = project.env | self.variables(run, sha, ref) | {name: str(path) for name, path in files.items()}
        env |= {f"INPUT_{name.upper()}": value for name, value in (inputs | {"github-token": TOKEN}).items()}
        env |= {"GITHUB_EVENT_NAME": run["event"], "GITHUB_EVENT_PATH": str(self.write_event(event))}
        ended = run_program("evalgate.app.action.main", [], project.path, env)
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        step = Finished(*ended, project.path / outputs.get("report-dir", ""))
        step.outputs, step.job_summary, step.sha, step.run = (
            outputs,
            files["GITHUB_STEP_SUMMARY"].read_text(),
            sha,
            run,
        )
        attempt = int(env.get("GITHUB_RUN_ATTEMPT", 1))
        self.github.conclusions[run["id"], attempt] = "failure" if step.code else "success"
        step.started_with, step.artifact = (run, sha, ref, event, inputs), None
        if outputs.get("report-dir"):
            contents = {str(p.relative_to(step.folder)): p.read_bytes() for p in step.folder.rglob("[!.]*.*")}
            step.artifact = self.github.add_artifact(run, outputs["artifact-name"], zipped(contents))
        return step


class GitRepository(Repository):
    """Its commits are real, and hold the project's files."""

    def commit(self, *parents):
        parents = [parent for parent in parents if parent]
        self.project.commit()
        options = [word for parent in parents for word in ("-p", parent)]
        sha = self.project.git("commit-tree", *options, "-m", os.urandom(4).hex(), "HEAD^{tree}")
        self.project.git("reset", "--quiet", sha)
        self.github.parents[sha] = parents
        return sha
