"""The prior over a tree's prunings, and the search among them for the best single one and the best posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betainccinv

from riskcert import bounds
from riskcert.checks import Floats
from riskcert.posteriors import GibbsPoint, Objective, minimise
from riskcert.posteriors.prunings import Pruning, Prunings, Shape, TreeDistribution

# A style favours the prunings that do well on the growing rows: (price of a leaf in errors, nats lost for each error).
# A pruning pays for every node at which the prior hesitates, so most styles are sharp, and the certifying rows choose
# among them for a few nats. The last is soft, and lets those rows reshape the tree where they disagree strongly.
_STYLES = ((0.1, 40), (0.7, 40), (1.3, 40), (2.4, 40), (4.4, 40), (8.6, 40), (17.3, 40), (50, 40), (2, 2))
_CAUTION = 0.2  # standard deviations added to a leaf's errors
_RELABEL_NATS = 8.0  # what overruling the growing rows' majority costs at the least,
_NATS_PER_ROW = 0.5  # and how that grows with the majority's lead
_GAP = 1e-6  # far below any figure that is shown


def informed_prior(shape: Shape, counts: Floats) -> TreeDistribution:
    """From `counts[node, class]`, the growing rows that reach each node. It sees no other rows."""
    rows, majority = counts.sum(axis=1, keepdims=True), counts.max(axis=1, keepdims=True)
    errors = rows - majority
    pessimistic_errors = errors + _CAUTION * np.sqrt((errors + 0.5) * (majority + 0.5) / (rows + 1))
    price, sharpness = np.array(_STYLES).T
    as_leaf = -sharpness * (pessimistic_errors + price)
    _, stop_log_odds = shape.fold(as_leaf, np.zeros_like(as_leaf), np.logaddexp)

    labels = -_RELABEL_NATS - np.log(counts.shape[1]) - _NATS_PER_ROW * (majority - counts)
    labels[np.arange(len(counts)), counts.argmax(axis=1)] = 0
    return TreeDistribution.from_scores(np.zeros(len(_STYLES)), stop_log_odds, labels)


@dataclass(frozen=True)
class _Curve:
    smallest_loss: float
    at: Callable[[float], GibbsPoint]


def best_pruning(prunings: Prunings, rule: str, n: int, delta: float) -> Pruning:
    """Searches the lower convex hull of the single prunings' (empirical loss, ln 1/prior)."""
    seen, bound = [], partial(_smooth_tail, rule, n, delta)

    def at(beta: float) -> GibbsPoint:
        mode = prunings.mode(beta)
        seen.append(mode)
        return GibbsPoint(beta, mode.empirical_loss, -mode.log_prior)

    minimise(_Curve(prunings.smallest_loss, at), bound, gap=_GAP)
    return min(seen, key=lambda mode: bound(mode.empirical_loss, -mode.log_prior))


def _smooth_tail(rule: str, n: int, delta: float, loss: float, nats: float) -> float:
    """Guides the search, which needs a bound between whole numbers of errors too. It certifies nothing."""
    nats -= math.log(delta)
    if rule == "occam_hoeffding":
        return loss + math.sqrt(nats / (2 * n))
    if rule == "occam_binomial" and nats < 400 and loss < 1:
        return float(betainccinv(n * loss + 1, n * (1 - loss), math.exp(-nats)))
    return float(bounds.kl_inverse(loss, nats / n))


def best_beta(prunings: Prunings, bound: Objective) -> tuple[float, Floats]:
    """That of the best posterior, and the rows (beta, bound) that the search saw."""
    seen = []

    def at(beta: float) -> GibbsPoint:
        seen.append(prunings.at(beta))
        return seen[-1]

    beta = minimise(_Curve(prunings.smallest_loss, at), bound, gap=_GAP).point.beta
    return beta, np.array(sorted((p.beta, min(bound(p.empirical_loss, p.kl), 1.0)) for p in seen))
