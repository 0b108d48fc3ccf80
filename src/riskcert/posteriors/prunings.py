"""All prunings of a binary tree, each with a label at every leaf, as a Gibbs curve.

The sums over exponentially many hypotheses factor along the tree (Helmbold and Schapire 1997), so each takes one pass
up and one pass down. The passes go level by level, never by recursion.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from riskcert.checks import Floats, Indices
from riskcert.posteriors.optimiser import GibbsPoint


class Shape:
    """A binary tree, given by each node's children. The root is node 0, and a leaf's children are -1."""

    def __init__(self, left: Indices, right: Indices) -> None:
        self.is_leaf = left < 0
        # From the root down: the nodes of one depth that split, and their left and right children.
        self.levels: list[tuple[Indices, Indices, Indices]] = []
        nodes = np.zeros(1, dtype=np.intp)
        parents = nodes[~self.is_leaf[nodes]]
        while parents.size:
            self.levels.append((parents, left[parents], right[parents]))
            nodes = np.concatenate([left[parents], right[parents]])
            parents = nodes[~self.is_leaf[nodes]]

    def subtree_sums(self, at_leaves: Floats) -> Floats:
        """For each node, the sum over the leaves below it."""
        sums = at_leaves.copy()
        for parents, left, right in reversed(self.levels):
            sums[parents] = sums[left] + sums[right]
        return sums

    def ancestor_sums(self, values: Floats) -> Floats:
        """For each node, the sum over the nodes strictly above it."""
        sums = np.zeros_like(values)
        for parents, left, right in self.levels:
            sums[left] = sums[right] = sums.take(parents, 0) + values.take(parents, 0)
        return sums

    def fold(self, stop: Floats, split: Floats, combine: np.ufunc) -> tuple[Floats, Floats]:
        """From the leaves up, total = combine(stop, split + the children's totals).

        Returns the root's total, and for each node by how much `stop` exceeds the other argument: infinity at a leaf.
        """
        total, onward = stop.copy(), np.full_like(stop, -np.inf)
        for parents, left, right in reversed(self.levels):
            onward[parents] = below = split.take(parents, 0) + total.take(left, 0) + total.take(right, 0)
            total[parents] = combine(stop.take(parents, 0), below)
        return total[0], stop - onward


@dataclass(frozen=True)
class TreeDistribution:
    """A distribution over labelled prunings. Draw a style; walk down from the root, stopping or splitting at each
    node by that style's odds; give each node where the walk stopped a label.

    Attributes
    ----------
    log_styles : (styles,) log probabilities.
    log_stop, log_split : (nodes, styles) log probabilities, which at a leaf are 0 and minus infinity.
    log_labels : (nodes, labels) log probabilities, all finite.
    """

    log_styles: Floats
    log_stop: Floats
    log_split: Floats
    log_labels: Floats

    @classmethod
    def from_scores(cls, style_scores: Floats, stop_log_odds: Floats, label_scores: Floats) -> "TreeDistribution":
        """Normalise: styles and labels in proportion to exp(score)."""
        shared = np.log1p(np.exp(-np.abs(stop_log_odds)))
        return cls(
            log_softmax(style_scores),
            np.minimum(stop_log_odds, 0) - shared,
            np.minimum(-stop_log_odds, 0) - shared,
            log_softmax(label_scores, axis=1),
        )

    def log_mass(self, splits: Indices, leaves: Indices, labels: Indices) -> float:
        """The log probability of the pruning with these inner nodes, leaves and labels, under any style."""
        by_style = self.log_styles + self.log_stop[leaves].sum(axis=0) + self.log_split[splits].sum(axis=0)
        return min(float(np.logaddexp.reduce(by_style) + self.log_labels[leaves, labels].sum()), 0.0)

    def reach(self, shape: Shape) -> Floats:
        """(nodes, styles): the probability of that style and a pruning that holds that node."""
        return np.exp(self.log_styles + shape.ancestor_sums(self.log_split))

    def leaf_chances(self, shape: Shape) -> Floats:
        """The probability that each node is a leaf of the pruning."""
        return np.exp(self.log_styles + shape.ancestor_sums(self.log_split) + self.log_stop).sum(axis=1)

    def average(self, shape: Shape, values: Floats) -> Floats:
        """For each leaf of the whole tree, the mean of `values` at the pruning's leaf on the way to it."""
        weighted = self.leaf_chances(shape)[:, None] * values
        return shape.ancestor_sums(weighted) + weighted


@dataclass(frozen=True)
class Pruning:
    """One hypothesis: its leaves and their labels, its empirical loss and the log of its prior mass."""

    leaves: Indices
    labels: Indices
    empirical_loss: float
    log_prior: float


class Prunings:
    """The class, as the optimiser sees it.

    `losses[node, label]` is what the node adds to the empirical loss if it is a leaf with that label.
    """

    def __init__(self, shape: Shape, prior: TreeDistribution, losses: Floats) -> None:
        self.shape, self.prior, self.losses = shape, prior, losses
        # Splitting never adds to the least loss, so the whole tree attains it.
        self.smallest_loss = min(float(losses[shape.is_leaf].min(axis=1).sum()), 1.0)

    def posterior(self, beta: float) -> tuple[TreeDistribution, float]:
        """The Gibbs posterior, and ln Z = ln E_prior exp(-beta * empirical loss)."""
        prior = self.prior
        scores = prior.log_labels - beta * self.losses
        as_leaf = np.logaddexp.reduce(scores, axis=1, keepdims=True)
        log_z, odds = self.shape.fold(prior.log_stop + as_leaf, prior.log_split, np.logaddexp)
        styles = prior.log_styles + log_z
        return TreeDistribution.from_scores(styles, odds, scores), float(np.logaddexp.reduce(styles))

    def at(self, beta: float) -> GibbsPoint:
        posterior, log_z = self.posterior(beta)
        as_leaf = (np.exp(posterior.log_labels) * self.losses).sum(axis=1)
        loss = min(float(posterior.leaf_chances(self.shape) @ as_leaf), 1.0)
        return GibbsPoint(beta, loss, max(-log_z - beta * loss, 0.0))

    def kl(self, posterior: TreeDistribution) -> float:
        """KL of any posterior from the prior, by the chain rule.

        It counts the style as part of the hypothesis, which can only add to it, and adds nothing for a Gibbs posterior.
        """
        prior, inner = self.prior, ~self.shape.is_leaf
        labels = (np.exp(posterior.log_labels) * (posterior.log_labels - prior.log_labels)).sum(axis=1, keepdims=True)
        local = np.exp(posterior.log_stop) * (posterior.log_stop - prior.log_stop + labels)
        local[inner] += np.exp(posterior.log_split[inner]) * (posterior.log_split[inner] - prior.log_split[inner])
        styles = np.exp(posterior.log_styles) @ (posterior.log_styles - prior.log_styles)
        return max(float(styles + (posterior.reach(self.shape) * local).sum()), 0.0)

    def mode(self, beta: float) -> Pruning:
        """The hypothesis that, with its best style, has the most Gibbs posterior mass."""
        prior = self.prior
        scores = prior.log_labels - beta * self.losses
        best, odds = self.shape.fold(prior.log_stop + scores.max(axis=1, keepdims=True), prior.log_split, np.maximum)
        stops = odds[:, np.argmax(prior.log_styles + best)] >= 0
        reached = self.shape.ancestor_sums(stops.astype(np.float64)) == 0
        leaves = np.flatnonzero(reached & stops)
        labels = scores[leaves].argmax(axis=1)
        log_prior = prior.log_mass(np.flatnonzero(reached & ~stops), leaves, labels)
        return Pruning(leaves, labels, min(float(self.losses[leaves, labels].sum()), 1.0), log_prior)
