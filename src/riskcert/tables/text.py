"""Text in any usual encoding, as UTF-8 with Unix line ends, in blocks of whole lines."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables import limits
from riskcert.tables.sources import Source

FIRST_BLOCK, BLOCK = 2**18, 2**23
# Other code pages cannot be told from Windows-1252 by a few names among numbers, so the user states them.
_DETECTED = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# How UTF-8 writes the letters and signs of Windows-1252. Read as that code page, "é" would become "Ã©".
_UTF8_ACCENT = re.compile(rb"[\xc2\xc3\xc5][\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]")


def _encoding_of(data: bytes, among: Sequence[str] | None = _DETECTED) -> str | None:
    import chardet  # It takes longer to start than a small table takes to read, so UTF-8 never comes here.

    return chardet.detect(data, max_bytes=len(data), include_encodings=among, compat_names=False)["encoding"]


def _utf8_length(data: bytes) -> int:
    """How many of the bytes are whole characters, or 0 if they are not UTF-8. A block may end within a character."""
    try:
        return len(data) if data.isascii() else codecs.utf_8_decode(data, "strict", False)[1]
    except UnicodeDecodeError:
        return 0


class Text:
    """A source's text. `encoding` is the one stated, or the one found so far."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.stated = source, encoding
        self.encoding = encoding or "utf-8"
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"--encoding {encoding!r} is not known. Use a name such as utf-8 or cp1251.") from None
        # UTF-16 without accents would pass for UTF-8, but for its zeros.
        start = source.start(1024)
        if b"\0" in start:
            self._settle(start)

    def _settle(self, sample: bytes) -> None:
        self.encoding = self.stated or _encoding_of(sample) or self.encoding

    def _recoded(self) -> Iterator[bytes]:
        """UTF-8 passes through. The first block that is not UTF-8, however late, shows what the encoding is."""
        blocks = self.source.blocks(FIRST_BLOCK, BLOCK)
        unread, had_accents = b"", False
        if self.encoding == "utf-8":
            for block in blocks:
                unread += block
                length = _utf8_length(unread)
                if not length:
                    break
                whole, unread = unread[:length], unread[length:]
                had_accents = had_accents or not whole.isascii()
                yield whole
            if not unread:
                return
            if had_accents:
                raise self._invalid(unread)
            self._settle(unread)
        yield from self._decoded(chain([unread], blocks))

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        block = b""
        try:
            for block in filter(None, blocks):
                text = decoder.decode(block)
                if self._is_guessed_code_page() and _UTF8_ACCENT.search(block):
                    raise self._mixed()
                yield text.encode()
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError:
            raise self._invalid(block) from None

    def _is_guessed_code_page(self) -> bool:
        return self.encoding == "cp1252" and not self.stated

    def _invalid(self, block: bytes) -> InputError:
        likely = _encoding_of(block, among=None)
        if likely is None:
            return InputError(f"{self.source.name} is not text, nor any other format that can be read. Save it as CSV.")
        answers = [Answer(f"If all of it is in {likely}", {"encoding": likely})]
        seen = f"{self.source.name} is not valid {self.encoding} text throughout. Save all of it as UTF-8."
        return Question(seen, answers if likely != self.encoding else [])

    def _mixed(self) -> Question:
        return Question(
            f"{self.source.name} seems to be partly UTF-8 and partly in another encoding, so that one name could be "
            "read as two. Save all of it as UTF-8.",
            [Answer("If all of it is in Windows-1252", {"encoding": "cp1252"})],
        )

    def blocks(self, longest_line: int | None = None) -> Iterator[tuple[bytes, bool]]:
        """Each block, ending in a line break, and whether it is the last."""
        longest_line = longest_line or limits.LINE_BYTES
        pieces = self._recoded()
        piece, rest = next(pieces, b"").removeprefix(codecs.BOM_UTF8), b""
        for following in pieces:
            # The rows that close a table are judged together, so the last block must not be a scrap.
            if len(following) < min(FIRST_BLOCK, BLOCK) // 8:
                piece += following
                continue
            # A carriage return at the very end may be half of a Windows line break.
            cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if cut:
                yield _with_unix_ends(b"".join([rest, memoryview(piece)[:cut]])), False
                rest = piece[cut:]
            else:
                rest += piece
            if len(rest) > longest_line:
                raise InputError(
                    f"{self.source.name} has a line of more than {longest_line:,} bytes, which is the limit. Check "
                    "that it is a table of results; leave out any column of very long texts."
                )
            piece = following
        last = _with_unix_ends(rest + piece).removesuffix(b"\x1a")
        yield last if last.endswith(b"\n") else last + b"\n", True

    def notes(self) -> list[str]:
        guess = f"{self.source.name} is not UTF-8 and was read as Windows-1252. If names look wrong, use --encoding."
        return [guess] if self._is_guessed_code_page() else []


def _with_unix_ends(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
