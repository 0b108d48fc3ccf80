"""Where the numbers of each column lay when a model was made, and which columns of a new table lie far from there.

A change of unit multiplies a column, so values are compared by their ratios. Zeros, which no unit changes, are passed
over in a column that had some.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import betabinom

from riskcert.checks import Floats
from riskcert.tables.cells import listed, shown

_FEWEST_VALUES = 20
_TAIL = 0.05  # At most this share of the values lies beyond each end of the usual range.
_LEAST_FACTOR, _MOST_FACTOR = 1.25, 2.0  # A value is far if it lies this many times beyond the usual range.
_WILD_FACTOR = 10  # A value is wild if it lies this many times beyond all that were seen.
_LEAST_SHARE = 0.2
_FEWEST_DIFFERENT = 5
_LEVEL = 1e-3  # The tests of all of a table's columns share this chance of a false alarm.
_COLUMNS_DESCRIBED = 5


class _Range(NamedTuple):
    """What is kept of a column. All but the first two fields are about its `_sizes`.

    Attributes
    ----------
    sign : 1 if no value was negative, -1 if none was positive, and 0 if there were both kinds.
    has_zeros : 1 or 0.
    low, high : the usual range.
    """

    sign: float
    has_zeros: float
    n_values: float
    least: float
    low: float
    high: float
    most: float


def ranges_of(matrix: Floats) -> Floats:
    """Seven figures for each column, whatever the number of rows; NaN for a column with too few numbers."""
    ranges = np.full((matrix.shape[1], len(_Range._fields)), np.nan)
    for place, column in enumerate(matrix.T):
        found = _range_of(column[np.isfinite(column)])
        if found is not None:
            ranges[place] = found
    return ranges


def far_outside(names: Sequence[str], ranges: Floats, matrix: Floats) -> list[str]:
    """Remarks on those columns of a new table that lie far outside their `ranges`."""
    remarks = {}
    for name, figures, column in zip(names, ranges, matrix.T, strict=True):
        if np.isnan(figures).any():
            continue
        known = _Range(*figures.tolist())
        far = _far_values(column[~np.isnan(column)], known, level=_LEVEL / (2 * len(names)))
        if len(far):
            remarks[name] = _remark(name, far, len(column), known)
    described = list(remarks.values())[:_COLUMNS_DESCRIBED]
    others = list(remarks)[_COLUMNS_DESCRIBED:]
    if others:
        described.append(f"Also far outside what the model was made from: {listed(others)}.")
    return described


def _range_of(values: Floats) -> _Range | None:
    if np.count_nonzero(values) < _FEWEST_VALUES:
        return None
    sign = int((values > 0).any()) - int((values < 0).any())
    sizes = np.sort(np.abs(values[values != 0]))
    rank = _tail_rank(len(sizes))
    return _Range(
        sign=sign,
        has_zeros=float(len(sizes) < len(values)),
        n_values=len(sizes),
        least=_rounded(sizes[0], up=False),
        low=_rounded(sizes[rank - 1], up=False),
        high=_rounded(sizes[-rank], up=True),
        most=_rounded(sizes[-1], up=True),
    )


def _tail_rank(count: float) -> int:
    """The usual range runs from the value with this rank to the one with the same rank from the top."""
    return max(int(_TAIL * count), 1)


def _rounded(size: float, *, up: bool) -> float:
    """To three digits, so that a saved model does not hold the exact value of a row."""
    nearest = float(f"{size:.3g}")
    is_on_the_right_side = nearest >= size if up else nearest <= size
    if is_on_the_right_side:
        return nearest
    step = 10.0 ** (np.floor(np.log10(size)) - 2)
    return float(f"{nearest + step if up else nearest - step:.3g}")


def _sizes(values: Floats, known: _Range) -> Floats:
    """A value of a sign that the column never had gets a negative size, and so counts as far too small."""
    return values * known.sign if known.sign else np.abs(values)


def _far_values(values: Floats, known: _Range, level: float) -> Floats:
    """The values that lie far out on one side, if they are too many for chance; otherwise none."""
    if known.has_zeros:
        values = values[values != 0]
    sizes = _sizes(values, known)
    # A narrow column, such as a height, is far out sooner than a wide one, such as an income.
    factor = np.clip(np.sqrt(known.high / known.low), _LEAST_FACTOR, _MOST_FACTOR)
    above = sizes > known.high * factor, sizes > known.most, sizes > known.most * _WILD_FACTOR
    # A column with both signs passes through zero, so no one value of it is too small to be true.
    wildly_small = known.least / _WILD_FACTOR if known.sign else 0.0
    below = sizes < known.low / factor, sizes < known.least, sizes < wildly_small
    for is_far, is_unseen, is_wild in (above, below):
        if not is_far.any():
            continue
        # No test can tell anything from a row or two, but a wild value speaks for itself.
        if is_wild.mean() >= 0.5:
            return values[is_far]
        # The rows of one customer may all repeat one rare value, which is then no more telling than a single row.
        is_telling = len(np.unique(sizes[is_far])) >= _FEWEST_DIFFERENT or is_unseen[is_far].mean() >= 0.5
        if is_telling and is_far.mean() >= _LEAST_SHARE and _chance(int(is_far.sum()), len(sizes), known) < level:
            return values[is_far]
    return values[:0]


def _chance(n_far: int, n_new: int, known: _Range) -> float:
    """At most the chance that so many new values from the same source lie beyond one end of the usual range.

    The number of new values beyond an order statistic is beta-binomial, whatever their distribution; ties lower it.
    """
    rank = _tail_rank(known.n_values)
    # Counting the values that are not far makes the sum run over the lower tail, where no digits cancel.
    return float(betabinom.pmf(np.arange(n_new - n_far + 1), n_new, known.n_values + 1 - rank, rank).sum())


def _remark(name: str, far: Floats, n_rows: int, known: _Range) -> str:
    low, high = sorted(end * (known.sign or 1) for end in (known.low, known.high))
    usual = _figure(low) if low == high else f"from {_figure(low)} to {_figure(high)}"
    if not known.sign:
        usual += " in size"
    if known.has_zeros:
        usual += ", or 0"
    typical = np.sort(far)[len(far) // 2]
    return (
        f"The column {shown(name)} lies far outside what the model was made from. In {len(far):,} of {n_rows:,} rows "
        f"it has values such as {_figure(typical)}, where most were {usual}. Check its unit: the guarantee is about "
        "rows like those."
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
