import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import check_contract
from riskcert.autofit import FitOptions, fit_table
from riskcert.certificate import to_json

FIT = ("fit", "loans.csv", "--target", "outcome", "--out", "model", "--random-state", 0)
VERIFY = ("verify", "model/certificate.json", "--model", "model", "--data")


@pytest.fixture
def table(run, loans, few_candidates):
    loans(600).write_csv("loans.csv")
    return loans(600)


@pytest.fixture(scope="module")
def saved(loans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    rc.save(fit_table(loans(600), FitOptions(target="outcome", model="tree", random_state=0)), folder)
    return folder


def predicted(result):
    assert result.status == 0, result.err
    return pl.read_csv(result.out.encode(), infer_schema=False)


@pytest.mark.parametrize("model", ["search", "tree", "forest"])
def test_from_a_table_to_a_model_that_predicts_and_verifies(run, loans, model):
    loans(600).write_csv("loans.csv")
    result = run(*FIT, "--model", model, "--json")
    assert (result.status, result.err) == (0, "")
    answer = json.loads(result.out)
    assert rc.verify(result.out, model="model")
    assert f"{answer['majority_error']:.1%}" in Path("model/report.html").read_text(encoding="utf-8")
    check_contract(*rc.load("model").certificates_)

    fresh = loans(5000, seed=1)
    fresh.drop("outcome").write_csv("new.csv")
    error = (predicted(run("predict", "model", "new.csv"))["prediction"] != fresh["outcome"]).mean()
    assert 0.08 < error < answer["bound"] < 0.25 < answer["majority_error"]
    assert set(answer["class_error_rates"]) == {"bad", "good"}

    loans(600).select(reversed(fresh.columns)).write_parquet("loans.parquet")
    assert "recomputed from the data" in run(*VERIFY, "loans.parquet").out


def test_the_summary_sets_the_bound_beside_the_majority_and_the_classes(run, table):
    text = " ".join(run(*FIT, "--positive-class", "bad").out.split())
    for part in ("error rate is at most", "majority class, 'good'", "'bad' (misses)", "Saved in model"):
        assert part in text


def test_verify_fails_on_other_data(run, loans, saved):
    table = loans(600)
    changed = table.with_columns(table["income"].scatter(5, 1.0))
    for other in (changed, table.reverse(), table.head(599), table.drop("age")):
        other.write_csv("other.csv")
        result = run("verify", saved / "certificate.json", "--model", saved, "--data", "other.csv")
        assert (result.status, result.out.splitlines()[0]) == (1, "NOT verified.")


def test_verify_scores_the_model_again(run, loans, saved):
    model = rc.load(saved)
    values = model.estimator_.estimator_.tree_.value
    values[:] = values[:, :, ::-1].copy()
    rc.save(model, "model")
    loans(600).write_csv("loans.csv")
    result = run(*VERIFY, "loans.csv")
    assert result.status == 1
    assert "scoring the model again" in result.out


def test_a_holdout_certifies_on_all_its_rows(run, table, loans):
    loans(300, seed=1).write_csv("held.csv")
    answer = json.loads(run(*FIT, "--holdout", "held.csv", "--json").out)
    assert answer["n_examples"] == 300
    assert (
        answer["observed"] == (rc.load("model").predict("held.csv") != loans(300, seed=1)["outcome"].to_numpy()).mean()
    )
    assert run(*VERIFY, "held.csv").status == 0
    assert "a hold-out file certified it" in run(*VERIFY, "loans.csv").err


def test_verify_says_which_of_several_files_to_give(run, table, loans):
    loans(300, seed=1).write_csv("held.csv")
    both = ("verify", "model", "--data", "held.csv", "--data", "loans.csv")
    assert run(*FIT, "--holdout", "held.csv").status == 0
    assert "loans.csv trained the model, but a hold-out file certified it. Give only that file." in run(*both).err
    assert rc.verify("model", data=["held.csv"]).recomputed
    assert run(*FIT).status == 0
    assert "One table certified the model, but 2 files were given" in run(*both).err


def test_a_holdout_that_was_trained_on_is_refused(run, table, loans):
    pl.concat([table.head(60), loans(240, seed=1)]).write_csv("held.csv")
    assert "60 of the 300 rows of held.csv are also in loans.csv" in run(*FIT, "--holdout", "held.csv").err
    assert "600 of the 600 rows" in run(*FIT, "--holdout", "loans.csv").err


def test_a_few_rows_that_were_trained_on_are_pointed_out(run, table, loans):
    pl.concat([table.head(2), loans(298, seed=1)]).write_csv("held.csv")
    result = run(*FIT, "--holdout", "held.csv")
    assert result.status == 0
    assert "warning: 2 of the 300 rows of held.csv are also in loans.csv" in result.err
    assert "Warning: 2 of the 300 rows" in Path("model/report.html").read_text(encoding="utf-8")


def test_a_limit_on_misses_is_certified_and_kept(run, table, loans):
    assert run(*FIT, "--positive-class", "bad", "--max-miss-rate", 0.25).status == 0
    model, fresh = rc.load("model"), loans(5000, seed=1).filter(outcome="bad")
    (misses,) = (c for c in model.certificates_ if c.claim.scale.name == "false-negative rate")
    assert (model.predict(fresh) == "good").mean() <= misses.bound <= 0.25
    assert run(*VERIFY, "loans.csv").status == 0


def test_costs_name_classes_whatever_their_characters(run, table):
    table.with_columns(pl.col("outcome").replace({"bad": "<=5:0", "good": "=1+1"})).write_csv("loans.csv")
    answer = json.loads(run(*FIT, "--costs", "<=5:0:=1+1=4", "--per-class", "--json").out)
    assert answer["guarantee"] == pytest.approx(4 * answer["bound"])
    assert answer["baseline"] == pytest.approx(1 - answer["majority_error"])  # always "bad" is the cheapest
    assert len(answer["certificates"]) == 3
    assert set(predicted(run("predict", "model", "loans.csv"))["prediction"]) == {"<=5:0", "'=1+1"}
    assert run(*VERIFY, "loans.csv").status == 0


def test_regression_needs_and_uses_an_error_scale(run, loans):
    def priced(table):
        return table.with_columns(outcome=2 * pl.col("income") + 30 * (pl.col("region") == "east"))

    priced(loans(400)).write_csv("loans.csv")
    assert "--error-scale" in run(*FIT).err
    answer = json.loads(run(*FIT, "--error-scale", 20, "--json").out)
    fresh = priced(loans(2000, seed=1))
    error = np.minimum(np.abs(rc.load("model").predict(fresh) - fresh["outcome"].to_numpy()), 20).mean()
    assert error < answer["guarantee"] < 3 < answer["baseline"]
    assert run(*VERIFY, "loans.csv").status == 0


def test_copies_count_once_unless_groups_tie_them(run, table):
    pl.concat([table.with_row_index("person")] * 2).write_csv("loans.csv")
    assert run(*FIT, "--ignore", "person").status == 0
    assert "600 of the 1,200 rows are examples" in Path("model/report.html").read_text(encoding="utf-8")
    result = run(*FIT, "--groups", "person", "--prior-fraction", 0.5, "--json")
    assert (result.err, json.loads(result.out)["n_examples"]) == ("", 300)
    assert run(*VERIFY, "loans.csv").status == 0
    assert "groups in loans.csv" in run(*FIT, "--groups", "person", "--holdout", "loans.csv").err


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.rename({"outcome": "Outcome"}), (), "no column 'outcome', which --target names. Is it 'Outcome'?"),
        (lambda t: t.with_columns(t["outcome"].scatter(4, None)), (), "'outcome', data row 5 has no target"),
        (lambda t: t.drop("outcome"), (), "which --target names. It has"),  # and no "Is it 'income'?"
        (lambda t: t.filter(outcome="bad"), (), "only the value 'bad'"),
        (lambda t: t.with_columns(outcome=pl.format("n{}", "income")), (), "too many for classes. Check --target"),
        (lambda t: t.with_columns(t["income"].cast(str).scatter(8, "12o")), (), "'income', data row 9 is '12o'"),
        (lambda t: t.with_columns(t["income"].scatter(2, np.inf)), (), "data row 3 is 'inf', but that is too large"),
        (lambda t: t.select("outcome"), (), "no column to predict from"),
        (lambda t: t.head(3), (), "has 3 rows"),
        (None, ("--ignore", "agee"), "Is it 'age'?"),
        (None, ("--groups", "age"), "has no group (86 of 600 rows"),
        (None, ("--error-scale", 1), "leave out --error-scale"),
        (None, ("--positive-class", "awful"), "Use one of 'bad', 'good'"),
        (None, ("--max-miss-rate", 0.2), "needs --positive-class"),
        (None, ("--costs", "bad=5"), "is not TRUE:PREDICTED=COST"),
        (None, ("--costs", "bad:good=-1"), "at least 0"),
        (None, ("--model", "tree", "--per-class"), "--per-class works only with --model search"),
        (None, ("--prior-fraction", 0), "--prior-fraction must be above 0"),
        (None, ("--confidence-level", 95), "such as 0.95"),
    ],
)
def test_bad_input_is_refused_by_place_and_remedy(run, table, change, options, message):
    if change:
        change(table).write_csv("loans.csv")
    result = run(*FIT, *options)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scoring F1", "--scoring must be one of"),
        ("--scoring f1_weighted", "Use --scoring f1_macro."),
        ("--scoring f1", "--scoring f1 needs --positive-class"),
        ("--scoring accuracy --costs bad:good=2", "--scoring and --costs each"),
        ("--limit-each-slice", "--limit-each-slice needs --by, and one of --max-miss-rate"),
        ("--positive-class bad --min-precision 80", "--min-precision must be"),
        ("--positive-class bad --min-precision 0.999", "reach --min-precision 0.999"),
        ("--positive-class bad --max-miss-rate 0.001", "reach --max-miss-rate 0.001 on"),
        ("--positive-class bad --max-miss-rate 0.2 --min-precision 0.5", "--max-miss-rate and --min-precision each"),
        ("--positive-class bad --max-miss-rate 0.2 --scoring roc_auc", "Leave out --scoring or --max-miss-rate"),
        ("--positive-class bad --min-precision 0.6 --groups region", "by --max-false-positive-rate"),
        ("--by income", "--by takes at most 100"),
        ("--random-state=-1", "--random-state must be a whole number"),
        ("--confidence-level 95", "--confidence-level must be"),
    ],
)
def test_a_command_names_its_own_options_and_not_pythons(run, table, options, message):
    error = run(*FIT[:6], *options.split()).err
    assert message in error
    assert not re.search(r"\w=|rank_by|positive_class|per_class|m(in|ax)_\w+", error)
    with pytest.raises(rc.InputError, match=r"^confidence_level must be"):
        rc.select(losses=[[0], [1]], confidence_level=95)


