import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riskcert.readers.api import read
from riskcert.tables.options import ReadOptions

EXPECTED = (3, {"a": 1 / 3, "b": 0.75})
LONG = "id,model,score\nx,a,1\nz,b,0\ny,a,0\ny,b,0.25\nx,b,0.5\nz,a,1\n"


def test_long(losses):
    assert losses(LONG) == EXPECTED
    assert losses(LONG.replace("id,model", "case,variant")) == EXPECTED


def test_an_absent_row_is_a_gap(losses, refusal):
    content = LONG.replace("z,a,1\n", "")
    assert "'a' has no result for the example 'z'" in refusal(content)
    assert losses(content, missing="worst") == (3, {"a": 2 / 3, "b": 0.75})


def test_epochs_are_averaged_within_an_example(write):
    results = read(write("id,epoch,model,score\nx,1,a,1\nx,2,a,0\nx,3,a,0\ny,1,a,1\n"), higher_is_better=True)
    assert (results.n, results.binary) == (2, False)
    assert results.means == pytest.approx([1 / 3])
    assert "weighted equally" in results.assumptions[0]


def test_candidates_in_an_unknown_column_are_not_taken_for_repeats(losses, refusal):
    content = LONG.replace("model", "recipe")
    assert "--candidate-column recipe" in refusal(content)
    assert losses(content, candidate_column="recipe") == EXPECTED


def test_candidates_may_be_numbered(losses, refusal):
    # Numbers from 0 upwards could as well be those of repeats, and a name alone does not choose between the two.
    numbered = "id,model,correct\n0,0,1\n1,0,0\n0,1,1\n1,1,1\n"
    assert "--candidate-column model" in refusal(numbered)
    assert losses(numbered, candidate_column="model") == (2, {"0": 0.5, "1": 0})
    assert losses("id,checkpoint,correct\nx,500,1\ny,500,0\nx,900,1\ny,900,1\n") == (2, {"500": 0.5, "900": 0})
    assert losses("id,model,baseline\nx,1,0\ny,1,1\n") == (2, {"model": 0, "baseline": 0.5})
    content = "id,rate,loss\nx,0.1,1\ny,0.1,0\nx,0.01,1\ny,0.01,1\n"
    assert "--candidate-column" in refusal(content)
    assert losses(content, False, candidate_column="rate") == (2, {"0.1": 0.5, "0.01": 1})


def test_measurements_are_no_candidates(losses, refusal):
    assert losses("id,a,cost,latency_ms,error\nx,1,0.1,30,\ny,0,2.2,40,timeout\n") == (2, {"a": 0.5})
    assert "--metric correct" in refusal("id,correct,confidence\nx,1,0.9\ny,0,0.8\n")


def test_a_candidate_may_take_two_columns(losses, refusal):
    content = "id,model,prompt,score\n1,m,p,1\n1,m,q,0\n2,m,p,1\n2,m,q,1\n"
    assert "'prompt'" in refusal(content)
    assert losses(content, candidate_column=["model", "prompt"]) == (2, {"m / p": 0, "m / q": 0.5})


def test_the_user_chooses_the_metric(losses, refusal):
    columns = "id,model,acc,f1\n1,m,1,0.5\n2,m,1,0\n"
    lines = "id,model,metric,value\n1,m,acc,1\n1,m,f1,0.5\n2,m,acc,1\n2,m,f1,0\n"
    for content in (columns, lines):
        assert "--metric" in refusal(content)
        assert losses(content, metric="f1") == (2, {"m": 0.75})
        assert "'bleu'" in refusal(content, metric="bleu")


def test_tasks_are_pooled_only_on_request(write, losses, refusal):
    content = "task,id,a\nt,1,1\nt,2,1\nu,1,0\nu,2,1\n"
    assert "--pool-tasks" in refusal(content)
    assert losses(content, task="u") == (2, {"a": 0.5})
    assert losses(content, pool_tasks=True) == (4, {"a": 0.25})
    assert losses(content, by="task") == (4, {"a": 0.25})
    assert "'v'" in refusal(content, task="v")
    assert "no rows for 'v'" in read(write(content), higher_is_better=True, task=["u", "v"]).notes[-1]


def test_a_column_called_task_may_be_the_id(losses):
    assert losses("task,a\nsort,1\nparse,0\n") == (2, {"a": 0.5})


def test_rows_are_never_matched_by_order(write, refusal):
    assert "--id-column" in refusal("model,score\na,1\nb,0\na,1\nb,1\n")
    assert "--id-column" in refusal(",model,score\n0,a,1\n1,b,0\n2,a,1\n3,b,1\n")
    assert "order" in refusal([write("score\n1\n0\n", "a.csv"), write("score\n0\n0\n", "b.csv")])


def test_transposed(losses, refusal):
    content = "model,x,y,z,Mean\na,1,0,1,0.67\nb,0.5,0.25,0,0.25\nAverage,0.75,0.125,0.5,0.46\n"
    assert "--layout transposed" in refusal(content)
    assert losses(content, layout="transposed") == EXPECTED
    assert losses(content, layout="transposed", groups="[xy]|z")[0] == 3


