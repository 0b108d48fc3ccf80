from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.stats import binom

from harness import assert_covers
from riskcert.certificate import Call
from riskcert.votes import ballots as ballots_module
from riskcert.votes.ballots import Ballots
from riskcert.votes.committees import log_mass
from riskcert.votes.inequalities import PAIRS, VoteBound, last_limit, share_out
from riskcert.votes.weights import best_weights


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("bagged", [False, True])
def test_each_voter_and_pair_is_scored_on_its_own_units(grouped, bagged, monkeypatch):
    monkeypatch.setattr(ballots_module, "_BLOCK", 16)
    rng = np.random.default_rng(0)
    votes, truth = rng.integers(4, size=(4, 90)), rng.integers(4, size=90)
    units = np.concatenate([np.arange(40), rng.integers(40, size=50)]) if grouped else np.arange(90)
    scored = rng.random((4, units.max() + 1)) < (0.6 if bagged else 2)
    ballots = Ballots(votes, truth, units if grouped else None, scored if bagged else None)
    wrong, sizes = votes != truth, []
    for i, j in product(range(4), repeat=2):
        shared = np.flatnonzero(scored[i] & scored[j])
        both = wrong[i] & wrong[j]
        by_row = np.array([both, wrong[i] ^ wrong[j], both * (0.5 + 0.5 * (votes[i] == votes[j]))])
        expected = np.mean([by_row[:, units == unit].mean(axis=1) for unit in shared], axis=0)
        assert (ballots.tandem[i, j], ballots.disagreement[i, j], ballots.plurality[i, j]) == pytest.approx(expected)
        sizes.append(len(shared))
    assert ballots.losses == pytest.approx(np.diag(ballots.tandem))
    assert (ballots.n, ballots.n_pairs) == (scored.sum(axis=1).min(), min(sizes))


@pytest.mark.parametrize("inequality", ["tandem", "cctnd"])
def test_a_pair_with_no_shared_rows_gives_the_bound_one(inequality):
    scored = np.array([np.arange(200) < 100, np.arange(200) >= 100])
    bound = VoteBound(inequality, Ballots(np.zeros((2, 200), int), np.zeros(200, int), None, scored), np.full(2, 0.5))
    assert last_limit(bound.limits(*bound.sums(bound.prior))[-2:-1], 0.05) == 1


def pairs_limit(inequality, ballots, prior, weights):
    """The certified limit on how often two voters, drawn by weight, both err."""
    call = Call(0.9)
    bound = VoteBound(share_out(call, inequality, common_rows=False), ballots, prior)
    return next(
        step.output
        for step in call.issue(bound.findings(weights, "it", "stated prior", (), prior=prior)[0]).steps
        if step.event == PAIRS
    )


@pytest.mark.parametrize("inequality", ["tandem", "combined", "cctnd"])
@pytest.mark.parametrize("ends", [(502, 498), (600, 300)])
def test_the_limit_on_pairs_covers_voters_that_share_few_rows(inequality, ends):
    # Two copies of a voter that errs on a fifth of all rows. They share 4, or 300, of the rows that score them.
    scored, halves = np.array([np.arange(1000) < ends[0], np.arange(1000) >= ends[1]]), np.full(2, 0.5)

    def trial(rng):
        votes = np.tile(rng.random(1000) < 0.2, (2, 1)).astype(int)
        return [(pairs_limit(inequality, Ballots(votes, np.zeros(1000, int), None, scored), halves, halves), 0.2)]

    assert_covers(trial, confidence_level=0.9, trials=40)


@pytest.mark.parametrize("inequality", ["tandem", "combined", "cctnd"])
def test_the_limit_on_pairs_covers_the_luckiest_of_countless_coins(inequality):
    # Countless voters err independently, each on 95% of all rows. Whatever the sample, a known share of them errs on
    # exactly 80% of it, and on every row 80% of those err. Five voters stand for them here, and a sixth for the rest.
    lucky = binom.pmf(400, 500, 0.95)
    votes = np.vstack([np.arange(500) % 5 != np.arange(5)[:, None], np.ones(500)]).astype(int)
    prior, weights = np.array([lucky / 5] * 5 + [1 - lucky]), np.array([0.2] * 5 + [0])
    assert pairs_limit(inequality, Ballots(votes, np.zeros(500, int)), prior, weights) >= 0.95**2


def test_the_tally_is_a_weighted_count_whatever_the_block(monkeypatch):
    monkeypatch.setattr(ballots_module, "_CELLS", 20)
    rng = np.random.default_rng(0)
    votes, weights, present = rng.integers(5, size=(6, 33)), rng.dirichlet(np.ones(6)), rng.random((6, 33)) < 0.7
    expected = [np.bincount(votes[:, row], weights * present[:, row]).argmax() for row in range(33)]
    assert ballots_module.plurality(votes, weights, present).tolist() == expected


@pytest.mark.parametrize("prior", [(0.6, 0.3, 0.1), (1 / 3,) * 3, (1.0, 0.0, 0.0), (0.5, 0.5)])
def test_all_votes_together_have_at_most_the_whole_mass(prior):
    committees = (seats for size in range(1, 17) for seats in combinations_with_replacement(range(len(prior)), size))
    votes = {prior} | {tuple(np.bincount(seats, minlength=len(prior)) / len(seats)) for seats in committees}
    assert 0.5 <= sum(np.exp(log_mass(np.array(vote), np.array(prior))) for vote in votes) <= 1


def test_the_mass_of_a_vote_belongs_to_its_exact_weights():
    prior = np.array([0.61, 0.29, 0.1])
    assert log_mass(prior, prior) == np.log(0.5)
    assert log_mass(np.array([2, 0, 1]) / 3, prior) == pytest.approx(np.log(0.5 / 12 * 3 * 0.61**2 * 0.1))
    assert log_mass(np.array([0.5 + 2**-53, 0.5 - 2**-53, 0]), prior) == -np.inf


@pytest.mark.parametrize("inequality", ["first_order", "tandem", "c_bound", "cctnd"])
def test_no_point_of_a_grid_beats_the_weights(inequality):
    wrong = np.random.default_rng(0).random((3, 3000)) < np.array([[0.1], [0.13], [0.2]])
    bound = VoteBound(inequality, Ballots(wrong.astype(int), np.zeros(3000, int)), np.array([0.2, 0.3, 0.5]))
    grid = [np.bincount(seats, minlength=3) / 40 for seats in combinations_with_replacement(range(3), 40)]
    on_grid = last_limit(bound.limits(*np.array([bound.sums(weights) for weights in grid]).T), 0.025)
    (call := Call(0.975)).share("each event", 1)
    assert last_limit(bound.limits(*bound.sums(best_weights(bound, call))), 0.025) <= on_grid.min() + 1e-6
