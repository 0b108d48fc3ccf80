"""How many pairs `rank` tells apart, against paired t tests with Holm's correction; and its speed.

It takes about a minute.
"""

import numpy as np
import polars as pl
from scipy import stats

import riskcert as rc
from benchmarks.harness import Target, cpu_timed, data_dir, quick, section, table
from riskcert.bounds.ranks import with_chains
from riskcert.checks import Floats

SWE_BENCH = "SWE-bench Verified"
BOARDS = {
    SWE_BENCH: "swebench_verified_resolved",
    "MBPP+": "mbpp_plus_pass1",
    "CRUXEval": "cruxeval_output_pass1",
    "LiveCodeBench": "livecodebench_pass1",
}
GOAL = 0.94


def by_t_tests(scores: Floats, *, two_sided: bool, delta: float = 0.05) -> int:
    """How many pairs the paired t tests tell apart under Holm's correction, with all that follow from those."""
    size = scores.shape[1]
    first, second = np.triu_indices(size, 1)
    t = np.concatenate([_t_scores(scores[:, [each]] - scores[:, each + 1 :]) for each in range(size - 1)])
    p = stats.t.sf(np.abs(t), len(scores) - 1)
    n_before = np.arange(len(p))
    # A two-sided test that passes takes both of its pair's directions out of the count.
    n_left = 2 * len(p) - (2 * n_before if two_sided else n_before)
    order = np.argsort(p)
    passed = order[np.logical_and.accumulate(p[order] <= delta / n_left)]
    shown = np.zeros((size, size), bool)
    shown[first[passed], second[passed]] = t[passed] > 0
    shown[second[passed], first[passed]] = t[passed] < 0
    return int(with_chains(shown).sum())


def _t_scores(leads: Floats) -> Floats:
    return leads.mean(axis=0) / np.maximum(leads.std(axis=0, ddof=1) / len(leads) ** 0.5, 1e-300)


def measured(name: str, scores: Floats) -> tuple[list[Target], float, list[object]]:
    """The pairs told apart as a share of each rival's, the seconds that `rank` took, and a row for the table."""
    board, seconds = cpu_timed(lambda: rc.rank(scores=scores))
    rivals = {"one-sided": by_t_tests(scores, two_sided=False), "two-sided": by_t_tests(scores, two_sided=True)}
    targets = [
        Target(f"{name}: pairs told apart / those by {sides} t tests", board.pairs_told_apart / count, "at least", GOAL)
        for sides, count in rivals.items()
    ]
    frame, (n, size) = board.to_frame(), scores.shape
    apart = int((frame["lower"].to_numpy()[:, None] > frame["upper"].to_numpy()).sum())
    counts = [n, size, size * (size - 1) // 2, board.pairs_told_apart, *rivals.values(), apart]
    row = [name, *(f"{count:,}" for count in counts), f"{seconds:.2f}", f"{len(board.to_json()) / 1e6:.2f}"]
    return targets, seconds, row


def continuous(n: int, size: int) -> Floats:
    """Scores with no two alike. The candidates are so close that many pairs lie near the level of their test."""
    rng = np.random.default_rng(0)
    difficulty, luck = rng.normal(size=(n, 1)), rng.normal(size=(n, size))
    return 1 / (1 + np.exp(difficulty + luck - np.linspace(0, 0.3, size)))


def main() -> None:
    rc.rank(scores=np.eye(2))  # The first call imports modules, which is not to be timed.
    targets, rows = [], []
    for name, file in BOARDS.items():
        scores = pl.read_csv(data_dir() / "results" / f"{file}.csv").to_numpy()[:, 1:].astype(float)
        ratios, seconds, row = measured(name, scores[:, ::4] if quick() else scores)
        targets += ratios
        if name == SWE_BENCH:
            targets.append(Target(f"{name}: seconds", seconds, "at most", 2))
        rows.append(row)
    n, size = (2000, 20) if quick() else (10_000, 100)
    _, seconds, row = measured("Continuous, simulated", continuous(n, size))
    targets.append(Target(f"{size} candidates with {n:,} continuous results: seconds", seconds, "at most", 20))
    header = ["Board", "Examples", "Candidates", "Pairs", "Told apart", "One-sided t", "Two-sided t"]
    section(
        "Ranks",
        """`rank` with its defaults. Its tests of pairs have a failure probability of 0.025, since the limits on the
        scores take the rest. The rivals are paired t tests with Holm's correction, at the whole 0.05 and with no
        guarantee. The one-sided ones are of all ordered pairs, as riskcert's are. The two-sided ones are the usual
        choice and tell more apart, but Holm's proof does not cover which of two they put ahead. All count the pairs
        that follow from two others. Times are CPU seconds for a table in memory.""",
        targets,
        table([*header, "By the limits alone", "Seconds", "Certificate, MB"], [*rows, row]),
    )


if __name__ == "__main__":
    main()
