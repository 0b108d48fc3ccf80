"""How often `compare` finds a true gain on few units: by the mean, by wins, and by the approximate t limits.

It takes about a minute.
"""

import numpy as np

import riskcert as rc
from benchmarks.harness import quick, section, table

# Each design has its number of examples, and the size of a group if the group is the unit.
DESIGNS = {"20 groups of 10": (200, 10), "60 examples": (60, None), "200 examples": (200, None)}
REPEATS = 4
SHIFT = 0.2  # on the hidden scale. Rounding to the grades 1 to 5 leaves a gain of about 0.17.


def graded(rng: np.random.Generator, n_examples: int, shift: float) -> np.ndarray:
    """Examples x (baseline, challenger): the mean of four noisy grades from 1 to 5."""
    quality = rng.normal(3.5, 0.8, (n_examples, 1, 1)) + np.array([0, shift])[:, None]
    grades = np.rint(quality + rng.normal(0, 0.8, (n_examples, 2, REPEATS)))
    return grades.clip(1, 5).mean(axis=2)


def shares_found(n_examples: int, group_size: int | None, shift: float, runs: int) -> list[float]:
    """The share of runs that say "better": by the t limits, by the mean, and by wins."""
    groups = None if group_size is None else np.arange(n_examples) // group_size
    found = np.zeros(3)
    for run in range(runs):
        scores = graded(np.random.default_rng([n_examples, group_size or 0, run]), n_examples, shift)
        options = {"scores": scores, "baseline": 0, "value_range": (1, 5), "groups": groups}
        by_mean = rc.compare(**options, approximate=True)
        by_wins = rc.compare(**options, scoring="wins")
        found += [verdict == "better" for verdict in (by_mean.verdict, by_mean.guaranteed_verdict, by_wins.verdict)]
    return (found / runs).tolist()


if __name__ == "__main__":
    runs = 10 if quick() else 200
    gain = np.diff(graded(np.random.default_rng(0), 200_000, SHIFT).mean(axis=0))[0]
    with_gain = {name: shares_found(*design, SHIFT, runs) for name, design in DESIGNS.items()}
    without = {name: shares_found(*design, 0.0, runs) for name, design in DESIGNS.items()}
    rows = [[name, *(f"{share:.2f}" for share in (*with_gain[name], *without[name]))] for name in DESIGNS]
    methods = ["Paired t (no guarantee)", "Mean", "Wins"]
    section(
        "Small sets",
        f"""The share of {runs} simulated runs in which `compare` says "better", by default. Results are the means
        of {REPEATS} grades from 1 to 5, and the true gain is {gain:.2f}. The last three columns have no true gain, so
        there "better" is wrong; the lower limit may fail in 0.04 of runs. Groups are made of independent examples.
        Wins answer another question than the mean: how often the challenger is ahead, and not by how much.""",
        [],
        table(["Units", *methods, *(f"No gain: {name.lower()}" for name in methods)], rows),
    )
