"""The LangSmith server, through the official SDK."""

import asyncio
import contextlib
import functools
import itertools
import logging
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from evalgate.core.usage import Usage
from evalgate.providers.faults import retry_after
from evalgate.providers.pacing import Pacer
from evalgate.suite.langsmith.experiment import Experiment, Feedback, Record
from evalgate.util import limits
from evalgate.util.errors import CouldNotRun, EvalgateError, Skipped, Unavailable, missing_extra
from evalgate.util.phrases import clip, count

RUN_FIELDS = ("ID", "INPUTS", "OUTPUTS", "ERROR", "REFERENCE_EXAMPLE_ID", "START_TIME")
LONGEST_WINDOW = timedelta(days=400)
RUNS_PER_PAGE = 1000
LONGEST_WAIT = 120  # Seconds of being refused. LangSmith allows 15 queries of runs in 10 seconds.
IDS_PER_REQUEST = 50  # They travel in the URL.
MAX_FAILED_WRITES = 3
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "evalgate:feedback")


def feedback_id(run_id: str, key: str) -> uuid.UUID:
    """The id of a run's feedback. It is stable, so that judging again cannot add a duplicate."""
    return uuid.uuid5(_NAMESPACE, f"{run_id}:{key}")


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + IDS_PER_REQUEST] for start in range(0, len(ids), IDS_PER_REQUEST))


def _said(error: Exception) -> str:
    return clip(" ".join(str(error).split()), 300)


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except EvalgateError:
        raise
    except Exception as error:  # The SDK has two clients within, each with errors of its own.
        kind = type(error).__name__
        outages = ("Connection", "Timeout", "RateLimit", "APIError", "InternalServer")
        if isinstance(error, Skipped) or any(word in kind for word in outages):
            raise CouldNotRun(f"LangSmith did not give {what}: {_said(error)}. Try again.") from None
        raise EvalgateError(
            f"LangSmith did not give {what}: {_said(error)}. Check the name and LANGSMITH_API_KEY."
        ) from None


async def _unless_limited(ask: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await ask()
    except Exception as error:
        if getattr(response := getattr(error, "response", None), "status_code", None) != 429:
            raise
        headers = getattr(response, "headers", {})
        raise Unavailable(_said(error), rate_limit=True, retry_after=retry_after(headers)) from None


class Service:
    def __init__(self) -> None:
        try:
            from langsmith import Client
        except ImportError:
            raise missing_extra("LangSmith", "langsmith") from None
        logging.getLogger("langsmith").setLevel(logging.CRITICAL)
        # Otherwise feedback is queued or sampled, and a lost write goes unnoticed.
        with _reading("a client"):
            self._client: Any = Client(auto_batch_tracing=False, tracing_sampling_rate=1.0)

    def runs_and_examples(self, experiment: str) -> tuple[list[Record], list[Record]]:
        try:
            named: Record = {"project_id": uuid.UUID(experiment)}
        except ValueError:
            named = {"project_name": experiment}
        with _reading(f"the experiment '{experiment}'"):
            project = self._client.read_project(**named)
            runs = asyncio.run(self._with_async_client(self._root_runs(project)))
            wanted = {run.get("reference_example_id") for run in runs}
            version = project.metadata.get("dataset_version")  # The examples may have been edited since.
            dataset = project.reference_dataset_id
            examples = self._client.list_examples(dataset_id=dataset, as_of=version) if dataset else ()
            fields = {"id", "inputs", "outputs", "metadata"}
            return runs, [
                example.model_dump(mode="json", include=fields)
                for example in itertools.islice(examples, limits.CASES)
                if str(example.id) in wanted
            ]

    async def _with_async_client(self, reading: Awaitable[list[Record]]) -> list[Record]:
        """Awaits `reading`, then closes the async client in its own loop, which Client.close() does not."""
        async with self._client.runs._client:
            return await reading

    async def _root_runs(self, project: Any) -> list[Record]:
        # Without a start time, the server looks at the last day alone.
        start = project.start_time.replace(tzinfo=project.start_time.tzinfo or UTC) - timedelta(days=1)
        runs: list[Record] = []
        pacer = Pacer(LONGEST_WAIT)
        ask: Any = functools.partial(
            self._client.runs.query,
            project_ids=[str(project.id)],
            is_root=True,
            min_start_time=start,
            max_start_time=min(start + LONGEST_WINDOW, datetime.now(UTC) + timedelta(days=1)),
            selects=list(RUN_FIELDS),
            page_size=RUNS_PER_PAGE,
        )
        while ask:
            page = await pacer.run(functools.partial(_unless_limited, ask), Usage())
            runs += [
                run.model_dump(mode="json", warnings=False) | {"session_id": str(project.id)}
                for run in page.items or ()
            ]
            if len(runs) > limits.CASES:
                raise EvalgateError(f"The experiment has more than the limit of {limits.CASES:,} runs.")
            ask = page.has_next_page() and page.get_next_page
        return runs

    def feedback_on(self, runs: Sequence[Record]) -> list[Record]:
        with _reading("the feedback"):
            return [
                record.model_dump(mode="json")
                for batch in _batches([run["id"] for run in runs])
                for record in itertools.islice(self._client.list_feedback(run_ids=batch), limits.CASES)
            ]

    def write(self, experiment: Experiment, feedback: Sequence[Feedback]) -> Counter[str]:
        stored = {record["id"]: record for record in experiment.feedback}
        sessions = {run["id"]: run.get("session_id") for run in experiment.runs}
        outcomes: Counter[str] = Counter()
        errors: list[Exception] = []
        for each in feedback:
            try:
                outcomes[self._write_one(each, stored, sessions[each.run_id])] += 1
            except Exception as error:
                errors.append(error)
                if len(errors) >= MAX_FAILED_WRITES:
                    break
        if errors:
            lost = count(len(feedback) - outcomes.total(), "score")
            raise EvalgateError(
                f"{lost} could not be written to LangSmith: {_said(errors[0])}. "
                "Run the command again: it adds no duplicates, and the judge's replies are recorded."
            )
        return outcomes

    def _write_one(self, feedback: Feedback, stored: dict[str, Record], session: str | None) -> str:
        from langsmith.utils import LangSmithConflictError

        identity, score = feedback_id(feedback.run_id, feedback.key), round(feedback.score, 4)
        if existing := stored.get(str(identity)):
            if existing.get("correction"):
                return "kept as corrected"
            if (existing.get("score"), existing.get("comment")) == (score, feedback.comment):
                return "unchanged"
        else:
            with contextlib.suppress(LangSmithConflictError):
                self._client.create_feedback(
                    feedback.run_id,
                    feedback.key,
                    score=score,
                    comment=feedback.comment,
                    feedback_id=identity,
                    session_id=session,
                    feedback_source_type="model",
                    source_info={"judge": "evalgate"},
                    extend_trace_retention=False,
                    stop_after_attempt=2,
                )
                return "created"
        self._client.update_feedback(identity, score=score, comment=feedback.comment)
        return "updated"
