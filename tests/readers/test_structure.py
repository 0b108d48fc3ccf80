"""The values decide how a table is read. Where they allow two readings, each printed command gives one of them."""

import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskcert as rc
from riskcert.cli import main
from riskcert.errors import GapError, InputError
from riskcert.readers.audit import samples


def table(header, row, n):
    return "\n".join([header, *map(row, range(n))]) + "\n"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def asked(capsys):
    """Runs a command that must be refused, then every command that it prints. Gives the message and their outputs."""

    def asked(*words):
        typed = [*map(str, words), "--scores", "--json"]
        assert main(typed) == 2
        message = capsys.readouterr().err
        outputs = {}
        for line in message.splitlines():
            if line.startswith("  riskcert "):
                command = shlex.split(line)[1:]
                assert command[: len(typed)] == typed
                assert main(command) in (0, 3, 4), capsys.readouterr().err
                outputs[" ".join(command[len(typed) :])] = json.loads(capsys.readouterr().out)
        return message, outputs

    return asked


def outcome(output):
    return output["n_examples"], output["n_candidates"], output["best"], pytest.approx(output["observed"], abs=1e-4)


def clustered(clusters=40, size=25, seed=0):
    random = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(clusters), size)
    passed = random.random((clusters * size, 2)) < random.beta(1.4, 0.6, clusters)[cluster, None]
    return pl.DataFrame({"id": [f"q{i}" for i in range(len(cluster))], "zork": cluster}).with_columns(
        ant=passed[:, 0].astype(int), bee=passed[:, 1].astype(int)
    )


@pytest.mark.parametrize("name", ["exercise", "question", "zork"])
def test_repeats_under_any_name(write, asked, name):
    path = write(table(f"id,{name},a", lambda i: f"r{i},Sum up {i % 40},{int(i % 40 < 30)}", 200))
    message, outputs = asked("select", path)
    assert "200 examples into 40 sets" in message
    assert {options: output["n_examples"] for options, output in outputs.items()} == {
        f"--groups {name}": 40,
        f"--id-column {name}": 40,
        f"--ignore {name}": 200,
    }


def test_a_handful_of_inputs_under_the_ids_of_runs(write, asked):
    content = table("input.n,out,match,id", lambda i: f"{i % 10},{(i % 10) ** 2},{int(i % 10 < 6)},run-{i * 7919}", 50)
    _, outputs = asked("select", write(content), "--metric", "match")
    assert outcome(outputs["--id-column input.n"]) == (10, 1, "match", 0.6)


def test_repeats_that_begin_late(write, refusal, losses):
    content = table("id,zork,a", lambda i: f"{i},{'word ' * 120}{i % 500},{int(i % 500 % 10 < 7)}", 2500)
    assert "into 500 sets" in refusal(content)
    assert losses(content, id_column="zork") == (500, {"a": 0.3})


@pytest.mark.parametrize("name", ["epoch", "zork"])
def test_late_epochs_in_a_long_table(tiny_pieces, refusal, name):
    def row(i):
        return f"u{i // 2},{1 + i // 200},task {i // 2 % 100},{'ab'[i % 2]},{int(i // 2 % 100 % 10 < 7)}"

    assert "--id-column puzzle" in refusal(table(f"id,{name},puzzle,model,score", row, 600))


def test_copies_whose_results_never_differ(refusal):
    assert "vary too little" in refusal(table("id,zork,a", lambda i: f"r{i},Sum up {i % 40},1", 200))


@pytest.mark.parametrize("names", [None, ["run", "id"]])
@pytest.mark.parametrize("keys", [[0, 1, 2], ["run 1", "run 2", "run 3"]])
def test_runs_that_pandas_has_stacked(names, keys):
    run = pd.DataFrame({"a": np.arange(50) < 35})
    assert rc.select(scores=pd.concat([run] * 3, keys=keys, names=names)).certificate.n_examples == 50


