"""Copied rows, and steps or searches around an estimator, under default settings. On noise every model errs by half."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from harness import assert_covers, check_contract
from riskcert.continuous import GaussianPrior, certify_gibbs

ESTIMATORS = [
    rc.CertifiedSearch(DecisionTreeClassifier(), {"max_depth": [2, None]}),
    rc.GibbsTreeClassifier(),
    rc.CertifiedForestClassifier(10),
    rc.CertifiedVotingClassifier([DecisionTreeClassifier(), GaussianNB()]),
    rc.GibbsLinearClassifier(n_particles=16),
    rc.GibbsPolynomialRegressor(1, n_particles=16),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)


def noise(rng, size, width=4):
    return rng.normal(size=(size, width)), rng.integers(0, 2, size)


def copied(rng, size, n_copies):
    X, y = noise(rng, size)
    rows = rng.permutation(np.r_[:size, np.arange(n_copies) % size])
    return X[rows], y[rows]


@pytest.mark.parametrize("n_copies", [150, 600])
def test_a_search_on_copied_noise_promises_nothing(n_copies):
    def trial(rng):
        search = rc.CertifiedSearch(KNeighborsClassifier(), {"n_neighbors": [1, 5]}, random_state=rng)
        return [(search.fit(*copied(rng, 600, n_copies)).certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=20)


@pytest.mark.parametrize("estimator", ESTIMATORS[1:4], ids=lambda estimator: type(estimator).__name__)
def test_trees_and_votes_on_copied_noise_promise_nothing(estimator):
    def trial(rng):
        model = clone(estimator).set_params(random_state=rng).fit(*copied(rng, 150, 750))
        return [(certificate.bound, 0.5) for certificate in model.certificates_]

    assert_covers(trial, confidence_level=0.95, trials=10)


def test_copies_do_not_narrow_the_margin_of_fitted_models():
    model = GaussianNB().fit(*noise(np.random.default_rng(0), 50))

    def trial(rng):
        return [(rc.certify(model, *copied(rng, 50, 950)).certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=60)


@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
def test_copies_count_once_in_certify_gibbs(groups):
    def loss(parameters, X, y):
        return 1.0 * ((parameters @ X.T > 0) != (y == "yes"))

    X, y = noise(np.random.default_rng(0), 40)
    data = np.tile(X, (10, 1)), np.tile(np.where(y, "yes", "no"), 10)
    prior, options = GaussianPrior([0] * 4, [1] * 4), {"groups": groups, "n_particles": 32, "random_state": 0}
    posterior = certify_gibbs(loss, prior, data, **options)
    assert posterior.certificate.n_examples == (40 if groups is None else 20)
    assert posterior.slab().certificate.claim.population.endswith("per distinct row")
    assert rc.verify(posterior, data=data, groups=groups).recomputed
    real = certify_gibbs(loss, prior, data, real_repeats=True, **options)
    assert real.certificate.n_examples == 10 * posterior.certificate.n_examples


def test_rows_that_were_oversampled_before_a_holdout_was_cut_do_not_train():
    def trial(rng):
        rows = rng.integers(0, 300, 600)
        X, y = (each[rows] for each in noise(rng, 300))
        search = rc.CertifiedSearch(KNeighborsClassifier(1), {}, random_state=0)
        with pytest.warns(UserWarning, match="Those copies did not train"):
            search.fit(X[:450], y[:450], holdout=(X[450:], y[450:]))
        assert rc.verify(search, data=(X[450:], y[450:])).recomputed
        return [(search.certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=10)


@each_estimator
def test_copies_count_once_unless_they_are_declared_real(estimator, tmp_path):
    X, y = copied(np.random.default_rng(0), 120, 40)
    firsts = np.sort(np.unique(X, axis=0, return_index=True)[1])
    estimator = clone(estimator).set_params(random_state=0)
    model, plain = clone(estimator).fit(X, y), clone(estimator).fit(X[firsts], y[firsts])
    assert model.certificate_.bound == plain.certificate_.bound
    assert all("per distinct row" in str(certificate.claim.population) for certificate in model.certificates_)
    check_contract(*model.certificates_)
    rc.save(model, tmp_path)
    assert rc.verify(tmp_path, data=(X, y)).recomputed
    assert not rc.verify(model, data=(X[firsts], y[firsts]))

    real = estimator.set_params(real_repeats=True).fit(X, y)
    assert real.certificate_.evidence["split"]["n_rows"] == 160
    assert "distinct" not in real.summary()
    assert rc.verify(real, data=(X, y)).recomputed


@pytest.mark.parametrize(
    ("container", "model"),
    [
        (lambda X: sparse.csr_array(np.pad(X, ((0, 0), (100, 100)))), None),
        (lambda X: pd.DataFrame(X).add_prefix("x").assign(record=np.arange(len(X))), None),
        (lambda X: [str(row) for row in X], make_pipeline(CountVectorizer(), LogisticRegression())),
    ],
)
def test_copies_are_found_in_any_container(container, model):
    X, y = copied(np.random.default_rng(0), 120, 40)
    search = rc.CertifiedSearch(model or DecisionTreeClassifier(), {}, random_state=0).fit(container(X), y)
    assert search.certificate_.evidence["split"]["n_rows"] == 120


def test_ratios_slices_weights_and_baselines_go_with_copies():
    X, y = copied(np.random.default_rng(0), 300, 100)
    shops = np.where(X[:, 0] > 0, "a", "b")
    search = rc.CertifiedSearch(GaussianNB(), {}, scoring="f1", random_state=0)
    search.fit(X, y, by=shops, sample_weight=1.0 + y)
    assert rc.verify(search, data=(X, y), by=shops).recomputed
    models = {"bayes": search.best_estimator_, "linear": LogisticRegression().fit(-X, y)}
    result = rc.certify(models, X, y, by=shops, baseline="bayes")
    assert (result.certificate.n_examples, result.improvement.n_examples) == (300, 300)
    assert rc.verify(result, data=(X, y), by=shops).recomputed
    assert rc.certify(models, X, y, real_repeats=True).certificate.n_examples == 400


def test_feature_selection_in_front_gives_no_false_certificate():
    def trial(rng):
        X, y = noise(rng, 100, 1000)
        with pytest.raises(rc.InputError, match="step 'selectkbest' uses the labels"):
            make_pipeline(SelectKBest(k=50), rc.CertifiedSearch(GaussianNB(), {})).fit(X, y)
        advised = rc.CertifiedSearch(make_pipeline(SelectKBest(k=50), GaussianNB()), {}, random_state=rng)
        return [(advised.fit(X, y).certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=10)


class CentredOnPositives(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.centre_ = 0 if y is None else X[np.asarray(y, dtype=int) == 1].mean(axis=0)
        return self

    def transform(self, X):
        return X - self.centre_


class SignedSums(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.best_ = np.where(y == 1, X.T, -X.T).sum(axis=1).argmax()
        return self

    def transform(self, X):
        return X[:, [self.best_]]


@each_estimator
def test_every_estimator_refuses_a_supervised_step_in_front(estimator):
    with pytest.raises(rc.InputError, match="uses the labels"):
        make_pipeline(SelectKBest(k=2), clone(estimator)).fit(*noise(np.random.default_rng(0), 60))


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((TargetEncoder(), [0]), remainder="passthrough"),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()),
        CentredOnPositives(),
        SignedSums(),
    ],
)
def test_a_supervised_step_is_found_wherever_it_is(step):
    nested = make_pipeline(step, "passthrough", make_pipeline(StandardScaler(), rc.GibbsTreeClassifier()))
    with pytest.raises(rc.InputError, match="uses the labels"):
        nested.fit(*noise(np.random.default_rng(0), 60))


def test_steps_that_have_not_seen_the_certifying_labels_pass():
    X, y = noise(np.random.default_rng(0), 100)
    frozen = FrozenEstimator(SelectKBest(k=3).fit(*noise(np.random.default_rng(1), 100)))
    assert make_pipeline(frozen, StandardScaler(), PCA(2), rc.GibbsTreeClassifier()).fit(X, y)[-1].certificate_
    inner = make_pipeline(SelectKBest(k=2), rc.GibbsTreeClassifier())
    assert rc.CertifiedSearch(inner, {}, error_score="raise").fit(X, y).certificate_


class Scaled:
    """It cannot be cloned, and its `fit` needs a parameter."""

    def fit(self, X, y, factor):
        self.factor_ = factor
        return self

    def transform(self, X):
        return X * self.factor_


def test_unusual_steps_that_do_not_read_the_labels_pass():
    X, y = noise(np.random.default_rng(0), 100)
    earlier = LogisticRegression().fit(*noise(np.random.default_rng(1), 100))
    pipeline = make_pipeline(Scaled(), SelectFromModel(earlier, prefit=True), rc.GibbsTreeClassifier())
    assert pipeline.fit(X, y, scaled__factor=2)[-1].certificate_


@pytest.mark.parametrize("search", [GridSearchCV, HalvingGridSearchCV])
def test_a_grid_search_around_an_estimator_is_paid_for(search):
    X, y = noise(np.random.default_rng(0), 100)
    grid = {"max_depth": [1, 2], "min_samples_leaf": [1, 5]}
    best = search(rc.GibbsTreeClassifier(random_state=0), grid, cv=2).fit(X, y).best_estimator_
    assert sum(each.steps[0].delta for each in best.certificates_) == pytest.approx(0.05 / 4)
    assert rc.verify(best, data=(X, y)).recomputed
