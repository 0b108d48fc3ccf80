import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from scipy.stats import beta, loguniform
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskcert as rc
from harness import check_contract
from riskcert.data.split import Split

X, y = make_classification(400, 6, flip_y=0.1, weights=[0.6], random_state=0)
DEPTHS = {"max_depth": [1, 2, 3, 5, 8, None]}


def search(estimator=None, grid=DEPTHS, **options):
    estimator = DecisionTreeClassifier() if estimator is None else estimator
    return rc.CertifiedSearch(estimator, grid, **{"random_state": 0} | options)


@parametrize_with_checks(
    [
        search(DecisionTreeClassifier(), {"max_depth": [2, 4]}, error_score="raise"),
        search(Ridge(), {"alpha": [0.1, 1.0]}, error_scale=100, error_score="raise"),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_models", "delta"), [(1, 0.05), (3, 0.0475)])
def test_best_score_is_the_binomial_bound_of_the_best_estimator(n_models, delta):
    fitted = search(n_models=n_models).fit(X, y)
    rows = Split.draw(len(y), prior_fraction=fitted.prior_fraction_, random_state=0).certifying_rows
    errors = (fitted.best_estimator_.predict(X[rows]) != y[rows]).sum()
    level = delta * fitted.cv_results_["prior"][fitted.best_index_]
    assert fitted.best_score_ == pytest.approx(1 - beta.isf(level, errors + 1, len(rows) - errors))
    assert fitted.observed_score_ == pytest.approx(fitted.score(X[rows], y[rows]))
    assert fitted.best_estimator_.max_depth == fitted.best_params_["max_depth"]
    assert (fitted.certificate_.covers, fitted.gibbs_certificate_.covers) == ("single model", "random pick")
    check_contract(*fitted.certificates_)


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"strategy": "subsample", "n_models": 12}, {"n_models": 3}])
def test_cv_results_has_a_row_for_each_candidate(options):
    fitted = search(grid=[{"max_depth": [1, 2, 3]}, {"criterion": ["entropy"]}], **options).fit(X, y)
    results = pd.DataFrame(fitted.cv_results_)
    assert sorted(results.rank_test_score) == [1, 2, 3, 4]
    best = results.loc[fitted.best_index_]
    assert (best.rank_test_score, best.params) == (1, fitted.best_params_)
    assert best.certified_score == pytest.approx(fitted.best_score_) == results.certified_score.max()
    assert best.mean_test_score == fitted.observed_score_
    assert results.mean_test_score.between(0.5, 1).all()
    assert results.prior.sum() == pytest.approx(1) == results.posterior.sum()
    assert fitted.cv_results_["param_max_depth"].tolist() == [1, 2, 3, None]
    assert fitted.to_frame()["picked"].to_list().index(True) == fitted.best_index_


def test_n_models_sets_how_many_meet_the_certifying_rows():
    assert np.isfinite(search(n_models=5).fit(X, y).cv_results_["certified_score"]).sum() == 5


def test_distributions_need_n_iter():
    grid = {"var_smoothing": loguniform(1e-9, 1)}
    assert len(search(GaussianNB(), grid, n_iter=7).fit(X, y).cv_results_["params"]) == 7
    with pytest.raises(rc.InputError, match="Give n_iter"):
        search(GaussianNB(), grid).fit(X, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_reach_the_pipeline_with_their_names_and_text(frame):
    if frame is pl.DataFrame and sklearn.__version__.startswith("1.8."):
        pytest.skip("scikit-learn 1.8 does not recognise the frames of polars 2")
    table = frame({"colour": np.where(y == 1, "red", "blue").tolist(), "noise": X[:, 0]})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["noise"]))
    grid = {"decisiontreeclassifier__max_depth": [1, 2]}
    fitted = search(make_pipeline(encode, DecisionTreeClassifier()), grid, by="colour").fit(table, y)
    assert fitted.observed_score_ == 1
    assert fitted.feature_names_in_.tolist() == ["colour", "noise"]
    assert (fitted.sample_predict(table) == y).all()
    assert [c.claim.population for c in fitted.certificates_[2:]] == [
        "new examples where column 'colour' is 'blue'",
        "new examples where column 'colour' is 'red'",
    ]


def test_sparse_matrices_and_lists_of_text_work():
    dense = search().fit(X, y)
    assert search().fit(sparse.coo_array(X), y).best_score_ == dense.best_score_
    texts, labels = [f"word{i % 7} {'spam' if label else 'ham'}" for i, label in enumerate(y)], np.where(y, "a", "b")
    fitted = search(make_pipeline(CountVectorizer(), MultinomialNB()), {"multinomialnb__alpha": [0.1, 1]})
    assert fitted.fit(texts, labels).predict(["spam", "ham"]).tolist() == ["a", "b"]


def test_the_grid_may_swap_whole_steps_and_is_left_unfitted():
    models = [DummyClassifier(), LogisticRegression()]
    fitted = search(Pipeline([("scale", StandardScaler()), ("model", SVC())]), {"model": models}).fit(X, y)
    assert fitted.best_index_ == 1
    assert not any(hasattr(model, "classes_") for model in models)
    assert fitted.predict_proba(X).shape == (400, 2)
    assert not hasattr(search(SVC(), {}), "predict_proba")


