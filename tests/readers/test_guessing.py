"""A guess rests on evidence; one refusal names all that is open; and its advice leads to the right answer."""

import json
import shlex

import pandas as pd
import pytest

import riskcert as rc
from riskcert.certificate.wording import ACCURACY, JUDGED, observed_figure
from riskcert.cli import main
from riskcert.errors import InputError


def table(header, row, n=20):
    return "\n".join([header, *map(row, range(n))]) + "\n"


def records(record, n=20):
    return "\n".join(json.dumps(record(i)) for i in range(n))


@pytest.fixture
def follow(write, capsys):
    """Is refused once, with each piece of advice; takes them all, and gives n, K, the pick and its observed score."""

    def follow(content, *advice):
        command = ["select", str(write(content)), "--scores", "--json"]
        assert main(command) == 2
        message = " ".join(capsys.readouterr().err.split())
        for piece in advice:
            assert piece.partition("=")[0] in message
        assert main(command + shlex.split(" ".join(advice))) == 0
        found = json.loads(capsys.readouterr().out)
        return found["n_examples"], found["n_candidates"], found["best"], pytest.approx(found["observed"])

    return follow


@pytest.mark.parametrize(
    ("text", "metrics"),
    [
        ("user_input,response", "faithfulness,answer_relevancy,context_recall"),
        ("id,notes", "precision,recall,f1"),
        ("id,notes", "rougeL,bleu_4,Exact Match"),
        ("id,notes", "politeness,clarity,brevity"),
        ("question,response", "on_brand,no_jargon,cites"),
        ("id,notes", "noise_sensitivity,topic_adherence,other"),
        ("id,notes", "feedback.ok,feedback.polite,feedback.short"),
        ("answer,ground_truth", "on_brand,no_jargon,cites"),
        ("id,notes", "toxicity,gpt4,claude"),
    ],
)
def test_metrics_are_no_candidates(follow, text, metrics):
    content = table(f"{text},{metrics}", lambda i: f"What is {i}?,It is {i}.,{int(i < 12)},0.5,1")
    first = metrics.split(",")[0]
    assert follow(content, f"--metric {first}") == (20, 1, first, 0.6)


@pytest.mark.parametrize("names", ["mse,mae,huber", "a_acc,a_f1,b_acc,b_f1", "score,latency"])
def test_candidates_that_are_named_like_metrics_have_a_way_on(follow, names):
    first, *others = names.split(",")
    content = table(f"id,{names}", lambda i: f"q{i},{int(i < 18)}" + ",0.5" * len(others))
    assert follow(content, "--layout wide") == (20, 1 + len(others), first, 0.9)


def test_one_metric_of_several_candidates(follow):
    content = table("id,ant_acc,ant_f1,bee_acc,bee_f1", lambda i: f"q{i},{i % 2},1,{int(i < 15)},1")
    assert follow(content, "--metric acc") == (20, 2, "bee_acc", 0.75)


@pytest.mark.parametrize(
    "names",
    ["ant,bee,comet", "f1,f2,f3", "gpt-3.5,llama-3.1-8b,o1", "a_score,b_score,c_score", "l1_loss,l2_loss,focal_loss",
     "lr_0.1,lr_0.01,sd", "lr,rf,svm", "step_100,step_200,step_300", "n_5,n_10,n_20", "base,judge,reference",
     "few_shot,zero_shot,cot", "fold_a,old,new", "serenity,falcon,phi", "temp_0,temp_1,long_prompt"],
)  # fmt: skip
@pytest.mark.parametrize("as_json", [False, True])
def test_ordinary_candidates_need_no_option(write, names, as_json):
    rows = [{"id": f"q{i}", "answer": "B", **dict.fromkeys(names.split(","), i % 4 / 4)} for i in range(20)]
    content = records(lambda i: rows[i] | {"tags": ["x"]}) if as_json else pd.DataFrame(rows).to_csv(index=False)
    results = rc.read(write(content), higher_is_better=True)
    assert (results.n, list(results.names), results.assumptions) == (20, names.split(","), ())


@pytest.mark.parametrize(
    "options", [{}, {"ignore": "rank_test_score"}, {"layout": "wide"}, {"layout": "transposed"}, {"n_examples": 50}]
)
def test_the_results_of_a_search_are_refused(write, refusal, options):
    content = table(",param_C,split0_test_score,mean_test_score,rank_test_score", lambda i: f"{i},.{i},.8,.8{i},1", 4)
    assert "CertifiedSearch" in refusal(content, **options)
    with pytest.raises(InputError, match="CertifiedSearch"):
        rc.select(scores=pd.read_csv(write(content)))


