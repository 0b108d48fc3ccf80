"""`riskcert fit --scoring f1` on a rare class, beside boosted trees whose threshold scikit-learn tunes."""

import warnings
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV

import riskcert as rc
from benchmarks import harness
from benchmarks.continuous import SETS
from benchmarks.harness import Comparison, cpu_timed
from riskcert.autofit import FitOptions, fit_table
from riskcert.data.split import Split

SHARE, PRIOR_FRACTION = 0.05, 0.65
MOST_ROWS, MOST_UNTOUCHED = 6000, 6000


class Outcome(NamedTuple):
    certified: float
    untouched: float
    seconds: float


class Sample(NamedTuple):
    """`weights` give the untouched rows the same share of positives as the given ones have."""

    given: pd.DataFrame
    untouched: pd.DataFrame
    weights: np.ndarray

    def untouched_f1(self, predictions):
        return f1_score(self.untouched["target"], predictions, sample_weight=self.weights)


def sample_of(name, seed):
    """The rarer class is positive. Thinning drops none from the untouched rows, whose scores would be noisier."""
    table = pd.read_csv(harness.data_dir() / "tabular" / f"{name}.csv.gz")
    is_positive = (table["target"] == table["target"].value_counts().idxmin()).to_numpy()
    table["target"] = is_positive.astype(int)
    rng = np.random.default_rng(seed)
    given, untouched = np.split(rng.permutation(len(table)), [int(0.7 * len(table))])
    kept_share = SHARE / (1 - SHARE) * (1 - is_positive.mean()) / is_positive.mean()
    is_kept = ~is_positive[given] | (rng.random(len(given)) < kept_share)
    given, untouched = given[is_kept][:MOST_ROWS], untouched[:MOST_UNTOUCHED]
    return Sample(table.iloc[given], table.iloc[untouched], np.where(is_positive[untouched], kept_share, 1))


def ours(sample, seed):
    options = FitOptions(
        target="target",
        scoring=["f1"],
        independent=[name for name in sample.given if name != "target"],
        real_repeats=True,
        prior_fraction=PRIOR_FRACTION,
        random_state=seed,
        n_jobs=1,
        progress=False,
    )
    model = fit_table(sample.given, options)
    return model.certificate_, model.predict(sample.untouched)


def rival(sample, seed):
    """It trains and certifies on the same rows as `fit`. Text columns are categories, which its trees take as such."""
    X = pd.concat([sample.given, sample.untouched]).drop(columns="target")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y = sample.given["target"].to_numpy()
    split = Split.draw(len(y), prior_fraction=PRIOR_FRACTION, random_state=seed)
    training, held = split.prior_rows, split.certifying_rows
    model = TunedThresholdClassifierCV(HistGradientBoostingClassifier(random_state=seed), scoring="f1")
    model.fit(X.iloc[training], y[training])
    certified = rc.certify(model, X.iloc[held], y[held], scoring="f1", real_repeats=True)
    return certified.certificate, model.predict(X.iloc[len(y) :])


def outcome(method, sample, seed):
    """None if the method refuses, as both may when there are only a few positives."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (certificate, predictions), seconds = cpu_timed(lambda: method(sample, seed))
    except ValueError:
        return None
    return Outcome(certificate.guarantee, sample.untouched_f1(predictions), seconds)


def duel(name, seed):
    sample = sample_of(name, seed)
    return outcome(ours, sample, seed), outcome(rival, sample, seed)


def gains(what, pairs, figure):
    runs = {run: 100 * (getattr(own, figure) - getattr(other, figure)) for run, (own, other) in pairs.items()}
    return Comparison(what, runs, "at least", 0, ratio=False)


def means(name, pairs):
    own, other = zip(*(pair for run, pair in pairs.items() if run[0] == name), strict=True)
    cells = [name]
    for figure, form in (("certified", ".1%"), ("untouched", ".1%"), ("seconds", ".1f")):
        cells += [format(fmean(getattr(each, figure) for each in side), form) for side in (own, other)]
    return cells


def main():
    names, seeds = (("banknote", "german-credit", "svmguide1"), range(1)) if harness.quick() else (SETS, range(3))
    runs = [(name, seed) for name in names for seed in seeds]
    found = dict(zip(runs, Parallel(n_jobs=2)(delayed(duel)(*run) for run in runs), strict=True))
    pairs = {run: pair for run, pair in found.items() if None not in pair}
    refusals = [sum(pair[side] is None for pair in found.values()) for side in (0, 1)]
    header = ["Set", "Certified", "The rival's", "Untouched", "The rival's", "CPU seconds", "The rival's"]
    harness.section(
        "A tuned threshold",
        f"""`riskcert fit --scoring f1` on at most {MOST_ROWS:,} rows of each of {len(names)} two-class sets, with the
        rarer class thinned to {SHARE:.0%}, over {len(seeds)} seeds. The rival is scikit-learn's default boosted trees
        in `TunedThresholdClassifierCV(scoring="f1")`, and then `certify`. Both train on the same
        {PRIOR_FRACTION:.0%} of the rows and certify on the rest. Untouched rows are at most {MOST_UNTOUCHED:,} that
        neither saw, weighted to the same share of positives. The small sets have about ten positives, so single runs
        are noisy.""",
        [],
        harness.comparisons(
            [
                gains("Certified F1 minus the rival's, in points", pairs, "certified"),
                gains("F1 on untouched rows minus the rival's, in points", pairs, "untouched"),
            ]
        ),
        harness.table(header, [means(name, pairs) for name in dict.fromkeys(run[0] for run in pairs)]),
        f"Of {len(runs)} runs, `fit` refused {refusals[0]} and the rival {refusals[1]}. Those are left out.",
    )


if __name__ == "__main__":
    main()
