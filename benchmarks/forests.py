"""The certified forest against published out-of-bag bounds, and against scikit-learn's forest."""

from collections import defaultdict
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks import harness
from benchmarks.harness import Comparison, Target
from riskcert.estimators.voting.forest import CertifiedForestClassifier
from riskcert.votes import certify_vote

# The better of the tandem bounds for full and for half bags, in Masegosa et al. (2020).
PUBLISHED = {
    "mushroom": 0.0138,
    "phishing": 0.1426,
    "pendigits": 0.1327,
    "satimage": 0.4418,
    "letter": 0.4514,
    "shuttle": 0.0045,
}
INEQUALITIES = ("occam", "combined", "first_order", "tandem", "c_bound", "cctnd")


def uniform_vote(forest, X):
    votes = np.array([tree.predict(X) for tree in forest.estimators_])
    return np.array([np.bincount(row).argmax() for row in votes.T])


def measure(name, seed):
    X, y = harness.tabular(name)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [round(0.8 * len(y))])
    forest = CertifiedForestClassifier(random_state=seed, real_repeats=True)
    plain = RandomForestClassifier(random_state=seed)
    fits = (partial(model.fit, X[train], y[train]) for model in (forest, plain))
    our_time, their_time = harness.best_times(*fits, repeats=2, timer=harness.cpu_timed)
    holdout = CertifiedForestClassifier(validation="holdout", random_state=seed, real_repeats=True)
    holdout.fit(X[train], y[train])
    guesses = (forest.predict(X[test]), uniform_vote(forest, X[test]), holdout.predict(X[test]))
    ours, uniform, held = (100 * float(np.mean(guess != y[test])) for guess in guesses)
    return {
        "out-of-bag bound / published": forest.certificate_.bound / PUBLISHED[name],
        "test error - the uniform vote's, in points": ours - uniform,
        "CPU time / scikit-learn's forest": our_time / their_time,
        "hold-out bound / out-of-bag bound": holdout.certificate_.bound / forest.certificate_.bound,
        "test error with a hold-out - without, in points": held - ours,
    }


def cifar_rows():
    import polars as pl

    table = pl.read_csv(harness.data_dir() / "results" / "cifar10_test_predicted_labels.csv").drop("image_index")
    votes = {f"`{name}`": certify_vote(table, "target", inequality=name) for name in INEQUALITIES}
    votes["`occam`, `prior_fraction=0.3`"] = certify_vote(table, "target", prior_fraction=0.3, random_state=0)
    return [
        (inequality, vote.certificate.bound, vote.certificate.claim.observed, int((vote.weights > 0.01).sum()))
        for inequality, vote in votes.items()
    ]


def main():
    names, seeds = (list(PUBLISHED)[:2], range(1)) if harness.quick() else (PUBLISHED, range(3))
    figures = defaultdict(dict)
    for run in ((name, seed) for name in names for seed in seeds):
        for what, value in measure(*run).items():
            figures[what][run] = value
    limits = zip(figures.items(), (1, 0.5, 1.3), strict=False)
    harness.section(
        "Forests and votes",
        f"""Forests of 100 trees on 80% of the rows, tested on the rest, on {len(names)} sets with {len(seeds)} splits;
        bounds on the vote's error rate at 95% confidence, with the default settings. Published is the better of the
        tandem bounds for full and half bags in Masegosa et al. (2020), on their own splits; ours has bags of 63% drawn
        without repeats and the `combined` inequality. Uniform is our own trees with equal weights. Hold-out trains on
        three quarters of the same 80%. Times are CPU time on one thread, the shorter of two fits.""",
        [Target(f"{what}, in the worst run", max(runs.values()), "at most", goal) for (what, runs), goal in limits],
        harness.comparisons(Comparison(what, runs, "at most", ratio="/" in what) for what, runs in figures.items()),
        "`certify_vote` on the predictions of 30 CIFAR-10 models for the 10,000 test images:",
        harness.table(["Inequality", "Bound", "Observed error", "Voters above 1% weight"], cifar_rows()),
    )


if __name__ == "__main__":
    main()
