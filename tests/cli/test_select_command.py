import json
import re
import subprocess
import sys

import numpy as np
import pytest

import riskcert as rc
from riskcert.cli import COMMANDS, main

CORRECT = (np.random.default_rng(0).random((400, 1)) < [0.7, 0.82, 0.8]).astype(int)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"q{i},{'xy'[i % 2]},{a},{b},{c}" for i, (a, b, c) in enumerate(CORRECT)]
    (tmp_path / "results.csv").write_text("\n".join(["id,topic,old,new,cheap", *rows]) + "\n")
    (tmp_path / "prior.csv").write_text("candidate,family\nold,a\nnew,b\ncheap,a\n")
    (tmp_path / "costs.csv").write_text("candidate,cost\nold,3\nnew,9\ncheap,1\n")
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return run


def test_json_agrees_with_python(run):
    status, out, err = run("select results.csv --scores --json")
    printed, choice = json.loads(out), rc.select(scores=CORRECT)
    assert (status, err) == (0, "")
    assert (printed["n_examples"], printed["n_candidates"], printed["best"]) == (400, 3, "new")
    assert (printed["bound"], printed["covers"]) == (choice.certificate.bound, "single model")
    assert printed["guarantee"] == 1 - printed["bound"]
    assert list(printed["posterior"].values()) == pytest.approx(choice.posterior)
    assert rc.verify(out)


def test_the_default_output_fits_a_screen(run):
    _, out, _ = run("select results.csv --scores")
    assert len(out.splitlines()) <= 30
    for phrase in ("new", "at least", "95% confidence", "compared 3 candidates", "Leading candidates", "Assumes"):
        assert phrase in " ".join(out.split())
    assert out.startswith("The pick is new (single model): success rate is at least")
    assert "random pick" not in out


def test_details_and_markdown(run):
    assert "Weights of the random pick" in run("select results.csv --scores --details")[1]
    assert run("select results.csv --scores --markdown")[1].startswith("## The pick is `new`\n")
    assert run("select results.csv --scores --markdown --json")[0] == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_the_most_used_options_and_groups_them_all(run, command):
    groups = re.findall(r"^\S─ (\w[^─]*) ─", run(f"{command} --help")[1], re.MULTILINE)
    assert next(group for group in groups if group != "Arguments") == "Most used"
    assert "Parameters" not in groups


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--method draw",
        "--method slab",
        "--anytime",
        "--inequality empirical-bernstein",
        "--prior prior.csv",
        "--candidates-tried 50",
        "--baseline old --could-be-best --by topic",
        "--candidate-costs costs.csv --target-guarantee 0.7",
        "--value-range -1 1",
    ],
)
def test_what_select_writes_verifies_against_the_data(run, options):
    assert run(f"select results.csv --scores --out c.json {options}")[0] == 0
    status, out, _ = run("verify c.json --data results.csv")
    assert status == 0
    assert "recomputed from the data" in out


def test_costs_pick_the_cheapest(run):
    printed = json.loads(
        run("select results.csv --scores --candidate-costs costs.csv --target-guarantee 0.7 --json")[1]
    )
    assert (printed["best"], printed["meets_target"]) == ("cheap", True)


def test_a_pilot_is_other_data(run, folder):
    (folder / "pilot.csv").write_text("id,old,new,cheap\n" + "".join(f"p{i},0,1,{i % 2}\n" for i in range(40)))
    plain, piloted = (json.loads(run(f"select results.csv --scores --json {o}")[1]) for o in ("", "--pilot pilot.csv"))
    assert piloted["bound"] < plain["bound"]
    assert run("select results.csv --scores --pilot results.csv")[0] == 2


@pytest.mark.parametrize("key", ["bound", "guarantee", "n_examples", "best", "certificates"])
def test_an_edited_file_fails(run, folder, key):
    run("select results.csv --scores --out c.json")
    document = json.loads((folder / "c.json").read_text())
    document[key] = document[key][:1] if key in ("best", "certificates") else document[key] * 2
    (folder / "c.json").write_text(json.dumps(document))
    assert run("verify c.json")[0] == 1


