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
from typing import Any, Literal, TypeVar

import numpy as np
from tenacity import (
    AsyncRetrying,
    BaseRetrying,
    RetryCallState,
    Retrying,
    retry_if_result,
    stop_after_attempt,
    wait_exponential,
)

# A number; None for a gap; "failed" if every attempt raised or timed out; "unusable" if it returned something else.
Result = float | None | Literal["failed", "unusable"]
_Controller = TypeVar("_Controller", bound=BaseRetrying)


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
        first = self._attempt(candidate, example)
        if not (_has_failed(first) and self.retries):
            return first
        time.sleep(self.retry_wait)
        retrying = self._retrying(Retrying)
        last = retrying(self._attempt, candidate, example)
        return _with_attempts(last, retrying)

    async def call_async(self, candidate: Any, example: Any) -> Outcome:
        first = await self._attempt_async(candidate, example)
        if not (_has_failed(first) and self.retries):
            return first
        await asyncio.sleep(self.retry_wait)
        retrying = self._retrying(AsyncRetrying)
        last: Outcome = await retrying(self._attempt_async, candidate, example)
        return _with_attempts(last, retrying)

    def _retrying(self, kind: type[_Controller]) -> _Controller:
        """What makes the attempts after the first.

        The first stays outside, since tenacity would make a race of quick calls several times slower. Each call needs
        a controller of its own, since the tasks of one thread would share its state.
        """
        return kind(
            retry=retry_if_result(_has_failed),
            stop=stop_after_attempt(self.retries),
            wait=wait_exponential(multiplier=2 * self.retry_wait),
            retry_error_callback=_last_outcome,
        )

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


def _has_failed(outcome: Outcome) -> bool:
    return outcome.result == "failed"


def _last_outcome(state: RetryCallState) -> Outcome:
    """When the retries run out, the failure is a result for the race to judge, and not an error of tenacity's."""
    assert state.outcome is not None
    return state.outcome.result()


def _with_attempts(outcome: Outcome, retrying: BaseRetrying) -> Outcome:
    retries = retrying.statistics["attempt_number"]
    return replace(outcome, attempts=1 + retries)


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
