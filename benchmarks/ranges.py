"""The warning about a column that lies far outside what a model was made from: false alarms, and changes of unit."""

import numpy as np
import polars as pl

from benchmarks import harness
from riskcert.estimators.ranges import far_outside, ranges_of

MODEL_ROWS = (100, 10_000)
NEW_ROWS = (1, 10, 100, 2000)
FACTORS = (2.2, 12, 100, 365, 1000)


def numeric_tables():
    """The columns of numbers of every set that has some, heavy tails included."""
    for folder in ("tabular", "regression"):
        for path in sorted((harness.data_dir() / folder).glob("*.csv.gz")):
            frame = pl.read_csv(path, infer_schema_length=None, null_values=["?"]).drop("target")
            numbers = frame.select(pl.selectors.numeric())
            if numbers.width:
                yield path.name.removesuffix(".csv.gz"), numbers.to_numpy().astype(float)


def split(matrix, n_rows, rng):
    """The ranges of some rows, at most half of the table, and all the other rows in random order."""
    shuffled = matrix[rng.permutation(len(matrix))]
    cut = min(n_rows, len(matrix) // 2)
    return ranges_of(shuffled[:cut]), shuffled[cut:]


def warns(ranges, rows):
    return bool(far_outside([str(place) for place in range(rows.shape[1])], ranges, rows))


def false_alarm_rate(matrix, n_model_rows, n_new_rows, repeats, rng):
    alarms = []
    for _ in range(repeats):
        ranges, others = split(matrix, n_model_rows, rng)
        for _ in range(10):
            drawn = rng.choice(len(others), min(n_new_rows, len(others)), replace=False)
            alarms.append(warns(ranges, others[drawn]))
    return np.mean(alarms)


def only(ranges, place):
    """The ranges with those of all other columns blank, so that no false alarm counts as a catch."""
    kept = np.full_like(ranges, np.nan)
    kept[place] = ranges[place]
    return kept


def share_caught(matrix, factor, n_new_rows, rng):
    """Each column in turn is multiplied by `factor`, and the others stay as they are."""
    ranges, others = split(matrix, MODEL_ROWS[-1], rng)
    caught = []
    for place in range(matrix.shape[1]):
        rows = others[rng.choice(len(others), min(n_new_rows, len(others)), replace=False)]
        rows[:, place] *= factor
        caught.append(warns(only(ranges, place), rows))
    return np.mean(caught)


def main():
    rng = np.random.default_rng(0)
    tables = dict(numeric_tables())
    repeats = 2 if harness.quick() else 20
    alarms, overall = [], []
    for n_model_rows in MODEL_ROWS:
        for n_new_rows in NEW_ROWS:
            rates = {
                name: false_alarm_rate(each, n_model_rows, n_new_rows, repeats, rng) for name, each in tables.items()
            }
            worst = max(rates, key=rates.get)
            overall.append(np.mean(list(rates.values())))
            worst_text = f"{rates[worst]:.1%} ({worst})" if rates[worst] else "0%"
            alarms.append([f"{n_model_rows:,}", f"{n_new_rows:,}", f"{overall[-1]:.2%}", worst_text])
    caught = []
    for factor in FACTORS:
        line = [f"{factor:,}"]
        for n_new_rows in (100, 1):
            for change in (factor, 1 / factor):
                line.append(f"{np.mean([share_caught(each, change, n_new_rows, rng) for each in tables.values()]):.0%}")
        caught.append(line)
    harness.section(
        "Columns far outside the model's range",
        f"""On the {len(tables)} sets that have numbers. The ranges come from random rows, at most half of a set, and
        the new table from the others. A false alarm is a warning about any column; each line has {10 * repeats} new
        tables a set. For a change of unit, each column in turn is multiplied or divided, under the larger model. The
        shares are means over the sets.""",
        [harness.Target("false alarms in the worst line, % of new tables", 100 * max(overall), "at most", 1)],
        harness.table(["Model's rows, at most", "New rows, at most", "False alarms", "Worst set"], alarms),
        harness.table(
            ["Factor", "Caught in 100 rows: times", "Divided", "Caught in one row: times", "Divided"], caught
        ),
    )


if __name__ == "__main__":
    main()
