"""A program written against any release keeps working, and gets the numbers that it got."""

import json
import pickle
import runpy
from functools import reduce
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
import sklearn

import riskcert as rc

STORED = Path(__file__).parent / "stored"
TODAY = runpy.run_path(str(STORED / "release.py"))
RELEASES = sorted(STORED.glob("release-*[0-9]"))
PICKLES = f"pickles-scikit-learn-{sklearn.__version__}"


def recorded(page, names):
    """A case for each entry of that page, in each release."""
    pages = {folder: json.loads((folder / f"{page}.json").read_text()) for folder in RELEASES}
    cases = [
        pytest.param(*entry, id=f"{folder.name}-{entry[0]}") for folder in pages for entry in pages[folder].items()
    ]
    return pytest.mark.parametrize(names, cases)


@recorded("names", ("package", "names"))
def test_every_name_takes_the_arguments_that_it_took(package, names):
    module = pytest.importorskip(package) if package.endswith("torch") else import_module(package)
    for name, before in names.items():
        value = reduce(getattr, name.split("."), module)
        if not before:
            continue
        # An argument that was required may gain a default.
        now = [[*each[:2], None] if [*each[:2], None] in before else each for each in TODAY["arguments"](value)]
        positional = [each for each in before if each[1].startswith("POSITIONAL")]
        assert now[: len(positional)] == positional, name
        assert [each for each in before if each not in now and each[1] != "VAR_KEYWORD"] == [], name
        assert {each[1] for each in before if each[1].startswith("VAR")} <= {each[1] for each in now}, name
        added = [each for each in now if each not in before]
        assert [each for each in added if each[2] is None and not each[1].startswith("VAR")] == [], name


@recorded("flags", ("command", "flags"))
def test_every_flag_is_there_with_its_choices_and_default(command, flags):
    now = TODAY["flags_of"](command)
    for flag, before in flags.items():
        assert now[flag]["default"] == before["default"], flag
        assert not now[flag]["choices"] or set(before["choices"]) <= set(now[flag]["choices"]), flag


@recorded("results", ("name", "before"))
def test_a_seeded_call_gives_what_it_gave(name, before):
    if name.startswith("network"):
        pytest.importorskip("riskcert.torch")
    result = TODAY["calls"]()[name]()
    assert [each for each in before["attributes"] if not hasattr(result, each)] == []
    now = TODAY["outcome"](result)["certificates"]
    if name == "default race":
        # The examples' hash is mixed into the shuffle, so other examples certify than under an earlier release.
        assert now[0][1:] == pytest.approx(before["certificates"][0][1:], abs=0.01)
        return
    if name.startswith("default"):
        assert now[0][1] == before["certificates"][0][1]
        # A localised bound takes its seed from the results, so it is not the draw that an earlier release made.
        is_seeded = rc.verify(result).certificates[0].steps[0].rule.startswith("localised")
        assert now[0][2] <= before["certificates"][0][2] + (0.01 if is_seeded else 1e-9)
        return
    assert [each[:2] for each in now] == [each[:2] for each in before["certificates"]]
    # Fitted models and random draws repeat exactly only under the libraries' versions of the record.
    fitted = not name.startswith(("occam", "gibbs", "slab", "vote"))
    tolerance = 0.05 if fitted and not all((each / PICKLES).exists() for each in RELEASES) else 1e-6
    assert [each[2] for each in now] == pytest.approx([each[2] for each in before["certificates"]], abs=tolerance)


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("release-*/pickles-*/*.pickle")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_a_pickled_estimator_predicts_reports_and_verifies(path, tmp_path):
    if path.parent.name != PICKLES:
        pytest.skip("scikit-learn's pickles open only under the version that made them")
    model, predictions = pickle.loads(path.read_bytes())
    X, y = TODAY["KINDS"]["arrays"](path.stem)
    assert model.predict(X) == pytest.approx(predictions)
    assert "confidence" in model.summary()
    assert rc.verify(model) if path.stem == "certify" else rc.verify(model, data=(X, y)).recomputed
    rc.save(model, tmp_path)
    assert rc.load(tmp_path).predict(X) == pytest.approx(predictions)


def test_a_saved_choice_among_fitted_models_opens_whole():
    folder = STORED / "format-1/fitted-models/certify"
    result, X = rc.load(folder), TODAY["KINDS"]["arrays"]()[0]
    assert list(result.predict(X)) == pl.read_csv(folder / "predictions.csv")["prediction"].to_list()
    assert list(result.names) == ["GaussianNB", "LogisticRegression"]
    assert len(result.to_frame()) == 2
    assert rc.verify(folder)
