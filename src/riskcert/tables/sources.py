"""Files, folders and standard input, as things that can be read more than once and hashed."""

import glob
import hashlib
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from riskcert.errors import InputError
from riskcert.tables import limits
from riskcert.tables.table import on_progress

_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm", ".npy", ".eval"}
_SUFFIXES |= {".xls", ".ods"}  # to be refused, since passing over them could lose a candidate


class Source:
    """One input. `name` is for messages; `recorded` is for certificates, and leaves out where the user keeps it."""

    def __init__(self, path: Path, name: str, recorded: str, in_folder: bool = False) -> None:
        self.path, self.name, self.recorded, self.in_folder = path.absolute(), name, recorded, in_folder
        with self._explained():
            self.stamp = self._stamp()
            with open(path, "rb") as file:
                self.gzipped = file.read(2) == b"\x1f\x8b"
        self.size, self._sha256 = self.stamp[0], ""
        inner = Path(recorded[:-3] if recorded.lower().endswith(".gz") else recorded)
        self.suffix, self.stem = inner.suffix.lower(), inner.stem

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"Cannot read {self.name}: {reason}.") from None

    def blocks(self, first: int, later: int) -> Iterator[bytes]:
        """The content, unzipped, in blocks of those sizes."""
        with self._explained(), open(self.path, "rb") as packed:
            file: Any = packed
            if self.gzipped:
                import gzip

                file = gzip.GzipFile(fileobj=packed)
            total = done = 0
            while block := file.read(later if total else first):
                total += len(block)
                if total > max(limits.DOCUMENT_BYTES, limits.EXPANSION * packed.tell()):
                    raise InputError(
                        f"{self.name} unpacks to more than {limits.EXPANSION} times its size, which is the limit. If "
                        "it is sound, unpack it first."
                    )
                advance = on_progress.get()
                if advance:
                    advance(packed.tell() - done)
                    done = packed.tell()
                yield block

    def start(self, size: int) -> bytes:
        return next(self.blocks(size, size), b"")

    def seekable(self) -> "Source":
        """The content as a plain file, for formats that are not read from front to back."""
        return _spooled(self.blocks(2**22, 2**22), self.name, self.recorded) if self.gzipped else self

    def sha256(self) -> str:
        """Taken once: `check_unchanged` tells whether it still holds."""
        if not self._sha256:
            with self._explained(), open(self.path, "rb", buffering=0) as file:
                # A thread must win the interpreter's lock back after each block, so these are larger than those of
                # `hashlib.file_digest`, which takes no size.
                digest, block = hashlib.sha256(), memoryview(bytearray(min(self.size + 1, 2**23)))
                while size := file.readinto(block):
                    digest.update(block[:size])
            self._sha256 = digest.hexdigest()
        return self._sha256

    def check_unchanged(self) -> None:
        with self._explained():
            if self._stamp() != self.stamp:
                raise InputError(f"{self.name} changed while it was in use. Wait until it is finished, and read again.")


def _spooled(blocks: Iterable[bytes], name: str, recorded: str) -> Source:
    handle, path = tempfile.mkstemp(prefix="riskcert-")
    try:
        with open(handle, "wb") as file:
            file.writelines(blocks)
        source = Source(Path(path), name, recorded)
    except BaseException:
        os.unlink(path)
        raise
    weakref.finalize(source, Path(path).unlink, missing_ok=True)
    return source


def _drained(stream: IO[bytes], name: str, recorded: str) -> Source:
    return _spooled(iter(lambda: stream.read(2**22), b""), name, recorded)


def _in_folder(folder: Path) -> list[Source]:
    def with_suffix(suffixes: Collection[str]) -> list[Path]:
        return [path for path in files if Path(path.name.lower().removesuffix(".gz")).suffix in suffixes]

    def is_hidden(path: Path) -> bool:
        return any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)

    files = sorted(path for path in folder.rglob("*") if not is_hidden(path) and not path.is_dir())
    # Beside other results, a text file is more likely a log or a note.
    paths = with_suffix(_SUFFIXES) or with_suffix({".txt"})
    if not paths:
        raise InputError(f"The folder {folder} holds no results: no file ends in {', '.join(sorted(_SUFFIXES))}, .txt.")
    return [Source(path, str(path), path.relative_to(folder).as_posix(), in_folder=True) for path in paths]


def _expanded(given: str) -> list[str]:
    """The matches of a pattern that the shell left as it was, as on Windows. A path that exists is no pattern."""
    if given == "-" or "\0" in given or os.path.lexists(given):
        return [given]
    return sorted(glob.glob(given, recursive=True)) or [given]


def find_sources(paths: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """The files that the paths name, match or hold, each once. "-" is standard input."""
    sources: list[Source] = []
    for given in dict.fromkeys(match for path in paths for match in _expanded(os.fspath(path))):
        path = Path(given)
        try:
            if given == "-":
                if sys.stdin is None or sys.stdin.isatty():
                    raise InputError("'-' stands for standard input, but nothing is piped in. Name a file instead.")
                sources.append(_drained(sys.stdin.buffer, "standard input", "standard input"))
            elif given and path.is_dir():
                sources += _in_folder(path)
            elif path.is_file():
                sources.append(Source(path, given, path.name))
            else:
                with open(given, "rb") as pipe:
                    sources.append(_drained(pipe, given, path.name))
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {given!r}: {getattr(error, 'strerror', error)}. Check the path.") from None
    if not sources:
        raise InputError("No results were given. Name a file or a folder, or '-' for standard input.")
    return list({source.path.resolve(): source for source in sources}.values())
