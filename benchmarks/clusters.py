"""Whether clustered rows end in a false certificate unasked, and independent ones are asked. It takes 20 minutes."""

from itertools import product

import numpy as np
import polars as pl

import riskcert as rc
from benchmarks.harness import Target, quick, section, table

RATE = 0.7
CORRELATIONS = (0.01, 0.05, 0.2, 0.5, 1.0)


def clustered_results(random: np.random.Generator, clusters: int, size: int, correlation: float) -> np.ndarray:
    """Each cluster has its own rate, from the beta distribution that gives its rows this correlation."""
    weight = 1 / correlation - 1
    rates = random.beta(RATE * weight, (1 - RATE) * weight, clusters) if weight else random.random(clusters) < RATE
    return random.random(clusters * size) < np.repeat(rates, size)


def is_asked_about(frame: pl.DataFrame, **options: str) -> bool:
    try:
        rc.read(frame, higher_is_better=True, **options)
    except rc.InputError:
        return True
    return False


def false_share(clusters: int, size: int, correlation: float, runs: int, **options: str) -> float:
    """The share of runs that certify more than the true rate, without a question."""
    random, false = np.random.default_rng([clusters, size, int(1000 * correlation)]), 0
    batches = [f"batch {row // size}" for row in range(clusters * size)]
    for _ in range(runs):
        passed = clustered_results(random, clusters, size, correlation)
        # A table that is not asked about gets the certificate of its bare results.
        if rc.select(scores=passed).certificate.guarantee > RATE:
            frame = pl.DataFrame({"id": range(len(passed)), "batch": batches, "model_a": passed})
            false += not is_asked_about(frame, **options)
    return false / runs


def asked_share(rows: int, runs: int) -> float:
    """For independent rows with a topic and a length that both matter, and small batches that do not."""
    random, asked = np.random.default_rng(rows), 0
    for _ in range(runs):
        topics, lengths = random.integers(0, 5, rows), random.integers(20, 200, rows)
        rates = 0.95 - 0.03 * topics - 0.4 * (lengths - 20) / 180
        frame = pl.DataFrame(
            {
                "id": range(rows),
                "area": [f"area {topic}" for topic in topics],
                "size": lengths,
                "batch": [f"batch {number}" for number in random.integers(0, rows // 5, rows)],
                "model_a": random.random(rows) < rates,
                "model_b": random.random(rows) < rates,
            }
        )
        asked += is_asked_about(frame)
    return asked / runs


def main() -> None:
    runs = 10 if quick() else 2000
    shapes = list(product((20, 100), (2, 10, 50)))
    shares = np.array([[false_share(*shape, each, runs) for each in CORRELATIONS] for shape in shapes])
    asked = np.mean([asked_share(rows, runs // 2) for rows in (200, 1000)])
    section(
        "Clusters in unused columns",
        f"""One candidate with a true rate of {RATE:.0%} is certified at 95% on clustered rows, {runs:,} times in each
        setting. The table gives the percentage of runs that end in a false certificate without a question, for each
        correlation within a cluster. The independent tables have 200 or 1,000 rows, two candidates, and three other
        columns: a topic and a length that both affect the results, and batches of about five rows that do not.""",
        [
            Target("False without a question, worst setting, %", 100 * shares.max(), "at most", 8),
            Target("False without a question, mean of the settings, %", 100 * shares.mean(), "at most", 5),
            Target("Independent tables that are asked about, %", 100 * asked, "at most", 2),
        ],
        table(
            ["Clusters", "Rows in each", *map(str, CORRELATIONS)],
            [[*shape, *(100 * row)] for shape, row in zip(shapes, shares, strict=True)],
        ),
    )


if __name__ == "__main__":
    main()
