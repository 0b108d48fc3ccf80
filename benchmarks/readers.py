"""Reading large and awkward files: time against polars on the same file, and peak memory. It takes about 5 minutes."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Target, quick, section, table

# Each reading has a process of its own, so that its peak memory is its own. Imports are not timed.
MEASURE = """
import json, sys, time
from pathlib import Path
import polars as pl
from riskcert import read, select
who, path = sys.argv[1:]
start, cpu = time.perf_counter(), time.process_time()
if who in ("select", "read"):
    table = read(path, higher_is_better=False)
    sums = table.sums
    if who == "select":
        select(table)
    else:
        sums = [total for _, total in sorted(zip(table.names, sums))]
elif who == "group by":
    sums = pl.scan_csv(path).group_by("model").agg(pl.col("loss").sum()).sort("model").collect()["loss"]
elif who == "load":
    sums = pl.read_csv(path).drop("id").to_numpy().sum(axis=0)
elif who == "load each":
    sums = [pl.read_csv(file)["loss"].sum() for file in sorted(Path(path).iterdir())]
else:
    scan = pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)
    sums = scan.select(pl.exclude("id").sum()).collect(engine="streaming").row(0)
seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps({"seconds": seconds, "cpu": cpu, "megabytes": peak * 1024 / 1e6, "sums": list(map(float, sums))}))
"""


def measure(who: str, path: Path) -> dict:
    run = subprocess.run([sys.executable, "-c", MEASURE, who, path], capture_output=True, text=True, check=True)
    return json.loads(run.stdout)


def write_parquet(path: Path, rows: int, columns: int, group_rows: int, graded: bool) -> None:
    """float32 losses. Columns are windows on one random vector, so that the table need not fit in memory."""
    pool = np.random.default_rng(0).random(rows + columns, dtype=np.float32)
    pool = pa.array(pool if graded else (pool < 0.2).astype(np.float32))
    losses = {f"m{j}": pool.slice(j, rows) for j in range(columns)}
    frame = pa.table({"id": pa.array(np.arange(rows)), **losses})
    pq.write_table(frame, path, row_group_size=group_rows, use_dictionary=not graded)


def write_csv(path: Path, size: float, columns: int, graded: bool) -> None:
    values = np.random.default_rng(0).random((500_000 // columns // (10 if quick() else 1), columns))
    block = pl.DataFrame(
        values.round(4) if graded else (values < 0.2).astype(np.int8), [f"m{j}" for j in range(columns)]
    )
    ids = pl.select(id=pl.format("q{}", pl.int_range(len(block))))
    header, _, lines = ids.hstack(block).write_csv().encode().partition(b"\n")
    with open(path, "wb") as file:
        file.write(header + b"\n")
        while file.tell() < size:
            file.write(lines.replace(b"q", b"q%d-" % file.tell()))


def compare(
    path: Path, who: str = "select", rival: str = "polars", clock: str = "seconds", runs: int = 2
) -> tuple[dict, dict]:
    rounds = [(measure(who, path), measure(rival, path)) for _ in range(runs)]
    ours, theirs = (min(each, key=lambda run: run[clock]) for each in zip(*rounds, strict=True))
    np.testing.assert_allclose(ours["sums"], theirs["sums"], rtol=1e-3)  # polars sums float32 in float32
    return ours | {"megabytes": max(run["megabytes"] for run, _ in rounds)}, theirs


def awkward_shapes(folder: Path) -> list[Target]:
    """Shapes whose cost lies in names, columns and files rather than in cells."""
    random, scale = np.random.default_rng(0), 20 if quick() else 1
    targets = []

    def losses(rows: int, columns: int, graded: bool = False) -> pl.DataFrame:
        values = random.random((rows, columns))
        names = [f"model-{j:05}" for j in range(columns)]
        frame = pl.DataFrame(values.round(4) if graded else (values < 0.2).astype(np.int8), names)
        return frame.insert_column(0, pl.Series("id", [f"question-{i}" for i in range(rows)]))

    def record(what: str, path: Path, rival: str, goal: float | None) -> float:
        ours, theirs = compare(path, "read", rival, "cpu", 3)
        if goal:
            targets.append(Target(f"{what}: CPU time / polars", ours["cpu"] / theirs["cpu"], "at most", goal))
        return ours["cpu"]

    path, long = (
        folder / "shape.csv",
        losses(30_000 // scale, 100).unpivot(index="id", variable_name="model", value_name="loss"),
    )
    for order, frame in {
        "by candidate": long,
        "by example": long.sort("id", maintain_order=True),
        "shuffled": long.sample(fraction=1, shuffle=True, seed=0),
    }.items():
        frame.write_csv(path)
        record(f"Long CSV of {long.height:,} rows, {order}", path, "group by", 4)
    for kind in ("0-1", "graded"):
        losses(200, 10_000 // scale, kind == "graded").write_csv(path)
        record(f"CSV of 200 x {10_000 // scale:,}, {kind}", path, "load", 3)
    (runs := folder / "runs").mkdir()
    frame = losses(500, 400 // scale)
    for name in frame.columns[1:]:
        frame.select("id", loss=name).write_csv(runs / f"{name}.csv")
    seconds = record(f"Folder of {frame.width - 1} CSV files of 500 rows", runs, "load each", None)
    targets.append(Target("Folder: CPU time for each file, ms", 1000 * seconds / (frame.width - 1), "at most", 4.4))
    return targets


def long_texts(folder: Path) -> list[Target]:
    """Each question of 600 characters must be compared with all the others, in case it is a repeat."""
    path, runs = folder / "texts.csv", []
    for rows in (5_000, 50_000) if quick() else (100_000, 1_000_000):
        number = pl.int_range(rows)
        question = pl.format("{} " + "word " * 120, number.hash())
        pl.select(id=number, question=question, a=number % 2, b=number % 3 // 2).write_csv(path)
        runs.append(min((measure("read", path) for _ in range(2)), key=lambda run: run["seconds"]))
    what = f"CSV of {rows:,} long texts"
    return [
        Target(f"{what}: time / a tenth of the rows", runs[1]["seconds"] / runs[0]["seconds"], "at most", 12),
        Target(f"{what}: peak memory, MB", runs[1]["megabytes"], "at most", 1000),
    ]


def main() -> None:
    scale = 20 if quick() else 1
    rows, size = 10**6 // scale, 1e9 / scale
    targets, details = [], []

    def record(what: str, path: Path, most_megabytes: int) -> float:
        ours, theirs = compare(path)
        targets.append(Target(f"{what}: time / polars", ours["seconds"] / theirs["seconds"], "at most", 2.5))
        targets.append(Target(f"{what}: peak memory, MB", ours["megabytes"], "at most", most_megabytes))
        figures = [ours["seconds"], theirs["seconds"], ours["cpu"] / theirs["cpu"], theirs["megabytes"]]
        details.append([what, path.stat().st_size / 1e6, *figures])
        path.unlink()
        return ours["seconds"]

    with tempfile.TemporaryDirectory() as folder:
        parquet, csv = Path(folder, "losses.parquet"), Path(folder, "losses.csv")
        write_parquet(parquet, rows, 1000, 2**17, graded=False)
        seconds = record("Parquet, 0-1 losses", parquet, 500)
        write_parquet(parquet, rows // 10, 1000, 2**17, graded=False)
        targets.append(
            Target("Parquet: time / a tenth of the rows", seconds / compare(parquet)[0]["seconds"], "at most", 12)
        )
        write_parquet(parquet, rows, 1000, rows, graded=True)
        record("Parquet, graded, one row group", parquet, 500)

        write_csv(csv, size, 100, graded=True)
        seconds = record("CSV, graded", csv, 1000)
        write_csv(csv, size / 10, 100, graded=True)
        targets.append(Target("CSV: time / a tenth of the rows", seconds / compare(csv)[0]["seconds"], "at most", 12))
        write_csv(csv, size, 100, graded=False)
        record("CSV, 0-1 losses", csv, 1000)
        targets += awkward_shapes(Path(folder))
        targets += long_texts(Path(folder))

    section(
        "Reading large files",
        f"""Parquet files of {rows:,} examples by 1,000 candidates, and CSV files of {size / 1e9:g} GB with 100
        candidates, each with a column of ids. riskcert's time includes the SHA-256 of the file, the check of every
        cell, the search for repeated ids, and `select` by the default method. The rival is polars'
        streaming engine summing the columns, with none of these. Times are the better of two runs, from the page cache;
        memory is the whole process's peak. For long tables, wide ones and folders they are the least CPU time of three
        runs of `read`, and the rival is polars' lazy group-by, or its reading.""",
        targets,
        table(["File", "Size, MB", "riskcert, s", "polars, s", "CPU time / polars", "polars' memory, MB"], details),
    )


if __name__ == "__main__":
    main()