def test_one_seed_fixes_estimators_that_have_none():
    def fit(seed):
        pipeline = Pipeline([("model", DummyClassifier())])
        return search(pipeline, {"model": [ExtraTreesClassifier(2)]}, random_state=seed).fit(X, y)

    assert fit(1).certificates_ == fit(1).certificates_
    assert (fit(1).predict_proba(X) == fit(1).predict_proba(X)).all()
    assert (fit(1).predict_proba(X) != fit(2).predict_proba(X)).any()


def test_sample_predict_draws_afresh_for_each_row_by_the_weights():
    fitted = search(grid={"max_depth": [None]}, strategy="subsample", n_models=20).fit(X, np.roll(y, 1))
    chances = fitted.weights_ @ np.array([model.predict(X) for model in fitted.estimators_])
    row = np.argmin(np.abs(chances - 0.4))
    assert 0.1 < chances[row] < 0.9
    assert fitted.sample_predict(X[[row] * 5000], random_state=0).mean() == pytest.approx(chances[row], abs=0.03)
    sure = np.isclose(chances, np.round(chances))
    assert (fitted.sample_predict(X)[sure] == np.round(chances[sure])).all()


@pytest.mark.parametrize("options", [{}, {"cv": 2}, {"strategy": "subsample", "n_models": 6}])
def test_a_candidate_that_fails_never_wins_whatever_its_error_score(options):
    with pytest.warns(FitFailedWarning, match="max_depth=-1"):
        fitted = search(grid={"max_depth": [-1, 1, 2]}, error_score=99, **options).fit(X, y)
    results = fitted.cv_results_
    assert fitted.best_index_ != 0
    assert (results["mean_test_score"][0], results["rank_test_score"][0], results["posterior"][0]) == (99, 3, 0)
    assert "max_depth" in results["error"][0]


class FailsOnManyRows(DecisionTreeClassifier):
    def fit(self, X, y):
        if self.max_depth != 1 and len(y) >= 240:
            raise MemoryError("too many rows")
        return super().fit(X, y)


