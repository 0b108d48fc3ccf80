"""What users pickled with a release opens in this one. tests/test_release.py has the estimators' pickles."""

import copy
import importlib
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn

import riskcert as rc
from riskcert.store.classes import CLASSES, restored
from riskcert.store.pickles import earlier_places
from riskcert.store.upgrades import class_at

STORED = Path(__file__).parent.parent / "stored"
MADE_FROM = runpy.run_path(str(STORED / "make_pickles.py"))
ROWS = MADE_FROM["KINDS"]["ROWS"]
LIBRARY = f"scikit-learn-{sklearn.__version__}"


def pickles(*patterns):
    paths = [path for pattern in patterns for path in sorted(STORED.glob(f"release-*-pickles/{pattern}.pickle"))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def opened(path):
    """The object, and what was pickled beside it."""
    if "scikit-learn" in str(path.relative_to(STORED)) and LIBRARY not in str(path):
        pytest.skip("scikit-learn's pickles open only under the version that made them")
    return pickle.loads(path.read_bytes())


@pickles("*")
def test_a_result_has_the_figures_that_it_had_and_can_be_pickled_again(path):
    result, figures = opened(path)
    for each in (result, pickle.loads(pickle.dumps(result))):
        np.testing.assert_equal(MADE_FROM["figures"](each), figures)


@pickles("table-model*", "particles*", "vote", "comparison*", "race", "ranking")
def test_a_result_reports_and_verifies(path, tmp_path):
    result, _ = opened(path)
    assert "confidence" in result.summary()
    result.report(tmp_path / "report.html")
    assert rc.verify(result)
    assert rc.verify(result.to_json())


@pickles("choice*", "race")
def test_a_choice_keeps_its_certificates(path):
    choice, _ = opened(path)
    assert choice
    assert choice.certificate == choice.certificates[0]
    assert all(rc.verify(certificate) for certificate in choice.certificates)


@pickles("race")
def test_a_race_that_counted_no_retries_reports_none(path):
    race, _ = opened(path)
    assert (race.retries, race.reused) == (0, 0)


@pickles("table-model*")
def test_a_table_model_can_be_saved_and_follows_from_its_table(path, tmp_path):
    model, figures = opened(path)
    rc.save(model, tmp_path)
    assert list(rc.load(tmp_path).predict(ROWS)) == list(figures["predictions"])
    assert rc.verify(tmp_path, data=ROWS).recomputed


@pickles("vote")
def test_a_vote_follows_from_its_labels(path):
    vote, _ = opened(path)
    assert rc.verify(vote, data=(MADE_FROM["VOTES"], MADE_FROM["Y"])).recomputed


@pickles("particles*")
def test_a_posterior_still_gives_the_others_of_its_run(path):
    posterior, _ = opened(path)
    again = posterior.under("kl").gibbs_certificate
    assert again.bound == pytest.approx(posterior.gibbs_certificate.bound)
    assert again.steps[0].delta == posterior.gibbs_certificate.steps[0].delta
    assert again.claim.population == posterior.certificate.claim.population
    assert again.claim.assumptions == posterior.certificate.claim.assumptions
    assert rc.verify(posterior.slab())
    assert posterior.sample(3, random_state=0).shape == (3, 1)
    with pytest.raises(rc.InputError, match="has no loss"):
        rc.verify(posterior, data=(MADE_FROM["X"][:, 0], MADE_FROM["Y"]))


@pickles("prior")
def test_a_pilot_prior_selects_but_not_on_its_own_pilot(path):
    prior, _ = opened(path)
    scores = MADE_FROM["SCORES"]
    assert rc.verify(rc.select(scores={name: column[:100] for name, column in scores.items()}, prior=prior))
    with pytest.raises(rc.InputError, match="pilot"):
        rc.select(scores=scores, prior=prior)


@pytest.mark.parametrize(("release", "cross_rates"), [("0.1.0", False), ("0.2.0", True)])
def test_stored_options_are_completed_with_what_their_release_did(release, cross_rates):
    search, _ = opened(STORED / f"release-{release}/pickles-scikit-learn-1.9.1/search-threshold.pickle")
    expected = {"max_miss_rate": 0.3, "min_precision": None, "limit_each_slice": False, "cross_rates": cross_rates}
    for each in (search, copy.deepcopy(search)):
        assert expected.items() <= each._options.items()


def test_recorded_options_are_completed_without_changing_the_original():
    record = {"options": {"min_precision": 0.7}}
    assert restored("CertifiedModels", 0, {"_record": record})._options == {"min_precision": 0.7, "cross_rates": True}
    assert record == {"options": {"min_precision": 0.7}}


class OwnTree(rc.GibbsTreeClassifier):
    pass


def test_a_subclass_gets_the_upgrades_of_its_base():
    tree = OwnTree()
    del tree.real_repeats
    assert pickle.loads(pickle.dumps(tree)).get_params() == OwnTree().get_params()


@pytest.mark.parametrize("key", CLASSES)
def test_a_class_is_at_its_place_and_at_each_earlier_one(key):
    kind = class_at(CLASSES[key].place)
    assert f"{kind.__module__}.{kind.__name__}" == CLASSES[key].place
    assert all(class_at(place) is kind for place in CLASSES[key].earlier_places)


def test_every_earlier_place_can_be_imported():
    assert all(isinstance(class_at(place), type) for place in earlier_places())


def test_every_class_with_upgrades_applies_them_to_pickles():
    upgraded = [key for key, stored in CLASSES.items() if stored.upgrades]
    hooks = {key: getattr(class_at(CLASSES[key].place), "__setstate__", None) for key in upgraded}
    assert [key for key, hook in hooks.items() if getattr(hook, "__name__", "") != "set_upgraded_state"] == []


def test_a_vanished_module_holds_only_what_pickles_need():
    assert not hasattr(importlib.import_module("riskcert.tabular.table_model"), "InputTable")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("riskcert.tabular.training")


def test_a_model_file_cannot_make_a_class_that_is_only_pickled():
    with pytest.raises(ValueError, match="its Choice is from a later riskcert"):
        restored("Choice", 0, {})


def test_a_pickle_opens_in_a_program_that_has_not_imported_riskcert():
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))[0].calls)"
    path = STORED / "release-0.2.0-pickles/race.pickle"
    run = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True)
    assert int(run.stdout) == opened(path)[1]["calls"]


def test_the_table_of_classes_loads_no_library_at_start_up():
    program = "import sys, riskcert; print('numpy' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert run.stdout == "False\n"
