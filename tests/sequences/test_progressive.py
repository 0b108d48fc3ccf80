import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from riskcert.errors import InputError
from riskcert.sequences import ProgressiveMixture


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def coin_table(chances, flips):
    with np.errstate(divide="ignore"):
        return np.log(np.where(np.asarray(flips)[:, None] == 1, chances, 1 - np.asarray(chances)))


def after_flips(chances, flips, prior=None):
    mixture = ProgressiveMixture(len(chances), prior=prior)
    mixture.update(coin_table(chances, flips))
    return mixture


def test_weights_losses_and_regret_match_the_definition():
    chances, prior = np.array([0.2, 0.5, 0.7]), np.array([0.1, 0.6, 0.3])
    flips = np.random.default_rng(0).integers(0, 2, 30)
    posteriors, losses, stepwise = [prior], [], ProgressiveMixture(3, prior=prior)
    for row in coin_table(chances, flips):
        joint = posteriors[-1] * np.exp(row)
        losses.append(-math.log(joint.sum()))
        posteriors.append(joint / joint.sum())
        assert stepwise.update(row) == pytest.approx(losses[-1:])
    for mixture in (stepwise, after_flips(chances, flips, prior)):
        assert mixture.posterior == pytest.approx(posteriors[-1])
        assert mixture.weights == pytest.approx(np.mean(posteriors, axis=0))
        assert mixture.predict(np.log(chances)) == pytest.approx([np.mean(posteriors, axis=0) @ chances])
        assert list(mixture.expectation_bound().excess.values()) == pytest.approx(-np.log(prior) / 31)
        totals = -coin_table(chances, flips).sum(axis=0)
        assert mixture.regret().comparator_loss == pytest.approx(totals.min())
        for candidate in range(3):
            regret = mixture.regret(against=candidate)
            assert regret.regret == pytest.approx(sum(losses) - totals[candidate])
            assert regret.regret <= regret.bound == pytest.approx(-math.log(prior[candidate]))


def test_two_wrong_coins_break_equation_6_for_the_posterior_only():
    chances, truth, m = np.array([0.9, 0.1]), 0.52, 1000
    right_side = kl(truth, chances).min() + math.log(2) / (m + 1)
    # The posterior depends on the number of heads alone, so its expectation is an exact sum.
    plain = [after_flips(chances, np.arange(m) < heads).posterior @ chances for heads in range(m + 1)]
    plain_divergence = stats.binom.pmf(np.arange(m + 1), m, truth) @ kl(truth, np.array(plain))
    assert plain_divergence == pytest.approx(0.4699997867, abs=1e-9)
    assert plain_divergence > right_side == pytest.approx(0.4683744929, abs=1e-6)

    samples = np.random.default_rng(0).random((600, m)) < truth
    divergences = [kl(truth, after_flips(chances, flips).weights @ chances) for flips in samples]
    assert np.mean(divergences) + 5 * stats.sem(divergences) < right_side


@pytest.mark.parametrize("m", [7, 32, 60])
def test_a_true_candidate_with_a_large_prior_breaks_both_claims_for_the_posterior_only(m):
    chances, prior = np.array([0.5, 1.0]), [1, 2.0**-m]
    # The first tail ends the second candidate, so the samples fall into m + 1 kinds.
    mixtures = [after_flips(chances, np.arange(m) < heads, prior) for heads in range(m + 1)]
    probabilities = 0.5 ** np.minimum(np.arange(m + 1) + 1, m)
    excess = math.log1p(2.0**-m) / (m + 1)
    assert mixtures[0].expectation_bound().excess[0] == pytest.approx(excess, rel=1e-9, abs=0)

    def expected_errors(weights):
        gaps = np.array([w[1] for w in weights]) / 2
        return probabilities @ (-np.log1p(-4 * gaps**2) / 2), probabilities @ gaps**2

    divergence, squared = expected_errors([mixture.posterior for mixture in mixtures])
    assert divergence == pytest.approx(2.0**-m * kl(0.5, 0.75), rel=1e-9, abs=0)
    assert squared == pytest.approx(2.0**-m / 16, rel=1e-9, abs=0)
    assert divergence > excess
    assert (squared > 2 * excess) == (m >= 32)  # the printed corollary is four times looser than ours

    divergence, squared = expected_errors([mixture.weights for mixture in mixtures])
    assert divergence <= excess
    assert squared <= excess / 2


