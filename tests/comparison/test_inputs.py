"""What `compare` takes besides one table of results: two apart, and predictions. And the questions that it shows."""

import json

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import assert_covers, check_contract
from riskcert.bounds import exact_lead
from riskcert.cli import main

ROW = np.arange(120)
IDS = [f"q{row}" for row in ROW]
OLD, NEW = 1 * (ROW >= 30), 1 * (ROW != 77)
QUESTIONS = [f"What does\n<script>`{row}`</script> mean to @you? \x1b[31m" + "long " * 100 for row in ROW]


def frame(scores, **columns):
    return pl.DataFrame({"id": IDS, **columns, "score": scores})


@pytest.mark.parametrize("kind", ["vectors", "frames", "files"])
def test_two_sets_of_results_are_compared_directly(kind, tmp_path):
    old, new = (list(OLD), NEW) if kind == "vectors" else (frame(OLD), frame(NEW).reverse().to_pandas())
    if kind == "files":
        old.write_csv(tmp_path / "old.csv")
        new.to_csv(tmp_path / "new.csv", index=False)
        old, new = tmp_path / "old.csv", str(tmp_path / "new.csv")
    result = rc.compare(old, new, higher_is_better=True)
    assert (result.baseline, result.challenger, result.wins, result.losses) == ("old", "new", 30, 1)
    assert rc.verify(result.to_json(), data=(old, new)).recomputed
    assert rc.compare(old, new, higher_is_better=False).verdict == "worse"
    with pytest.raises(rc.InputError, match="Say which way is better"):
        rc.compare(old, new)


BOTH = pl.concat([frame(OLD, model=["a"] * 120), frame(NEW, model=["b"] * 120)]).sort("id")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (OLD, frame(NEW), "a vector, and the challenger's a frame"),
        (OLD, NEW[1:], "119 results"),
        (frame(OLD).drop("id"), frame(NEW).drop("id"), "match_by_order"),
        (BOTH.head(120), BOTH.tail(120), "the baseline alone"),
        (OLD, None, "two sets of results"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(old, new, message):
    with pytest.raises(rc.InputError, match=message):
        rc.compare(old, new, higher_is_better=True)


def test_a_lost_example_shows_its_question_as_text(tmp_path):
    result = rc.compare(frame(OLD, question=QUESTIONS), frame(NEW, question=QUESTIONS), higher_is_better=True)
    assert result.questions == {"q77": QUESTIONS[77].strip()}
    assert "  q77  What does <script>`77`</script> mean to @you? \\x1b[31mlong" in str(result)
    assert max(map(len, str(result).splitlines())) <= 100
    assert "- `q77` ``What does <script>`77`</script> mean to @you?" in result.to_markdown()
    result.report(tmp_path / "page.html")
    assert "What does &lt;script&gt;`77`" in (tmp_path / "page.html").read_text("utf-8")
    assert "What does" not in result.to_json()


def test_questions_come_from_prose_that_is_not_ignored_and_is_no_answer():
    def questions(column, **options):
        table = {"id": IDS, column: QUESTIONS, "old": OLD, "new": NEW}
        return rc.compare(rc.read(table, higher_is_better=True, **options), baseline="old").questions

    assert list(questions("frage")) == ["q77"]
    assert not questions("question", ignore="question")
    assert not questions("explanation")
    assert rc.compare(scores={"id": IDS, "prompt": QUESTIONS, "old": OLD, "new": NEW}, baseline="old").questions


def test_questions_come_from_logs(tmp_path):
    for name, scores in (("old", OLD), ("new", NEW)):
        (tmp_path / name).mkdir()
        with (tmp_path / name / "samples_quiz_2025-01-01T00-00-00.000000.jsonl").open("w") as log:
            for row, score in enumerate(scores.tolist()):
                sample = {"doc_id": row, "doc": {"question": f"Why {row}?"}, "resps": [], "filtered_resps": []}
                print(json.dumps(sample | {"target": "", "metrics": ["acc"], "acc": score}), file=log)
    assert rc.compare(tmp_path / "old", tmp_path / "new", higher_is_better=True).questions == {"77": "Why 77?"}


TRUTH = ROW % 2
PREDICTIONS = {
    "id": IDS,
    "y": TRUTH,
    "old": np.where(OLD, TRUTH, 1 - TRUTH),
    "new": np.where(NEW, TRUTH, 1 - TRUTH),
    "part": np.where(ROW < 60, "a", "b"),
    "team": [f"t{row // 4}" for row in ROW],
}


def read(table=PREDICTIONS, **options):
    return rc.read(table, higher_is_better=True, label_column="y", candidates=["old", "new"], **options)


def test_recall_is_compared_on_the_positive_rows():
    result = rc.compare(read(ignore=["team", "part"]), baseline="old", scoring="recall")
    assert result.lower == pytest.approx(exact_lead(gain=15, harm=1, n=60, delta=0.04))
    assert (result.lost, result.won[0]) == (["q77"], "q1")
    check_contract(result.certificate)
    assert rc.compare(read(groups="team", ignore="part"), baseline="old", scoring="recall").lost == ["t19"]


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "recall", "positive_class": 0},
        {"scoring": "balanced_accuracy"},
        {"scoring": "neg_brier_score"},
        {"scoring": "neg_root_mean_squared_error", "error_scale": 1},
    ],
    ids=lambda options: options["scoring"],
)
def test_every_score_with_a_gap_pays_for_challengers_and_verifies(options):
    table = read(by="part", ignore="team", numeric_predictions=options["scoring"].startswith("neg"))
    result = rc.compare(table, baseline="old", candidates_tried=6, **options)
    alone = rc.compare(table, baseline="old", confidence_level=0.99, **options)
    assert (result.lower, result.upper) == pytest.approx((alone.lower, alone.upper), abs=1e-6)
    assert result.lower < result.observed == pytest.approx(abs(result.challenger_score - result.baseline_score))
    assert (result.wins is None) == (options["scoring"] == "balanced_accuracy")
    assert "Verdict" in result.to_markdown()
    assert rc.verify(result.to_json(), data=table).recomputed


