"""Certified precision, recall, F1, balanced accuracy and AUC against a grid search, and a threshold against MAPIE's."""

import warnings
from collections import defaultdict
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from mapie.risk_control import BinaryClassificationController
from scipy.stats import norm, rankdata
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import riskcert as rc
from benchmarks import harness
from benchmarks.continuous import SETS
from benchmarks.harness import Comparison, cpu_timed
from benchmarks.search import unshuffled

SCORES = ("precision", "recall", "f1", "balanced_accuracy", "roc_auc")
MODEL = make_pipeline(StandardScaler(), SVC())
GRID = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.003, 0.03, 0.3], "svc__class_weight": [None, "balanced"]}
RANKERS = {
    "boosted trees": HistGradientBoostingClassifier(max_iter=50, max_bins=63, max_leaf_nodes=8, random_state=0),
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
}
SHARES = {"as they are": None, "5% positives": 0.05}
MOST_ROWS, MOST_ROWS_FOR_THRESHOLD, MOST_UNTOUCHED = 2000, 6000, 2000
DELTA, PRECISION = 0.05, 0.8


class Rows(NamedTuple):
    """`weight` is what an untouched positive counts for, which gives them the same share as in `y`."""

    X: np.ndarray
    y: np.ndarray
    X_untouched: np.ndarray
    y_untouched: np.ndarray
    weight: float


class Outcome(NamedTuple):
    """A search that flags no certifying row has no precision, and counts as certifying 0."""

    seconds: float
    untouched: float = 0.0
    observed: float = 0.0
    certified: float = 0.0
    approximate: float = 0.0

    @property
    def margin(self):
        return self.observed - self.certified


def rows_of(name, share, seed, most):
    """The rarer class is positive. Thinning drops none from the untouched rows, whose scores would be noisier."""
    X, y = harness.tabular(name)
    y, rng = (y == np.bincount(y).argmin()).astype(int), np.random.default_rng(seed)
    given, untouched = np.split(rng.permutation(len(y)), [int(0.7 * len(y))])
    weight = 1.0 if share is None else share / (1 - share) * (1 - y.mean()) / y.mean()
    given, untouched = given[(y[given] == 0) | (rng.random(len(given)) < weight)][:most], untouched[:MOST_UNTOUCHED]
    return Rows(X[given], y[given], X[untouched], y[untouched], weight)


def cells(y, flagged):
    """True negatives, false positives, misses and true positives."""
    return np.bincount(2 * y + flagged, minlength=4)


def of_cells(negatives, false_positives, misses, positives):
    """0/0 is 0, as in scikit-learn."""
    recall = positives / np.maximum(positives + misses, 1e-9)
    return {
        "precision": positives / np.maximum(positives + false_positives, 1e-9),
        "recall": recall,
        "f1": 2 * positives / np.maximum(2 * positives + false_positives + misses, 1e-9),
        "balanced_accuracy": (recall + negatives / np.maximum(negatives + false_positives, 1e-9)) / 2,
    }


def placements(y, scores):
    """For each positive row, the share of negatives below it; and for each negative, the share of positives above."""
    ranks = rankdata(scores)
    high, low = (ranks[y == label] - rankdata(scores[y == label]) for label in (1, 0))
    return high / max(len(low), 1), 1 - low / max(len(high), 1)


def all_scores(model, X, y, weight=1.0):
    """From one pass over the rows, so that the five cost the grid search no more than one would."""
    scores = model.decision_function(X)
    auc = placements(y, scores)[0].mean() if y.any() else 0.5
    return of_cells(*cells(y, scores > 0) * np.array([1, 1, weight, weight])) | {"roc_auc": auc}