def test_one_file_for_each_candidate(write, losses, tmp_path):
    write("id,score,seconds\nx,1,5\ny,0,9\nz,1,2\n", "runs/a.csv")
    write(
        "\n".join(json.dumps({"id": i, "score": s}) for i, s in zip("zyx", [0, 0.25, 0.5], strict=True)), "runs/b.jsonl"
    )
    assert losses(tmp_path / "runs") == EXPECTED


def test_files_of_one_name_take_their_folders_names(write, losses):
    paths = [write("id,ok\nx,1\ny,0\n", "a/out/r.csv"), write("id,ok\ny,1\nx,1\n", "b/out/r.csv")]
    assert losses(paths) == (2, {"a": 0.5, "b": 0})


def test_files_are_joined_by_id_or_stacked(write, losses, refusal):
    assert losses([write("id,a\nx,1\ny,0\nz,1\n", "1.csv"), write("id,b\nz,0\nx,.5\ny,.25\n", "2.csv")]) == EXPECTED
    halves = [write("id,a,b\nx,1,.5\ny,0,.25\n", "3.csv"), write("id,b,a\nz,0,1\nx,.5,1\n", "4.csv")]
    assert "--layout wide" in refusal(halves)
    assert losses(halves, layout="wide") == EXPECTED


def test_predictions(losses, refusal):
    content = "id,target,a,b\n1,1,1.0,0\n2,0,0,0\n3,1,0,TRUE\n4,0,0,\n"
    assert "--label-column target" in refusal(content)
    assert "line 5 ('4'), column 'b'" in refusal(content, label_column="target")
    for higher in (True, False):
        assert losses(content, higher, label_column="target", missing="worst") == (4, {"a": 0.25, "b": 0.5})
    assert "not a class" in refusal("label,a\n1,0.9\n0,0.2\n", label_column="label")


def test_predictions_as_text(losses, refusal):
    content = "file,label,a,b\nf1,cat,cat,fox\nf2,dog,cat,cat\nf3,none,none,fox\n"
    assert losses(content, label_column="label") == (3, {"a": 1 / 3, "b": 1})


@pytest.mark.parametrize(
    "content", ["a,b\n0.80,0.75\n", "model,accuracy\na,80%\nb,75%\n", "prompt,accuracy\na,0.80\nb,0.75\n"]
)
def test_means_ask_for_n_and_move_towards_worse(losses, refusal, content):
    assert "--n-examples" in refusal(content)
    assert losses(content, n_examples=100) == (100, {"a": 0.205, "b": 0.255})
    assert losses(content, higher_is_better=False, n_examples=100) == (100, {"a": 0.805, "b": 0.755})


def test_means_with_their_own_n(losses, refusal):
    assert losses("model,score,n\na,0.800,50\nb,1,50\n") == (50, {"a": 0.2005, "b": 0.0005})
    assert "same whole number" in refusal("model,score,n\na,0.8,50\nb,0.7,60\n")
    assert "same whole number" in refusal("model,score,n\na,0.8,50\nb,0.7,50\n", n_examples=500)


def test_binary_means_take_the_most_errors_that_round_to_them(write, losses, refusal):
    assert losses("a,b\n0.79,0.500\n", n_examples=1000, binary=True) == (1000, {"a": 0.215, "b": 0.5})
    assert "no mean of 10 values" in refusal("a,b\n0.75,0.5\n", n_examples=10, binary=True)
    assert not read(write("a,b\n1,0\n"), higher_is_better=True, n_examples=10).binary


@pytest.mark.parametrize("content", ["id,a\nx,1\ny,0\n", "a,b\n1,0\n0,1\n", ",a\n0,1\n1,0\n2,1\n", "id,a,b\nx,1,0\n"])
def test_n_cannot_be_claimed_for_per_example_results(refusal, content):
    assert "--n-examples" in refusal(content, n_examples=1000)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_in_any_layout(losses, library):
    frame = library.DataFrame({"id": list("xyzxyz"), "model": list("aaabbb"), "score": [1.0, 0, 1, 0.5, 0.25, 0]})
    assert losses(frame) == EXPECTED


def test_npy(tmp_path, losses, refusal):
    values, path = np.array([[1, 0.5], [0, 0.25], [1, 0]]), tmp_path / "r.npy"
    for stored, layout in [(values, "auto"), (values.astype(">f2"), "auto"), (values.T, "transposed")]:
        np.save(path, stored)
        assert losses(path, layout=layout) == (3, {"0": 1 / 3, "1": 0.75})
    np.save(path, np.array([{}, {}]))
    assert "npy" in refusal(path)


def test_options_survive_json_but_not_the_scheduler():
    options = ReadOptions(id_column="id", delimiter="tab", n_examples=5, scheduler="tcp://127.0.0.1:1")
    recorded = json.loads(json.dumps(options.to_dict()))
    assert ReadOptions.from_dict(recorded) == ReadOptions(id_column=("id",), delimiter="\t", n_examples=5)
    with pytest.raises(ValueError, match="options"):
        ReadOptions.from_dict({"scheduler": "tcp://127.0.0.1:1"})
