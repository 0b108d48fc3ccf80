"""The Gibbs linear classifier against the best isotropic Gaussian posterior and against a hold-out bound."""

import cProfile
import pstats
import subprocess
import sys
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import harness
from benchmarks.harness import Comparison, Target
from riskcert import GibbsLinearClassifier, bounds

SETS = (
    "adult",
    "banknote",
    "breast-cancer-wisconsin",
    "german-credit",
    "haberman",
    "ionosphere",
    "magic",
    "mushroom",
    "phishing",
    "spambase",
    "svmguide1",
)
MOST_ROWS = 4000
DELTA = 0.05
STEP = 1e-5
STEPS = STEP * np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]])  # central differences in the loss and in KL

LARGE_FIT = """
import numpy as np, riskcert
rng = np.random.default_rng(0)
X = rng.normal(size=({rows}, 50))
riskcert.GibbsLinearClassifier(random_state=0).fit(X, X @ rng.normal(size=50) + 3 * rng.normal(size=len(X)) > 0)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def subsample(X: Any, y: Any, seed: int) -> tuple[Any, Any]:
    rows = np.random.default_rng(seed).permutation(len(y))[:MOST_ROWS]
    return X[rows], y[rows]


def gaussian_bound(X: Any, y: Any, *, free_variance: bool) -> float:
    """The least bound of N(mean, s^2 I) under the prior N(0, I), by kl or by ours, with its loss in closed form.

    The loss depends on mean / s alone, and for that ratio the best s has a closed form too. Unless
    `free_variance`, s is 1, as in Langford and Shawe-Taylor (2002).
    """
    rows = np.column_stack([X, np.ones(len(y))]) * (2 * y - 1)[:, None]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    n, d = rows.shape

    def bound_and_gradient(ratio: Any, inequality: Any) -> tuple[float, Any]:
        margins, size = rows @ ratio, ratio @ ratio
        loss = max(float(ndtr(-margins).mean()), 1e-300)
        kl = d / 2 * np.log1p(size / d) if free_variance else size / 2
        kl_slope = ratio * (d / (d + size) if free_variance else 1)
        near = inequality(empirical_loss=loss * (1 + STEPS[0]), kl=kl * (1 + STEPS[1]), n=n, delta=DELTA)
        by_loss, by_kl = (near[1:3] - near[3:]) / (2 * STEP * np.array([loss, kl]))
        loss_slope = -rows.T @ np.exp(-(margins**2) / 2) / (n * np.sqrt(2 * np.pi))
        return near[0], by_loss * loss_slope + by_kl * kl_slope

    start = LogisticRegression(max_iter=1000).fit(X, y)
    direction = np.append(start.coef_, start.intercept_)
    starts = [length * direction / np.linalg.norm(direction) for length in (3, 30)]
    options = {"ftol": 1e-12, "gtol": 1e-8}
    return min(
        minimize(bound_and_gradient, x, (inequality,), jac=True, method="L-BFGS-B", options=options).fun
        for x in starts
        for inequality in (bounds.pac_bayes_kl, bounds.catoni_mixture)
    )


def holdout_bound(X: Any, y: Any) -> float:
    half = len(y) // 2
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X[:half], y[:half])
    return bounds.occam_binomial(errors=np.sum(model.predict(X[half:]) != y[half:]), n=len(y) - half, delta=DELTA)


def certificates(name: str, seed: int) -> dict[str, float]:
    table = harness.tabular(name)
    X, y = subsample(*table, seed)
    standard = StandardScaler().fit(table[0]).transform(X)
    default = GibbsLinearClassifier(random_state=seed, real_repeats=True).fit(X, y)
    unit = GibbsLinearClassifier(prior_fraction=0, random_state=seed, real_repeats=True).fit(standard, y)
    return {
        "Gibbs, unit prior": unit.gibbs_certificate_.bound,
        "Gibbs, learnt prior": default.gibbs_certificate_.bound,
        "`certificate_`": default.certificate_.bound,
        "Gaussian of unit variance": gaussian_bound(standard, y, free_variance=False),
        "Gaussian of the best variance": gaussian_bound(standard, y, free_variance=True),
        "hold-out": holdout_bound(X, y),
    }


def speed(X: Any, y: Any, prior_fraction: float) -> tuple[float, float]:
    """A fit's time in logistic regressions, and the share of its two particle runs that the loss's products take."""
    model = GibbsLinearClassifier(prior_fraction=prior_fraction, random_state=0, real_repeats=True)
    ours, rival = harness.best_times(
        lambda: model.fit(X, y),
        lambda: [LogisticRegression(max_iter=1000).fit(X, y) for _ in range(10)],
        repeats=3,
        timer=harness.cpu_timed,
    )
    profile = cProfile.Profile(builtins=False)
    harness.cpu_timed(lambda: profile.runcall(lambda: [model.fit(X, y) for _ in range(10)]))
    times = pstats.Stats(profile).get_stats_profile().func_profiles
    return 10 * ours / rival, times["_product"].cumtime / times["grow"].cumtime


def main() -> None:
    names, seeds = (("banknote", "haberman", "ionosphere"), range(1)) if harness.quick() else (SETS, range(5))
    results = {(name, seed): certificates(name, seed) for name in names for seed in seeds}

    def compared(ours: str, rival: str, goal: float | None = None) -> Comparison:
        ratios = {run: found[ours] / found[rival] for run, found in results.items()}
        return Comparison(f"{ours} / {rival}", ratios, "at most", goal)

    X, y = subsample(*harness.tabular("spambase"), 0)
    X = StandardScaler().fit_transform(X)
    default_speed, unit_speed = speed(X, y, GibbsLinearClassifier().prior_fraction), speed(X, y, 0)
    program = LARGE_FIT.format(rows=10_000 if harness.quick() else 100_000)
    peak = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    harness.section(
        "Linear classifiers",
        f"""{len(names)} two-class sets, at most {MOST_ROWS:,} rows, 95% confidence, {len(seeds)} seeds. The
        default `GibbsLinearClassifier` gets raw features and learns its prior from part of the rows. The isotropic
        Gaussian posteriors (mean optimised, loss in closed form) get the better of PAC-Bayes-kl and our default, the
        mixture of Catoni's bounds, without paying for the choice. They and the run with `prior_fraction=0` share a
        unit Gaussian prior, on features standardised beforehand, for which neither pays.
        The hold-out bound fits a standardised logistic regression on half of the rows and takes the exact binomial
        tail on the rest. Times are CPU time on one thread, on standardised spambase. The run is the pilot and the
        certifying run, without the fitting of the prior, profiled over ten fits by the wall clock.""",
        [
            Target("default fit / one logistic regression", default_speed[0], "at most", 200),
            Target("fit under the unit prior / one logistic regression", unit_speed[0], "at most", 200),
            Target("share of the default run in the loss's matrix products", default_speed[1], "at least", 0.5),
            Target("the same under the unit prior", unit_speed[1], "at least", 0.5),
            Target("peak memory of the process, 100,000 rows x 50 features (GB)", int(peak) * 1024e-9, "at most", 1),
        ],
        harness.comparisons(
            [
                compared("Gibbs, unit prior", "Gaussian of the best variance", 0.70),
                compared("Gibbs, unit prior", "Gaussian of unit variance"),
                compared("Gibbs, learnt prior", "Gaussian of the best variance", 0.70),
                compared("Gibbs, learnt prior", "hold-out"),
                compared("`certificate_`", "hold-out", 1.10),
            ]
        ),
        "The first row is like for like: both sides have the same prior. The third is not, since only ours learns its "
        "prior; the fair rival of a learnt prior is the hold-out bound.",
    )


if __name__ == "__main__":
    main()