@pytest.mark.parametrize(
    ("header", "naming", "metric"),
    [
        ("epoch,val_loss,val_accuracy", "epoch", "val_accuracy"),
        ("number,params_x,value", None, "value"),
        ("run_id,params.dropout,metrics.acc", "run_id", "metrics.acc"),
        ("idx,f1_std,f1", None, "f1"),
    ],
)
def test_rows_that_sum_up_runs_are_no_examples(follow, refusal, header, naming, metric):
    content = table(header, lambda i: f"{i + 1},0.{i + 1},0.8{i}0", 5)
    assert "summary of means" in refusal(content, metric=metric)
    advice = [f"--candidate-column={naming}"] * bool(naming) + [f"--metric={metric}"] * (naming == "epoch")
    assert follow(content, *advice, "--n-examples=500") == (500, 5, "5", 0.8395)


@pytest.mark.parametrize(
    ("header", "first"),
    [("fold,ant,bee", "{}"), (",ant,bee", "fold {}"), ("name,fold1,fold2", "m{}"), ("name,mmlu,arc", "llama-{}b"),
     ("fit_time,score_time,test_score", "0.{}"), ("alpha,l1_ratio,cv_score", "0.{}")],
)  # fmt: skip
def test_folds_and_models_are_no_examples(refusal, header, first):
    assert "CertifiedSearch" in refusal(table(header, lambda i: f"{first.format(i)},0.8{i},0.7{i}", 5))


@pytest.mark.parametrize("name", ["", "metric"])
def test_a_row_for_each_metric(write, follow, name):
    content = f"{name},ant,bee\naccuracy,0.900,0.800\nrecall,0.700,0.950\n"
    assert follow(content, "--metric=recall", "--n-examples=500") == (500, 2, "bee", 0.9495)
    choice = rc.select(rc.read(write(content), higher_is_better=True, metric="recall", n_examples=500))
    assert rc.verify(choice, data=write(content)).ok


def test_one_runs_figures_are_no_candidates(refusal):
    assert "--metric" in refusal('{"eval_accuracy": 0.9, "eval_loss": 0.3, "eval_f1": 0.95}', n_examples=100)


@pytest.mark.parametrize("counter", ["retries", "num_results", "flag"])
@pytest.mark.parametrize(
    "scores",
    [
        {"scores": [{"name": "right", "value": 0.5}]},
        {"checks": [True, False]},
        {"result": {"score": 0.5}},
        {"rubric": {"tone": 0.5}},
        {"grading": {"verdict": "good"}},
        {"outcome": '{"right": 0.5}'},
    ],
)
def test_an_unknown_tools_counter_is_not_certified(refusal, counter, scores):
    for more in ({}, {"model": "ant"}):
        assert refusal(records(lambda i, more=more: {"id": f"q{i}", counter: i % 2, **scores, **more}))


def test_nested_scores_can_be_chosen(follow):
    content = records(lambda i: {"id": f"q{i}", "flag": 1, "result": {"score": i % 2}})
    assert follow(content, "--metric=result.score") == (20, 1, "result.score", 0.5)


def test_a_counter_alone_is_not_certified(refusal):
    assert "no other column of numbers" in refusal(table("id,retries,verdict", lambda i: f"q{i},{i % 2},good"))


@pytest.mark.parametrize("name", ["cost", "time", "temperature", "steps", "level"])
def test_a_candidate_under_another_kind_of_name_is_asked_about(follow, name):
    content = table(f"id,ant,{name}", lambda i: f"q{i},0.5,{0.8 + i % 2 / 5}")
    assert follow(content, "--layout wide") == (20, 2, name, 0.9)
    assert follow(content, f"--ignore {name}") == (20, 1, "ant", 0.5)


def test_ratings_under_the_name_of_a_setting_are_asked_about(losses, refusal):
    content = table("id,ant,run", lambda i: f"q{i},3,{4 + i % 2}")
    assert "--layout wide" in refusal(content, value_range=(1, 5))
    assert losses(content, value_range=(1, 5), layout="wide") == (20, {"ant": 0.5, "run": 0.125})


def test_a_model_with_unreadable_grades_is_not_dropped(refusal):
    assert "'gpt4' is named like" in refusal(table("id,ant,gpt4", lambda i: f"q{i},1,{['good', 'bad'][i % 2]}"))


