"""`riskcert compare`, and the gate of `riskcert select`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

import riskcert as rc
from harness import logs
from riskcert.cli import main

ROW = np.arange(600)
RIGHT = {"main": ROW < 480, "better": (ROW >= 5) & (ROW < 530), "worse": ROW < 420, "level": (ROW >= 9) & (ROW < 490)}
IDS = [f"q{row}" for row in ROW]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, right in RIGHT.items():
        pl.DataFrame({"id": IDS, "correct": right.astype(int)}).sample(fraction=1, shuffle=True, seed=0).write_csv(
            f"{name}.csv"
        )
    rows = [
        pl.DataFrame(
            {"id": IDS, "model": name, "correct": right.astype(int), "toxic": (30 * (name == "better") > ROW) * 1}
        )
        for name, right in RIGHT.items()
    ]
    pl.concat(rows).with_columns(latency=100.5 + pl.int_range(pl.len()) % 600).write_csv("long.csv")


@pytest.fixture
def run(capsys):
    def run(line, *more):
        return main([*line.split(), *more]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "verdict", "status", "flag"),
    [
        ("main.csv better.csv", "better", 0, ""),
        ("better.csv main.csv", "worse", 3, "--markdown"),
        ("better.csv main.csv --baseline main", "better", 0, "--json"),
        ("main.csv level.csv", "undecided", 4, ""),
        ("main.csv level.csv", "undecided", 4, "--markdown"),
        ("main.csv level.csv", "undecided", 4, "--json"),
        ("main.csv level.csv --tolerance 0.02", "no worse", 0, ""),
        ("main.csv level.csv --tolerance 0.02", "no worse", 0, "--markdown"),
        ("main.csv worse.csv --anytime", "worse", 3, ""),
        ("main.csv worse.csv better.csv", "better", 0, "--markdown"),
        ("long.csv --metric correct --baseline main", "better", 0, "--json"),
    ],
)
def test_every_rendering_leads_with_the_verdict_and_the_status_follows_it(run, line, verdict, status, flag):
    code, out, err = run(f"compare {line} --scores {flag} --out c.json --report r.html")
    assert (code, err) == (status, "")
    assert out.startswith(
        {"": "Verdict: ", "--markdown": "## Verdict: ", "--json": '{\n  "verdict": "'}[flag] + verdict
    )
    assert out == Path("c.json").read_text() if flag == "--json" else "80.0%" in out
    assert f"<title>Verdict: {verdict}" in Path("r.html").read_text()
    assert run("verify c.json --data", *(word for word in line.split() if word.endswith(".csv")))[0] == 0


def test_the_json_has_both_scores_and_the_ids_that_flipped(run):
    printed = json.loads(run("compare main.csv better.csv --scores --json")[1])
    assert (printed["baseline"], printed["challenger"], printed["wins"]) == ("main", "better", 50)
    assert (printed["baseline_score"], printed["challenger_score"]) == pytest.approx((0.8, 0.875))
    assert (set(printed["lost"]), set(printed["won"])) == (set(IDS[:5]), set(IDS[480:530]))
    result = rc.compare(rc.read(["main.csv", "better.csv"], higher_is_better=True))
    assert (result.baseline, result.lower, result.upper) == ("main", printed["lower"], printed["upper"])


@pytest.mark.parametrize("kind", ["inspect", "harness", "long", "columns", "folders"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_first_of_two_files_is_the_baseline_whatever_its_name(run, kind, order):
    def save(name, right):
        values, path = logs.first(right, 60), Path(f"{name}.csv")
        if kind == "inspect":
            return logs.save(Path(f"{name}.json"), logs.inspect_log(name, values))
        if kind == "harness":
            return logs.save_harness(Path(name), name, {"sums": logs.harness_lines(values)})
        if kind == "folders":
            Path(name).mkdir()
            path = Path(name, "results.csv")
        columns = {"long": {"model": name, "correct": values}, "columns": {name: values}}.get(kind, {"correct": values})
        pl.DataFrame({"id": IDS[:60], **columns}).write_csv(path)
        return path

    paths = [str(save(name, right)) for name, right in [("zebra", 20), ("ant", 50)][::order]]
    printed = json.loads(run("compare --scores --json", *paths)[1])
    assert (printed["baseline"], printed["verdict"]) == {1: ("zebra", "better"), -1: ("ant", "worse")}[order]


def test_python_finds_the_baseline_as_the_command_does():
    def baseline(*paths):
        return rc.compare(rc.read(paths, higher_is_better=True, metric="correct")).baseline

    assert baseline("worse.csv", "main.csv", "better.csv") == "worse"
    long = pl.read_csv("long.csv").filter(pl.col("model") != "worse")
    long.filter(model="main").write_csv("today.csv")
    long.filter(pl.col("model") != "main").write_csv("challengers.csv")
    assert baseline("today.csv", "challengers.csv") == "main"
    for name, rights in {"zebra": (20, 30), "ant": (25, 35)}.items():
        tasks = {t: logs.harness_lines(logs.first(k, 40), topic=t) for t, k in zip("xy", rights, strict=True)}
        logs.save_harness(Path(name), name, tasks)
    assert rc.compare(rc.read(["zebra", "ant"], higher_is_better=True, pool_tasks=True)).baseline == "zebra"
    Path("parts").mkdir()
    for number, part in long.filter(pl.col("model") != "level").group_by(pl.col("latency") < 400):
        part.write_csv(f"parts/{int(number[0])}.csv")
    for paths in (["parts/0.csv", "parts/1.csv"], ["parts"]):
        with pytest.raises(rc.InputError, match="Say which is the baseline"):
            baseline(*paths)


def test_a_slice_fails_the_gate_and_a_macro_average_verifies(run):
    pl.DataFrame({"id": IDS, "task": np.where(ROW < 40, "rare", "usual"), "a": ROW < 400, "b": ROW >= 30}).write_csv(
        "t.csv"
    )
    status, out, _ = run("compare t.csv --scores --baseline a --by task")
    assert (status, out.splitlines()[0]) == (3, "Verdict: better overall, but worse in 1 slice (600 examples)")
    for command, status in (("compare", 3), ("select", 0)):
        assert run(f"{command} t.csv --scores --baseline a --macro task --out c.json")[0] == status
        assert "averaged equally over the 2 values of task" in run("verify c.json --data t.csv")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare main.csv better.csv", "--scores"),
        ("compare main.csv --scores", "only one candidate"),
        ("compare long.csv --scores --metric correct", "Say which is the baseline"),
        ("compare first.csv second.csv --scores --metric correct", "Say which is the baseline"),
        ("compare one.csv same.csv --scores --metric correct", "--candidates one --candidates same"),
        ("compare main.csv better.csv --scores --json --markdown", "not both"),
        ("compare main.csv better.csv --scores --out main.csv", "overwritten"),
        ("compare main.csv better.csv --scores --tolerance 2", "results' units"),
        ("compare main.csv better.csv --scores --macro a --by b", "same column"),
        ("select main.csv better.csv --scores --gate", "--gate needs"),
        ("select long.csv --scores --metric correct --require toxc<=0.02", "toxic"),
    ],
)
def test_bad_input_is_status_2(run, line, message):
    two = pl.read_csv("long.csv").filter(pl.col("model").is_in(["main", "better"]))
    two.filter(pl.col("latency") < 400).write_csv("first.csv")
    two.filter(pl.col("latency") >= 400).write_csv("second.csv")
    for path, name in {"one.csv": "main", "same.csv": "better"}.items():
        two.filter(model=name).with_columns(model=pl.lit("gpt")).write_csv(path)
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("options", "best", "status"),
    [
        ("--require toxic<=0.02", "level", 0),
        ("--require toxic<=0.02 --require p90(latency)<=690", "level", 0),
        ("--require toxic<=0.02 --require p90(latency)<=645", None, 4),
        ("--require toxic<=0.02 --baseline better --tolerance 0.01", None, 4),
        ("--target-guarantee 0.9", "better", 4),
        ("--target-guarantee 0.8", "better", 0),
    ],
)
def test_only_the_gate_turns_a_missed_limit_into_a_status(run, options, best, status):
    line = f"select long.csv --scores --metric correct {options} --json --out c.json"
    assert run(line + " --gate")[0] == status
    assert not status or run(line)[0] == 0
    assert json.loads(Path("c.json").read_text())["best"] == best
    assert run("verify c.json --data long.csv")[0] == 0


def test_a_limit_comes_from_a_wide_tables_other_columns(run):
    table = pl.read_csv("long.csv").pivot("model", index="id", values=["correct", "toxic", "latency"])
    table.write_csv("wide.csv")
    line = "select wide.csv --scores --metric correct --require toxic<=0.02 --require p90(latency)<=690 --out c.json"
    assert "correct_level is the best candidate that is shown to meet them all" in run(line)[1]
    assert run("verify c.json --data wide.csv")[0] == 0
    # In another order, the columns are not paired by their positions.
    table.select(pl.exclude("toxic_main"), "toxic_main").write_csv("wide.csv")
    assert "('toxic_better', 'toxic_worse', 'toxic_level', 'toxic_main')" in run(line)[2]


def test_a_limit_comes_from_a_logs_other_metric(run):
    for name, right, toxic in (("ant", 250, 0), ("bee", 290, 30)):
        lines = [line | {"toxic": int(i < toxic)} for i, line in enumerate(logs.harness_lines(logs.first(right, 300)))]
        logs.save_harness(Path("runs", name), name, {"sums": [line | {"metrics": ["acc", "toxic"]} for line in lines]})
    assert json.loads(run("select runs --scores --metric acc --require toxic<=0.05 --json")[1])["best"] == "ant"


def test_a_macro_average_over_the_tasks_of_logs(run):
    for name, rights in {"ant": (20, 150), "bee": (35, 149)}.items():
        sizes = zip("xy", rights, (40, 200), strict=True)
        logs.save_harness(Path(name), name, {t: logs.harness_lines(logs.first(k, n), topic=t) for t, k, n in sizes})
    out = run("compare ant bee --scores --macro task --json")[1]
    assert (json.loads(out)["lost"], json.loads(out)["observed"]) == (["y/149"], pytest.approx((15 / 40 - 1 / 200) / 2))
    assert "in these proportions" not in out


def test_a_limit_on_the_time_in_a_log(run):
    log = logs.promptfoo_log({"slow": 90, "quick": 80}, n=100)
    for result in log["results"]["results"]:
        result["latencyMs"] = 500 if result["promptIdx"] else 2000
    logs.save(Path("promptfoo.json"), log)
    line = "select promptfoo.json --scores --require p90(latencyMs)<=800 --json"
    assert "quick" in json.loads(run(line)[1])["best"]
    log["results"]["results"][0]["response"]["cached"] = True
    logs.save(Path("promptfoo.json"), log)
    assert "without 'latencyMs'" in run(line)[2]

    for name, right, time in (("ant", 90, 9.5), ("bee", 80, 1.5)):
        logs.save(
            Path(f"{name}.json"),
            logs.inspect_log(name, logs.first(right, 100), each=lambda _, t=time: {"total_time": t}),
        )
    assert json.loads(run("select ant.json bee.json --scores --require p90(total_time)<=2 --json")[1])["best"] == "bee"


NAMES = [
    "<img src=x onerror=alert(1)>",
    "a|b\\|c",
    "`` `tick` @everyone #1",
    "[x](http://x) **b**\n# c",
    "```",
    "\x1b[2J",
]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name, tmp_path):
    ids, by = [f"{name}{row}" for row in ROW], np.where(ROW < 60, name, "other")
    table = pl.DataFrame({"id": ids, "topic": by, name: RIGHT["main"], f"{name}2": ROW >= 50, f"{name}3": ROW < 9})
    table.write_parquet("t.parquet")
    result = rc.compare(rc.read("t.parquet", higher_is_better=True, by="topic", layout="wide"), baseline=name)
    shown = name.replace("\n", "\\n").replace("\x1b", "\\x1b")
    assert f"{shown}2 is better than {shown}." in " ".join(str(result).split())
    assert json.loads(result.to_json())["failed_slices"] == [name]

    tokens = MarkdownIt().enable("table").parse(result.to_markdown())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert {shown, f"{shown}2", f"{shown}3", f"{shown}0"} <= {c.content for c in inline if c.type == "code_inline"}
    assert not any(shown[:3] in token.content for token in [*inline, *tokens] if token.type in ("text", "html_block"))
    assert [token.type for token in tokens].count("td_open") == 3 * 3 + 2 * 6
    result.report("r.html")
    assert "<img" not in Path("r.html").read_text() + result._repr_html_()


def test_the_ci_recipe_fails_the_step_and_still_writes_its_files():
    page = (Path(__file__).parents[2] / "docs" / "compare.md").read_text()
    script = re.search(r"^ +run: \|\n((?: {6}.*\n)+)", page, re.MULTILINE)[1]
    Path("main.csv").rename("baseline.csv")
    Path("worse.csv").rename("change.csv")
    script = f'riskcert() {{ "{sys.executable}" -m riskcert "$@"; }}\n{script}'
    # GitHub runs a step with these options.
    done = subprocess.run(["bash", "-e", "-c", script], env=os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"})
    assert done.returncode == 3
    assert Path("summary.md").read_text().startswith("## Verdict: worse")
    assert rc.verify("comparison.json", data=["baseline.csv", "change.csv"]).recomputed
    assert Path("comparison.html").exists()


@pytest.mark.parametrize("more", ["", "--groups customer --by language"])
@pytest.mark.parametrize("scoring", ["f1", "precision", "f1_macro", "roc_auc", "neg_log_loss --error-scale 3"])
def test_two_files_of_predictions_have_t_limits_only_for_a_mean(run, scoring, more):
    rng = np.random.default_rng(0)
    columns = {"id": IDS, "truth": (rng.random(600) < 0.4) * 1}
    if more:
        columns |= {"customer": ROW // 2, "language": np.array(["en", "fr"])[ROW // 2 % 2]}
    for name, noise in {"old": 1.5, "new": 0.3}.items():
        chances = 1 / (1 + np.exp(2 - 4 * rng.normal(columns["truth"], noise)))
        said = chances if scoring.startswith(("roc", "neg")) else (chances > 0.5) * 1
        pl.DataFrame({**columns, "said": said}).write_csv(f"{name}.csv")
    line = f"compare old.csv new.csv --label-column truth --scoring {scoring} {more}"
    is_mean = scoring.startswith("neg")

    status, out, _ = run(line, "--out", "gain.json")
    assert status == 0
    assert "Verdict: better" in out
    assert ("paired t" in out) == is_mean
    assert run("verify gain.json --data old.csv --data new.csv")[0] == 0
    assert run(line, "--approximate")[0] == (0 if is_mean else 2)
