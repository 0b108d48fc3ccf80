"""Text in any usual encoding, as UTF-8 with Unix line ends, in blocks of whole lines."""

import codecs
from collections.abc import Iterator

from riskcert.errors import InputError
from riskcert.tables import limits
from riskcert.tables.options import OptionNeeded
from riskcert.tables.sources import Source

FIRST_BLOCK, BLOCK = 2**18, 2**23
_DETECTED = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Windows-1252 on top of Latin-1, which fills its five unassigned bytes. Stored names and categories were read so.
_WINDOWS = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _encoding_of(data: bytes) -> str:
    import chardet  # only here, since it takes longer to start than a small table takes to read

    found = chardet.detect(data, max_bytes=len(data), include_encodings=_DETECTED, compat_names=False)
    return found["encoding"] or "utf-8"


class Text:
    """A source's text. `encoding` is the one stated, or the one found so far."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.stated, start = source, encoding, source.start(1024)
        self.encoding = encoding or (_encoding_of(start) if b"\0" in start else "utf-8")
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"--encoding {encoding!r} is not known. Use a name such as utf-8 or cp1251.") from None

    def _recoded(self) -> Iterator[bytes]:
        blocks = self.source.blocks(FIRST_BLOCK, BLOCK)
        if self.encoding in ("utf-8", "cp1252"):
            yield from blocks  # these are decoded by the line, since appending to a file mixes them
            return
        try:
            yield from (text.encode() for text in codecs.iterdecode(blocks, self.encoding))
        except UnicodeError:
            raise self._invalid() from None

    def _invalid(self) -> InputError:
        cause = f"{self.source.name} is not valid {self.encoding} text."
        return OptionNeeded(cause, "Save it as UTF-8, or name its encoding with --encoding.")

    def _clean(self, block: bytes) -> bytes:
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if _is_utf8(block):
            return block
        # Other code pages cannot be told from Windows-1252 by a few names among numbers, so the user states them.
        self.encoding = self.stated or "cp1252"
        if self.encoding != "cp1252":
            raise self._invalid()
        lines = block.split(b"\n")
        return b"\n".join(x if _is_utf8(x) else x.decode("latin-1").translate(_WINDOWS).encode() for x in lines)

    def blocks(self, longest_line: int | None = None) -> Iterator[tuple[bytes, bool]]:
        """Each block, ending in a line break, and whether it is the last."""
        longest_line = longest_line or limits.LINE_BYTES
        pieces = self._recoded()
        piece, rest = next(pieces, b"").removeprefix(codecs.BOM_UTF8), b""
        for following in pieces:
            # A carriage return at the very end may be half of a Windows line break.
            cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if cut:
                yield self._clean(b"".join([rest, memoryview(piece)[:cut]])), False
                rest = piece[cut:]
            else:
                rest += piece
            if len(rest) > longest_line:
                raise InputError(
                    f"{self.source.name} has a line of more than {longest_line:,} bytes, which is the limit. Check "
                    "that it is a table of results; drop any very long texts from it."
                )
            piece = following
        last = self._clean(rest + piece).removesuffix(b"\x1a")
        yield last if last.endswith(b"\n") else last + b"\n", True

    def notes(self) -> list[str]:
        guess = f"{self.source.name} is not UTF-8 and was read as Windows-1252. If names look wrong, use --encoding."
        return [guess] if self.encoding == "cp1252" and not self.stated else []
