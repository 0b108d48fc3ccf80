"""Margins for ratios and the AUC, in groups and against a baseline, beside the bootstrap's approximate ones."""

import warnings
from collections import defaultdict
from statistics import median
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcert as rc
from benchmarks import harness
from benchmarks.continuous import SETS
from benchmarks.harness import Target, cpu_timed, quick, section, table
from riskcert.certificate import Call
from riskcert.data.seeds import Seed
from riskcert.scores import Rows, Terms
from riskcert.scores.score import NAMED
from riskcert.scores.score import Target as Classes

SCORES = ("precision", "f1", "balanced_accuracy", "f1_macro", "roc_auc")
MODELS = (
    HistGradientBoostingClassifier(max_iter=50, max_bins=63, max_leaf_nodes=8, random_state=0),
    make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
)
DELTA, RESAMPLES = 0.05, 1000
MOST_TRAINING, MOST_ROWS, MEAN_GROUP, ENOUGH_GROUPS = 2000, 4000, 4, 200
IN_GROUPS, GAIN, GAIN_IN_GROUPS = "In groups", "Gain", "Gain in groups"


class Trial(NamedTuple):
    """Held-out rows, with the challenger's and the baseline's chance of the positive class."""

    y: np.ndarray
    chances: list[np.ndarray]
    groups: np.ndarray


def trial_of(name, seed):
    """The rarer class is positive. Groups are runs of similar rows, of random lengths."""
    X, y = harness.tabular(name)
    y, rng = (y == np.bincount(y).argmin()).astype(int), np.random.default_rng(seed)
    training, held_out = np.split(rng.permutation(len(y)), [min(int(0.3 * len(y)), MOST_TRAINING)])
    held_out = held_out[:MOST_ROWS]
    chances = [clone(model).fit(X[training], y[training]).predict_proba(X[held_out])[:, 1] for model in MODELS]
    clusters = KMeans(20, n_init=1, random_state=seed).fit_predict(StandardScaler().fit_transform(X[held_out]))
    groups = np.empty(len(held_out), np.intp)
    groups[np.argsort(clusters, kind="stable")] = np.cumsum(rng.random(len(held_out)) < 1 / MEAN_GROUP)
    return Trial(y[held_out], chances, np.unique(groups, return_inverse=True)[1])


def resampled_scores(trial, chance, units, counts):
    """Every score for each row of `counts`, which says how often each unit was drawn."""
    weights = counts[:, units] / np.bincount(units)[units]
    kinds = 2 * trial.y + (chance > 0.5)
    tn, fp, fn, tp = (weights[:, kinds == kind].sum(axis=1) for kind in range(4))
    f1, other_f1 = 2 * tp / (2 * tp + fp + fn), 2 * tn / (2 * tn + fp + fn)
    return {
        "precision": tp / (tp + fp),
        "f1": f1,
        "balanced_accuracy": (tp / (tp + fn) + tn / (tn + fp)) / 2,
        "f1_macro": (f1 + other_f1) / 2,
        "roc_auc": resampled_auc(trial.y, chance, weights),
    }


def resampled_auc(y, chance, weights):
    """It keeps the few pairs within a group, which barely change its spread."""
    order = np.argsort(chance[y == 0])
    negatives = chance[y == 0][order]
    running = np.pad(weights[:, y == 0][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    under = sum(running[:, np.searchsorted(negatives, chance[y == 1], end)] for end in ("left", "right")) / 2
    return (weights[:, y == 1] * under).sum(axis=1) / (weights[:, y == 1].sum(axis=1) * running[:, -1])


def bootstrap_margins(trial, units, rng):
    """For each score, the percentile bootstrap's margin for the challenger and for its gain."""
    n = units.max() + 1
    counts = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), RESAMPLES)])
    with np.errstate(invalid="ignore"):
        new, old = (resampled_scores(trial, chance, units, counts) for chance in trial.chances)

    def margin(values):
        return values[0] - np.nanquantile(values[1:], DELTA)

    return {name: (margin(new[name]), margin(new[name] - old[name])) for name in SCORES}


def our_margin(name, trial, groups, *, gain):
    """The margin of one claim that has the whole failure probability."""
    score = NAMED[name](Classes(np.array([0, 1]), 1))
    outputs = trial.chances if score.needs == "scores" else [(chance > 0.5) * 1 for chance in trial.chances]
    new, old = (Rows(trial.y, output, groups) for output in outputs)
    call = Call(1 - DELTA)
    call.share("the claim", 1)
    terms = Terms(call, "the claim", 0.0, Seed(0, hashed=True))
    derivation = score.gap(new, old, terms) if gain else score.limit(new, terms)
    return derivation.bound(call) - derivation.shown.loss


