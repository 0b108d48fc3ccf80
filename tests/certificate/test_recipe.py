"""A later release may change its defaults and its sentences: what was stored is replayed by its own recipe."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import recipe, with_evidence, wording

STORED = Path(__file__).parent.parent / "stored"
KINDS = runpy.run_path(str(STORED / "kinds.py"))
GRADED = np.random.default_rng(0).random((100, 3))
SENTENCE = "Each example was drawn by itself, from the same source as those to come."


def change_the_defaults(monkeypatch):
    now = recipe.CURRENT
    changes = {"dirichlet": False, "single_share": 0.6, "binary_rule": "occam_kl", "graded_rule": "occam_hoeffding"}
    monkeypatch.setattr(recipe, "CURRENT", replace(now, wording=now.wording + 1, random_rule="mcallester", **changes))
    monkeypatch.setitem(wording.REWORDED, now.wording, {SENTENCE: wording.INDEPENDENT_EXAMPLES})
    monkeypatch.setattr(wording, "INDEPENDENT_EXAMPLES", SENTENCE)


def test_a_selection_of_today_verifies_under_other_defaults(monkeypatch):
    before = rc.select(losses=GRADED, inequality="mcallester")
    change_the_defaults(monkeypatch)
    after = rc.select(losses=GRADED, inequality="mcallester").certificate
    assert (after.steps[0].rule, after.steps[0].delta) == ("occam_hoeffding", pytest.approx(0.03))
    assert SENTENCE in after.claim.assumptions
    assert SENTENCE not in before.certificate.claim.assumptions
    assert rc.verify(before.to_json(), data=GRADED).recomputed
    assert rc.verify(after, data=GRADED).recomputed


@pytest.mark.parametrize("name", ["UNTUNED_CANDIDATES", "FIXED_PRIOR"])
def test_the_payment_is_checked_as_before_when_a_sentence_is_reworded(name, monkeypatch):
    true = rc.select(losses=GRADED, prior=[8, 1, 1], pick=0, method="occam").certificate
    forged = with_evidence(replace(true, claim=replace(true.claim, n_candidates=2)), {})
    monkeypatch.setitem(wording.REWORDED, recipe.CURRENT.wording, {SENTENCE: getattr(wording, name)})
    monkeypatch.setattr(wording, name, SENTENCE)
    assert rc.verify(true)
    assert "does not assume that no more were tried" in str(rc.verify(forged))


def sources(path):
    """What a stored file or folder was made from."""
    kind, (X, y) = path.parent.name, KINDS["arrays"](path.name)
    if path.is_dir():
        return {"model": path, "data": KINDS["ROWS"] if kind == "table-models" else (X, y)}
    if kind == "others":
        return {"data": [0.1, 0.2] if path.stem == "means" else ((X[:, :1] > [-0.3, 0.0, 0.3]).astype(int), y)}
    if kind == "decisions":
        return {"data": KINDS["DECISIONS"][path.stem][1]}
    return {
        "data": {"selections": KINDS["RESULTS"], "predictions": KINDS["ROWS"]}.get(kind, path.with_suffix(".jsonl"))
    }


# The other stored certificates are of models and losses that were code, and so were not stored with them.
PATTERNS = [
    *(f"{kind}/*.json" for kind in ("selections", "decisions", "predictions", "races")),
    *("others/vote-*", "others/means.json", "estimators/*", "table-models/*", "fitted-models/baseline"),
]


@pytest.mark.parametrize(
    "path",
    [path for pattern in PATTERNS for path in sorted(STORED.glob(f"format-*/{pattern}"))],
    ids=lambda path: str(path.relative_to(STORED)),
)
def test_every_stored_file_verifies_with_its_data_under_other_defaults(path, monkeypatch):
    change_the_defaults(monkeypatch)
    outcome = rc.verify(path, **sources(path))
    assert outcome.recomputed, outcome
