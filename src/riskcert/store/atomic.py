"""Output files are written whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from riskcert.errors import InputError
from riskcert.store.drafts import new_draft, remove_abandoned_drafts

PathLike = str | os.PathLike[str]


@contextmanager
def on_stop_signals(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Within the block, `handler` gets the signals that ask a process to stop, if this is the main thread."""
    stops = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    heeded = [number for number in stops if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in heeded if in_main}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal to stop takes effect only after the block."""
    received: list[int] = []
    try:
        with on_stop_signals(lambda number, _: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def locked(folder: Path, *, writing: bool) -> Iterator[None]:
    """Readers and writers of a folder take turns, where the system can lock one; Windows cannot."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
        yield


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to. It takes the place of `path` only if the block succeeds."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Cannot write to {path!r}. Give the name of a file.")
    try:
        if Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
            yield Path(path)  # a pipe or a device, such as /dev/stdout, must not be replaced
            return
        target = Path(os.path.realpath(path))
        remove_abandoned_drafts(target.parent)
        with new_draft(target) as draft:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. Name a file in a folder that you can write to."
        ) from None


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
