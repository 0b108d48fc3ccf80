"""Whether results agree within sets of rows more than chance explains, by a permutation test."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from riskcert.checks import Floats, Indices

# Agreement that raises the variance of a mean by less than this moves a failure probability of 5% to under 6%.
NEGLIGIBLE = 0.1
# Shuffling stops once chance has matched the observed agreement this often (Besag and Clifford, 1991).
_MATCHES = 20
# A trend is plain if it explains this many times what it would by chance.
_PLAIN_TREND = 5


def agree_beyond_chance(results: Floats, sets: Indices, level: float, amounts: Floats | None = None) -> bool:
    """Whether rows of one set are more alike than rows of different sets.

    Parameters
    ----------
    results : a row for each example and a column for each candidate, with NaN for gaps.
    sets : each row's set, numbered from 0 without holes.
    level : how often independent rows may be found to agree.
    amounts : a number for each set, such as a count of tokens. A smooth trend in it is no agreement.
    """
    sizes = np.bincount(sets)
    members = csr_array((np.ones(len(sets)), (sets, np.arange(len(sets)))))
    curves = np.ones((len(sizes), 1)) if amounts is None else _broken_lines(amounts, sizes)
    fitting = np.linalg.pinv(curves.T @ (curves * sizes[:, None])) @ curves.T

    def trend(sums: Floats) -> Floats:
        """Each set's mean as the curves fit it, from the sets' sums."""
        return curves @ (fitting @ sums)

    def agreement(rows: Floats) -> float:
        """The variance of the total about its trend if whole sets were drawn, over that if single rows were."""
        sums = members @ rows
        means = trend(sums)
        of_sets = np.square(sums - sizes[:, None] * means).sum()
        of_rows = np.vdot(rows, rows) - np.vdot(sums, means)
        return float(of_sets / max(of_rows, 1e-9))

    scores = _standardised(results)
    fitted = trend(members @ scores)[sets]
    residuals = scores - fitted
    if np.allclose(residuals, 0):
        return False
    explained_by_chance = (curves.shape[1] - 1) * scores.shape[1]
    if amounts is not None and np.square(fitted).sum() > _PLAIN_TREND * explained_by_chance:
        # Results vary less where a trend nears an end of their range, and shuffling needs rows that vary alike. They
        # are also more skewed there, which no scaling mends, so the evidence must be stronger.
        variances = trend(members @ np.square(residuals))[sets]
        residuals /= np.sqrt(np.maximum(variances, 0.25))
        level /= 5
    return _exceeds_shuffles(agreement, residuals, level)


def _exceeds_shuffles(agreement: Callable[[Floats], float], rows: Floats, level: float) -> bool:
    observed = agreement(rows)
    # A fixed seed lets a verification meet the same answer.
    random = np.random.default_rng(0)
    by_chance: list[float] = []
    matches = 0
    while len(by_chance) < _MATCHES / level:
        by_chance.append(agreement(rows.take(random.permutation(len(rows)), axis=0)))
        matches += by_chance[-1] >= observed * (1 - 1e-9)
        if matches == _MATCHES:
            return False
        if len(by_chance) == 200 and not matches and observed > np.mean(by_chance) + 10 * np.std(by_chance):
            break  # So far from chance, more shuffles would only take time.
    return observed > (1 + NEGLIGIBLE) * float(np.mean(by_chance))


def _standardised(results: Floats) -> Floats:
    """Each column with mean 0 and variance 1, and gaps at the mean. A constant column is all 0."""
    known = np.isfinite(results)
    filled = np.where(known, results, 0.0)
    means = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, filled - means, 0.0)
    spreads = centred.std(axis=0)
    return np.divide(centred, spreads, out=np.zeros_like(centred), where=spreads > 1e-12)


def _broken_lines(amounts: Floats, sizes: Indices) -> Floats:
    """A basis of broken lines over the amounts' ranks, a column each. More data can afford more bends."""
    order = np.argsort(amounts)
    ranks = np.empty(len(amounts))
    ranks[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / sizes.sum()
    knots = np.linspace(0, 1, np.clip(min(len(amounts) // 6, sizes.sum() // 60), 2, 20))
    return np.column_stack([np.interp(ranks, knots, heights) for heights in np.eye(len(knots))])
