"""One of every kind of result, made from the tables in this folder."""

import zlib
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import loguniform
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import riskcert as rc
from riskcert.continuous import GaussianPrior, certify_gibbs

HERE = Path(__file__).parent
RESULTS, ROWS = HERE / "results.csv", HERE / "rows.csv"
METRICS = HERE / "metrics.csv"
CONTINUOUS = HERE / "continuous.csv"
JUDGED = HERE / "judged.csv"  # Both the judge's scores and the labels are simulated.
CLASSES = HERE / "classes.csv"

# The options of `riskcert select`.
SELECTIONS = {
    "default": "",
    "decisions": "--baseline a --could-be-best --by topic",
    "anytime": "--anytime --baseline a --could-be-best",
    "groups": "--groups team --could-be-best",
    "localised": "",
    "dirichlet": "--groups team --could-be-best --baseline c",
    "localised-groups": "--groups team",
    "localised-draw": "--method draw --random-state 0",
    "slab": "--method slab --inequality mcallester",
    "draw": "--method draw --random-state 0",
    **{
        name: f"--inequality {name}"
        for name in ("hoeffding", "bentkus", "empirical-bernstein", "unexpected-bernstein", "split-kl")
    },
}
# And for a table of predictions.
BY_SCORE = {"auc": "--scoring roc_auc", "precision": "--min-precision 0.7", "misses": "--max-miss-rate 0.3"}
BY_SCORE |= {
    "root-baseline": "--scoring neg_root_mean_squared_error --error-scale 3 --baseline x2 --could-be-best",
    "threshold-baseline": "--max-false-positive-rate 0.3 --scoring balanced_accuracy --scoring roc_auc --baseline x2",
    "threshold-random-pick": "--max-miss-rate 0.3",
}
# The options of `riskcert rank`, with the table that each reads.
_PREDICTED = "--label-column label --ignore colour --ignore amount"
_AMOUNTS = "--label-column amount --ignore colour --ignore label"
RANKINGS = {
    "binary": ("--scores --ignore b --candidates-tried 4", RESULTS),
    "macro": ("--scores --macro topic --ignore b --candidates-tried 100", RESULTS),
    "auc": (f"{_PREDICTED} --scoring roc_auc", ROWS),
    "root": (f"{_AMOUNTS} --scoring neg_root_mean_squared_error --error-scale 3", ROWS),
    "f1": ("--label-column a --ignore topic --ignore team --scoring f1", RESULTS),
    "continuous": ("--scores", CONTINUOUS),
}
# For ratios in groups and against a baseline.
IN_GROUPS = "--label-column c --groups team --ignore topic --baseline a"
RATIOS = {
    **{name: f"{IN_GROUPS} --scoring {name}" for name in ("precision", "f1", "balanced_accuracy", "roc_auc")},
    "f1_macro": f"{IN_GROUPS} --scoring f1_macro",
    "auc-of-rows": "--label-column c --ignore team --ignore topic --baseline a --scoring roc_auc",
    "many-classes": "--label-column label --baseline old --scoring f1_macro",
}
# Commands that end in a verdict, with the table that each reads.
DECISIONS = {
    "slices": ("compare --baseline a --by topic --tolerance 0.01", RESULTS),
    "anytime": ("compare --baseline a --anytime", RESULTS),
    "groups": ("compare --baseline a --groups team", RESULTS),
    "macro": ("compare --baseline a --macro topic", RESULTS),
    "macro-tiny-stratum": (r"compare --baseline c --macro ^q(\d) --tolerance 0.5", RESULTS),
    "select-baseline": ("select --baseline a --could-be-best --groups team --method occam", RESULTS),
    "dirichlet-groups": ("compare --baseline a --groups team", RESULTS),
    "wins-in-groups": ("compare --baseline a --groups team --scoring wins", RESULTS),
    "preferences": ("compare --preferences b --by topic", RESULTS),
    "approximate": ("compare --baseline c --by topic --approximate --allow-undecided", RESULTS),
    "predictions-root": (
        "compare --baseline x2 --label-column label --ignore amount --by colour --allow-undecided "
        "--scoring neg_root_mean_squared_error --error-scale 3",
        ROWS,
    ),
    "select-macro": ("select --macro topic --baseline b", RESULTS),
    "compare-judge": ("compare --metric judge --human human --baseline a --judge-weight 0.5", JUDGED),
    "select-judge": ("select --metric judge --human human --baseline a --by topic", JUDGED),
    "select-limits": (
        "select --metric correct --require toxic<=0.1 --require p80(latency)<=90 --baseline a --tolerance 0.02",
        METRICS,
    ),
}
# The options of `riskcert fit`.
TABLE_MODELS = {
    "search": "--target label --ignore amount",
    "tree": "--target label --ignore amount --model tree",
    "forest": "--target label --ignore amount --model forest",
    "latest-rows": "--target label --time x2 --gaps unknown",
    "f1-by-colour": "--target label --ignore amount --scoring f1 --by colour --ignore colour",
    "recall-in-groups": "--target label --ignore amount --groups x2 --scoring recall --per-class",
    "precision-in-slices": "--target label --ignore amount --min-precision 0.55 --by colour --limit-each-slice",
    "regression": "--target amount --ignore label --error-scale 2",
    "tuned-threshold": "--target label --ignore amount --scoring balanced_accuracy",
    "with-curves": "--target label --ignore amount --scoring neg_brier_score --time x2",
    "with-errors": "--target amount --ignore label --error-scale 1",
}


