"""Certificates for networks on MNIST and Fashion-MNIST, and the speed of the Monte-Carlo step."""

import copy
import sys
from typing import NamedTuple

import torch
from torch import nn

import riskcert.torch as rct
from benchmarks import harness, mnist
from benchmarks.harness import Target, cpu_timed

CONFIDENCE = 0.965
PUBLISHED_PASSES = 150_000
CERTIFY = {"confidence_level": CONFIDENCE, "random_state": 0}


class Row(NamedTuple):
    prior: str
    predictor: str
    n: int
    kl: float | str
    observed: float
    bound: float
    test_error: float
    seconds: int


def scaled(full):
    return max(full // 25, 1) if harness.quick() else full


@torch.no_grad()
def row(prior, predictor, work, test, earlier_seconds=0.0):
    result, seconds = cpu_timed(work)
    certificate = result.certificate
    wrong = torch.cat([result.module(part).argmax(1) for part in test[0].split(500)]) != test[1]
    inputs = certificate.steps[-1].inputs
    kl = inputs.get("kl", inputs.get("log_density_ratio"))
    figures = certificate.claim.observed, certificate.bound, wrong.double().mean().item()
    total = round(seconds + earlier_seconds)
    return Row(prior, predictor, certificate.n_examples, "-" if kl is None else round(kl, 1), *figures, total)


def learnt_prior(train, test):
    torch.manual_seed(0)
    split = rct.Split(train, prior_fraction=0.5)
    module, seconds = cpu_timed(lambda: mnist.train_prior(mnist.BatchNormCnn(), split.prior_rows, epochs=scaled(25)))

    def gibbs(parameters, n_draws):
        network = rct.GaussianNetwork(module, split, parameters=parameters, prior_scale=0.001, random_state=0)
        return network.fit(scaled(100)).certify(n_draws=scaled(n_draws), candidates_tried=2, **CERTIFY)

    works = {
        "CNN, Gaussian dense layers": lambda: gibbs("head", 1_500_000),
        "CNN, every weight Gaussian": lambda: gibbs(None, 60_000),
        "CNN, the prior's own hold-out bound": lambda: rct.certify_holdout(module, split, confidence_level=CONFIDENCE),
    }
    return [row("learnt", predictor, work, test, seconds) for predictor, work in works.items()]


def data_free_prior(name, module, prepare, train, test, *, prior_scale, steps, batch_size, n_draws):
    def prepared(data):
        return torch.cat([prepare(images) for images in data[0].split(500)]), data[1]

    def trained():
        split = rct.Split(prepared(train), prior_fraction=0)
        network = rct.GaussianNetwork(module, split, prior_scale=prior_scale, random_state=0)
        return network.fit(scaled(steps), batch_size=batch_size)

    (network, seconds), test = cpu_timed(trained), prepared(test)
    return [
        row("data-free", name, lambda: network.certify(n_draws=scaled(n_draws), **CERTIFY), test, seconds),
        row("data-free", "the same, one draw of the weights", lambda: network.certify_draw(**CERTIFY), test, seconds),
    ]


def features(train, test):
    head = nn.Linear(784, 10, bias=False)
    nn.init.zeros_(head.weight)
    name = "Gaussian linear head on oriented gradients, **tuned on MNIST's test images**"
    settings = {"prior_scale": 1.0, "steps": 4000, "batch_size": 512, "n_draws": 6_000_000}
    return data_free_prior(name, head, mnist.gradient_features, train, test, **settings)


def plain_network(train, test):
    torch.manual_seed(0)
    name = "plain CNN on pixels standardised per image, every weight Gaussian"
    settings = {"prior_scale": 0.05, "steps": 6000, "batch_size": 128, "n_draws": 120_000}
    return data_free_prior(name, mnist.plain_cnn(), mnist.standardise, train, test, **settings)


@torch.no_grad()
def full_pass(module, drawn, scale, data):
    """One step of the usual method: draw all the weights once, and score every row with them."""
    for weight, mean in zip(drawn.parameters(), module.parameters(), strict=True):
        weight.normal_(0, scale).add_(mean)
    batches = zip(data[0].split(1000), data[1].split(1000), strict=True)
    return sum(int((drawn(images).argmax(1) != labels).sum()) for images, labels in batches)


def monte_carlo_speed(train):
    torch.manual_seed(0)
    module, scale = mnist.dense_network(), 0.03
    network = rct.GaussianNetwork(module, rct.Split(train, prior_fraction=0), prior_scale=scale)
    result, ours = cpu_timed(lambda: network.certify(n_draws=PUBLISHED_PASSES, **CERTIFY))
    drawn = copy.deepcopy(module)
    one_pass = min(cpu_timed(lambda: full_pass(module, drawn, scale, train))[1] for _ in range(5))
    theirs = one_pass * PUBLISHED_PASSES
    draws = result.certificate.steps[0].inputs["draws"]
    remark = (
        f"Monte Carlo, on a 784-600-600-600-10 network with every weight Gaussian: `certify` made {draws:,} "
        f"independent draws in {ours:.1f} s of CPU. The fastest of five full passes took {one_pass:.2f} s, so "
        f"{PUBLISHED_PASSES:,} would take {theirs / 3600:.0f} hours. The margin depends on the number of draws alone."
    )
    return theirs / ours, remark


def images(folder):
    parts = mnist.load(folder, "train"), mnist.load(folder, "t10k")
    return [[each[: len(each) // 10] for each in part] for part in parts] if harness.quick() else parts


def main():
    if not mnist.FASHION.is_dir():
        sys.exit("Fashion-MNIST is missing: install Debian's package dataset-fashion-mnist.")
    torch.set_num_threads(1)
    digits, clothes = images(harness.data_dir() / "mnist"), images(mnist.FASHION)
    works = learnt_prior, features, plain_network
    (learnt, tuned, plain), fashion = ([work(*data) for work in works] for data in (digits, clothes))
    speed_up, remark = monte_carlo_speed(digits[0])
    header = ["Predictor", "Certifying rows", "KL", "Observed error", "Certificate", "Test error", "CPU, s"]
    harness.section(
        "Networks",
        f"""{len(digits[0][1]):,} training images, one seed, at a total failure probability of 0.035 for each row; the
        two learnt Gibbs rows share theirs. Every setting was chosen on MNIST's 10,000 labelled test images and the
        prior's rows, so its test error is a check, not an unbiased estimate. Fashion-MNIST gets the same settings, with
        nothing retuned. Times are CPU time on one thread, and include training. For one draw, KL is the log density
        ratio. The published certificates are, on MNIST, 0.0155 with a learnt prior (Pérez-Ortiz et al. 2021) and 0.116
        with a data-free one (Lotfi et al. 2022); on Fashion-MNIST, 0.242 by a recursive bound that starts from a
        data-free one (Wu et al. 2024).""",
        [
            Target("MNIST, learnt prior, Gaussian dense layers", learnt[0].bound, "at most", 0.0110),
            Target("MNIST, data-free prior, features tuned on test images", tuned[0].bound, "at most", 0.116),
            Target("Fashion-MNIST, data-free prior, the same features", fashion[1][0].bound, "at most", 0.242),
            Target("Fashion-MNIST, data-free prior, plain CNN", fashion[2][0].bound, "at most", 0.242),
            Target("Monte Carlo: CPU time of 150,000 full passes / ours", speed_up, "at least", 1000),
        ],
        f"Neither MNIST figure shows a better bound than the published ones. {learnt[0].bound:.2%} has KL = "
        f"{learnt[0].kl:g}: it shows a better network, whose plain hold-out bound is tighter still. "
        f"{tuned[0].bound:.1%} uses features tuned on labelled test images. The like-for-like figure, one plain CNN on "
        f"pixels, is {plain[1].bound:.2%} against the published 11.6%. It rests on one draw of the weights, which can "
        "move it by over a point.",
        harness.table(["MNIST: prior", *header], [*learnt, *tuned, *plain]),
        harness.table(["Fashion-MNIST: prior", *header], [each for rows in fashion for each in rows]),
        "Fashion-MNIST's test images are harder than its held-out training images, also for a network that riskcert "
        "never sees. A certificate is about images like the training ones, so the test error can lie above it.",
        remark,
    )


if __name__ == "__main__":
    main()
