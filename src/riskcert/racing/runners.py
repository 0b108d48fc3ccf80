"""Making many calls: in turn, through joblib, or on an event loop."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any

from joblib import Parallel, effective_n_jobs
from joblib.parallel import get_active_backend

from riskcert.errors import InputError
from riskcert.racing.calls import Caller, Outcome, error_text
from riskcert.racing.event_loop import Workers, shared_loop
from riskcert.racing.surroundings import refuse_lost_context, refuse_lost_thread_locals

_ASYNC_JOBS = 8
# A call's key, its candidate and its example.
Task = tuple[Any, Any, Any]
MakeCalls = Callable[[Iterable[Task]], None]
# Takes a call's key and its outcome, and raises to stop the calls. It may be called from any thread.
Finished = Callable[[Any, Outcome], None]


@dataclass(eq=False)
class _Outcomes:
    """Takes outcomes from any thread, so that Ctrl-C loses no finished call. In another process it arrives as None.

    Attributes
    ----------
    context : that of the race's caller, which may choose the model that `evaluate` uses.
    errors : what stopped the calls. Once there is one, no more begin.
    under_way : the keys of the calls that threads are making.
    """

    finished: Finished
    context: Context = field(default_factory=copy_context)
    errors: list[BaseException] = field(default_factory=list)
    under_way: set[Any] = field(default_factory=set)

    def report(self, key: Any, outcome: Outcome) -> None:
        try:
            self.finished(key, outcome)
        except Exception as error:
            self.errors.append(error)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


@dataclass(frozen=True)
class Runner:
    """Where a race's calls run. `workers` are on the loop of whoever awaits the race, if anyone does."""

    caller: Caller
    n_jobs: int | None
    workers: Workers | None

    @property
    def _uses_joblib(self) -> bool:
        return not self.caller.is_async and (self.n_jobs not in (None, 1) or effective_n_jobs(self.n_jobs) > 1)

    @property
    def _uses_processes(self) -> bool:
        backend, _ = get_active_backend(prefer="threads")
        # Only the backends that use threads have this attribute.
        return self._uses_joblib and not getattr(backend, "uses_threads", False)

    def refuse_lost_settings(self, candidates: list[Any]) -> None:
        """Refuse to call `evaluate` where it would not see what its caller has set."""
        caller = self.caller
        if self._uses_processes:
            refuse_lost_context(caller.evaluate, candidates)
        if self._uses_joblib or caller.is_async or caller.timeout is not None:
            refuse_lost_thread_locals(caller.evaluate, candidates)

    @contextmanager
    def started(self, finished: Finished, *, wait: bool) -> Iterator[MakeCalls]:
        """A function that makes calls. If `finished` raises, no more begin, and those under way still finish.

        With `wait`, so do those that threads are making at Ctrl-C, unless it is pressed again.
        """
        outcomes = _Outcomes(finished)

        def make_calls(tasks: Iterable[Task]) -> None:
            try:
                run(takewhile(lambda _: not outcomes.errors, tasks))
            except BaseException as error:
                outcomes.errors.insert(0, error)
                while wait and outcomes.under_way:
                    time.sleep(0.01)
            if outcomes.errors:
                raise outcomes.errors[0]

        with self._way(outcomes) as run:
            yield make_calls

    def _way(self, outcomes: _Outcomes) -> AbstractContextManager[MakeCalls]:
        if self.caller.is_async:
            limit = self.n_jobs if self.n_jobs and self.n_jobs > 0 else _ASYNC_JOBS
            return _on_event_loop(self.caller, self.workers or Workers(shared_loop()), limit, outcomes)
        if self._uses_joblib:
            return _through_joblib(self.caller, self.n_jobs, outcomes)
        return nullcontext(partial(_in_turn, self.caller, outcomes))


def _in_turn(caller: Caller, outcomes: _Outcomes, tasks: Iterable[Task]) -> None:
    for key, candidate, example in tasks:
        outcomes.report(key, caller.call(candidate, example))


def _job(caller: Caller, task: Task, outcomes: _Outcomes | None) -> tuple[Any, Outcome] | None:
    key, candidate, example = task
    if outcomes is None:
        # Many exceptions cannot be unpickled.
        return key, replace(caller.call(candidate, example), error=None)
    outcomes.under_way.add(key)
    try:
        if not outcomes.errors:
            outcomes.report(key, outcomes.context.copy().run(caller.call, candidate, example))
    finally:
        outcomes.under_way.remove(key)
    return None


@contextmanager
def _through_joblib(caller: Caller, n_jobs: int | None, outcomes: _Outcomes) -> Iterator[MakeCalls]:
    try:
        # Threads, unless joblib.parallel_config says otherwise: calls mostly wait, and clients seldom pickle.
        parallel = Parallel(n_jobs, prefer="threads", batch_size=1, return_as="generator_unordered")
    except ValueError as error:
        raise InputError(
            f"joblib cannot run this race: {error}. A race needs each result as it arrives, which the backend "
            "'multiprocessing' cannot give. Use 'loky' for processes, or 'threading' or 'dask'."
        ) from None

    def run(tasks: Iterable[Task]) -> None:
        try:
            for found in filter(None, parallel((_job, (caller, task, outcomes), {}) for task in tasks)):
                outcomes.report(*found)
        except Exception as error:  # Those of evaluate are outcomes, so this is the backend's own.
            raise InputError(
                f"joblib's workers failed: {error_text(error)}\nOther processes need an evaluate, candidates and "
                "examples that can be pickled, and must stay alive. To use threads, leave out joblib.parallel_config."
            ) from error

    with parallel:
        yield run


@contextmanager
def _on_event_loop(caller: Caller, workers: Workers, limit: int, outcomes: _Outcomes) -> Iterator[MakeCalls]:
    async def work(tasks: Iterator[Task]) -> None:
        try:
            for key, candidate, example in tasks:
                outcomes.report(key, await caller.call_async(candidate, example))
        except (KeyboardInterrupt, SystemExit) as error:  # These would end the loop, and leave its caller waiting.
            outcomes.errors.append(error)

    try:
        yield lambda tasks: workers.run(partial(work, iter(tasks)), limit, outcomes.context)
    finally:
        workers.close()
