"""A Gaussian prior and posterior over the parameters of an unmodified module."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from riskcert import bounds
from riskcert.certificate import Call, total_delta
from riskcert.checks import positive, whole
from riskcert.data.seeds import RandomState, resolve_seed, stream
from riskcert.errors import InputError
from riskcert.store.atomic import PathLike
from riskcert.torch import _files
from riskcert.torch._calling import without_autocast
from riskcert.torch._data import Split, check_split
from riskcert.torch._kl_inverse import kl_inverse
from riskcert.torch._losses import Loss, smooth_error
from riskcert.torch._modules import DrawsWeights, frozen_copy, random_names, state_digest, uncompiled
from riskcert.torch._posterior import RandomModule, gaussian_kl
from riskcert.torch._probe import probe
from riskcert.torch._result import CertifiedModule, certified
from riskcert.torch._reuse import check_unseen, mark
from riskcert.torch._sampling import Gaussian, Noise, Sampler
from riskcert.torch._training import check_trainable, choose_starting_scale, minimise_bound, scale_options

# Standard deviations learn this much slower than means, so that one learning rate suits both.
_SPREAD_RATE = 0.1


class GaussianNetwork(DrawsWeights):
    """A module with Gaussian weights, to be trained on a PAC-Bayes bound and then certified.

    The prior is centred on the module's present weights, which are copied and never change. The posterior starts at
    the prior. Buffers are frozen, and the module always runs in evaluation mode.

    Parameters
    ----------
    module : freshly initialised, pretrained on other data, or trained on `split.prior_rows`.
    split : the `Split` whose rows certify.
    parameters : names of the parameters, or submodules, that are random and trained; the rest stay fixed. The default
        is every parameter that requires gradients.
    prior_scale : the prior's standard deviation. If it is left out, training picks one from `scale_grid`.
    scale_grid : every scale that you or the training may pick, fixed in advance; they share the failure probability.
        The default is `prior_scale` alone or, without one, 25 scales from 1e-4 to 1.
    loss : what to certify: ``loss(outputs, targets)`` gives a value in [0, 1] for each row. The default is the 0-1
        loss.
    random_state : seeds the training.

    Attributes
    ----------
    n_examples : how many rows, or groups, certify.
    """

    def __init__(
        self,
        module: nn.Module,
        split: Split,
        *,
        parameters: str | Sequence[str] | None = None,
        prior_scale: float | None = None,
        scale_grid: Sequence[float] | None = None,
        loss: Loss | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__()
        self._split, self.n_examples = check_split(split), split.n_examples
        self._loss: Loss | None
        vars(self)["_loss"] = loss  # a loss that is a module must not be registered, and so trained
        self._pinned, self._grid = scale_options(prior_scale, scale_grid)
        self._prior = frozen_copy(module)
        check_unseen(self._prior, split)
        if any(isinstance(part, torch.jit.ScriptModule | nn.DataParallel) for part in module.modules()):
            raise InputError(
                "TorchScript and DataParallel modules cannot be given other weights. Pass the module before scripting "
                "or wrapping it."
            )
        self._names = random_names(uncompiled(module), parameters)
        self._prior_digest = state_digest(self._prior)
        self._sampler = Sampler(self._prior, probe(self._prior, split, loss, self._names))
        self._trains = False
        seed = resolve_seed(random_state)
        self._noise, self._order = Noise(seed, "training noise"), stream(seed, "training order")

        # The posterior is held in units of the prior's scale, where KL does not depend on that scale.
        centres = [self._prior.get_parameter(name) for name in self._names]
        self.shifts = nn.ParameterList(map(torch.zeros_like, centres))
        self.spreads = nn.ParameterList(map(torch.zeros_like, centres))
        self._choices = self._grid if self._pinned is None else (self._pinned,)
        self.log_choices: Tensor
        self.register_buffer("log_choices", centres[0].new_tensor([math.log(scale) for scale in self._choices]))
        self.log_scale = nn.Parameter(self.log_choices[0].clone(), requires_grad=len(self._choices) > 1)
        if self.log_scale.requires_grad:
            choose_starting_scale(self)

    @property
    def certifying_rows(self) -> Dataset[Any]:
        """The rows to train the posterior on. KL pays for what it learns from them; train nothing else on them."""
        return self._split._certifying

    @property
    def prior_scale(self) -> float:
        """The prior's standard deviation: the one given, or the one that training has picked from the grid."""
        return self._choices[int(self._nearest_choice())]

    @without_autocast()
    def forward(self, inputs: Any) -> Tensor:
        """The module's outputs under weights drawn from the posterior, with gradients, for training."""
        if not self._trains and torch.is_grad_enabled() and all(shift.requires_grad for shift in self.shifts):
            check_trainable(self, inputs)
            self._trains = True
        return self._sampler.cheap_draws(self._laws(), inputs, self._noise)

    def bound(self, empirical_loss: Tensor, *, confidence_level: float = 0.95) -> Tensor:
        """The PAC-Bayes-kl bound as a differentiable objective. It is not a certificate; `certify` gives that.

        Parameters
        ----------
        empirical_loss : a scalar in [0, 1]: the mean of a smooth loss, such as `smooth_error`, on a batch of
            `certifying_rows`.
        confidence_level : the probability with which the bound holds.
        """
        is_scalar = empirical_loss.numel() == 1
        if not (is_scalar and 0 <= empirical_loss.item() <= 1):
            found = f"{empirical_loss.item():g}" if is_scalar else f"of shape {tuple(empirical_loss.shape)}"
            raise InputError(
                f"empirical_loss is {found}; it must be one number in [0, 1], such as "
                "smooth_error(outputs, targets).mean(). Cross-entropy is unbounded, and will not do."
            )
        pairs = zip(self.shifts, self.spreads, strict=True)
        kl = torch.stack([gaussian_kl(shift, _SPREAD_RATE * spread) for shift, spread in pairs]).sum().clamp_min(0)
        constant = math.log(bounds.xi(self.n_examples) * 2 * len(self._grid) / total_delta(confidence_level))
        return kl_inverse(empirical_loss, (kl + constant) / self.n_examples)

    def fit(
        self,
        steps: int = 1000,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 256,
        surrogate: Loss | None = None,
        progress: bool = True,
    ) -> Self:
        """Train the posterior to minimise the bound, with Adam and a cosine schedule.

        Parameters
        ----------
        steps : how many batches to train on.
        learning_rate : in units of the prior's scale.
        batch_size : how many rows are taken at a time.
        surrogate : a differentiable stand-in for the loss, in [0, 1] for each row. The default is `smooth_error` or, if
            you gave a loss, that loss.
        progress : whether to show a bar on standard error.
        """
        self._split._refuse_sorted_rows()  # A network that was loaded has a split that is not checked yet.
        minimise_bound(
            self,
            surrogate or self._loss or smooth_error,
            steps=whole("steps", steps),
            learning_rate=positive("learning_rate", learning_rate),
            batch_size=whole("batch_size", batch_size),
            progress=progress,
        )
        return self

    def certify(
        self,
        *,
        confidence_level: float = 0.95,
        n_draws: int = 150_000,
        rows_per_draw: int = 1,
        candidates_tried: int = 1,
        batch_size: int = 256,
        random_state: RandomState = None,
        progress: bool = True,
    ) -> CertifiedModule:
        """Certify the random network, which draws fresh weights for each prediction.

        Parameters
        ----------
        confidence_level : it covers the sample and the Monte-Carlo estimate together.
        n_draws : the independent draws that estimate the loss, rounded up to whole passes over the certifying rows.
        rows_per_draw : how many rows share a draw. It counts once however many they are, so 1 is the fastest for a
            given margin.
        candidates_tried : how many certificates you compute on these rows before keeping one, fixed in advance. It
            does not pay for a prior that was changed after a result was seen.
        batch_size : rows read at a time. Memory grows with it.
        random_state : seeds the draws, and is recorded. To try several, count them in `candidates_tried`.
        progress : whether to show a bar on standard error.
        """
        call, options = Call(confidence_level), self._options(candidates_tried, batch_size, random_state)
        options |= {"n_draws": whole("n_draws", n_draws), "rows_per_draw": whole("rows_per_draw", rows_per_draw)}
        _share(call, "the Monte-Carlo draws", 0.5, self._free_tries, candidates_tried)
        _share(call, "the sample", 0.5, len(self._grid), candidates_tried)
        posterior = self._finished(options["seed"])
        kl, paid_for = posterior.kl_from(self._prior, self.prior_scale), candidates_tried * self._free_tries
        return certified(call, posterior, self._split, self._loss, kl, options, paid_for=paid_for, progress=progress)

    def certify_draw(
        self,
        *,
        confidence_level: float = 0.95,
        candidates_tried: int = 1,
        batch_size: int = 256,
        random_state: RandomState = None,
        progress: bool = True,
    ) -> CertifiedModule:
        """Draw the weights once, and certify that ordinary, deterministic module (Rivasplata et al. 2020).

        The parameters are those of `certify`. To keep the best of k draws, pass ``candidates_tried=k`` to each.
        """
        call, options = Call(confidence_level), self._options(candidates_tried, batch_size, random_state)
        _share(call, "the sample and the draw", 1, len(self._grid), candidates_tried)
        posterior, paid_for = self._finished(options["seed"]), candidates_tried * self._free_tries
        module, ratio = posterior.draw_one(self._prior, self.prior_scale, Noise(options["seed"], "single draw"))
        return certified(call, module, self._split, self._loss, ratio, options, paid_for=paid_for, progress=progress)

    def save(self, path: PathLike) -> None:
        """Write the prior, the posterior and the split to one safetensors file, to train or certify later."""
        self._check_prior()
        options = {"parameters": self._names, "prior_scale": self._pinned, "scale_grid": self._grid}
        _files.write(path, "GaussianNetwork", self, {"options": options, "data": self._split._evidence})

    @classmethod
    def load(
        cls,
        path: PathLike,
        module: nn.Module,
        data: Any,
        *,
        groups: Any = None,
        loss: Loss | None = None,
        random_state: RandomState = None,
    ) -> Self:
        """Read a file that `save` wrote. The split comes from the file, and the certifying rows must be the same.

        Parameters
        ----------
        path : the file.
        module : built by the same code as the saved one, since the file holds no code. It is copied, and gives the
            device.
        data, groups : as they were given to `Split`.
        loss, random_state : as for a new network.
        """
        file = _files.SavedFile(path, "GaussianNetwork")
        split = Split._redrawn(file.header["data"], data, groups)
        prior = frozen_copy(module)
        file.fill(prior, "_prior.")
        network = cls(prior, split, **file.header["options"], loss=loss, random_state=random_state)
        file.fill(network)
        file.confirm(network)
        return network

    @property
    def _free_tries(self) -> int:
        """Whoever pins a scale may well certify each one of the grid, and keep the best."""
        return 1 if self._pinned is None else len(self._grid)

    def _options(self, candidates_tried: int, batch_size: int, random_state: RandomState) -> dict[str, Any]:
        return {
            "candidates_tried": whole("candidates_tried", candidates_tried),
            "batch_size": whole("batch_size", batch_size),
            "seed": resolve_seed(random_state),
            "prior_scale": self.prior_scale,
            "scale_grid": self._grid,
            "random_parameters": self._names,
        }

    def _nearest_choice(self) -> Tensor:
        return (self.log_choices - self.log_scale.detach()).abs().argmin(dim=0, keepdim=True)

    def _laws(self) -> dict[str, Gaussian]:
        # The value is always a scale of the grid; the gradient goes to the free one behind it.
        log_scale = self.log_choices.gather(0, self._nearest_choice())[0] + (self.log_scale - self.log_scale.detach())
        return {
            name: Gaussian(
                self._prior.get_parameter(name).detach() + log_scale.exp() * shift,
                (log_scale + _SPREAD_RATE * spread).exp(),
            )
            for name, shift, spread in zip(self._names, self.shifts, self.spreads, strict=True)
        }

    def _check_prior(self) -> None:
        if state_digest(self._prior) != self._prior_digest:
            raise InputError(
                "The prior's weights or buffers changed after this network was made, and KL does not pay for that. "
                "Make a new GaussianNetwork, and do not unfreeze, cast or load into the module inside it."
            )

    @torch.no_grad()
    def _finished(self, seed: int) -> RandomModule:
        self._check_prior()
        probe(self._prior, self._split, None)  # also replaces what the module's hooks kept from the last random call
        centre, laws = frozen_copy(self._prior), self._laws()
        for name, law in laws.items():
            if not (law.mean.isfinite() & law.std.isfinite() & (law.std > 0)).all():
                raise InputError(f"Training diverged at {name!r}. Train a new network with a lower learning rate.")
            centre.get_parameter(name).copy_(law.mean)
            mark(centre.get_submodule(name.rpartition(".")[0]), [self._split._fingerprint])
        shape = probe(centre, self._split, self._loss)
        return RandomModule(centre, {name: law.std for name, law in laws.items()}, shape, seed)


def _share(call: Call, event: str, fraction: float, scales: int, tried: int) -> None:
    """Each scale of the grid, and each certificate tried, has an equal part; the ledger shows the one that is used."""
    counts = {"prior scales": scales, "certificates": tried}
    parts = [f"1 of {count:,} {what}" for what, count in counts.items() if count > 1]
    call.share(f"{event} ({', '.join(parts)})" if parts else event, fraction / (scales * tried))
