"""Store a certificate of each kind that uses random numbers, on sorted rows. It replaces nothing.

Its argument names the folder: "constant" under riskcert 0.2.0, and "hashed" under later code.
"""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from riskcert.cli import main

FOLDER = Path(__file__).parent / "seeded"
# The command and its options, by the table that it reads and a name.
COMMANDS = {
    ("binary", "auto"): "select --scores",
    ("binary", "draw"): "select --scores --method draw --random-state 3",
    ("graded", "auto"): "select --scores --baseline a --random-state 3",
    ("graded", "draw"): "select --scores --method draw --random-state 3",
    ("graded", "compare"): "compare --scores --baseline a --tolerance 0.5",
    ("graded", "counted"): "select --scores --candidates-tried 9",
    ("scores", "auc"): "select --label-column label --scoring roc_auc",
    ("scores", "error"): "select --label-column label --scoring neg_mean_absolute_error --error-scale 3",
    ("long", "auto"): "select --scores",
}


def tables():
    rng = np.random.default_rng(0)
    label = (rng.random(150) < 0.2).astype(int)
    return {
        "binary": pl.DataFrame({name: (rng.random(150) < 0.7).astype(int) for name in "abcd"}),
        "graded": pl.DataFrame({name: rng.random(150).round(2) for name in "abcd"}),
        "scores": pl.DataFrame({"a": rng.normal(2 * label).round(2), "label": label}),
        "long": pl.DataFrame({name: (rng.random(17_000) < 0.7).astype(int) for name in "ab"}),
    }


if __name__ == "__main__":
    (FOLDER / sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with chdir(FOLDER):
        for name, table in tables().items():
            if not Path(f"{name}.parquet").exists():
                table.sort(table.columns).write_parquet(f"{name}.parquet")
        for (table, name), command in COMMANDS.items():
            if not (out := Path(sys.argv[1], f"{table}-{name}.json")).exists():
                main([*command.split(), f"{table}.parquet", "--out", str(out)])