def approximate_limit(score, model, X, y):
    """One-sided at 95%: DeLong's for the AUC, otherwise the percentile of 2,000 bootstrap samples."""
    scores = model.decision_function(X)
    if score == "roc_auc":
        high, low = placements(y, scores)
        variance = sum(side.var(ddof=1) / len(side) for side in (high, low) if len(side) > 1)
        return max(high.mean() - norm.isf(DELTA) * np.sqrt(variance), 0.0)
    samples = np.random.default_rng(0).multinomial(len(y), cells(y, scores > 0) / len(y), 2000)
    return np.quantile(of_cells(*samples.T)[score], DELTA)


def outcome(work, score, rows, earlier_seconds=0.0):
    """`work` gives a model and its certificate, and how many of the rows it trained on."""

    def attempt():
        with suppress(rc.InputError):
            return work()

    found, seconds = cpu_timed(attempt)
    if found is None:
        return Outcome(earlier_seconds + seconds)
    model, certificate, cut = found
    return Outcome(
        earlier_seconds + seconds,
        all_scores(model, rows.X_untouched, rows.y_untouched, rows.weight)[score],
        1 - certificate.claim.observed,
        1 - certificate.bound,
        approximate_limit(score, model, rows.X[cut:], rows.y[cut:]),
    )


def ours(score, rows, seed):
    def work():
        order = unshuffled(len(rows.y), seed)
        search = rc.CertifiedSearch(MODEL, GRID, scoring=score, progress=False, random_state=seed, real_repeats=True)
        search.fit(rows.X[order], rows.y[order])
        return search.best_estimator_, search.certificate_, round(search.prior_fraction_ * len(order))

    return outcome(work, score, rows)


def rivals(rows):
    X, y, cut = rows.X, rows.y, round(0.7 * len(rows.y))
    grid_search = GridSearchCV(MODEL, GRID, cv=5, scoring=all_scores, refit=False)
    results, seconds = cpu_timed(lambda: grid_search.fit(X[:cut], y[:cut]).cv_results_)

    def work(score):
        best = results["params"][np.argmin(results[f"rank_test_{score}"])]
        model = clone(MODEL).set_params(**best).fit(X[:cut], y[:cut])
        return model, rc.certify(model, X[cut:], y[cut:], scoring=score, real_repeats=True).certificate, cut

    return {score: outcome(lambda score=score: work(score), score, rows, seconds) for score in SCORES}


def duels(name, share, seed):
    rows = rows_of(name, share, seed, MOST_ROWS)
    with warnings.catch_warnings(action="ignore"):  # of folds with few positives
        return {score: (ours(score, rows, seed), rival) for score, rival in rivals(rows).items()}


def recalls(ranker, name, share, seed):
    """Ours and MAPIE's on the untouched rows, with one model and one half of the rows; 0 without a threshold."""
    rows = rows_of(name, share, seed, MOST_ROWS_FOR_THRESHOLD)
    half, positives = len(rows.y) // 2, rows.X_untouched[rows.y_untouched == 1]
    model, _ = cpu_timed(lambda: clone(RANKERS[ranker]).fit(rows.X[:half], rows.y[:half]))
    held, own = (rows.X[half:], rows.y[half:]), 0.0
    with suppress(rc.InputError):
        own = rc.certify(model, *held, min_precision=PRECISION, real_repeats=True).predict(positives).mean()
    with warnings.catch_warnings(action="ignore"):  # that no threshold passes
        mapie = BinaryClassificationController(model.predict_proba, "precision", PRECISION, 1 - DELTA).calibrate(*held)
    return own, 0.0 if mapie.best_predict_param is None else mapie.predict(positives).mean()


def compared(title, pairs):
    margins = {run: own.margin / other.margin for run, (own, other) in pairs.items() if own.margin > 0 < other.margin}
    untouched = {run: 100 * (own.untouched - other.untouched) for run, (own, other) in pairs.items()}
    speeds = {run: other.seconds / own.seconds for run, (own, other) in pairs.items()}
    return [
        Comparison(title, margins, "at most", 1.05),
        Comparison(title, untouched, "at least", -1, ratio=False),
        Comparison(title, speeds, "at least", 5),
    ]


