"""Pickle the results that are no estimators, as the riskcert on the path makes them. It replaces nothing.

Beside each result lie the values of its documented attributes, which tests/store/test_pickles.py expects again.
"""

import pickle
import runpy
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import sklearn

import riskcert as rc
from riskcert.cli import main
from riskcert.continuous import GaussianPrior, certify_gibbs

HERE = Path(__file__).parent
KINDS = runpy.run_path(str(HERE / "kinds.py"))
RESULTS = pl.read_csv(KINDS["RESULTS"])
SCORES = {name: RESULTS[name].to_numpy() for name in "abc"}
X, Y = KINDS["arrays"]()
VOTES = (X[:, :1] > [-0.3, 0.0, 0.3]).astype(int)
FIGURES = ["best", "verdict", "lower", "upper", "passed", "calls", "weights", "beta", "examples_needed", "log_weights"]


def table_model(kind):
    with tempfile.TemporaryDirectory() as folder:
        main(["fit", str(KINDS["ROWS"]), *KINDS["TABLE_MODELS"][kind].split(), "--out", folder])
        return rc.load(folder)


def particles(groups=None):
    def loss(cuts, x, label):
        return ((x > cuts) != label).astype(float)

    prior = GaussianPrior(mean=[0], scale=[1])
    return certify_gibbs(loss, prior, (X[:, 0], Y), groups=groups, n_particles=16, random_state=0)


def choice_by_score():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.csv"
        pl.DataFrame({"label": Y, "low": VOTES[:, 0], "high": VOTES[:, 2]}).write_csv(path)
        return rc.select(rc.read(path, higher_is_better=True, label_column="label"), scoring="f1")


def makers():
    # scikit-learn's own pickles open only under the version that made them.
    library = f"scikit-learn-{sklearn.__version__}"
    found = {
        f"table-model-search.{library}": lambda: table_model("search"),
        f"table-model-tree.{library}": lambda: table_model("tree"),
        "particles": particles,
        "particles-groups": lambda: particles(np.arange(len(Y)) // 3),
        "vote": lambda: rc.certify_vote(VOTES, Y),
        "choice": lambda: rc.select(scores=SCORES, baseline="a"),
        "plan": lambda: rc.plan(n_candidates=3, margin=0.05),
        "prior": lambda: rc.priors.from_pilot(scores=SCORES),
    }
    if rc.__version__ != "0.1.0":
        found["comparison"] = lambda: rc.compare(scores=SCORES, baseline="a", by=RESULTS["topic"].to_list())
        found["race"] = lambda: KINDS["race"](None, baseline="a", random_state=0)
        found["choice-by-score"] = choice_by_score
    if rc.__version__ not in ("0.1.0", "0.2.0"):
        found["ranking"] = lambda: rc.rank(scores=SCORES)
        found["comparison-approximate"] = lambda: rc.compare(scores=SCORES, baseline="a", approximate=True)
    return found


def figures(result):
    found = {name: getattr(result, name) for name in FIGURES if hasattr(result, name)}
    if hasattr(result, "estimator_"):
        found["predictions"] = result.predict(KINDS["ROWS"])
    return found


if __name__ == "__main__":
    folder = HERE / f"release-{rc.__version__}-pickles"
    folder.mkdir(exist_ok=True)
    for name, make in makers().items():
        path = folder / f"{name}.pickle"
        if not path.exists():
            result = make()
            path.write_bytes(pickle.dumps((result, figures(result)), protocol=5))
