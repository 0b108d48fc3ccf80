"""Subjects, copies and times in `fit`, and rows that are not new in `check`."""

import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import riskcert as rc
from harness import assert_covers
from riskcert.autofit import FitOptions, fit_table
from riskcert.autofit.dates import split_by_time
from riskcert.autofit.table import InputTable
from riskcert.questions import Question

FIT = ("fit", "data.csv", "--target", "outcome", "--out", "model", "--random-state", 0)


def tree_of(table, **options):
    return fit_table(table, FitOptions(target="outcome", **{"model": "tree", "random_state": 0} | options))


def frame(X, y, **columns):
    return pl.DataFrame({**columns, **{f"x{j}": column for j, column in enumerate(X.T)}, "outcome": y})


def patients(rng, spread=0.1, visits=8, name=lambda number: f"P{number}"):
    """Each of 80 patients has a random label, so any model errs by half on new ones."""
    who = rng.permutation(np.repeat(np.arange(80), visits))
    X = rng.normal(size=(80, 4))[who] + spread * rng.normal(size=(len(who), 4))
    return frame(X.round(3), rng.integers(0, 2, 80)[who], who=[name(int(number)) for number in who])


def test_the_answer_about_patients_gives_a_true_certificate():
    def trial(rng):
        table = patients(rng)
        with pytest.raises(Question) as asked:
            tree_of(table)
        return [(tree_of(table, **asked.value.answers[0].options, random_state=rng).certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=15)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"name": int}, {}),
        ({"name": lambda number: number * 7919 % 100_003}, {}),
        ({"spread": 1.2}, {}),
        ({"visits": 2}, {}),
        ({}, {"ignore": ["who"]}),
        ({"spread": 50}, {"ignore": ["who"]}),
        ({}, {"error_scale": 1, "model": "search"}),
    ],
)
def test_subjects_are_found_in_other_forms(shape, options):
    with pytest.raises(Question, match="column 'who', has 80 values"):
        tree_of(patients(np.random.default_rng(0), **shape), **options)


def test_an_ignored_subject_is_found_beside_coarse_features():
    table = patients(np.random.default_rng(0), spread=0.5).with_columns(pl.col("^x.$") > 0)
    with pytest.raises(Question, match="column 'who'"):
        tree_of(table, ignore=["who"])


@pytest.mark.parametrize(("name", "count", "spread"), [("patient", 12, 0.1), ("Subject ID", 8, 0.1), ("user", 80, 50)])
def test_a_column_that_is_called_a_subject_needs_less_evidence(name, count, spread):
    table = patients(np.random.default_rng(0), spread, visits=30, name=int).filter(pl.col("who") < count)
    with pytest.raises(Question, match=f"column '{name}', has {count} values"):
        tree_of(table.rename({"who": name}))


def test_such_a_column_raises_no_question_if_the_target_does_not_agree():
    rng = np.random.default_rng(0)
    assert tree_of(frame(rng.normal(size=(600, 2)), rng.integers(0, 2, 600), user=rng.integers(0, 12, 600)))


def test_one_feature_that_gives_the_subject_away_is_found_among_many():
    rng = np.random.default_rng(0)
    table = patients(rng, name=lambda number: number * 7919 % 100_003).drop("x1", "x2", "x3")
    noise = {f"z{j}": column for j, column in enumerate(rng.normal(size=(60, len(table))))}
    with pytest.raises(Question, match="column 'who'"):
        tree_of(table.with_columns(**noise))


def test_groups_that_are_finer_than_the_subjects_are_asked_about():
    table = patients(np.random.default_rng(0)).with_columns(visit=pl.format("{}-{}", "who", pl.int_range(640) % 4))
    with pytest.raises(Question, match="column 'who'"):
        tree_of(table, groups="visit")