def means(title, pairs):
    own, other = zip(*pairs.values(), strict=True)
    columns = [[each.untouched for each in own], *([each.certified for each in side] for side in (own, other))]
    columns.append([each.approximate for each in own])
    above = [sum(limit > value for limit, value in zip(columns[i], columns[0], strict=True)) for i in (1, 3)]
    without = [sum(each.margin <= 0 for each in side) for side in (own, other)]
    return [title, *(f"{fmean(c):.3f}" for c in columns), "{} and {}".format(*above), "{} and {}".format(*without)]


def main():
    names, seeds = (("banknote", "german-credit", "svmguide1"), range(1)) if harness.quick() else (SETS, range(3))
    runs, parallel = [(name, seed) for name in names for seed in seeds], Parallel(n_jobs=2)
    pairs, thresholds = defaultdict(dict), []
    for label, share in SHARES.items():
        for run, found in zip(runs, parallel(delayed(duels)(name, share, seed) for name, seed in runs), strict=True):
            for score, pair in found.items():
                pairs[f"`{score}`, {label}"][run] = pair
        for ranker in RANKERS:
            found = parallel(delayed(recalls)(ranker, name, share, seed) for name, seed in runs)
            gains = {run: 100 * (own - other) for run, (own, other) in zip(runs, found, strict=True)}
            own, other = np.mean(found, axis=0)
            title = f"{ranker}, {label}: {own:.1%} against {other:.1%}"
            thresholds.append(Comparison(title, gains, "at least", 0, ratio=False))
    margins, untouched, speeds = zip(*(compared(*each) for each in pairs.items()), strict=True)
    header = ["Means", "Untouched", "Certified", "The rival's", "Approximate", "Above untouched", "Nothing certified"]
    harness.section(
        "Other scores",
        f"""`CertifiedSearch(scoring=...)` on at most {MOST_ROWS:,} rows of each of {len(names)} two-class sets, as they
        are and with the rarer class thinned to 5%, with {len(seeds)} seeds. The grid is a scaler and SVC with 24
        settings, half of them with balanced class weights. The rival is 5-fold `GridSearchCV` on 70% of the rows, with
        our bound on the rest. One cross-validation serves it for all five scores, from one pass over each fold, and
        each is charged its whole time. Times are CPU time on one thread. Untouched rows are at most
        {MOST_UNTOUCHED:,} that neither saw, weighted to the same share of positives. Thinned, the small sets have
        about ten positives, so single runs are noisy.""",
        [],
        "Our margin (observed minus certified) over the rival's, in the runs where both certify more than 0. Each set "
        "counts once, however few such runs it has, so the mean can lie outside the range by seed:",
        harness.comparisons(margins),
        "Our score on untouched rows minus the rival's, in points:",
        harness.comparisons(untouched),
        "Recall or precision alone rewards flagging nearly all rows, or nearly none. The settings that do so change "
        "with the number of training rows, so the race ranks them poorly. Prefer `min_precision` or F1.",
        "The rival's CPU time over ours, for the slowest and the fastest of the ten:",
        harness.comparisons(extreme(speeds, key=lambda each: each.mean) for extreme in (min, max)),
        "The approximate limit is the percentile bootstrap's, or DeLong's for the AUC, one-sided at 95% on our "
        f"certifying rows; it does not pay for the choice. Of {len(runs)} runs, *Above untouched* counts those where "
        "our limit and the approximate one exceed the untouched score, which is itself an estimate. *Nothing "
        "certified* counts ours and the rival's.",
        harness.table(header, [means(*each) for each in pairs.items()]),
        f"At a precision of {PRECISION}, recall on untouched rows minus that of MAPIE's "
        "`BinaryClassificationController`, in points. Both have their defaults at 95% confidence, one model fitted on "
        f"half of at most {MOST_ROWS_FOR_THRESHOLD:,} rows, and the other half to set the threshold. Finding none "
        "counts as a recall of 0. Ours certifies the recall too:",
        harness.comparisons(thresholds),
    )


if __name__ == "__main__":
    main()
