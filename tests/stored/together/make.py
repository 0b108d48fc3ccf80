"""Store models whose split depends on copies, times and groups. Give a new folder's name; none is written again."""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import riskcert as rc
from riskcert.cli import main

FITS = {"copies": "--ignore month --ignore customer --model tree", "time-groups": "--time month --groups customer"}

with chdir(Path(__file__).parent):
    if not Path("visits.csv").exists():
        rng = np.random.default_rng(0)
        customer, month = np.nonzero(np.arange(7) >= rng.integers(1, 7, (60, 1)))
        x, z = rng.normal(size=(2, len(month))).round(3)
        visits = pl.DataFrame({"customer": customer, "month": month, "x": x, "z": z, "label": 1 * (x + z / 3 > 0)})
        pl.concat([visits, visits[:60]]).write_csv("visits.csv")
    Path(sys.argv[1]).mkdir()
    for name, options in FITS.items():
        path = Path(sys.argv[1], name)
        main(["fit", "visits.csv", "--target", "label", "--out", str(path), "--random-state", "0", *options.split()])
        pl.DataFrame({"prediction": rc.load(path).predict("visits.csv")}).write_csv(path / "predictions.csv")
        (path / "report.html").unlink()
