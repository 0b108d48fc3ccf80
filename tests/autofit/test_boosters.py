import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import riskcert as rc

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"size": RNG.normal(size=400), "region": pd.Categorical(RNG.choice(["NA", "EU", "?"], 400))})
Y = ((FRAME["size"] > 0.5) | (FRAME["region"] == "NA")).to_numpy().astype(int)


def booster(library, task, **options):
    module = pytest.importorskip(library)
    if library == "xgboost":
        return getattr(module, f"XGB{task}")(n_estimators=30, enable_categorical=True, n_jobs=1, **options)
    return getattr(module, f"LGBM{task}")(n_estimators=30, verbose=-1, n_jobs=1, **options)


def output(result):
    assert result.status == 0, result.err
    return pl.read_csv(result.out.encode())


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_saved_booster_predicts_and_verifies_without_being_trusted(run, monkeypatch, library, task):
    scale = 1 if task == "Regressor" else None
    model = rc.CertifiedSearch(booster(library, task), {"max_depth": [2, 3]}, error_scale=scale, random_state=0)
    rc.save(model.fit(FRAME, Y), "model")
    FRAME.assign(y=Y).to_csv("data.csv", index=False)
    FRAME.assign(y=Y).to_parquet("data.parquet")
    FRAME[FRAME["region"] == "NA"].to_csv("part.csv", index=False)
    monkeypatch.setattr(pickle, "loads", None)
    expected = model.predict(FRAME)
    assert np.abs(expected - Y).mean() < 0.1
    for name in ("data.csv", "data.parquet"):
        np.testing.assert_allclose(output(run("predict", "model", name))["prediction"], expected, rtol=1e-6)
        assert "recomputed from the data" in run("verify", "model", "--data", name).out
    part = output(run("predict", "model", "part.csv"))["prediction"]
    np.testing.assert_allclose(part, expected[FRAME["region"] == "NA"], rtol=1e-6)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_that_stopped_early_keeps_its_last_round_and_its_probabilities(run, tmp_path, capsys, library):
    model = booster(library, "Classifier", early_stopping_rounds=2, learning_rate=0.9)
    noisy = Y ^ (RNG.random(400) < 0.3)
    model.fit(FRAME[:150], noisy[:150], eval_set=[(FRAME[150:300], noisy[150:300])])
    capsys.readouterr()
    rc.save(rc.certify(model, FRAME[300:], Y[300:]), "model")
    FRAME.to_csv("data.csv", index=False)
    result = output(run("predict", "model", "data.csv", "--probabilities"))
    assert result.columns == ["prediction", "probability_0", "probability_1"]
    np.testing.assert_allclose(result[:, 1:], model.predict_proba(FRAME), rtol=1e-6)
    with zipfile.ZipFile(next(tmp_path.glob("model/*.skops"))) as file:
        assert '"Booster"' not in json.dumps(json.loads(file.read("schema.json")))


class OwnModel(LogisticRegression):
    pass


@pytest.mark.parametrize("command", ["predict model data.csv", "verify model --data data.csv"])
def test_any_other_class_must_be_named_as_trusted(run, command):
    rc.save(rc.CertifiedSearch(OwnModel(), {}, random_state=0).fit(FRAME[["size"]], Y), "model")
    FRAME[["size"]].assign(y=Y).to_csv("data.csv", index=False)
    name, refused = f"{OwnModel.__module__}.OwnModel", run(*command.split())
    assert refused.status == 2
    assert f"--trusted {name}" in refused.err
    assert run(*command.split(), "--trusted", name).status == 0
