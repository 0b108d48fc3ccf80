"""`select`, `certify` and `select_checkpoint` take one route, so the same losses give the same certificate."""

import numpy as np
import pytest

import riskcert as rc

RNG = np.random.default_rng(0)
WRONG = RNG.random((240, 3)) < [0.3, 0.2, 0.22]
GROUPS = np.arange(240) // 3


class Column:
    """Predicts its own column of X. With labels of 0, that column is its loss."""

    def __init__(self, place):
        self.place = place

    def predict(self, X):
        return X[:, self.place]


def by_select(wrong, **options):
    return rc.select(losses=wrong, **options)


def by_certify(wrong, **options):
    return rc.certify(
        [Column(j) for j in range(wrong.shape[1])], wrong.astype(int), np.zeros(len(wrong), int), **options
    )


def by_checkpoint(wrong, groups=None, **options):
    torch, rct = pytest.importorskip("torch"), pytest.importorskip("riskcert.torch")

    def module(place):
        layer = torch.nn.Linear(wrong.shape[1], 2)
        layer.weight.data, layer.bias.data = torch.zeros_like(layer.weight), torch.tensor([0.5, 0.0])
        layer.weight.data[1, place] = 1
        return layer

    data = torch.tensor(wrong, dtype=torch.float32), torch.zeros(len(wrong), dtype=torch.long)
    split = rct.Split(data, prior_fraction=0, groups=groups)
    return rct.select_checkpoint({j: module(j) for j in range(wrong.shape[1])}, split, progress=False, **options)


WAYS = pytest.mark.parametrize("way", [by_select, by_certify, by_checkpoint])


@pytest.mark.parametrize("way", [by_certify, by_checkpoint])
@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize(
    "options",
    [{}, {"prior": [1, 2, 9]}, {"candidates_tried": 1000}, {"prior": [0.01, 0.02, 0.09], "candidates_tried": 50}],
    ids=str,
)
def test_the_same_losses_give_the_same_certificates(way, groups, options):
    expected, found = by_select(WRONG, groups=groups, **options), way(WRONG, groups=groups, **options)
    assert found.best == expected.best
    for name in ("certificate", "gibbs_certificate"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        assert ours.bound == pytest.approx(theirs.bound, abs=1e-7)
        assert (ours.n_examples, ours.claim.n_candidates) == (theirs.n_examples, theirs.claim.n_candidates)


@WAYS
def test_a_prior_on_the_survivors_alone_is_refused(way):
    with pytest.raises(rc.InputError, match="all its mass to 3 of the 1,000"):
        way(WRONG, prior=[1, 1, 1], candidates_tried=1000)


@WAYS
def test_a_prior_that_leaves_next_to_nothing_for_the_others_is_warned_of(way):
    with pytest.warns(UserWarning, match="leaves 0.01 of its mass for the 997"):
        way(WRONG, prior=[0.33] * 3, candidates_tried=1000)


@WAYS
def test_a_pilot_on_the_same_examples_is_refused(way):
    with pytest.raises(rc.InputError, match="pilot must use other examples"):
        way(WRONG, prior=rc.priors.from_pilot(losses=WRONG))
