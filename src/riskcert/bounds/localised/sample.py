"""The rows on which a localised prior is estimated, and the random numbers that choose among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcert.bounds._checks import unit, within
from riskcert.checks import Floats
from riskcert.errors import InputError

CELLS = 2**22
MOST_ROWS = 2**14
_BLOCK_CELLS = 2**18
_LEVELS = 1021.371  # no short decimal lies on the border between two levels


@dataclass(frozen=True)
class Sample:
    """Losses of K candidates on n units: some rows in full, and totals over all.

    Attributes
    ----------
    rows : kept units x candidates. They are chosen uniformly at random from the n, and are in random order.
    n : the number of units.
    sums : each candidate's total loss on all n units.
    squares : each candidate's total squared loss, or an upper limit on it such as `sums`.
    """

    rows: NDArray[Any]
    n: int
    sums: Floats
    squares: Floats


def sample_of(losses: ArrayLike, seed: int) -> Sample:
    """The sample of a matrix of units x candidates, or of one candidate's vector."""
    matrix = unit("losses", losses)
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"losses must be a matrix of examples x candidates; got the shape {matrix.shape}.")
    matrix = matrix.reshape(len(matrix), -1)
    n, most = len(matrix), rows_kept(matrix.shape[1])
    kept = matrix if n <= most else matrix[np.argsort(uniform(seed, "kept rows", n), kind="stable")[:most]]
    return Sample(shuffled(by_content(kept), seed), n, matrix.sum(axis=0), np.einsum("ij,ij->j", matrix, matrix))


def rows_kept(n_candidates: int, cells: int = CELLS) -> int:
    return min(max(cells // n_candidates, 1), MOST_ROWS)


def shuffled(rows: NDArray[Any], seed: int) -> NDArray[Any]:
    """The rows in a uniformly random order."""
    return rows[np.argsort(uniform(seed, "shuffle", len(rows)), kind="stable")]


def by_content(rows: NDArray[Any]) -> NDArray[Any]:
    """The rows in an order that, but for rare ties, ignores the order of the rows and columns given."""
    # Rows and columns are hashed from each other in turn. Any order is valid here, since a shuffle follows. The sums
    # are of whole numbers below 2^53, so no order of addition changes them.
    row_hash = np.ones(len(rows))
    for _ in range(2):
        totals = np.zeros(len(rows))
        for _, block in column_blocks(rows, np.float64):
            levels = np.rint(block * _LEVELS)
            totals += levels @ _scrambled(row_hash @ levels)
        row_hash = _scrambled(totals)
    return rows[np.lexsort((rows.sum(axis=1), totals))]


def _scrambled(values: Floats) -> Floats:
    bits = values.view(np.uint64)
    return (((bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(46)).astype(np.float64)


def column_blocks(rows: NDArray[Any], dtype: type) -> Iterator[tuple[slice, NDArray[Any]]]:
    """The rows as `dtype`, a few columns at a time, so that no copy of the whole is made."""
    width = max(_BLOCK_CELLS // len(rows), 64)
    for start in range(0, rows.shape[1], width):
        columns = slice(start, start + width)
        yield columns, rows[:, columns].astype(dtype, copy=False)


def uniform(seed: int, purpose: str, shape: int | tuple[int, ...]) -> Floats:
    """Uniform numbers in [0, 1) from raw bits, which NumPy keeps the same in every release, unlike its samplers."""
    bits = np.random.PCG64([seed, *purpose.encode()]).random_raw(shape)
    return (bits >> np.uint64(11)) * 2.0**-53


def draws_for(rows: NDArray[Any]) -> int:
    """How many reference samples to average: more where they are cheap."""
    return int(np.clip(2**25 // (len(rows) * (rows.shape[1] + 100)), 32, 256))


def log_masses(log_prior: ArrayLike | None, n_candidates: int) -> Floats:
    """Each candidate's log prior mass; uniform for None."""
    if log_prior is None:
        return np.full(n_candidates, -np.log(n_candidates))
    masses = within("log_prior", log_prior, -np.inf, 0, "at most 0, the log of a probability")
    if masses.shape != (n_candidates,) or np.exp(masses).sum() > 1 + 1e-9:
        raise InputError(f"log_prior must hold the logs of {n_candidates} masses that sum to at most 1.")
    return masses


def log_sum_exp(terms: Floats) -> Floats:
    """Over the last axis. SciPy's takes longer to call than these small arrays take to sum."""
    top = np.maximum(terms.max(axis=-1), -1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(terms - top[..., None]).sum(axis=-1))
