"""Any loss in [0, 1]: a bet against each value of the true loss, averaged over all splits of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds._checks import round_up, surprise, unit, within
from riskcert.bounds.localised.sample import Sample, column_blocks, draws_for, log_masses, log_sum_exp, uniform
from riskcert.checks import Floats, whole

PLAIN_SHARE = 0.1  # of the prior that stays as it was given
REFERENCE_SHARE = 0.15  # of the kept rows that a split gives to the reference rule
SHARPNESS = 20.0
_LARGEST_STAKE = 0.99
_PLAIN_STAKES = 12
_NEWTON_STEPS = 8
_ROUNDING = 2.0**-44  # nats a row: far more than the sums of logs lose


@dataclass(frozen=True)
class Bets:
    """A candidate's wealth if its true loss is u. At the true losses, all wealths together have a mean of at most 1.

    e(u) is a sum of terms exp(log_weight + log_payoff) / product of (1 - stake u)^count.

    Attributes
    ----------
    log_weights : the log of the candidate's prior mass in each term, which is what pays for the choice.
    log_payoffs : the log of the rest of each term's numerator.
    stakes : terms x 2: kappa, in [0, 1), on the kept rows and on the others.
    counts : terms x 2: how many rows of each sort are bet on.
    n : the number of units.
    empirical_loss : the candidate's mean loss on them.
    log_prior : its log prior mass, which is a factor of every weight.
    """

    log_weights: Floats
    log_payoffs: Floats
    stakes: Floats
    counts: Floats
    n: int
    empirical_loss: float
    log_prior: float

    def log_wealth(self, loss: float) -> float:
        """ln e(loss)."""
        return float(log_sum_exp(self.log_weights + self.log_payoffs + _growth(self.stakes, self.counts, loss)))

    def inputs(self, delta: float) -> dict[str, float]:
        """What `localised_bet` takes besides delta: the tangent to ln e where e reaches 1 / delta."""
        terms = self.log_weights + self.log_payoffs
        anchor, log_wealth, slope = map(float, _tangent(terms, self.stakes, self.counts, float(surprise(delta))))
        log_return = log_wealth - self.log_prior if self.log_prior > -np.inf else 0.0
        measured = {"empirical_loss": self.empirical_loss, "n": self.n, "log_prior": self.log_prior}
        return measured | {"anchor": anchor, "log_return": log_return, "slope": slope}

    def bound(self, delta: float) -> float:
        """The upper limit on the true loss. It holds for all candidates at once with probability 1 - delta."""
        return localised_bet(**self.inputs(delta), delta=delta)

    def log_weight(self, loss: float) -> float:
        """The log of the one prior mass that would give the same wealth at `loss`."""
        free = log_sum_exp(self.log_payoffs + _growth(self.stakes, self.counts, loss))
        return self.log_wealth(loss) - float(free)


def localised_bet(
    *, empirical_loss: float, n: float, log_prior: float, anchor: float, log_return: float, slope: float, delta: float
) -> float:
    """The loss at which a tangent to ln e reaches ln(1 / delta). ln e is convex, so e has reached 1 / delta by then.

    The tangent touches at `anchor`, where ln e = log_prior + log_return.
    """
    nats = np.minimum(surprise(delta, log_prior), 1e200) + _ROUNDING * n
    shortfall = nats - within("log_return", log_return, -np.inf, np.inf, "a number")
    root = unit("anchor", anchor) + shortfall / within("slope", slope, 1e-100, np.inf, "above 0")
    return float(round_up(np.maximum(root, unit("empirical_loss", empirical_loss))))


def split_bets(
    sample: Sample, candidate: int = 0, *, delta: float, seed: int, log_prior: ArrayLike | None = None
) -> Bets:
    """One candidate's bets. Lowering a rival's losses never raises its wealth, so an unknown one may be given as 0.

    Parameters
    ----------
    sample : the losses of every candidate.
    candidate : the column to bound. The data may choose it.
    delta : the failure probability that the stakes aim at. Use the same for all candidates that share an event.
    seed : of the splits. It must be fresh, or a hash of the sample: a constant does not serve.
    log_prior : every candidate's log prior mass; uniform by default.
    """
    rows, n = sample.rows, sample.n
    masses = log_masses(log_prior, rows.shape[1])
    j = whole("candidate", candidate, 0, rows.shape[1] - 1)
    x, nats = rows[:, j].astype(np.float64), float(surprise(delta))
    inside, log_ratios = _splits(x, n, nats, uniform(seed, "splits", (draws_for(rows), len(rows))))

    # A split's stake, like its reference rule, sees only the rows inside it.
    sizes = inside.sum(axis=1)
    means = inside @ x / np.maximum(sizes, 1)
    variances = np.maximum(inside @ x**2 / np.maximum(sizes, 1) - means**2, 0)
    plain = _plain_stakes(n)
    # A kept row is outside only some of the splits, and makes up for it with a higher stake.
    chosen = [_stake(means, variances, sizes, share, n, nats) for share in (1 - REFERENCE_SHARE, 1)]
    stakes = np.column_stack([np.concatenate([plain, each]) for each in chosen])
    outside = np.concatenate([np.ones((len(plain), len(x))), 1 - inside])
    payoffs = np.einsum("di,di->d", outside, np.log1p(-stakes[:, :1] * x))
    if n > len(x):
        payoffs += _least_payoff(stakes[:, 1], n - len(x), sample.sums[j] - x.sum(), sample.squares[j] - x @ x)
    shares = np.concatenate(
        [np.full(len(plain), np.log(PLAIN_SHARE / len(plain))), log_ratios + np.log((1 - PLAIN_SHARE) / len(inside))]
    )
    weights = np.concatenate([np.full(len(plain), masses[j]), _log_reference(rows, inside, masses, j)])
    counts = np.column_stack([outside.sum(axis=1), np.full(len(outside), n - len(x))])
    return Bets(weights, shares + payoffs, stakes, counts, n, min(float(sample.sums[j]) / n, 1.0), float(masses[j]))


def pooled(parts: Sequence[Bets]) -> Bets:
    """The mean of several wealths of one candidate, such as those of several matchings. It is a wealth too."""
    weights, payoffs, stakes, counts = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("log_weights", "log_payoffs", "stakes", "counts")
    )
    loss = float(np.mean([part.empirical_loss for part in parts]))
    n = max(part.n for part in parts)
    return Bets(weights, payoffs - np.log(len(parts)), stakes, counts, n, loss, parts[0].log_prior)


def plain_bet_bounds(sample: Sample, *, delta: float, log_prior: ArrayLike | None = None) -> Floats:
    """Every candidate's limit from its totals alone. It rests on the same event as `split_bets`, and is looser."""
    return plain_limits(sample.n, sample.sums, sample.squares, log_masses(log_prior, len(sample.sums)), delta)


