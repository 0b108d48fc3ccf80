"""One call of `evaluate`, with its retries and its time limit."""

import asyncio
import inspect
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

# A number; None for a gap; "failed" if every attempt raised or timed out; "unusable" if it returned something else.
Result = float | None | Literal["failed", "unusable"]


@dataclass(frozen=True)
class Outcome:
    """What came of a call. If its result is no number, `reason` says why."""

    result: Result
    reason: str = ""
    error: BaseException | None = None
    attempts: int = 1


@dataclass(frozen=True)
class Caller:
    """Only an exception is tried again. To ask until the answer pleases would certify another candidate.

    Every attempt runs in its own copy of the current context, so that none can set a variable for the next.
    `riskcert.race` describes the options.
    """

    evaluate: Callable[[Any, Any], Any]
    retries: int
    retry_wait: float
    timeout: float | None

    @cached_property
    def is_async(self) -> bool:
        function = self.evaluate.func if isinstance(self.evaluate, partial) else self.evaluate
        return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)

    def call(self, candidate: Any, example: Any) -> Outcome:
        outcome = self._attempt(candidate, example)
        while self._deserves_retry(outcome):
            time.sleep(self._wait_after(outcome))
            outcome = replace(self._attempt(candidate, example), attempts=outcome.attempts + 1)
        return outcome

    async def call_async(self, candidate: Any, example: Any) -> Outcome:
        outcome = await self._attempt_async(candidate, example)
        while self._deserves_retry(outcome):
            await asyncio.sleep(self._wait_after(outcome))
            outcome = replace(await self._attempt_async(candidate, example), attempts=outcome.attempts + 1)
        return outcome

    def _deserves_retry(self, outcome: Outcome) -> bool:
        return outcome.result == "failed" and outcome.attempts <= self.retries

    def _wait_after(self, outcome: Outcome) -> float:
        return self.retry_wait * 2 ** (outcome.attempts - 1)

    def _attempt(self, candidate: Any, example: Any) -> Outcome:
        work = partial(copy_context().run, self.evaluate, candidate, example)
        try:
            answer = work() if self.timeout is None else _within(self.timeout, work)
        except (Exception, asyncio.CancelledError) as error:
            return _failure(error)
        return _outcome_of(answer)

    async def _attempt_async(self, candidate: Any, example: Any) -> Outcome:
        # In a task of its own, a cancellation within evaluate can be told from that of the race.
        outcome = await asyncio.create_task(self._awaited(candidate, example))
        worker = asyncio.current_task()
        if worker is not None and worker.cancelling():
            raise asyncio.CancelledError
        if outcome.error is not None and not isinstance(outcome.error, Exception | asyncio.CancelledError):
            raise outcome.error
        return outcome

    async def _awaited(self, candidate: Any, example: Any) -> Outcome:
        try:
            async with asyncio.timeout(self.timeout):
                answer = await self.evaluate(candidate, example)
        except BaseException as error:  # A task that raised SystemExit or KeyboardInterrupt would end its loop.
            return _failure(error)
        return _outcome_of(answer)


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    result: Future[Any] = Future()

    def deliver() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    # A thread cannot be stopped, only left behind. As a daemon it does not keep the program from ending.
    threading.Thread(target=deliver, daemon=True).start()
    return result.result(seconds)


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _failure(error: BaseException) -> Outcome:
    return Outcome("failed", error_text(error), error)


def _outcome_of(answer: Any) -> Outcome:
    if inspect.iscoroutine(answer):
        answer.close()
        return Outcome("unusable", "it returned a coroutine. Define evaluate with async def, and await that in it")
    value = math.nan if answer is None else _as_number(answer)
    if value is None or math.isinf(value):
        return Outcome("unusable", f"it returned {answer!r:.80}. Make it return one finite number, or True or False")
    return Outcome(None if math.isnan(value) else value)


def _as_number(answer: Any) -> float | None:
    if isinstance(answer, str | bytes | np.complexfloating) or getattr(answer, "ndim", None):
        return None
    try:
        return float(answer)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None
