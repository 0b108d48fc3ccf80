"""A question to the user: what was seen, and a whole command for each way to answer it."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from riskcert.errors import InputError, command_typed, flag_of

_VALUES_TAKEN = {"value_range": 2, "pool_tasks": 0, "binary": 0, "match_by_order": 0}


@dataclass(frozen=True)
class Answer:
    """One reading of an input.

    Attributes
    ----------
    meaning : when this reading is the right one, as in "If the rows are repeats".
    options : what to add to the call, under the names of `riskcert.read`. A list adds to the names already given, any
        other value replaces the one given, and None or False takes the option away. Only "human" is for the call
        that gets the results.
    is_guess : whether it is mentioned only if it was tried, and worked.
    """

    meaning: str
    options: Mapping[str, Any]
    is_guess: bool = False


class Question(InputError):
    """Input that can be read in several ways, or only with an option."""

    def __init__(self, seen: str, answers: Sequence[Answer] = ()) -> None:
        super().__init__(seen, answers)
        self.seen, self.answers = seen, tuple(answers)

    def _message(self) -> str:
        return self.seen + "".join(f"\n{answer.meaning}:\n  {_call(answer.options)}" for answer in self.answers)


def without_answers(error: InputError) -> str:
    """The error's message, less the commands that a question offers."""
    return error.seen if isinstance(error, Question) else str(error)


def _call(options: Mapping[str, Any]) -> str:
    """The user's own command with the options added; or, in Python, the arguments to add."""
    typed = command_typed()
    if typed is None:
        return f"{_python_call(options)}  # {as_flags(options)}"
    # What follows "--" is taken for files, so the options must go before it.
    end = typed.index("--") if "--" in typed else len(typed)
    kept = list(typed[:end])
    for name, value in options.items():
        if not isinstance(value, list):
            kept = _without(kept, name)
    return command_line([*kept, *_words(options), *typed[end:]])


def _python_call(options: Mapping[str, Any]) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in options.items() if name != "human")
    reading = f"riskcert.read(..., {arguments})"
    return f"riskcert.select({reading}, human={options['human']!r})" if "human" in options else reading


def command_line(arguments: Sequence[str]) -> str:
    """The command with these arguments, quoted for the user's shell."""
    words = ["riskcert", *arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def as_flags(options: Mapping[str, Any]) -> str:
    return shlex.join(_words(options))


def _words(options: Mapping[str, Any]) -> list[str]:
    words: list[str] = []
    for name, value in options.items():
        if value is True:
            words.append(flag_of(name))
        elif isinstance(value, tuple):
            words += [flag_of(name), *(f"{number:g}" for number in value)]
        elif value is not None and value is not False:
            for each in value if isinstance(value, list) else [value]:
                text = str(each)
                words += [f"{flag_of(name)}={text}"] if text.startswith("-") else [flag_of(name), text]
    return words


def _without(words: Sequence[str], name: str) -> list[str]:
    """The command without an option and its value."""
    flag = flag_of(name)
    kept, skipped_until = [], 0
    for position, word in enumerate(words):
        if word == flag:
            skipped_until = position + 1 + _VALUES_TAKEN.get(name, 1)
        elif position >= skipped_until and not word.startswith(f"{flag}="):
            kept.append(word)
    return kept
