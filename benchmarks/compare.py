"""The limits of `compare` against the usual approximate ones, on real pairs; and the exact limit's speed.

It takes about three minutes.
"""

import itertools
import math
import time
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import riskcert as rc
from benchmarks.harness import Target, quick, results_file, section, table
from riskcert.bounds.comparison import kl_lead
from riskcert.checks import Floats

BINARY = {
    "SWE-bench Verified": "swebench_verified_resolved",
    "MBPP+": "mbpp_plus_pass1",
    "CIFAR-10": "cifar10_test_correct",
    "SWE-bench Pro": "swebench_pro_resolved",
}
GRADED = {
    "CRUXEval (graded)": "cruxeval_output_pass1",
    "LiveCodeBench (graded)": "livecodebench_pass1",
    "Terminal-Bench 2 (graded)": "terminalbench2_pass_rate",
}
GOALS = dict.fromkeys(BINARY, 1.2) | dict(zip(GRADED, (1.15, 1.2, 1.35), strict=True))


def close_pairs(file: str) -> list[Floats]:
    """Examples x (baseline, challenger), for each two entries within 6 points. The better observed one challenges."""
    scores = pl.read_csv(results_file(file), infer_schema_length=None).to_numpy()[:, 1:].astype(float)
    means = scores.mean(axis=0)
    ordered = itertools.combinations(np.argsort(means, kind="stable"), 2)
    pairs = [scores[:, [i, j]] for i, j in ordered if means[j] - means[i] <= 0.06 + 1e-9]
    # Identical entries have no Wald margin to divide by.
    return [pair for pair in pairs if (pair[:, 0] != pair[:, 1]).any()][:: 20 if quick() else 1]


def real_pairs(name: str, file: str) -> tuple[Target, list[object]]:
    binary, ratios, separate, shown = name in BINARY, [], [], np.zeros(3, int)
    for pair in close_pairs(file):
        result, lead = rc.compare(scores=pair, baseline=0), pair[:, 1] - pair[:, 0]
        n, gain, harm = len(lead), lead.clip(0).sum(), (-lead).clip(0).sum()
        usual = (stats.norm.isf(0.05) * lead.std() if binary else stats.t.isf(0.05, n - 1) * lead.std(ddof=1)) / n**0.5
        ratios.append((lead.mean() - result.lower) / usual)
        separate.append((lead.mean() - kl_lead(gain=gain, harm=harm, n=n, delta=0.05)) / usual)
        if binary:
            p = stats.binomtest(result.wins, result.wins + result.losses, alternative="greater").pvalue
        else:
            p = stats.ttest_1samp(lead, 0, alternative="greater").pvalue
        shown += [result.verdict == "better", p <= 0.05, p <= 0.04]
    low, median, high = np.quantile(ratios, [0.1, 0.5, 0.9])
    what = f"{name}: median lower margin / the one-sided {'Wald' if binary else 'paired t'} margin"
    row = [name, len(ratios), f"{low:.2f} to {high:.2f}", f"{np.median(separate):.2f}", *shown]
    return Target(what, median, "at most", GOALS[name]), row


def slowest(n: int) -> float:
    """In seconds of CPU time, over outcomes from no disagreement to nothing else; the best of three tries each."""
    times = []
    for wins, losses in [(0, 0), (0.012, 0.002), (0.05, 0.05), (0.3, 0.3), (0.5, 0.45), (0.1, 0.5), (0.65, 0.35)]:
        limit = partial(rc.bounds.exact_lead, gain=round(wins * n), harm=round(losses * n), n=n, delta=0.04)
        best = math.inf
        for _ in range(1 if quick() else 3):
            start = time.process_time()
            limit()
            best = min(best, time.process_time() - start)
        times.append(best)
    return max(times)


if __name__ == "__main__":
    targets, rows = zip(*itertools.starmap(real_pairs, (BINARY | GRADED).items()), strict=True)
    header = ["Entries", "Pairs", "Ratio, 10th to 90th percentile", "Median ratio, gains and harms bounded apart"]
    section(
        "Comparisons",
        """`compare` with its defaults, on every two different entries whose means are within 6 points. Its lower limit
        has a failure probability of 0.04, since the upper one takes 0.01; the Wald and t margins have the whole 0.05,
        and no guarantee. The test is the one-sided exact sign test, or the paired t test on graded results. The better
        observed entry is the challenger for all methods alike. Times are the slowest of seven outcomes.""",
        [
            *targets,
            Target("The exact limit at n = 1,000, in ms", 1000 * slowest(1000), "at most", 50),
            Target("The exact limit at n = 1,000,000, in seconds", slowest(10**6), "at most", 1),
        ],
        table([*header, "Shown better", "The test at 0.05", "The test at 0.04"], rows),
    )
