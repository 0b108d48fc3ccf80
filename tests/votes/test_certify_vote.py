import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import rel_entr

from harness import assert_covers, assert_covers_exactly, check_contract
from riskcert import bounds, verify
from riskcert.certificate import from_json, ledger, with_evidence
from riskcert.errors import InputError
from riskcert.votes import certify_vote, replay_vote

INEQUALITIES = ["occam", "combined", "first_order", "tandem", "c_bound", "cctnd"]


def world(n_voters, error, kinds=4000):
    """Every kind of example, equally likely: the voters' labels and the true one."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=kinds)
    wrong = rng.random((kinds, n_voters)) < error * rng.uniform(0.8, 1.2, n_voters)
    return (truth[:, None] + wrong * rng.integers(1, 3, wrong.shape)) % 3, truth


def judged(vote, table, truth, chances=None):
    return [
        (vote.certificate.bound, np.average(vote.predict(table) != truth, weights=chances)),
        (vote.gibbs_certificate.bound, np.average((table != truth[:, None]) @ vote.weights, weights=chances)),
    ]


@pytest.mark.parametrize("inequality", INEQUALITIES)
@pytest.mark.parametrize("groups", [None, np.arange(600) // 3], ids=["rows", "groups"])
def test_contract(inequality, groups):
    table, truth = world(4, 0.1, 600)
    vote = certify_vote(table, truth, inequality=inequality, groups=groups)
    check_contract(vote.certificate, vote.gibbs_certificate)
    assert (vote.certificate.covers, vote.certificate.n_examples) == ("vote", 600 if groups is None else 200)
    assert vote.certificate.claim.observed == pytest.approx(np.mean(vote.predict(table) != truth))
    assert not vote.certificate.vacuous
    assert groups is None or vote.certificate.steps[0].rule != "occam_binomial"


@pytest.mark.parametrize("inequality", INEQUALITIES[1:])
def test_each_certificate_is_its_formula_with_delta_shared_among_its_events(inequality):
    table, truth = world(5, 0.25, 1000)
    prior = np.array([0.5, 0.2, 0.1, 0.1, 0.1])
    vote = certify_vote(table, truth, inequality=inequality, prior=prior)
    kl, delta = rel_entr(vote.weights, prior).sum(), 0.05 if inequality in ("first_order", "tandem") else 0.025
    wrong = (table != truth[:, None]) @ vote.weights
    same = sum((((table == label) & (table != truth[:, None])) @ vote.weights) ** 2 for label in range(3))

    def limit(losses, draws, inverse=bounds.kl_inverse):
        return inverse(losses.mean(), (draws * kl + np.log(bounds.xi(1000) / delta)) / 1000)

    upper, lower, tandem = limit(wrong, 1), limit(wrong, 1, bounds.kl_inverse_lower), limit(wrong**2, 2)
    mu = np.linspace(-1, 0.49, 14901)
    expected = {
        "first_order": 2 * upper,
        "tandem": 4 * tandem,
        "combined": min(2 * upper, 4 * limit((wrong**2 + same) / 2, 2)),
        "c_bound": 1 - (1 - 2 * upper) ** 2 / (1 - 2 * limit(2 * wrong * (1 - wrong), 2, bounds.kl_inverse_lower)),
        "cctnd": ((tandem - 2 * mu * np.where(mu < 0, upper, lower) + mu**2) / (0.5 - mu) ** 2).min(),
    }
    assert kl > 0.01
    assert vote.certificate.bound == pytest.approx(expected[inequality])
    assert vote.gibbs_certificate.bound == pytest.approx(tandem**0.5 if inequality == "tandem" else upper)
    assert sum(line.delta for line in ledger([vote.certificate, vote.gibbs_certificate])) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("n_voters", "settings"), [(200, {}), (200, {"prior_fraction": 0.3}), (3000, {"inequality": "first_order"})]
)
def test_coverage_among_so_many_coins_that_some_look_good(n_voters, settings):
    def trial(rng):
        table = rng.integers(2, size=(20, n_voters + 1))
        vote = certify_vote(table[:, 1:], table[:, 0], confidence_level=0.7, random_state=rng, **settings)
        return [(vote.certificate.bound, 0.5), (vote.gibbs_certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=0.7, trials=15)


@pytest.mark.parametrize("inequality", INEQUALITIES)
def test_exact_coverage_where_the_vote_is_as_bad_as_its_voters_allow(inequality):
    # On the rare kind of row the two voters tie, and the tie goes to the wrong label.
    kinds, chances = np.array([[1, 1, 1], [0, 1, 1]]), [0.9, 0.1]

    def judge(sample):
        vote = certify_vote(sample[:, :2], sample[:, 2], inequality=inequality, confidence_level=0.7)
        return judged(vote, kinds[:, :2], kinds[:, 2], chances)

    assert_covers_exactly(judge, kinds, chances, n=25, confidence_level=0.7)


def test_a_committee_leaves_out_useless_voters():
    good, truth = world(3, 0.1)
    table = np.hstack([np.zeros((len(truth), 8), dtype=int), good])
    vote = certify_vote(table, truth)
    assert vote.weights == pytest.approx([0] * 8 + [1 / 3] * 3)
    assert vote.certificate.steps[0].inputs["log_prior"] == pytest.approx(np.log(0.5 / 12 * 6 / 11**3))
    assert vote.certificate.bound < 0.05


@pytest.mark.parametrize("inequality", INEQUALITIES)
def test_a_voter_without_prior_mass_gets_no_weight(inequality):
    table, truth = world(3, 0.2, 500)
    table[:, 0] = truth
    assert certify_vote(table, truth, prior=[0, 2, 1], inequality=inequality).weights[0] == 0


@pytest.mark.parametrize("named", [dict, pd.Series])
def test_a_prior_with_names_is_read_by_name(named):
    vote = certify_vote({"a": [0], "b": [1]}, [1], prior=named({"b": 0, "a": 1}))
    assert vote.weights.tolist() == [1, 0]
    with pytest.raises(InputError, match="no entry for the candidate 'a'"):
        certify_vote({"a": [0], "b": [1]}, [1], prior=named({"b": 1}))


def test_the_learnt_prior_never_sees_the_certifying_rows():
    from riskcert.data.split import Split

    table, truth = world(6, 0.2, 400)
    first = certify_vote(table, truth, prior_fraction=0.25, random_state=3).certificate
    table[Split.draw(400, prior_fraction=0.25, random_state=3).certifying_rows, :3] = 9
    second = certify_vote(table, truth, prior_fraction=0.25, random_state=3).certificate
    assert first.evidence["prior"] == second.evidence["prior"] != (1 / 6,) * 6
    assert first.n_examples == 300


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_of_text_give_what_arrays_of_numbers_give(frame):
    table, truth = world(3, 0.2, 300)
    words = np.array(["ant", "bee", "cat"])
    columns = {name: words[column].tolist() for name, column in zip("abc", table.T, strict=True)}
    vote = certify_vote(frame({**columns, "truth": words[truth].tolist()}), "truth")
    plain = certify_vote(table, truth)
    assert (vote.names, vote.certificate.bound) == (("a", "b", "c"), plain.certificate.bound)
    reordered = frame(dict(reversed(columns.items())))
    assert vote.predict(reordered).tolist() == words[plain.predict(table)].tolist()
    assert vote.to_frame()["candidate"].to_list() == ["a", "b", "c"]
    with pytest.raises(InputError, match="lacks the voters"):
        vote.predict(frame({"a": ["ant"]}))


def test_sample_predict_draws_a_voter_for_each_row():
    vote = certify_vote(*world(3, 0.2, 300), inequality="tandem", prior=[5, 2, 1])
    picks = vote.sample_predict(np.tile([0, 1, 2], (20_000, 1)), random_state=0)
    assert np.bincount(picks) / 20_000 == pytest.approx(vote.weights, abs=0.015)


@pytest.mark.parametrize(
    ("table", "y", "settings", "message"),
    [
        ([[0, 1], [1, np.nan]], [0, 1], {}, "Column 1 has no label in row 1"),
        ({"a": ["a", np.nan]}, ["a", np.nan], {}, "y has no label in row 1"),
        ({"a": np.ma.array([0, 1], mask=[0, 1])}, [0, 1], {}, "'a' has no label in row 1"),
        ({"a": ["1", 1]}, ["1", "1"], {}, "'a' has 1 in row 1"),
        ({"a": [0, np.inf]}, [0, 1], {}, "'a' has inf in row 1"),
        ([["a", "b"], ["a", None]], ["a", "b"], {}, "Column 1 has no label in row 1"),
        ([[0.3, 0.7]], [0], {}, "not probabilities"),
        ([["0"], ["1"]], [0, 1], {}, "Text never equals a number"),
        ([[0], [1]], [0], {}, "Column 0 must have one label for each of the 1 rows"),
        ([[0], [1, 1]], [0, 1], {}, "rows of equal"),
        (np.zeros((0, 2)), [], {}, "at least one"),
        ({"y": [0]}, "y", {}, "no voters"),
        ({"a": [0]}, "y", {}, "names the column 'y'"),
        ({"a": [0] * 30, "id": range(30)}, [0] * 30, {}, "'id' has a different value"),
        (pd.DataFrame({"a": [0], "y": [1]}), pd.Series([1], name="y"), {}, "Pass y='y'"),
        (pl.DataFrame({"a": [0], "g": [1]}), [1], {"groups": pl.Series("g", [1])}, "Pass groups='g'"),
        ({"a": [2**53 + 1]}, [2.0**53], {}, "cannot be told apart"),
        ([[0, 1]], [0], {"prior": [1, -1]}, "prior is -1.0 for candidate 1"),
        ([[0, 1]], [0], {"prior": [1]}, "1 entries for 2"),
        ([[0, 1]], [0], {"inequality": "best"}, "inequality must"),
    ],
)
def test_bad_input_is_named(table, y, settings, message):
    with pytest.raises(InputError, match=message):
        certify_vote(table, y, **settings)


def test_a_voter_that_may_be_the_truth_is_pointed_out():
    table, truth = world(1, 0.2, 300)
    assert "'label' made no error" in certify_vote({"a": table[:, 0], "label": truth}, truth).summary()
    assert "no error" not in certify_vote(table, truth).summary()


@pytest.mark.parametrize("inequality", ["occam", "combined"])
@pytest.mark.parametrize("settings", [{}, {"prior": [3, 1, 1, 2], "prior_fraction": 0.3, "confidence_level": 0.9}])
@pytest.mark.parametrize("groups", [None, np.arange(600) ** 2 % 211], ids=["rows", "groups"])
def test_a_stored_certificate_is_made_again_from_the_data(inequality, settings, groups):
    table, truth = world(4, 0.1, 600)
    vote = certify_vote(table, truth, inequality=inequality, groups=groups, random_state=1, **settings)
    for certificate in from_json(vote.to_json()).certificates:
        again = replay_vote(certificate, table, truth, groups)
        assert (again.claim, again.steps) == (certificate.claim, certificate.steps)
    assert replay_vote(vote.certificate, table, np.roll(truth, 1), groups).bound > 0.5
    assert ("prior weights" in vote.certificate.claim.assumptions[-1]) == bool(settings)


def test_replaying_trusts_neither_the_recorded_prior_nor_the_weights():
    table, truth = world(3, 0.1, 600)
    certificate = certify_vote(table, truth).certificate
    tilted = [0.3334, 0.3333, 0.3333]
    assert replay_vote(with_evidence(certificate, {"weights": tilted, "prior": tilted}), table, truth).bound == 1
    for weights in ([1, 1, -1], [1, 1, 1], [1]):
        with pytest.raises(InputError, match="not shares"):
            replay_vote(with_evidence(certificate, {"weights": weights}), table, truth)
    with pytest.raises(InputError, match="without groups"):
        replay_vote(certificate, table, truth, np.arange(600))


def test_verify_recomputes_a_vote_from_its_table():
    table, truth = world(3, 0.1, 600)
    frame = pl.DataFrame({"a": table[:, 0], "b": table[:, 1], "c": table[:, 2], "y": truth, "g": np.arange(600) // 2})
    vote = certify_vote(frame, "y", groups="g")
    assert verify(vote, data=(frame, "y"), groups="g").recomputed
    assert verify(vote.to_json(), data=(frame, "y"), groups="g").recomputed
    for data, groups, message in [
        (frame.reverse(), "g", "not what was certified"),
        (frame.rename({"a": "z"}), "g", "not what was certified"),
        (frame.with_columns(g=pl.col("g") // 2), "g", "does not follow"),
        (frame.drop("g"), None, "with groups"),
    ]:
        assert message in repr(verify(vote, data=(data, "y"), groups=groups))
    for forged, message in [({"weights": [1.0, 0, 0]}, "does not follow"), ({"split": None}, "damaged")]:
        assert message in repr(verify(with_evidence(vote.certificate, forged), data=(frame, "y"), groups="g"))
    with pytest.raises(InputError, match=r"data=\(predictions, y\)"):
        verify(vote, data=frame)


def test_cifar(data_dir):
    table = pl.read_csv(data_dir / "results" / "cifar10_test_predicted_labels.csv").drop("image_index")
    first, second = table[:5000], table[5000:]
    vote = certify_vote(first, "target")
    assert np.mean(vote.predict(second) != second["target"].to_numpy()) < vote.certificate.bound < 0.04
