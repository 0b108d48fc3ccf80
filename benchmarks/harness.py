"""What the benchmarks share: the data, timing, and the Markdown that each prints as its section of the figures page."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits


def data_dir() -> Path:
    folder = os.environ.get("RISKCERT_DATA")
    if not folder or not Path(folder).is_dir():
        sys.exit("Set RISKCERT_DATA to the folder of benchmark data; CONTRIBUTING.md lists what it holds.")
    return Path(folder)


def quick() -> bool:
    """Whether to run a small trial, whose figures are not for publication."""
    return "--quick" in sys.argv


@cache
def results_file(name: str) -> Path:
    """A table of per-example results, in whichever folder of the data holds it."""
    return next(data_dir().glob(f"*/{name}.csv"))


def tabular(name: str) -> tuple[Any, Any]:
    """A classification set as a float matrix (categories one-hot, gaps at the median) and integer labels."""
    import pandas as pd

    table = pd.read_csv(data_dir() / "tabular" / f"{name}.csv.gz")
    labels = pd.factorize(table.pop("target"), sort=True)[0]
    features = pd.get_dummies(table, dtype=float)
    return features.fillna(features.median()).to_numpy(dtype=float), labels


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def cpu_timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result and this process's CPU seconds on one thread, which other work on the machine changes little."""
    with threadpool_limits(1):
        start = time.process_time()
        result = work()
        return result, time.process_time() - start


def best_times(*works: Callable[[], Any], repeats: int = 5, timer: Callable[..., Any] = timed) -> list[float]:
    """The shortest time of each, taken in turns so that a slow spell of the machine hits them alike."""
    rounds = [[timer(work)[1] for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(list(values))


@dataclass(frozen=True)
class Target:
    """A measured figure beside its goal. `what` names the rival, as in "time / one logsumexp"."""

    what: str
    measured: float
    sense: Literal["at most", "at least"]
    goal: float

    @property
    def met(self) -> bool:
        return self.measured <= self.goal if self.sense == "at most" else self.measured >= self.goal


@dataclass(frozen=True)
class Comparison:
    """A figure against a rival's, in each of several runs.

    Attributes
    ----------
    runs : by (set, seed), a ratio; or a difference, if `ratio` is False.
    sense : "at most" if lower is better.
    goal : the target for the mean, if there is one.
    """

    what: str
    runs: Mapping[tuple[str, int], float]
    sense: Literal["at most", "at least"]
    goal: float | None = None
    ratio: bool = True

    def _mean(self, values: Iterable[float]) -> float:
        return geometric_mean(values) if self.ratio else statistics.fmean(values)

    def _means(self, axis: int) -> list[float]:
        labels = dict.fromkeys(run[axis] for run in self.runs)
        return [self._mean(value for run, value in self.runs.items() if run[axis] == label) for label in labels]

    @property
    def mean(self) -> float:
        """Each set counts once, however many runs it has."""
        return self._mean(self._means(0))

    @property
    def _gains(self) -> Any:
        """For each set, on a scale where 0 is level with the rival and more is better."""
        by_set = np.log(self._means(0)) if self.ratio else np.array(self._means(0))
        return by_set if self.sense == "at least" else -by_set

    @property
    def verdict(self) -> str:
        gains = self._gains
        if (
            len(gains) < 2
            or abs(gains.mean()) <= stdtrit(len(gains) - 1, 0.975) * gains.std(ddof=1) / len(gains) ** 0.5
        ):
            return "tie"
        return "ahead" if gains.mean() > 0 else "behind"

    def row(self) -> list[str]:
        def shown(value: float) -> str:
            return f"{value:.3g}" if self.ratio else f"{round(value, 2) + 0.0:+.2f}"

        spreads = [f"{shown(min(means))} to {shown(max(means))}" for means in (self._means(0), self._means(1))]
        worst = (max if self.sense == "at most" else min)(self.runs.values())
        behind, target = f"{(self._gains < 0).sum()} of {len(self._gains)}", ""
        if self.goal is not None:
            met = Target(self.what, self.mean, self.sense, self.goal).met
            target = f"{self.sense} {self.goal:g}: {'met' if met else '**missed**'}"
        return [self.what, shown(self.mean), *spreads, shown(worst), behind, self.verdict, target]


def comparisons(rows: Iterable[Comparison]) -> str:
    header = ["Figure", "Mean", "By set", "By seed", "Worst run", "Sets behind", "Verdict", "Target for the mean"]
    return table(header, [each.row() for each in rows])


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 12) + 0.0:.4g}"
    return str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def section(title: str, method: str, targets: Sequence[Target], *details: str) -> None:
    """Print a section: how it was measured, the targets, then any tables or remarks."""
    rows = [(t.what, float(t.measured), f"{t.sense} {t.goal:g}", "met" if t.met else "**missed**") for t in targets]
    parts = [f"## {title}", " ".join(method.split())]
    if rows:
        parts.append(table(["Figure", "Measured", "Target", "Verdict"], rows))
    print("\n\n".join([*parts, *details]) + "\n", flush=True)
