"""Files are opened as a certificate records them, also if version 0.1.0 or 0.2.0 read by other rules."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.autofit.table import InputTable
from riskcert.errors import MisreadError
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import frame_as_recorded, open_as_recorded
from riskcert.tables.sources import find_sources

STORED = Path(__file__).parents[1] / "stored" / "release-0.2.0-formats"


def verified(folder):
    return rc.verify(folder / "certificate.json", data=list(folder.glob("results.*")))


@pytest.mark.parametrize("folder", sorted(STORED.glob("right/*")), ids=lambda folder: folder.name)
def test_a_right_reading_still_verifies(folder):
    outcome = verified(folder)
    assert outcome.recomputed, outcome


@pytest.mark.parametrize("folder", sorted(STORED.glob("wrong/*")), ids=lambda folder: folder.name)
def test_a_misreading_is_called_so(folder):
    assert "rests on a misreading" in verified(folder).problems[0]


def test_lines_in_two_encodings_read_as_they_did_across_blocks(write, tiny_pieces):
    lines = [f"café {i},1\n".encode("utf-8" if i % 2 else "cp1252") for i in range(300)]
    source = find_sources([write(b"id,\x80\x81\n" + b"".join(lines))])[0]
    table = open_as_recorded(source, ReadOptions(), {"format": "csv", "encoding": "cp1252"})
    rows = pl.concat(chunk.frame for chunk in table.chunks(table.columns))
    assert rows.to_dict(as_series=False) == {"id": [f"café {i}" for i in range(300)], "€\x81": ["1"] * 300}


def test_a_model_from_lines_in_two_encodings_still_verifies():
    model, rows = STORED / "mixed-model" / "model", STORED / "mixed-model" / "rows.csv"
    assert rc.verify(model / "certificate.json", model=model, data=rows).recomputed


def test_a_frame_has_the_columns_that_its_record_names():
    def table(name, frame):
        record = rc.verify(STORED / "frames" / f"{name}.json").certificates[0].evidence["columns"]
        return frame_as_recorded(frame, {}, record)

    run = pd.DataFrame({"a": [1] * 9 + [0]})
    assert table("repeating-levels", pd.concat([run, run], keys=["x", "x"])).head["index"].n_unique() == 10
    assert table("dictionaries", run.assign(id="q", meta=[{"tries": 1}] * 10)).columns == ["a", "id", "meta"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"run": {"cases": [{"id": f"q{i}", "a": i % 2} for i in range(20)]}}),
        '{"spec": {"seed": 1}}\n' + "".join(f'{{"id": "q{i}", "a": {i % 2}}}\n' for i in range(20)),
        "id;m\n" + "".join(f"q{i};{{'a': {i % 2}}}\n" for i in range(20)),
        "id,a\n" + "".join(f"{i},0.{i % 5}\n" for i in range(20)) + "tutti,4\n",
        "id,modèle\nx,1\ny,0\n".encode("cp1252"),
    ],
    ids=["deep records", "header line", "written objects", "closing row", "cp1252"],
)
def test_a_reading_of_today_verifies(write, content):
    path = write(content)
    assert rc.verify(rc.select(rc.read(path, higher_is_better=True)).to_json(), data=path).recomputed


LISTS = "".join(json.dumps({"tags": [f"t{i}"] * (1 + i % 2), "said": ["t0"], "a": 1}) + "\n" for i in range(4))


def test_lists_that_were_groups_or_features_are_still_known_by_their_length(write):
    path = write(LISTS)
    record = {"format": "json", "columns": {"groups": "tags"}}
    table = open_as_recorded(find_sources([path])[0], ReadOptions(), record)
    for frame in (table.head, InputTable.read(path).frame):
        assert frame["tags"].to_list() == ["(a list of 1)", "(a list of 2)"] * 2


def test_classes_that_were_matched_by_their_length_are_a_misreading(write):
    record = {"format": "json", "columns": {"label_column": "tags"}}
    with pytest.raises(MisreadError, match="lists in 'tags'"):
        open_as_recorded(find_sources([write(LISTS)])[0], ReadOptions(), record)
