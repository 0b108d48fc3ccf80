import json

import pandas as pd
import pytest

from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.tables.cells import numbers_of

CASES = [{"name": f"case {i}", "ok": i < 14} for i in range(20)]
FRAME = pd.DataFrame(CASES)
KEYED = {case["name"]: {"ok": case["ok"]} for case in CASES}
DOCUMENTS = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("records", "split", "index", "columns", "table")},
    "one column": FRAME[["ok"]].to_json(),
    "only numbers": FRAME.assign(name=0.5, ok=FRAME["ok"] * 1).to_json(),
    "names and rows": json.dumps({"data": FRAME.to_numpy().tolist(), "columns": ["name", "ok"]}),
    "header and rows": json.dumps([["name", "ok"], *FRAME.to_numpy().tolist()]),
    "deep": json.dumps({"config": {"tools": [{"name": "a"}], "lr": [1, 2]}, "run": {"out": {"cases": CASES}}}),
    "inside a list": json.dumps({"runs": [{"model": "m", "accuracy": 0.7, "cases": CASES}]}),
    "keyed by id": json.dumps(KEYED),
    "keyed deeper": json.dumps({"model": "m", "results": KEYED}),
    "a key with a dot": json.dumps({"v1.2": {"cases": CASES}}),
    "a key like a word of ours": json.dumps({"all": CASES}),
    "several lists": json.dumps(
        {
            "cases": [case | {"details": [{"name": "r", "score": 0.9}]} for case in CASES],
            "others": [],
            "means": [{"metric": "r", "scores": [0.9] * 20}],
            "passed": 14,
            "failed": 6,
            "cost": 0.2,
        }
    ),
}


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


@pytest.mark.parametrize("form", DOCUMENTS)
def test_records_are_found_and_their_path_is_recorded(opened, form):
    table, rows = opened(DOCUMENTS[form])
    assert [cell in ("True", "1") for cell in rows["ok"]] == [case["ok"] for case in CASES]
    assert opened(DOCUMENTS[form], records=table.how["records"])[1].equals(rows)


def test_rows_without_names_need_a_word_on_the_header(opened, answers):
    content = FRAME.to_json(orient="values")
    assert opened(content, **answers(content)[0])[1].shape == (20, 2)


@pytest.mark.parametrize(
    ("document", "sizes"),
    [
        ({"dev": CASES, "sums": [{"metric": "a", "mean": 0.5}, {"metric": "b", "mean": 0.1}]}, {"dev": 20, "sums": 2}),
        ({"done": CASES, "crashed": [{"name": "case 20"}]}, {"*": 21, "done": 20, "crashed": 1}),
        ([{"model": m, "mean": 0.7, "cases": CASES} for m in "ab"], {"all": 2, "*.cases": 40}),
        ({m: {f"q{i}": i % 2 for i in range(30)} for m in "abc"}, {".": 3, "*": 30, "all": 1}),
        ({"acc": 0.7, "more": {"classes": [{"f1": 0.5}, {"f1": 0.7}]}}, {"more.classes": 2, "all": 1}),
    ],
)
def test_each_possible_path_is_an_answer(opened, answers, document, sizes):
    content = json.dumps(document)
    assert {each["records"]: opened(content, **each)[1].height for each in answers(content)} == sizes


def test_stacked_records_keep_their_list_but_not_its_mean(opened):
    content = json.dumps({m: {"model": m.upper(), "mean": 0.7, "cases": CASES} for m in "ab"})
    table, rows = opened(content, records="*.cases")
    assert table.columns == ["(outer).model", "(outer).(list)", "name", "ok"]
    assert rows.row(-1) == ("B", "b", "case 19", "False")
    assert opened(content, records="b.cases")[1].height == 20


def test_a_wrong_path_is_answered_with_the_right_one(answers):
    assert answers(DOCUMENTS["a key with a dot"], records="cases") == [{"records": "v1.2.cases"}]


def test_means_stay_one_record(opened):
    means = {"a": {"name": "x", "acc": 0.8}, "b": {"name": "y", "acc": 0.7}}
    assert opened(json.dumps(means), n_examples=50)[1].height == 1
    assert opened(json.dumps({"acc": 0.8, "labels": ["x", "y"], "matrix": [[1, 0], [0, 1]]}))[1].height == 1


@pytest.mark.parametrize("copies", [1, 30])
def test_lines_of_settings_and_totals_are_passed_over(opened, copies):
    table, rows = opened(lines({"spec": {"model": "m"}}, *CASES * copies, {"report": {"accuracy": 0.7}}))
    assert (table.columns, rows.height) == (["name", "ok"], 20 * copies)
    assert "line 1: spec" in table.notes[0]


@pytest.mark.parametrize(
    "objects",
    [
        [*CASES, {"problem": "it broke"}],
        [*CASES, {"error": {"code": 429}}],
        [*CASES[:5], {"status": 500}, *CASES[5:]],
    ],
)
def test_a_line_that_may_be_a_failed_example_is_asked_about(opened, answers, objects):
    content = lines(*objects)
    assert [opened(content, **answer)[1].height for answer in answers(content)] == [20, 21]


@pytest.mark.parametrize("summary", [{"p": 0.7, "k": 14, "m": 20}, {"totals": {"p": 30.0, "k": 6, "m": 20}}])
@pytest.mark.parametrize(
    "written",
    [
        lambda summary, cases: lines(summary, *cases),
        lambda summary, cases: lines(*cases, summary),
        lambda summary, cases: json.dumps(summary | {"listed": cases}),
    ],
)
@pytest.mark.parametrize("cases", [CASES[14:], CASES[:14]], ids=["failures", "passes"])
def test_a_list_of_one_side_is_refused(opened, summary, written, cases):
    with pytest.raises(InputError, match="counts 20 examples, and lists only") as caught:
        opened(written(summary, cases))
    assert not any(word in str(caught.value).lower() for word in ("delete", "remove", "--records"))


@pytest.mark.parametrize(
    ("summary", "cases"),
    [({"p": 0.7}, CASES[14:]), ({"m": 20}, CASES[:14]), ({"p": 0.7, "k": 14, "m": 20}, CASES[3:18])],
)
def test_a_summary_that_cannot_be_the_records_is_asked_about(opened, summary, cases):
    with pytest.raises(Question, match="only some of the examples") as caught:
        opened(lines(summary, *cases))
    assert opened(lines(summary, *cases), **caught.value.answers[0].options)[1].height == len(cases)


def test_a_summary_of_all_the_records_raises_no_doubt(opened):
    _, rows = opened(lines({"p": 0.7, "k": 14, "m": 20, "max_tokens": 512}, *CASES))
    assert numbers_of(rows["ok"] == "True", None).mean() == 0.7
