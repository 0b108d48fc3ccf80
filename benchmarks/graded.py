"""The Dirichlet limit beside the t interval: its margin on groups, its misses on skewed results, and its speed."""

import math
import statistics
from collections.abc import Callable

import numpy as np
from scipy import stats

import riskcert as rc
from benchmarks.harness import Target, best_times, quick, section, table
from riskcert.checks import Floats

RUNS = 40 if quick() else 2000
SIZES = (20, 50, 200, 1000)
# Each draws n losses, and comes with their true mean.
SKEWED: dict[str, tuple[Callable[[np.random.Generator, int], Floats], float]] = {
    "Mostly small losses: Beta(0.2, 4)": (lambda rng, n: rng.beta(0.2, 4, n), 0.2 / 4.2),
    "Marks from 1 to 5, four in five at the top": (
        lambda rng, n: rng.choice([0, 0.25, 0.5, 0.75, 1], n, p=[0.8, 0.12, 0.04, 0.02, 0.02]),
        0.085,
    ),
    "Losses up to 0.1, and one disaster in a hundred": (
        lambda rng, n: np.where(rng.random(n) < 0.01, 1, rng.uniform(0, 0.1, n)),
        0.01 + 0.99 * 0.05,
    ),
}


def t_margin(losses: Floats) -> float:
    return float(stats.t.isf(0.05, len(losses) - 1) * losses.std(ddof=1) / math.sqrt(len(losses)))


def groups() -> Target:
    ratios = []
    for seed in range(RUNS // 10):
        rng = np.random.default_rng(seed)
        group = np.repeat(np.arange(100), rng.integers(1, 9, 100))
        wrong = rng.random(len(group)) < rng.beta(2, 5, 100)[group]
        means = np.bincount(group, wrong) / np.bincount(group)
        ratios.append((rc.select(losses=wrong, groups=group).certificate.bound - means.mean()) / t_margin(means))
    return Target("100 groups of up to 8 rows: median margin / the t margin", statistics.median(ratios), "at most", 1.2)


def misses() -> tuple[Target, str]:
    rows, worst = [], 0.0
    for name, (draw, truth) in SKEWED.items():
        for n in SIZES:
            samples = [draw(np.random.default_rng([n, run]), n) for run in range(RUNS)]
            ours = np.array([rc.bounds.dirichlet(values=losses, delta=0.05) for losses in samples])
            means, margins = np.array([(losses.mean(), t_margin(losses)) for losses in samples]).T
            missed = float(np.mean(ours < truth))
            worst = max(worst, missed)
            ratio = np.mean(ours - means) / np.mean(margins)
            rows.append([name, n, f"{np.mean(means + margins < truth):.1%}", f"{missed:.1%}", f"{ratio:.2f}"])
    target = Target("Skewed results: the share of runs that our limit misses, at worst", worst, "at most", 0.05)
    return target, table(["Results", "n", "The t interval misses", "Ours misses", "Mean margin / t's"], rows)


def speed() -> list[Target]:
    rng = np.random.default_rng(0)
    levels, counts, distinct = np.linspace(0, 1, 10), rng.integers(10, 200, 10), rng.random(10**6)
    few, many = best_times(
        lambda: rc.bounds.dirichlet(values=levels, counts=counts, delta=0.05),
        lambda: rc.bounds.dirichlet(values=distinct, delta=0.05),
    )
    return [
        Target("One limit on 10 levels, in ms", 1000 * few, "at most", 2),
        Target("One limit on 10^6 distinct values, in seconds", many, "at most", 0.3),
    ]


if __name__ == "__main__":
    coverage, shown = misses()
    section(
        "Graded results",
        f"""One candidate at 95% confidence, against the one-sided t interval, which has no guarantee. A limit misses if
        it lies below the true mean loss, which may happen in 5% of runs; there are {RUNS:,} runs for each row. The t
        interval's misses are the reason to pay what is left of the difference in margins. The groups have 1 to 8 rows,
        and each has an error rate of its own, drawn from Beta(2, 5).""",
        [groups(), coverage, *speed()],
        shown,
    )
