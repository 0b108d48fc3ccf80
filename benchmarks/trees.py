"""The certified tree against cost-complexity pruning with a Bonferroni bound."""

from collections import defaultdict
from functools import partial
from unittest import mock

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks import harness
from benchmarks.harness import Comparison, Target, cpu_timed
from riskcert import bounds
from riskcert.data.split import Split
from riskcert.estimators.trees.estimator import GibbsTreeClassifier
from riskcert.posteriors.prunings import TreeDistribution

DATA = ("phishing", "spambase", "satimage", "pendigits", "magic", "adult")
DELTA, PRUNINGS = 0.05, 12


def rival(X, y, seed, prior_fraction=0.5, criterion="gini"):
    """The exact binomial bound, with Bonferroni, of the best of 12 prunings."""
    split = Split.draw(len(y), prior_fraction=prior_fraction, random_state=seed)
    grow, score = ((X[rows], y[rows]) for rows in (split.prior_rows, split.certifying_rows))
    cart = partial(DecisionTreeClassifier, criterion=criterion, random_state=seed)
    path = cart().cost_complexity_pruning_path(*grow).ccp_alphas
    path = path[path > 1e-12]
    alphas = [0, *np.geomspace(path[0], path[-2], PRUNINGS - 1)]
    trees = (cart(ccp_alpha=alpha).fit(*grow) for alpha in alphas)
    errors = min((tree.predict(score[0]) != score[1]).sum() for tree in trees)
    return bounds.occam_binomial(errors=errors, n=split.n, delta=DELTA / PRUNINGS)


def ours(X, y, seed, **settings):
    return GibbsTreeClassifier(random_state=seed, real_repeats=True, **settings).fit(X, y)


def flat_prior(shape, counts):
    """Stop or split at even odds, and any label: what the paper's setting has without the growing rows."""
    odds = np.where(shape.is_leaf, np.inf, 0.0)[:, None]
    return TreeDistribution.from_scores(np.zeros(1), odds, np.zeros_like(counts))


def papers_bounds(X, y, seed):
    """Lemma 1 and Theorem 1, each at the whole of delta, which a fit shares out as three quarters and one."""
    lemma = ours(X, y, seed, inequality="mcallester", confidence_level=1 - DELTA / 0.75).certificate_
    theorem = ours(X, y, seed, inequality="mcallester", confidence_level=1 - DELTA / 0.25).gibbs_certificate_
    return lemma.bound, theorem.bound


def growth(fit, X, y):
    """How many times longer ten times the rows take."""
    rows = np.random.default_rng(0).permutation(len(y))[: len(y) // 10]
    few, many = harness.best_times(partial(fit, X[rows], y[rows]), partial(fit, X, y), repeats=2, timer=cpu_timed)
    return many / few


def measure(X, y, seed):
    (theirs, their_time), (model, our_time) = (cpu_timed(partial(f, X, y, seed)) for f in (rival, ours))
    single, gibbs = (each.bound for each in model.certificates_)
    matched = rival(X, y, seed, model.prior_fraction, model.criterion)
    with mock.patch("riskcert.estimators.trees.estimator.informed_prior", flat_prior):
        flat = papers_bounds(X, y, seed)
    informed = papers_bounds(X, y, seed)
    return {
        ("`certificate_` / the rival's", "at most", 1.0): single / theirs,
        ("`certificate_` / the matched rival's", "at most", None): single / matched,
        ("`gibbs_certificate_` / the rival's", "at most", 1.15): gibbs / theirs,
        ("the rival's CPU time / ours", "at least", None): their_time / our_time,
        ("Theorem 1 / Lemma 1, flat prior", "at most", None): flat[1] / flat[0],
        ("Theorem 1 / Lemma 1, informed prior", "at most", None): informed[1] / informed[0],
    }


def main():
    names, seeds = (DATA[:2], range(1)) if harness.quick() else (DATA, range(3))
    figures, scalings = defaultdict(dict), []
    for name in names:
        X, y = harness.tabular(name)
        X = X.astype(np.float32)
        cart = growth(lambda X, y: DecisionTreeClassifier(random_state=0).fit(X[::2], y[::2]), X, y)
        scalings.append(growth(partial(ours, seed=0), X, y) / cart)
        for seed in seeds:
            for figure, value in measure(X, y, seed).items():
                figures[figure][name, seed] = value
    speeds = figures["the rival's CPU time / ours", "at least", None].values()
    harness.section(
        "Trees",
        f"""Bounds on the error rate at 95% confidence, on {len(names)} sets with {len(seeds)} splits. The rival grows
        CART on half the rows and takes the best of 12 cost-complexity prunings on the other half, with the exact
        binomial tail and Bonferroni; it fits a tree for each pruning, as scikit-learn requires. Ours has its default
        settings: it grows on 60%, by entropy. The matched rival has those two settings. The last rows set McAllester's
        Theorem 1 (the mixture of prunings) against his Lemma 1 (the best one), under a flat prior and under the one
        that the estimator uses. Times are CPU time on one thread; our fixed costs flatter the cost of more rows.""",
        [
            Target("the rival's CPU time / ours, in the worst run", min(speeds), "at least", 3),
            Target("cost of ten times the rows / CART's, on the worst set", max(scalings), "at most", 1),
        ],
        harness.comparisons(Comparison(what, runs, *target) for (what, *target), runs in figures.items()),
    )


if __name__ == "__main__":
    main()
