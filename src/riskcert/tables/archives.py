"""Zip archives, which is what workbooks and Inspect logs are, read within limits."""

import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

from riskcert.errors import InputError
from riskcert.tables import limits
from riskcert.tables.sources import Source

_ZSTANDARD = 93  # a method that zipfile knows only from Python 3.14


class Archive:
    def __init__(self, source: Source) -> None:
        self.source = source.seekable()
        with self._explained(), zipfile.ZipFile(self.source.path) as archive:
            # A name written twice means its later entry.
            self.members = {member.filename: member for member in archive.infolist()}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, struct.error, OSError, EOFError, RuntimeError, ValueError) as error:
            raise InputError(f"{self.source.name} is a damaged archive ({error}). Save or copy it again.") from None

    def check_size(self, names: Iterable[str]) -> None:
        size = sum(self.members[name].file_size for name in names)
        if size > limits.DOCUMENT_BYTES:
            raise InputError(
                f"{self.source.name} unpacks to {size:,} bytes; the limit is {limits.DOCUMENT_BYTES:,}. Export its "
                "results as CSV or Parquet, which are streamed."
            )

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each member's content. No more is unpacked than the archive declares."""
        with self._explained(), open(self.source.path, "rb") as file, zipfile.ZipFile(file) as archive:
            for name in names:
                self.check_size([name])
                member = self.members[name]
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD):
                    raise zipfile.BadZipFile(f"it uses compression method {member.compress_type}")
                if member.compress_type == _ZSTANDARD:
                    yield name, _from_zstandard(file, member)
                else:
                    with archive.open(member) as stream:
                        yield name, stream.read(member.file_size + 1)


def _from_zstandard(file: IO[bytes], member: zipfile.ZipInfo) -> bytes:
    import zstandard

    file.seek(member.header_offset + 26)
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    packed = file.read(min(member.compress_size, limits.DOCUMENT_BYTES))
    try:
        content = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(member.file_size + 1)
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(str(error)) from None
    if (len(content), zlib.crc32(content)) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile(f"{member.filename!r} is not as its entry describes it")
    return content