def table_of_ratios(name):
    return CLASSES if name == "many-classes" else RESULTS


def arrays(name=""):
    rows = pl.read_csv(ROWS)
    y = (rows["amount"] > 0.8).cast(int) if "rare" in name else rows["amount" if "regress" in name else "label"]
    return rows.select("x1", "x2").to_numpy(), y.to_numpy()


def estimators():
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    svc, grid = make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 1, 10]}
    voters = [("linear", LogisticRegression()), ("bayes", GaussianNB()), ("svc", SVC())]
    boosted = HistGradientBoostingClassifier(max_iter=5)
    return {
        "search": rc.CertifiedSearch(svc, grid, per_class=True),
        "search-subsample": rc.CertifiedSearch(svc, grid, strategy="subsample", n_models=3),
        "search-threshold": rc.CertifiedSearch(svc, grid, positive_class=1, max_miss_rate=0.3),
        "search-costs": rc.CertifiedSearch(boosted, {"max_depth": [2, 3]}, costs={1: {0: 3}}),
        "search-regression": rc.CertifiedSearch(Ridge(), {"alpha": [0.1, 10]}, error_scale=2),
        "search-xgboost": rc.CertifiedSearch(XGBClassifier(n_estimators=3), {}),
        "search-lightgbm": rc.CertifiedSearch(LGBMClassifier(n_estimators=3, verbose=-1), {}),
        "tree": rc.GibbsTreeClassifier(),
        "forest": rc.CertifiedForestClassifier(4),
        "forest-holdout": rc.CertifiedForestClassifier(4, validation="holdout"),
        "voting": rc.CertifiedVotingClassifier(voters),
        "linear": rc.GibbsLinearClassifier(n_particles=16, inequality="kl"),
        "linear-data-free": rc.GibbsLinearClassifier(n_particles=16, prior_fraction=0, inequality="kl"),
        "linear-catoni": rc.GibbsLinearClassifier(n_particles=16),
        "polynomial-regression": rc.GibbsPolynomialRegressor(max_degree=1, n_particles=16, inequality="kl"),
    }


def later_estimators():
    """Those that the first release could not make."""
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    scores, grid = ["f1", "precision", "recall", "balanced_accuracy", "roc_auc"], {"C": [0.01, 1]}
    by_side = {"by": np.arange(240) % 2, "limit_each_slice": True}
    root = {"scoring": "neg_root_mean_squared_error", "error_scale": 2}
    return {
        "search-scores": rc.CertifiedSearch(LogisticRegression(), grid, scoring=scores),
        "search-rare-auc": rc.CertifiedSearch(LogisticRegression(), grid, scoring="roc_auc"),
        "search-precision": rc.CertifiedSearch(LogisticRegression(), grid, min_precision=0.7),
        "search-false-positives": rc.CertifiedSearch(
            LogisticRegression(), grid, max_false_positive_rate=0.4, **by_side
        ),
        "search-limited-recall": rc.CertifiedSearch(LogisticRegression(), grid, scoring="recall", max_miss_rate=0.3),
        "search-sampled": rc.CertifiedSearch(
            LogisticRegression(), {"C": loguniform(0.1, 10)}, n_iter=2, scoring="neg_brier_score", rank_by="roc_auc"
        ),
        "search-xgboost-stopping": rc.CertifiedSearch(XGBClassifier(learning_rate=1, early_stopping_rounds=2), {}),
        "search-lightgbm-stopping": rc.CertifiedSearch(
            LGBMClassifier(learning_rate=1, early_stopping_round=2, verbose=-1), {}
        ),
        "search-rare-tuned": rc.CertifiedSearch(LogisticRegression(), grid, scoring="f1", tune_threshold=True),
        "search-log-loss": rc.CertifiedSearch(LogisticRegression(), grid, scoring="neg_log_loss", error_scale=3),
        "search-regression-root": rc.CertifiedSearch(Ridge(), {"alpha": [0.1, 10]}, **root),
    }