def measured(trial, rng):
    """(claim, score, our margin, the bootstrap's, our seconds) for each claim."""
    by_row = bootstrap_margins(trial, np.arange(len(trial.y)), rng)
    claims = [(GAIN, None, True, by_row)]
    if trial.groups.max() + 1 >= ENOUGH_GROUPS:
        by_group = bootstrap_margins(trial, trial.groups, rng)
        claims += [(IN_GROUPS, trial.groups, False, by_group), (GAIN_IN_GROUPS, trial.groups, True, by_group)]
    for claim, groups, gain, theirs in claims:
        for name in SCORES:
            ours, seconds = cpu_timed(lambda: our_margin(name, trial, groups, gain=gain))  # noqa: B023
            yield claim, name, ours, theirs[name][1 if gain else 0], seconds


def many_classes(n_classes, rng, n=3000):
    """Our margin for macro F1 over the bootstrap's, on made-up classes of unequal size."""
    shares = np.linspace(1, 3, n_classes)
    y = rng.choice(n_classes, n, p=shares / shares.sum())
    said = np.where(rng.random(n) < 0.8, y, rng.integers(n_classes, size=n))
    model = SimpleNamespace(classes_=np.arange(n_classes), predict=lambda X: said[X[:, 0]])
    certificate = rc.certify(model, np.arange(n)[:, None], y, scoring="f1_macro").certificate
    shares = np.bincount(y * n_classes + said, minlength=n_classes**2) / n
    tables = rng.multinomial(n, shares, RESAMPLES).reshape(-1, n_classes, n_classes)
    resampled = (2 * np.einsum("rcc->rc", tables) / (tables.sum(axis=1) + tables.sum(axis=2))).mean(axis=1)
    observed = 1 - certificate.claim.observed
    return (observed - certificate.guarantee) / (observed - np.quantile(resampled, DELTA))


def main() -> None:
    warnings.simplefilter("ignore")
    sets, seeds = (("german-credit", "spambase"), 1) if quick() else (SETS, 3)
    rng, runs = np.random.default_rng(0), defaultdict(list)
    for name in sets:
        for seed in range(seeds):
            for claim, score, *figures in measured(trial_of(name, seed), rng):
                runs[claim, score].append(figures)

    medians, rows = {}, []
    for (claim, score), figures in runs.items():
        # Where a model is flawless the bootstrap has no margin, and so counts as infinitely narrower.
        shares = [ours / theirs if theirs > 1e-12 else np.inf for ours, theirs, _ in figures]
        ours, theirs, seconds = zip(*figures, strict=True)
        medians[claim, score] = median(shares)
        quartiles = "{:.3g} to {:.3g}".format(*np.quantile(shares, [0.25, 0.75], method="nearest"))
        points = [100 * median(ours), 100 * median(theirs)]
        rows.append([claim, f"`{score}`", len(shares), median(shares), quartiles, *points, max(seconds)])
    header = ["Claim", "Score", "Runs", "Ours / bootstrap", "Quartiles", "Ours, points", "Bootstrap, points"]
    counts = (3, 5, 10, 30)
    section(
        "Ratios in groups and against a baseline",
        f"""Boosted trees challenge a logistic regression on {len(sets)} two-class sets, with {seeds} seeds. Both are
        trained on 30% of the rows, at most {MOST_TRAINING:,}, and certified at 95% on at most {MOST_ROWS:,} others. The
        groups are made up: runs of rows from one k-means cluster, {MEAN_GROUP} long on average. Only runs with
        {ENOUGH_GROUPS} groups or more count for them. The rival is the one-sided percentile bootstrap with
        {RESAMPLES:,} resamples, paired for a gain and by cluster for groups. It has no guarantee. Figures are medians
        over the runs. The last table is for macro F1 on 3,000 made-up rows, of which about 80% are right.""",
        [
            Target("Gain in F1: margin / the paired bootstrap's", medians[GAIN, "f1"], "at most", 1.6),
            Target("F1 in groups: margin / the cluster bootstrap's", medians[IN_GROUPS, "f1"], "at most", 1.4),
        ],
        table([*header, "Longest, CPU seconds"], rows),
        table(
            ["Classes", *map(str, counts)],
            [["Ours / bootstrap", *(median(many_classes(each, rng) for _ in range(3 * seeds)) for each in counts)]],
        ),
    )


if __name__ == "__main__":
    main()