def plain_limits(n: int, sums: Floats, squares: Floats, masses: Floats, delta: float) -> Floats:
    stakes = _plain_stakes(n)
    terms = (
        masses[:, None] + np.log(PLAIN_SHARE / len(stakes)) + _least_payoff(stakes, n, sums[:, None], squares[:, None])
    )
    nats = float(surprise(delta)) + _ROUNDING * n
    anchor, log_wealth, slope = _tangent(terms, stakes[:, None], np.full((len(stakes), 1), float(n)), nats, steps=1)
    return round_up(np.maximum(anchor + (nats - log_wealth) / slope, sums / n))


def _plain_stakes(n: int) -> Floats:
    odds = np.geomspace(4 / np.sqrt(n), 20, _PLAIN_STAKES)
    return odds / (1 + odds)


def _stake(mean: Floats, variance: Floats, seen: Floats | float, share: float, n: int, nats: float) -> Floats:
    """The kappa that suits this mean and variance, measured on `seen` rows, if `share` of all rows are bet on."""
    rate = np.sqrt(2 * (nats + 1.5) / (n * (variance + 1 / (4 * (seen + 1))))) / share
    return np.minimum(rate / (1 + rate * mean), _LARGEST_STAKE)


def _splits(x: Floats, n: int, nats: float, uniforms: Floats) -> tuple[Floats, Floats]:
    """Which rows are inside each split, and its log likelihood ratio. Splits that leave good rows out are favoured."""
    r, mean, variance = REFERENCE_SHARE, x.mean(), x.var()
    # Rare large losses call for a lower stake. A high one would put them all inside every split, and those count least.
    skew = max(np.mean((x - mean) ** 3), 0) / (variance + 1 / (4 * (r * len(x) + 1)))
    stake = _stake(mean + skew / 2, variance, r * len(x), 1 - r, n, nats)
    loss = min(mean + np.sqrt(2 * nats * (variance + 1 / n) / n), 1)
    chance = r / (r + (1 - r) * (1 - stake * x) / (1 - stake * loss))
    inside = (uniforms < chance).astype(np.float64)
    if_outside = np.log((1 - r) / (1 - chance))
    return inside, if_outside.sum() + inside @ (np.log(r / chance) - if_outside)


