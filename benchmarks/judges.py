"""A judge that a few human labels correct: its margin against the labels alone, and against PPI++."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

import riskcert as rc
from benchmarks.harness import Target, data_dir, quick, section, table

ROWS, LABELS, DELTA = 4000, 200, 0.05

# Draws the judge's and the human's losses on so many rows.
Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class World:
    name: str
    draw: Draw
    risk: float
    goal: float | None = None


def verdicts(risk: float, missed: float, false_alarms: float, rng: np.random.Generator, size: int):
    """The judge passes the share `missed` of the failures, and fails the share `false_alarms` of the others."""
    human = rng.random(size) < risk
    is_wrong = rng.random(size) < np.where(human, missed, false_alarms)
    return (human ^ is_wrong).astype(float), human.astype(float)


def simulated(name: str, risk: float, missed: float, false_alarms: float, goal: float | None = None) -> World:
    return World(name, partial(verdicts, risk, missed, false_alarms), risk, goal)


def llmbar() -> World:
    rows = pl.read_csv(data_dir() / "evals" / "judge_llmbar_pairwise.csv")
    losses = 1 - rows.select("judge", "human").to_numpy().astype(float)

    def resampled(rng: np.random.Generator, size: int):
        return tuple(losses[rng.integers(len(losses), size=size)].T)

    return World("LLMBar's rows, resampled", resampled, losses[:, 1].mean(), 0.92)


def worlds() -> list[World]:
    return [
        simulated("30% fail; the judge agrees on 93%", 0.3, 0.07, 0.07, goal=0.78),
        simulated("30% fail; it agrees on 85%", 0.3, 0.15, 0.15),
        simulated("30% fail; it agrees on 75%", 0.3, 0.25, 0.25),
        simulated("30% fail; it tosses a coin", 0.3, 0.5, 0.5),
        llmbar(),
        simulated("10% fail; it agrees on 93%", 0.1, 0.07, 0.07),
        simulated("2% fail; it misses a fifth of those, and agrees on 98.6%", 0.02, 0.2, 0.01, goal=1.1),
        simulated("2% fail; it agrees on 93%", 0.02, 0.07, 0.07, goal=1.1),
        simulated("0.5% fail; it agrees on 99%", 0.005, 0.01, 0.01, goal=1.1),
    ]


def ppi_plus_plus(judge: np.ndarray, labels: np.ndarray) -> float:
    """The normal upper limit on a mean, with the judge's weight tuned on the labels and kept within [0, 1]."""
    is_labelled = ~np.isnan(labels)
    human, paired, others = labels[is_labelled], judge[is_labelled], judge[~is_labelled]
    spread = (1 + len(human) / len(others)) * judge.var(ddof=1)
    weight = np.clip(np.cov(human, paired)[0, 1] / spread, 0, 1) if spread else 0.0
    residuals = human - weight * paired
    variance = residuals.var(ddof=1) / len(human) + weight**2 * others.var(ddof=1) / len(others)
    return float(residuals.mean() + weight * others.mean() - ndtri(DELTA) * np.sqrt(variance))


def limits(world: World, rng: np.random.Generator) -> tuple[float, float, float]:
    """Ours, that from the labels alone, and PPI++. Ours is NaN if the labels were refused as no random draw."""
    judge, human = world.draw(rng, ROWS)
    drawn = rng.choice(ROWS, LABELS, replace=False)
    labels = np.full(ROWS, np.nan)
    labels[drawn] = human[drawn]
    try:
        ours = rc.select(losses=judge, human=labels).certificate.bound
    except rc.InputError:
        ours = np.nan
    return ours, rc.bounds.dirichlet(values=human[drawn], delta=DELTA), ppi_plus_plus(judge, labels)


def main() -> None:
    trials = 40 if quick() else 800
    targets, rows, refused = [], [], 0
    for number, world in enumerate(worlds()):
        found = np.array([limits(world, np.random.default_rng([number, trial])) for trial in range(trials)])
        is_refused = np.isnan(found[:, 0])
        refused += int(is_refused.sum())
        found = found[~is_refused]
        ours, alone, ppi = found.mean(axis=0) - world.risk
        our_misses, _, ppi_misses = (found < world.risk).mean(axis=0)
        shares = f"{ours / alone:.2f}", f"{our_misses:.1%}", f"{ppi / alone:.2f}", f"{ppi_misses:.1%}"
        rows.append([world.name, f"{alone:.4f}", *shares])
        if world.goal is not None:
            targets.append(Target(f"Margin / labels alone: {world.name}", ours / alone, "at most", world.goal))
    method = f"""
        {LABELS} of {ROWS:,} rows have a label, in each of {trials:,} samples. A margin is the mean distance from the
        true loss to a one-sided 95% limit. The labels alone get the Dirichlet limit, which is then the exact binomial
        one. PPI++ is a normal approximation with a tuned weight, and no guarantee. A miss is a limit below the true
        loss; 5% are allowed. LLMBar's 466 rows (Zeng et al.) have GPT-4 as the judge, and the human labels of MT-Bench,
        LLMEval^2 and FairEval. All other labels are simulated. Of the {trials * len(rows):,} samples, {refused:,} were
        refused as no random draw, and are left out for all three.
    """
    header = ["World", "Margin, labels alone", "riskcert / that", "Its misses", "PPI++ / that", "Its misses"]
    section("Judges", method, targets, table(header, rows))


if __name__ == "__main__":
    main()
