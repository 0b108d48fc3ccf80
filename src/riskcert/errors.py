"""The one error that bad input raises, and how its messages show an option or a user's text."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_COMMAND: ContextVar[Sequence[str] | None] = ContextVar("command", default=None)
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")


def printable(text: object) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal or forge a line."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE else c for c in str(text))


@contextmanager
def as_command(words: Sequence[str]) -> Iterator[None]:
    """Within the block, messages are for someone who typed these words after "riskcert"."""
    token = _COMMAND.set(words)
    try:
        yield
    finally:
        _COMMAND.reset(token)


def command_typed() -> Sequence[str] | None:
    """The words of the running command; None if the call comes from Python."""
    return _COMMAND.get()


def in_python(remedy: str) -> str:
    """Advice that a command cannot follow, and so is not given there."""
    return remedy if command_typed() is None else ""


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def spelled(name: str, value: object = None) -> str:
    """An option as the user would write it: `min_precision=0.8` in Python, and `--min-precision 0.8` in a command."""
    if command_typed() is None:
        return name if value is None else f"{name}={value!r}"
    flag = flag_of(name)
    return flag if value is None or value is True else f"{flag} {value}"


class InputError(ValueError):
    """Input that riskcert cannot use. The message names the place, the rule and the remedy."""

    def __str__(self) -> str:
        return "\n".join(map(printable, self._message().split("\n")))

    def _message(self) -> str:
        """Subclasses override this, and not `__str__`, so that their control characters are spelled out too."""
        return super().__str__()


class GapError(InputError):
    """A result is missing. The place is kept apart, since the advice depends on how many others are."""

    def __init__(self, place: str, is_failure: bool = False) -> None:
        """`is_failure` says that the cell itself tells of a run that failed."""
        super().__init__(place, is_failure)
        self.place, self.is_failure = place, is_failure

    def _message(self) -> str:
        return (
            f"{self.place} Leaving it out would flatter the candidate: fill it in, or count gaps as the worst value "
            "with --missing worst (missing='worst')."
        )


class MisreadError(InputError):
    """Files cannot be read as a certificate records, since the release that made it read them wrongly."""


class OtherFilesError(InputError):
    """Files are not those that a certificate records, and cannot even be read with its options."""
