"""What users stored with a release opens whole in every later one. Every kind also passes the contract suite."""

import json
import pickle
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import check_contract
from riskcert.certificate.rules import all_rules
from riskcert.cli import main
from riskcert.errors import InputError

HERE = Path(__file__).parent
KINDS = runpy.run_path(str(HERE / "kinds.py"))
CERTIFICATES = sorted(path for path in HERE.glob("format-*/**/*.json") if path.name != "model.json")


def stored(pattern):
    paths = sorted(HERE.glob(f"format-*/{pattern}")) if isinstance(pattern, str) else pattern
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def predictions(folder):
    return pytest.approx(pl.read_csv(folder / "predictions.csv")["prediction"].to_list())


@stored(CERTIFICATES)
def test_a_certificate_verifies_and_keeps_the_contract(path):
    outcome = rc.verify(path)
    assert outcome, outcome
    check_contract(*outcome.certificates)


@stored("selections/*.json")
def test_a_selection_follows_from_its_data(path):
    outcome = rc.verify(path, data=KINDS["RESULTS"])
    assert outcome.recomputed, outcome


@pytest.mark.filterwarnings("ignore:The budget pays for only")
@stored("races/*.json")
def test_a_race_replays_and_resumes_from_its_journal(path, tmp_path):
    assert rc.verify(path, data=path.with_suffix(".jsonl")).recomputed
    journal = Path(shutil.copy(path.with_suffix(".jsonl"), tmp_path))
    stored_text = journal.read_text()
    # The journals know `evaluate` by Python 3.11's bytecode. Under another Python, a user vouches for it with the key.
    key = None if sys.version_info[:2] == (3, 11) else json.loads(stored_text.splitlines()[0]).get("key")
    resumed = KINDS["race"](journal, keep_calls=key, **KINDS["RACES"][path.stem])
    assert resumed.reused == resumed.calls
    assert rc.verify(resumed, data=journal).recomputed
    assert journal.read_text().startswith(stored_text) if key else journal.read_text() == stored_text


@stored("rankings/*.json")
def test_a_ranking_follows_from_its_data(path):
    outcome = rc.verify(path, data=KINDS["RANKINGS"][path.stem][1])
    assert outcome.recomputed, outcome