# The options of `certify`.
FITTED_MODELS = {
    "recall-baseline": {"scoring": "recall", "baseline": "bayes", "per_class": True},
    "baseline": {"baseline": "bayes"},
    "threshold": {"scoring": ["f1", "roc_auc"], "min_precision": 0.7, "prior": [0.3, 0.7], "by": np.arange(240) % 2},
}


def frame_model():
    """A search that records its frame's columns, so that it can be given a file."""
    frame = pl.read_csv(ROWS).to_pandas().astype({"colour": "category"})
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["x1"])), GaussianNB()
    )
    return rc.CertifiedSearch(model, {}, by="colour", random_state=0).fit(frame.drop(columns="label"), frame["label"])


def certified_models(**options):
    X, y = arrays()
    models = {"bayes": GaussianNB(), "linear": LogisticRegression(C=0.01)}
    other = np.random.default_rng(1).normal(size=(60, 2))
    return rc.certify(
        {name: model.fit(other, (other[:, 0] > 0.2) * 1) for name, model in models.items()}, X, y, **options
    )


def other_results():
    X, y = arrays()
    predictions = X[:, :1] > [-0.3, 0.0, 0.3]
    for name in ("occam", "combined", "first_order", "tandem", "c_bound", "cctnd"):
        yield f"vote-{name}", rc.certify_vote(predictions.astype(int), y, inequality=name, random_state=0)
    yield "fitted", rc.certify({"bayes": GaussianNB().fit(X[:100], y[:100])}, X[100:], y[100:])
    yield "means", rc.select_from_means(losses=[0.1, 0.2], n_examples=100, log_prior=[-2, -np.inf])

    def loss(cuts, x, label):
        return ((x > cuts) != label).astype(float)

    cloud = certify_gibbs(loss, GaussianPrior(mean=[0], scale=[1]), (X[:, 0], y), n_particles=16, random_state=0)
    yield from {
        "particles": cloud,
        "particles-slab": cloud.slab(),
        "particles-theorem-1": cloud.under("mcallester"),
    }.items()


def _in_a_crowd(skill, row):
    """Luck that is the same in every process, and a failure now and then."""
    luck = zlib.crc32(f"{skill} {row['id']}".encode()) % 101
    return None if luck == 100 else min(row["b"] * (luck + 2 * skill) / 100, 1)


# The schedule is format. With these tight budgets, its constants decide some of the calls.
_CROWD = {"candidates": range(24), "budget": 1200, "missing": "worst", "retries": 0, "random_state": 0}
RACES = {
    "plain": {},
    "baseline-groups": {"baseline": "a", "groups": "team", "candidate_costs": [1, 2, 1]},
    "crowd-prior": _CROWD | {"evaluate": _in_a_crowd, "prior": range(24)},
    "crowd-baseline": _CROWD
    | {"evaluate": lambda *call: (_in_a_crowd(*call) or 0) > 0.5, "baseline": 3, "budget": 300},
    "crowd-part-of-each-group": _CROWD | {"evaluate": _in_a_crowd, "groups": "team", "budget": 360},
    "least": {"budget": 16, "random_state": 0},
    "many-groups": {"candidates": [*"bc"], "groups": np.arange(240) // 2, "budget": 200, "random_state": 0},
}
# Those above are stored under version 1 of the schedule, and these under version 2.
RACES |= {f"{name}-schedule-2": options for name, options in RACES.items()}
_UNEVEN = np.repeat(np.arange(80), [1, 2, 3, 6] * 20)
_CLOSE = _CROWD | {"evaluate": _in_a_crowd, "candidates": [10, 11, 12, 13, 14]}
RACES |= {
    "few-schedule-2": _CLOSE | {"budget": 400},
    "prices-schedule-2": _CLOSE | {"candidate_costs": [9, 1, 4, 1, 2], "budget": 900},
    "uneven-groups-schedule-2": _CLOSE | {"groups": _UNEVEN, "baseline": 10, "budget": 560},
}


def race(journal, **options):
    options = {"evaluate": lambda name, row: row[name], "candidates": [*"abc"], "budget": 600} | options
    return rc.race(examples=pl.read_csv(RESULTS), higher_is_better=True, journal=journal, **options)


def network_parts():
    import torch

    X, y = arrays()
    torch.manual_seed(0)
    return torch.nn.Linear(2, 2), (torch.tensor(X, dtype=torch.float32), torch.tensor(y))
