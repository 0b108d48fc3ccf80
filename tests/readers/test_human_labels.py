"""Human labels give one certificate, wherever they stand. All of them here are simulated."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.cli import main

RNG = np.random.default_rng(0)
HUMAN = 1.0 * (RNG.random((240, 2)) < [0.5, 0.7])
JUDGE = np.where(RNG.random((240, 2)) < 0.9, HUMAN, 1 - HUMAN)
TEAM = np.arange(240) // 2
LABELS = np.where(np.isin(TEAM, RNG.choice(120, 40, replace=False))[:, None], HUMAN, np.nan)
IDS = [f"q{row}" for row in range(240)]
LONG = pl.concat(
    pl.DataFrame({"id": IDS, "model": name, "judge": JUDGE[:, j], "human": LABELS[:, j]}).fill_nan(None)
    for j, name in enumerate("ab")
)
LISTED = LONG.drop("judge").drop_nulls().sample(fraction=1, shuffle=True, seed=0)
IN_A_FILE = "--human human --human-file labels.csv"


def bounds(certificates):
    return pytest.approx([each.bound for each in certificates])


def expected(**options):
    return bounds(rc.select(scores=JUDGE, human=LABELS, baseline=0, **options).certificates)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def selected(results, options, labels=None):
    """The certificates of the command, which must follow from its files in any order."""
    results.write_csv("results.csv")
    files = ["results.csv"]
    if labels is not None:
        labels.write_csv("labels.csv")
        files.insert(0, "labels.csv")
    assert main(["select", "results.csv", "--scores", "--out", "c.json", *options.split()]) == 0
    outcome = rc.verify("c.json", data=files)
    assert outcome.recomputed, outcome
    return outcome.certificates


def refusal(results, options, labels, capsys):
    results.write_csv("results.csv")
    labels.write_csv("labels.csv")
    assert main(["select", "results.csv", "--scores", *options.split()]) == 2
    return " ".join(capsys.readouterr().err.split())


def wide(frame, values, suffix=""):
    return frame.pivot("model", index="id", values=values).rename({name: name + suffix for name in "ab"})


@pytest.mark.parametrize(
    ("results", "options", "labels"),
    [
        (LONG, "--metric judge --human human --baseline a", None),
        (LONG.drop("human"), f"{IN_A_FILE} --baseline a", LISTED),
        (LONG.drop("human"), f"{IN_A_FILE} --baseline a", LONG.drop("judge")),
        (wide(LONG, "judge"), f"{IN_A_FILE} --baseline a", LISTED),
        (wide(LONG, "judge"), "--human-file labels.csv --baseline a", wide(LISTED, "human")),
        (
            wide(LONG, "judge", "_judge").join(wide(LONG, "human", "_human"), on="id"),
            "--metric judge --human human --baseline a_judge",
            None,
        ),
        (
            LONG.unpivot(index=["id", "model"], variable_name="metric").drop_nulls(),
            "--metric judge --human human --baseline a",
            None,
        ),
    ],
)
def test_every_layout_gives_the_same_certificates(results, options, labels):
    assert [each.bound for each in selected(results, options, labels)] == expected()


@pytest.mark.parametrize("labels", [None, LISTED])
def test_groups_are_matched_by_their_examples(labels):
    results = LONG.with_columns(team=np.tile(TEAM, 2))
    options = "--human human" if labels is None else IN_A_FILE
    found = selected(results, f"--metric judge --groups team --baseline a --judge-weight 0.5 {options}", labels)
    assert [each.bound for each in found] == expected(groups=TEAM, judge_weight=0.5)


def test_a_lone_candidate_needs_no_name():
    (found,) = selected(LONG.filter(model="b").drop("model"), "--metric judge --human human")
    assert found.claim.subject == "the judged system"
    assert found.bound == rc.select(scores=JUDGE[:, 1], human=LABELS[:, 1]).certificate.bound


def test_logs_take_a_file_of_labels(tmp_path):
    for j, name in enumerate("ab"):
        (tmp_path / "logs" / name).mkdir(parents=True)
        samples = [
            {"doc_id": row, "doc": {"q": IDS[row]}, "doc_hash": IDS[row], "filtered_resps": ["x"], "resps": [["x"]]}
            | {"filter": "none", "metrics": ["llm_judge"], "llm_judge": JUDGE[row, j]}
            for row in range(240)
        ]
        path = tmp_path / "logs" / name / "samples_qa_2025-01-01T00-00-00.000000.jsonl"
        path.write_text("\n".join(map(json.dumps, samples)))
    LISTED.select("model", "human", doc_id=pl.col("id").str.slice(1)).write_csv("labels.csv")
    choice = rc.select(rc.read("logs", higher_is_better=True), human="human", human_file="labels.csv", baseline="a")
    assert [each.bound for each in choice.certificates] == expected()
    assert "about that judge's score" not in " ".join(str(choice).split())
    assert rc.verify(choice, data=["logs", "labels.csv"]).recomputed
    assert rc.verify(choice, data="logs", human="labels.csv").recomputed


def test_frames_are_matched_by_name_and_by_id():
    scores, labels = wide(LONG, "judge"), wide(LISTED, "human").select("b", "id", "a")
    for human in (labels, labels.to_pandas().set_index("id"), {"b": LABELS[:, 1], "a": LABELS[:, 0]}):
        choice = rc.select(scores=scores, human=human, baseline="a")
        assert [each.bound for each in choice.certificates] == expected()
        assert rc.verify(choice, data=scores, human=human).recomputed
    read = rc.read(LONG, higher_is_better=True, metric="judge")
    assert [each.bound for each in rc.select(read, human="human", baseline="a").certificates] == expected()
    series = scores.to_pandas()["a"]
    with pytest.raises(rc.InputError, match="another order"):
        rc.select(scores=series, human=series[::-1])


def test_other_labels_do_not_verify():
    selected(LONG.drop("human"), IN_A_FILE, LISTED)
    with pytest.raises(rc.InputError, match="Give both"):
        rc.verify("c.json", data="results.csv")
    LISTED.with_columns(human=1).write_csv("labels.csv")
    assert "SHA-256 differs" in str(rc.verify("c.json", data=["results.csv", "labels.csv"]))


def first_changed(column, value):
    cells = LISTED[column].cast(pl.String)
    return LISTED.with_columns(cells.scatter(0, value))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (first_changed("id", "q999"), IN_A_FILE, "'q999', which has no judge's score"),
        (first_changed("model", "c"), IN_A_FILE, "labels for 'c'"),
        (pl.concat([LISTED, LISTED.with_columns(pl.col("model").str.to_uppercase())]), IN_A_FILE, "both seem to be"),
        (first_changed("human", "skipped"), IN_A_FILE, "was drawn and got no label"),
        (first_changed("human", "7"), IN_A_FILE, "outside the range"),
        (pl.concat([LISTED, LONG.drop("judge").filter(pl.col("human").is_null())[:1]]), IN_A_FILE, "without a label"),
        (LISTED.drop("id"), IN_A_FILE, "no column of ids"),
        (LISTED.drop("model"), IN_A_FILE, "its candidate's name"),
        (LISTED, "--human grade --human-file labels.csv", "--human names 'grade'"),
        (LISTED, "--human-file labels.csv", "name their column with --human"),
        (LISTED, "--human human", "Name the judge's with --metric"),
        (LISTED, "--metric judge --human judge", "was read as the judge's scores"),
        (LISTED, "--metric judge --human grade", "--human names 'grade'"),
        (LISTED, f"{IN_A_FILE} --repeats pass@1", "cannot go with pass@1"),
        (LISTED, f"{IN_A_FILE} --out labels.csv", "would be overwritten"),
    ],
)
def test_faulty_labels_are_refused(labels, options, message, capsys):
    assert message in refusal(LONG.drop("human"), options, labels, capsys)


def test_a_unit_that_is_labelled_in_part_is_refused(capsys):
    grouped = LONG.drop("human").with_columns(team=np.tile(TEAM, 2))
    assert "only some of its rows" in refusal(grouped, f"{IN_A_FILE} --groups team", LISTED[1:], capsys)
    repeated = pl.concat([LONG.with_columns(epoch=1), LONG.with_columns(epoch=2, human=None)])
    assert "only some of its repeats" in refusal(repeated, "--metric judge --human human", LISTED, capsys)


def test_two_files_are_compared_by_their_own_labels_or_by_a_file_of_them():
    for name in "ab":
        LONG.filter(model=name).drop("model").write_csv(f"{name}.csv")
    LISTED.write_csv("labels.csv")
    lower = rc.compare(scores=JUDGE, human=LABELS, baseline=0).lower
    for options, files in {"--human human": [], IN_A_FILE: ["labels.csv"]}.items():
        main(["compare", "a.csv", "b.csv", "--scores", "--metric", "judge", "--out", "c.json", *options.split()])
        outcome = rc.verify("c.json", data=["b.csv", *files, "a.csv"])
        assert outcome.recomputed, outcome
        assert outcome.certificates[0].guarantee == lower


def with_another(frame, column, values):
    """The frame as "de", and the same ids as "en", where every one of the `values` is 1."""
    other = frame.with_columns(pl.lit("en").alias(column), pl.lit(1.0).alias(values))
    return pl.concat([frame.with_columns(pl.lit("de").alias(column)), other])


@pytest.mark.parametrize(("column", "option"), [("lang", "--where lang=de"), ("task", "--task de")])
def test_the_options_that_choose_rows_choose_the_labels_too(column, option, capsys):
    results, labels = with_another(LONG.drop("human"), column, "judge"), with_another(LISTED, column, "human")
    options = f"{IN_A_FILE} --metric judge --baseline a {option}"
    assert [each.bound for each in selected(results, options, labels)] == expected()
    assert [each.bound for each in selected(results, options, LISTED)] == expected()
    assert "No row has" in refusal(results, options, labels.filter(pl.col(column) == "en"), capsys)


def test_labels_in_a_frame_are_chosen_in_the_same_way():
    results = with_another(LONG.filter(model="b").select("id", "judge"), "lang", "judge")
    labels = with_another(LISTED.filter(model="b").select("id", "human"), "lang", "human")
    read = rc.read(results, higher_is_better=True, metric="judge", where="lang=de")
    alone = rc.select(scores=JUDGE[:, 1], human=LABELS[:, 1])
    assert rc.select(read, human=labels).certificate.bound == alone.certificate.bound


def test_labels_are_averaged_only_if_they_are_for_one_answer(capsys):
    results, options = LONG.drop("human"), f"{IN_A_FILE} --baseline a"
    assert "differ in column 'prompt'" in refusal(results, options, with_another(LISTED, "prompt", "human"), capsys)
    twice = pl.concat(LISTED.with_columns(annotator=pl.lit(name), note=pl.lit(f"by {name}")) for name in "xy")
    assert [each.bound for each in selected(results, options, twice)] == expected()


def test_labels_of_0_or_1_still_rest_on_the_range():
    assumptions = rc.select(scores=JUDGE, human=LABELS).certificate.claim.assumptions
    assert assumptions.count("Results not yet seen also lie between 0 and 1.") == 1


IN_TEAMS = LONG.with_columns(team=pl.Series([f"t{team}" for team in TEAM] * 2))


def advice(typed, capsys):
    """The question that a command raises, and the options of each command that it offers. Each of those must work."""
    assert main(typed.split()) == 2
    message = capsys.readouterr().err
    commands = [shlex.split(line)[1:] for line in message.splitlines() if line.startswith("  riskcert ")]
    for command in commands:
        assert main(command) in (0, 3, 4), capsys.readouterr().err
    return message, [" ".join(command[command.index("--scores") + 1 :]) for command in commands]


@pytest.mark.parametrize("layout", ["long", "files", "wide"])
@pytest.mark.parametrize("command", ["select", "compare --baseline a", "rank", "plan --margin 0.1 --pilot"])
def test_labels_named_as_the_metric_lead_to_commands_that_work(capsys, layout, command):
    files, where = "long.csv", "--where human"
    LONG.write_csv("long.csv")
    if layout == "files":
        files = "a.csv b.csv"
        for name in "ab":
            LONG.filter(model=name).drop("model").write_csv(f"{name}.csv")
    if layout == "wide":
        files, where = "wide.csv", "--where a_human --where b_human"
        wide(LONG, "judge", "_judge").join(wide(LONG, "human", "_human"), on="id").write_csv(files)
        if command.startswith("compare"):
            command = "select"  # The baseline's name would change with the metric.
    message, offered = advice(f"{command} {files} --scores --metric human", capsys)
    with_labels = ["--metric judge --human human"] if command.startswith(("select", "compare")) else []
    assert offered == [*with_labels, f"--metric human {where}"]
    assert "must be settled" not in message


def test_a_question_about_gaps_counts_groups_as_groups(capsys):
    IN_TEAMS.write_csv("long.csv")
    assert "only 40 of 120 groups" in advice("select long.csv --groups team --scores --metric human", capsys)[0]


@pytest.mark.parametrize("judge", ["judge", "auto"])
@pytest.mark.parametrize("results", [LONG, LONG.filter(model="a").drop("model")], ids=["long", "alone"])
def test_a_question_about_the_metric_offers_the_labels(capsys, results, judge):
    results.rename({"judge": judge}).write_csv("results.csv")
    assert f"--metric {judge} --human human" in advice("select results.csv --scores", capsys)[1]


def test_python_is_told_where_the_labels_go():
    with pytest.raises(ValueError, match=r"select\(riskcert.read\(..., metric='judge'\), human='human'\)"):
        rc.read(LONG, higher_is_better=True, metric="human")


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_a_candidate_that_ran_on_few_rows_of_a_long_table_can_be_read_alone(capsys, keeps_rows):
    results = LONG.select("id", "model", score=pl.when(model="a").then("judge").otherwise("human"))
    (results if keeps_rows else results.drop_nulls()).write_csv("long.csv")
    alone = "--candidates b --where score" if keeps_rows else "--candidates b"
    assert advice("select long.csv --scores", capsys)[1] == ["--candidates a", alone]


def in_tasks(frame):
    return frame.with_columns(task=pl.format("Task{}", pl.col("id").str.slice(1).cast(int) % 2))


@pytest.mark.parametrize("option", ["--pool-tasks", "--by task"])
def test_labels_need_no_task_if_their_ids_are_unambiguous(option):
    results, options = in_tasks(LONG.drop("human")), f"{IN_A_FILE} --baseline a {option}"
    with_task = bounds(selected(results, options, in_tasks(LISTED)))
    assert [each.bound for each in selected(results, options, LISTED)] == with_task


def test_labels_need_a_task_if_tasks_share_their_ids(capsys):
    def renumbered(frame):
        return in_tasks(frame).with_columns(id=pl.format("q{}", pl.col("id").str.slice(1).cast(int) // 2))

    results, labels = renumbered(LONG.drop("human")), renumbered(LISTED)
    options = f"{IN_A_FILE} --baseline a --pool-tasks"
    assert "Give the labels the results' column of tasks" in refusal(results, options, labels.drop("task"), capsys)
    assert [each.bound for each in selected(results, options, labels)] == expected()


@pytest.mark.parametrize(
    ("results", "options"), [(IN_TEAMS, "--groups team"), (pl.concat([LONG, LONG]), "")], ids=["groups", "repeats"]
)
def test_means_of_labels_that_are_0_or_1_stay_in_percent(results, options, capsys):
    found = selected(results, f"--metric judge --human human --baseline a --target-guarantee 0.4 {options}")
    assert all(each.claim.scale.percent for each in found)
    assert 0.4 < found[0].guarantee < 0.7
    assert json.loads(Path("c.json").read_text())["meets_target"]
    row = next(line for line in capsys.readouterr().out.splitlines() if line.endswith("picked"))
    assert row.count("%") == 3

    command = f"compare results.csv --scores --metric judge --human human --baseline a --out c.json {options}"
    main([*command.split(), "--tolerance", "0.02"])
    assert "2 points" in " ".join(capsys.readouterr().out.split())
    assert rc.verify("c.json", data="results.csv").recomputed


def test_means_of_graded_labels_are_not_in_percent():
    graded = IN_TEAMS.with_columns(pl.col("human") / 2)
    assert not selected(graded, "--metric judge --human human --groups team")[0].claim.scale.percent


def test_columns_of_labels_and_limits_are_not_called_unused(capsys):
    results = LONG.with_columns(tox=0, note=pl.lit("fine"))
    selected(results, "--metric judge --human human --require tox<=0.1")
    assert "Columns not used: 'note'." in capsys.readouterr().out
    selected(results.drop("note"), "--metric judge --human human --require tox<=0.1")
    assert "not used" not in capsys.readouterr().out


def test_a_run_that_was_cut_short_is_not_offered_as_labels(capsys):
    correct = pl.when(model="a").then("judge").otherwise("human")
    LONG.select("id", "model", correct=correct, toxic=pl.col("judge")).write_csv("long.csv")
    assert advice("compare long.csv --baseline a --metric correct --scores", capsys)[1] == []


def test_the_baseline_is_not_offered_as_the_judge(capsys):
    LONG.filter(model="a").select("id", old="judge", new="human").write_csv("wide.csv")
    assert advice("select wide.csv --baseline old --scores", capsys)[1] == []
