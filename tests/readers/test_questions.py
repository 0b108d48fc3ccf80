"""No guess about a column may lose a candidate or inflate n."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.certificate.wording import JUDGED
from riskcert.cli.entries import read_prior
from riskcert.errors import InputError


def table(header, row, n=30):
    return "\n".join([header, *map(row, range(n))]) + "\n"


def beside_a(name, cell=lambda i: int(i % 5 > 0)):
    return table(f"id,a,{name}", lambda i: f"q{i},{i % 2},{cell(i)}")


@pytest.mark.parametrize("name", ["gpt", "total", "n", "mean", "1", "model", "llm", "prompt", "cost_aware"])
def test_a_candidate_may_have_an_odd_name(losses, name):
    assert losses(beside_a(name)) == (30, {"a": 0.5, name: 0.2})


@pytest.mark.parametrize("name", ["run", "seed", "cost", "time"])
def test_results_under_the_name_of_a_setting_are_asked_about(losses, refusal, name):
    assert f"--ignore {name}" in refusal(beside_a(name))
    assert losses(beside_a(name), layout="wide") == (30, {"a": 0.5, name: 0.2})
    assert losses(beside_a(name), ignore=name) == (30, {"a": 0.5})


def test_a_run_that_numbers_repeats_is_no_candidate(losses):
    assert losses(table("id,run,a", lambda i: f"q{i // 2},{i % 2},1")) == (15, {"a": 0})


@pytest.mark.parametrize("name", ["a_cost", "cost_usd", "domain", "topic"])
def test_nothing_within_the_range_is_dropped_unasked(losses, refusal, name):
    assert f"--ignore {name}" in refusal(beside_a(name, lambda i: 0.25))
    assert losses(beside_a(name, lambda i: 0.25), candidates=["a"]) == (30, {"a": 0.5})


def test_a_cost_is_a_candidate_only_if_stated(losses):
    assert losses(beside_a("a_cost", lambda i: 0.25), False, layout="wide") == (30, {"a": 0.5, "a_cost": 0.25})
    assert losses(beside_a("cost", lambda i: i / 10)) == (30, {"a": 0.5})


@pytest.mark.parametrize("message", ["RateLimitError", "Error: 429 on request {}", "openai.APIError({})"])
def test_a_candidate_with_only_error_messages_is_counted(losses, refusal, message):
    assert "--missing worst" in refusal(beside_a("b", message.format))
    assert losses(beside_a("b", message.format), missing="worst") == (30, {"a": 0.5, "b": 1})
    assert losses(beside_a("why", lambda i: message.format(i) * (i % 2))) == (30, {"a": 0.5})
    assert losses(beside_a("error_message", message.format)) == (30, {"a": 0.5})


@pytest.mark.parametrize("grades", ["YN", "CI", ("win", "loss")])
def test_grades_that_cannot_be_read_are_not_passed_over(refusal, grades):
    assert "column 'b'" in refusal(beside_a("b", lambda i: grades[i % 2]))


def test_resolved_is_a_verdict(losses):
    assert losses(beside_a("b", lambda i: "unresolved" if i % 5 else "Resolved")) == (30, {"a": 0.5, "b": 0.8})


@pytest.mark.parametrize("name", ["correct", "Pass", "resolved"])
def test_a_header_may_be_a_verdict(losses, refusal, name):
    assert losses(f"question,{name}\nx,1\ny,0\n") == (2, {name: 0.5})
    assert losses(f"Run of,March\n\nid,{name}\nx,1\ny,0\n") == (2, {name: 0.5})
    assert "--header-row 0" in refusal(f"x,{name}\ny,fail\nz,fail\n")


def test_ids_that_number_the_rows_do_not_hide_copies(losses, refusal):
    content = table("id,question,a", lambda i: f"{i},What is {i % 10}?,{i % 2}", 1000)
    assert "--id-column" in refusal(content)
    assert losses(content, id_column="question") == (10, {"a": 0.5})
    assert losses(content, ignore="question") == (1000, {"a": 0.5})
    assert losses(content, id_column="id") == (1000, {"a": 0.5})


@pytest.mark.parametrize("first", ["", "id"])
def test_epochs_need_ids_that_tie_them_together(losses, refusal, first):
    content = table(f"{first},epoch,a", lambda i: f"{i},{i % 3 + 1},1")
    assert "column 'epoch' suggests that examples are repeated" in refusal(content)
    assert losses(content.replace("epoch", "fold")) == (30, {"a": 0})


@pytest.mark.parametrize(("name", "values"), [("temperature", (0, 0.7)), ("type", "xz"), ("run", ("base", "tuned"))])
def test_settings_are_not_taken_for_repeats(losses, refusal, name, values):
    content = table(f"id,model,{name},score", lambda i: f"q{i // 2},m,{values[i % 2]},{i % 2}")
    assert f"--candidate-column {name}" in refusal(content, metric="score")
    expected = {f"m / {values[0]}": 1, f"m / {values[1]}": 0}
    assert losses(content, candidate_column=["model", name]) == (15, expected)
    assert losses(content, ignore=name) == (15, {"m": 0.5})


def test_what_merely_varies_among_repeats_is_no_setting(losses):
    content = table("id,run,seconds,output,score", lambda i: f"q{i // 2},run{i % 2},{i}.5,text {i},{i % 2}")
    assert losses(content, metric="score") == (15, {"score": 0.5})


@pytest.mark.parametrize(("name", "classes"), [("run", "0123456789"), ("best", "0123456789"), ("model", "abcdefghij")])
def test_a_column_of_classes_is_a_candidate(losses, name, classes):
    content = table(f"label,{name},b", lambda i: f"{classes[i // 3]},{classes[i // 3]},{classes[0]}")
    assert losses(content, label_column="label") == (30, {name: 0, "b": 0.9})


def test_a_last_candidate_may_be_called_mean(losses):
    means = "model,accuracy\na,0.80\nb,0.70\nmean,{}\n"
    assert losses(means.format("0.90"), n_examples=50) == (50, {"a": 0.205, "b": 0.305, "mean": 0.105})
    assert losses(means.format("0.75"), n_examples=50) == (50, {"a": 0.205, "b": 0.305})
    assert losses("model,x,y\na,1,0\nb,0,0\nMean,1,1\n", layout="transposed") == (2, {"a": 0.5, "b": 1, "Mean": 0})


def test_a_mean_called_total_is_no_count(losses):
    assert losses("a,total\n0.80,0.90\n", n_examples=50) == (50, {"a": 0.205, "total": 0.105})


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series])
def test_select_takes_a_mapping(kind):
    columns = {"a": [1, 0, 0, 1] * 10, "b": [1, 1, 1, 0] * 10}
    for options in ({}, {"groups": [i // 2 for i in range(40)]}):
        choice = rc.select(scores={name: kind(values) for name, values in columns.items()}, **options)
        assert choice.best == "b"
        assert choice.certificate.bound == rc.select(scores=pl.DataFrame(columns), **options).certificate.bound


@pytest.mark.parametrize(
    ("columns", "rule"),
    [
        ({}, "empty"),
        ({"a": 0.9}, "one result for each example"),
        ({"a": [[1], [0, 1]]}, "one result for each example"),
        ({"a": [1, 0], "b": [1]}, "'b' has 1 results"),
        ({"a": [1, None]}, "worst"),
        ({"a": np.ma.array([1, 1], mask=[0, 1])}, "worst"),
        ({"a": pd.Series([1, 0], ["x", "y"]), "b": pd.Series([1, 0], ["y", "x"])}, "different indexes"),
    ],
)
def test_a_faulty_mapping_is_refused(columns, rule):
    with pytest.raises(InputError, match=rule):
        rc.select(scores=columns)


@pytest.mark.parametrize("content", ["a,0.5\nb,0.5\n", "name,weight\na\nb,1\n"])
def test_options_are_suggested_only_where_they_apply(write, refusal, content):
    with pytest.raises(InputError, match="a header that names the columns") as caught:
        read_prior(write(content))
    assert "--" not in str(caught.value)
    assert "--header-row" in refusal(content)


@pytest.mark.parametrize(
    "name", ["time_taken", "api_calls", "cost_dollars", "tokensPerSecond", "retries_used", "cache_hit", "y_prob"]
)
def test_what_a_run_used_or_predicted_is_not_certified(losses, refusal, name):
    assert f"--ignore {name}" in refusal(beside_a(name))
    assert losses(beside_a(name), ignore=name) == (30, {"a": 0.5})


@pytest.mark.parametrize("name", ["time_taken", "refused", "timed_out"])
def test_a_cost_or_a_flag_alone_is_a_loss(losses, name):
    assert losses(table(f"id,{name}", lambda i: f"q{i},{i % 2}"), False) == (30, {name: 0.5})


@pytest.mark.parametrize("cell", [lambda i: 200 + 7 * i, lambda i: 1 + i % 5, lambda i: 150.5 + i, lambda i: -i / 9])
def test_numbers_that_are_mostly_outside_the_range_are_passed_over(losses, cell):
    assert losses(beside_a("zork", cell)) == (30, {"a": 0.5})


@pytest.mark.parametrize(
    ("name", "cell"),
    [("zork", lambda i: 100 * (i % 2)), ("zork", lambda i: 50.5 + i), ("zork", lambda i: 2 if i == 7 else 1),
     ("gpt4", lambda i: 1 + i % 5), ("rating", lambda i: 1 + i % 5)],
)  # fmt: skip
def test_results_in_other_units_are_not_passed_over(refusal, name, cell):
    assert "outside the range" in refusal(beside_a(name, cell))


def test_a_prediction_beside_its_label_is_a_candidate(losses):
    content = table("id,label,pred,b", lambda i: f"q{i},{i % 2},1,{i % 2}")
    assert losses(content, label_column="label") == (30, {"pred": 0.5, "b": 0})


@pytest.mark.parametrize(
    "pair",
    ["old_version,new_version", "bleu_tuned,rouge_tuned", "cost_aware,safety_tuned", "config_a,config_b",
     "metric_learning,plain", "prompt_1_acc,prompt_2_acc"],
)  # fmt: skip
def test_names_that_only_resemble_metrics_or_settings(losses, pair):
    assert losses(table(pair, lambda i: "0.5,0.25")) == (30, dict(zip(pair.split(","), [0.5, 0.75], strict=True)))


@pytest.mark.parametrize("pair", ["nv_accuracy,summary_score", "prompt_level_strict_acc,inst_level_loose_acc"])
def test_more_metrics_of_one_system(refusal, pair):
    assert "--metric" in refusal(table(f"id,{pair}", lambda i: f"q{i},0.5,0.25"))


def lines(record, n=30):
    return "".join(json.dumps(record(i)) + "\n" for i in range(n))


@pytest.mark.parametrize("options", [{}, {"higher_is_better": False}])
def test_scores_inside_lists_leave_no_way_to_certify_what_is_beside_them(refusal, options):
    content = lines(lambda i: {"instance_id": f"id{i}", "trial_index": 0, "stats": [{"name": "em", "mean": i % 2}]})
    message = refusal(content, **options)
    assert "no tool that riskcert knows" in message
    assert "--ignore" not in message


def test_a_metric_among_statistics_is_the_result(losses):
    content = lines(lambda i: {"id": f"q{i}", "stats": {"num_prompt_tokens": 300 + 2 * i, "exact_match": i % 2}})
    assert losses(content) == (30, {"stats.exact_match": 0.5})


@pytest.mark.parametrize(("name", "distinct"), [("instruction", 10), ("user_input", 10), ("question", 22)])
def test_repeated_questions_under_other_ids(losses, refusal, name, distinct):
    content = table(f"id,{name},a", lambda i: f"r{i},What is {i % distinct}?,1")
    assert "--id-column" in refusal(content)
    assert losses(content, id_column=name) == (distinct, {"a": 0})


@pytest.mark.parametrize("long", [False, True])
def test_an_id_that_is_another_question_for_each_candidate(write, losses, refusal, long):
    def rows(model, shift):
        return [f"{i},What is {(i + shift) % 30}?,{f'{model},' * long}{(i + shift) % 2}\n" for i in range(30)]

    header = f"id,question,{'model,' * long}score\n"
    data = [write("".join([header, *rows("a", 0)]), "a.csv"), write("".join([header, *rows("b", 1)]), "b.csv")]
    data = "".join([header, *rows("a", 0), *rows("b", 1)]) if long else data
    assert "--id-column question" in refusal(data)
    assert losses(data, id_column="question") == (30, {"a": 0.5, "b": 0.5})


def test_one_refusal_names_the_metric_and_a_mixed_setting(refusal):
    message = refusal(table("id,model,temperature,score", lambda i: f"q{i // 2},m,{i % 2 * 0.7},1"))
    assert "--metric" in message
    assert "--candidate-column temperature" in message


@pytest.mark.parametrize("name", ["grader", "judge_reasoning", "evaluation_model"])
def test_a_column_about_the_judge_shows_that_there_was_one(write, name):
    results = rc.read(write(table(f"id,a,{name}", lambda i: f"q{i},1,text")), higher_is_better=True)
    assert JUDGED in results.assumptions


def test_a_remark_cut_off_inside_a_letter(refusal):
    assert "not valid utf-8" in refusal(table("id,a,note", lambda i: f"q{i},1,é").encode() + b"z,1,\xc3")


@pytest.mark.parametrize("first", ["1", "{}", "u{}"])
def test_epochs_that_begin_after_the_first_rows(tiny_pieces, losses, refusal, first):
    header = "b" if first == "1" else "id"
    content = table(f"{header},epoch,a", lambda i: f"{first.format(i)},{1 + i // 100},1", 300)
    assert "'epoch' suggests that examples are repeated" in refusal(content)
    assert losses(content, ignore="epoch")[0] == 300
    assert losses(table("id,epoch,a", lambda i: f"{i % 100},{1 + i // 100},1", 300)) == (100, {"a": 0})


def test_seeds_in_the_folders_of_a_partitioned_table(tmp_path, refusal):
    for seed in (1, 2):
        (folder := tmp_path / f"seed={seed}").mkdir()
        pl.DataFrame({"a": [1, 0, 1], "b": [0, 0, 1]}).write_parquet(folder / "part-0.parquet")
    assert "'seed' suggests that examples are repeated" in refusal(tmp_path)


def test_two_epochs_numbered_from_zero(refusal):
    wide = table("id,epoch,a", lambda i: f"u{i},{i % 2},1")
    assert "may number repeats" in refusal(wide)
    assert "'epoch' suggests that examples are repeated" in refusal(wide, metric="a")
    long = table("id,epoch,model,score", lambda i: f"u{i // 2},{i // 2 % 2},{'ab'[i % 2]},1")
    assert "'epoch' suggests that examples are repeated" in refusal(long, metric="score")


def test_one_question_that_is_typed_otherwise_is_the_same(losses):
    content = table("id,question,model,score", lambda i: f"q{i // 2},Is {i // 2} odd?{'!' * (i == 0)},{'ab'[i % 2]},1")
    assert losses(content) == (15, {"a": 0, "b": 0})


@pytest.mark.parametrize("name", ["topic", "cost", "notes", ""])
def test_a_column_without_any_value_is_no_question(tiny_pieces, losses, refusal, name):
    assert losses(beside_a(name, lambda i: "")) == (30, {"a": 0.5})
    late = table(f"id,a,{name or 'reason'}", lambda i: f"q{i},{i % 2},{'' if i < 200 else 1}", 300)
    assert "could be results" in refusal(late)


def test_a_constant_setting_is_no_count_of_examples(losses, refusal):
    content = table("filename,max_tokens,score", lambda i: f"p{i}.jpg,512,0.5")
    assert losses(content) == (30, {"score": 0.5})
    assert "summary of means" in refusal(content.replace("max_tokens", "zork"))
