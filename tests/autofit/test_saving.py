import hashlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import skops.io
from scipy.stats import loguniform
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from riskcert.estimators.search.cache import FitCache
from riskcert.store import classes, objects
from riskcert.store.folder import write_folder
from riskcert.store.stand_ins import StandIn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = np.where(X[:, 0] + RNG.normal(0, 0.5, 200) > 0.3, "yes", "no")
ESTIMATORS = {
    "search": lambda: rc.CertifiedSearch(
        make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": loguniform(0.1, 10)}, n_iter=3
    ),
    "search with a limit": lambda: rc.CertifiedSearch(
        HistGradientBoostingClassifier(max_iter=5), {"max_depth": [1, 2]}, positive_class="yes", max_miss_rate=0.4
    ),
    "search of subsamples": lambda: rc.CertifiedSearch(DecisionTreeClassifier(), {}, strategy="subsample", n_models=4),
    "tree": lambda: rc.GibbsTreeClassifier(),
    "forest": lambda: rc.CertifiedForestClassifier(7),
    "voting": lambda: rc.CertifiedVotingClassifier([("a", LogisticRegression()), ("b", rc.GibbsTreeClassifier())]),
    "linear": lambda: rc.GibbsLinearClassifier(),
    "polynomial": lambda: rc.GibbsPolynomialRegressor(2, n_particles=16, max_steps=3),
}


class OwnModel(LogisticRegression):
    pass


def search_of(estimator, y=Y, **options):
    return rc.CertifiedSearch(estimator, {}, random_state=0, **options).fit(X, y)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def model():
    return search_of(LogisticRegression())


@pytest.fixture
def folder(model, tmp_path):
    rc.save(model, tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_comes_back_the_same_and_verifies(kind, tmp_path, monkeypatch):
    y = X[:, 0] ** 2 + X[:, 1] if kind == "polynomial" else Y
    model = ESTIMATORS[kind]().set_params(random_state=0).fit(X, y)
    rc.save(model, tmp_path / "a" / "b")
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, None)
    loaded = rc.load(tmp_path / "a" / "b")
    monkeypatch.undo()
    assert loaded.certificates_ == model.certificates_
    assert loaded.summary() == model.summary()
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.sample_predict(X, random_state=1), model.sample_predict(X, random_state=1))

    pl.DataFrame(X).with_columns(answer=y).write_csv(tmp_path / "data.csv")
    saved = {"certificates": tmp_path / "a" / "b" / "certificate.json", "model": tmp_path / "a" / "b"}
    assert rc.verify(**saved, data=tmp_path / "data.csv").recomputed
    assert rc.verify(model, data=(X, y)).recomputed
    fault = "SHA-256 differs" if kind.startswith("search") else "scoring the model again"
    assert fault in str(rc.verify(**saved, data=(X, y[::-1])))


def test_keys_that_are_not_text_survive(tmp_path):
    rc.save(search_of(LogisticRegression(class_weight={False: 1, True: 3}), Y == "yes"), tmp_path)
    assert rc.load(tmp_path).estimator.class_weight == {False: 1, True: 3}


def test_a_certificate_does_not_verify_with_another_model(model, folder, tmp_path):
    rc.save(search_of(DecisionTreeClassifier()), tmp_path / "other")
    assert "not issued for this model" in str(rc.verify(folder / "certificate.json", model=tmp_path / "other"))
    assert rc.verify(model.to_json(), model=folder)

    altered = rc.load(folder)
    altered.best_estimator_.coef_ = -altered.best_estimator_.coef_
    rc.save(altered, tmp_path / "altered")
    assert "another model file" in str(rc.verify(folder / "certificate.json", model=tmp_path / "altered"))
    assert not rc.verify(tmp_path / "altered" / "certificate.json", model=tmp_path / "altered", data=(X, Y))


def test_a_users_class_loads_only_when_trusted(tmp_path):
    rc.save(search_of(OwnModel()), tmp_path)
    name = f"{OwnModel.__module__}.OwnModel"
    with pytest.raises(rc.InputError, match=rf"trusted=\['{name}'\]"):
        rc.load(tmp_path)
    assert type(rc.load(tmp_path, trusted=[name]).best_estimator_) is OwnModel


class Touches:
    def __reduce__(self):
        return type(self), ("touched",)

    def __init__(self, name=None):
        if name:
            Path(name).touch()


def test_a_file_that_names_a_call_is_refused_before_it_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder("model", skops.io.dumps(Touches()), {}, {})
    with pytest.raises(rc.InputError, match="does not know"):
        rc.load("model")
    assert not Path("touched").exists()


def test_only_the_listed_classes_of_riskcert_are_loaded(tmp_path):
    """The cache of fits reads pickles."""
    with pytest.raises(rc.InputError, match="does not know"):
        objects.from_bytes(skops.io.dumps(FitCache(tmp_path, None)), "The model")
    with pytest.raises(rc.InputError, match="its FitCache is from a later riskcert"):
        objects.from_bytes(skops.io.dumps(StandIn("object", ["FitCache", 0, {}])), "The model")


@pytest.mark.parametrize("key", [key for key, stored in classes.CLASSES.items() if stored.in_model_files])
def test_every_listed_class_is_where_the_list_says(key):
    assert classes.key_of(classes.restored(key, 0, {})) == key


class Moved(rc.CertifiedSearch):
    pass