def test_other_data_fails(run, folder):
    run("select results.csv --scores --out c.json")
    (folder / "results.csv").write_text((folder / "results.csv").read_text().replace(",1,1,1", ",1,0,1", 1))
    status, out, _ = run("verify c.json --data results.csv")
    assert status == 1
    assert "SHA-256" in out
    assert "does not follow from the data" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("select results.csv", "--scores"),
        ("select --scores", "Name the file"),
        ("select nowhere.csv --scores", "nowhere.csv"),
        ("select results.csv --scores --confidence-level 95", "such as 0.95"),
        ("select results.csv --scores --method best", "--method"),
        ("select results.csv --scores --wat", "--wat"),
        ("select results.csv --scores --baseline olde", "old"),
        ("select results.csv --scores --out results.csv", "overwritten"),
        ("select . --scores --out results.csv", "overwritten"),
        (f"select results.csv --scores --out {'x' * 300}", "too long"),
        ("select results.csv --scores --out c.json --report no/r.html", "Cannot write"),
        ("select results.csv --scores --prior costs.csv", "weight"),
        ("verify results.csv", "not valid JSON"),
        ("verify nowhere.json", "Cannot read"),
        ("verify network.safetensors", "CertifiedModule.load"),
        ("plan --n-candidates 5", "margin"),
        ("choose", "choose"),
    ],
)
def test_bad_input_gets_status_2_and_writes_nothing(run, folder, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_plan(run):
    printed = json.loads(run("plan --n-candidates 10 --margin 0.05 --json")[1])
    assert printed["examples_needed"] == rc.plan(n_candidates=10, margin=0.05).examples_needed


def test_the_program_reads_standard_input_and_keeps_escapes_off_the_terminal():
    table = b"id,\x1b[31m[red]x,b\nq1,1,0\nq2,1,1\nq3,1,0\n"
    done = subprocess.run(
        [sys.executable, "-m", "riskcert", "select", "-", "--scores"], input=table, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"\\x1b[31m[red]x" in done.stdout


def test_families_are_text(run, folder):
    (folder / "prior.csv").write_text("candidate,family\nold,1.1\nnew,1.10\ncheap,1.1\n")
    printed = json.loads(run("select results.csv --scores --prior prior.csv --json")[1])
    assert np.exp(printed["certificates"][0]["evidence"]["log_prior"]) == pytest.approx([0.25, 0.5, 0.25])


def test_other_data_fails_to_verify_even_if_it_cannot_be_read(run, folder):
    (folder / "other.csv").write_text("id,precision,recall\nq1,1,0\nq2,0,1\n")
    assert run("select results.csv --scores --out certificate.json")[0] == 0
    status, out, _ = run("verify certificate.json --data other.csv")
    assert status == 1
    assert "SHA-256 differs" in out
    assert run("verify certificate.json --data absent.csv")[0] == 2


def test_a_value_without_its_option_is_named(run):
    status, _, err = run("verify certificate.json results.csv")
    assert status == 2
    assert "results.csv was not expected" in err


@pytest.mark.parametrize(
    ("command", "common", "rare"),
    [
        ("select", ["--scores", "--baseline", "--metric", "--report"], "--inequality"),
        ("compare", ["--baseline", "--tolerance", "--metric", "--markdown"], "--anytime"),
        ("fit", ["--target", "--out", "--scoring", "--positive-class"], "--gaps"),
    ],
)
def test_the_help_lists_the_most_used_options_first(run, command, common, rare):
    listed = re.findall(r"^\W+?(--[a-z-]+)", run(f"{command} --help")[1], re.MULTILINE)
    assert set(common) <= set(listed[: listed.index(rare)])
