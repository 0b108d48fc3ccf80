import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskcert as rc
from harness import check_contract
from riskcert.data.split import Split
from riskcert.estimators.linear.errors import ErrorLandscape, decide, error_rates, scores
from riskcert.estimators.linear.prior import LinearPrior

QUICK = {"n_particles": 24, "max_steps": 3, "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
LABELS = np.where(X @ [2, -1, 0] + 0.6 * RNG.normal(size=400) > 0.5, "spam", "ham")
POINTS = RNG.uniform(-1, 1, (400, 1))
CUBIC = 2 * POINTS[:, 0] ** 3 - POINTS[:, 0] + 0.1 * RNG.normal(size=400)
GROUPS = np.minimum(np.arange(400) // 2, 150)
CASES = {
    "two classes": (rc.GibbsLinearClassifier(**QUICK), X, LABELS),
    "three classes": (rc.GibbsLinearClassifier(**QUICK), *load_iris(return_X_y=True)),
    "polynomial": (rc.GibbsPolynomialRegressor(4, alpha=2, **QUICK), POINTS, CUBIC),
}


@parametrize_with_checks([rc.GibbsLinearClassifier(**QUICK), rc.GibbsPolynomialRegressor(1, **QUICK)])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def row_losses(model, predictions, y):
    return np.minimum(1, model.alpha * np.abs(predictions - y)) if hasattr(model, "alpha") else predictions != y


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("prior_fraction", "grouped", "inequality"),
    [(0, False, "catoni"), (0.4, False, "catoni"), (0.4, False, "kl"), (0.4, True, "mcallester")],
)
def test_certificates_report_the_deployed_functions(case, prior_fraction, grouped, inequality):
    model, X, y = CASES[case]
    groups = GROUPS[: len(y)] if grouped else None
    model = clone(model).set_params(prior_fraction=prior_fraction, inequality=inequality).fit(X, y, groups)
    check_contract(*model.certificates_)
    assert rc.verify(model, data=(X, y), groups=groups).problems == ()
    split = Split.draw(len(y), prior_fraction=prior_fraction, groups=groups, random_state=0)
    rows = split.certifying_rows

    def mean_loss(predictions):
        return split.unit_losses(row_losses(model, predictions, y[rows])).mean()

    assert model.certificate_.n_examples == model.gibbs_certificate_.n_examples == split.n
    assert model.certificate_.claim.observed == pytest.approx(mean_loss(model.predict(X[rows])), abs=1e-12)
    sampled = np.mean([mean_loss(model.sample_predict(X[rows], seed)) for seed in range(60)])
    assert model.gibbs_certificate_.claim.observed == pytest.approx(sampled, abs=0.008)


@pytest.mark.parametrize("case", CASES)
def test_a_saved_model_predicts_the_same_and_a_changed_one_recounts_differently(case, tmp_path):
    model, X, y = CASES[case]
    model = clone(model).fit(X, y)
    rc.save(model, tmp_path / "model")
    loaded = rc.load(tmp_path / "model")
    assert loaded.certificates_ == model.certificates_
    np.testing.assert_array_equal(loaded.sample_predict(X, 1), model.sample_predict(X, 1))
    loaded.coef_, loaded.particles_ = -loaded.coef_, -loaded.particles_
    assert all(r.measured.loss > c.bound for r, c in zip(loaded._recount(X, y), model.certificates_, strict=True))


def test_verify_recounts_the_scale_and_the_price_of_the_single_model():
    model, X, y = CASES["polynomial"]
    model = clone(model).fit(X, y)
    model.alpha_, model._log_mass = model.alpha_ / 2, model._log_mass - 1
    found = repr(rc.verify(model, data=(X, y)))
    assert "Certificate 1: the scale" in found
    assert "Certificate 1: log_prior" in found or "Certificate 1: kl" in found


@pytest.mark.parametrize("case", CASES)
def test_the_prior_never_sees_the_certifying_rows(case, monkeypatch):
    model, X, y = CASES[case]
    rows = Split.draw(len(y), prior_fraction=model.prior_fraction, random_state=0).certifying_rows
    other_x, other_y = X.copy(), y.copy()
    other_x[rows], other_y[rows] = 5 * X[rows] + 1, y[rows[::-1]]
    draws, certify = [], type(model)._certify

    def watched(self, setup, cloud, centres, *arguments, **options):
        # A cloud starts with draws from the prior.
        draws.append(np.vstack([cloud.particles[: self.n_particles], *(centre for centre, _ in centres)]))
        return certify(self, setup, cloud, centres, *arguments, **options)

    monkeypatch.setattr(type(model), "_certify", watched)
    clone(model).fit(X, y), clone(model).fit(other_x, other_y)
    np.testing.assert_array_equal(*draws)


def test_a_drawn_particle_pays_the_posterior_s_log_density_ratio():
    model = rc.GibbsLinearClassifier(prior_fraction=0, random_state=0).fit(X, LABELS)
    drawn, gibbs = (certificate.steps[0] for certificate in model.certificates_)
    assert model.certificate_.evidence["model"] == "drawn particle"
    assert (drawn.delta, gibbs.delta) == pytest.approx((0.0125, 0.0375))
    # Under a Gibbs posterior, ln(Q/P) + beta * loss is -ln Z at every particle.
    minus_log_z = [step.inputs["kl"] + model.beta_ * step.inputs["empirical_loss"] for step in (drawn, gibbs)]
    assert minus_log_z[0] == pytest.approx(minus_log_z[1], abs=1e-6)


def test_the_centre_gives_up_on_hopeless_rows():
    # Far, mislabelled rows on one side drag the log loss's boundary away from the best one, at 0.
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1))
    y = (x[:, 0] > 0) & (x[:, 0] < 1.5)
    plain = np.mean(LogisticRegression().fit(x, y).predict(x) != y)
    prior = LinearPrior.learnt(x, y.astype(int), 2)
    robust = np.mean(decide(prior.features(x) @ prior.centre.T) != y)
    assert robust < np.mean(x > 1.5) + 0.03 < plain - 0.03


