"""Labels that differ only in case or spacing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.certificate.wording import ONE_LABEL
from riskcert.data import groups
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.readers import spellings
from riskcert.readers.columns import Roles
from riskcert.readers.following import results_from_tables
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions

SUBJECTS = ["code"] * 100 + ["high math"] * 98 + ["High  Math", "HIGH MATH "]
SCORES = [0] * 50 + [1] * 150


def follow(frame, roles):
    return results_from_tables([table_of_frame(pl.DataFrame(frame))], [roles], ReadOptions(), Metric(True))


def predictions(*rows):
    lines = [f"{truth},{said}" for truth, said, times in rows for _ in range(times)]
    return "id,label,model_a\n" + "".join(f"q{i},{line}\n" for i, line in enumerate(lines))


def test_columns_and_lists_fold_alike():
    labels = ["Ünï code", "ＡＢ\tc", "ΟΔΟΣ", "a\u00a0b", "plain"]
    assert spellings.folded(pl.Series(labels)).to_list() == list(map(groups.folded, labels))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_file_s_slices_and_groups_are_one_in_any_order(write, tiny_pieces, layout, step):
    frame = pl.DataFrame({"id": [f"q{i}" for i in range(200)], "subject": SUBJECTS, "score": SCORES})[::step]
    path = write((frame.with_columns(model=pl.lit("a")) if layout == "long" else frame).write_csv())
    sliced, grouped = (rc.read(path, higher_is_better=True, **{option: "subject"}) for option in ("by", "groups"))
    assert {label: part.n for label, part in sliced.slices.items()} == {"code": 100, "HIGH MATH": 100}
    assert (grouped.n, grouped.means[0]) == (2, 0.25)
    assert ONE_LABEL in sliced.assumptions
    assert ONE_LABEL in grouped.assumptions


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        (np.array(SCORES), SUBJECTS),
        (pd.DataFrame({"a": SCORES}), SUBJECTS),
        (pd.DataFrame({"a": SCORES, "subject": SUBJECTS}), "subject"),
    ],
)
def test_labels_in_memory_are_one(scores, labels):
    certificate = rc.select(scores=scores, macro=labels).certificate
    assert certificate.claim.observed == 0.25
    assert ONE_LABEL in certificate.claim.assumptions
    assert rc.select(scores=scores, groups=labels).certificate.n_examples == 2


def test_a_number_is_not_its_text():
    assert rc.select(scores=[1, 0, 1], groups=[7, "7", 8]).certificate.n_examples == 3


def test_a_task_is_chosen_and_pooled_in_every_spelling():
    frame = {"task": ["Math", "math", "math", "code"], "id": ["1", "1", "2", "1"], "x": [1, 0, 1, 1]}
    chosen = follow(frame, Roles(["x"], keep={"task": ("math",)}))
    assert (chosen.n, chosen.assumptions) == (3, (ONE_LABEL,))
    (block,) = follow(frame, Roles(["x"], ["id"], pooled="task")).blocks(labelled=True)
    assert [id.split("\x1f") for id in block.ids] == [["Math", "1"], ["math", "2"], ["code", "1"]]


def test_ids_keep_their_case():
    assert follow({"id": ["aB", "Ab"], "x": [1, 0]}, Roles(["x"], ["id"])).n == 2


@pytest.mark.parametrize("positive", ["spam", "Spam"])
def test_a_prediction_in_another_spelling_is_that_class(write, positive):
    path = write(predictions(("ham", "ham", 50), ("spam", "spam", 30), ("ham", "SPAM", 10)))
    table = rc.read(path, higher_is_better=True, label_column="label")
    claim = rc.select(table, scoring="precision", positive_class=positive).certificate.claim
    assert claim.observed == 0.25
    assert ONE_LABEL in claim.assumptions


def test_it_is_right_where_that_class_is_true(losses):
    content = predictions(("ham", "ham", 2), ("spam", "SPAM", 1), ("ham", "Spam", 1))
    assert losses(content, label_column="label") == (4, {"model_a": 0.25})


def test_true_labels_in_two_spellings_may_be_two_classes(write, refusal, tiny_pieces):
    confused = predictions(("a", "A", 1), ("b", "b", 200), ("A", "A", 1))
    assert "both 'A' and 'a'" in refusal(confused, label_column="label")
    table = rc.read(write(confused.replace("a,A\n", "a,a\n")), higher_is_better=True, label_column="label")
    with pytest.raises(InputError, match="both 'A' and 'a'"):
        rc.select(table, scoring="recall", positive_class="a")


def test_a_certificate_that_split_them_rests_on_a_misreading(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(groups, "folded", str)
        choice = rc.select(scores=SCORES, macro=SUBJECTS)
    assert "rests on a misreading" in rc.verify(choice, data=SCORES, macro=SUBJECTS).problems[0]
    assert rc.verify(rc.select(scores=SCORES, macro=SUBJECTS), data=SCORES, macro=SUBJECTS)


LETTERS = predictions(("a", "a", 30), ("a", "A", 10), ("A", "A", 40), ("b", "b", 20))


@pytest.mark.parametrize(("stated", "errors", "missed"), [("apart", 0.1, 0.25), ("merged", 0, 0)])
def test_the_user_says_whether_they_are(write, stated, errors, missed):
    path = write(LETTERS)
    with pytest.raises(Question) as caught:
        rc.read(path, higher_is_better=True, label_column="label")
    assert {"spellings": stated} in [answer.options for answer in caught.value.answers]
    table = rc.read(path, higher_is_better=True, label_column="label", spellings=stated)
    for observed, options in ((errors, {}), (missed, {"scoring": "recall", "positive_class": "a"})):
        choice = rc.select(table, **options)
        assert choice.certificate.claim.observed == pytest.approx(observed)
        assert (ONE_LABEL in choice.certificate.claim.assumptions) == (stated == "merged")
        assert rc.verify(choice.to_json(), data=path).recomputed


@pytest.mark.parametrize("content", [LETTERS, LETTERS.replace("a,A\n", "a,b\n")], ids=["confused", "not confused"])
def test_an_earlier_certificate_kept_two_true_spellings_apart(write, content):
    path = write(content)
    table = rc.read(path, higher_is_better=True, label_column="label", spellings="apart")
    unasked = replace(table, evidence={**table.evidence, "reading": {"label_column": "label"}})
    assert rc.verify(rc.select(unasked, scoring="recall", positive_class="a").to_json(), data=path).recomputed


def test_two_true_spellings_put_every_respelled_prediction_in_doubt(refusal):
    assert "both 'A' and 'a'" in refusal(predictions(("a", "a", 5), ("A", "A", 5), ("b", "B", 5)), label_column="label")
