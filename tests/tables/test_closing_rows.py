import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.errors import InputError, MisreadError
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import open_as_recorded
from riskcert.tables.sources import find_sources

SCORES = np.random.default_rng(0).random(400).round(4)


def csv(rows, header="id,a"):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def examples(n):
    return [(f"q{i}", score) for i, score in enumerate(SCORES[:n])]


@pytest.mark.parametrize("label", ["all", "kaikki", "全体", "", "Over the lot"])
@pytest.mark.parametrize("figure", [np.mean, np.sum])
@pytest.mark.parametrize("places", [2, 4])
def test_a_mean_or_sum_is_left_out_whatever_it_is_called(opened, label, figure, places):
    table, rows = opened(csv([*examples(20), (label, figure(SCORES[:20]).round(places))]))
    assert (rows.height, table.how["summary_rows"]) == (20, 1)
    assert "line 22" in table.notes[-1]


def test_the_whole_file_is_summed_wherever_its_blocks_end(opened, tiny_pieces):
    for n in range(360, 400):
        closing = [("ka", SCORES[:n].mean().round(4)), ("hajonta", SCORES[:n].std().round(4))]
        assert opened(csv(examples(n) + closing))[1].height == n


def test_json_is_summed_across_its_pieces(opened, monkeypatch):
    monkeypatch.setattr("riskcert.tables.table.HEAD_CELLS", 50)
    monkeypatch.setattr("riskcert.tables.json_table.CHUNK_CELLS", 50)
    rows = [*examples(400), ("ka", SCORES.mean().round(4))]
    assert opened("".join(json.dumps({"id": name, "a": score}) + "\n" for name, score in rows))[1].height == 400


@pytest.mark.parametrize("label", ["all", "tutti"])
@pytest.mark.parametrize("n_measures", [1, 25])
def test_a_closing_row_for_each_measure(opened, answers, label, n_measures):
    scores = {f"P_{k}": SCORES[k : k + 20] for k in range(n_measures)} | {"num_ret": np.full(20, 50)}
    rows = [(measure, 100 + query, values[query]) for query in range(20) for measure, values in scores.items()]
    closing = [("runid", label, "mine"), ("num_q", label, 20), ("num_ret", label, 1000), ("gm_map", label, 0.1)]
    closing += [(f"P_{k}", label, scores[f"P_{k}"].mean().round(4)) for k in range(n_measures)]
    content = "".join(f"{measure:<10}\t{query}\t{value}\n" for measure, query, value in rows + closing)
    table, found = opened(content, **answers(content)[0])
    assert (found.height, table.how["summary_rows"]) == (len(rows), len(closing))


@pytest.mark.parametrize("known", [None, 2])
def test_a_total_that_was_added_below_hides_no_closing_row(opened, known):
    rows = [("map", 100 + i, score) for i, score in enumerate(SCORES[:20])]
    rows += [("map", "tutti", SCORES[:20].mean().round(4)), ("Total", "", 11.5)]
    assert opened(csv(rows, "measure,id,score"), summary_rows=known)[1].height == 20


def test_summaries_among_the_examples_are_refused(opened):
    rows = []
    for model, scores in (("a", SCORES[:20]), ("b", SCORES[20:40])):
        rows += [(model, i, score) for i, score in enumerate(scores)] + [(model, "tutti", scores.mean().round(3))]
    with pytest.raises(InputError, match="stand among the examples"):
        opened(csv(rows, "model,id,score"))


MEAN = SCORES[:20].mean().round(4)
REAL = {
    "an odd id with another value": csv([*examples(20), ("bonus", 0.9)]),
    "an ordinary id at the mean": csv([*examples(20), ("q20", MEAN)]),
    "an odd id where all pass": csv([*((i, 1) for i in range(20)), ("bonus", 1)]),
    "an odd id with the only other pass": csv([*((i, int(i == 3)) for i in range(20)), ("bonus", 1)]),
    "an odd id with the usual rating": csv([*((i, 1 + i % 5) for i in range(20)), ("bonus", 3)]),
    "an odd remark": csv(
        [*((*row, f"try {i}") for i, row in enumerate(examples(20))), ("q20", MEAN, "fine")], "id,a,x"
    ),
    "a gap beside the mean": csv([*((i % 5, s) for i, s in enumerate(SCORES[:20])), ("", MEAN)], "a,b"),
    "one of two at the mean": csv([*((*row, row[1]) for row in examples(20)), ("bonus", MEAN, 0.9)], "id,a,b"),
    "a candidate without a digit": csv(
        [(f"q{i}", m, s) for i in range(9) for m, s in (("m1", 0.2), ("m2", 0.3), ("m3", 0.7), ("base", 0.05 * i))],
        "id,model,score",
    ),
}


@pytest.mark.parametrize("case", REAL)
def test_an_example_is_never_left_out(opened, case):
    assert opened(REAL[case])[1].height == REAL[case].count("\n") - 1


def test_a_record_of_closing_rows_is_checked(opened):
    content = csv([*examples(20), ("ka", MEAN)])
    assert opened(content, summary_rows=1)[1].height == 20
    with pytest.raises(InputError, match="line 21 is recorded as a summary"):
        opened(content, summary_rows=2)


def frame_with_means(position, n=40):
    """Examples under numbers, and their rounded means in a row called "all"."""
    frame = pd.DataFrame(np.random.default_rng(1).random((n, 2)), map(str, range(n)), ["a", "b"])
    means = frame.mean().round(3).to_frame("all").T
    return pd.concat([frame[:position], means, frame[position:]])


def with_ids(frame):
    return pl.DataFrame({"id": list(frame.index), "a": frame["a"].to_numpy(), "b": frame["b"].to_numpy()})


@pytest.mark.parametrize("n", [40, 20_000])
def test_parquet_s_closing_row_is_left_out_and_was_a_misreading(tmp_path, n):
    path = tmp_path / "results.parquet"
    with_ids(frame_with_means(n, n)).write_parquet(path)
    results = rc.read(path, higher_is_better=True)
    assert results.n == n
    assert rc.verify(rc.select(results).to_json(), data=path).recomputed
    with pytest.raises(MisreadError, match="sum up"):
        open_as_recorded(find_sources([path])[0], ReadOptions(), {"format": "parquet"})


@pytest.mark.parametrize("position", [0, 17, 40])
@pytest.mark.parametrize("shaped", [pd.DataFrame, with_ids])
def test_a_frame_with_a_row_of_means_is_refused(position, shaped):
    frame = shaped(frame_with_means(position))
    with pytest.raises(InputError, match="up the others"):
        rc.select(scores=frame)
    with pytest.raises(InputError, match="up the others"):
        rc.read(frame, higher_is_better=True)


@pytest.mark.parametrize("position", [0, 17])
@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet"])
def test_a_row_of_means_above_the_end_is_refused_and_an_example_is_not(tmp_path, position, writer):
    frame, path = frame_with_means(position), tmp_path / "results"
    getattr(with_ids(frame), writer)(path)
    with pytest.raises(InputError, match="sums up the others"):
        rc.read(path, higher_is_better=True)
    frame.loc["all"] = 0.9, 0.1
    getattr(with_ids(frame), writer)(path)
    assert rc.read(path, higher_is_better=True).n == 41
