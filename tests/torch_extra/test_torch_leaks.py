"""Ordinary slips that would give a false certificate."""

import copy
import warnings

import numpy as np
import pytest
import torch
from torch import nn

from riskcert import InputError, select
from riskcert.torch import CertifiedModule, GaussianNetwork, Split, certify_holdout, select_checkpoint, smooth_error

pytestmark = pytest.mark.usefixtures("seeded_torch")
every_entry = pytest.mark.parametrize(
    "certify",
    [
        GaussianNetwork,
        certify_holdout,
        lambda module, split, **options: select_checkpoint({1: module}, split, **options),
    ],
)


@every_entry
def test_a_posteriors_weights_cannot_be_certified_again_on_the_same_data(data, split, build, certify, tmp_path):
    network = GaussianNetwork(build(), split, parameters="4", prior_scale=1e-6)
    random, drawn = network.certify(n_draws=1), network.certify_draw()
    drawn.save(tmp_path / "drawn")
    loaded = CertifiedModule.load(tmp_path / "drawn", build())
    transplanted = nn.Sequential(nn.Linear(4, 8), copy.deepcopy(drawn.module[4]))
    for module in drawn.module, random.module.centre, loaded.module, transplanted:
        for rows in split, Split(data, prior_fraction=0.5, random_state=1):
            with pytest.raises(InputError, match="on these same data"):
                certify(module, rows)
    for module in network, random.module:  # with so little noise, they look like fixed modules
        with pytest.raises(InputError, match="draws its weights at random"):
            certify(module, split)


def test_fresh_data_and_the_parts_that_did_not_learn_can_be_certified(data, split, build):
    module = build()
    drawn = GaussianNetwork(module, split, parameters="4").certify_draw().module
    fresh = Split((torch.randn(403, 4), data[1]), prior_fraction=0)
    assert certify_holdout(drawn, fresh).certificate.n_examples == 403
    for unseen in module, drawn[:1]:
        assert certify_holdout(unseen, split, candidates_tried=2).certificate.n_examples == 302


@pytest.mark.parametrize("kind", ["gibbs", "draw", "holdout"])
def test_more_certificates_than_were_paid_for_give_a_warning(split, build, kind):
    modules = [build() for _ in range(3)]

    def certify(number):
        if kind == "holdout":
            return certify_holdout(modules[number], split, candidates_tried=2)
        network, options = GaussianNetwork(modules[0], split, prior_scale=0.1), {"random_state": number}
        if kind == "draw":
            return network.certify_draw(candidates_tried=2, **options)
        return network.certify(n_draws=1, candidates_tried=2, **options)

    with warnings.catch_warnings(action="error"):
        for number in 0, 1, 0, 1:  # the same certificate again is not another try
            certify(number)
    with pytest.warns(UserWarning, match="given 3 certificates of this kind, and this one pays for 2") as caught:
        certify(2)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_each_scale_of_a_grid_may_be_certified(split, build):
    module, grid = build(), [0.1, 0.2]
    results = [GaussianNetwork(module, split, prior_scale=one, scale_grid=grid).certify_draw() for one in grid]
    assert [result.certificate.steps[0].delta for result in results] == pytest.approx([0.025, 0.025])


def by_the_batchs_largest(outputs, targets):
    errors = (outputs[:, 0] - targets).abs()
    return errors / errors.max()


@every_entry
@pytest.mark.parametrize(
    ("loss", "message"),
    [(smooth_error, "other rows of its batch"), (by_the_batchs_largest, "other rows"), ("accuracy", "give a function")],
)
def test_a_loss_that_is_not_a_function_of_one_row_is_refused(split, build, certify, loss, message):
    with pytest.raises(InputError, match=message):
        certify(build(), split, loss=loss)


def test_a_loss_with_parameters_is_not_trained_on_the_certifying_rows(split, build):
    class Tolerant(nn.Module):
        def __init__(self):
            super().__init__()
            self.slack = nn.Parameter(torch.zeros(()))

        def forward(self, outputs, targets):
            return torch.sigmoid((outputs[:, 0] - targets).abs() - self.slack)

    loss = Tolerant()
    GaussianNetwork(build(), split, loss=loss).fit(5)
    assert loss.slack == 0


class Indirect(nn.Module):
    def __init__(self, by_lambda):
        super().__init__()
        self.layer = nn.Linear(4, 3)
        self.weights = [self.layer.weight]
        self.run = (lambda x: self.layer(x)) if by_lambda else None

    def forward(self, x):
        return self.run(x) if self.run else self.layer(x) + x @ self.weights[0].T


@every_entry
def test_a_copy_that_still_computes_with_the_original_is_refused(split, certify):
    with pytest.raises(InputError, match=r"parameter of shape \(3, 4\) through a plain list, a lambda"):
        certify(Indirect(by_lambda=True), split)


def test_an_alias_that_would_read_the_posteriors_mean_without_noise_is_refused(split):
    module = Indirect(by_lambda=False)
    with pytest.raises(InputError, match="plain list"):
        GaussianNetwork(module, split)
    assert GaussianNetwork(module, split, parameters="layer.bias").certify_draw().certificate.n_examples == 302


@pytest.mark.parametrize("names", [("id", "group", "epoch"), (2, 0, 1)])
def test_checkpoints_keep_their_names_whatever_they_are(data, names):
    modules = [nn.Linear(4, 3, bias=False) for _ in names]
    modules[1].weight.data = torch.tensor([[-1.0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
    losses = np.column_stack([(module(data[0]).argmax(1) != data[1]).numpy() for module in modules])
    split = Split(data, prior_fraction=0)
    choice = select_checkpoint(dict(zip(names, modules, strict=True)), split, baseline=names[2])
    expected = select(losses=losses, baseline=2)
    assert (choice.best, expected.best) == (names[1], 1)
    assert [each.bound for each in choice._certificates()] == [each.bound for each in expected._certificates()]
    assert choice.certificate.evidence["split"]["seed"] == 0


@pytest.mark.parametrize("wrap", [lambda module: module, lambda module: [module]])
def test_checkpoints_without_names_are_refused(split, wrap):
    with pytest.raises(InputError, match="Linear without a name"):
        select_checkpoint(wrap(nn.Linear(4, 3)), split)


def test_a_slice_stacks_the_prior_rows_alone(split):
    inputs, targets = split.prior_rows[:]
    assert torch.equal(inputs, torch.stack([x for x, _ in split.prior_rows]))
    assert targets.shape == (101,)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_the_probe_accepts_a_transformer_whose_fast_path_zeroes_its_padding(split):
    class Padded(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 1)

        def forward(self, x):
            padding = torch.tensor([False, True]).expand(len(x), 2)
            return self.encoder(torch.stack([x, -x], 1), src_key_padding_mask=padding).sum(1)

    assert certify_holdout(Padded(), split).certificate.n_examples == 302