def test_the_posterior_escapes_a_centre_that_outliers_have_misled():
    # A few huge values set the feature's scale, and hide from the logistic regression the rest, which decide the class.
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    y = x[:, 0] > 0.5
    x[::50, 0] = 100 * rng.choice([-1, 1], 40)
    model = rc.GibbsLinearClassifier(random_state=0).fit(x, y)
    assert model.certificate_.evidence["model"] == "best particle"
    assert max(model.certificate_.bound, model.gibbs_certificate_.bound) < 0.06


def test_the_learnt_prior_has_total_mass_one(monkeypatch):
    totals, certify = [], rc.GibbsLinearClassifier._certify

    def watched(self, setup, cloud, *arguments, **options):
        totals.append(np.exp(cloud.log_mass).sum())
        return certify(self, setup, cloud, *arguments, **options)

    monkeypatch.setattr(rc.GibbsLinearClassifier, "_certify", watched)
    for copies in (1, 12):
        rc.GibbsLinearClassifier(n_particles=4000, max_steps=0, random_state=0).fit(np.tile(X, copies), LABELS)
    assert totals == pytest.approx([1, 1], abs=0.02)


def test_raw_features_certify_as_well_as_scaled_ones():
    raw = np.column_stack([X * [1e-9, 1e200, 1] + [1e-3, 0, 1e9], np.full(len(X), 7.0), 1e-310 * X[:, 2]])
    plain, scaled = (rc.GibbsLinearClassifier(**QUICK).fit(table, LABELS) for table in (X, raw))
    assert scaled.certificate_.bound == pytest.approx(plain.certificate_.bound, abs=0.01)
    assert scaled.gibbs_certificate_.bound < 0.2


@pytest.mark.parametrize("n_scores", [1, 3])
def test_rows_on_the_boundary_count_as_predict_decides_them(n_scores):
    # Tenths add up to ties, or miss them by a rounding error that depends on the order of the sum.
    rng = np.random.default_rng(0)
    rows, models = rng.integers(-3, 4, (500, 9)) / 10, rng.integers(-2, 3, (40, n_scores, 10)) / 10
    y = rng.integers(max(n_scores, 2), size=500)
    expected = [np.mean(decide(scores(rows, model)) != y) for model in models]
    np.testing.assert_array_equal(error_rates(models, rows, y, None), expected)
    alone = np.concatenate([decide(scores(row[None], models[0])) for row in rows])
    np.testing.assert_array_equal(alone, decide(scores(rows, models[0])))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_search_counts_errors_and_its_gradient_lowers_them(n_classes):
    rng = np.random.default_rng(0)
    rows, n_scores = rng.normal(size=(1500, 5)), 1 if n_classes == 2 else n_classes
    y = decide(scores(rows, rng.normal(size=(n_scores, 6))))
    models = rng.normal(size=(30, n_scores, 6))
    landscape = ErrorLandscape(np.column_stack([rows, np.ones(1500)]), y, n_classes, None, 0.4)
    rates, gradients = landscape(models.reshape(30, -1))
    np.testing.assert_allclose(rates, error_rates(models, rows, y, None), atol=1e-3)
    drop = rates - landscape(models.reshape(30, -1) - gradients)[0]
    assert drop.mean() == pytest.approx((gradients**2).sum(axis=1).mean(), rel=0.3)


