"""The recursion against an enumeration of every labelled pruning."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from riskcert.estimators.trees.pruning import informed_prior
from riskcert.posteriors import FiniteClass, minimise, objective
from riskcert.posteriors.prunings import Prunings, Shape, TreeDistribution

LEFT = np.array([1, 2, -1, 4, -1, -1, 7, -1, -1])
RIGHT = np.array([6, 3, -1, 5, -1, -1, 8, -1, -1])
LABELS = 3


def prunings_below(node):
    """(leaves, nodes that split)"""
    yield (node,), ()
    if LEFT[node] >= 0:
        for (a, above_a), (b, above_b) in product(prunings_below(LEFT[node]), prunings_below(RIGHT[node])):
            yield a + b, (node, *above_a, *above_b)


def descendants(node):
    return [node] if LEFT[node] < 0 else descendants(LEFT[node]) + descendants(RIGHT[node])


def enumerated(distribution):
    """Every hypothesis, with the log of its mass jointly with each style."""
    hypotheses, masses = [], []
    for leaves, splits in prunings_below(0):
        shape = distribution.log_stop[list(leaves)].sum(axis=0) + distribution.log_split[list(splits)].sum(axis=0)
        for labels in product(range(LABELS), repeat=len(leaves)):
            hypotheses.append((leaves, labels))
            masses.append(distribution.log_styles + shape + distribution.log_labels[leaves, labels].sum())
    return hypotheses, np.array(masses)


@pytest.fixture(params=["random prior", "informed prior"])
def world(request):
    rng, shape = np.random.default_rng(3), Shape(LEFT, RIGHT)
    growing, certifying = (shape.subtree_sums(rng.integers(0, 12, (9, LABELS)).astype(float)) for _ in range(2))
    odds = np.where(shape.is_leaf[:, None], np.inf, rng.normal(size=(9, 2)))
    prior = TreeDistribution.from_scores(rng.normal(size=2), odds, rng.normal(size=(9, LABELS)))
    if request.param == "informed prior":
        prior = informed_prior(shape, growing)
    prunings = Prunings(shape, prior, (certifying.sum(axis=1, keepdims=True) - certifying) / certifying[0].sum())
    hypotheses, by_style = enumerated(prior)
    finite = FiniteClass([prunings.losses[h].sum() for h in hypotheses], logsumexp(by_style, axis=1))
    return prunings, hypotheses, by_style, finite


def test_the_prior_has_mass_one(world):
    prunings, hypotheses, _, finite = world
    assert len(hypotheses) == 471
    assert logsumexp(finite.log_prior) == pytest.approx(0, abs=1e-12)
    assert prunings.smallest_loss == pytest.approx(finite.smallest_loss)


@pytest.mark.parametrize("beta", [0, 3, 80, 2000])
def test_z_loss_kl_and_every_mass_equal_enumeration(world, beta):
    prunings, _, _, finite = world
    posterior, log_z = prunings.posterior(beta)
    point, expected = prunings.at(beta), finite.at(beta)
    assert log_z == pytest.approx(logsumexp(finite.log_prior - beta * finite.losses), abs=1e-10)
    assert point.empirical_loss == pytest.approx(expected.empirical_loss, abs=1e-12)
    assert (point.kl, prunings.kl(posterior)) == pytest.approx((expected.kl, expected.kl), abs=1e-9)
    assert np.exp(enumerated(posterior)[1]).sum(axis=1) == pytest.approx(finite.weights(beta), abs=1e-12)


def test_the_average_and_the_label_chances_equal_enumeration(world):
    prunings, hypotheses, _, finite = world
    posterior, values = prunings.posterior(80)[0], np.random.default_rng(0).random((9, LABELS))
    average, chances = np.zeros((9, LABELS)), np.zeros((9, LABELS))
    for (leaves, labels), mass in zip(hypotheses, finite.weights(80), strict=True):
        for leaf, label in zip(leaves, labels, strict=True):
            average[descendants(leaf)] += mass * values[leaf]
            chances[descendants(leaf), label] += mass
    shape, ends = prunings.shape, descendants(0)
    assert posterior.average(shape, values)[ends] == pytest.approx(average[ends], abs=1e-12)
    assert posterior.average(shape, np.exp(posterior.log_labels))[ends] == pytest.approx(chances[ends], abs=1e-12)


@pytest.mark.parametrize("beta", [0, 30, 500, 1e5])
def test_the_mode_is_the_best_hypothesis_and_reports_its_own_mass(world, beta):
    prunings, hypotheses, by_style, finite = world
    mode, scores = prunings.mode(beta), by_style.max(axis=1) - beta * finite.losses
    found = hypotheses.index((tuple(mode.leaves), tuple(mode.labels)))
    assert scores[found] == pytest.approx(scores.max(), abs=1e-9)
    assert (mode.empirical_loss, mode.log_prior) == pytest.approx((finite.losses[found], finite.log_prior[found]))


def test_the_optimiser_finds_what_it_finds_on_the_list(world):
    prunings, _, _, finite = world
    bound = objective("pac_bayes_kl", 90, 0.05)
    assert minimise(prunings, bound).bound == pytest.approx(minimise(finite, bound).bound, abs=1e-8)