def test_the_auc_of_a_table_needs_no_positive_class(run, table):
    assert "AUC is at least" in run(*FIT, "--scoring", "roc_auc").out


def test_predict_matches_columns_by_name_and_copes_with_new_categories(run, loans, saved):
    table = loans(50, seed=1)
    expected = rc.load(saved).predict(table).tolist()
    table.select("owner", "region", "age", "income", id=pl.lit("007")).write_csv("new.csv")
    result = predicted(run("predict", saved, "new.csv", "--keep", "id"))
    assert result.to_dict(as_series=False) == {"id": ["007"] * 50, "prediction": expected}
    assert rc.load(saved).predict(table.to_pandas()).tolist() == expected

    # Alone in a file, "007" looks like a number and an empty column like nothing at all.
    Path("new.csv").write_text("income,region,age,owner\n20,007,,\n80,007,,\n20,mars,,\n")
    result = run("predict", saved, "new.csv", "--out", "out.csv")
    assert Path("out.csv").read_text().split() == ["prediction", "bad", "good", "bad"]
    assert "In 1 of 3 rows, the column 'region'" in result.err


def test_predict_refuses_what_it_cannot_read_or_would_destroy(run, loans, saved):
    loans(20).drop("age").write_csv("new.csv")
    assert "no column 'age', which the model needs" in run("predict", saved, "new.csv").err
    loans(20).with_columns(age=pl.lit("old")).write_csv("new.csv")
    assert "column 'age', data row 1 is 'old'" in run("predict", saved, "new.csv").err
    for out in ("new.csv", saved / "model.json"):
        assert "would be overwritten" in run("predict", saved, "new.csv", "--out", out).err
    assert run("predict", "nowhere", "new.csv").status == 2


def test_predict_takes_an_estimator_saved_from_python(run, loans):
    table = loans(200)
    model = rc.GibbsTreeClassifier(random_state=0).fit(table.select("income", "age").to_pandas(), table["outcome"])
    rc.save(model, "model")
    table.select("age", "region", "income").write_csv("new.csv")
    expected = model.predict(table.select("income", "age").to_pandas()).tolist()
    assert predicted(run("predict", "model", "new.csv"))["prediction"].to_list() == expected


def test_a_folder_verifies_and_a_resealed_summary_does_not(run, saved):
    assert run("verify", saved).status == 0
    certificates = rc.verify(saved).certificates
    assert rc.verify(to_json(certificates, {"bound": certificates[0].bound}))
    assert not rc.verify(to_json(certificates, {"bound": 0.01}))