@pytest.mark.parametrize("common", [["a"], ["b"], ["a", "c"], ["a", "c", "d"]])
def test_a_class_that_the_prior_s_rows_lack_is_never_predicted(common):
    y = np.array(common)[np.minimum(np.digitize(X[:, 0], [0, 1]), len(common) - 1)]
    rare = "a" if common == ["b"] else "b"
    rows = Split.draw(len(y), prior_fraction=0.3, random_state=0).certifying_rows
    y[rows[:12]] = rare
    model = rc.GibbsLinearClassifier(**QUICK).fit(X, y)
    assert rare in model.classes_
    assert rare not in {*model.predict(X), *model.sample_predict(X)}
    assert 12 / len(rows) <= model.certificate_.claim.observed == np.mean(model.predict(X[rows]) != y[rows]) < 0.1


@pytest.mark.parametrize("prior_fraction", [0, 0.25])
def test_the_degree_is_selected(prior_fraction):
    model = rc.GibbsPolynomialRegressor(6, alpha=2, prior_fraction=prior_fraction, random_state=0).fit(POINTS, CUBIC)
    assert model.degree_ == model.degree_weights_.argmax() == 3
    assert model.degree_weights_.sum() == pytest.approx(1)
    assert "predict has degree 3" in model.summary()


def test_a_prior_over_degrees_is_obeyed_and_paid_for():
    only, doubtful = (
        rc.GibbsPolynomialRegressor(3, alpha=2, prior=[1 - weight, 0, 0, weight], **QUICK).fit(POINTS, CUBIC)
        for weight in (1, 1e-4)
    )
    cost = doubtful.gibbs_certificate_.steps[0].inputs["kl"] - only.gibbs_certificate_.steps[0].inputs["kl"]
    assert cost == pytest.approx(np.log(1e4), abs=0.5)
    assert doubtful.certificate_.steps[0].inputs["log_prior"] == pytest.approx(np.log(1e-4))


def test_polynomials_take_raw_units_outliers_and_several_features():
    y = 3e5 + 1e4 * (X[:, 0] * X[:, 1] + 0.05 * X[:, 2] ** 3)
    y[::25] = 1e12
    model = rc.GibbsPolynomialRegressor(3, alpha=1e-4, **QUICK).fit(X * [1e6, 1e-6, 1] + [0, 0, 2000], y)
    assert model.degree_ == 3
    assert model.certificate_.bound < 0.12


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (rc.GibbsLinearClassifier(), np.ones(400), "only one class"),
        (rc.GibbsLinearClassifier(), CUBIC, "Unknown label type"),
        (rc.GibbsLinearClassifier(prior_fraction=1), LABELS, "prior_fraction"),
        (rc.GibbsLinearClassifier(n_particles=0), LABELS, "n_particles"),
        (rc.GibbsPolynomialRegressor(), np.append(CUBIC[1:], np.nan), "NaN"),
        (rc.GibbsPolynomialRegressor(), 1e200 * CUBIC, "larger unit"),
        (rc.GibbsPolynomialRegressor(alpha=0), CUBIC, "alpha"),
        (rc.GibbsPolynomialRegressor(-1), CUBIC, "max_degree"),
        (rc.GibbsPolynomialRegressor(2, prior=[1, 1]), CUBIC, "3 weights"),
        (rc.GibbsPolynomialRegressor(1, prior=[0, 0]), CUBIC, "no weight"),
    ],
)
def test_bad_input_is_refused(model, y, message):
    with pytest.raises(rc.InputError, match=message):
        model.fit(POINTS, y)
    assert not hasattr(model, "certificate_")
