"""Modules and data as people write them: mixed precision, text, tokenizers, checkpointing and unusual tensors."""

from collections import OrderedDict, UserDict
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn
from torch.utils.checkpoint import checkpoint

import riskcert as rc
from riskcert.torch import CertifiedModule, GaussianNetwork, Split, certify_holdout, select_checkpoint

pytestmark = pytest.mark.usefixtures("seeded_torch")


class Faint(nn.Module):
    """One weight, as small as the noise on it: under that noise it errs with probability Phi(-0.6)."""

    def __init__(self, weight, inside=None):
        super().__init__()
        self.layer, self.inside = nn.Linear(1, 1, bias=False), inside
        nn.init.constant_(self.layer.weight, weight)

    def forward(self, x):
        if self.inside == "cast":
            return nn.functional.linear(x.half(), self.layer.weight.half())
        with torch.autocast("cpu", self.inside) if self.inside else nullcontext():
            return self.layer(x)


def signs(size=1.0):
    labels = torch.arange(400) % 2
    return (2.0 * labels[:, None] - 1) * size, labels


@pytest.mark.parametrize("outside", [None, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("inside", [None, torch.float16, torch.bfloat16, "cast"])
def test_the_noise_survives_half_precision(outside, inside):
    inputs, labels = signs()
    with torch.autocast("cpu", outside) if outside else nullcontext():
        network = GaussianNetwork(Faint(6e-5, inside), Split((inputs, labels), prior_fraction=0), prior_scale=1e-4)
        result = network.certify(n_draws=8000, random_state=0)
        deployed = (result.module(inputs.repeat(20, 1))[:, 0] > 0) != labels.repeat(20)
    assert result.certificate.claim.observed == pytest.approx(norm.cdf(-0.6), abs=0.02)
    assert deployed.float().mean() == pytest.approx(norm.cdf(-0.6), abs=0.02)


def test_the_noise_survives_inputs_whose_squares_underflow():
    network = GaussianNetwork(Faint(6e-5), Split(signs(1e-22), prior_fraction=0), prior_scale=1e-4)
    observed = network.certify(n_draws=8000, random_state=0).certificate.claim.observed
    assert observed == pytest.approx(norm.cdf(-0.6), abs=0.02)


def test_a_fixed_module_is_scored_as_it_runs_without_autocast():
    inputs, labels = signs()
    split = Split((inputs, 1 - labels), prior_fraction=0)  # always wrong, but for the zeros of half precision
    with torch.autocast("cpu", torch.float16):
        assert certify_holdout(Faint(1e-9), split).certificate.claim.observed == 1
        assert select_checkpoint({"a": Faint(1e-9)}, split).certificate.claim.observed == 1


def test_a_random_module_that_was_cast_to_half_refuses():
    result = GaussianNetwork(Faint(6e-5), Split(signs(), prior_fraction=0), prior_scale=1e-4).certify(n_draws=1)
    with pytest.raises(rc.InputError, match="half precision"):
        result.module.half()(signs()[0].half())


class Classifier(nn.Module):
    """Called, and answering, as a Hugging Face classifier is."""

    def __init__(self, result):
        super().__init__()
        self.embed, self.head, self.result = nn.Embedding(4, 2), nn.Linear(2, 2), result
        self.embed.weight.data = torch.tensor([[9.0, 0], [1, 0], [0, 1], [0, 0]])
        self.head.weight.data, self.head.bias.data = torch.eye(2), torch.zeros(2)

    def forward(self, input_ids=None, attention_mask=None, labels=None):
        assert labels is None
        return self.result(logits=self.head((self.embed(input_ids) * attention_mask[..., None]).sum(1)))


def tokens():
    """Right on nine rows in ten, if the padding is masked."""
    said = torch.arange(200) % 2
    ids = torch.stack([said + 1, torch.full((200,), 3), torch.zeros(200, dtype=torch.long)], 1)
    return UserDict(input_ids=ids, attention_mask=(ids > 0).long()), said ^ (torch.arange(200) < 20)


def as_rows(fields, labels):
    lists = {name: values.tolist() for name, values in fields.items()}
    return [{"text": "a", "label": int(label), **{k: v[i] for k, v in lists.items()}} for i, label in enumerate(labels)]


@pytest.mark.parametrize("result", [SimpleNamespace, OrderedDict])
@pytest.mark.parametrize(
    "form",
    [
        lambda fields, labels: (fields, labels),
        lambda fields, labels: (UserDict({k: v.tolist() for k, v in fields.items()}), labels.tolist()),
        lambda fields, labels: UserDict(**fields, labels=labels),
        as_rows,
    ],
)
def test_a_tokenizers_output_and_result_objects_need_no_wrappers(form, result):
    fields, labels = tokens()
    module, split = Classifier(result), Split(form(fields, labels), prior_fraction=0)
    held = certify_holdout(module, split)
    assert held.certificate.claim.observed == pytest.approx(0.1)
    assert rc.verify(held, data=(fields, labels)).recomputed
    network = GaussianNetwork(module, split, parameters="head", prior_scale=0.01).fit(steps=2)
    random = network.certify(n_draws=400)
    assert random.certificate.claim.observed == network.certify_draw().certificate.claim.observed == pytest.approx(0.1)
    assert (random.module(fields).argmax(1) != labels).sum() == 20
    assert random.module.sampler.vectorises


def test_fields_that_do_not_fit_are_named():
    fields, labels = tokens()
    with pytest.raises(rc.InputError, match="'input_ids' have rows of unequal lengths"):
        Split(({"input_ids": [[1, 2], [1]]}, [0, 1]), prior_fraction=0)
    with pytest.raises(rc.InputError, match=r"'input_ids' and targets have shapes \(200, 3\) and \(5,\)"):
        Split((fields, labels[:5]), prior_fraction=0)
    with pytest.raises(rc.InputError, match="unexpected keyword argument 'offsets'"):
        certify_holdout(Classifier(dict), Split(({**fields, "offsets": labels}, labels), prior_fraction=0))


class ReadsText(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(1, 1)

    def forward(self, x):
        return self.layer(x["x"]) + torch.tensor([[50.0 if word == "yes" else -50.0] for word in x["text"]])


def test_a_text_field_stays_with_its_row():
    rows = [({"x": torch.ones(1), "text": "no" if row % 3 else "yes"}, int(row % 3 == 0)) for row in range(60)]
    split = Split(rows, prior_fraction=0)
    network = GaussianNetwork(ReadsText(), split).fit(steps=2)
    for result in certify_holdout(ReadsText(), split), network.certify(n_draws=120), network.certify_draw():
        assert result.certificate.claim.observed == 0


class Checkpointed(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.first, self.middle, self.head, self.reentrant = (
            nn.Linear(4, 4),
            nn.Linear(4, 4),
            nn.Linear(4, 3),
            reentrant,
        )

    def forward(self, x):
        return self.head(checkpoint(lambda z: self.middle(z).tanh(), self.first(x), use_reentrant=self.reentrant))


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_works_unless_it_would_recompute_random_weights(split, reentrant):
    module = Checkpointed(reentrant)
    assert rc.verify(certify_holdout(module, split))
    assert rc.verify(GaussianNetwork(module, split, parameters="head").fit(steps=2).certify(n_draws=1))
    with pytest.raises(rc.InputError, match="activation checkpointing"):
        GaussianNetwork(module, split).fit(steps=2)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.uint32, np.uint64, np.int8, np.float16])
def test_targets_of_any_numeric_type_give_the_same_certificates(data, build, kind):
    module = build()

    def bounds(targets):
        split = Split((data[0], targets), prior_fraction=0.25)
        network = GaussianNetwork(module, split, random_state=0).fit(steps=2)
        results = certify_holdout(module, split), network.certify(n_draws=700, random_state=0)
        return [result.certificate.bound for result in results]

    assert bounds(data[1].numpy().astype(kind)) == bounds(data[1])


class Buffered(nn.Module):
    def __init__(self, buffer):
        super().__init__()
        self.layer = nn.Linear(4, 3)
        self.register_buffer("mix", buffer)

    def forward(self, x):
        return self.layer(x) @ self.mix.to_dense().abs().float()


@pytest.mark.parametrize("kind", ["sparse", torch.complex64, torch.complex128])
def test_sparse_and_complex_buffers_are_saved(data, split, kind, tmp_path):
    def build(size=1):
        return Buffered((size * torch.eye(3)).to_sparse() if kind == "sparse" else (size * 1j * torch.eye(3)).to(kind))

    certify_holdout(build(), split).save(tmp_path / "fixed")
    assert rc.verify(CertifiedModule.load(tmp_path / "fixed", build()), data=data).recomputed
    GaussianNetwork(build(), split).save(tmp_path / "network")
    assert rc.verify(GaussianNetwork.load(tmp_path / "network", build(), data).certify(n_draws=1))
    if kind == "sparse":
        with pytest.raises(rc.InputError, match="sparse 'mix' has other values"):
            CertifiedModule.load(tmp_path / "fixed", build(2))
    else:
        assert torch.equal(CertifiedModule.load(tmp_path / "fixed", build(2)).module.mix, build().mix)


def test_a_recurrent_module_trains_without_cudnn(split):
    used_cudnn = set()

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(1, 3, batch_first=True)

        def forward(self, x):
            if torch.is_grad_enabled():
                used_cudnn.add(torch.backends.cudnn.enabled)
            return self.lstm(x[..., None])[0][:, -1]

    network = GaussianNetwork(Recurrent(), split, prior_scale=0.1).fit(steps=2)
    assert used_cudnn == {False}
    assert torch.backends.cudnn.enabled
    assert all(shift.any() for shift in network.shifts)


def test_a_recurrent_module_trains_whatever_precision_is_set_for_convolutions(split, request):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = nn.GRU(1, 3, batch_first=True)

        def forward(self, x):
            return self.gru(x[..., None])[0][:, -1]

    if not hasattr(torch.backends.cudnn, "conv"):
        pytest.skip("This release of torch has one precision for all layers")
    before = torch.backends.cudnn.conv.fp32_precision
    request.addfinalizer(lambda: setattr(torch.backends.cudnn.conv, "fp32_precision", before))
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    network = GaussianNetwork(Recurrent(), split, prior_scale=0.1).fit(steps=2)
    assert all(shift.any() for shift in network.shifts)
    assert (torch.backends.cudnn.enabled, torch.backends.cudnn.conv.fp32_precision) == (True, "ieee")