def test_one_refusal_names_everything(follow):
    def row(i):
        return f"{'tu'[i // 20]},{i},x{i % 10},m,{['cold', 'warm'][i // 10 % 2]},{'' if i == 10 else i // 10 % 2},0.5"

    content = table("dataset,id,question_id,model,recipe,acc,f1", row, 40)
    advice = "--task=t", "--id-column=question_id", "--metric=acc", "--missing worst", "--candidate-column=recipe"
    assert follow(content, *advice) == (10, 2, "warm", 0.9)


@pytest.mark.parametrize("other", ["benchmark_id", "experiment_id", "request_id"])
def test_ids_of_other_things_do_not_disagree(losses, other):
    def record(i):
        value = f"r{i}" if other == "request_id" else "sums"
        return {other: value, "model": "ab"[i // 10], "example_id": f"s/{i % 10}", "pass1": int(i % 10 < 7 + i // 10)}

    assert losses(records(record)) == (10, {"a": 0.3, "b": 0.2})


def test_numbered_trials_explain_repeats(follow):
    def record(i):
        info = {"user": {"user_id": f"guest_{i % 3}"}, "ended_by": ["user", "agent"][(i + i // 10) % 2], "cost": i / 99}
        return {"task_id": i % 10, "reward": int(i < 15), "trial": i // 10, "info": info, "traj": [{"turn": 1}]}

    assert follow(records(record), "--metric reward") == (10, 1, "reward", 0.75)


def test_trials_that_are_candidates_are_not_averaged(refusal):
    content = table("id,trial,recipe,score", lambda i: f"q{i % 10},{i // 10},{['cold', 'warm'][i // 10]},1")
    assert "--candidate-column recipe" in refusal(content)


def test_an_index_that_repeats(losses):
    frame = pd.DataFrame({"a": [int(i % 10 > 0) for i in range(100)]}, [i % 20 for i in range(100)])
    for each in (frame, frame.rename(index="q{}".format)):
        assert losses(each.to_csv()) == (20, {"a": 0.1}) == losses(each)
        assert rc.select(scores=each).certificate.n_examples == rc.select(scores=each["a"]).certificate.n_examples == 20


def test_a_dask_series_is_one_candidate():
    dd = pytest.importorskip("dask.dataframe")
    series = pd.Series([1, 0, 1, 1] * 10)
    assert rc.select(scores=dd.from_pandas(series, 2)).certificate.bound == rc.select(scores=series).certificate.bound


@pytest.mark.parametrize("missing", [None, "worst"])
def test_two_spellings_are_named(losses, refusal, missing):
    content = table("id,model,score", lambda i: f"q{i % 10},{['alpha', 'beta'][i // 10]},1")
    assert "'ALPHA' and 'alpha'" in refusal(content.replace("alpha", "ALPHA", 1), missing=missing)
    for other in ("alpha.", "ａｌｐｈａ", "**alpha**"):
        assert "two spellings" in refusal(content.replace("alpha", other, 1), missing=missing)
    twice = content + content.partition("\n")[2]
    assert "'ALPHA' and 'alpha'" in refusal(twice.replace("alpha", "ALPHA", 1), missing=missing)
    assert "'Q3' and 'q3'" in refusal(content.replace("q3", "Q3", 1), missing=missing)
    assert losses(content.replace("beta", "Alpha"), missing=missing) == (10, {"alpha": 0, "Alpha": 0})


def test_measures_are_no_examples(losses, refusal):
    assert losses("model,x,y,cost,notes\na,1,0,0.1,new\nb,1,1,0.2,\n", layout="transposed") == (2, {"a": 0.5, "b": 0})
    assert "table of means" in refusal("model,precision,recall\na,1,0\nb,1,1\n", layout="transposed")


@pytest.mark.parametrize(
    ("header", "row", "name"),
    [
        ("id,model,judge_score", "q{},ant,1", "judge_score"),
        ("id,model,metric,value", "q{},ant,faithfulness,1", "faithfulness"),
        ("id,judge,score", "q{},gpt,1", None),
        ("id,ant_judged,bee_judged", "q{},1,0", None),
    ],
)
def test_a_judges_score_is_said_to_be_one(write, header, row, name):
    claim = rc.select(rc.read(write(table(header, row.format)), higher_is_better=True)).certificate.claim
    assert JUDGED in claim.assumptions
    assert name in (None, claim.scale.name)


def test_a_trace_of_loss_adds_no_decimals():
    assert [observed_figure(loss, ACCURACY) for loss in (3e-13, 2e-8, 1e-4)] == ["100.0%", "100.0%", "99.990%"]
