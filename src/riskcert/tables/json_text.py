"""JSON values, one after another, from a file of any size."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from riskcert.errors import InputError
from riskcert.tables import limits
from riskcert.tables.cells import shown
from riskcert.tables.text import Text

_BETWEEN = re.compile(r"(?:\s+|```\w*|//[^\n]*)*")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise InputError(f"has the key {shown(Counter(key for key, _ in pairs).most_common(1)[0][0])} twice")
    return record


# Fractions stay as written, since the digits of a mean say how far it was rounded.
_AS_WRITTEN = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=str, parse_constant=str, strict=False)
_AS_NUMBERS = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def _too_deep(text: str, start: int, stop: int) -> bool:
    if stop - start <= 2 * limits.JSON_DEPTH:
        return False
    if text.count("{", start, stop) + text.count("[", start, stop) <= limits.JSON_DEPTH:
        return False
    data = np.frombuffer(_STRING.sub("", text[start:stop]).encode(), np.uint8) | 0x20
    brackets = data[(data == ord("{")) | (data == ord("}"))]
    return bool(len(brackets)) and np.cumsum(np.where(brackets == ord("{"), 1, -1)).max() > limits.JSON_DEPTH


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    try:
        value, stop = decoder.raw_decode(text, start)
        if not _too_deep(text, start, stop):
            return value, stop
    except RecursionError:
        pass
    raise InputError(f"is nested more than {limits.JSON_DEPTH} deep, which is the limit")


def document(data: bytes, name: str) -> Any:
    try:
        return _decode(_AS_NUMBERS, data.decode("utf-8-sig").lstrip(), 0)[0]
    except InputError as error:
        raise InputError(f"{name} {error}.") from None
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON ({error}).") from None


def _is_cut_short(error: json.JSONDecodeError, text: str) -> bool:
    """Whether more text could make the value whole."""
    return error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated string")


def _invalid(name: str, error: json.JSONDecodeError, text: str, start: int, line: int) -> InputError:
    """About the value that begins at `start` in the text, which is on that line of the file."""
    faulty_line = line + text.count("\n", start, min(error.pos, len(text.rstrip())))
    excerpt = text[max(error.pos - 20, start) : error.pos + 20]
    return InputError(
        f"{name}, line {faulty_line} is not valid JSON ({error.msg}, at {shown(excerpt)}). Correct it; if the file is "
        "cut short, write it again."
    )


def _unreadable(name: str, error: ValueError, line: int) -> InputError:
    reason = error if isinstance(error, InputError) else f"cannot be read ({error})"
    return InputError(f"{name}, line {line} {reason}. Correct it.")


def values(text: Text, as_written: bool = False) -> Iterator[tuple[int, Any]]:
    """Each value with the line on which it starts: those of JSON Lines, or the items of one outer array."""
    decoder = _AS_WRITTEN if as_written else _AS_NUMBERS
    rest = ""
    line = 1
    length_to_wait_for = 0
    # This is None until the first mark shows whether the file is one array.
    in_array: bool | None = None
    for block, last in text.blocks(limits.DOCUMENT_BYTES):
        rest += block.decode()
        if len(rest) < length_to_wait_for and not last:
            continue
        position = 0
        counted_to = 0
        while True:
            position = _BETWEEN.match(rest, position).end()  # type: ignore[union-attr]
            if position == len(rest):
                break
            mark = rest[position]
            if (in_array is None and mark == "[") or (in_array and mark in ",]"):
                in_array = mark != "]"
                position += 1
                continue
            in_array = bool(in_array)
            line += rest.count("\n", counted_to, position)
            counted_to = position
            try:
                value, position = _decode(decoder, rest, position)
            except json.JSONDecodeError as error:
                if _is_cut_short(error, rest) and not last and len(rest) - position < limits.DOCUMENT_BYTES:
                    break
                raise _invalid(text.source.name, error, rest, position, line) from None
            except ValueError as error:
                raise _unreadable(text.source.name, error, line) from None
            yield line, value
        line += rest.count("\n", counted_to, position)
        rest = rest[position:]
        # A long document is tried again only when it has doubled, which keeps the cost linear.
        length_to_wait_for = 2 * len(rest)
    if in_array:
        raise InputError(f"{text.source.name} ends before its array does. It is cut short: write it again.")