def test_parities_break_equation_6_for_the_posterior_only():
    m, rng = 12, np.random.default_rng(0)
    masks = np.arange(2**m)
    prior = np.r_[0.5, np.full(2**m, 0.5 / 2**m)]

    def chances_of_one(x):
        return np.column_stack([np.full(len(x), 0.5), np.bitwise_count(x[:, None] & masks) % 2])

    at_new_points, plain, progressive = chances_of_one(rng.integers(0, 2**m, 100)), [], []
    for _ in range(150):
        chances, labels = chances_of_one(rng.integers(0, 2**m, m)), rng.integers(0, 2, m)
        mixture = ProgressiveMixture(len(prior), prior=prior)
        mixture.update(coin_table(chances, labels))
        plain.append(kl(0.5, at_new_points @ mixture.posterior).mean())
        progressive.append(kl(0.5, at_new_points @ mixture.weights).mean())
    right_side = mixture.expectation_bound().excess[0]
    assert right_side == pytest.approx(math.log(2) / 13)
    assert np.mean(plain) - 3 * stats.sem(plain) > right_side > np.mean(progressive) + 3 * stats.sem(progressive)


@pytest.mark.parametrize("truth", [0.05, 0.4, 0.85])
def test_both_guarantees_hold_over_all_samples(truth):
    chances, prior, m = np.array([0.1, 0.45, 0.8]), [0.2, 0.1, 0.7], 7
    divergence = squared = 0.0
    for flips in itertools.product([0, 1], repeat=m):
        mixture = after_flips(chances, flips, prior)
        probability, (heads,) = truth ** sum(flips) * (1 - truth) ** (m - sum(flips)), mixture.predict(np.log(chances))
        divergence += probability * kl(truth, heads)
        squared += probability * (truth - heads) ** 2
    excess = np.array(list(mixture.expectation_bound().excess.values()))
    assert divergence <= (kl(truth, chances) + excess).min()
    assert squared <= (excess + (truth - chances) ** 2 / (chances * (1 - chances))).min() / 2


def test_a_weight_too_small_for_a_float_comes_back_in_a_million_examples():
    mixture = after_flips([0.9, 0.1], np.zeros(500_000))
    assert mixture.posterior[0] == 0
    mixture.update(coin_table([0.9, 0.1], np.ones(500_001)))
    assert mixture.posterior == pytest.approx([0.9, 0.1], abs=1e-4)
    assert mixture.regret().regret <= mixture.regret().bound
    assert mixture.predict_log([-5000, -5000]) == pytest.approx([-5000])


def test_a_common_term_does_not_swamp_the_differences():
    mixture = ProgressiveMixture(2)
    mixture.update([[math.log(3), 0], [-1e30, -1e30]])
    assert mixture.posterior == pytest.approx([0.75, 0.25])
    with_one_ruled_out = ProgressiveMixture(3)
    with_one_ruled_out.update([[math.log(3), 0, -math.inf], [-1e30, -1e30, 0]])
    assert with_one_ruled_out.posterior == pytest.approx([0.75, 0.25, 0])


@pytest.mark.parametrize(
    ("models", "method", "X"),
    [
        ([stats.norm(0, 1), stats.uniform(0, 1), stats.Normal(mu=1, sigma=2)], "logpdf", [0.2, 0.9, 3.0]),
        ([stats.poisson(2), stats.geom(0.3)], "logpmf", [1, 4, 2]),
        ([stats.multivariate_normal([0, 0]), stats.multivariate_t([1, 0])], "logpdf", [[0, 1], [2, 1], [1, 1]]),
        ([stats.multivariate_normal([0, 0]), stats.multivariate_t([1, 0])], "logpdf", [[0, 1]]),
        ([stats.multinomial(2, [0.5, 0.5]), stats.multinomial(2, [0.1, 0.9])], "logpmf", [[0, 2], [1, 1]]),
    ],
)
def test_distributions_agree_with_their_table(models, method, X):
    table = np.column_stack([getattr(model, method)(X) for model in models])
    mixture, reference = ProgressiveMixture(models), ProgressiveMixture(len(models))
    assert mixture.update(X) == pytest.approx(reference.update(table))
    assert mixture.predict(X) == pytest.approx(np.exp(table) @ reference.weights)
    assert mixture.classes is None


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_newer_discrete_variables_use_their_mass():
    mixture = ProgressiveMixture([stats.Binomial(n=2, p=0.5), stats.binom(2, 0.1)])
    assert mixture.predict([0, 1, 2]) == pytest.approx([0.53, 0.34, 0.13])


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["u", "v"])
    return X, np.array(["low", "mid", "high"])[np.digitize(X["u"] + rng.normal(0, 0.5, 200), [-0.5, 0.5])]


