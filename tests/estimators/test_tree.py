from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.tree import export_text, plot_tree
from sklearn.utils.estimator_checks import parametrize_with_checks

from harness import assert_covers, check_contract
from riskcert import bounds, verify
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.trees.estimator import GibbsTreeClassifier
from riskcert.estimators.trees.pruning import informed_prior
from riskcert.posteriors.prunings import Shape
from riskcert.saving import load, save

CELLS = np.array([[a, b] for a in range(6) for b in range(4)], dtype=float)
CHANCES = np.random.default_rng(1).dirichlet([0.5, 0.8, 0.3], len(CELLS))


def draw(rng, n, cells=None):
    cells = rng.integers(len(CELLS), size=n) if cells is None else cells
    return CELLS[cells], (CHANCES[cells].cumsum(axis=1) < rng.random((len(cells), 1))).sum(axis=1)


def true_risks(model):
    single = 1 - CHANCES[np.arange(len(CELLS)), model.predict(CELLS)].mean()
    gibbs = 1 - (CHANCES[:, model.classes_] * model.sample_proba(CELLS)).sum(axis=1).mean()
    return [(model.certificate_.bound, single), (model.gibbs_certificate_.bound, gibbs)]


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True, as_frame=True)
    y = y.map("digit {}".format)
    return X, y, GibbsTreeClassifier(random_state=0).fit(X, y)


