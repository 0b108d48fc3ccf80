"""Options that hold one entry for each candidate: a list in candidate order, or a mapping or series by name."""

import difflib
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import InputError, spelled


def named(entries: Any) -> tuple[tuple[Any, ...] | None, Any]:
    """The names, if the entries have any, and the values."""
    if isinstance(entries, Mapping):
        return tuple(entries), list(entries.values())
    index = getattr(entries, "index", None)
    # Only a pandas Series has names, and its default index only counts the entries.
    if index is None or callable(index) or (hasattr(index, "step") and (index.start, index.step) == (0, 1)):
        return None, entries
    if not index.is_unique:
        raise InputError(f"The name {index[index.duplicated()][0]!r} stands twice. Give each candidate one entry.")
    return tuple(index), entries.to_numpy()


def numbers(values: Any, option: str, names: Sequence[Any] | None = None) -> NDArray[Any]:
    """A non-empty vector of floats, in the precision that they came in."""
    try:
        array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
        array = array if array.dtype.kind in "fc" else array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        fault = _first_non_number(values, names) or str(error)
        raise InputError(f"{option} must hold one plain number for each candidate: {fault}.") from None
    if array.ndim != 1 or not array.size or array.dtype.kind == "c":
        raise InputError(f"{option} must hold one real number for each candidate; its shape is {array.shape}.")
    return array


def _first_non_number(values: Any, names: Sequence[Any] | None) -> str | None:
    for place, value in enumerate(values if np.iterable(values) else ()):
        try:
            float(value)
        except (TypeError, ValueError, OverflowError):
            return f"candidate {names[place] if names else place!r} has {str(value)!r:.80}"
    return None


def positions(given: Sequence[Any] | None, size: int, names: Sequence[Any], option: str) -> list[int] | slice:
    """Where each of the candidates `names` stands among `size` entries, which are in candidate order if unnamed."""
    if given is None:
        if size != len(names):
            raise InputError(f"{option} has {size:,} entries for {len(names):,} candidates. Give one for each.")
        return slice(None)
    # Files name a column "3" where an array calls it 3.
    place = {str(name): i for i, name in enumerate(given)} | {name: i for i, name in enumerate(given)}
    found = [place.get(name, place.get(str(name), -1)) for name in names]
    if -1 in found:
        raise InputError(f"{option} has no entry for the candidate {names[found.index(-1)]!r}. Give one for each.")
    return found


def position_of(candidate: Any, names: Sequence[Any], option: str) -> int:
    """Where a candidate stands. Those without names, such as an array's columns, are named by their positions."""
    if isinstance(names, range):
        if isinstance(candidate, Integral | str) and str(candidate).isdecimal() and int(str(candidate)) in names:
            return int(str(candidate))
        raise InputError(f"{option} must be a column number from 0 to {len(names) - 1}; got {candidate!r}.")
    if candidate in names:
        return names.index(candidate)
    texts = [str(name) for name in names]
    near = difflib.get_close_matches(str(candidate), texts[:10_000]) or texts[:3]
    raise InputError(f"{option} names {candidate!r}, which is not a candidate. Use a name such as {near}.")


def prices_of(costs: Any, names: Sequence[Any]) -> NDArray[np.float64]:
    """The option `candidate_costs`, in the order of `names`."""
    given, values = named(costs)
    prices = numbers(values, "candidate_costs", given).astype(np.float64)
    prices = prices[positions(given, len(prices), names, "candidate_costs")]
    if np.isnan(prices).any():
        name = names[int(np.argmax(np.isnan(prices)))]
        raise InputError(f"{spelled('candidate_costs')} has no number for {name!r}. Give it one.")
    return prices


def class_positions(labels: Any, classes: Any) -> NDArray[np.intp]:
    """Where each label stands among the classes; -1 if nowhere."""
    place = {label: position for position, label in enumerate(np.asarray(classes).tolist())}
    return np.array([place.get(label, -1) for label in np.asarray(labels).tolist()], dtype=np.intp)
