"""Running the parts of a table on Dask. Results are merged in the parts' order, whichever worker finishes first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.wide import Spread

PATIENCE = 30  # seconds to wait for a scheduler, and for its first worker


def _all_of(work: Callable[[Any], Iterable[Any]], part: Any) -> list[Any] | InputError:
    """A refusal is a result: raised, it would fill the workers' logs, and the first to arrive would win."""
    try:
        return list(work(part))
    except InputError as error:
        return error


def _in_order(outcomes: Iterable[list[Any] | InputError]) -> Iterator[Any]:
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
        yield from outcome


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}). Check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address!r} has no workers. Start some.") from None
        yield client


def on_cluster(address: str) -> Spread:
    """Only a few parts for each thread are under way at once, so that their results cannot fill the memory."""

    def outcomes(work: Callable[[Any], Iterable[Any]], parts: Sequence[Any]) -> Iterator[Any]:
        with _connected(address) as client:
            futures: deque[Any] = deque()
            threads = sum(client.nthreads().values())
            for part in parts:
                futures.append(client.submit(_all_of, work, part, pure=False))
                if len(futures) > 4 * threads:
                    yield futures.popleft().result()
            yield from (future.result() for future in futures)

    return lambda work, parts: _in_order(outcomes(work, parts))


def on_dask(work: Callable[[Any], Iterable[Any]], parts: Sequence[Any], at_once: int | None = None) -> Iterator[Any]:
    """For parts that are delayed objects, on whatever scheduler the user has set up; by default all at once."""
    from dask.base import compute
    from dask.delayed import delayed

    step = at_once or len(parts)
    for start in range(0, len(parts), step):
        yield from _in_order(compute(*(delayed(_all_of)(work, part) for part in parts[start : start + step])))
