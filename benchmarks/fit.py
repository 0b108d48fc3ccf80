"""`riskcert fit` from the command line, beside boosted trees with a hold-out set."""

import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import beta
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from benchmarks import harness
from riskcert import cli


def path_of(name):
    return harness.data_dir() / "tabular" / f"{name}.csv.gz"


def rival_bound(name, seed):
    X_train, X_test, y_train, y_test = train_test_split(*harness.tabular(name), test_size=0.3, random_state=seed)
    model = HistGradientBoostingClassifier(random_state=seed).fit(X_train, y_train)
    errors = int((model.predict(X_test) != y_test).sum())
    return float(beta.ppf(0.95, errors + 1, len(y_test) - errors))


def command(*words):
    line = [sys.executable, "-m", "riskcert", *map(str, words)]
    run, seconds = harness.timed(lambda: subprocess.run(line, capture_output=True, text=True))
    if run.returncode:
        sys.exit(f"riskcert {words[0]} failed:\n{run.stdout}{run.stderr}")
    return run.stdout, seconds


def adult_runs(seeds):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = Path(scratch) / "model", path_of("adult")
        for seed in seeds:
            text, seconds = command(
                "fit", data, "--target", "target", "--out", folder, "--random-state", seed, "--json"
            )
            rows.append((json.loads(text)["bound"], rival_bound("adult", seed), seconds))
        verifying = command("verify", folder, "--data", data)[1]
        predicting = command("predict", folder, data)[1]
        size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    return (
        rows,
        f"The last model takes {size:.1f} MB, {verifying:.1f} s to verify and {predicting:.1f} s to predict all rows.",
    )


def cpu_seconds(*arguments):
    """Of a new Python process and its threads."""
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - before


def write_table(path, width):
    rng = np.random.default_rng(0)
    columns = {f"c{j}": rng.normal(size=300).round(3) if j % 5 else rng.choice([*"abc"], 300) for j in range(width)}
    pl.DataFrame(columns).with_columns(y=pl.col("c1") > 0).write_csv(path)


def command_seconds(data, folder):
    fit = ("fit", data, "--target", "y", "--model", "tree", "--random-state", 0, "--out", folder)
    for words in (fit, ("predict", folder, data), ("verify", folder, "--data", data)):
        start = time.process_time()
        with redirect_stdout(io.StringIO()):
            if cli.main(list(map(str, words))):
                sys.exit(f"riskcert {words[0]} failed.")
        yield time.process_time() - start


def overheads(repeats):
    """Milliseconds a column for each command; and seconds for a cold predict and for the imports that it needs."""
    with tempfile.TemporaryDirectory() as scratch:
        data, folder, seconds = Path(scratch) / "table.csv", Path(scratch) / "model", []
        for width in (1010, 10):
            write_table(data, width)
            seconds.append(np.min([list(command_seconds(data, folder)) for _ in range(repeats + 1)], axis=0))
        lines = [("-m", "riskcert", "predict", folder, data), ("-c", "import polars, sklearn.ensemble")]
        cold = np.min([[cpu_seconds(*line) for line in lines] for _ in range(repeats)], axis=0)
    return seconds[0] - seconds[1], cold


def overhead_section():
    repeats = 1 if harness.quick() else 5
    per_column, (predict, imports) = overheads(repeats)
    harness.section(
        "The overheads of fit, predict and verify",
        f"""CPU time, the least of {repeats} runs. The work for each column is the difference between tables of 1,010
        and of 10 columns, a fifth of them text, with 300 rows and `--model tree`. The cold start is a whole `predict`
        of the small table in a new process, beside one that only imports polars and scikit-learn's ensembles.""",
        [
            *(
                harness.Target(f"Milliseconds a column, `{name}`", milliseconds, "at most", 1.6)
                for name, milliseconds in zip(("fit", "predict", "verify"), per_column, strict=True)
            ),
            harness.Target("Cold `predict` / the imports", predict / imports, "at most", 2),
        ],
        f"The cold `predict` takes {predict:.2f} s, and the imports {imports:.2f} s.",
    )


def main():
    accuracy_section()
    overhead_section()


def accuracy_section():
    rows, remark = adult_runs(range(1 if harness.quick() else 5))
    bounds, rivals, seconds = zip(*rows, strict=True)
    ratios = np.divide(bounds, rivals)
    harness.section(
        "From a table to a certified model",
        f"""`riskcert fit` on the Adult table as it comes, with text categories and gaps, over {len(rows)} seeds.
        Times are those of the whole command. The rival fits scikit-learn's default boosted trees on 70% of the rows
        and takes the exact binomial bound on the rest. Bounds are on the error rate, at 95% confidence.""",
        [
            harness.Target("Mean certified error on Adult", statistics.mean(bounds), "at most", 0.135),
            harness.Target("Seconds for the slowest run", max(seconds), "at most", 60),
        ],
        f"The mean bound is {statistics.mean(bounds) / statistics.mean(rivals):.3f} times the rival's; by seed, from "
        f"{min(ratios):.3f} to {max(ratios):.3f}{': a tie' * bool(min(ratios) < 1 < max(ratios))}. {remark}",
    )


if __name__ == "__main__":
    main()
