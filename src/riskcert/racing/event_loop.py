"""The event loop on which a race's async calls run, while another thread follows the schedule."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextvars import Context
from functools import cache
from typing import Any

from riskcert.errors import InputError

_THREAD_NAME = "riskcert event loop"


class Workers:
    """One race's tasks on a loop that may have others too."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._tasks: list[asyncio.Task[None]] = []
        self._stopped = False

    def run(self, work: Callable[[], Coroutine[Any, Any, None]], count: int, context: Context) -> None:
        """From another thread than the loop's: run `work` that many times at once, and wait for the end."""
        try:
            asyncio.run_coroutine_threadsafe(self._together(work, count, context), self._loop).result()
        except CancelledError:
            raise InputError(
                "The race's tasks were cancelled (CancelledError) by other code on their event loop. Let that code "
                "cancel only its own tasks, and run the race again."
            ) from None

    async def _together(self, work: Callable[[], Coroutine[Any, Any, None]], count: int, context: Context) -> None:
        if self._stopped:
            raise asyncio.CancelledError
        self._tasks = [asyncio.create_task(work(), context=context.copy()) for _ in range(count)]
        await asyncio.gather(*self._tasks)

    async def stop(self) -> None:
        """Cancel the calls that are under way, and begin no more."""
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def close(self) -> None:
        """`stop`, from another thread than the loop's."""
        asyncio.run_coroutine_threadsafe(self.stop(), self._loop).result()


def shared_loop() -> asyncio.AbstractEventLoop:
    """The loop of all races in this process, since a client or a semaphore stays bound to the first that it meets."""
    if threading.current_thread().name == _THREAD_NAME:
        raise InputError("A race within an async evaluate would wait for itself. Use await riskcert.race_async(...).")
    with _STARTING:
        return _loop_of(os.getpid())


_STARTING = threading.Lock()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A forked process has none of its parent's threads, so it needs a loop of its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop
