"""The temporary files that a save writes first, and the removal of those that a killed process left behind.

A writer holds a lock on its draft, and the system drops that lock however the writer ends. So a draft that can be
locked has been abandoned. Where files cannot be locked, as on Windows, none is taken for abandoned.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX, _DIGITS = ".riskcert-", 12


@contextmanager
def new_draft(target: Path) -> Iterator[Path]:
    """An empty file beside `target`. It is removed after the block, unless it has been moved."""
    with ExitStack() as stack:
        while True:
            draft = target.parent / f"{_PREFIX}{secrets.token_hex(_DIGITS // 2)}{target.suffix}"
            stack.callback(_remove, draft)
            draft.touch(exist_ok=False)
            with suppress(ImportError, OSError):
                _lock(draft, stack, wait=True)
            # Another save may have taken it for abandoned in the moment before it was locked.
            if draft.exists():
                break
        yield draft


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{_PREFIX}{'[0-9a-f]' * _DIGITS}*"):
        with ExitStack() as stack, suppress(ImportError, OSError):
            _lock(draft, stack, wait=False)
            draft.unlink()


def _lock(draft: Path, stack: ExitStack, *, wait: bool) -> None:
    """Hold the lock until `stack` closes. Without `wait`, a lock that another holds raises OSError."""
    import fcntl

    handle = os.open(draft, os.O_RDWR | os.O_NOFOLLOW)
    stack.callback(os.close, handle)
    fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
