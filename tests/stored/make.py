"""Store whichever kinds are not stored yet. A file that exists is never written again: it stands for users' files."""

import runpy
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import riskcert as rc
import riskcert.torch as rct
from riskcert.cli import main

HERE = Path(__file__).parent
KINDS = runpy.run_path(str(HERE / "kinds.py"))
RESULTS, ROWS = KINDS["RESULTS"], KINDS["ROWS"]


def new(*parts):
    """The path, in a list that is empty if it is taken."""
    path = HERE.joinpath("format-1", *parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return [] if path.exists() else [path]


def tables():
    rng, rows = np.random.default_rng(0), np.arange(240)
    if not RESULTS.exists():
        scores = {name: (rng.random(240) < rate).astype(int) for name, rate in {"a": 0.6, "b": 0.8, "c": 0.78}.items()}
        labels = {"topic": rng.choice(["x", "y"], 240), "team": [f"t{row // 4}" for row in rows]}
        pl.DataFrame({"id": [f"q{row}" for row in rows], **labels, **scores}).write_csv(RESULTS)
    if not KINDS["METRICS"].exists():
        long = pl.read_csv(RESULTS).unpivot(["a", "b", "c"], index="id", variable_name="model", value_name="correct")
        row = np.arange(len(long))
        long.with_columns(toxic=1 * (row % 50 == 0), latency=row * 37 % 100).write_csv(KINDS["METRICS"])
    if not KINDS["CONTINUOUS"].exists():
        # These two lie so close that only the rounded histogram of their differences tells them apart.
        first, second = np.divmod(np.arange(289), 17)
        pl.DataFrame({"a": first / 20, "b": (second / 20.9 + 0.068).round(6)}).write_csv(KINDS["CONTINUOUS"])
    if not KINDS["CLASSES"].exists():
        label, other = np.random.default_rng(1).choice([*"pqrst"], (2, 240))
        said = {name: np.where(rows % period == 0, other, label) for name, period in {"old": 2, "new": 7}.items()}
        pl.DataFrame({"label": label, **said}).write_csv(KINDS["CLASSES"])
    if not ROWS.exists():
        x1, x2, noise = rng.normal(size=(3, 240)).round(2)
        amount = (x1 + 0.3 * x2 + 0.2 * noise).round(2)
        columns = {"x1": x1, "x2": x2, "colour": rng.choice(["red", "blue"], 240), "amount": amount}
        pl.DataFrame({**columns, "label": (amount > 0).astype(int)}).write_csv(ROWS)


def judged_table():
    if KINDS["JUDGED"].exists():
        return
    rng = np.random.default_rng(1)
    long = pl.read_csv(RESULTS).unpivot(["a", "b"], index=["id", "topic"], variable_name="model", value_name="human")
    is_wrong, is_drawn = rng.random(480) < 0.1, np.tile(rng.permutation(240) < 90, 2)
    judge = np.where(is_wrong, 1 - long["human"], long["human"])
    long.with_columns(judge=judge, human=pl.when(pl.Series(is_drawn)).then("human")).write_csv(KINDS["JUDGED"])


def keep_predictions(folder, predictions):
    pl.DataFrame({"prediction": predictions}).write_csv(folder / "predictions.csv")
    (folder / "report.html").unlink()


def run(*words):
    if main(list(map(str, words))):
        raise SystemExit(f"Failed: {words}")


tables()
judged_table()
for name, options in KINDS["SELECTIONS"].items():
    for path in new("selections", f"{name}.json"):
        run("select", RESULTS, "--scores", "--out", path, *options.split())
for name, (command, table) in KINDS["DECISIONS"].items():
    for path in new("decisions", f"{name}.json"):
        run(*command.split(), table, "--scores", "--out", path)
for name, (options, table) in KINDS["RANKINGS"].items():
    for path in new("rankings", f"{name}.json"):
        run("rank", table, "--out", path, *options.split())
for name, options in KINDS["TABLE_MODELS"].items():
    for path in new("table-models", name):
        with chdir(HERE):  # warnings name the table, and are stored
            run("fit", ROWS.name, "--out", path, "--random-state", 0, *options.split())
        keep_predictions(path, rc.load(path).predict(ROWS))
for name, estimator in (KINDS["estimators"]() | KINDS["later_estimators"]()).items():
    for path in new("estimators", name):
        X, y = KINDS["arrays"](name)
        rc.save(estimator.set_params(random_state=0).fit(X, y), path)
        keep_predictions(path, estimator.predict(X))
for name, options in KINDS["FITTED_MODELS"].items():
    for path in new("fitted-models", name):
        rc.save(certified := KINDS["certified_models"](**options), path)
        keep_predictions(path, certified.predict(KINDS["arrays"]()[0]))
for path in new("frame-models", "search"):
    rc.save(search := KINDS["frame_model"](), path)
    keep_predictions(path, search.predict(pl.read_csv(ROWS).drop("label").to_pandas()))
for name, options in KINDS["BY_SCORE"].items():
    for path in new("predictions", f"{name}.json"):
        columns = "--label-column label --ignore colour --ignore amount"
        run("select", ROWS, "--out", path, *columns.split(), *options.split())
for name, options in KINDS["RATIOS"].items():
    for path in new("ratios", f"{name}.json"):
        run("select", KINDS["table_of_ratios"](name), "--out", path, *options.split())
for name, result in KINDS["other_results"]():
    for path in new("others", f"{name}.json"):
        result.to_json(path)
for name, options in KINDS["RACES"].items():
    for path in new("races", f"{name}.json"):
        KINDS["race"](path.with_suffix(".jsonl"), **options).to_json(path)

module, data = KINDS["network_parts"]()
split = rct.Split(data, prior_fraction=0.25)
network = rct.GaussianNetwork(module, split, prior_scale=0.5, random_state=0).fit(steps=50)
for path in new("networks", "posterior.safetensors"):
    network.save(path)
for name, certified in {
    "gaussian": network.certify(),
    "draw": network.certify_draw(),
    "holdout": rct.certify_holdout(module, split),
}.items():
    for path in new("networks", f"{name}.safetensors"):
        certified.save(path)
