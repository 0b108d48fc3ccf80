import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.naive_bayes import GaussianNB

import riskcert as rc
from riskcert.store import objects

STORED = Path(__file__).parents[1] / "stored"
X = pl.read_csv(STORED / "rows.csv").select("x1", "x2").to_numpy()


@pytest.mark.parametrize("path", sorted(STORED.glob("format-1/scikit-learn-*/*")), ids=lambda path: path.name)
def test_trees_from_another_scikit_learn_predict_as_they_did_with_one_warning(path, tmp_path, recwarn):
    y, expected = pl.read_csv(path / "predictions.csv")
    model = rc.load(path)
    earlier = json.loads((path / "model.json").read_text())["written_by"]["scikit-learn"]
    assert sum("by scikit-learn" in str(each.message) for each in recwarn) == (earlier != sklearn.__version__)
    assert model.predict(X).tolist() == expected.to_list()
    rc.save(model, tmp_path)
    assert rc.verify(tmp_path, model=tmp_path, data=(X, y.to_numpy())).recomputed


def test_verifying_an_earlier_model_with_its_data_does_not_advise_doing_so(recwarn):
    path = STORED / "format-1/table-models/tree"
    assert rc.verify(path, data=STORED / "rows.csv").recomputed
    assert not [each for each in recwarn if "Verify it" in str(each.message)]
    with pytest.warns(UserWarning, match="Verify it with its data"):
        assert rc.verify(path, model=path)


def test_a_model_whose_meaning_changed_with_scikit_learn_is_refused():
    data = objects.to_bytes(CalibratedClassifierCV(GaussianNB()).fit(X, X[:, 0] > 0))
    across = "1.10.0" if sklearn.__version__.startswith(("1.8.", "1.9.")) else "1.9.0"
    with pytest.raises(rc.InputError, match="changed what a calibrator is given"):
        objects.from_bytes(data, "The model", written_with=across)
    assert np.mean(objects.from_bytes(data, "The model").predict(X) == (X[:, 0] > 0)) > 0.9
