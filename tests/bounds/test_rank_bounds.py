"""The p-values of a ranking against an exact oracle, and Holm's procedure against its textbook form."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binomtest

from riskcert.bounds import ranks
from riskcert.bounds.dirichlet_tail import log_p_value
from riskcert.errors import InputError
from riskcert.scores.gaps import histogram_of


def exact_p(leads):
    """Pr(E_0 >= sum of lead_i E_i), by the race of exponentials, in rationals."""
    against = [Fraction(1), *(-Fraction(lead) for lead in leads if lead < 0)]
    in_favour = [Fraction(lead) for lead in leads if lead > 0]
    chances = [Fraction(0)] * (len(in_favour) + 1)
    for a in against:
        chances[0] = Fraction(1)
        for j, d in enumerate(in_favour, start=1):
            chances[j] = (a * chances[j - 1] + d * chances[j]) / (a + d)
    return float(chances[-1])


def from_sums(leads):
    gain, harm = leads.clip(0), (-leads).clip(0)
    sums = {"gain": gain.sum(), "harm": harm.sum(), "gain_squares": gain @ gain, "harm_squares": harm @ harm}
    return ranks.log_p_from_sums(**sums, n=len(leads))


def from_histogram(leads, levels):
    inputs = histogram_of(leads).coarsened(levels).inputs
    return ranks.log_p_from_histogram(**inputs, n=len(leads), mean_lead=leads.mean(), first_level=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_no_p_value_is_below_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    leads = rng.integers(-rng.integers(1, 9), rng.integers(2, 17), 30) / 16
    exact = math.log(exact_p(leads.tolist()))
    assert exact - 1e-12 <= from_histogram(leads, 256) <= exact + 1e-4
    assert from_histogram(leads, 4) >= exact
    assert from_sums(leads) >= exact


@pytest.mark.parametrize(("wins", "defeats"), [(0, 0), (0, 4), (9, 0), (46, 12), (30, 31)])
def test_the_sign_test_is_the_dirichlet_test_on_whole_leads(wins, defeats):
    p = math.exp(ranks.log_p_of_signs(gain=wins, harm=defeats, n=100))
    assert p == pytest.approx(exact_p([1] * wins + [-1] * defeats))
    assert not wins or p >= binomtest(wins, wins + defeats, alternative="greater").pvalue


def test_rounding_is_taken_off_again_among_many_leads():
    noise = np.random.default_rng(0).normal(0, 0.2, 100_000)
    leads = (noise - noise.mean() + 0.003).clip(-1, 1)
    exact = log_p_value(coefficients=-leads, counts=np.ones(len(leads)), top=1)
    assert exact < from_histogram(leads, 256) < 0.8 * exact < -10
    assert exact < from_sums(leads) < 0.7 * exact


def test_sums_that_no_leads_give_are_refused():
    with pytest.raises(InputError):
        ranks.log_p_from_sums(gain=60, harm=40, gain_squares=1, harm_squares=1, n=100)
    with pytest.raises(InputError):
        ranks.log_p_of_signs(gain=9.5, harm=0, n=100)


def shown_by_holm(p_of_pairs, size):
    ahead, behind = np.array(list(p_of_pairs)).T
    log_p = np.log(list(p_of_pairs.values()))
    shown = ranks.holm(ahead=ahead, behind=behind, log_p=log_p, n_candidates=size, delta=0.06)
    return set(map(tuple, np.argwhere(shown).tolist()))


def test_holm_steps_down_through_all_ordered_pairs():
    assert shown_by_holm({(0, 2): 0.0099, (1, 2): 0.0119}, 3) == {(0, 2), (1, 2)}
    assert shown_by_holm({(0, 2): 0.0099, (1, 2): 0.0121}, 3) == {(0, 2)}
    assert shown_by_holm({(0, 2): 0.0101, (1, 2): 0.0101}, 3) == set()
    assert shown_by_holm({(0, 2): 0.0099}, 4) == set()


def test_a_chain_of_pairs_gives_its_ends_and_a_ring_is_refused():
    assert shown_by_holm({(2, 1): 1e-9, (1, 0): 1e-9}, 3) == {(2, 1), (1, 0), (2, 0)}
    with pytest.raises(InputError, match="contradict"):
        shown_by_holm({(0, 1): 1e-9, (1, 0): 1e-9}, 2)
