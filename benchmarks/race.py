"""`race` against Bonferroni on the full table and against even spending; its use of the budget, and its own work."""

import time
import tracemalloc
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import riskcert as rc
from benchmarks.harness import Target, data_dir, geometric_mean, quick, section, table

TABLES = {
    "SWE-bench Verified": "results/swebench_verified_resolved",
    "CRUXEval": "results/cruxeval_output_pass1",
    "CIFAR-10": "results/cifar10_test_correct",
    "LiveCodeBench": "results/livecodebench_pass1",
    "MBPP+": "results/mbpp_plus_pass1",
    "HumanEval+": "results/humaneval_plus_pass1",
    "SWE-bench Pro": "evals/swebench_pro_resolved",
    "Terminal-Bench 2": "evals/terminalbench2_pass_rate",
}
SHARES = (0.05, 0.1, 0.2)
WAYS = ("Bonferroni", "select", *(f"race {share:.0%}" for share in SHARES), "even 10%")
FEW = (2, 3, 4, 5)
N_GROUPS = 200
# For each setting: how the groups' sizes are drawn, and the most that one price may be of another.
SETTINGS = {
    "Groups of 1 to 8": (lambda rng: rng.integers(1, 9, N_GROUPS), 1),
    "Groups with a long tail": (lambda rng: np.ceil(rng.lognormal(1, 1, N_GROUPS)).astype(int), 1),
    "Prices from 1 to 100": (None, 100),
    "Groups of 1 to 8, prices from 1 to 20": (lambda rng: rng.integers(1, 9, N_GROUPS), 20),
}


def load(file: str) -> np.ndarray:
    scores = pl.read_csv(data_dir() / f"{file}.csv", infer_schema_length=None)[:, 1:]
    return 1 - scores.to_numpy().astype(float)


def bonferroni(losses: np.ndarray) -> tuple[int, float]:
    is_graded = not np.isin(losses, (0, 1)).all()
    choice = rc.select(losses=losses, method="occam", inequality="bentkus" if is_graded else None)
    return choice.best, choice.certificate.bound


def raced(losses: np.ndarray, share: float, seed: int) -> tuple[int, float]:
    (n, size), rows = losses.shape, losses.tolist()
    options = {"budget": int(share * n * size), "higher_is_better": False, "random_state": seed}
    choice = rc.race(lambda j, i: rows[i][j], range(size), range(n), **options)
    return choice.best, choice.certificate.bound