def test_classifiers_are_aligned_by_label(labelled):
    X, y = labelled
    seen = (np.arange(200) < 100) & (y != "high")
    models = {"full": GaussianNB().fit(X[:100], y[:100]), "partial": DecisionTreeClassifier().fit(X[seen], y[seen])}
    mixture = ProgressiveMixture(models, prior={"partial": 3, "full": 1})
    assert mixture.classes == ("high", "low", "mid")
    full, partial = models["full"].predict_proba(X), np.pad(models["partial"].predict_proba(X), [(0, 0), (1, 0)])
    assert mixture.predict(X) == pytest.approx(0.25 * full + 0.75 * partial)

    mixture.update(X[100:], pd.Series(y)[100:])
    own = full[np.arange(100, 200), np.searchsorted(mixture.classes, y[100:])]
    assert mixture.regret().comparator_loss == pytest.approx(-np.log(own).sum())
    assert mixture.regret(against="partial").regret == -math.inf
    assert mixture.predict(X).sum(axis=1) == pytest.approx(np.ones(200))


def test_misused_classifiers_are_explained(labelled):
    X, y = labelled
    for unusable in (LogisticRegression(), SVC().fit(X, y)):
        with pytest.raises(InputError, match="Candidate 'm' is not a fitted classifier"):
            ProgressiveMixture({"m": unusable})
    with pytest.raises(InputError, match="differ in type"):
        ProgressiveMixture([GaussianNB().fit(X, y), GaussianNB().fit(X, y == "low")])
    mixture = ProgressiveMixture([GaussianNB().fit(X, y)])
    for arguments, message in [
        ((X,), "y is missing"),
        ((X, y[:5]), "y has shape"),
        ((X[:2], ["low", "huge"]), "'huge' in row 1"),
        ((X[["u"]], y), "Candidate 0 cannot read X"),
    ]:
        with pytest.raises(InputError, match=message):
            mixture.update(*arguments)


@pytest.mark.parametrize(
    ("candidates", "arguments", "message"),
    [
        (2, ([[0, 0], [0, math.nan]],), "candidate 1 has nan in row 1"),
        (2, ([math.inf, 0],), "candidate 0 has inf"),
        (2, ([[0, -math.inf], [0, 0], [-math.inf, 0]],), "Row 2 has probability 0"),
        (2, (np.nan_to_num([[0, -math.inf]] * 2 + [[-math.inf, 0]] * 2),), "write ln 0 as -inf"),
        (2, ([0, 0], [1]), "not classifiers"),
        (["a", "b"], ([0, 0, 0],), "shape"),
        ([stats.norm()], ([0, math.nan],), "nan in row 1"),
        ([stats.norm()], ([[0, 1], [2, 3]],), "one probability for each row"),
        ([stats.multivariate_normal([0, 0])], ([[0], [1], [2]],), "2 dimensions"),
        ([stats.poisson(1)], ([1, 0.5],), "Row 1 has probability 0"),
    ],
)
def test_bad_examples_are_refused_and_change_nothing(candidates, arguments, message):
    mixture = ProgressiveMixture(candidates)
    state = pickle.dumps((mixture.weights, mixture.posterior, mixture.regret()))
    with pytest.raises(InputError, match=message):
        mixture.update(*arguments)
    assert pickle.dumps((mixture.weights, mixture.posterior, mixture.regret())) == state


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([stats.norm(), stats.poisson(1)], "mixes a continuous distribution with a discrete"),
        ([stats.norm(), "b"], "mixes"),
        ([stats.norm([0, 1])], "arrays as parameters"),
        ([stats.gamma], "lacks parameters"),
        (stats.norm(), "single continuous distribution"),
        (RandomForestClassifier(2).fit([[0], [1]], [0, 1]), "single classifier"),
        (2.5, "pass a count or a list"),
        ({"a": 1}, "pass models"),
        (np.zeros((5, 2)), "candidates"),
        ([], "empty"),
    ],
)
def test_bad_candidates_are_refused(candidates, message):
    with pytest.raises(InputError, match=message):
        ProgressiveMixture(candidates)


def test_the_bound_on_the_average_holds_for_sorted_examples():
    """Along sorted flips of a nearly fair coin, almost every posterior would favour the coin that suits the first."""
    rng, coins, losses = np.random.default_rng(0), [stats.bernoulli(0.9), stats.bernoulli(0.1)], []
    for _ in range(20):
        flips = np.sort(rng.random(1000) < 0.52) * 1
        mixture = ProgressiveMixture(coins)
        in_order = mixture.update(flips)
        losses.append(-mixture.predict_log([1, 0]) @ [0.52, 0.48])
    assert np.mean(losses) <= -np.log([0.9, 0.1]) @ [0.52, 0.48] + np.log(2) / 1001
    assert in_order[:2] == pytest.approx(-np.log([0.5, 0.82]))
