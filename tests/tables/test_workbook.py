import openpyxl
import pytest
import xlsxwriter

from riskcert.autofit.table import InputTable
from riskcert.errors import InputError
from riskcert.tables.cells import UNCALCULATED
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import open_as_recorded
from riskcert.tables.sources import find_sources

ANT = [["id", "ok"], ["x", 1], ["y", 0], ["z", 0]]
BEE = [["Second run"], [], ["ok", "id"], [1, "z"], [1, "y"], [0, "x"]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        content = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = content.create_sheet(name)
            for row in rows:
                sheet.append(row)
        content.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_formulas_without_values_are_gaps(book, losses, refusal):
    path = book(runs=[["a"], *[[1]] * 18, *[["=1-1"]] * 6])
    assert "row 20, column 'a' is '#UNCALCULATED!', a formula that was never calculated" in refusal(path)
    assert losses(path, missing="worst") == (24, {"a": 0.25})
    assert InputTable.read(path).frame["a"].null_count() == 6


def test_a_formula_that_averages_its_column_is_no_example(book, losses):
    assert losses(book(runs=[["a"], [1], [0], [1], [1], ["=AVERAGE(A2:A5)"]])) == (4, {"a": 0.25})


@pytest.mark.parametrize(
    ("values", "cells"), [([0, 0], [UNCALCULATED] * 2), ([0, 1], ["0", "1"])], ids=["stand-ins", "stored"]
)
def test_the_zeros_that_a_writer_stores_for_formulas_are_no_results(tmp_path, opened, values, cells):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as content:
        sheet = content.add_worksheet()
        sheet.write_column(0, 0, ["id", "x", "y"])
        sheet.write(0, 1, "loss")
        for row, value in enumerate(values, 1):
            sheet.write_formula(row, 1, f"=C{row}", None, value)
    assert opened(tmp_path / "book.xlsx")[1]["loss"].to_list() == cells


def test_several_sheets_are_a_question(book, answers):
    path = book(ant=ANT, bee=BEE, sums=[["model", "mean"], ["ant", 0.3], ["bee", 0.7]])
    assert answers(path) == [{"candidates": ["ant", "bee"]}, {"sheet": "ant"}, {"sheet": "bee"}, {"sheet": "sums"}]
    with pytest.raises(InputError, match="sheet 'sums' has the columns"):
        answers(path, candidates=["ant", "sums"])


def test_fit_is_not_told_to_name_candidates(book):
    with pytest.raises(InputError, match="--sheet bee") as caught:
        InputTable.read(book(ant=ANT, bee=BEE))
    assert "candidates" not in str(caught.value)


def test_sheets_are_stacked_and_recorded(book, opened, monkeypatch):
    path = book(ant=[*ANT, ["Mean", 0.33]], bee=BEE)
    table, rows = opened(path, candidates=["ant", "bee"])
    assert rows.columns == ["(sheet)", "id", "ok"]
    assert rows.rows()[2:4] == [("ant", "z", "0"), ("bee", "z", "1")]
    (chunk,) = table.chunks(["ok"])
    assert table.place(chunk.rows[3]).endswith("book.xlsx, sheet 'bee', row 4")

    monkeypatch.setattr("riskcert.tables.sheets._header_position", lambda lines: pytest.fail("it guessed"))
    again = open_as_recorded(find_sources([path])[0], ReadOptions(candidates=("ant", "bee")), table.how)
    assert again.head.equals(rows)