class FailsToPredict(DecisionTreeClassifier):
    def predict(self, X):
        if self.max_depth == 2 and self.tree_.n_node_samples[0] == 240:
            raise ValueError("an unseen category")
        return super().predict(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_when_the_leaders_fail_to_fit_the_next_candidates_step_in():
    parity = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    fitted = search(FailsOnManyRows(), {"max_depth": [1, 6, 7, 8, 9, 10]}, prior_fraction=0.6).fit(X, parity)
    assert fitted.best_params_ == {"max_depth": 1}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_model_that_fails_on_certifying_rows_keeps_its_prior_mass():
    options = {"grid": {"max_depth": [1, 2]}, "prior_fraction": 0.6, "n_models": 2}
    sound, failing = search(**options).fit(X, y), search(FailsToPredict(), **options).fit(X, y)
    assert failing.best_index_ == 0
    assert failing.best_score_ == sound.cv_results_["certified_score"][0]


def test_a_candidate_that_needs_more_rows_than_a_heat_has_can_still_win():
    fitted = search(KNeighborsClassifier(), {"n_neighbors": [150, 160]}, prior_fraction=0.6).fit(X, y)
    assert fitted.best_score_ > 0.5


def test_failures_are_explained_or_raised_and_leave_no_old_certificate():
    fitted = search().fit(X, y)
    with pytest.raises(rc.InputError, match=r"(?s)No candidate could be fitted.*max_depth"):
        fitted.set_params(param_grid={"max_depth": [-1, -2]}).fit(X, y)
    with pytest.raises(NotFittedError):
        fitted.predict(X)
    assert not hasattr(fitted, "best_score_")
    with pytest.raises(MemoryError):
        search(FailsOnManyRows(), {"max_depth": [3]}, prior_fraction=0.6, error_score="raise").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "f1_weighted"}, "Use scoring='f1_macro'.* rank_by='f1_weighted'"),
        ({"scoring": "average_precision"}, "all thresholds"),
        ({"scoring": "neg_log_loss"}, "unbounded"),
        ({"scoring": lambda model, X, y: 1}, "loss=function"),
        ({"scoring": ["accuracy", "f2"]}, "scoring must be one of"),
        ({"scoring": ["accuracy", "f1"], "refit": "recall"}, "names the score"),
        ({"rank_by": "f2"}, "rank_by must"),
        ({"rank_by": "f1", "strategy": "subsample"}, "does not rank"),
        ({"min_precision": 0.8, "max_miss_rate": 0.2}, "each set the threshold"),
        ({"min_precision": 0.999}, "No threshold is shown"),
        ({"max_false_positive_rate": 0.001}, "certifying rows of class 0"),
        ({"max_miss_rate": 0.2, "scoring": "roc_auc"}, "does not change scoring='roc_auc'"),
        ({"max_miss_rate": 0.2, "limit_each_slice": True}, "needs by"),
        ({"estimator": DummyClassifier(), "grid": {}, "scoring": "precision"}, "undefined"),
        ({"scoring": "accuracy", "costs": [[0, 1], [1, 0]]}, "Give one of them"),
        ({"estimator": Ridge(), "grid": {}}, "Give error_scale"),
        ({"estimator": Ridge(), "grid": {}, "scoring": "r2"}, "neg_mean_squared_error"),
        ({"estimator": Ridge(), "grid": {}, "error_scale": 1, "per_class": True}, "for classifiers"),
        ({"error_scale": 2}, "for regressors"),
        ({"costs": {2: {0: 1}}}, "class 2"),
        ({"costs": [[0, -1], [1, 0]]}, "at least 0"),
        ({"max_miss_rate": 20}, "below 1"),
        ({"max_miss_rate": 0.001}, r"needs at least [\d,]+ certifying rows"),
        ({"positive_class": "bad"}, "not in y"),
        ({"by": "age"}, "'age'"),
        ({"by": 0}, "400 values"),
        ({"by": y[1:]}, "a label for each row"),
        ({"refit": False}, "uncertified_refit"),
        ({"cv": TimeSeriesSplit()}, "independent"),
        ({"cv": PredefinedSplit([0, 1])}, "holdout"),
        ({"cv": [([0], [1])]}, "holdout"),
        ({"cv": GroupKFold()}, "groups"),
        ({"strategy": "best"}, "'race', 'subsample'"),
        ({"prior_fraction": 1}, "below 1"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"n_models": 0}, "n_models"),
        ({"grid": {"depth": [1]}}, "Invalid parameter 'depth'"),
        ({"grid": {"max_depth": 3}}, "param_grid must"),
        ({"grid": []}, "0 points"),
        ({"estimator": SVC}, "an instance"),
        ({"estimator": SVC(kernel="precomputed"), "grid": {}}, "precomputed"),
        ({"estimator": SVC(), "grid": {}, "scoring": "neg_brier_score"}, "no predict_proba"),
    ],
)
def test_bad_options_are_refused_with_a_remedy(options, message):
    with pytest.raises(rc.InputError, match=message):
        search(**options).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": np.ones(399)}, "each of the 400 rows"),
        ({"by": {"sex": y[1:]}}, "each of the 400 rows"),
        ({"eval_set": [(X, y)]}, "certifying rows"),
        ({"y": y[1:]}, "400 rows, but y has 399"),
        ({"y": [None, *"a" * 399]}, "row 0"),
        ({"y": np.r_[y[1:], np.nan]}, "row 399"),
        ({"groups": np.zeros(400)}, "1 group"),
        ({"holdout": (X, y)}, "table that trains"),
        ({"holdout": (X[:9], ["a"] * 9)}, "text or numbers"),
        ({"groups": np.arange(400), "holdout": (X[:2], y[:2], [400, 7])}, "group 7"),
        ({"groups": np.arange(400), "holdout": (X[:2], y[:2])}, "groups for both"),
    ],
)
def test_bad_data_is_refused(arguments, message):
    with pytest.raises(rc.InputError, match=message):
        search().fit(**{"X": X, "y": y} | arguments)


def test_a_holdout_certifies_and_all_other_rows_train():
    fitted = search(cv=StratifiedKFold(2)).fit(X[:300], y[:300], holdout=(X[300:], y[300:]))
    assert (fitted.certificate_.n_examples, fitted.best_estimator_.tree_.n_node_samples[0]) == (100, 300)
    assert fitted.observed_score_ == pytest.approx(fitted.score(X[300:], y[300:]))
    assert rc.verify(fitted, data=(X[300:], y[300:])).recomputed


def test_an_uncertified_refit_leaves_the_certified_model_alone():
    fitted = search().fit(X, y)
    assert fitted.uncertified_refit(X, y).tree_.n_node_samples[0] == 400
    assert fitted.best_estimator_.tree_.n_node_samples[0] < 400


def test_groups_can_be_routed_to_it():
    with config_context(enable_metadata_routing=True):
        routed = search().set_fit_request(groups=True)
        folds = cross_validate(routed, X, y, cv=2, params={"groups": np.arange(400) // 4}, return_estimator=True)
    assert folds["estimator"][0].certificate_.claim.population == "new groups like these"


def test_it_reports_and_survives_pickling(tmp_path):
    fitted = pickle.loads(pickle.dumps(search(max_miss_rate=0.4).fit(X, y)))
    assert "false-negative rate is at most" in fitted.summary()
    fitted.report(tmp_path / "report.html")
    assert f"max_depth={fitted.best_params_['max_depth']}" in (tmp_path / "report.html").read_text()


def test_progress_and_messages_go_to_standard_error(capsys):
    search().fit(X, y)
    assert capsys.readouterr() == ("", "")
    search(progress=True, verbose=2).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert all(text in err for text in ("100%", "left", "max_depth=3 on"))
