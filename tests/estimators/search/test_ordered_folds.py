"""Beside a hold-out, a splitter ranks the candidates on the rows in their given order."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

import riskcert as rc

RNG = np.random.default_rng(0)
X = np.column_stack([np.arange(400), RNG.normal(size=400)])
y = (X[:, 1] + RNG.normal(size=400) > 0).astype(int)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("groups", [None, np.arange(400) % 50 + 50 * (np.arange(400) >= 300)])
def test_every_fold_trains_on_the_past_and_is_scored_on_what_follows(groups):
    trained, scored = [], []

    class Watched(LogisticRegression):
        def fit(self, X, y):
            trained.append(sorted(X[:, 0]))
            return super().fit(X[:, 1:], y)

        def predict(self, X):
            scored.append(sorted(X[:, 0]))
            return super().predict(X[:, 1:])

    earlier, later = (None, None) if groups is None else (groups[:300], groups[300:])
    search = rc.CertifiedSearch(Watched(), {"C": [0.01, 1]}, cv=TimeSeriesSplit(2), random_state=0)
    search.fit(X[:300], y[:300], earlier, holdout=(X[300:], y[300:], later))
    assert trained[:4] == [list(range(100))] * 2 + [list(range(200))] * 2
    assert scored[:4] == [list(range(100, 200))] * 2 + [list(range(200, 300))] * 2
    assert trained[-1] == list(range(300))
    assert rc.verify(search, data=(X[300:], y[300:]), groups=later).recomputed


def test_a_number_of_folds_is_still_drawn_at_random():
    order = np.argsort(y[:300])
    search = rc.CertifiedSearch(LogisticRegression(), {"C": [0.01, 1]}, cv=2, error_score="raise", random_state=0)
    search.fit(X[order, 1:], y[order], holdout=(X[300:, 1:], y[300:]))
    assert search.cv_results_["mean_test_score"].min() > 0.5
