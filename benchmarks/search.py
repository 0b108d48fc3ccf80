"""CertifiedSearch against a cross-validated grid search followed by a hold-out bound."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import beta
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import riskcert as rc
from benchmarks import harness
from benchmarks.harness import Comparison
from riskcert.data.split import Split

SETS = [
    *("adult", "banknote", "breast-cancer-wisconsin", "german-credit", "haberman", "ionosphere"),
    *("magic", "mushroom", "phishing", "spambase", "svmguide1"),
    *("letter", "pendigits", "satimage", "segment", "shuttle"),
]
SEARCHES = {
    "SVC": (
        make_pipeline(StandardScaler(), SVC()),
        {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]},
    ),
    "boosted trees": (
        HistGradientBoostingClassifier(max_iter=30, max_bins=63, random_state=0),
        {"learning_rate": [0.03, 0.1, 0.3], "max_depth": [2, 5], "min_samples_leaf": [5, 20]},
    ),
}
MOST_ROWS = 2000


@dataclass(frozen=True)
class Outcome:
    bound: float
    error: float
    seconds: float


def rows_of(name: str, seed: int) -> tuple[Any, Any, Any, Any]:
    """Shuffled rows to search on, and untouched ones: at least a fifth of the set."""
    X, y = harness.tabular(name)
    order = np.random.default_rng(seed).permutation(len(y))
    given, untouched = np.split(order, [min(MOST_ROWS, int(0.8 * len(y)))])
    return X[given], y[given], X[untouched[:3000]], y[untouched[:3000]]


def rival(estimator: Any, grid: Any, X: Any, y: Any, seed: int) -> tuple[Any, float]:
    cut = round(0.7 * len(y))
    search = GridSearchCV(estimator, grid, cv=5).fit(X[:cut], y[:cut])
    errors, n = int((search.predict(X[cut:]) != y[cut:]).sum()), len(y) - cut
    return search, float(beta.isf(0.05, errors + 1, n - errors))


def unshuffled(n: int, seed: int) -> Any:
    """The order that undoes the search's own shuffle, so that it certifies on the last rows, as the rival does."""
    return np.argsort(Split.draw(n, prior_fraction=0, random_state=seed).certifying_rows)


def ours(estimator: Any, grid: Any, X: Any, y: Any, seed: int) -> tuple[Any, float]:
    rows = unshuffled(len(y), seed)
    search = rc.CertifiedSearch(estimator, grid, progress=False, random_state=seed, real_repeats=True)
    search.fit(X[rows], y[rows])
    return search, search.certificate_.bound


def measure(method: Callable[..., tuple[Any, float]], search: str, rows: tuple[Any, ...], seed: int) -> Outcome:
    X, y, X_untouched, y_untouched = rows
    (model, bound), seconds = harness.cpu_timed(lambda: method(*SEARCHES[search], X, y, seed))
    return Outcome(bound, float(np.mean(model.predict(X_untouched) != y_untouched)), seconds)


def subsampled(estimator: Any, grid: Any, X: Any, y: Any, seed: int) -> tuple[Any, float]:
    search = rc.CertifiedSearch(
        estimator, grid, strategy="subsample", progress=False, random_state=seed, real_repeats=True
    ).fit(X, y)
    return search, search.certificate_.bound


def duel(search: str, name: str, seed: int) -> tuple[Outcome, Outcome]:
    rows = rows_of(name, seed)
    return measure(ours, search, rows, seed), measure(rival, search, rows, seed)


def compared(title: str, duels: dict[tuple[str, int], tuple[Outcome, Outcome]], *goals: Any) -> list[Comparison]:
    bounds = {run: own.bound / other.bound for run, (own, other) in duels.items()}
    speeds = {run: other.seconds / own.seconds for run, (own, other) in duels.items()}
    errors = {run: 100 * (own.error - other.error) for run, (own, other) in duels.items()}
    return [
        Comparison(f"{title}: certificate / the rival's", bounds, "at most", goals[0]),
        Comparison(f"{title}: the rival's CPU time / ours", speeds, "at least", goals[1]),
        Comparison(f"{title}: untouched error - the rival's, in points", errors, "at most", goals[2], ratio=False),
    ]


def main() -> None:
    seeds, names = (range(1), SETS[1:5]) if harness.quick() else (range(5), SETS)
    runs, parallel = [(name, seed) for name in names for seed in seeds], Parallel(n_jobs=2)
    duels = {
        search: dict(zip(runs, parallel(delayed(duel)(search, *run) for run in runs), strict=True))
        for search in SEARCHES
    }
    small = parallel(delayed(measure)(subsampled, "SVC", rows_of(name, 0), 0) for name in names)
    small_duels = {(name, 0): (own, duels["SVC"][name, 0][1]) for name, own in zip(names, small, strict=True)}
    rows = [row for search in SEARCHES for row in compared(search, duels[search], 0.97, 5, 0.5)]
    harness.section(
        "Certified search",
        f"""`CertifiedSearch` with its defaults, on at most {MOST_ROWS:,} rows of each of {len(names)} sets, with
        {len(seeds)} seeds. The rival is 5-fold `GridSearchCV` on 70% of the same rows, with the exact binomial bound on
        the other 30%. The grids are a scaler and SVC with 24 settings, and 30 rounds of histogram boosting with 12
        settings. Errors are on up to 3,000 rows that neither saw, and on only 62 for the smallest set. Times are CPU
        time on one thread. `subsample` has SVC and one seed.""",
        [],
        harness.comparisons([*rows, *compared("`subsample`", small_duels, None, None, None)]),
        "Certifying on more rows narrows the margin but leaves fewer to train, so the certificate is looser than the "
        "rival's where the error still falls with every row.",
    )


if __name__ == "__main__":
    main()
