"""The file of a race's finished calls: a line of JSON that says which race it is, and then a line for each call."""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from filelock import lock_descriptor, unlock_descriptor
from joblib.hashing import NumpyHasher

from riskcert.errors import InputError
from riskcert.racing.calls import Result
from riskcert.store.atomic import PathLike, write_text

_FORMAT = "riskcert-race-journal"
_VERSION = 2
_OPENING = json.dumps({"format": _FORMAT}).removesuffix("}").encode()
# The attempts of a call from version 1, which did not count them.
UNCOUNTED = 0


class Entry(NamedTuple):
    """A call's latest result, and its attempts in all runs together."""

    result: Result
    attempts: int


@dataclass
class Contents:
    """The header, as later lines have amended it; and the calls, by the positions of candidate and example."""

    header: dict[str, Any] = field(default_factory=dict)
    entries: dict[tuple[int, int], Entry] = field(default_factory=dict)


def read_journal(path: PathLike) -> Contents:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the journal {path}: {error.strerror}. Check its name.") from None
    return _parsed(_whole_lines(data), path)


def _whole_lines(data: bytes) -> bytes:
    """A kill or a full disk may have cut the last line short."""
    return data[: data.rfind(b"\n") + 1]


def _parsed(data: bytes, path: PathLike) -> Contents:
    first, *lines = data.splitlines() or [b""]
    try:
        header = json.loads(first)
        is_journal = header["format"] == _FORMAT and header["version"] in (1, _VERSION)
    except (ValueError, TypeError, KeyError, RecursionError):
        is_journal = False
    if not is_journal:
        raise InputError(f"{path} is not a journal that this riskcert's race wrote. Name another file.")
    contents = Contents(header)
    for number, line in enumerate(lines, start=2):
        try:
            if line.strip():
                _take(json.loads(line), contents)
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise InputError(f"Line {number} of {path} is damaged. Delete it, and that call is made again.") from None
    return contents


def _take(line: Any, contents: Contents) -> None:
    if isinstance(line, dict):
        contents.header |= line
        return
    # This is the whole upgrade from version 1. Its null may have been an answer, so it stays a gap.
    candidate, example, result, attempts = [*line, UNCOUNTED] if len(line) == 3 else line
    if result not in (None, "failed", "unusable"):
        result = float(result)
    contents.entries[int(candidate), int(example)] = Entry(result, int(attempts))


@contextmanager
def open_journal(path: PathLike) -> Iterator["Journal"]:
    """The journal, which no other race can open meanwhile. The system frees the lock if the process is killed."""
    with ExitStack() as stack:
        with _writing(path):
            file = open(path, "a+b")  # noqa: SIM115
            stack.callback(_close, file, path)
            is_free = lock_descriptor(file.fileno(), blocking=False)
        if not is_free:
            raise InputError(
                f"Another race is using the journal {path}. Wait for it to end, or stop it, and then this one resumes "
                "from its calls; or name another journal."
            )
        # Closing alone would leave the lock with any process that was forked in the meantime.
        stack.callback(unlock_descriptor, file.fileno())
        yield Journal(path, file)


def _close(file: BinaryIO, path: PathLike) -> None:
    with _writing(path):
        file.close()


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write the journal {path}: {error.strerror or error}. Make room for it, or name a file in a folder "
            "that you can write to. The calls that it holds are kept, and the same race resumes from them."
        ) from None


class Journal:
    """An open journal. It is left as it was until something is added.

    Attributes
    ----------
    header : empty if the journal is new.
    entries : the calls that it held when it was opened.
    """

    def __init__(self, path: PathLike, file: BinaryIO) -> None:
        self.path, self._file = path, file
        with _writing(path):
            file.seek(0)
            data = file.read(os.fstat(file.fileno()).st_size)
        self._lines = _whole_lines(data)
        is_new = not self._lines and _OPENING.startswith(data[: len(_OPENING)])
        contents = Contents() if is_new else _parsed(self._lines, path)
        self.header, self.entries = contents.header, contents.entries
        if len(self._lines) < len(data):
            self._truncate(len(self._lines))

    def start(self, header: Mapping[str, Any]) -> None:
        """Begin the file anew."""
        if self._lines:
            self._truncate(0)
        self.header, self.entries = {"format": _FORMAT, "version": _VERSION, **header}, {}
        self._write(self.header)

    def amend(self, changes: Mapping[str, Any]) -> None:
        amendment = {"version": _VERSION, **changes}
        self.header |= amendment
        self._write(amendment)

    def add(self, candidate: int, example: int, entry: Entry) -> None:
        self._write([candidate, example, *entry])

    def copy_to(self, path: PathLike) -> None:
        """Write what the journal held when it was opened to another file."""
        write_text(path, self._lines.decode())

    def _write(self, line: Any) -> None:
        with _writing(self.path):
            self._file.write(json.dumps(line).encode() + b"\n")
            self._file.flush()

    def _truncate(self, length: int) -> None:
        with _writing(self.path):
            self._file.truncate(length)
            self._file.seek(length)


def fingerprint(items: Iterable[Any]) -> str:
    """A hash of any objects that is the same in another process."""
    digest, encoder = hashlib.sha256(), json.JSONEncoder(default=_described, sort_keys=True)
    for item in items:
        try:
            digest.update(encoder.encode(item).encode() + b"\n")
        except (TypeError, ValueError):  # keys that JSON cannot sort, or a cycle
            digest.update(encoder.encode(_described(item)).encode() + b"\n")
    return digest.hexdigest()


def _described(item: Any) -> Any:
    if isinstance(item, np.number | np.bool_):
        return str(item)
    # A function's pickle is only its name. What holds a client or a lock has none, and is known by its other parts.
    whole = None if inspect.isfunction(item) else _hashed(item)
    return whole or [type(item).__qualname__, *map(_hashed, _parts(item))]


def _hashed(item: Any) -> str | None:
    try:
        return _Hasher().hash(item)
    except Exception:  # pickling can fail in any way
        return None


def _parts(item: Any) -> list[Any]:
    if inspect.isfunction(item):
        closure = inspect.getclosurevars(item).nonlocals.values()
        return [item.__qualname__, item.__code__, item.__kwdefaults__, *(item.__defaults__ or ()), *closure]
    if inspect.ismethod(item):
        return [item.__func__, *_parts(item.__self__)]
    if isinstance(item, partial):
        return [*_parts(item.func), *item.args, *item.keywords.items()]
    if isinstance(item, Mapping):
        return list(item.items())
    slots = ((name, getattr(item, name, None)) for name in getattr(item, "__slots__", ()))
    return [*getattr(item, "__dict__", {}).items(), *slots]


class _Hasher(NumpyHasher):
    """joblib's hash of a pickle, with stand-ins for what does not pickle, or does so differently in each process."""

    def reducer_override(self, item: Any) -> Any:
        if inspect.isfunction(item) and "<" in item.__qualname__:  # a lambda, or one defined inside another
            return tuple, (_parts(item),)
        if inspect.iscode(item):
            return tuple, ((item.co_code, item.co_consts, item.co_names),)
        if isinstance(item, frozenset):
            return tuple, (sorted(fingerprint([each]) for each in item),)
        if "torch" in sys.modules and isinstance(item, sys.modules["torch"].Tensor):
            return tuple, ([item.detach().cpu().double().numpy()],)
        return NotImplemented
