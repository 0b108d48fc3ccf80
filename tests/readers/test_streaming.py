import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers import kept, reading
from riskcert.readers.api import read
from riskcert.readers.arguments import table_from_data
from riskcert.readers.reading import read_results
from riskcert.tables.options import ReadOptions

VALUES = np.random.default_rng(0).random((120, 9)).round(3)
NAMES = [f"m{j}" for j in range(9)]


def cells(table, field="losses"):
    parts = [(getattr(block, field), block.losses) for block in table.blocks()]
    return np.concatenate([0 * losses if part is None else part for part, losses in parts])


def assert_same(table, expected):
    for field in ["n", "sums", "binary", "gaps"]:
        np.testing.assert_allclose(getattr(table, field), getattr(expected, field), atol=1e-11, err_msg=field)


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "long", "parts", "polars", "pandas"])
@pytest.mark.parametrize("unit", ["row", "id", "group"])
def test_pieces_add_up_to_the_whole(tiny_pieces, tmp_path, form, unit):
    values = VALUES.copy()
    values[[5, 100], [0, 7]] = np.nan
    # Ids repeat only far apart, where no single piece shows it.
    ids = np.arange(120) % (100 if unit == "id" else 120)
    groups = ids % 8 if unit == "group" else ids
    frame = pl.DataFrame(values, schema=NAMES).fill_nan(None).with_columns(id=ids, repo=groups, topic=ids % 2)
    frame = frame if unit == "group" else frame.with_columns(topic=pl.format("t{}", "topic"))
    options = {"groups": "repo", "by": "topic"} if unit == "group" else {}
    scoring, path = Metric(True, missing="worst"), tmp_path / "results"
    if form in ("polars", "pandas"):
        table = frame if form == "polars" else pd.DataFrame(frame.to_dict(as_series=False))
        results = table_from_data(table, scoring, **options)
    else:
        if form == "long":
            frame.unpivot(NAMES, index=["id", "repo", "topic"], variable_name="model").write_parquet(path)
        elif form == "parts":
            path.mkdir()
            for number, (top, height) in enumerate([(0, 0), (0, 70), (70, 50)]):
                frame.slice(top, height).write_parquet(path / f"part.{number}.parquet")
        else:
            getattr(frame, f"write_{form}")(path)
        results = read_results([path], ReadOptions(**options), scoring)
    by = ids % 2 if unit == "group" else None
    expected = table_from_data(values, scoring, groups=None if unit == "row" else groups, by=by)
    assert list(results.names) == NAMES
    assert_same(results, expected)
    for field in ["losses", "gaps"]:
        np.testing.assert_allclose(cells(results, field), cells(expected, field), atol=1e-12)
    np.testing.assert_allclose(results.rows([7, 0, 7]), cells(expected)[[7, 0, 7]], atol=1e-12)
    again = list(results.blocks(labelled=True))
    np.testing.assert_allclose(np.concatenate([block.losses for block in again]), cells(expected), atol=1e-12)
    assert [name for block in again for name in block.ids] == list(map(str, range(expected.n)))
    assert list(map(str, results.slices)) == list(map(str, expected.slices))
    for pair in zip(results.slices.values(), expected.slices.values(), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize(
    ("row", "rule"),
    [("late,1", "2 fields"), ("late,1,0,1", "4 fields"), ("late,1,oops", "'oops'"), ("late,1,", "no value"),
     ("late,7,1", "outside"), (",1,1", "nothing in column"), ('"late,1,1', "quote"), ('"a,b",1', "2 fields")],
)  # fmt: skip
def test_a_late_fault_is_placed(tiny_pieces, refusal, row, rule):
    lines = ["id,a,b", *(f"q{i},1,0" if i % 50 else "" for i in range(1, 299))]
    message = refusal("\r\n".join([*lines, row, *(f"r{i},1,0" for i in range(99))]))
    assert "line 300" in message
    assert rule in message


@pytest.mark.parametrize("kind", [pl.Boolean, pl.Int8, pl.UInt8, pl.Int64])
def test_whole_numbers_are_counted_and_still_checked(tiny_pieces, losses, refusal, kind):
    ones = np.random.default_rng(0).random((500, 9)) < 0.3
    frame = pl.DataFrame(ones, schema=NAMES).cast(kind)
    assert losses(frame) == (500, dict(zip(NAMES, 1 - ones.mean(axis=0), strict=True)))
    assert losses(frame, False) == (500, dict(zip(NAMES, ones.mean(axis=0), strict=True)))
    for fault in [None] + [2] * (kind != pl.Boolean) + [-1] * kind.is_signed_integer():
        assert "row 444, column 'm7'" in refusal(frame.with_columns(frame["m7"].clone().scatter(444, fault)))


def test_a_late_key_is_not_passed_over(tiny_pieces, refusal, monkeypatch):
    monkeypatch.setattr("riskcert.tables.json_table.HEAD_CELLS", 30)
    content = "".join(f'{{"id": {i}, "a": 1}}\n' for i in range(50)) + '{"id": 50, "a": 1, "b": 1}'
    assert "line 51 has a value under 'b'" in refusal(content)


def test_a_folder_partitioned_by_a_column(tmp_path, losses):
    frame = pl.DataFrame({"id": [1, 2, 2, 1], "model": ["a/1", "a/1", "b", "b"], "score": [1, 0, 1, 1]})
    for (model,), part in frame.partition_by("model", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"model={model.replace('/', '%2F')}").mkdir()
        part.write_parquet(folder / "0.parquet")
    assert losses(tmp_path) == (2, {"a/1": 0.5, "b": 0})


def test_parquet_files_are_parts_only_if_their_ids_differ(tmp_path, losses, refusal):
    frame = pl.DataFrame({"id": [1, 2], "ant": [1, 0], "bee": [1, 1]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_parquet(tmp_path / "b.parquet")
    assert "--metric" in refusal(tmp_path)
    frame.with_columns(pl.col("id") + 2).write_parquet(tmp_path / "b.parquet")
    assert losses(tmp_path) == (4, {"ant": 0.5, "bee": 0})


def test_names_that_polars_takes_for_patterns(tmp_path, losses):
    pl.DataFrame([pl.Series("*", [1, 0]), pl.Series("^a.*$", [1, 1]), pl.Series("ab", [0, 0])]).write_csv(
        tmp_path / "r"
    )
    assert losses(tmp_path / "r") == (2, {"*": 0.5, "^a.*$": 0, "ab": 1})


@pytest.mark.parametrize("terminal", [True, False])
def test_the_progress_bar_shows_only_on_a_terminal(write, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(reading, "WORTH_A_BAR", 0)
    read(write("id,a\nx,1\ny,0\n"), higher_is_better=True)
    assert ("Reading" in screen.getvalue()) == terminal


def test_frames_follow_the_rules_of_files():
    frame = pd.DataFrame({"Unnamed: 0": range(4), "text": list("wxyz"), 7: [True, False, True, True]})
    frame["b"] = ["pass", "fail", "FAIL", "pass"]
    results = table_from_data(frame, Metric(True))
    assert (results.names, results.sums.tolist()) == ([7, "b"], [1, 2])
    assert table_from_data(pd.concat([frame[[7]]] * 5), Metric(True)).n == 4
    with pytest.raises(InputError, match="row 1.*'c' is 'oops'"):
        table_from_data(frame.assign(c=[1, "oops", 0, 1]), Metric(True))
    with pytest.raises(InputError, match="row 2.*'c' has no value"):
        table_from_data(frame.assign(c=pd.array([1, 0, None, 1], "Int64")), Metric(True))
    with pytest.raises(InputError, match="riskcert.read"):
        table_from_data(frame.assign(model="m"), Metric(True))


def test_a_frames_slices_keep_their_labels():
    frame = pl.DataFrame({"level": [2, 1, 2], "a": [1, 0, 0]})
    for by in ["level", [2, 1, 2]]:
        results = table_from_data(frame if by == "level" else frame.drop("level").lazy(), Metric(False), by=by)
        assert {label: (s.n, s.sums[0]) for label, s in results.slices.items()} == {2: (2, 1), 1: (1, 0)}


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_large_file_keeps_its_sample_and_is_read_again_for_the_rest(tiny_pieces, monkeypatch, tmp_path, form):
    monkeypatch.setattr(kept, "MEMORY", 12_000)
    monkeypatch.setattr(kept, "rows_kept", lambda width: 10)
    getattr(pl.DataFrame(VALUES, schema=NAMES), f"write_{form}")(path := tmp_path / "results")
    table = read(path, higher_is_better=False)
    np.testing.assert_array_equal(table.rows(range(120)), VALUES)
    path.write_bytes(path.read_bytes() + b"\n")
    np.testing.assert_array_equal(table.rows(table.sample(10)), VALUES[table.sample(10)])
    with pytest.raises(InputError, match="changed"):
        table.rows(range(120))


@pytest.mark.parametrize("kind", [pl.Boolean, pl.Int64, pl.Float32])
def test_zeros_and_ones_are_kept_as_bits(tiny_pieces, monkeypatch, tmp_path, kind):
    monkeypatch.setattr(kept, "MEMORY", 200)
    pl.DataFrame(VALUES > 0.3, schema=NAMES).cast(kind).write_parquet(path := tmp_path / "results")
    table = read(path, higher_is_better=True)
    path.unlink()
    np.testing.assert_array_equal(cells(table), VALUES <= 0.3)


@pytest.mark.parametrize(
    "content",
    ["id,label,a,b\nx,cat,cat,dog\ny,dog,cat,\n", "id,label,model,a\nx,cat,a,cat\ny,dog,a,cat\nx,cat,b,dog\n"],
)
def test_predictions_keep_their_classes(write, content):
    (block,) = read(write(content), higher_is_better=True, label_column="label", missing="worst").blocks(labelled=True)
    assert (block.truth.tolist(), block.predicted.tolist()) == (["cat", "dog"], [["cat", "dog"], ["cat", None]])
    assert (block.losses.tolist(), block.gaps.tolist()) == ([[0, 1], [1, 1]], [[0, 0], [0, 1]])


@pytest.mark.parametrize("ids", [{}, {"id": [f"q{i}" for i in range(20)]}])
@pytest.mark.parametrize("as_file", [False, True])
def test_another_metric_of_a_wide_table_may_count_like_row_numbers(write, ids, as_file):
    frame = pl.DataFrame(ids | {"a_correct": 1, "b_correct": 0, "a_latency": range(20), "b_latency": range(40, 60)})
    table = read(write(frame.write_csv()) if as_file else frame, higher_is_better=True, metric="correct")
    assert table.other("latency", Metric(False, (0, 100))).means.tolist() == pytest.approx([0.095, 0.495])


def test_another_column_of_a_long_table(write):
    content = "id,model,correct,toxic\nx,a,1,0\ny,a,1,1\nx,b,0,0\ny,b,1,0\n"
    toxic = read(write(content), higher_is_better=True, metric="correct").other("toxic", Metric(False))
    assert (toxic.metric, toxic.names, cells(toxic).tolist()) == ("toxic", ["a", "b"], [[0, 0], [1, 0]])


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_a_threshold_applies_before_repeats_are_averaged(write, higher_is_better):
    scoring = Metric(higher_is_better, missing="worst", threshold=1)
    content = "id,model,correct,seconds\nx,a,1,inf\nx,a,1,1\ny,a,1,\nz,a,1,-30\n"
    table = read(write(content), higher_is_better=True, metric="correct").other("seconds", scoring)
    assert cells(table).ravel().tolist() == ([0, 1, 1] if higher_is_better else [0.5, 1, 0])
    for values in ([0, 1, 1], [0, 1, 7]):
        expected = [[value < 1 if higher_is_better else value > 1] for value in values]
        for data in (np.array(values), pl.DataFrame({"a": values})):
            table = table_from_data(data, scoring)
            assert (table.binary, cells(table).tolist()) == (True, expected)


def test_a_wide_parquet_file_is_handed_on_by_rows(tiny_pieces, monkeypatch, tmp_path, refusal):
    monkeypatch.setattr("riskcert.readers.rows._ROW_GROUP", 50)
    monkeypatch.setattr("riskcert.readers.rows.CHUNK_CELLS", 800)
    values, groups = np.tile(VALUES, 5), np.arange(120) % 7
    frame = pl.DataFrame(values).with_columns(id=np.arange(120), repo=groups)
    frame.write_parquet(path := tmp_path / "results")
    table = read(path, higher_is_better=False, groups="repo")
    np.testing.assert_allclose(cells(table), cells(table_from_data(values, Metric(False), groups=groups)))
    frame.with_columns(frame["column_40"].scatter(77, 5)).write_parquet(path)
    assert "row 78" in refusal(path, groups="repo")


@pytest.mark.parametrize("order", ["by candidate", "by example", "shuffled", "each thrice"])
def test_a_long_table_in_any_order(order):
    example, candidate = np.indices(VALUES.shape).reshape(2, -1)
    frame = pl.DataFrame({"id": example, "model": np.array(NAMES)[candidate], "score": VALUES.ravel()})
    frame = frame.with_columns(
        pl.when(pl.col("id") % 7 == 3).then(" " + pl.col("model")).otherwise("model").alias("model")
    )
    frame = {
        "by candidate": frame[np.argsort(candidate, kind="stable")],
        "by example": frame,
        "shuffled": frame.sample(fraction=1, shuffle=True, seed=0),
        "each thrice": frame[np.repeat(np.argsort(candidate, kind="stable"), 3)],
    }[order]
    table = read(frame, higher_is_better=False)
    expected = VALUES[frame["id"].unique(maintain_order=True)][:, [NAMES.index(name) for name in table.names]]
    np.testing.assert_allclose(cells(table), expected)


def test_ids_of_any_type_whose_short_hashes_clash_stay_apart():
    order, values = np.random.default_rng(0).permutation(6000), np.linspace(0, 1, 6000)
    frame = pl.DataFrame({"id": order // 2 * 0.5, "model": order % 2 == 0, "score": values[order]})
    table = read(frame, higher_is_better=False, id_column="id", candidate_column="model")
    np.testing.assert_array_equal(np.sort(np.sort(cells(table), axis=1), axis=0).ravel(), values)


@pytest.mark.parametrize("filled", ["a", "ab"])
def test_an_empty_parquet_file_is_passed_over_only_as_a_part(tmp_path, losses, refusal, filled):
    frame = pl.DataFrame({"id": ["x", "y"], "score": [1, 0]})
    for name in filled + "c":
        frame.head(2 * (name in filled)).write_parquet(tmp_path / f"{name}.parquet")
    assert "c.parquet has no rows" in refusal(tmp_path)
    (tmp_path / "c.parquet").rename(tmp_path / "part-2.parquet")
    assert losses(tmp_path)[0] == 2


def test_a_candidates_file_without_rows_is_not_passed_over(write, refusal):
    write("id,score\nx,1\ny,0\n", "runs/a.csv")
    assert "b.csv has no rows" in refusal(write("id,score\n", "runs/b.csv").parent)
