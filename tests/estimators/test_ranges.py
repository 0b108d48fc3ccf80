"""The warning about a column that lies far outside what the model was made from."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import riskcert as rc
from riskcert.cli import main
from riskcert.estimators.ranges import far_outside, ranges_of

SOURCES = {
    "age": lambda rng, size: rng.integers(18, 80, size),
    "income": lambda rng, size: rng.lognormal(10, 1, size),
    "claims": lambda rng, size: rng.pareto(1, size) + 1,
    "gain": lambda rng, size: rng.lognormal(8, 1, size) * (rng.random(size) < 0.1),
    "change": lambda rng, size: rng.standard_cauchy(size),
    "depth": lambda rng, size: -rng.uniform(10, 50, size),
    "flag": lambda rng, size: rng.random(size) < 0.3,
}
FAR = "'age' lies far outside"


def drawn(rng, size):
    return np.column_stack([draw(rng, size) for draw in SOURCES.values()]).astype(float)


def remarks(old, new):
    old, new = (np.array(values, dtype=float)[:, None] for values in (old, new))
    return far_outside(["x"], ranges_of(old), new)


@pytest.mark.parametrize("size", [1, 5, 500])
def test_honest_rows_with_heavy_tails_seldom_give_a_warning(size):
    rng = np.random.default_rng(size)
    alarms = [bool(far_outside(list(SOURCES), ranges_of(drawn(rng, 500)), drawn(rng, size))) for _ in range(200)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("factor", [100, 1 / 100])
@pytest.mark.parametrize("name", SOURCES)
def test_a_change_of_unit_is_caught_in_either_direction_and_in_that_column_alone(name, factor):
    rng = np.random.default_rng(0)
    ranges, new = ranges_of(drawn(rng, 1000)), drawn(rng, 200)
    new[:, list(SOURCES).index(name)] *= factor
    (remark,) = far_outside(list(SOURCES), ranges, new)
    assert f"'{name}' lies far outside" in remark


@pytest.mark.parametrize(
    "new",
    [[35 * 365], [35 / 365], [np.inf], [0] * 9, [-30, -40], [*range(20, 80), *range(9000, 9030)], range(240, 900)],
)
def test_what_is_no_age_in_years(new):
    assert remarks(np.arange(1000) % 60 + 18, new)


@pytest.mark.parametrize("new", [[], [np.nan] * 50, [104], range(70, 90), [*range(20, 80), 9999]])
def test_what_may_be_an_age_in_years(new):
    assert not remarks(np.arange(1000) % 60 + 18, new)


def test_pounds_are_told_from_kilograms_but_a_later_year_is_not_far():
    rng = np.random.default_rng(0)
    assert remarks(rng.normal(75, 12, 500), 2.2 * rng.normal(75, 12, 50))
    assert not remarks(rng.integers(2010, 2020, 500), [2026] * 500)


def test_one_customer_with_a_rare_value_in_every_row_gives_no_warning():
    sizes = np.random.default_rng(0).lognormal(0, 2, 300)
    assert not remarks(np.repeat(sizes, 10), [np.sort(sizes)[-2]] * 100)


def test_ranges_hold_no_exact_value_and_enclose_them_all():
    column = np.random.default_rng(0).lognormal(0, 30, (50, 200))
    ranges = ranges_of(column)
    assert not np.isin(ranges, column).any()
    assert (ranges[:, 3] <= column.min(axis=0)).all()
    assert (ranges[:, 6] >= column.max(axis=0)).all()


def test_many_columns_make_few_remarks():
    old = np.random.default_rng(0).uniform(1, 2, (100, 40))
    assert len(far_outside([f"c{place}" for place in range(40)], ranges_of(old), 1000 * old)) == 6


def people(size, seed):
    rng = np.random.default_rng(seed)
    age = rng.uniform(18, 80, size)
    return pl.DataFrame({"pay": rng.lognormal(8, 1, size), "age": age, "old": 1 * (age + rng.normal(0, 9, size) > 50)})


def test_a_model_from_fit_warns_in_commands_and_in_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    people(300, 0).write_csv("old.csv")
    people(50, 1).with_columns(pl.col("age") * 365).write_csv("days.csv")
    main(["fit", "old.csv", "--target", "old", "--model", "tree", "--random-state", "0", "--out", "model"])
    for command in ("predict", "check"):
        main([command, "model", "days.csv"])
        assert capsys.readouterr().err.count(FAR) == 1
    model = pickle.loads(pickle.dumps(rc.load("model")))
    with pytest.warns(UserWarning, match=FAR):
        model.predict(pl.read_csv("days.csv").drop("old"))
    with pytest.warns(UserWarning, match=FAR):
        assert FAR in rc.check(model, "days.csv").warnings[0]
    with warnings.catch_warnings(action="error"):
        model.predict(people(50, 1))


@pytest.mark.parametrize("kind", ["search", "certify"])
def test_an_estimator_that_was_given_a_frame_warns(kind, tmp_path, capsys):
    old, new = (pd.DataFrame(people(300, seed).to_dict(as_series=False)) for seed in (0, 1))
    X, y = old.drop(columns="old"), old["old"]
    if kind == "search":
        model = rc.CertifiedSearch(GaussianNB(), {}, random_state=0).fit(X, y)
    else:
        model = rc.certify(GaussianNB().fit(X[:100], y[:100]), X[100:], y[100:])
    assert not rc.check(model, new).warnings
    new["age"] /= 100
    with pytest.warns(UserWarning, match=FAR):
        rc.check(model, (new.drop(columns="old"), new["old"]))
    rc.save(model, tmp_path / "model")
    new.to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "new.csv")]) == 0
    assert FAR in capsys.readouterr().err
