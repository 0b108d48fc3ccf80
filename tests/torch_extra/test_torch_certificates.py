"""The numbers in the certificates, against closed forms and in worlds whose risk is known."""

import math

import mpmath
import numpy as np
import pytest
import torch
from scipy.stats import beta, norm
from torch import nn

from harness import assert_covers, check_contract
from riskcert import bounds
from riskcert.certificate import ledger
from riskcert.torch import GaussianNetwork, Split, certify_holdout, select_checkpoint

pytestmark = [pytest.mark.usefixtures("seeded_torch"), pytest.mark.filterwarnings("ignore:These rows have now given")]


def linear(weights):
    module = nn.Linear(len(weights), 1, bias=False)
    module.weight.data = torch.tensor([list(weights)], dtype=torch.float32)
    return module


def gibbs_errors(random, inputs, labels):
    """The chance that a Gaussian linear classifier errs on each row."""
    mean, std = (part.double().numpy()[0] for part in random.laws["weight"])
    inputs = np.asarray(inputs, dtype=float)
    return norm.cdf(-(2 * np.asarray(labels) - 1) * (inputs @ mean) / np.sqrt(inputs**2 @ std**2))


def noisy_halfspace(n):
    inputs = torch.randn(n, 3)
    return inputs, (inputs @ torch.tensor([2.0, -1.0, 0.0]) + 0.4 * torch.randn(n) > 0).long()


def test_the_certificate_of_a_linear_model_agrees_with_the_closed_form():
    data, centre = noisy_halfspace(1000), [0.3, 0.0, -0.1]
    network = GaussianNetwork(linear(centre), Split(data, prior_fraction=0), prior_scale=0.5, random_state=0)
    result = network.fit(150, learning_rate=0.2).certify(n_draws=5_000_000, random_state=0)
    law = result.module.laws["weight"]
    with mpmath.workdps(40):
        triples = zip(*(map(mpmath.mpf, part[0].tolist()) for part in (*law, linear(centre).weight)), strict=True)
        kl = float(sum(mpmath.log(0.5 / s) + (s**2 + (m - c) ** 2) / 0.5 - 0.5 for m, s, c in triples))
    loss = gibbs_errors(result.module, *data).mean()
    exact = bounds.pac_bayes_kl(empirical_loss=loss, kl=kl, n=1000, delta=0.025)
    assert result.certificate.steps[1].inputs["kl"] == pytest.approx(kl, rel=1e-12)
    assert result.certificate.claim.observed == pytest.approx(loss, abs=4e-4)
    assert exact <= result.certificate.bound <= exact + 1e-3
    assert exact < 0.17


def test_kl_survives_a_million_weights_that_barely_move():
    inputs = torch.randn(4, 1000)
    network = GaussianNetwork(
        nn.Linear(1000, 1000, bias=False), Split((inputs, torch.zeros(4)), prior_fraction=0), prior_scale=1.0
    )
    network.spreads[0].data.fill_(1e-3)
    result = network.certify(n_draws=1)
    ratio = mpmath.mpf(result.module.stds[0][0, 0].item())
    with mpmath.workdps(40):
        expected = float(10**6 * ((ratio**2 - 1) / 2 - mpmath.log(ratio)))
    assert result.certificate.steps[1].inputs["kl"] == pytest.approx(expected, rel=1e-9)


def test_a_single_draw_pays_the_density_ratio_at_the_weights_it_returns():
    inputs, labels = noisy_halfspace(300)
    split = Split((inputs, labels), prior_fraction=0)
    network = GaussianNetwork(linear([0.3, 0, -0.1]), split, prior_scale=0.5, scale_grid=[0.5, 1, 2]).fit(40)
    mean, std = (part.numpy() for part in network.certify(n_draws=1).module.laws["weight"])
    result = network.certify_draw(candidates_tried=2, random_state=3)
    drawn = result.module.weight.double().numpy()
    ratio = (norm.logpdf(drawn, mean, std) - norm.logpdf(drawn, [0.3, 0, -0.1], 0.5)).sum()
    loss = ((result.module(inputs)[:, 0] > 0) != labels).double().mean().item()
    assert type(result.module) is nn.Linear
    assert result.certificate.covers == "single model"
    expected = bounds.kl_inverse(loss, (ratio + math.log(bounds.xi(300) * 6 / 0.05)) / 300)
    assert result.certificate.bound == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("tried", [1, 7])
