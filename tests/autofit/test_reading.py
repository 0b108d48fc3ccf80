"""The predictor that is deployed is the one that was certified, however its tables are written."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import riskcert as rc
from riskcert.autofit import FitOptions, fit_table
from riskcert.autofit.table import InputTable
from riskcert.data.split import Split

FIT = ("fit", "train.csv", "--target", "outcome", "--out", "model", "--model", "tree", "--random-state", 0)
VERIFY = ("verify", "model", "--model", "model", "--data")
EARLIER = Path(__file__).parents[1] / "stored" / "format-1" / "readings"
INCOMES = np.tile([20, 30, 70, 80], 25)
OUTCOMES = np.where(INCOMES > 50, "good", "bad").tolist()


def predicted(result, column="prediction"):
    assert result.status == 0, result.err
    return pl.read_csv(result.out.encode(), infer_schema=False)[column].to_list()


def write(name, separator="\t", encoding="utf-8", **columns):
    Path(name).write_text(pl.DataFrame(columns).write_csv(separator=separator), encoding=encoding)


@pytest.mark.parametrize("separator", "\t;")
@pytest.mark.parametrize("stated", [True, False])
def test_the_model_keeps_its_tables_decimal_mark(run, stated, separator):
    incomes = [f"{income}.000" for income in INCOMES]
    write("train.csv", separator, income=incomes, note=["1" if stated else "0,5"] * 100, outcome=OUTCOMES)
    assert run(*FIT, "--ignore", "note", *["--decimal", ","] * stated).status == 0
    write("new.csv", separator, income=incomes, version=["1.5"] * 100)
    pl.DataFrame({"income": incomes}).write_parquet("text.parquet")
    pl.DataFrame({"income": INCOMES * 1000.0 + 0.125}).write_parquet("typed.parquet")
    pl.DataFrame({"income": INCOMES * 1000, "outcome": OUTCOMES}).write_csv("plain.csv")
    for name in ("train.csv", "new.csv", "text.parquet", "typed.parquet", "plain.csv"):
        assert predicted(run("predict", "model", name)) == OUTCOMES
    assert rc.load("model").predict("new.csv").tolist() == OUTCOMES
    assert [run(*VERIFY, name).status for name in ("train.csv", "plain.csv")] == [0, 0]

    # A stored number is never read as text.
    pl.DataFrame({"income": [80.125]}).write_ndjson("small.jsonl")
    pl.DataFrame({"income": [80.125]}).write_excel("small.xlsx")
    pl.DataFrame({"income": [80.125]}).write_parquet("small.parquet")
    assert {predicted(run("predict", "model", f"small.{end}"))[0] for end in ("jsonl", "xlsx", "parquet")} == {"bad"}


def test_a_file_with_the_other_mark_is_followed_only_where_it_is_plain(run):
    write("train.csv", income=INCOMES + 0.125, rate=[0.5] * 100, outcome=OUTCOMES)
    run(*FIT)
    write("new.csv", ";", income=["20,125", "80,125"], rate=["0,5", "0,5"])
    result = run("predict", "model", "new.csv")
    assert predicted(result) == ["bad", "good"]
    assert "has the decimal mark ','" in result.err
    write("new.csv", ";", income=["20,125", "80,125"], rate=["1", "1"])
    assert "'20,125', where ',' may mark decimals or thousands" in run("predict", "model", "new.csv").err
    assert predicted(run("predict", "model", "new.csv", "--decimal", ",")) == ["bad", "good"]


def test_the_model_keeps_its_tables_encoding_and_header_without_forcing_them(run):
    towns = np.where(INCOMES > 50, "Москва", "Омск")
    write("train.csv", encoding="cp1251", town=towns, outcome=OUTCOMES)
    run(*FIT, "--encoding", "cp1251", "--delimiter", "tab")
    write("new.csv", ",", town=towns, other=INCOMES)
    assert predicted(run("predict", "model", "train.csv")) == predicted(run("predict", "model", "new.csv")) == OUTCOMES

    pl.DataFrame([INCOMES, pl.Series(OUTCOMES)]).write_csv("train.csv", include_header=False)
    run("fit", "train.csv", "--target", "column 2", "--header-row", 0, *FIT[4:])
    assert predicted(run("predict", "model", "train.csv")) == OUTCOMES


@pytest.mark.parametrize("cell", ["0,5", "007", "none", "1,234", "word", "1e3", "45.000"])
def test_no_certifying_cell_changes_how_the_prior_rows_are_read(run, cell):
    row = int(Split.draw(100, prior_fraction=0.6, random_state=0).certifying_rows[0])
    codes, incomes = ["07.0", "08.0"] * 50, [f"{income + i / 1000:.3f}" for i, income in enumerate(INCOMES)]
    write("train.csv", code=codes, income=incomes, outcome=OUTCOMES)
    run(*FIT)
    clean = rc.load("model")
    for column in (codes, incomes):
        kept, column[row] = column[row], cell
        write("train.csv", code=codes, income=incomes, outcome=OUTCOMES)
        column[row], result = kept, run(*FIT)
        if result.status:
            assert repr(cell) in result.err
            continue
        model = rc.load("model")
        assert (model.encoding, model.reading) == (clean.encoding, clean.reading)
        assert model.predict(pl.DataFrame({"code": [7, 7], "income": [20.0, 80.0]})).tolist() == ["bad", "good"]
        assert run(*VERIFY, "train.csv").status == 0


def test_a_word_among_numbers_is_named_and_can_be_made_a_gap(run, loans):
    table = loans(300)
    table.with_columns(table["income"].cast(str).scatter(range(3, 300, 3), "unknown")).write_csv("train.csv")
    assert "column 'income', data row 4 is 'unknown'" in run(*FIT).err
    bound = json.loads(run(*FIT, "--gaps", "unknown", "--json").out)["bound"]
    assert len(predicted(run("predict", "model", "train.csv"))) == 300
    for gap, options in ((None, ()), (-999.0, ("--gaps", "-999"))):
        table.with_columns(table["income"].scatter(range(3, 300, 3), gap)).write_csv("train.csv")
        assert json.loads(run(*FIT, *options, "--json").out)["bound"] == bound


def test_numbers_become_categories_only_with_a_warning(loans):
    table, options = loans(200), FitOptions(target="outcome", model="tree", random_state=0)
    ages = table["age"].cast(str)
    for cells, example in ((["07"] * 20, "'07'"), ([f"over {n}" for n in range(70, 90, 4)] * 10, "'over 70'")):
        (warning,) = fit_table(table.with_columns(ages.clone().scatter(range(len(cells)), cells)), options).warnings
        assert "'age' holds mostly numbers, but is read as categories" in warning
        assert example[:3] in warning
    padded = table.with_columns(table["income"].cast(str).scatter(range(20), "07"))
    assert "income" in fit_table(padded, options).encoding.numeric


def test_predict_keeps_ids_and_rows_as_they_are(run, loans):
    loans(300).write_csv("train.csv")
    run(*FIT)
    ids = ["NA", "null", "?", "007", "1.50", "TRUE", "é", "1,5", " a "]
    loans(9).with_columns(id=pl.Series(ids)).write_csv("new.csv")
    assert predicted(run("predict", "model", "new.csv", "--keep", "id"), "id") == ids

    Path("new.csv").write_text("income,region,age,owner\n20,north,30,True\n,,,\n80,north,30,True\n,,,\n")
    result = run("predict", "model", "new.csv")
    assert predicted(result)[::2] == ["bad", "good"]
    assert "Every feature is empty in 2 of 4 rows, first in data row 2" in result.err
    assert len(rc.load("model").predict("new.csv")) == 4

    loans(9).with_columns(income=None, owner=None).write_csv("new.csv")
    assert "Empty in every row of new.csv: 'income', 'owner'" in run("predict", "model", "new.csv").err


def test_a_class_that_looks_like_a_gap_is_named_and_can_be_kept(run):
    regions = np.where(INCOMES > 50, "NA", "EU").tolist()
    write("train.csv", income=INCOMES, outcome=regions)
    assert "data row 3 is 'NA', which was read as a gap" in (message := run(*FIT).err)
    assert "--gaps ''" in message
    assert run(*FIT, "--gaps", "").status == run(*VERIFY, "train.csv").status == 0
    assert predicted(run("predict", "model", "train.csv")) == regions


def test_a_table_of_data_as_people_write_it(tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "Survey\n\nsize;zip;kind;share\n1,5;007;none;5%\n?;123;;10%\n2;9.0;average;missing\nTotal;;;15%\n"
    )
    table = InputTable.read(path)
    np.testing.assert_array_equal(table.numbers(["size", "share"]), [[1.5, 0.05], [np.nan, 0.1], [2, np.nan]])
    assert [table.categories(name)[0] for name in ("zip", "kind")] == [["007", "123", "9"], ["none", "", "average"]]
    assert len(table.notes) == 2
    for text in ("size,quality\n1,good\n2,poor\n3,average\n", "name,task\nid,max\nkey,sum\nrow,min\n"):
        path.write_text(text)
        assert len(InputTable.read(path)) == 3


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "values",
    [["?", "NA", "EU", None], ["1", "2", "01", "2.0"], [" ?", " a", "b", "null"], [True, False] * 2, [1, 2, 3, 4]],
    ids=["like gaps", "like numbers", "padded", "flags", "numbers"],
)
def test_a_model_from_python_gets_a_files_cells_as_it_saw_them(run, library, values):
    frame = library.DataFrame({"kind": values * 25, "income": INCOMES / 7})
    y = np.array([f"class {values.index(value)}" if value != values[0] else "NA" for value in values * 25])
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = [SimpleImputer(strategy="constant")] * (library is pd and None in values)
    prepare = make_column_transformer((make_pipeline(*steps, encoder), ["kind"]))
    rc.save(
        rc.CertifiedSearch(make_pipeline(prepare, DecisionTreeClassifier()), {}, random_state=0).fit(frame, y), "model"
    )
    table = pl.DataFrame({"kind": values * 25, "income": INCOMES / 7, "outcome": y})
    table.write_csv("data.csv")
    table.write_parquet("data.parquet")
    for name in ("data.csv", "data.parquet"):
        assert predicted(run("predict", "model", name)) == y.tolist()
        assert run(*VERIFY, name).status == 0


@pytest.mark.parametrize("name", ["stated-comma", "detected-comma", "categories-like-gaps"])
def test_a_model_of_the_first_release_is_given_its_table_as_it_was_certified(run, name):
    folder, data = EARLIER / name, EARLIER / name / "data.tsv"
    labels = pl.read_csv(data, separator="\t", infer_schema=False)["label"]
    assert (pl.Series(predicted(run("predict", folder, data))) == labels).mean() > 0.9
    assert run("verify", folder, "--model", folder, "--data", data).status == 0


def test_what_the_first_release_did_not_record_or_misread_is_said(run):
    write("new.csv", income=["45.000"], rate=["1"])
    assert "does not record its table's decimal mark" in run("predict", EARLIER / "detected-comma", "new.csv").err
    folder = EARLIER / "comma-in-a-certifying-row"
    result = run("verify", folder, "--model", folder, "--data", folder / "data.tsv")
    assert result.status == 1
    assert "rests on a misreading" in result.out
