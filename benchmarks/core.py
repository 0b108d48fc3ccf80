"""The speed of the bounds and of selection."""

import compileall
import math
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

import riskcert as rc
from benchmarks.harness import Target, best_times, data_dir, quick, section

RNG = np.random.default_rng(0)
SHRINK = 10 if quick() else 1


def kl_inverse() -> Target:
    q, epsilon = RNG.uniform(0.001, 0.9, 10**6 // SHRINK), RNG.uniform(1e-4, 0.5, 10**6 // SHRINK)
    few = list(zip(q[:5000].tolist(), epsilon[:5000].tolist(), strict=True))

    def excess(p: float, q: float, epsilon: float) -> float:
        return q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p)) - epsilon

    def loop() -> list[float]:
        return [brentq(excess, pair[0], 1 - 1e-15, args=pair, xtol=1e-12) for pair in few]

    assert np.allclose(loop(), rc.bounds.kl_inverse(q, epsilon)[:5000], rtol=0, atol=1e-11)
    ours, rival = best_times(lambda: rc.bounds.kl_inverse(q, epsilon), loop)
    speed = (rival / len(few)) / (ours / len(q))
    return Target("`kl_inverse` on 10^6 values: speed per value / a `brentq` loop's", speed, "at least", 100)


def matrix(kind: str) -> list[Target]:
    losses = RNG.random((20_000 // SHRINK, 10_000), dtype=np.float32)
    if kind == "0-1":
        np.less(losses, RNG.uniform(0.1, 0.5, 10_000), out=losses)
    ours, occam, rival = best_times(
        lambda: rc.select(losses=losses),
        lambda: rc.select(losses=losses, method="occam"),
        lambda: losses.sum(axis=0, dtype=np.float64),
    )
    tracemalloc.start()
    rc.select(losses=losses)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    what = f"`select` on 20,000 x 10,000 {kind} float32"
    return [
        Target(f"{what}: time / a float64 column sum", ours / rival, "at most", 3 if kind == "0-1" else 2),
        Target(f"{what}, `occam`: time / a float64 column sum", occam / rival, "at most", 1.5),
        Target(f"{what}: extra memory / the matrix", peak / losses.nbytes, "at most", 0.05),
    ]


def means() -> Target:
    size = 10**7 // SHRINK
    losses, log_prior = RNG.binomial(1000, RNG.uniform(0.1, 0.5, size)) / 1000, RNG.normal(-20, 2, size)
    ours, rival = best_times(
        lambda: rc.select_from_means(losses=losses, n_examples=1000, log_prior=log_prior, binary=True),
        lambda: logsumexp(log_prior),
    )
    return Target("`select_from_means` on 10^7 candidates: time / one `logsumexp`", ours / rival, "at most", 2.5)


def command() -> Target:
    table = data_dir() / "results" / "swebench_verified_resolved.csv"
    select = [Path(sys.executable).with_name("riskcert"), "select", table, "--scores"]
    # As pip does on installing, and did for the rival's imports. An editable install may have no bytecode.
    compileall.compile_dir(Path(rc.__file__).parent, quiet=1)
    imports = [sys.executable, "-c", "import numpy, scipy.special, polars"]
    ours, rival = best_times(
        lambda: subprocess.run(select, check=True, capture_output=True),
        lambda: subprocess.run(imports, check=True),
        repeats=9,
    )
    return Target(
        "`riskcert select` on SWE-bench: time / importing NumPy, SciPy and polars", ours / rival, "at most", 1.8
    )


if __name__ == "__main__":
    section(
        "Speed of selection",
        """Shortest of at least five runs each, taken in turns, with every input check included. The `brentq` loop uses
        `math.log` and `xtol=1e-12` on the first 5,000 values. The means are of 0-1 losses, under a non-uniform
        prior. The command and its rival both start from compiled bytecode.""",
        [kl_inverse(), *matrix("0-1"), *matrix("graded"), means(), command()],
    )