def test_the_holdout_bound_is_the_binomial_tail_on_the_certifying_rows(data, split, build, tried):
    module = build()
    result = certify_holdout(module, split, candidates_tried=tried, batch_size=301)  # the last batch has one row
    wrong = module.eval()(data[0]).argmax(1) != data[1]
    errors = int(wrong.sum()) - sum(int(module(x[None]).argmax() != y) for x, y in split.prior_rows)
    assert result.certificate.n_examples == 302
    assert result.certificate.bound == pytest.approx(beta.isf(0.05 / tried, errors + 1, 302 - errors))


@pytest.mark.parametrize(
    ("rows_per_draw", "n_draws", "passes", "counted"),
    [(1, 1, 1, 103), (1, 207, 3, 309), (10, 30, 3, 30), (50, 10, 5, 10), (102, 100, 100, 100), (500, 7, 7, 7)],
)
def test_a_shared_draw_counts_once_and_a_short_last_batch_for_less(rows_per_draw, n_draws, passes, counted):
    inputs, labels = noisy_halfspace(103)
    module = linear([1.0, 0.5, 0.5])
    network = GaussianNetwork(module, Split((inputs, labels), prior_fraction=0), prior_scale=1e-9)
    certificate = network.certify(n_draws=n_draws, rows_per_draw=rows_per_draw, batch_size=50).certificate
    assert (certificate.evidence["passes"], certificate.steps[0].inputs["draws"]) == (passes, counted)
    assert certificate.claim.observed == pytest.approx(((module(inputs)[:, 0] > 0) != labels).double().mean().item())


@pytest.mark.parametrize("rows_per_draw", [1, 64])
def test_the_monte_carlo_limit_covers_where_one_draw_decides_every_row(rows_per_draw):
    data = torch.ones(65, 1), torch.ones(65)
    network = GaussianNetwork(linear([0.5]), Split(data, prior_fraction=0), prior_scale=1.0)

    def trial(rng):
        result = network.certify(confidence_level=0.8, n_draws=4, rows_per_draw=rows_per_draw, random_state=rng)
        return [(result.certificate.steps[0].output, norm.cdf(-0.5))]

    assert_covers(trial, confidence_level=0.9, trials=60)


@pytest.mark.parametrize("kind", ["gibbs", "draw", "holdout", "checkpoint"])
def test_coverage_where_the_model_can_memorise(kind):
    """An example is one of 60 one-hot points. Its label is 1 with a chance that depends on the point."""
    points, chances = torch.eye(60), np.linspace(0.3, 0.6, 60)

    def risk(module):
        positive = (
            gibbs_errors(module, points, np.zeros(60))
            if kind == "gibbs"
            else (module(points)[:, 0] > 0).detach().numpy()
        )
        return np.mean(positive * (1 - chances) + (1 - positive) * chances)

    def memorised(rows):
        return sum((2 * y - 1) * x for x, y in rows)

    def trial(rng):
        cells = rng.integers(60, size=80)
        data = points[cells], torch.tensor(rng.random(80) < chances[cells]).float()
        split = Split(data, prior_fraction=0.5, random_state=rng)
        module = linear(memorised(split.prior_rows))
        if kind == "checkpoint":
            modules = {
                str(k): linear(memorised(split.prior_rows) + torch.tensor(rng.normal(size=60))) for k in range(4)
            }
            choice = select_checkpoint(modules, split, confidence_level=0.8)
            return [(choice.certificate.bound, risk(modules[choice.best]))]
        if kind == "holdout":
            result = certify_holdout(module, split, confidence_level=0.8)
        else:
            network = GaussianNetwork(module, split, prior_scale=0.3)
            network.shifts[0].data += 4 * memorised(network.certifying_rows)  # the posterior may overfit as it likes
            options = {"confidence_level": 0.8, "random_state": rng}
            result = network.certify(n_draws=4000, **options) if kind == "gibbs" else network.certify_draw(**options)
        return [(result.certificate.bound, risk(result.module))]

    assert_covers(trial, confidence_level=0.8, trials=60)


def test_groups_are_the_unit_and_weigh_equally():
    # Ten large groups are always right and thirty single rows always wrong: 6% of rows, but 75% of groups.
    groups = [f"large {row // 47}" for row in range(470)] + list(range(30))
    labels = (torch.arange(500) < 470).long()
    split = Split((torch.ones(500, 1), labels), prior_fraction=0, groups=groups)
    network = GaussianNetwork(linear([1.0]), split, prior_scale=1e-3).fit(2)
    shared = network.certify(n_draws=50, rows_per_draw=8)
    results = [certify_holdout(linear([1.0]), split), network.certify(n_draws=400), shared, network.certify_draw()]
    assert [(r.certificate.n_examples, r.certificate.claim.observed) for r in results] == [(40, 0.75)] * 4
    assert all("per group" in str(result.certificate) for result in results)
    assert results[0].certificate.steps[0].rule == "dirichlet"
    assert [result.certificate.steps[0].inputs["draws"] for result in results[1:3]] == [400, 50]