@pytest.mark.parametrize("options", [(), ("--scoring", "f1")])
def test_both_printed_commands_work(run, few_candidates, options):
    patients(np.random.default_rng(0)).write_csv("data.csv")
    asked = run(*FIT, *options)
    grouped, kept = (shlex.split(line)[1:] for line in asked.err.splitlines() if line.startswith("  riskcert"))
    assert (asked.status, run(*grouped).status, rc.load("model").groups) == (2, 0, "who")
    assert (run(*kept).status, rc.load("model").feature_names_in_[0]) == (0, "who")


@pytest.mark.parametrize("kind", ["town", "age"])
def test_a_merely_predictive_feature_raises_no_question(kind):
    """The other features agree within its values too: through the target, or as they do for neighbouring ages."""
    rng = np.random.default_rng(0)
    value = rng.integers(0, 60, 1500)
    y = rng.random(1500) < (0.05 + 0.9 * (value % 2) if kind == "town" else value / 60)
    X = rng.normal(size=(1500, 4)) + (3 * y if kind == "town" else value / 10)[:, None]
    table = frame(X, y, feature=[f"t{each}" for each in value] if kind == "town" else value)
    assert tree_of(table).certificate_.bound < 0.45


def copied(rng, n_copies=200):
    rows = rng.permutation(np.r_[:200, np.arange(n_copies) % 200])
    X, y = rng.normal(size=(200, 4)).round(3)[rows], rng.integers(0, 2, 200)[rows]
    return frame(X, y, record=rng.choice(10**7, len(rows), replace=False))


def test_copies_under_new_record_numbers_give_a_true_certificate():
    def trial(rng):
        return [(tree_of(copied(rng, 600), random_state=rng).certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.95, trials=15)


@pytest.mark.parametrize("options", [(), ("--model", "forest"), ("--scoring", "roc_auc"), ("--time", "record")])
def test_a_table_with_copies_is_certified_per_distinct_row_and_verifies(run, few_candidates, options):
    table = copied(np.random.default_rng(0), 150)
    table.write_csv("data.csv")
    assert "per distinct row, with 95%" in " ".join(run(*FIT, *options).out.split())
    table.write_parquet("data.parquet")
    assert run("verify", "model", "--data", "data.parquet").status == 0
    table[1:].write_csv("other.csv")
    assert run("verify", "model", "--data", "other.csv").status == 1


def test_repeats_can_be_declared_real():
    model = tree_of(copied(np.random.default_rng(0)), real_repeats=True)
    assert (model.certificate_.n_examples, model.certificate_.claim.population) == (160, "new examples like these")


def customers(rng):
    """They join in months 1 to 4 and stay to month 24. From month 17 on, the best rule errs by 0.3 and not 0.05."""
    who, month = np.nonzero(np.arange(25) >= rng.integers(1, 5, (120, 1)))
    x = rng.normal(size=(len(who), 1))
    y = (x[:, 0] > 0) ^ (rng.random(len(who)) < np.where(month < 17, 0.05, 0.3))
    return frame(x, y, customer=who, month=month)


def test_time_with_groups_certifies_rows_like_the_latest(few_candidates):
    def trial(rng):
        table = customers(rng)
        model = tree_of(table, model="search", time="month", groups="customer", random_state=rng)
        assert rc.verify(model, data=table).recomputed
        return [(model.certificate_.bound, 0.3)]

    assert_covers(trial, confidence_level=0.95, trials=8)


def test_no_group_and_no_time_is_on_both_sides():
    table = customers(np.random.default_rng(0))
    groups = table["customer"].to_numpy()
    training, tested = (table[rows] for rows in split_by_time(InputTable(table), "month", 0.65, groups, 0))
    assert (training["month"].max(), tested["month"].min()) == (16, 17)
    assert (training["customer"].n_unique(), tested["customer"].n_unique()) == (78, 42)
    assert not set(training["customer"]) & set(tested["customer"])


def test_groups_that_each_have_one_time_lose_no_row():
    months = np.arange(100) // 5
    training, tested = split_by_time(InputTable(pl.DataFrame({"month": months})), "month", 0.65, months, 0)
    assert (len(training), len(tested)) == (65, 35)


def signs(size, noise, seed, levels=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3)) if levels is None else rng.integers(0, levels, (size, 3)) - (levels - 1) / 2
    return frame(X, ((X[:, 0] > 0) ^ (rng.random(size) < noise)).astype(int))