def one_run(world: np.ndarray, seed: int) -> np.ndarray:
    """For each way: the bound's excess over the best true loss, and the pick's true loss."""
    rng = np.random.default_rng(seed)
    world = world[:, rng.permutation(world.shape[1])]  # so that ties favour nobody
    losses, truth = world[rng.integers(len(world), size=len(world))], world.mean(axis=0)
    default = rc.select(losses=losses)
    found = [bonferroni(losses), (default.best, default.certificate.bound)]
    found += [*(raced(losses, share, seed) for share in SHARES), bonferroni(losses[: len(losses) // 10])]
    return np.array([(bound - truth.min(), truth[pick]) for pick, bound in found])


def against_even(world: np.ndarray, size: int, seed: list[int]) -> tuple[float, float, float]:
    """How far the race's pick is behind that of even spending, and the excess of each one's bound."""
    rng = np.random.default_rng(seed)
    # Candidates that are far apart would be told apart by any way.
    strong = np.argsort(world.mean(axis=0))[: max(10, world.shape[1] // 3)]
    world = world[:, rng.choice(strong, size, replace=False)]
    losses, truth = world[rng.integers(len(world), size=1000)], world.mean(axis=0)
    each = rng.choice([100, 300])
    # Both ways start from the same rows, which takes most of the luck out of their difference.
    first_met: dict[int, int] = {}
    rows = losses.tolist()

    def evaluate(candidate: int, example: int) -> float:
        return rows[first_met.setdefault(example, len(first_met))][candidate]

    race = rc.race(evaluate, range(size), range(1000), budget=each * size, higher_is_better=False, random_state=rng)
    even = rc.select(losses=losses[:each], random_state=rng)
    behind = truth[race.best] - truth[even.best]
    return behind, race.certificate.bound - truth.min(), even.certificate.bound - truth.min()


def few_candidates(worlds: list[np.ndarray], runs: int) -> tuple[list[Target], str]:
    rows, beyond_noise = [], []
    for size in FEW:
        found = [against_even(world, size, [size, k, run]) for k, world in enumerate(worlds) for run in range(runs)]
        behind, race_excess, even_excess = 100 * np.array(found).T
        error = behind.std() / np.sqrt(len(behind))
        beyond_noise.append(behind.mean() - 2 * error)
        rows.append(
            [str(size), f"{behind.mean():+.2f} ± {error:.2f}", f"{race_excess.mean() / even_excess.mean():.2f}"]
        )
    what = "Points behind even spending less two standard errors, worst of 2 to 5 candidates"
    header = ["Candidates", "Behind even spending", "Excess / even spending's"]
    return [Target(what, max(beyond_noise), "at most", 0)], table(header, rows)


def unspent(world: np.ndarray, setting: str, baseline: int | None, seed: list[int]) -> float:
    """The share of the budget that is left, although it could have scored those still in the race on more examples."""
    rng = np.random.default_rng(seed)
    draw_sizes, price_ratio = SETTINGS[setting]
    size = rng.choice([3, 6, 12])
    groups = None if draw_sizes is None else np.repeat(np.arange(N_GROUPS), draw_sizes(rng))
    n = 1000 if groups is None else len(groups)
    world = world[:, rng.choice(world.shape[1], size, replace=False)]
    rows = world[rng.integers(len(world), size=n)].tolist()
    prices = price_ratio ** rng.random(size)
    budget = rng.choice([0.05, 0.15, 0.4]) * n * prices.sum()
    scored = set()

    def evaluate(candidate: int, example: int) -> float:
        scored.add(example)
        return rows[example][candidate]

    options = {"groups": groups, "candidate_costs": prices, "baseline": baseline, "random_state": rng}
    choice = rc.race(evaluate, range(size), range(n), budget=budget, higher_is_better=False, **options)
    is_live = choice.to_frame()["dropped_after"].is_null().to_numpy()
    still_to_buy = (n - len(scored)) * prices[is_live].sum()
    return min(budget - choice.cost, still_to_buy) / budget


def spending(worlds: list[np.ndarray], runs: int) -> tuple[list[Target], str]:
    rows, means, high = [], [], []
    for setting, baseline in product(SETTINGS, (None, 0)):
        left = [unspent(world, setting, baseline, [k, run]) for k, world in enumerate(worlds) for run in range(runs)]
        means.append(np.mean(left))
        high.append(np.quantile(left, 0.9))
        figures = [f"{share:.0%}" for share in (means[-1], high[-1], max(left))]
        rows.append([setting, "no" if baseline is None else "yes", *figures])
    targets = [
        Target(
            "Share of the budget unspent with groups or prices, mean of the worst setting", max(means), "at most", 0.1
        ),
        Target("The same, 90th percentile", max(high), "at most", 0.25),
    ]
    return targets, table(["Setting", "Baseline", "Unspent, mean", "90th percentile", "Most"], rows)


def overhead(budget: int, **options: object) -> tuple[float, int]:
    """Microseconds of CPU a call, with a function that does next to nothing; and the calls."""
    began = time.process_time()
    choice = rc.race(
        lambda j, i: hash((j, i)) % 1000 < 500 + j // 4,
        range(1000),
        range(100_000),
        budget=budget,
        higher_is_better=True,
        random_state=0,
        **options,
    )
    return 1e6 * (time.process_time() - began) / choice.calls, choice.calls


def peak_megabytes(budget: int) -> float:
    tracemalloc.start()
    overhead(budget)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    warnings.simplefilter("ignore")
    runs, tenth = 4 if quick() else 100, WAYS.index("race 10%")
    rows, ratios, shortfalls = [], [], {True: [], False: []}
    worlds = [load(file) for file in TABLES.values()]
    for name, world in zip(TABLES, worlds, strict=True):
        excess, true_loss = np.stack([one_run(world, seed) for seed in range(runs)]).T
        ratio, behind = excess.mean(axis=1) / excess[0].mean(), 100 * (true_loss - true_loss[0])
        error = (excess[tenth] - ratio[tenth] * excess[0]).std() / excess[0].mean() / np.sqrt(runs)
        cells = [f"{each:.2f}" for each in ratio[1:]]
        cells[tenth - 1] += f" ± {error:.2f}"
        picks = [f"{each.mean():+.2f} ± {each.std() / np.sqrt(runs):.2f}" for each in behind[tenth - 1 : tenth + 2]]
        rows.append([name, f"{len(world):,} x {world.shape[1]}", *cells, *picks])
        ratios.append(dict(zip(WAYS, ratio, strict=True)))
        shortfalls[len(world) >= 500].append(behind[tenth].mean())
    at_tenth, at_twentieth = (geometric_mean(each[way] for each in ratios) for way in ("race 10%", "race 5%"))
    few_runs, spending_runs = (2, 1) if quick() else (30, 8)
    few_targets, few_table = few_candidates(worlds, few_runs)
    spending_targets, spending_table = spending(worlds, spending_runs)
    with TemporaryDirectory() as folder:
        plain, (journalled, calls) = overhead(300_000)[0], overhead(300_000, journal=Path(folder, "journal"))
    threads = overhead(30_000 if quick() else 300_000, n_jobs=8)[0]
    section(
        "Racing",
        f"""Each table's rows are drawn with replacement {runs} times, so true losses are known. A way's excess is its
        bound minus the truly best loss, as a mean over the runs; it is shown as a share of that of Bonferroni (with
        Bentkus on graded results) on the full table. "Even" gives every candidate the same tenth of the rows. "Behind"
        is the pick's mean true loss minus that of the full table's pick, in points. ± is one standard error. The
        tables are public benchmarks, and so illustrations. The race's constants were set on these same tables. The
        work a call is CPU time with 1,000 candidates and 100,000 examples, over {calls:,} calls.""",
        [
            Target("Excess at 10% of the calls / Bonferroni's, geometric mean", at_tenth, "at most", 0.82),
            Target("The same at 5%", at_twentieth, "at most", 0.88),
            Target("Points behind at 10%, worst table of 500 rows or more", max(shortfalls[True]), "at most", 0.2),
            Target("Points behind at 10%, worst smaller table", max(shortfalls[False]), "at most", 2),
            *few_targets,
            *spending_targets,
            Target("Microseconds of own work a call", plain, "at most", 100),
            Target("The same with a journal", journalled, "at most", 100),
            Target("The same in eight threads", threads, "at most", 100),
        ],
        table(["Table", "Size", *WAYS[1:], *(f"Behind at {share:.0%}" for share in SHARES)], rows),
        f"A few candidates are drawn from a table's strongest third, or ten, {few_runs} times for each table. Even "
        "spending gives each of them 100 or 300 of 1,000 examples and calls `select`; the race gets the same budget.",
        few_table,
        f"For each setting, 3, 6 or 12 candidates race {spending_runs} times on each table, with 5%, 15% or 40% of the "
        f"full table's price. There are {N_GROUPS} groups, or 1,000 examples. Money counts as unspent only as far as "
        "it could have scored those still in the race on more examples.",
        spending_table,
        f"Peak memory: {peak_megabytes(30_000):.0f} MB for 30,000 calls, {peak_megabytes(300_000):.0f} MB for 300,000.",
    )


if __name__ == "__main__":
    main()
