import numpy as np
import pytest

import riskcert as rc
from riskcert.readers.api import read


def rows(header, *lines):
    return "\n".join([header, *lines]) + "\n"


@pytest.mark.parametrize("errored", ["", "ERROR", "timeout", "N/A"])
def test_errored_examples_stay_in_the_denominator(write, refusal, errored):
    path = write(rows("id,a", *(f"q{i},{v}" for i, v in enumerate(["1"] * 80 + ["0"] * 10 + [errored] * 10))))
    assert "--missing worst" in refusal(path)
    certificate = rc.select(read(path, higher_is_better=True, missing="worst")).certificate
    assert (certificate.claim.n_examples, certificate.claim.observed) == (100, pytest.approx(0.2))
    assert any("Missing results (10)" in sentence for sentence in certificate.claim.assumptions)


@pytest.mark.parametrize(("right", "wrong", "errored"), [("1", "0", ""), ("1", "0", '""'), ("1,1", "0,0", ",")])
@pytest.mark.parametrize("shift", [0, 15])
def test_without_ids_an_empty_row_may_be_an_example(tiny_pieces, losses, refusal, right, wrong, errored, shift):
    header = "a,b"[: len(right)]
    content = rows(header, *np.roll([right] * 160 + [wrong] * 20 + [errored] * 20, 2 * shift))
    assert "an empty row may be an example" in refusal(content)
    assert losses(content, missing="worst") == (200, dict.fromkeys(header.split(","), 0.2))


def test_a_candidate_that_always_failed_is_kept(losses):
    assert losses("id,a,b,c\nx,1,timeout,\ny,1,timeout,\n", missing="worst") == (2, {"a": 0, "b": 1, "c": 1})


@pytest.mark.parametrize("name", ["id", "question", "Unnamed: 0"])
def test_copies_do_not_raise_n(write, name):
    results = read(write(rows(f"{name},a", *(f"{i % 10},{i % 2}" for i in range(1000)))), higher_is_better=True)
    assert (results.summary.n, results.summary.means[0], results.summary.binary) == (10, 0.5, False)


@pytest.mark.parametrize(("n", "bound"), [(25, 0.112928), (5000, 0.000599)])
def test_no_errors(write, n, bound):
    path = write(rows("id,a", *(f"{i},1" for i in range(n))))
    assert rc.select(read(path, higher_is_better=True)).certificate.bound == pytest.approx(bound, abs=5e-7)


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "id", "whatever", "Image Index", "testId"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_counter_is_never_a_candidate(losses, name, start):
    content = rows(f"{name},a", *(f"{i + start},50" for i in range(20)))
    assert losses(content, value_range=(0, 100)) == (20, {"a": 0.5})


