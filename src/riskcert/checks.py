"""Checks of single options, and the array types that every part names. NaN fails every check."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import InputError, spelled

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def refusal(name: str, rule: str, value: Any) -> InputError:
    """`name` is an option's, or a phrase."""
    return InputError(f"{spelled(name) if name.isidentifier() else name} must be {rule}; got {value!r}.")


def whole(name: str, value: Any, smallest: int = 1, largest: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not smallest <= int(value) <= largest:
        rule = f"at least {smallest:,}" if largest == math.inf else f"from {smallest:,} to {int(largest):,}"
        raise refusal(name, f"a whole number, {rule}", value)
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False) -> float:
    """A finite number from `low` to `high`; if `strict`, neither end is allowed."""
    is_number: bool = isinstance(value, Real) and not isinstance(value, bool)
    x = float(value) if is_number and abs(value) < math.inf and abs(int(value)) < 1e308 else math.nan
    if not (low < x < high if strict else low <= x <= high):
        words = ("above", "below") if strict else ("at least", "at most")
        limits = [f" {word} {end:.10g}" for word, end in zip(words, (low, high), strict=True) if math.isfinite(end)]
        raise refusal(name, f"a finite number{' and'.join(limits)}", value)
    return x


def positive(name: str, value: Any) -> float:
    return number(name, value, 0, strict=True)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, "True or False", value)
    return bool(value)


def one_of(name: str, value: Any, allowed: Collection[str | None]) -> Any:
    if not isinstance(value, str | None) or value not in allowed:
        raise refusal(name, f"one of {', '.join(repr(x) for x in allowed if x)}", value)
    return value