@pytest.mark.filterwarnings("ignore:The budget pays for only")
@stored("races/*.jsonl")
def test_an_interrupted_race_goes_on_call_for_call(path, tmp_path):
    def calls_in(journal):
        return [json.loads(line)[:3] for line in journal.read_text().splitlines() if line.startswith("[")]

    lines, journal = path.read_text().splitlines(keepends=True), tmp_path / path.name
    # Another Python compiles evaluate to other bytecode, which would look like an edit.
    header = {key: value for key, value in json.loads(lines[0]).items() if key != "evaluate"}
    journal.write_text("".join([json.dumps(header) + "\n", *lines[1 : len(lines) // 4]]))
    KINDS["race"](journal, **KINDS["RACES"][path.stem])
    assert calls_in(journal) == calls_in(path)


@stored("decisions/*.json")
def test_a_decision_follows_from_its_data(path):
    outcome = rc.verify(path, data=KINDS["DECISIONS"][path.stem][1])
    assert outcome.recomputed, outcome


@pytest.mark.parametrize(
    ("name", "whose"), [("in-baseline", "its baseline"), ("shortlist", "the candidates"), ("in-challenger", None)]
)
def test_a_comparison_of_the_first_release_fails_if_it_rests_on_gaps(name, whose):
    folder = HERE / "first-release-gaps"
    outcome = rc.verify(folder / f"{name}.json", data=folder / "results.csv")
    assert outcome.recomputed == (whose is None)
    assert whose is None or f"counted the gaps (missing results) of {whose}" in str(outcome)


@stored(sorted(HERE.glob("seeded/*/*.json")))
def test_random_numbers_are_drawn_again_as_they_were(path):
    outcome = rc.verify(path, data=HERE / "seeded" / f"{path.stem.partition('-')[0]}.parquet")
    assert outcome.recomputed, outcome


@stored("estimators/*")
def test_an_estimator_predicts_as_it_did_and_verifies(path, tmp_path):
    X, y = KINDS["arrays"](path.name)
    model = rc.load(path)
    assert list(model.predict(X)) == predictions(path)
    assert rc.verify(path / "certificate.json", model=path, data=(X, y)).recomputed
    assert "confidence" in model.summary()
    # A model refuses to be checked on its own rows, if it knows them.
    assert rc.check(model, (X[:100] + 0.001, y[:100])).claims[0].n_examples
    assert len(model.to_frame(certificates=True)) == len(model.certificates_)
    rc.save(model, tmp_path)
    assert rc.load(tmp_path).certificates_ == model.certificates_


@stored([HERE / "format-1/fitted-models" / name for name in KINDS["FITTED_MODELS"]])
def test_a_choice_among_fitted_models_is_scored_again(path):
    assert list(rc.load(path).predict(KINDS["arrays"]()[0])) == predictions(path)
    assert rc.verify(path, model=path, data=KINDS["arrays"]()).recomputed


@stored("frame-models/*")
def test_a_model_of_a_frame_is_given_a_file(path, tmp_path):
    assert main(["predict", str(path), str(KINDS["ROWS"]), "--out", str(tmp_path / "predictions.csv")]) == 0
    assert predictions(tmp_path).expected == predictions(path)
    assert rc.verify(path, data=KINDS["ROWS"]).recomputed


@stored("predictions/*.json")
def test_a_selection_by_a_score_follows_from_its_predictions(path):
    assert rc.verify(path, data=KINDS["ROWS"]).recomputed


@pytest.mark.parametrize(("name", "plot"), [("with-curves", "calibration"), ("with-errors", "errors")])
def test_a_model_keeps_its_observed_figures_and_its_ranges(name, plot):
    model = rc.load(HERE / "format-1/table-models" / name)
    assert plot in model.figures()
    with pytest.warns(UserWarning, match="'x1' lies far outside"):
        model.predict(pl.read_csv(KINDS["ROWS"]).with_columns(pl.col("x1") * 100))


def test_an_earlier_model_counts_its_test_rows_too():
    assert "(84 test rows, " in rc.load(HERE / "format-1/table-models/f1-by-colour").summary()


@stored("ratios/*.json")
def test_a_ratio_in_groups_or_against_a_baseline_follows_from_its_predictions(path):
    assert rc.verify(path, data=KINDS["table_of_ratios"](path.stem)).recomputed


@stored("table-models/*")
def test_a_model_from_a_table_predicts_as_it_did_and_verifies(path):
    assert list(rc.load(path).predict(KINDS["ROWS"])) == predictions(path)
    assert rc.verify(path / "certificate.json", model=path, data=KINDS["ROWS"]).recomputed
    # The rows are shifted a little, since a model that knows its own rows does not count them.
    new_rows = pl.read_csv(KINDS["ROWS"]).head(100).with_columns(pl.col("x1") + 0.001)
    assert all(claim.n_examples for claim in rc.check(path, new_rows).claims)


@stored(sorted(HERE.glob("together/*-0.*/*")))
def test_a_split_by_copies_or_by_time_and_groups_is_drawn_as_it_was(path):
    rows = HERE / "together/visits.csv"
    assert list(rc.load(path).predict(rows)) == predictions(path)
    assert rc.verify(path / "certificate.json", model=path, data=rows).recomputed


@stored("networks/*.safetensors")
def test_a_network_opens(path):
    rct = pytest.importorskip("riskcert.torch")
    module, data = KINDS["network_parts"]()
    if path.stem == "posterior":
        result = rct.GaussianNetwork.load(path, module, data).certify()
    else:
        result = rct.CertifiedModule.load(path, module)
    check_contract(result.certificate)
    # Random draws repeat only within one release of torch.
    assert rc.verify(result, data=None if path.stem == "gaussian" else data)


def test_a_pickled_prior_still_selects_and_knows_its_pilot():
    pilot, losses = (np.arange(2 * n).reshape(n, 2) % [10, 3] == 0 for n in (100, 300))
    prior = pickle.loads((HERE / "release-0.2.0-priors/pilot.pickle").read_bytes())
    fresh = rc.priors.from_pilot(losses=pilot)
    assert str(rc.select(losses=losses, prior=prior)) == str(rc.select(losses=losses, prior=fresh))
    with pytest.raises(InputError, match="same results"):
        rc.select(losses=pilot, prior=prior)


def test_every_rule_is_in_a_stored_certificate():
    used = {step.rule for path in CERTIFICATES for each in rc.verify(path).certificates for step in each.steps}
    in_networks = {"monte_carlo", "single_draw"}
    assert {rule.removeprefix("drawn_") for rule in all_rules()} - used - in_networks == set()