@pytest.mark.parametrize("as_text", [False, True])
def test_clusters_in_files_frames_and_indexes(write, asked, as_text):
    frame = clustered().with_columns(pl.format("c{}", "zork").alias("zork")) if as_text else clustered()
    _, outputs = asked("select", write(frame.write_csv()))
    assert outputs["--groups zork"]["n_examples"] == 40
    indexed = pd.DataFrame(frame.to_dict(as_series=False)).set_index(["zork", "id"])
    for each in (frame, indexed):
        with pytest.raises(InputError, match="groups='zork'"):
            rc.select(scores=each)
        assert rc.select(scores=each, groups="zork").certificate.n_examples == 40


def test_clusters_in_long_tables_and_joined_files(write, refusal):
    frame = clustered()
    assert "40 sets" in refusal(frame.unpivot(["ant", "bee"], index=["id", "zork"], variable_name="model"))
    files = [write(frame.select("id", "zork", score=name).write_csv(), f"{name}.csv") for name in ("ant", "bee")]
    assert "40 sets" in refusal(files)


def test_clusters_of_the_stated_groups(refusal):
    frame = clustered().with_columns(pair=pl.int_range(1000) // 5)
    assert "200 groups into 40 sets" in refusal(frame, groups="pair")


def test_clusters_in_a_table_too_large_to_keep(monkeypatch, tiny_pieces, refusal):
    monkeypatch.setattr(samples, "ROWS", 0)
    assert "column 'zork' cuts the examples into sets" in refusal(clustered(2000, 5).sample(fraction=1, shuffle=True))


def test_a_smooth_trend_is_no_cluster(losses):
    random = np.random.default_rng(0)
    tokens = random.integers(50, 150, 1000)
    passed = random.random(1000) < 1 - (tokens - 50) / 110
    assert losses(pl.DataFrame({"id": range(1000), "zork": tokens, "a": passed}))[0] == 1000


@pytest.mark.parametrize(("topics", "size"), [(6, 100), (25, 120)])
def test_topics_are_named_in_the_claim(write, topics, size):
    path = write(clustered(topics, size).with_columns(pl.format("t{}", "zork").alias("zork")).write_csv())
    choice = rc.select(rc.read(path, higher_is_better=True))
    assert choice.certificate.n_examples == topics * size
    assert any("this mix of 'zork' ('t0', 't1'" in text for text in choice.certificate.claim.assumptions)
    assert rc.verify(choice, data=path).problems == ()


@pytest.mark.parametrize("name", ["input", "zork"])
def test_ids_that_only_number_the_rows(write, asked, name):
    def content(shift):
        return table(f"id,{name},score", lambda i: f"{i},what is {(i + shift) % 200},{(i + shift) % 2}", 200)

    _, outputs = asked("compare", write(content(0), "main.csv"), write(content(1), "new.csv"))
    assert outputs[f"--id-column {name}"]["wins"] == outputs[f"--id-column {name}"]["losses"] == 0


def test_topics_that_disagree_under_the_join(write, refusal):
    def content(shift):
        return table("id,zork,score", lambda i: f"{i},topic {(i + shift) % 4},{i % 2}", 40)

    assert "on different examples" in refusal([write(content(0), "a.csv"), write(content(1), "b.csv")])


def test_a_saved_index_and_differing_answers_do_not_disturb_the_join(write, losses):
    def content(step):
        return table(",id,said,score", lambda i: f"{i},q{i * step % 41},{'ABCD'[i * i % step % 4]},1", 41)

    assert losses([write(content(7), "a.csv"), write(content(11), "b.csv")]) == (41, {"a": 0, "b": 0})


def test_files_are_joined_on_what_they_share(write, losses, refusal):
    def run(name, passes):
        return lines({"id": f"{name}-{i}", "zork": f"chore-{i}", "ok": i < passes} for i in range(20))

    files = [write(run("ant", 12), "ant.jsonl"), write(run("bee", 16), "bee.jsonl")]
    assert losses(files) == (20, {"ant": 0.4, "bee": 0.2})
    for missing in (None, "worst"):
        assert "--missing" not in refusal(files, id_column="id", missing=missing)


def test_a_winner_under_the_name_of_a_category(write, asked):
    _, outputs = asked("select", write(table("id,general,tuned,domain", lambda i: f"q{i},0,{i % 2},{int(i > 3)}", 40)))
    assert outcome(outputs["--layout wide"]) == (40, 3, "domain", 0.9)


@pytest.mark.parametrize("key", ["subject_id", "id", "zork"])
def test_a_row_for_each_model(write, asked, key):
    passes = {"ant": 10, "bee": 15, "cat": 20, "dog": 28}
    records = ({key: name, "got": {f"chore-{i}": int(i < k) for i in range(40)}} for name, k in passes.items())
    _, outputs = asked("select", write(lines(records)))
    assert outcome(outputs[f"--layout transposed --candidate-column {key}"]) == (40, 4, "dog", 0.7)


def test_two_runs_of_one_model(write, asked):
    def run(passes):
        return lines({"id": f"q{i}", "model": "ant", "passed": i < passes} for i in range(20))

    files = write(run(12), "before.jsonl"), write(run(16), "after.jsonl")
    _, outputs = asked("select", *files)
    assert outcome(outputs["--candidates before --candidates after"]) == (20, 2, "after", 0.8)
    assert outcome(outputs["--layout long"]) == (20, 1, "ant", 0.7)
    assert list(asked("compare", *files)[1]) == ["--candidates before --candidates after"]


def test_a_column_that_is_mostly_empty(write, asked):
    path = write(table("id,judge,human", lambda i: f"q{i},{int(i < 270)},{int(i < 35) if i < 50 else ''}", 300))
    message, outputs = asked("select", path)
    assert "--missing" not in message
    assert outputs.pop("--metric judge --human human")["n_examples"] == 50
    assert [outcome(output) for output in outputs.values()] == [(300, 1, "judge", 0.9), (50, 1, "human", 0.7)]
    results = rc.read(path, higher_is_better=True, candidates="human", where="human")
    assert rc.select(results).certificate.claim.population == "new examples like those that have a value in 'human'"
    assert rc.verify(rc.select(results), data=path).problems == ()


def test_a_few_gaps_may_count_as_the_worst(write, asked):
    _, outputs = asked("select", write(table("id,a", lambda i: f"q{i},{1 if i < 18 else ''}", 20)))
    assert outcome(outputs["--missing worst"]) == (20, 1, "a", 0.9)


def test_a_class_and_its_probability_are_no_rivals(write, asked):
    content = table("truth,foo,bar", lambda i: f"{int(i % 4 > 1)},{int(i >= 20)},{i / 40}", 40)
    _, outputs = asked("select", write(content), "--label-column", "truth", "--scoring", "roc_auc")
    assert outcome(outputs["--metric bar"]) == (20, 1, "bar", 0.55)


@pytest.mark.parametrize("more", [(), ("--missing", "worst")])
def test_events_without_a_grade_are_no_examples(write, asked, more):
    def events(passes):
        for i in range(20):
            yield {"sample_id": f"s{i}", "type": "sampling", "data": {"sampled": "x"}}
            yield {"sample_id": f"s{i}", "type": "match", "data": {"correct": i < passes}}

    _, outputs = asked("select", write(lines(events(12)), "ant.jsonl"), write(lines(events(16)), "bee.jsonl"), *more)
    assert [outcome(output) for output in outputs.values()] == [(20, 2, "bee", 0.8)]


def test_failed_trials_are_not_taken_for_events(refusal):
    content = table(
        "id,trial,end,a", lambda i: f"q{i // 2},{i % 2 + 1},{['timeout,', 'done,1'][i // 2 % 2 == i % 2]}", 40
    )
    assert "--where end" not in refusal(content)


def test_a_list_of_the_failures_alone(losses, refusal):
    assert "only the failures" in refusal(lines({"id": f"call_{i}", "valid": False} for i in range(12, 20)))
    assert losses(lines({"id": f"call_{i}", "valid": False} for i in range(20))) == (20, {"valid": 1})


def test_a_column_that_names_the_metric(write, asked):
    def row(i, value):
        return [f"num_ret\t{100 + i // 3}\t50", f"map\t{100 + i // 3}\t{value}", f"P_10\t{100 + i // 3}\t0.3"][i % 3]

    files = [
        write("".join(row(i, v) + "\n" for i in range(60)), name) for name, v in [("a.txt", 0.55), ("b.txt", 0.65)]
    ]
    _, outputs = asked("select", *files)
    assert (20, 2, "b", 0.65) in [outcome(output) for options, output in outputs.items() if "--metric map" in options]


def test_a_folder_of_runs_for_each_candidate(write, asked, tmp_path):
    for name, passes in {"ant": 12, "bee": 16}.items():
        for run in range(3):
            content = table("task_id,passed", lambda i, k=passes + run - 1: f"t{i},{int(i < k)}", 20)
            write(content, f"runs/{name}/run{run}/results.csv")
    _, outputs = asked("select", tmp_path / "runs")
    assert outcome(outputs["--candidates ant --candidates bee"]) == (20, 2, "bee", 0.8)


def test_rows_are_matched_by_order_when_asked(write, asked):
    def content(right):
        return table("True Label,Predicted Label", lambda i: f"{i % 2},{(i + (i >= right)) % 2}", 20)

    _, outputs = asked("select", write(content(12), "ant.csv"), write(content(16), "bee.csv"))
    assert outcome(outputs["--label-column True Label --match-by-order"]) == (20, 2, "bee", 0.8)


def test_the_advised_metric_is_taken(write, asked):
    def content(passes):
        header = "filename,correct_colour,correct_shape,sample_accuracy"
        return table(header, lambda i: f"p{i}.jpg,true,{i < passes},{1 if i < passes else 0.5}", 20)

    _, outputs = asked("select", write(content(4), "ant.csv"), write(content(10), "bee.csv"))
    assert outcome(outputs["--metric sample_accuracy"]) == (20, 2, "bee", 0.75)


def test_stated_candidates(losses, refusal):
    long = table("id,zork,score", lambda i: f"q{i // 3},{'abc'[i % 3]},{int(i % 3 > 0)}", 30)
    assert losses(long, candidates=["a", "b"]) == (10, {"a": 1, "b": 0})
    assert "'d'" in refusal(long, candidates=["a", "d"])
    assert "'d'" in refusal("id,a,b\nx,1,0\ny,1,1\n", candidates=["a", "d"])


def test_names_that_need_quoting_give_commands_that_work(write, asked):
    content = table("id,-it's $HOME;,a", lambda i: f"r{i},Sum {i % 40},{int(i % 40 < 30)}", 200)
    assert len(asked("select", write(content, "my results.csv"))[1]) == 3


@pytest.mark.parametrize(("problems", "ids"), [(40, False), (80, True)])
def test_many_samples_of_each_problem(refusal, problems, ids):
    frame = clustered(problems, 64).with_columns(pl.format("p{}", "zork").alias("zork"))
    assert f"{problems} sets of about 64" in refusal(frame if ids else frame.drop("id"))


@pytest.mark.parametrize("long", [False, True])
def test_only_the_best_of_many_candidates_is_clustered(refusal, long):
    random = np.random.default_rng(0)
    others = {f"m{j}": (random.random(400) < 0.4).astype(int) for j in range(40)}
    frame = clustered(100, 4).drop("bee").with_columns(**others).select("id", "zork", "m0", "ant", *list(others)[1:])
    frame = frame.unpivot(index=["id", "zork"], variable_name="model") if long else frame
    assert "100 sets" in refusal(frame)


def test_clusters_that_a_fraction_names_or_that_only_a_limit_shows(refusal):
    frame = clustered().with_columns(pl.col("zork") / 41, bee=np.random.default_rng(1).integers(0, 2, 1000))
    assert "40 sets" in refusal(frame, metric="ant")
    with pytest.raises(InputError, match="40 sets"):
        rc.select(rc.read(frame, higher_is_better=True, metric="bee"), require="ant>=0.5")


def test_another_score_of_the_same_answers_is_no_cluster(losses):
    overlap = np.random.default_rng(0).integers(0, 40, 400) / 39
    assert losses(pl.DataFrame({"id": range(400), "em": overlap > 0.6, "f1": overlap}), metric="em")[0] == 400


def retried():
    """Half of the examples pass at once, and half of the others at the second try."""
    tries = [(i, 1, int(i % 2 == 0)) for i in range(200)] + [(i, 2, int(i % 4 == 1)) for i in range(1, 200, 2)]
    return pl.DataFrame(tries, ["id", "zork", "score"], orient="row").with_columns(model=pl.lit("ant"))


@pytest.mark.parametrize("columns", [["id", "zork", "score"], ["id", "score"]])
def test_the_first_try_in_any_order_of_the_rows(losses, columns):
    frame = retried().select(columns)
    for each in (frame, frame.reverse(), frame.sample(fraction=1, shuffle=True, seed=0)):
        assert losses(each, metric="score", repeats="pass@1") == (200, {"score": 0.5})


def test_a_file_of_retries_is_not_simply_averaged(write, asked):
    files = [write(retried().filter(zork=k).drop("zork").write_csv(), f"try{k}.csv") for k in (2, 1)]
    _, outputs = asked("select", *files)
    assert outcome(outputs["--layout long --repeats pass@1"]) == (200, 1, "ant", 0.5)


@pytest.mark.parametrize(
    ("name", "labels"), [("run", ("llama-7b", "llama-70b")), ("zork", ("gpt-3", "gpt-4")), ("zork", "05")]
)
@pytest.mark.parametrize("repeats", [None, "pass@2"])
def test_systems_whose_names_differ_in_digits_are_no_trials(refusal, name, labels, repeats):
    content = table(f"id,{name},score", lambda i: f"q{i // 2},{labels[i % 2]},{i % 2}", 60)
    assert f"differ in column '{name}'" in refusal(content, metric="score", repeats=repeats)


@pytest.mark.parametrize("numbered", [False, True])
def test_trials_that_were_cut_short_are_gaps(write, losses, refusal, numbered):
    is_cut = np.random.default_rng(0).random(150) < 0.3
    header = "id,trial,finish,a" if numbered else "id,finish,a"
    content = table(
        header, lambda i: f"q{i // 3}," + f"{i % 3 + 1}," * numbered + ["stop,1", "length,"][int(is_cut[i])], 150
    )
    assert "--missing worst" in refusal(content)
    assert losses(content, missing="worst") == (50, {"a": is_cut.mean()})


def test_labels_and_numbers_that_disagree_under_the_join(write, refusal):
    def files(header, row):
        return [write(table(header, lambda i, k=k: row(i, (i + k) % 60), 60), f"{k}.csv") for k in (0, 1)]

    assert "several true labels" in refusal(files("id,label,pred", lambda i, j: f"{i},{j % 3},1"), label_column="label")
    assert "--id-column zork" in refusal(files("id,zork,score", lambda i, j: f"q{i},{1000 + 7 * j},1"))


@pytest.mark.parametrize("name", ["metric", "zork"])
def test_a_metric_that_is_called_like_a_verdict(write, asked, name):
    content = table(f"id,model,{name},value", lambda i: f"q{i // 2},ant,{['correct,1', 'toxic,0'][i % 2]}", 40)
    assert outcome(asked("select", write(content))[1]["--metric correct"]) == (20, 1, "ant", 1)


def test_whole_percentages_beside_fractions(refusal):
    assert "outside the range" in refusal(table("id,alpha,gamma", lambda i: f"q{i},0.{60 + i},{60 + 7 * i % 40}", 30))


def test_errors_on_the_failed_rows_alone_are_no_clusters(losses):
    content = table("id,a,zork", lambda i: f"q{i},0,no answer to {i % 50}" if i < 100 else f"q{i},1,", 400)
    assert losses(content) == (400, {"a": 0.25})


def test_unused_columns_beside_results_that_cannot_be_read(refusal):
    assert "not a number" in refusal(table("id,a,b", lambda i: f"q{i},word {i},{i % 2}", 30), metric="a")


def test_control_characters_are_spelled_out_in_questions_and_gaps(write, refusal):
    path = write(table("id,a", lambda i: f"q{i},{1 if i else ''}", 20), "a\x1b[31m.csv")
    assert "a\\x1b[31m.csv" in refusal(path)
    assert str(GapError("\x1b.")).startswith("\\x1b.")
