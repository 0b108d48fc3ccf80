"""What a script may rely on: truth values, and the claim and the refusals that guard a gate."""

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.certificate import wording
from riskcert.readers.arguments import table_from_means

EXAMPLE = np.arange(500)
TABLE = {"main": EXAMPLE < 400, "new": (EXAMPLE >= 12) & (EXAMPLE < 446), "same": EXAMPLE < 400}


def compared(baseline, challenger, **options):
    return rc.compare(scores={name: TABLE[name] for name in (baseline, challenger)}, baseline=baseline, **options)


def test_a_comparison_is_true_only_if_it_passed():
    results = compared("main", "new"), compared("main", "same", tolerance=0.05)
    results += compared("new", "main"), compared("main", "same")
    assert [(each.verdict, bool(each)) for each in results] == [
        ("better", True),
        ("no worse", True),
        ("worse", False),
        ("undecided", False),
    ]


def test_a_failed_slice_makes_a_better_result_false():
    result = compared("main", "new", by=np.where(EXAMPLE < 15, "de", "en"))
    assert (result.verdict, bool(result)) == ("better", False)
    assert {label: bool(gain) for label, gain in result.slices.items()} == {"de": False, "en": True}


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, True),
        ({"target_guarantee": 0.8}, True),
        ({"target_guarantee": 0.9}, False),
        ({"require": "toxic<=0.02", "metrics": {"toxic": TABLE}}, False),
        ({"baseline": "new", "pick": "main", "tolerance": 0.01}, False),
    ],
)
def test_a_choice_is_false_if_it_misses_a_mark(options, passes):
    assert bool(rc.select(scores=TABLE, **options)) == passes


def test_a_count_of_unlisted_candidates_says_what_it_cannot_pay_for():
    counted = compared("main", "new", candidates_tried=50), rc.select(scores=TABLE, candidates_tried=50)
    assert all(wording.WRITTEN_BEFORE_RESULTS in each.certificate.claim.assumptions for each in counted)
    assert wording.WRITTEN_BEFORE_RESULTS not in rc.select(scores=TABLE).certificate.claim.assumptions
    assert rc.verify(counted[1], data=TABLE).recomputed


def test_a_pilot_may_share_row_numbers_with_the_table_but_not_examples():
    def results(seed):
        scores = np.random.default_rng(seed).random((300, 5)) < 0.6
        return pl.DataFrame(scores * 1, schema=list("abcde")).with_row_index("id")

    def select_after(pilot):
        prior = rc.priors.from_pilot(rc.read(pilot, higher_is_better=True))
        return rc.select(rc.read(results(0), higher_is_better=True), prior=prior)

    assert select_after(results(1)).certificate.n_examples == 300
    for pilot in (results(0).head(100), results(0).tail(60).reverse().select("id", *"edcba")):
        with pytest.raises(rc.InputError, match="shares examples with this one"):
            select_after(pilot)


def test_a_pilot_may_hold_only_means():
    means = table_from_means(losses=None, scores=[0.5, 0.9, 0.5], n_examples=100, value_range=None, binary=True)
    assert rc.select(scores=TABLE, prior=rc.priors.from_pilot(means)).best == "new"