def test_a_slice_without_the_class_is_named_and_has_no_limits():
    table = read(PREDICTIONS | {"part": np.where((ROW < 20) & (TRUTH == 0), "a", "b")}, by="part", ignore="team")
    result = rc.compare(table, baseline="old", scoring="recall")
    assert list(result.slices) == ["b"]
    assert "There are no limits in a:" in str(result)
    assert rc.verify(result.to_json(), data=table).recomputed


def test_a_gain_in_balanced_accuracy_is_covered():
    def trial(rng):
        truth = 1 * (ROW < 30)
        is_right = rng.random((2, 120)) < np.where(truth, [[0.5], [0.9]], [[0.9], [0.7]])
        old, new = np.where(is_right, truth, 1 - truth)
        table = read({"y": truth, "old": old, "new": new})
        result = rc.compare(table, baseline="old", scoring="balanced_accuracy", confidence_level=0.7)
        return [(-result.lower, -0.1), (result.upper, 0.1)]

    assert_covers(trial, confidence_level=0.7, trials=30)


def test_two_files_of_predictions_with_slices_and_groups(tmp_path):
    paths, out = [tmp_path / "old.csv", tmp_path / "new.csv"], tmp_path / "out.json"
    for path in paths:
        rows = pl.DataFrame(PREDICTIONS).select("id", "y", "part", "team", prediction=path.stem)
        rows.sample(fraction=1, shuffle=True, seed=len(out.name) + ord(path.stem[0])).write_csv(path)
    options = ["--scoring", "recall", "--label-column", "y", "--by", "part", "--groups", "team", "--out", str(out)]
    assert main(["compare", *map(str, paths), *options, "--allow-undecided"]) == 0
    written = json.loads(out.read_text())
    assert (written["baseline"], written["n_examples"], set(written["slices"])) == ("old", 30, {"a", "b"})
    assert rc.verify(out, data=paths).recomputed