def _log_reference(rows: Floats, inside: Floats, masses: Floats, j: int) -> Floats:
    """ln R(j | T) for each split T: the Gibbs posterior of the rows inside it."""
    if masses[j] == -np.inf:
        return np.full(len(inside), -np.inf)
    rate = SHARPNESS / np.sqrt(REFERENCE_SHARE * len(rows))
    parts = [log_sum_exp(masses[at] - rate * (inside @ block)) for at, block in column_blocks(rows, np.float64)]
    own = masses[j] - rate * (inside @ rows[:, j].astype(np.float64))
    return np.minimum(own - log_sum_exp(np.stack(parts, axis=-1)), 0)


def _least_payoff(stakes: Floats, count: int, total: Floats, squares: Floats) -> Floats:
    """The least sum of ln(1 - kappa x) over `count` losses with these totals: they then take one low value, or 1."""
    gap = np.maximum(count - total, 0)
    gap_squares = np.maximum(count - 2 * total + squares, gap**2 / count) + _ROUNDING * count
    depth = np.minimum(gap_squares / np.maximum(gap, 1e-300), 1)  # the low value is 1 - depth
    return count * np.log1p(-stakes) + gap / depth * np.log1p(stakes * depth / (1 - stakes))


def _growth(stakes: Floats, counts: Floats, loss: Floats | float) -> Floats:
    return -(counts * np.log1p(-stakes * loss)).sum(axis=-1)


def _tangent(
    terms: Floats, stakes: Floats, counts: Floats, nats: float, steps: int = _NEWTON_STEPS
) -> tuple[Floats, Floats, Floats]:
    """A point in [0, 1] near the root of ln e = nats, with ln e and its slope there. Any point gives a valid limit."""
    terms = np.maximum(terms, -1e100)
    # Start about where the best term alone reaches the level.
    rows = counts + 1e-9
    typical = np.average(stakes, axis=1, weights=rows)
    alone = -np.expm1(np.minimum((terms - nats) / rows.sum(axis=1), 0)) / typical
    step = alone.min(axis=-1)
    for _ in range(steps):
        anchor = np.clip(step, 0, 1)
        exponents = terms + _growth(stakes, counts, anchor[..., None, None])
        log_wealth = log_sum_exp(exponents)
        slopes = (counts * stakes / (1 - stakes * anchor[..., None, None])).sum(axis=-1)
        slope = np.maximum((np.exp(exponents - log_wealth[..., None]) * slopes).sum(axis=-1), 1e-100)
        step = anchor + (nats - log_wealth) / slope
    return anchor, log_wealth, slope