@parametrize_with_checks([GibbsTreeClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("inequality", ["kl", "mcallester"])
@pytest.mark.parametrize("groups", [None, np.arange(300) % 70], ids=["rows", "groups"])
def test_contract_and_recount(inequality, groups):
    X, y = draw(np.random.default_rng(0), 300)
    model = GibbsTreeClassifier(inequality=inequality, random_state=0).fit(X, y, groups)
    check_contract(*model.certificates_)
    assert [c.covers for c in model.certificates_] == ["single model", "random pick"]
    assert {c.n_examples for c in model.certificates_} == {120 if groups is None else 28}
    assert verify(model, data=(X, y), groups=groups).recomputed
    assert "the observed loss" in repr(verify(model, data=(X, np.roll(y, 1)), groups=groups))


def test_coverage():
    def trial(rng):
        return true_risks(GibbsTreeClassifier(confidence_level=0.6, random_state=rng).fit(*draw(rng, 120)))

    assert_covers(trial, confidence_level=0.6, trials=150)


def test_coverage_when_rows_repeat_within_groups():
    def trial(rng):
        groups = np.repeat(np.arange(40), rng.integers(1, 30, 40))
        X, y = draw(rng, 40)
        return true_risks(GibbsTreeClassifier(confidence_level=0.8, random_state=rng).fit(X[groups], y[groups], groups))

    assert_covers(trial, confidence_level=0.8, trials=50)


def test_coverage_on_pure_noise():
    def trial(rng):
        model = GibbsTreeClassifier(confidence_level=0.8, random_state=rng)
        model.fit(rng.random((400, 3)), rng.integers(2, size=400))
        return [(certificate.bound, 0.5) for certificate in model.certificates_]

    assert_covers(trial, confidence_level=0.8, trials=60)


def test_the_certifying_rows_do_not_shape_the_tree_or_the_prior(monkeypatch):
    from riskcert.estimators.trees import estimator as tree

    seen, original = [], tree.informed_prior
    monkeypatch.setattr(tree, "informed_prior", lambda shape, counts: seen.append(counts) or original(shape, counts))
    X, y = draw(np.random.default_rng(0), 200)
    first = GibbsTreeClassifier(random_state=5).fit(X, y)
    rows = Split.draw(200, prior_fraction=0.6, random_state=5).certifying_rows
    X[rows], y[rows] = np.nan, -7
    second = GibbsTreeClassifier(real_repeats=True, random_state=5).fit(X, y)
    assert np.array_equal(*seen)
    assert np.array_equal(first.overgrown_.tree_.threshold, second.overgrown_.tree_.threshold)
    assert second.certificate_.claim.observed == 1
    assert -7 not in second.predict(X)


def test_the_certificate_counts_the_errors_of_predict(digits):
    X, y, model = digits
    rows = Split.draw(len(y), prior_fraction=0.6, random_state=0).certifying_rows
    errors = int((model.predict(X) != y.to_numpy())[rows].sum())
    log_prior = model.certificate_.steps[0].inputs["log_prior"]
    expected = bounds.occam_binomial(errors=errors, n=len(rows), delta=0.0375, log_prior=log_prior)
    assert model.certificate_.bound == pytest.approx(expected)
    assert model.certificate_.bound < 0.25


def test_the_certificate_pays_for_the_tree_that_predict_uses(digits):
    X, y, model = digits
    rows = Split.draw(len(y), prior_fraction=0.6, random_state=0).prior_rows
    whole, pruned = model.overgrown_.tree_, model.estimator_.tree_
    counts = model.overgrown_.decision_path(X.to_numpy()[rows]).T @ (y.to_numpy()[rows, None] == model.classes_)
    prior = informed_prior(Shape(whole.children_left, whole.children_right), counts.astype(float))

    def log_mass(node, kept):
        if pruned.children_left[kept] < 0:
            return prior.log_stop[node] + prior.log_labels[node, pruned.value[kept].argmax()]
        assert (whole.feature[node], whole.threshold[node]) == (pruned.feature[kept], pruned.threshold[kept])
        left = log_mass(whole.children_left[node], pruned.children_left[kept])
        return prior.log_split[node] + left + log_mass(whole.children_right[node], pruned.children_right[kept])

    expected = np.logaddexp.reduce(prior.log_styles + log_mass(0, 0))
    assert model.certificate_.steps[0].inputs["log_prior"] == pytest.approx(expected)
    assert expected < -1


def test_the_masses_that_are_paid_for_distinct_trees_add_up_to_at_most_one():
    # Occam's bound needs this of the prior, which the growing rows fix. The certifying rows steer the choice.
    cells = np.arange(1000) % 3
    X, y, masses = cells[:, None], (cells == 1).astype(int), {}
    rows = Split.draw(1000, prior_fraction=0.05, random_state=0).certifying_rows
    for labels in product((0, 1), repeat=3):
        y[rows] = np.array(labels)[cells[rows]]
        model = GibbsTreeClassifier(prior_fraction=0.05, random_state=0).fit(X, y)
        masses[tuple(model.predict([[0], [1], [2]]))] = np.exp(model.certificate_.steps[0].inputs["log_prior"])
    assert len(masses) == 8
    assert sum(masses.values()) <= 1


def test_verify_prices_the_tree_and_the_posterior_that_are_deployed():
    X, y = draw(np.random.default_rng(0), 400)
    model = GibbsTreeClassifier(random_state=0).fit(X, y)
    model.estimator_.tree_.threshold[0] += 0.25  # the same on these rows, but no pruning of the grown tree
    model.beta_ /= 2
    assert [problem.split(" is recorded")[0] for problem in verify(model, data=(X, y)).problems] == [
        "Certificate 1: log_prior in step 'bound'",
        "Certificate 2: kl in step 'bound'",
    ]


@pytest.mark.parametrize("groups", [None, np.arange(400) ** 2 % 83], ids=["rows", "groups"])
def test_the_search_and_the_deployed_model_agree(groups):
    model = GibbsTreeClassifier(random_state=0).fit(*draw(np.random.default_rng(2), 400), groups)
    assert model.gibbs_certificate_.bound == pytest.approx(model._trace[:, 1].min(), abs=1e-9)


def test_the_pruning_is_an_ordinary_tree(digits):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    X, _, model = digits
    tree = model.estimator_
    assert np.array_equal(tree.predict(X), model.predict(X))
    assert np.array_equal(tree.predict_proba(X), model.predict_proba(X))
    assert tree.get_n_leaves() == model.certificate_.evidence["n_leaves"] == len(np.unique(tree.apply(X)))
    assert tree.get_depth() == tree.decision_path(X).sum(axis=1).max() - 1
    assert tree.feature_importances_.sum() == pytest.approx(1)
    assert export_text(tree, max_depth=99).count("class: digit") == tree.get_n_leaves()
    assert plot_tree(tree, max_depth=1, ax=FigureCanvasAgg(Figure()).figure.add_subplot())


def test_a_leaf_predicts_its_certified_label_even_when_outvoted():
    y = np.zeros(100, dtype=int)
    split = Split.draw(100, prior_fraction=0.5, random_state=0)
    y[split.prior_rows[:24]] = y[split.certifying_rows[:28]] = 1
    model = GibbsTreeClassifier(prior_fraction=0.5, random_state=0).fit(np.zeros((100, 1)), y)
    assert model.predict([[0]]).tolist() == [0]
    assert model.certificate_.claim.observed == 28 / 50
    assert model.predict_proba([[0]])[0] == pytest.approx([0.5, 0.5], abs=1e-5)
    assert model.average_proba([[0]])[0] == pytest.approx([0.48, 0.52])


def test_sampling_frequencies_match_the_posterior_and_are_fresh():
    model = GibbsTreeClassifier(random_state=0).fit(*draw(np.random.default_rng(4), 100))
    chances = model.sample_proba(CELLS)
    assert chances.max(axis=1).min() < 0.9
    assert model.average_proba(CELLS).sum(axis=1) == pytest.approx(1)
    X = np.repeat(CELLS, 5000, axis=0)
    labels = model.sample_predict(X, random_state=0)
    assert (labels.reshape(-1, 5000, 1) == model.classes_).mean(axis=1) == pytest.approx(chances, abs=0.025)
    assert np.array_equal(labels, model.sample_predict(X, random_state=0))
    assert not np.array_equal(model.sample_predict(X), model.sample_predict(X))


def test_a_tree_thousands_of_levels_deep():
    # Each feature marks one row, so each split peels off one row.
    X, y = sparse.eye(7000, format="csr"), np.arange(7000) % 2
    model = GibbsTreeClassifier(criterion="gini", random_state=0).fit(X, y)
    assert model.overgrown_.get_depth() > 2000
    assert model.certificate_.bound > 0.5
    assert model.average_proba(X[:5]).sum(axis=1) == pytest.approx(1)


def test_it_is_saved_and_loaded(digits, tmp_path):
    X, y, model = digits
    save(model, tmp_path)
    loaded = load(tmp_path)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.sample_proba(X), model.sample_proba(X))
    assert verify(loaded, data=(X, y)).recomputed


def test_it_reports(digits, tmp_path):
    model = digits[2]
    assert f"{model.estimator_.get_n_leaves()} of" in model.summary()
    model.report(tmp_path / "tree.html")
    assert "the pruned tree" in (tmp_path / "tree.html").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inequality": "best"}, "inequality"),
        ({"prior_fraction": 0}, "no rows to train"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"max_depth": -1}, "max_depth"),
    ],
)
def test_a_failed_refit_leaves_no_certificate(settings, message):
    X, y = draw(np.random.default_rng(0), 30)
    model = GibbsTreeClassifier().fit(X, y)
    with pytest.raises(InputError, match=message):
        model.set_params(**settings).fit(X, y)
    assert not hasattr(model, "certificate_")
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(NotFittedError):
        model.summary()


@pytest.mark.parametrize(
    "y",
    [["a", None, "b", "a"], ["a", np.nan, "b", "a"], pd.array(["a", pd.NA, "b", "a"]), [0.5, 0.1, 1, 0], [0, 1]],
    ids=["None", "NaN", "NA", "fractions", "short"],
)
def test_bad_labels_are_refused(y):
    with pytest.raises(InputError):
        GibbsTreeClassifier().fit(np.eye(4), y)


def test_recount_refuses_another_table():
    X, y = draw(np.random.default_rng(0), 30)
    model = GibbsTreeClassifier().fit(X, y)
    with pytest.raises(InputError, match="fitted on 30 rows"):
        model._recount(X[1:], y[1:])
    with pytest.raises(InputError, match="without groups"):
        model._recount(X, y, np.arange(30))


def test_weights_and_text_are_refused_with_a_remedy():
    with pytest.raises(InputError, match="count equally"):
        GibbsTreeClassifier().fit(np.eye(4), [0, 1, 0, 1], sample_weight=np.ones(4))
    with pytest.raises(InputError, match=r"'red'.*encode text"):
        GibbsTreeClassifier().fit(pd.DataFrame({"colour": ["red", "blue"] * 2}), [0, 1, 0, 1])