def from_python(make):
    return lambda table: make(table.drop("outcome").to_numpy(), table["outcome"].to_numpy())


MAKERS = {
    "fit": tree_of,
    "tree": from_python(rc.GibbsTreeClassifier(random_state=0).fit),
    "search": from_python(rc.CertifiedSearch(GaussianNB(), {}, random_state=0).fit),
    "certify": from_python(lambda X, y: rc.certify(GaussianNB().fit(X[::-1] + 0.01, y[::-1]), X, y)),
}


@pytest.mark.parametrize("levels", [None, 2, 12])
@pytest.mark.parametrize("maker", MAKERS)
def test_check_counts_only_the_new_rows(maker, levels, tmp_path):
    old, new = signs(2000, 0.1, 0, levels), signs(300, 0.46, 1, levels)
    rc.save(MAKERS[maker](old), tmp_path)
    outcome = rc.check(tmp_path, pl.concat([old, new]))
    assert (outcome.breached, outcome.claims[0].n_examples) == (True, 300)
    assert "2,000 of the 2,300 rows are not new" in outcome.warnings[0]
    with pytest.raises(rc.InputError, match="the model was made from"):
        rc.check(tmp_path, old.sample(fraction=1, shuffle=True, seed=0))
    for size in (300, 20_000):  # of which many equal old rows by chance
        assert rc.check(tmp_path, signs(size, 0.1, 2, levels)).claims[0].n_examples == size


def test_values_cannot_be_solved_from_the_saved_hashes():
    """Under a linear hash, equal steps in a feature give equal steps in the hash."""
    X = 1 + np.arange(100.0)[:, None] / 128
    known = rc.GibbsTreeClassifier(random_state=0).fit(X, X[:, 0] > 1.5)._known_rows
    assert len(np.unique(np.diff(known))) == 99


def test_new_rows_of_groups_that_trained_do_not_hide_a_breach(tmp_path):
    old = signs(2000, 0.1, 0).with_columns(who=pl.int_range(2000) // 4)
    rc.save(tree_of(old, groups="who", prior_fraction=0.9), tmp_path)
    returning = signs(2000, 0.1, 1).with_columns(who=pl.int_range(2000) // 4)
    strangers = signs(1200, 0.5, 2).with_columns(who=500 + pl.int_range(1200) // 4)
    outcome = rc.check(tmp_path, pl.concat([returning, strangers]))
    assert (outcome.breached, outcome.claims[0].n_examples) == (True, 350)


def test_some_old_rows_are_left_out_or_else_refused():
    fine, coarse = signs(2000, 0.1, 0), signs(2000, 0.1, 0, 12)
    assert rc.check(tree_of(fine), pl.concat([signs(300, 0.1, 1), fine[:500]])).claims[0].n_examples == 300
    with pytest.raises(rc.InputError, match="some may be new ones that look alike"):
        rc.check(tree_of(coarse), pl.concat([signs(300, 0.1, 1, 12), coarse[:1500]]))


@pytest.mark.parametrize(("padded", "is_number"), [(1, True), (4, True), (100, False)])
def test_a_few_leading_zeros_do_not_turn_amounts_into_codes(padded, is_number):
    amounts = np.random.default_rng(0).integers(1, 90, 300)
    cells = [f"0{amount}" if row < padded else str(amount) for row, amount in enumerate(amounts)]
    model = tree_of(pl.DataFrame({"amount": cells, "outcome": amounts > 40}))
    assert (model.encoding.numeric == ["amount"], model.certificate_.bound < 0.1) == (is_number, is_number)
