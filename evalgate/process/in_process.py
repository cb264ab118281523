"""Calls a function that was handed to the library, which may be a closure that no worker could import."""

import asyncio
import contextlib
import inspect
import json
import threading
from collections.abc import AsyncIterable, Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from typing import Any

from evalgate.process.worker.worker_calls import (
    CaseView,
    any_jsonable,
    describe,
    failed_assertion,
    jsonable,
    passes_by_silence,
    takes_case,
)
from evalgate.process.worker.worker_values import StreamedText, input_reader
from evalgate.process.workers import Raised
from evalgate.util import limits
from evalgate.util.values import Json, digest


def code_digest(function: Callable[..., Any]) -> str:
    """A digest of the function's own source, or of its name where Python has no source."""
    try:
        return digest(inspect.getsource(function).strip())
    except (OSError, TypeError):
        return digest(getattr(function, "__qualname__", type(function).__qualname__))


def _as_raised(error: BaseException) -> Raised:
    raised = Raised(**describe(error))
    raised.__cause__ = error
    return raised


def _in_thread(function: Callable[..., Any], arguments: tuple[Any, ...]) -> "asyncio.Future[Any]":
    """Calls it in a daemon thread, so that a call that outlives its timeout cannot block the exit."""
    future: Future[Any] = Future()

    def call() -> None:
        with contextlib.suppress(InvalidStateError):
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(_as_raised(error))

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(future)


async def call_in_process(
    function: Callable[..., Any], value: Json, case: object, any_object: bool, is_scorer: bool
) -> Json:
    """Calls the function and returns JSON. A case that is a mapping is passed as a worker passes it."""
    if isinstance(case, dict):
        value, case = json.loads(json.dumps(value)), CaseView(**json.loads(json.dumps(case)))
    try:
        value = value if is_scorer else input_reader(function)(value)
        arguments = (value, case) if case is not None and takes_case(function) else (value,)
        result = await _in_thread(function, arguments)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterable):
            result = await StreamedText(limits.OUTPUT_BYTES).of_async(result)
        if isinstance(result, Iterator):
            result = await _in_thread(StreamedText(limits.OUTPUT_BYTES).of, (result,))
        if result is None and is_scorer and passes_by_silence(function):
            return True
        return json.loads(json.dumps(result, default=any_jsonable if any_object else jsonable))
    except Exception as error:
        raised = error if isinstance(error, Raised) else _as_raised(error)
        if is_scorer and raised.__cause__ and (score := failed_assertion(function, raised.__cause__)):
            return score
        raise raised from raised.__cause__
