import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_breast_cancer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from harness import assert_covers, check_contract
from riskcert import bounds, verify
from riskcert.errors import InputError
from riskcert.estimators.leaks import FROZEN_ELSEWHERE
from riskcert.estimators.voting.base import Bags
from riskcert.estimators.voting.estimator import CertifiedVotingClassifier
from riskcert.estimators.voting.forest import CertifiedForestClassifier
from riskcert.saving import load, save

CELLS = np.array([[a, b] for a in range(30) for b in range(10)], dtype=float)
CHANCE_OF_ONE = np.where(CELLS[:, 0] < 12, 0.9, 0.05)
VOTERS = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier(max_depth=3))]


def draw(rng, n):
    cells = rng.integers(len(CELLS), size=n)
    return CELLS[cells], (rng.random(n) < CHANCE_OF_ONE[cells]).astype(int)


def true_risks(model):
    def risk(says_one):
        return np.mean(says_one * (1 - CHANCE_OF_ONE) + (1 - says_one) * CHANCE_OF_ONE)

    return [
        (model.certificate_.bound, risk(model.predict(CELLS))),
        (model.gibbs_certificate_.bound, risk(model.predict_proba(CELLS) @ model.classes_)),
    ]


@parametrize_with_checks([CertifiedForestClassifier(3), CertifiedVotingClassifier(VOTERS)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [CertifiedForestClassifier(5), CertifiedVotingClassifier(VOTERS)])
@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
@pytest.mark.parametrize("groups", [None, np.arange(400) % 150], ids=["rows", "groups"])
def test_contract_and_recount(model, validation, groups):
    X, y = draw(np.random.default_rng(0), 400)
    model = clone(model).set_params(validation=validation, random_state=0).fit(X, y, groups)
    check_contract(*model.certificates_)
    assert [c.covers for c in model.certificates_] == ["vote", "random pick"]
    assert verify(model, data=(X, y), groups=groups).recomputed
    assert model._recount(X, 1 - y, groups)[0].measured.loss > 0.5
    assert ("out of bag" in " ".join(model.summary().split())) == (validation == "out_of_bag")


@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
def test_coverage(validation):
    def trial(rng):
        forest = CertifiedForestClassifier(4, validation=validation, confidence_level=0.7, random_state=rng)
        return true_risks(forest.fit(*draw(rng, 300)))

    assert_covers(trial, confidence_level=0.7, trials=60)


@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
@pytest.mark.parametrize("repeats", [1, 6])
def test_trees_that_memorise_noise_are_not_certified(validation, repeats):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(400), repeats)
    X, y = rng.random((400, 3))[groups], rng.integers(2, size=400)[groups]
    forest = CertifiedForestClassifier(10, validation=validation, random_state=0)
    forest.fit(X, y, groups if repeats > 1 else None)
    assert min(c.bound for c in forest.certificates_) > 0.5


def test_coverage_when_few_rows_are_out_of_bag():
    def trial(rng):
        forest = CertifiedForestClassifier(1, max_samples=0.99, inequality="tandem", random_state=rng)
        return true_risks(forest.fit(*draw(rng, 1000)))

    assert_covers(trial, confidence_level=0.95, trials=40)


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda tree: make_pipeline(FrozenEstimator(tree))])
def test_a_voter_that_stays_fitted_is_warned_of_and_assumed_unseen(wrap):
    X, y = draw(np.random.default_rng(0), 100)
    with pytest.warns(UserWarning, match="already fitted"):
        model = CertifiedVotingClassifier([*VOTERS, ("frozen", wrap(DecisionTreeClassifier().fit(X, y)))]).fit(X, y)
    assert all(FROZEN_ELSEWHERE in each.claim.assumptions for each in model.certificates_)
    assert FROZEN_ELSEWHERE not in CertifiedVotingClassifier(VOTERS).fit(X, y).certificate_.claim.assumptions


@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
def test_a_voter_that_looks_at_its_batch_is_refused(validation):
    def group_means(X):
        group = X[:, 0].astype(int)
        return (np.bincount(group, X[:, 1]) / np.maximum(np.bincount(group), 1))[group, None]

    rng = np.random.default_rng(0)
    group = rng.integers(4, size=800)
    X, y = np.column_stack([group, group % 2 + rng.normal(0, 0.5, 800)]), group % 2
    voter = make_pipeline(FunctionTransformer(group_means), DecisionTreeClassifier(max_depth=1))
    with pytest.raises(InputError, match="its own row alone"):
        CertifiedVotingClassifier([voter], validation=validation, random_state=0).fit(X, y)