@pytest.mark.parametrize(
    ("ids", "n"),
    [
        (range(40, 60), 20),
        ([i % 10 for i in range(50)], 10),
        ([i // 3 for i in range(30)], 10),
        (range(29, -1, -1), 30),
    ],
)
def test_nor_is_a_counter_that_repeats_or_starts_late(losses, refusal, ids, n):
    content = rows("q,a", *(f"{i},50" for i in ids))
    assert losses(content.replace("q", "id"), value_range=(0, 100)) == (n, {"a": 0.5})
    if n < len(ids):
        assert "--id-column q" in refusal(content, value_range=(0, 100))
    else:
        assert losses(content, value_range=(0, 100)) == (n, {"a": 0.5})


def test_sorted_ratings_are_not_a_counter(losses):
    assert losses(rows("a", *"111223333455"), False, value_range=(0, 5)) == (12, {"a": 33 / 60})


def test_a_candidate_with_many_error_messages_is_not_taken_for_text(refusal):
    assert "'Error 0'" in refusal(rows("id,a,b", *(f"q{i},1,{f'Error {i}' if i < 15 else 1}" for i in range(60))))


def test_a_two_row_index_is_not_a_candidate(losses):
    assert losses(",a\n0,1\n1,1\n") == (2, {"a": 0})


def test_a_candidate_may_have_a_name_like_an_id(losses):
    assert losses("id,vit_id,run_1\nx,1,1\ny,0,1\nz,1,1\n") == (3, {"vit_id": 1 / 3, "run_1": 0})


def test_the_notes_say_which_columns_were_used(write):
    results = read(write("id,question,seed,a,notes\n1,Why?,7,1,\n2,How?,9,0,\n"), higher_is_better=True)
    assert results.notes == (
        "Columns used: example ids in 'id'; candidates 'a'.",
        "Columns not used: 'question', 'seed', 'notes'.",
    )


def test_repeating_text_is_not_guessed_at(losses, refusal):
    content = "thing,a\nx,1\nx,1\ny,0\ny,1\n"
    assert "--id-column thing" in refusal(content)
    assert losses(content, id_column="thing") == (2, {"a": 0.25})
    assert losses(content, ignore="thing") == (4, {"a": 0.25})


def test_ids_that_disagree_are_not_guessed_at(losses, refusal):
    content = "id,question_id,a\n1,x,1\n2,x,0\n3,y,1\n"
    assert "--id-column" in refusal(content)
    assert losses(content, id_column="question_id") == (2, {"a": 0.25})


def test_a_column_of_row_means_is_asked_about(losses, refusal):
    assert "--ignore Mean" in refusal("id,a,b,Mean\nx,1,0,0.5\ny,1,1,1\n")
    assert losses("id,a,b,mean\nx,1,0,1\ny,1,1,1\n") == (2, {"a": 0, "b": 0.5, "mean": 0})


def test_a_column_without_a_name_is_not_dropped(refusal):
    assert "column 3, which has values but no name" in refusal("id,a,,c\nx,1,0,1\ny,1,1,0\nz,0,1,1\n")


def test_groups_from_a_column_or_a_pattern(write):
    path = write("id,repo,a\nx__1,x,1\nx__2,x,1\nx__3,x,0\nx__3,x,0\ny__1,y,0\n")
    for groups in ["repo", "^(.*?)__", "^[a-z]+"]:
        results = read(path, higher_is_better=True, groups=groups)
        assert (results.summary.n, results.grouped, results.summary.binary) == (2, True, False)
        assert results.summary.means == pytest.approx([(1 / 3 + 1) / 2])
        assert "new projects" in results.notes[-1]


@pytest.mark.parametrize(
    ("groups", "rule"), [("rep", "no column"), ("^(z)", "finds nothing in the id 'x1'"), ("(", "regular expression")]
)
def test_bad_groups_are_refused(refusal, groups, rule):
    assert rule in refusal("id,repo,a\nx1,x,1\ny1,y,0\n", groups=groups)


def test_an_example_is_in_one_group(refusal):
    assert "several groups" in refusal("id,repo,a\nq,x,1\nq,y,0\n", groups="repo")


def test_slices(write):
    results = read(write("id,topic,a\n1,x,1\n2,y,0\n3,x,0\n3,x,1\n"), higher_is_better=True, by="topic")
    assert {label: (s.n, s.sums[0]) for label, s in results.slices.items()} == {"x": (2, 0.5), "y": (1, 1)}


def test_real_tables(data_dir):
    folder = data_dir / "results"
    projects = read(folder / "swebench_verified_resolved.csv", higher_is_better=True, groups="^(.*?)__")
    assert (projects.summary.n, len(projects.names)) == (12, 134)
    correct = read(folder / "cifar10_test_correct.csv", higher_is_better=True)
    predicted = read(folder / "cifar10_test_predicted_labels.csv", higher_is_better=True, label_column="target")
    assert 1 - correct.summary.means.min() == pytest.approx(0.9711)
    np.testing.assert_array_equal(correct.summary.sums, predicted.summary.sums)


@pytest.mark.parametrize(("repeats", "is_used"), [("pass@2", True), ("mean", False), (None, False)])
def test_the_column_that_orders_the_trials_is_called_used(write, repeats, is_used):
    rows = [f"q{row // 2},{row % 2 + 1},{int(row % 3 > 0)}" for row in range(60)]
    notes = read(write("\n".join(["id,epoch,a", *rows])), higher_is_better=True, repeats=repeats).notes
    assert ("trials numbered in 'epoch'" in notes[0]) == is_used
    assert ("Columns not used: 'epoch'." in notes) != is_used
