"""A finite list of candidates: their names, their prior, and tables with one column for each."""

from collections import Counter
from collections.abc import Hashable, Iterator, Set
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from riskcert.checks import Floats, whole
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior

_CELLS_IN_A_BLOCK = 1 << 18


def distinct_names(option: str, names: Any) -> tuple[Hashable, ...]:
    # A dictionary's keys count as a set, but do have an order.
    unordered = isinstance(names, Set) and not isinstance(names, type({}.keys()))
    if unordered or not np.iterable(names):
        raise InputError(f"{option} is a {type(names).__name__}, which has no order; pass a count or a list.")
    listed = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
    try:
        repeated = [name for name, count in Counter(listed).items() if count > 1]
    except TypeError as error:
        raise InputError(f"{option} holds an {error}; list strings, numbers or tuples.") from error
    if repeated:
        raise InputError(f"{option} lists {repeated[0]!r} more than once; list each only once.")
    return listed


def floats(name: str, values: Any) -> Floats:
    """`values` as a float array, with masked entries as NaN so that no gap passes for a number."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"the type of the values is {array.dtype}")
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} cannot be read as real numbers ({error}); pass a numeric array.") from error


def log_normalised(log_weights: Floats) -> Floats:
    """SciPy's `log_softmax` of each row, without the overhead that nearly doubles the time of a single round."""
    shifted = log_weights - log_weights.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def blocks(table: Floats) -> Iterator[slice]:
    """Runs of rows, short enough to bound the working memory and the rounding of running sums."""
    step = max(1, _CELLS_IN_A_BLOCK // table.shape[1])
    return (slice(start, start + step) for start in range(0, len(table), step))


class Candidates:
    def __init__(self, candidates: Any, prior: Any) -> None:
        self._named = not isinstance(candidates, Integral)
        if isinstance(candidates, str | bytes):
            raise InputError(f"candidates is the single string {candidates!r}; pass a count or a list of names.")
        if not self._named:
            candidates = range(whole("candidates", candidates, 1, 10**7))
        self.names = distinct_names("candidates", candidates)
        if not self.names:
            raise InputError("candidates is empty; pass at least one.")
        log_masses = ListedPrior(prior, self.names).log_mass()
        log_weights = log_masses - log_masses.max()
        # Unlike log_normalised, this keeps ln(1 / prior) positive for a prior of 1 - 1e-20.
        self.log_prior = log_weights - logsumexp(log_weights)
        self.supported = self.log_prior > -np.inf

    def table(self, option: str, values: Any) -> Floats:
        """Rounds x candidates. Labelled input is matched by name, so that its order cannot mislead."""
        labels = values.keys() if hasattr(values, "keys") else getattr(values, "columns", None)
        if labels is not None and (self._named or set(labels) == set(self.names)):
            self._require_same_names(option, list(labels))
            table = floats(option, [values[name] for name in self.names]).T
        elif isinstance(values, dict):
            raise InputError(f"{option} is keyed by name, but the candidates have none; pass their names, not a count.")
        else:
            table = floats(option, values)
        if table.ndim not in (1, 2) or table.shape[-1] != len(self.names):
            raise InputError(
                f"{option} has shape {table.shape}, but there are {len(self.names)} candidates; "
                "pass one value for each, or a table with one column for each."
            )
        return np.atleast_2d(table)

    def _require_same_names(self, option: str, labels: list[Hashable]) -> None:
        known, given = set(self.names), set(distinct_names(option, labels))
        for label in labels:
            if label not in known:
                raise InputError(f"{option} has an entry {label!r}, which is not a candidate; remove or rename it.")
        for name in self.names:
            if name not in given:
                raise InputError(f"{option} has no entry for candidate {name!r}; every candidate needs one.")

    def require(self, option: str, table: Floats, valid: NDArray[np.bool_], remedy: str) -> None:
        if not valid.all():
            row, column = np.unravel_index(valid.argmin(), valid.shape)
            where = f" in row {row}" if len(table) > 1 else ""
            raise InputError(f"{option}: candidate {self.names[column]!r} has {table[row, column]}{where}; {remedy}.")

    def comparator(self, against: Hashable | None, losses: Floats) -> tuple[int, str]:
        """The index and description of the candidate named, or else of the best one that the prior allows."""
        if against is None:
            allowed = np.flatnonzero(self.supported)
            best = int(allowed[losses[allowed].argmin()])
            return best, f"the best candidate, {self.names[best]!r}"
        if not isinstance(against, Hashable) or against not in self.names:
            raise InputError(f"against is {against!r}, which is not a candidate; pass one of .candidates, or None.")
        index = self.names.index(against)
        if not self.supported[index]:
            raise InputError(f"against is {against!r}, whose prior is 0, so no bound applies; name another candidate.")
        return index, f"candidate {against!r}"