def test_a_file_opens_after_a_class_is_moved_and_an_attribute_renamed(model, folder, tmp_path, monkeypatch):
    def rename(state):
        return {name.replace("best_score_", "certified_score_"): value for name, value in state.items()}

    stored = classes.CLASSES["CertifiedSearch"]
    changed = stored._replace(place=f"{Moved.__module__}.Moved", upgrades=(*stored.upgrades, rename))
    monkeypatch.setitem(classes.CLASSES, "CertifiedSearch", changed)
    loaded = rc.load(folder)
    assert (type(loaded), loaded.certified_score_) == (Moved, model.best_score_)
    assert rc.verify(folder / "certificate.json", model=folder, data=(X, Y))

    rc.save(loaded, tmp_path / "newer")
    monkeypatch.undo()
    with pytest.raises(rc.InputError, match="from a later riskcert"):
        rc.load(tmp_path / "newer")


def test_models_that_were_fitted_elsewhere_are_saved_with_their_certificate(tmp_path):
    models = [LogisticRegression(C=c).fit(X[:100], Y[:100]) for c in (0.01, 1)]
    result = rc.certify(models, X[100:], Y[100:], costs={"yes": {"no": 3}})
    rc.save(result, tmp_path)
    assert rc.load(tmp_path).summary() == result.summary()
    assert np.array_equal(rc.load(tmp_path).predict(X), result.predict(X))


def test_a_selection_is_pointed_to_its_own_files(tmp_path):
    with pytest.raises(rc.InputError, match=r"not a Choice.*\.to_json\(path\)"):
        rc.save(rc.select(scores=X > 0), tmp_path)


def test_a_network_is_pointed_to_its_own_save(model, tmp_path):
    torch = pytest.importorskip("torch")
    from riskcert.torch import CertifiedModule

    with pytest.raises(rc.InputError, match=r"its own \.save\(path\)"):
        rc.save(CertifiedModule(torch.nn.Linear(1, 1), model.certificate_), tmp_path)


@pytest.mark.parametrize(("field", "value"), [("left", 10**6), ("right", 0), ("feature", 3)])
@pytest.mark.parametrize("boosted", [False, True])
def test_a_tree_with_wild_indices_is_refused(boosted, field, value):
    if boosted:
        model = HistGradientBoostingClassifier(max_iter=2).fit(X, Y)
        model._predictors[1][0].nodes[field.replace("feature", "feature_idx")][0] = value
    else:
        model = RandomForestClassifier(2, random_state=0).fit(X, Y)
        getattr(model.estimators_[1].tree_, field if field == "feature" else f"children_{field}")[0] = value
    with pytest.raises(rc.InputError, match="a tree (points|tests)"):
        objects.from_bytes(skops.io.dumps(model), "The model")


def edit_manifest(folder, **changes):
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_manifest(folder, version=2), "format version 2.*Upgrade"),
        (lambda folder: edit_manifest(folder, sha256="../x"), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_bytes(b"\xff{"), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_text("[]"), "is not riskcert's"),
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
        (lambda folder: os.truncate(next(folder.glob("*.skops")), 100), "skops is damaged"),
        (lambda folder: next(folder.glob("*.skops")).unlink(), "Cannot read .*skops"),
        (lambda folder: os.truncate(folder / "certificate.json", 100), "certificate.json is not valid JSON"),
        (lambda folder: write_folder(folder, b"no archive", {}, {}), "cannot be loaded"),
        (lambda folder: write_folder(folder, skops.io.dumps([1]), {}, {}), "not a riskcert estimator"),
    ],
)
def test_a_damaged_or_newer_folder_gets_a_clear_error(folder, damage, message):
    damage(folder)
    with pytest.raises(rc.InputError, match=message):
        rc.load(folder)


def test_another_release_is_pointed_out(folder):
    edit_manifest(folder, written_by={"riskcert": "0.0.1"})
    with pytest.warns(UserWarning, match="saved by riskcert 0.0.1"):
        rc.load(folder)


def test_another_models_certificate_file_is_pointed_out(folder):
    search_of(DecisionTreeClassifier()).to_json(folder / "certificate.json")
    with pytest.warns(UserWarning, match="belongs to another model"):
        rc.load(folder)


@pytest.mark.parametrize("failing_write", range(4))
def test_a_failed_save_leaves_the_earlier_model_whole(folder, monkeypatch, failing_write):
    before, writes, fsync = contents(folder), iter(range(99)), os.fsync

    def full_disk(handle):
        if next(writes) == failing_write:
            raise OSError(28, "No space left on device")
        fsync(handle)

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(rc.InputError, match="No space left"):
        rc.save(search_of(DecisionTreeClassifier()), folder)
    assert contents(folder) == before


def test_what_cannot_be_saved_is_refused_and_nothing_is_lost(folder):
    before = contents(folder)
    with pytest.raises(rc.InputError, match="cannot be saved without its code"):
        rc.save(search_of(LogisticRegression(), loss=lambda true, said: true != said), folder)
    with pytest.raises(rc.InputError, match="not a LogisticRegression"):
        rc.save(LogisticRegression(), folder)
    with pytest.raises(NotFittedError):
        rc.save(rc.GibbsTreeClassifier(), folder)
    assert contents(folder) == before


def test_saving_again_replaces_the_model_and_no_other_file(model, folder, tmp_path):
    (folder / "notes.txt").write_text("mine")
    rc.save(search_of(DecisionTreeClassifier()), folder)
    (file,) = folder.glob("*.skops")
    assert set(contents(folder)) == {"notes.txt", "model.json", "certificate.json", "report.html", file.name}
    stated = json.loads((folder / "certificate.json").read_text())["certificates"][0]["evidence"]["model_sha256"]
    assert stated == hashlib.sha256(file.read_bytes()).hexdigest()

    (tmp_path / "report.html").write_text("mine")
    for taken in (tmp_path, tmp_path / "report.html", tmp_path / "report.html" / "model"):
        with pytest.raises(rc.InputError, match="report.html"):
            rc.save(model, taken)
    assert (tmp_path / "report.html").read_text() == "mine"
