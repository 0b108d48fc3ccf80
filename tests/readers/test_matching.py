"""Which rows are read, and how those of different candidates are matched."""

import polars as pl
import pytest

from riskcert.data.metric import Metric
from riskcert.errors import GapError, InputError
from riskcert.readers.columns import Roles
from riskcert.readers.following import results_from_tables
from riskcert.readers.long import UnsharedIds
from riskcert.readers.outcome import SAME_ORDER
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions


def follow(frames, found, missing=None):
    tables = [table_of_frame(pl.DataFrame(frame)) for frame in frames]
    return results_from_tables(tables, found, ReadOptions(), Metric(False, missing=missing))


def by_order(names, frames, **roles):
    return follow(frames, [Roles(["x"], candidate=name, by_order=True, **roles) for name in names])


def test_files_are_matched_row_by_row():
    table = by_order("ab", [{"x": [0, 1, 1]}, {"x": [1, 1, 0]}])
    assert table.rows(range(3)).tolist() == [[0, 1], [1, 1], [1, 0]]
    assert SAME_ORDER in table.assumptions


def test_a_candidate_s_second_file_repeats_its_first():
    table = by_order("aab", [{"x": [0, 1]}, {"x": [1, 1]}, {"x": [0, 0]}])
    assert table.rows(range(table.n)).tolist() == [[0.5, 0], [1, 0]]


def test_a_long_table_counts_each_candidate_s_rows_across_its_pieces(tiny_pieces):
    losses = [i % 3 == 0 for i in range(300)]
    frame = {"model": ["a"] * 100 + ["b", "a"] * 200 + ["b"] * 100}
    own = {"a": iter(losses), "b": iter(losses)}
    frame["x"] = [next(own[name]) for name in frame["model"]]
    table = follow([frame], [Roles(["x"], candidates=["model"], by_order=True)])
    assert table.rows(range(table.n)).tolist() == [[loss, loss] for loss in losses]


def test_each_trial_starts_again_at_the_first_example():
    frame = {"model": ["a"] * 4, "epoch": [1, 1, 2, 2], "x": [0, 1, 1, 1]}
    table = follow([frame], [Roles(["x"], candidates=["model"], trial="epoch", by_order=True)])
    assert table.rows(range(table.n)).tolist() == [[0.5], [1]]


@pytest.mark.parametrize(
    ("names", "lengths", "message"),
    [("ab", [3, 2], "'a' has 3 rows, and 'b' has 2"), ("aab", [3, 2, 3], "runs of 'a' differ in length")],
)
def test_unequal_numbers_of_rows_are_refused(names, lengths, message):
    found = [Roles(["x"], candidate=name, by_order=True) for name in names]
    with pytest.raises(InputError, match=message):
        follow([{"x": [1] * length} for length in lengths], found, missing="worst")


def test_true_labels_must_agree_row_by_row():
    first = {"y": [0, 1, 1], "x": [0, 1, 0]}
    assert by_order("ab", [first, {"y": [0, 1, 1], "x": [1, 0, 0]}], label="y").sums.tolist() == [1, 3]
    with pytest.raises(InputError, match="rows number 1 have different true labels"):
        by_order("ab", [first, {"y": [1, 0, 1], "x": [1, 0, 0]}], label="y")


@pytest.mark.parametrize(("wanted", "n"), [((), 3), (("yes",), 2)])
def test_a_blank_in_a_choosing_column_is_not_chosen(wanted, n):
    frame = {"human": ["yes", None, " ", "no", "yes"], "x": [1, 1, 1, 1, 1]}
    assert follow([frame], [Roles(["x"], keep={"human": wanted})]).n == n


@pytest.mark.parametrize("missing", [None, "worst"])
def test_ids_that_no_other_candidate_has_are_not_the_examples(tiny_pieces, missing):
    frames = [{"id": [f"{prefix}{i}" for i in range(150)], "x": [1] * 150} for prefix in "qqr"]
    with pytest.raises(UnsharedIds, match="'c' has no id in common"):
        follow(frames, [Roles(["x"], ["id"], candidate=name) for name in "abc"], missing)


def test_one_shared_id_makes_the_others_gaps(tiny_pieces):
    frames = [{"id": [*(f"{prefix}{i}" for i in range(150)), "last"], "x": [1] * 151} for prefix in "qr"]
    with pytest.raises(GapError):
        follow(frames, [Roles(["x"], ["id"], candidate=name) for name in "ab"])
