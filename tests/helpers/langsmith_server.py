"""A stand-in for LangSmith, with one experiment that is 30 days old."""

import uuid
from datetime import UTC, datetime, timedelta

from tests.helpers.server import Response, Server

STARTED = datetime.now(UTC) - timedelta(days=30)
EXPERIMENT, DATASET = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
TIMES = dict.fromkeys(("created_at", "modified_at"), STARTED.isoformat())


class LangSmith(Server):
    def __init__(self, total):
        super().__init__()
        self.variables = {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": "lsv2-test-key-0123"}
        self.feedback, self.refuses_writes = {}, False
        self.largest_page, self.refusals = 100, 0
        self.edited_examples = None  # Those of today, if they are no longer the experiment's.
        self.examples = [
            {"id": str(uuid.UUID(int=1000 + n)), "dataset_id": DATASET, "inputs": {"question": f"q{n}"}}
            | {"outputs": {"answer": f"a{n}"}, "metadata": {"expected_behavior": f"Says a{n}"}, **TIMES}
            for n in range(total)
        ]
        self.runs = [
            {"id": str(uuid.UUID(int=5000 + n)), "inputs": example["inputs"], "outputs": {"output": f"a{n}"}}
            | {"error": None, "reference_example_id": example["id"], "start_time": STARTED.isoformat()}
            for n, example in enumerate(self.examples)
        ]

    def add_feedback(self, record):
        record = {"id": str(uuid.uuid4()), "trace_id": record["run_id"], **TIMES, **record}
        self.feedback[record["id"]] = record
        return record

    def _query_runs(self, query):
        since = query.get("min_start_time")
        runs = self.runs if since and datetime.fromisoformat(since) <= STARTED else []
        start, fields = int(query.get("cursor") or 0), {"id", *map(str.lower, query.get("selects", ()))}
        end = start + min(query.get("page_size", 100), self.largest_page)
        if start and self.refusals:
            self.refusals -= 1
            return Response({"detail": "Rate limit exceeded."}, 429, {"Retry-After": 0.01})
        items = [{key: run[key] for key in fields} for run in runs[start:end]]
        return {"items": items, "next_cursor": str(end) if end < len(runs) else None}

    def respond(self, request):
        path, offset = request.path.removeprefix("/api/v1"), int(request.parameter("offset", 0))
        if path == "/info":
            return {"version": "0.17.0"}
        if path == "/sessions":
            found = {
                "id": EXPERIMENT,
                "tenant_id": DATASET,
                "reference_dataset_id": DATASET,
                "name": "nightly",
                "extra": {"metadata": {"dataset_version": STARTED.isoformat()}},
            }
            return (
                [found | {"start_time": STARTED.isoformat()}]
                if request.parameter("name") == "nightly"
                else []
            )
        if path == "/api/v2/runs/query":
            return self._query_runs(request.body)
        if path == "/examples":
            is_as_then = request.parameter("as_of") == STARTED.isoformat()
            return (self.examples if is_as_then else self.edited_examples or self.examples)[
                offset : offset + 100
            ]
        if (request.method, path) == ("GET", "/feedback"):
            return [each for each in self.feedback.values() if each["run_id"] in request.query["run"]][
                offset:
            ][:100]
        if self.refuses_writes:
            return Response({"detail": "Forbidden"}, 403)
        if (request.method, path) == ("POST", "/feedback"):
            return (
                Response({}, 409) if request.body["id"] in self.feedback else self.add_feedback(request.body)
            )
        if request.method == "PATCH":
            self.feedback[path.removeprefix("/feedback/")].update(request.body)
            return {}
        return Response({}, 404)
