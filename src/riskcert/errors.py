"""The one error that bad input raises, and how its messages name an option."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IN_COMMAND = ContextVar("in_command", default=False)


@contextmanager
def as_command() -> Iterator[None]:
    """Within the block, messages are for someone at the command line."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def in_python(remedy: str) -> str:
    """Advice that a command cannot follow, and so is not given there."""
    return "" if _IN_COMMAND.get() else remedy


def spelled(name: str, value: object = None) -> str:
    """An option as the user would write it: `min_precision=0.8` in Python, and `--min-precision 0.8` in a command."""
    if not _IN_COMMAND.get():
        return name if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value}"


class InputError(ValueError):
    """Input that riskcert cannot use. The message names the place, the rule and the remedy."""


class MisreadError(InputError):
    """Files cannot be read as a certificate records, since the release that made it read them wrongly."""


class OtherFilesError(InputError):
    """Files are not those that a certificate records, and cannot even be read with its options."""
