"""Making calls that are slow and sometimes fail: several at once, with retries and a time limit."""

import asyncio
import inspect
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count, takewhile
from typing import Any, cast

import numpy as np
from joblib import Parallel, effective_n_jobs

_ASYNC_JOBS = 8
# A call's key, its candidate and its example.
Task = tuple[Any, Any, Any]
# Takes a call's key and its outcome, and raises to stop the calls. It may be called from any thread.
Finished = Callable[[Any, "float | Failure"], None]


@dataclass(frozen=True)
class Failure:
    """A call without a result. One that is `misuse` returned something that no retry would mend."""

    reason: str
    error: BaseException | None = None
    misuse: bool = False


@dataclass(frozen=True)
class Caller:
    """`riskcert.race` describes the options."""

    evaluate: Callable[[Any, Any], Any]
    retries: int
    retry_wait: float
    timeout: float | None

    @cached_property
    def is_async(self) -> bool:
        function = self.evaluate.func if isinstance(self.evaluate, partial) else self.evaluate
        return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)

    def __call__(self, candidate: Any, example: Any) -> float | Failure:
        """For a plain function `outcome` awaits nothing, so its first step is its last, and needs no event loop."""
        try:
            self.outcome(candidate, example).send(None)
        except StopIteration as end:
            return cast("float | Failure", end.value)
        raise AssertionError("An async function needs an event loop.")

    async def outcome(self, candidate: Any, example: Any) -> float | Failure:
        for attempt in count():
            try:
                if self.is_async:
                    async with asyncio.timeout(self.timeout):
                        outcome = _checked(await self.evaluate(candidate, example))
                else:
                    outcome = _checked(self._in_time(candidate, example))
            except Exception as error:
                outcome = Failure(f"{type(error).__name__}: {error}".removesuffix(": "), error)
            if not isinstance(outcome, Failure) or outcome.misuse or attempt == self.retries:
                break
            if self.is_async:
                await asyncio.sleep(self.retry_wait * 2**attempt)
            else:
                time.sleep(self.retry_wait * 2**attempt)
        return outcome

    def _in_time(self, candidate: Any, example: Any) -> Any:
        if self.timeout is None:
            return self.evaluate(candidate, example)
        result: Future[Any] = Future()

        def work() -> None:
            try:
                result.set_result(self.evaluate(candidate, example))
            except BaseException as error:
                result.set_exception(error)

        # A thread cannot be stopped, only left behind. As a daemon it does not keep the program from ending.
        threading.Thread(target=work, daemon=True).start()
        return result.result(self.timeout)


def _checked(result: Any) -> float | Failure:
    if inspect.iscoroutine(result):
        result.close()
        return Failure("it returned a coroutine. Define evaluate with async def, and await that in it", misuse=True)
    try:
        if isinstance(result, str | bytes) or getattr(result, "ndim", None) or isinstance(result, np.complexfloating):
            raise TypeError
        value = math.nan if result is None else float(result)
    except (TypeError, ValueError, OverflowError):
        value = math.inf
    if math.isinf(value):
        return Failure(f"it returned {result!r:.80}. Make it return one finite number, or True or False", misuse=True)
    return Failure(f"it returned {result}") if math.isnan(value) else value


@dataclass(eq=False)
class _Outcomes:
    """Takes outcomes from any thread, so that Ctrl-C loses no finished call. In another process it arrives as None.

    Attributes
    ----------
    errors : what stopped the calls. Once there is one, no more begin.
    under_way : the keys of the calls that threads are making.
    """

    finished: Finished
    errors: list[BaseException] = field(default_factory=list)
    under_way: set[Any] = field(default_factory=set)

    def report(self, key: Any, outcome: float | Failure) -> None:
        try:
            self.finished(key, outcome)
        except Exception as error:
            self.errors.append(error)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@contextmanager
def runner(
    caller: Caller, n_jobs: int | None, finished: Finished, *, wait: bool
) -> Iterator[Callable[[Iterable[Task]], None]]:
    """A function that makes calls. If `finished` raises, no more begin, and those under way still finish.

    With `wait`, so do those that threads are making at Ctrl-C, unless it is pressed again.
    """
    outcomes = _Outcomes(finished)

    def in_turn(tasks: Iterable[Task]) -> None:
        for key, candidate, example in tasks:
            outcomes.report(key, caller(candidate, example))

    def make_calls(tasks: Iterable[Task]) -> None:
        try:
            run(takewhile(lambda _: not outcomes.errors, tasks))
        except BaseException as error:
            outcomes.errors.insert(0, error)
            while wait and outcomes.under_way:
                time.sleep(0.01)
        if outcomes.errors:
            raise outcomes.errors[0]

    with ExitStack() as stack:
        run: Callable[[Iterable[Task]], None] = in_turn
        if caller.is_async:
            run = stack.enter_context(_on_event_loop(caller, max(n_jobs or 0, 0) or _ASYNC_JOBS, outcomes))
        elif n_jobs not in (None, 1) or effective_n_jobs(n_jobs) > 1:
            run = stack.enter_context(_through_joblib(caller, n_jobs, outcomes))
        yield make_calls


def _job(caller: Caller, task: Task, outcomes: _Outcomes | None) -> tuple[Any, float | Failure] | None:
    key, candidate, example = task
    if outcomes is None:
        outcome = caller(candidate, example)
        # Many exceptions cannot be unpickled.
        return key, Failure(outcome.reason, misuse=outcome.misuse) if isinstance(outcome, Failure) else outcome
    outcomes.under_way.add(key)
    try:
        if not outcomes.errors:
            outcomes.report(key, caller(candidate, example))
    finally:
        outcomes.under_way.remove(key)
    return None


@contextmanager
def _through_joblib(
    caller: Caller, n_jobs: int | None, outcomes: _Outcomes
) -> Iterator[Callable[[Iterable[Task]], None]]:
    # Threads, unless joblib.parallel_config says otherwise: calls mostly wait, and clients seldom pickle.
    with Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator_unordered") as parallel:

        def run(tasks: Iterable[Task]) -> None:
            for found in filter(None, parallel((_job, (caller, task, outcomes), {}) for task in tasks)):
                outcomes.report(*found)

        yield run


@contextmanager
def _on_event_loop(caller: Caller, limit: int, outcomes: _Outcomes) -> Iterator[Callable[[Iterable[Task]], None]]:
    """One loop serves the whole race, as clients are bound to theirs. Its own thread lets it work in a notebook."""

    async def work(tasks: Iterator[Task]) -> None:
        try:
            for key, candidate, example in tasks:
                outcomes.report(key, await caller.outcome(candidate, example))
        except (KeyboardInterrupt, SystemExit) as error:  # these would end the loop, and leave its caller waiting
            outcomes.errors.append(error)

    async def together(tasks: Iterator[Task]) -> None:
        await asyncio.gather(*(work(tasks) for _ in range(limit)))

    async def cancel_the_rest() -> None:
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield lambda tasks: asyncio.run_coroutine_threadsafe(together(iter(tasks)), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(cancel_the_rest(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
