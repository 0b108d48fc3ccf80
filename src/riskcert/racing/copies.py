"""Equal examples in a race. They may be copies, which count once, or traffic that really repeats itself."""

import re
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from riskcert.data.agreement import NEGLIGIBLE
from riskcert.errors import InputError
from riskcert.racing.journal import fingerprint
from riskcert.racing.reach import attributes

_FEWEST_COPIES = 3
# Fewer texts than this are taken for topics or instructions, and not for the questions themselves.
_FEWEST_TEXTS = 10
_ID = re.compile(r"[\w:#-]+", re.ASCII)


def sets_of_copies(examples: Sequence[Any]) -> list[int] | None:
    """The number of each example's set of equal ones; None if too few are equal to matter."""
    sets = _numbered([_without_labels(example) for example in examples]) if _has_text(examples[0]) else [0]
    if max(sets) + 1 < _FEWEST_TEXTS:
        sets = _numbered(examples)
    return sets if _are_many(sets) else None


def question_about(sets: list[int]) -> InputError:
    sizes = np.bincount(sets)
    first, second = np.flatnonzero(np.equal(sets, sizes.argmax()))[:2]
    return InputError(
        f"The {len(sets):,} examples are only {len(sizes):,} distinct ones, ids and counters aside: example "
        f"{second} repeats example {first}. To count copies as independent would make the guarantee too good.\n"
        "If they are copies, as when each question is asked several times:\n"
        "  riskcert.race(..., real_repeats=False)  # or give groups\n"
        "If they are separate cases that look alike, as in real traffic:\n"
        "  riskcert.race(..., real_repeats=True)"
    )


def _are_many(sets: list[int]) -> bool:
    sizes = np.bincount(sets)
    variance_ratio = np.square(sizes).sum() / len(sets)
    return bool(variance_ratio > 1 + NEGLIGIBLE and len(sets) - len(sizes) >= _FEWEST_COPIES)


def _numbered(examples: Sequence[Any]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(_key(example), len(numbers)) for example in examples]


def _key(example: Any) -> Hashable:
    return example if isinstance(example, str | int | float) else (fingerprint([example]),)


def _fields(example: Any) -> list[Any]:
    """Those of a record within a record, such as its metadata, count as its own."""
    if isinstance(example, tuple | list):
        return list(example)
    fields = []
    for value in _values(example):
        fields.extend(_values(value) if isinstance(value, Mapping) else [value])
    return fields


def _values(record: Any) -> list[Any]:
    """Those of a mapping or of an object's attributes, in the order of their names; or else the thing itself."""
    if hasattr(type(record), "__array__"):  # Its attributes would leave out its content.
        return [record]
    named = record if isinstance(record, Mapping) else attributes(record)
    return [named[name] for name in sorted(named, key=str)] or [record]


def _without_labels(example: Any) -> Any:
    """A question is the same under another id, or under another number of the try."""
    kept = [field for field in _fields(example) if not _is_label(field)]
    return kept if _has_text(kept) else example


def _is_label(field: Any) -> bool:
    """A word, a formula, a path or an address is none, since it is content or stands for some."""
    if isinstance(field, str):
        return bool(_ID.fullmatch(field)) and any(map(str.isdigit, field))
    return isinstance(field, Integral | UUID)


def _has_text(value: Any, depth: int = 3) -> bool:
    if isinstance(value, str):
        return " " in value or not value.isascii()
    return depth > 0 and any(_has_text(field, depth - 1) for field in _fields(value))
