import contextlib
import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from riskcert.autofit.table import InputTable
from riskcert.errors import InputError
from riskcert.readers.api import read
from riskcert.tables import text

seeded = settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
FRAME = pl.DataFrame({"id": ["x", "y", "z"], "a": [1, 0, 1], "b": [0.5, 0.25, 0.0]})
WORDS = [
    "id",
    "model",
    "task",
    "metric",
    "target",
    "n",
    "a",
    "b",
    "Mean",
    "0",
    "1",
    "0.5",
    "0,5",
    "85%",
    "1e999",
    "nan",
]
WORDS += ["true", "", " ", '"', '""', "*", "é", "\0", "-", "2", "#", "```", "sep=;", "accuracy", "seed", "1e-9999"]
OPTIONS = st.sampled_from(
    [{}, {}, {"missing": "worst"}, {"layout": "transposed"}, {"layout": "long"}, {"n_examples": 10}, {"header_row": 0},
     {"layout": "means", "n_examples": 4, "binary": True}, {"groups": "^(.)"}, {"by": "a"}, {"label_column": "a"},
     {"metric": "a"}, {"pool_tasks": True}, {"id_column": "a"}, {"candidate_column": "a"}, {"decimal": ","}]
)  # fmt: skip
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*WORDS, "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)
LOGS = [
    {"eval": {"task": "t", "model": "m", "dataset": {"sample_ids": [1], "samples": 1}, "config": {"epochs": 1}},
     "results": {"total_samples": 1, "scores": [{"name": "s", "metrics": {"mean": {"value": 1}}}]}, "status": "success",
     "samples": [{"id": 1, "epoch": 1, "scores": {"s": {"value": "C"}}, "metadata": {"a": 1}}]},
    {"version": 3, "stats": {}, "prompts": [{"label": "p", "metrics": {"testPassCount": 1, "score": 1}}],
     "results": [{"promptIdx": 0, "testIdx": 0, "vars": {"a": "x"}, "success": True, "score": 1}]},
    {"doc_id": 0, "doc": {"a": 1}, "resps": [], "filter": "none", "metrics": ["acc"], "acc": 1, "doc_hash": "h"},
]  # fmt: skip


def sound_files():
    book, files = openpyxl.Workbook(), [io.BytesIO() for _ in range(3)]
    for row in [FRAME.columns, *FRAME.rows()]:
        book.active.append(row)
    book.save(files[0])
    FRAME.write_parquet(files[1])
    np.save(files[2], FRAME.drop("id").to_numpy())
    table = FRAME.write_csv()
    texts = [
        table.encode(),
        table.encode("utf-16"),
        gzip.compress(table.encode(), mtime=0),
        FRAME.write_ndjson().encode(),
    ]
    return [file.getvalue() for file in files] + texts


def result_or_refusal(path, options):
    with contextlib.suppress(InputError):
        table = InputTable.read(path)
        assert len(table.parsed(table.frame.columns)[0]) > 0
    try:
        results = read(path, higher_is_better=True, **options)
    except InputError as error:
        assert 20 < len(str(error)) < 3000  # noqa: PT017
        return
    assert len(set(results.names)) == len(results.sums) > 0
    assert ((results.sums >= 0) & (results.sums <= results.n)).all()
    json.dumps([results.evidence, results.notes, list(results.names)], ensure_ascii=False, allow_nan=False).encode()


@seeded
@given(st.binary(max_size=200))
def test_any_bytes(write, content):
    result_or_refusal(write(content), {})


@seeded
@given(
    st.lists(st.lists(st.sampled_from(WORDS), min_size=2, max_size=3), max_size=5), st.sampled_from(",;\t|"), OPTIONS
)
def test_any_cells(write, rows, mark, options):
    result_or_refusal(write("\n".join(map(mark.join, rows))), options)


@seeded
@given(st.data(), st.lists(st.sampled_from(WORDS[:9]), min_size=1, max_size=4, unique=True), OPTIONS)
def test_any_table(write, data, header, options):
    cell = st.sampled_from(["0", "1", "0", "1", "0.5", "x", "y", ""])
    rows = data.draw(st.lists(st.lists(cell, min_size=len(header), max_size=len(header)), min_size=1, max_size=4))
    result_or_refusal(write("\n".join(map(",".join, [header, *rows]))), options)


@seeded
@given(st.lists(JSON, max_size=3), OPTIONS)
def test_any_json(write, values, options):
    result_or_refusal(write("\n".join(map(json.dumps, values)), "results.json"), options)


@seeded
@given(st.data(), st.sampled_from(LOGS), JSON)
def test_a_log_with_any_field_replaced(write, data, log, value):
    holder = log = json.loads(json.dumps(log))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = value
    result_or_refusal(
        write(json.dumps(log), "log.json"), data.draw(st.sampled_from([{}, {"missing": "worst", "by": "a"}]))
    )


@pytest.mark.parametrize("content", sound_files(), ids=["xlsx", "parquet", "npy", "csv", "utf-16", "gzip", "jsonl"])
def test_a_damaged_file(write, content):
    random = np.random.default_rng(0)
    for _ in range(settings().max_examples // 2):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(len(content), size=2)] = random.integers(256, size=2)
        result_or_refusal(
            write(damaged[: None if random.random() < 0.8 else random.integers(len(content))].tobytes()), {}
        )


@settings(seeded, max_examples=40)
@given(
    st.lists(
        st.tuples(st.text('ab ,;"\né', max_size=6), st.sampled_from([0, 1, 0.25, ""]), st.booleans()), min_size=25
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.integers(20, 200),
)
def test_whatever_is_written_is_read_back(write, monkeypatch, rows, mark, quoting, end, encoding, block):
    monkeypatch.setattr(text, "FIRST_BLOCK", 100)
    monkeypatch.setattr(text, "BLOCK", block)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=mark, quoting=quoting, lineterminator=end)
    writer.writerows([["id", "notes", "a", "b"], *([f"q{i}", "x" + note, b, a] for i, (note, a, b) in enumerate(rows))])
    results = read(write(file.getvalue().encode(encoding)), higher_is_better=False, missing="worst", ignore="notes")
    assert (results.n, list(results.names)) == (len(rows), ["a", "b"])
    assert results.sums.tolist() == [sum(row[2] for row in rows), sum(1 if a == "" else a for _, a, _ in rows)]