class Spy(ClassifierMixin, BaseEstimator):
    """Right on every row that it has not seen."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_) ^ (X[:, 0] % 2).astype(int)


@pytest.mark.parametrize(("validation", "n"), [("out_of_bag", 184), ("holdout", 150)])
def test_voters_are_scored_on_exactly_the_rows_they_did_not_see(validation, n):
    X = np.arange(500)[:, None]
    model = CertifiedVotingClassifier([Spy(), Spy(), Spy()], validation=validation, inequality="cctnd", random_state=0)
    model.fit(X, X[:, 0] % 2)
    steps = {step.name: step.inputs for step in model.certificate_.steps}
    unseen = [set(range(500)) - set(voter.seen_) for voter in model.estimators_]
    assert steps["Gibbs loss"]["empirical_loss"] == 0
    assert steps["Gibbs loss"]["n"] == min(map(len, unseen)) == n
    assert steps["tandem loss"]["n"] == min(len(a & b) for a in unseen for b in unseen)


def test_the_holdout_forest_gets_the_test_set_bound_and_is_far_tighter():
    X, y = load_breast_cancer(return_X_y=True)
    bagged = CertifiedForestClassifier(20, random_state=0).fit(X, y)
    held = clone(bagged).set_params(validation="holdout").fit(X, y)
    rows = held._redraw_split(len(y)).certifying_rows
    errors = (held.predict(X[rows]) != y[rows]).sum()
    assert held.certificate_.bound == pytest.approx(bounds.occam_binomial(errors=errors, n=142, delta=0.045))
    assert held.certificate_.bound < bagged.certificate_.bound / 2
    assert bagged.weights_.min() >= 0.5 / 20
    assert bagged.feature_importances_.sum() == pytest.approx(1)


def test_missing_values_are_learnt_from():
    y = np.arange(400) % 2
    X = np.where(y, np.nan, np.random.default_rng(0).random(400))[:, None]
    assert CertifiedForestClassifier(3, random_state=0).fit(X, y).certificate_.claim.observed == 0


@pytest.mark.parametrize("model", [CertifiedForestClassifier(6), CertifiedVotingClassifier(VOTERS)])
def test_the_result_does_not_depend_on_n_jobs(model):
    from joblib import parallel_config

    X, y = draw(np.random.default_rng(0), 300)
    with parallel_config("threading"):
        one, two = (clone(model).set_params(n_jobs=n, random_state=1).fit(X, y) for n in (1, 2))
    assert one.certificates_ == two.certificates_
    assert np.array_equal(one.sample_predict(X, random_state=0), two.sample_predict(X, random_state=0))


def test_voters_get_frames_and_labels_as_given():
    X = pd.DataFrame({"colour": ["red", "green", "blue"] * 50}, index=np.arange(150)[::-1])
    y = X["colour"].map({"red": "stop", "green": "go", "blue": "go"})
    voter = make_pipeline(OneHotEncoder(), LogisticRegression(class_weight={"stop": 2, "go": 1}))
    model = CertifiedVotingClassifier([("linear", voter)], random_state=0).fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert list(model.named_estimators_) == ["linear"]
    assert not hasattr(voter, "classes_")


@pytest.mark.parametrize("model", [CertifiedForestClassifier(3), CertifiedVotingClassifier(VOTERS)])
def test_it_is_saved_and_loaded(model, tmp_path):
    X, y = draw(np.random.default_rng(0), 200)
    model = clone(model).set_params(random_state=0).fit(X, y)
    save(model, tmp_path)
    loaded = load(tmp_path)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert verify(loaded, data=(X, y)).recomputed


def test_nested_settings():
    model = clone(CertifiedVotingClassifier(VOTERS)).set_params(tree__max_depth=1, bayes=LogisticRegression())
    assert model.get_params()["tree__max_depth"] == 1
    assert isinstance(model.estimators[0][1], LogisticRegression)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CertifiedForestClassifier(0), "n_estimators"),
        (CertifiedForestClassifier(validation="oob"), "validation must"),
        (CertifiedForestClassifier(inequality="occam"), "validation='holdout'"),
        (CertifiedForestClassifier(max_samples=1.0), "max_samples"),
        (CertifiedForestClassifier(max_features="most"), "max_features"),
        (CertifiedForestClassifier(validation="holdout", prior_fraction=0), "no rows to train"),
        (CertifiedVotingClassifier([]), "estimators must"),
        (CertifiedVotingClassifier([("a", GaussianNB)]), "estimators must"),
        (CertifiedVotingClassifier(VOTERS * 2), "repeated"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*draw(np.random.default_rng(0), 30))


@pytest.mark.parametrize("model", [CertifiedForestClassifier(3), CertifiedVotingClassifier(VOTERS)])
def test_sample_weights_and_unknown_options_are_refused(model):
    X, y = draw(np.random.default_rng(0), 30)
    with pytest.raises(InputError, match="count equally"):
        clone(model).fit(X, y, sample_weight=np.ones(30))
    with pytest.raises(InputError, match="no 'group'"):
        clone(model).fit(X, y, group=np.arange(30))
    assert clone(model).fit(X, y, sample_weight=None).certificates_


def test_a_regressor_is_named_as_no_voter():
    with pytest.raises(InputError, match=r"LinearRegression\(\) must be a classifier"):
        CertifiedVotingClassifier([LinearRegression()], random_state=0).fit(*draw(np.random.default_rng(0), 60))


def test_out_of_bag_groups_stay_whole_and_are_what_is_counted():
    groups = np.repeat(np.arange(100), np.arange(100) % 7 + 1)
    X = np.arange(len(groups))[:, None]
    model = CertifiedVotingClassifier([Spy()] * 3, validation="out_of_bag", random_state=0).fit(X, X[:, 0] % 2, groups)
    unseen = [set(groups) - set(groups[voter.seen_]) for voter in model.estimators_]
    singles, pairs = (step.inputs for step in model.certificate_.steps[:2])
    assert (singles["empirical_loss"], singles["n"]) == (0, min(map(len, unseen))) == (0, 37)
    assert pairs["n"] == min(len(a & b) for a in unseen for b in unseen)


@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
def test_a_tree_owes_nothing_to_the_rows_that_score_it(validation):
    X, y = load_breast_cancer(return_X_y=True)
    first = CertifiedForestClassifier(2, validation=validation, real_repeats=True, random_state=0).fit(X, y)
    split = first._redraw_split(len(y))
    rows = split.certifying_rows if validation == "holdout" else ~Bags(split, first.max_samples).rows(1)
    X[rows], y[rows] = np.nan, -1
    before, after = (model.estimators_[1].tree_.__getstate__() for model in (first, clone(first).fit(X, y)))
    assert all(np.array_equal(before["nodes"][name], after["nodes"][name]) for name in before["nodes"].dtype.names)
    assert np.array_equal(before["values"], after["values"])


def test_the_certified_vote_breaks_ties_as_predict_does():
    rng = np.random.default_rng(0)
    X, y = rng.random((600, 2)), rng.choice(["c", "a", "b"], 600, p=[0.6, 0.1, 0.3])
    forest = CertifiedForestClassifier(2, validation="holdout", random_state=0).fit(X, y)
    first, second = (tree.predict(X) for tree in forest.estimators_)
    assert np.array_equal(forest.predict(X), forest.classes_[np.minimum(first, second)])
    rows = forest._redraw_split(600).certifying_rows
    assert (first != second)[rows].sum() > 30
    assert forest.certificate_.steps[0].inputs["errors"] == (forest.predict(X) != y)[rows].sum()


@pytest.mark.parametrize("validation", ["out_of_bag", "holdout"])
def test_coverage_of_any_voters_that_memorise_groups_of_noise(validation):
    voters = [(f"near{k}", KNeighborsClassifier(k)) for k in (1, 3, 5)]

    def trial(rng):
        groups = np.repeat(np.arange(150), 5)
        X, y = rng.random((150, 3))[groups], rng.integers(2, size=150)[groups]
        model = CertifiedVotingClassifier(voters, validation=validation, confidence_level=0.7, random_state=rng)
        return [(certificate.bound, 0.5) for certificate in model.fit(X, y, groups).certificates_]

    assert_covers(trial, confidence_level=0.7, trials=30)