def test_rows_within_a_group_are_sampled_evenly():
    labels = (torch.arange(40) % 4 > 0).long()
    split = Split((torch.ones(40, 1), labels), prior_fraction=0, groups=np.arange(40) // 4)
    result = GaussianNetwork(linear([1.0]), split, prior_scale=1e-3).certify(n_draws=20_000, random_state=0)
    assert result.certificate.claim.observed == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("options", "tried", "deltas"),
    [
        ({"prior_scale": 0.1}, 1, [0.025, 0.025]),
        ({"prior_scale": 0.1}, 5, [0.005, 0.005]),
        ({"scale_grid": [0.1, 0.2, 0.3, 0.4]}, 1, [0.025, 0.025 / 4]),
        ({"prior_scale": 0.3, "scale_grid": [0.1, 0.2, 0.1 + 0.2, 0.4]}, 2, [0.025 / 8, 0.025 / 8]),
        ({}, 1, [0.025, 0.001]),
    ],
)
def test_the_ledger_pays_for_the_grid_and_for_every_try(split, build, options, tried, deltas):
    certificate = GaussianNetwork(build(), split, **options).certify(n_draws=1, candidates_tried=tried).certificate
    assert [line.delta for line in ledger([certificate])] == pytest.approx(deltas)
    assert certificate.evidence["prior_scale"] in certificate.evidence["scale_grid"]


def test_a_graded_loss_for_regression():
    def capped_error(outputs, targets):
        return (outputs[:, 0] - targets).abs().clamp(max=1)

    inputs = np.random.default_rng(0).normal(size=(600, 2))
    split = Split((inputs, inputs @ [0.5, -0.2]), prior_fraction=0)
    network = GaussianNetwork(linear([0.0, 0.0]), split, prior_scale=0.3, loss=capped_error, random_state=0)
    before, after = network.certify(n_draws=6000), network.fit(100, learning_rate=0.3).certify(n_draws=6000)
    assert after.certificate.bound < 0.25 < 0.45 < before.certificate.bound
    assert "capped_error" in str(after.certificate)
    assert certify_holdout(linear([9.0, 9.0]), split, loss=capped_error).certificate.steps[0].rule == "dirichlet"


def test_every_kind_keeps_the_contract(split, build):
    network = GaussianNetwork(build(), split, scale_grid=[0.1, 0.3], random_state=0).fit(5)
    for result in network.certify(n_draws=1000), network.certify_draw(), certify_holdout(build(), split):
        check_contract(result.certificate)
        assert result.certificate.covers in result.summary()


def test_a_checkpoint_is_selected_on_the_certifying_rows_alone():
    data = noisy_halfspace(400)
    split, module = Split(data, prior_fraction=0.5), linear([0.0, 0.0, 1.0])

    def checkpoints():  # one module that changes between them, as in a training loop
        for name, weights in {"early": [0.0, 0, 1], "best": [2.0, -1, 0], "late": [1.0, 1, 0]}.items():
            module.weight.data = torch.tensor([weights])
            yield name, module

    choice = select_checkpoint(checkpoints(), split, method="occam", candidates_tried=9)
    alone = certify_holdout(linear([2.0, -1.0, 0.0]), split, candidates_tried=9)
    assert (choice.best, choice.certificate.n_examples) == ("best", 200)
    assert choice.certificate.bound == pytest.approx(alone.certificate.bound)


@pytest.mark.parametrize("kind", ["gibbs", "draw", "holdout"])
def test_coverage_when_rows_repeat_within_groups(kind):
    groups, module = np.repeat(np.arange(5), 300), linear([1.0, 0.5, 0.5])

    def trial(rng):
        data = rng.normal(size=(5, 3))[groups], rng.integers(2, size=5)[groups]
        split = Split(data, prior_fraction=0, groups=groups)
        if kind == "holdout":
            return [(certify_holdout(module, split, confidence_level=0.8).certificate.bound, 0.5)]
        network = GaussianNetwork(module, split, prior_scale=0.01)
        options = {"confidence_level": 0.8, "random_state": rng}
        result = network.certify(n_draws=1500, **options) if kind == "gibbs" else network.certify_draw(**options)
        return [(result.certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=0.8, trials=80)
