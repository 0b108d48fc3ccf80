import json

import openpyxl
import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.autofit.table import InputTable
from riskcert.questions import Question
from riskcert.tables.cells import numbers_of
from riskcert.tables.frames import table_of_frame

OBJECTS = [{"em": 1, "by": {"f1": 0.5}}, {"em": 0, "by": {"f1": 0.25}}, None]
DATA = {"id": ["x", "y", "z"], "metric": OBJECTS}
WRITTEN = {"id": DATA["id"], "metric": [each and json.dumps(each) for each in OBJECTS]}


def as_workbook(path):
    book = openpyxl.Workbook()
    for row in [list(WRITTEN), *zip(*WRITTEN.values(), strict=True)]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "parquet": pl.DataFrame(DATA).write_parquet,
    "json": pl.DataFrame(DATA).write_ndjson,
    "csv": pl.DataFrame(WRITTEN).write_csv,
    "csv from pandas": lambda path: pd.DataFrame(DATA).to_csv(path, index=False),
    "xlsx": as_workbook,
}


def check(table, rows):
    assert table.columns == ["id", "metric.em", "metric.by.f1"]
    assert set(table.nested) == {"metric.em", "metric.by.f1"}
    assert numbers_of(rows["metric.em"], None).to_list() == [1, 0, None]
    assert numbers_of(rows["metric.by.f1"], None).to_list() == [0.5, 0.25, None]


@pytest.mark.parametrize("form", WRITERS)
def test_fields_are_columns_in_every_format(opened, tmp_path, form):
    WRITERS[form](tmp_path / "results")
    check(*opened(tmp_path / "results"))


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, dict])
def test_fields_are_columns_in_every_frame(kind):
    table = table_of_frame(kind(DATA))
    check(table, table.head)


@pytest.mark.parametrize("form", ["parquet", "csv", "xlsx"])
def test_a_column_stays_whole_if_an_option_names_it_or_a_model_is_fitted(opened, tmp_path, form):
    WRITERS[form](tmp_path / "results")
    assert opened(tmp_path / "results", ignore="metric")[0].columns == ["id", "metric"]
    assert InputTable.read(tmp_path / "results").frame.columns == ["id", "metric"]


def test_a_cell_that_is_no_object_stands_in_each_field(opened):
    _, rows = opened("id;m\nx;{'a': 1, 'b': 0}\ny;{'a': 0, 'b': 0}\nz;timeout\n")
    assert rows.row(-1) == ("z", "timeout", "timeout")


def test_written_numbers_keep_their_value_beside_decimal_commas(opened):
    table, rows = opened("id;cost;m\nx;0,5;{'a': 1.125}\ny;0,25;{'a': 0.5}\n")
    assert numbers_of(rows["m.a"], table.decimal).to_list() == [1.125, 0.5]


def test_a_late_field_with_a_number_is_not_lost(opened, answers):
    content = "id;m\n" + "".join(f"q{i};{{'a': 1}}\n" for i in range(300)) + "q300;{'a': 1, 'b': 0}\n"
    (answer,) = answers(content)
    assert opened(content, **answer)[0].columns == ["id", "m"]


def test_predictions_that_are_objects_are_compared_whole(opened):
    content = "truth;a\n{'x': 1};{'x': 1}\n{'x': 2};{'x': 3}\n"
    assert opened(content, label_column="truth")[0].columns == ["truth", "a"]


def chats(numbers, **more):
    lines = [
        {"messages": [{"role": "user", "content": f"Question {number}"}], "ok": number % 2}
        | {key: values[row] for key, values in more.items()}
        for row, number in enumerate(numbers)
    ]
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_lists_are_one_label_only_if_they_are_equal(opened):
    lists = [["a"], ["b"], [{"x": 1, "y": "long " * 20}], [{"y": "long " * 20, "x": 1}], [{"x": 2, "y": "long " * 20}]]
    content = "".join(json.dumps({"own": each, "ok": 1}) + "\n" for each in lists)
    assert opened(content)[1]["own"].rle_id().to_list() == [0, 1, 2, 2, 3]
    frame = pd.DataFrame({"meta": [{"tags": each} for each in (["a"], ["a"], ["b"], [{1: 2, "x": object}])]})
    assert table_of_frame(frame).head["meta.tags"].rle_id().to_list() == [0, 0, 1, 2]


def test_repeated_chats_do_not_raise_n(write):
    path = write(chats(list(range(40)) * 5))
    with pytest.raises(Question, match="'messages'"):
        rc.read(path, higher_is_better=True)
    assert rc.read(path, higher_is_better=True, id_column="messages").n == 40


def test_chats_show_wrong_pairs(tmp_path):
    for name, numbers in (("a", range(60)), ("b", range(59, -1, -1))):
        (tmp_path / f"{name}.jsonl").write_text(chats(numbers, id=range(60)))
    with pytest.raises(Question, match="'messages'"):
        rc.read(tmp_path, higher_is_better=True)
