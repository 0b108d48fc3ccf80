"""Every selection method against Bonferroni, on real results and on the problems that each is for."""

import statistics
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from benchmarks.harness import Target, data_dir, geometric_mean, quick, results_file, section, table, tabular

SEEDS = range(3 if quick() else 20)
LEADERBOARDS = {
    "SWE-bench Verified": "swebench_verified_resolved",
    "HumanEval+": "humaneval_plus_pass1",
    "MBPP+": "mbpp_plus_pass1",
    "CIFAR-10": "cifar10_test_correct",
}
FURTHER = {"SWE-bench Pro": "swebench_pro_resolved", "Terminal-Bench 2 (graded)": "terminalbench2_pass_rate"}
GRADED = {"CRUXEval (graded)": "cruxeval_output_pass1", "LiveCodeBench (graded)": "livecodebench_pass1"}
GRID_SETS = ("german-credit", "magic", "phishing", "satimage", "segment", "spambase")
VARIANCE = ("empirical-bernstein", "unexpected-bernstein", "split-kl")
METHODS = [
    ("auto", None),
    ("occam", None),
    ("draw", None),
    *(("occam", inequality) for inequality in ("kl", "bentkus", "hoeffding", *VARIANCE)),
    *(("gibbs", inequality) for inequality in ("kl", "mcallester", *VARIANCE)),
    ("slab", "kl"),
    ("slab", "mcallester"),
]
# From a seed to a matrix of losses.
Problem = Callable[[int], Any]


def leaderboard(name: str) -> Any:
    return 1 - pd.read_csv(results_file(name), index_col=0).to_numpy(float)


@cache
def grid_errors(name: str, split: int) -> Any:
    X, y = tabular(name)
    train, test = np.array_split(np.random.default_rng(split).permutation(len(y))[:2000], 2)
    X = StandardScaler().fit(X[train]).transform(X)
    trees = product((2, 4, 6, 10), (1, 5, 20))
    models = [
        *(DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf, random_state=0) for depth, leaf in trees),
        *(KNeighborsClassifier(k, weights=how) for k, how in product((1, 5, 15, 45), ("uniform", "distance"))),
        *(LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.01, 0.1, 1, 10)),
        *(SVC(C=c, gamma=gamma) for c, gamma in product((0.1, 1, 10, 100), (0.001, 0.01, 0.1, 1))),
    ]
    return np.column_stack([model.fit(X[train], y[train]).predict(X[test]) != y[test] for model in models])


def grid(name: str, seed: int) -> Any:
    return grid_errors(name, seed % 5)


def equal(n: int, size: int, correlation: float = 0.0) -> Problem:
    def errors(seed: int) -> Any:
        shared, own = np.hsplit(np.random.default_rng(seed).normal(size=(n, size + 1)), [1])
        return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own < -0.5

    return errors


def steady(seed: int) -> Any:
    return np.random.default_rng(seed).normal(0.5, 0.05, (2000, 50))


def thresholds() -> Problem:
    magic = pd.read_csv(data_dir() / "tabular" / "magic.csv.gz")
    angle, hadron = magic["fAlpha"].to_numpy(), (magic["target"] == magic["target"].value_counts().idxmin()).to_numpy()
    cuts = np.linspace(0, 90, 5_000 if quick() else 100_000)  # the angle's range, known in advance

    def errors(seed: int) -> Any:
        rows = np.random.default_rng(seed).choice(len(magic), 1000, replace=False)
        return (angle[rows, None] > cuts) != hadron[rows, None]

    return errors


def bonferroni(losses: Any) -> rc.Certificate:
    is_binary = np.isin(losses, (0, 1)).all()
    return rc.select(losses=losses, method="occam", inequality="binomial" if is_binary else "bentkus").certificate


def some_of(name: str, size: int) -> Problem:
    losses = leaderboard(name)
    return lambda seed: losses[:, np.random.default_rng(seed).choice(losses.shape[1], size, replace=False)]


def best_of(name: str) -> Any:
    losses = leaderboard(name)
    return losses[:, [losses.mean(axis=0).argmin()]]


def shares(problem: Problem | Any) -> dict[str, list[float]]:
    """For each seed, the default's and a draw's margin over the best observed loss, as shares of Bonferroni's."""
    found: dict[str, list[float]] = {"auto": [], "draw": []}
    for seed in SEEDS:
        losses = problem(seed) if callable(problem) else problem
        rival = bonferroni(losses)
        best = rival.claim.observed
        for method, each in found.items():
            bound = rc.select(losses=losses, method=method, random_state=seed).certificate.bound
            each.append((bound - best) / (rival.bound - best))
    return found


