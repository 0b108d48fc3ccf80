import numpy as np
import polars as pl
import pytest

from harness import assert_covers
from riskcert.autofit import FitOptions, fit_table
from riskcert.data.split import Split
from riskcert.errors import InputError


def tree_of(table, **options):
    return fit_table(table, FitOptions(target="outcome", model="tree", random_state=0, **options))


@pytest.mark.parametrize("model", ["search", "tree", "forest"])
def test_the_encoding_learns_nothing_from_certifying_rows(loans, few_candidates, model):
    table, options = loans(200), FitOptions(target="outcome", model=model, prior_fraction=0.5, random_state=3)
    rows = Split.draw(200, prior_fraction=0.5, random_state=3).certifying_rows
    table = table.with_columns(late=pl.lit(None, pl.Float64))
    altered = table.with_columns(
        table["region"].scatter(rows[:50], "west").scatter(rows[50:], "south"),
        table["outcome"].scatter(rows, table["outcome"].gather(rows).reverse()),
        table["income"].scatter(rows, 1e6),
        table["late"].scatter(rows, 1.0),
    )
    first, second = fit_table(table, options), fit_table(altered, options)
    assert first.encoding == second.encoding
    assert first.certificate_.n_examples == 100
    assert first.certificate_.bound < second.certificate_.bound


def test_the_certifying_rows_do_not_decide_the_order_of_the_classes(loans):
    table, rows = loans(200), Split.draw(200, prior_fraction=0.5, random_state=0).certifying_rows

    def classes(bad, good, change):
        outcome = change(table["outcome"].replace({"bad": bad, "good": good}))
        return tree_of(table.with_columns(outcome), prior_fraction=0.5).target.classes

    assert classes("true", "false", lambda y: y.scatter(rows, y.gather(rows).str.to_uppercase())) == ("false", "true")
    assert classes("10", "9", lambda y: y.scatter(rows, y.gather(rows) + ".0")) == (9, 10)
    with pytest.raises(InputError, match=f"data row {rows[0] + 1} is 'many'"):
        classes("10", "9", lambda y: y.scatter(rows[0], "many"))


@pytest.mark.parametrize(("name", "doubted"), [("patient_id", True), ("UserID", True), ("paid", False)])
def test_an_id_that_repeats_is_pointed_out_unless_it_groups_the_rows(loans, name, doubted):
    table = loans(200).with_columns(pl.Series(name, np.arange(200) % 50))
    assert any("name it in --groups" in text for text in tree_of(table, ignore=[name]).warnings) == doubted
    assert tree_of(table, groups=name).warnings == ()


def test_many_categories_do_not_leak_noise_into_the_guarantee():
    """Ordering categories by all rows' labels would certify far less than the true 0.5 here."""

    def trial(rng):
        table = pl.DataFrame({"town": rng.integers(0, 50, 160), "outcome": rng.integers(0, 2, 160)})
        return [(tree_of(table, categorical=["town"], confidence_level=0.8).certificate_.bound, 0.5)]

    assert_covers(trial, confidence_level=0.8, trials=40)


def test_identifiers_in_a_sorted_file_are_left_out_or_asked_about(loans):
    table = loans(100).with_row_index("n", 1).with_columns(name=pl.format("x{}", "n"), serial=pl.col("n") ** 2)
    with pytest.raises(InputError, match="'serial', looks like an identifier, and yet it predicts 'outcome'"):
        tree_of(table)
    assert tree_of(table.with_columns(table["outcome"].shuffle(seed=0)))
    model = tree_of(table, independent=["serial"])
    assert model.feature_names_in_.tolist() == ["income", "region", "age", "owner", "serial"]
    assert [text.split(":")[0].split(".")[0] for text in model.warnings] == [
        "The column 'n' is left out",
        "The column 'name' is left out",
        "The column 'serial' looks like an identifier",
    ]


def test_one_value_in_two_spellings_is_one_class_and_one_category(loans):
    table = loans(200).with_columns(
        outcome=pl.col("outcome").replace({"bad": "1", "good": "0"}) + np.tile(["", ".0"], 100),
        owner=pl.col("owner").str.replace("True", pl.Series(["TRUE", "true"] * 100)),
    )
    model = tree_of(table)
    assert len(model.target.classes) == 2
    assert sorted(model.encoding.features[3].categories) == ["", "false", "true"]
    assert model.certificate_.bound == tree_of(loans(200).with_columns(pl.col("outcome") == "bad")).certificate_.bound


def test_whole_number_classes_come_back_as_numbers(loans):
    table = loans(100).with_columns(pl.col("outcome").replace_strict({"bad": -1, "good": 10}))
    assert set(tree_of(table).predict(table).tolist()) == {-1, 10}


def test_a_class_with_one_row_does_not_stop_the_search(loans):
    table = loans(60).with_columns(loans(60)["outcome"].scatter([0, 1], ["odd", "rare"]))
    assert fit_table(table, FitOptions(target="outcome", random_state=0)).certificate_.bound < 0.8


def test_other_spellings_of_names_and_categories_are_matched_or_pointed_out(loans):
    table = loans(200)
    model = tree_of(table)
    retyped = table.with_columns(pl.col("region").replace({"east": "EAST.", "north": "ｎｏｒｔｈ"})).rename(str.upper)
    assert np.array_equal(
        model.encoding.matrix(model._read(retyped)),
        model.encoding.matrix(model._read(table)),
        equal_nan=True,
    )

    untidy = table.with_columns(
        table["region"].scatter(range(20), "East"), income=pl.format("${}", pl.col("income") // 1)
    )
    amounts, spellings = tree_of(untidy).warnings
    assert "remove the units" in amounts
    assert "both 'East', 'east'" in spellings
