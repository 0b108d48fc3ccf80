"""A series of labels whose index is in another order than the table's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import riskcert as rc
from riskcert.errors import InputError

ROWS = np.arange(120)
SCORES = pd.DataFrame({"a": ROWS % 3 > 0, "b": ROWS % 4 > 0}).astype(int)
LABELS = pd.Series(ROWS // 4)
X, Y = pd.DataFrame({"x": np.sin(ROWS)}), pd.Series(np.sin(ROWS) > 0).astype(int)
MODEL = LogisticRegression().fit(X[:20] * 2, Y[:20])


def search():
    return rc.CertifiedSearch(LogisticRegression(), {"C": [1.0]}, random_state=0)


CALLS = {
    "groups": lambda labels: rc.select(scores=SCORES, groups=labels),
    "by": lambda labels: rc.select(scores=SCORES, by=labels),
    "macro": lambda labels: rc.compare(scores=SCORES, baseline="a", macro=labels),
    "series": lambda labels: rc.select(scores=SCORES["a"], by=labels),
    "mapping": lambda labels: rc.select(scores=dict(SCORES.items()), by=labels),
    "metrics": lambda labels: rc.select(
        scores=SCORES, by=ROWS // 60, require="m>=0.1", metrics={"m": SCORES.loc[labels.index]}
    ),
    "verify": lambda labels: rc.verify(rc.select(scores=SCORES, by=LABELS), data=SCORES, by=labels),
    "vote": lambda labels: rc.certify_vote(SCORES, Y, groups=labels),
    "tree": lambda labels: rc.GibbsTreeClassifier(random_state=0).fit(X, Y, labels),
    "certify": lambda labels: rc.certify(MODEL, X, Y, by={"half": labels // 15}),
    "search groups": lambda labels: search().fit(X.to_numpy(), Y, labels),
    "search by": lambda labels: search().fit(X, Y, by=labels // 15),
    "race": lambda labels: rc.race(
        lambda c, e: c * e, {"a": 1, "b": 0}, Y, budget=240, higher_is_better=True, groups=labels
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_another_order_is_refused(call):
    call(LABELS)
    with pytest.raises(InputError, match="in another order"):
        call(LABELS[::-1])


@pytest.mark.parametrize("library", [pd, pl])
def test_an_index_of_ids_is_held_against_the_column_of_ids(library):
    ids = [f"q{i}" for i in ROWS]
    frame, labels = library.DataFrame({"id": ids, "a": ROWS % 2}), pd.Series(ROWS // 60, ids)
    assert len(rc.select(scores=frame, by=labels).slices) == 2
    with pytest.raises(InputError, match="in another order"):
        rc.select(scores=frame, by=labels.sort_index())


def test_dask_sorts_a_frame_by_its_index_but_not_the_labels():
    dd = pytest.importorskip("dask.dataframe")
    with pytest.raises(InputError, match="in another order"):
        rc.select(scores=dd.from_pandas(SCORES[::-1], npartitions=2), by=LABELS[::-1])


def test_an_index_of_other_labels_says_nothing():
    assert rc.select(scores=SCORES.set_axis(2 * ROWS), groups=LABELS).certificate.n_examples == 30