def against_bonferroni() -> tuple[list[Target], str]:
    grids = {f"Grid on {name}": partial(grid, name) for name in GRID_SETS}
    independent = {
        f"{k} equal, independent candidates, n = {n:,}": equal(n, k) for n, k in ((500, 10), (1000, 50), (200, 300))
    }
    problems = {
        **{label: leaderboard(name) for label, name in (LEADERBOARDS | GRADED | FURTHER).items()},
        "CRUXEval's best alone": best_of("cruxeval_output_pass1"),
        "Five of CRUXEval's, at random": some_of("cruxeval_output_pass1", 5),
        **grids,
        "Steady scores (graded)": steady,
        "50 equal, correlated candidates, n = 1,000": equal(1000, 50, 0.8),
        **independent,
        "The 50 independent ones as graded results, 0 or 0.99": lambda seed: 0.99 * equal(1000, 50)(seed),
        "100,000 thresholds": thresholds(),
    }
    found = {label: shares(problem) for label, problem in problems.items()}
    means = {label: statistics.mean(each["auto"]) for label, each in found.items()}
    boards = geometric_mean(means[label] for label in LEADERBOARDS)
    figures = [
        ("SWE-bench Verified", means["SWE-bench Verified"], 0.82),
        ("The four 0-1 leaderboards, geometric mean", boards, 0.85),
        ("The same, against the further goal", boards, 0.70),
        ("The six grids, geometric mean", geometric_mean(means[label] for label in grids), 0.87),
        ("Equal, independent candidates, the worst of three shapes", max(means[label] for label in independent), 1.12),
        ("CRUXEval", means["CRUXEval (graded)"], 0.86),
        ("LiveCodeBench", means["LiveCodeBench (graded)"], 0.74),
        ("CRUXEval's best alone", means["CRUXEval's best alone"], 0.73),
        ("Five of CRUXEval's, at random", means["Five of CRUXEval's, at random"], 0.83),
        ("Terminal-Bench 2", means["Terminal-Bench 2 (graded)"], 0.81),
        ("Steady scores", means["Steady scores (graded)"], 0.15),
        ("100,000 thresholds, the median for `draw`", statistics.median(found["100,000 thresholds"]["draw"]), 0.70),
    ]
    rows = [
        [label, *(f"{statistics.mean(x):.3f} ± {statistics.stdev(x):.3f}" for x in each.values())]
        for label, each in found.items()
    ]
    targets = [Target(f"{what}: margin / Bonferroni's", value, "at most", goal) for what, value, goal in figures]
    return targets, included("shares", table(["Margin / Bonferroni's", "`auto`", "`draw`"], rows))


def every_method() -> tuple[list[Target], str]:
    labels = ["SWE-bench Verified", "HumanEval+", "CIFAR-10", "CRUXEval (graded)"]
    files = [leaderboard((LEADERBOARDS | GRADED)[label]) for label in labels]

    def bounds(**options: Any) -> list[float]:
        return [rc.select(losses=losses, **options).certificate.bound for losses in files]

    rivals = [bonferroni(losses).bound for losses in files]

    def row(label: str, values: list[float]) -> list[object]:
        cells = (f"**{x:.4f}**" if x < rival else f"{x:.4f}" for x, rival in zip(values, rivals, strict=True))
        return [label, *cells]

    rows: list[list[object]] = [["best observed loss", *(f"{losses.mean(axis=0).min():.4f}" for losses in files)]]
    rows.append(row("Bonferroni", rivals))
    for method, inequality in METHODS:
        label = f"`{method}`" + (f", `{inequality}`" if inequality else "")
        rows.append(row(label, bounds(method=method, inequality=inequality, random_state=0)))
    rows.append(row("`anytime`", bounds(anytime=True)))
    worst = max(np.max(np.divide(bounds(method="draw", random_state=seed), rivals)) for seed in SEEDS)
    target = Target("`draw` / Bonferroni: the worst bound over the four files and 20 draws", worst, "at most", 1.01)
    return [target], included("methods", table(["Bound on the loss", *labels], rows))


def named_inequalities() -> tuple[list[Target], str]:
    scores = steady(0)
    certificates = {name: rc.select(scores=scores, inequality=name).certificate for name in (None, "kl", *VARIANCE)}
    margins = {name: each.bound - each.claim.observed for name, each in certificates.items()}
    ratio = margins["empirical-bernstein"] / margins["kl"]
    target = Target("Steady scores: margin of `empirical-bernstein` / that of `kl`", ratio, "at most", 0.5)
    rows = [[f"`{name}`" if name else "the default", margin] for name, margin in margins.items()]
    return [target], table(["Steady scores", "Margin"], rows)


def included(name: str, text: str) -> str:
    """The markers let the page "Which method?" show a table without a second copy."""
    return f"<!-- --8<-- [start:{name}] -->\n\n{text}\n\n<!-- --8<-- [end:{name}] -->"


if __name__ == "__main__":
    targets, tables = zip(against_bonferroni(), every_method(), named_inequalities(), strict=True)
    section(
        "Selection methods",
        """At 95% confidence with a uniform prior; lower is tighter. Bonferroni takes the best observed candidate and
        its exact binomial bound at delta/K (Bentkus's bound on graded results); bold figures beat it. A margin is the
        bound minus the best observed loss. Shares are means over 20 seeds, ± the standard deviation; the simulated
        tables and the thresholds are sampled afresh for each seed. SWE-bench Verified is an illustration: it is public,
        and its rows come from 12 projects. A grid is 41 trees, neighbour, linear and kernel classifiers, fitted on half
        of at most 2,000 rows and scored on the rest, for five splits. Equal candidates err on 31% of the rows;
        the correlated ones share 80% of a normal score's variance. The thresholds are on one feature of MAGIC, on 1,000
        rows. The steady scores are 2,000 x 50 normal values with mean 0.5 and standard deviation 0.05.""",
        [target for some in targets for target in some],
        *tables,
    )
