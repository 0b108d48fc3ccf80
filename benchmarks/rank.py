"""How many pairs `rank` tells apart, against paired t tests with Holm's correction; and its speed.

It takes about a minute.
"""

import numpy as np
import polars as pl
from scipy import stats

import riskcert as rc
from benchmarks.harness import Target, cpu_timed, data_dir, quick, section, table
from riskcert.bounds.ranks import Relation, with_chains
from riskcert.checks import Floats

SWE_BENCH = "SWE-bench Verified"
BOARDS = {
    SWE_BENCH: "swebench_verified_resolved",
    "MBPP+": "mbpp_plus_pass1",
    "CRUXEval": "cruxeval_output_pass1",
    "LiveCodeBench": "livecodebench_pass1",
}
GOAL = 0.94


def by_t_tests(scores: Floats, delta: float = 0.05) -> Relation:
    """Two-sided paired t tests of all pairs with Holm's correction, and all that follows from those that pass."""
    size = scores.shape[1]
    ahead, behind = np.triu_indices(size, 1)
    t = np.concatenate([_t_scores(scores[:, [first]] - scores[:, first + 1 :]) for first in range(size - 1)])
    p = 2 * stats.t.sf(np.abs(t), len(scores) - 1)
    order = np.argsort(p)
    passed = order[np.logical_and.accumulate(p[order] <= delta / np.arange(len(p), 0, -1))]
    shown = np.zeros((size, size), bool)
    shown[ahead[passed], behind[passed]] = t[passed] > 0
    shown[behind[passed], ahead[passed]] = t[passed] < 0
    return with_chains(shown)


def _t_scores(leads: Floats) -> Floats:
    return leads.mean(axis=0) / np.maximum(leads.std(axis=0, ddof=1) / len(leads) ** 0.5, 1e-300)


def measured(name: str, scores: Floats) -> tuple[float, float, list[object]]:
    """The ratio of the pairs told apart, the seconds that `rank` took, and a row for the table."""
    board, seconds = cpu_timed(lambda: rc.rank(scores=scores))
    frame, theirs = board.to_frame(), int(by_t_tests(scores).sum())
    apart = int((frame["lower"].to_numpy()[:, None] > frame["upper"].to_numpy()).sum())
    n, size = scores.shape
    counts = [n, size, size * (size - 1) // 2, board.pairs_told_apart, theirs, apart]
    row = [name, *(f"{count:,}" for count in counts), f"{seconds:.2f}", f"{len(board.to_json()) / 1e6:.2f}"]
    return board.pairs_told_apart / theirs, seconds, row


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
        ratio, seconds, row = measured(name, scores[:, ::4] if quick() else scores)
        targets.append(Target(f"{name}: pairs told apart / those by t tests", ratio, "at least", GOAL))
        if name == SWE_BENCH:
            targets.append(Target(f"{name}: seconds", seconds, "at most", 2))
        rows.append(row)
    n, size = (2000, 20) if quick() else (10_000, 100)
    _, seconds, row = measured("Continuous, simulated", continuous(n, size))
    targets.append(Target(f"{size} candidates with {n:,} continuous results: seconds", seconds, "at most", 20))
    header = ["Board", "Examples", "Candidates", "Pairs", "Told apart", "By t tests", "By the limits alone"]
    section(
        "Ranks",
        """`rank` with its defaults. Its tests of pairs have a failure probability of 0.025, since the limits on the
        scores take the rest. The rival is two-sided paired t tests with Holm's correction, at the whole 0.05 and with
        no guarantee. Both count the pairs that follow from two others. Times are CPU seconds for a table in memory.""",
        targets,
        table([*header, "Seconds", "Certificate, MB"], [*rows, row]),
    )


if __name__ == "__main__":
    main()
