"""The default seed holds out fixed positions, which in sorted rows are no random sample."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from riskcert import InputError, verify
from riskcert.certificate.wording import UNSORTED_OR_RANDOM_SEED
from riskcert.torch import CertifiedModule, GaussianNetwork, Split, certify_holdout, select_checkpoint

pytestmark = pytest.mark.usefixtures("seeded_torch")

STORED = Path(__file__).parents[1] / "stored" / "release-0.2.0-sorted-networks"
REFUSAL = "order of the rows follows their targets"


class FromFiles(torch.utils.data.Dataset):
    """Like an ImageFolder, it gives its targets only row by row."""

    def __init__(self, targets):
        self._targets = torch.as_tensor(targets)
        self.reads = 0

    def __len__(self):
        return len(self._targets)

    def __getitem__(self, row):
        self.reads += 1
        return torch.ones(1), self._targets[row]


def as_pair(targets):
    return torch.ones(len(targets), 1), targets


def as_fields(targets):
    return {"x": torch.ones(len(targets), 1), "labels": targets}


def always_class_zero():
    module = nn.Linear(1, 1)
    nn.init.zeros_(module.weight)
    nn.init.constant_(module.bias, -1)
    return module


@pytest.mark.parametrize(("n", "prior_fraction", "risk"), [(40, 0.5, 0.35), (60, 0.5, 0.1), (100, 0.8, 0.14)])
def test_the_default_seed_is_wrong_on_sorted_rows_no_more_often_than_allowed(n, prior_fraction, risk):
    """Were all these samples certified, the three cases would fail 12%, 27% and 57% of the time."""
    chance_of_failure = 0.0
    for ones in range(n + 1):
        rows = as_pair(np.repeat([0, 1], [n - ones, ones]))
        try:
            split = Split(rows, prior_fraction=prior_fraction)
        except InputError:
            continue
        if certify_holdout(always_class_zero(), split, progress=False).certificate.bound < risk:
            chance_of_failure += stats.binom.pmf(ones, n, risk)
    assert chance_of_failure <= 0.05


SORTED_TARGETS = {
    "two classes": np.repeat([0, 1], 300),
    "a few rows": np.repeat([1, 0], 4),
    "a rare class": np.repeat([0, 1], [4998, 2]),
    "blocks in any order": np.repeat([2, 0, 1], 12),
    "two sorted parts": np.tile(np.repeat([0, 1], [40, 10]), 2),
    "many small classes": np.repeat(np.random.default_rng(0).permutation(100), 3),
    "one-hot": np.eye(3)[np.repeat([1, 2], 30)],
    "real numbers": np.linspace(0, 1, 50),
    "a noisy trend": np.linspace(0, 1, 900) + np.random.default_rng(0).normal(0, 0.1, 900),
}


@pytest.mark.parametrize("form", [as_pair, as_fields, FromFiles])
@pytest.mark.parametrize("targets", SORTED_TARGETS.values(), ids=SORTED_TARGETS)
def test_sorted_rows_are_refused_before_any_training_and_shuffled_ones_are_not(form, targets):
    with pytest.raises(InputError, match=REFUSAL):
        Split(form(targets), prior_fraction=0.5)
    Split(form(np.random.default_rng(1).permutation(targets)), prior_fraction=0.5)


def test_the_refusal_gives_a_fresh_seed_that_works():
    rows = as_pair(np.repeat([0, 1], 300))
    seeds = set()
    for options in ({}, {"random_state": 0}):
        with pytest.raises(InputError, match="already trained on the old split") as refusal:
            Split(rows, prior_fraction=0.5, **options)
        seeds.add(int(re.search(r"random_state=(\d+)", str(refusal.value))[1]))
    assert len(seeds) == 2

    split = Split(rows, prior_fraction=0.5, random_state=seeds.pop())
    module = always_class_zero()
    for result in (certify_holdout(module, split), select_checkpoint({"only": module}, split)):
        assert UNSORTED_OR_RANDOM_SEED in result.certificate.claim.assumptions


def test_order_does_not_matter_when_every_row_certifies():
    split = Split(as_pair(np.repeat([0, 1], 300)), prior_fraction=0)
    assert UNSORTED_OR_RANDOM_SEED not in certify_holdout(always_class_zero(), split).certificate.claim.assumptions


def test_with_groups_it_is_their_order_that_counts():
    groups = np.repeat(np.arange(60), 10)
    classes = np.repeat([0, 1], 30)
    with pytest.raises(InputError, match=REFUSAL):
        Split(as_pair(classes[groups]), prior_fraction=0.5, groups=groups)
    shuffled = np.random.default_rng(0).permutation(classes)
    Split(as_pair(shuffled[groups]), prior_fraction=0.5, groups=groups)


@pytest.mark.parametrize("certify", [certify_holdout, lambda module, split: select_checkpoint({"only": module}, split)])
def test_an_order_that_the_sample_of_a_large_dataset_misses_is_refused_when_certifying(certify):
    targets = np.zeros(30_000, int)
    targets[1:14] = 1  # These lie between the first two rows of the sample.
    data = FromFiles(targets)
    split = Split(data, prior_fraction=0.5)
    assert data.reads < 2100
    with pytest.raises(InputError, match=REFUSAL):
        certify(always_class_zero(), split)


def test_networks_stored_on_sorted_rows_load_and_verify_but_get_no_new_certificate():
    rows = (torch.arange(200.0)[:, None] / 256, torch.arange(200) // 100)
    assert verify(CertifiedModule.load(STORED / "holdout.safetensors", nn.Linear(1, 2)), data=rows)
    network = GaussianNetwork.load(STORED / "posterior.safetensors", nn.Linear(1, 2), rows)
    for action in (network.fit, network.certify, network.certify_draw):
        with pytest.raises(InputError, match=REFUSAL):
            action()
