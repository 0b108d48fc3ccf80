"""Running an unmodified module with random weights.

Under `vmap` the module sees one row at a time, so rows cannot affect one another and each gets its own noise.
Whatever does not depend on the noise, such as a frozen backbone, is computed once for all the repeats of a row.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import vmap

from riskcert.data.seeds import stream
from riskcert.torch._calling import call, is_autocast, keywords
from riskcert.torch._tensors import copy_rows, count_rows, has_text, map_tensors


class Noise:
    """A generator for each device. It is independent of torch's own, and of the same seed's other purposes."""

    def __init__(self, seed: int, purpose: str) -> None:
        self._seeds = stream(seed, purpose)
        self._generators: dict[torch.device, torch.Generator] = {}

    def like(self, tensor: Tensor) -> Tensor:
        """Standard normal entries. Under `vmap`, each row gets its own."""
        device = tensor.device
        if device not in self._generators:
            generator = torch.Generator("cpu" if device.type == "meta" else device)
            self._generators[device] = generator.manual_seed(int(self._seeds.integers(2**63)))
        return torch.randn(tensor.shape, dtype=tensor.dtype, device=device, generator=self._generators[device])


class Gaussian(NamedTuple):
    """Independent normal distributions for the entries of one parameter."""

    mean: Tensor
    std: Tensor

    def draw(self, noise: Noise) -> Tensor:
        return torch.addcmul(self.mean, self.std, noise.like(self.mean))


class _DenseWeight(Tensor):
    """Stands in for a weight matrix, and draws the layer's output in its place (Kingma et al. 2015).

    That has the same distribution only if the matrix meets a single vector, once, in the matrix's own precision, and
    nothing else. The stand-in sees every operation on it and records whether this was so. Its own entries are NaN, in
    case one should go unseen.
    """

    law: Gaussian
    variance: Tensor
    noise: Noise
    products: int
    other_uses: int

    @classmethod
    def of(cls, law: Gaussian, noise: Noise) -> "_DenseWeight":
        weight = law.mean.new_full((), torch.nan).expand(law.mean.shape).as_subclass(cls)
        weight.law, weight.variance, weight.noise = law, law.std.square(), noise
        weight.products = weight.other_uses = 0
        return weight

    def was_exact(self) -> bool:
        return self.products == 1 and self.other_uses == 0

    def _multiply(self, vector: Tensor, bias: Tensor | None = None) -> Tensor:
        self.products += 1
        mean = nn.functional.linear(vector, self.law.mean)
        # In units of the largest entry, so that the squares of a small vector do not vanish, and the noise with them.
        unit = vector.detach().abs().amax().clamp_min(torch.finfo(vector.dtype).tiny)
        variance = nn.functional.linear((vector / unit).square(), self.variance)
        if torch.is_grad_enabled():  # the root has no slope at 0
            std = variance.clamp_min(torch.finfo(variance.dtype).tiny).sqrt() * (variance > 0)
        else:
            std = variance.sqrt()
        output = torch.addcmul(mean, std * unit, self.noise.like(mean))
        return output if bias is None else output + bias

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and not kwargs:
            vector, weight, *bias = args
            only_weight = isinstance(weight, cls) and not any(isinstance(other, cls) for other in (vector, *bias))
            if only_weight and vector.numel() == vector.shape[-1] and not is_autocast(vector.device.type):
                return weight._multiply(vector, *bias)

        def unwrap(tensor: Tensor) -> Tensor:
            if not isinstance(tensor, cls):
                return tensor
            tensor.other_uses += func not in _DESCRIPTIONS
            return tensor.law.mean

        return func(*map_tensors(unwrap, args), **map_tensors(unwrap, kwargs or {}))


_DESCRIPTIONS = (
    Tensor.size,
    Tensor.dim,
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")),
)


@contextmanager
def _without_cudnn() -> Iterator[None]:
    # `cudnn.flags` also reads and resets the other flags, which fails once a precision is set for one kind of layer.
    enabled = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = enabled


class Sampler:
    """Computes a module's outputs under drawn weights, by the fastest way that is exact for that module."""

    def __init__(self, module: nn.Module, output_shape: tuple[int, ...]) -> None:
        self.module = module
        self.output_shape = output_shape
        # These are learnt from the first calls. They depend on shapes alone, since vmap forbids branching on values.
        self.not_dense: set[str] = set()
        self.vectorises = self.vectorises_repeats = True
        self._recurrent = any(isinstance(part, nn.RNNBase) for part in module.modules())

    def run(self, weights: dict[str, Tensor], inputs: Any) -> Tensor:
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        plain = self._recurrent and torch.is_grad_enabled()
        with _without_cudnn() if plain else nullcontext():
            return call(self.module, inputs, weights)

    def one_draw(self, laws: Mapping[str, Gaussian], inputs: Any, noise: Noise) -> Tensor:
        """The outputs of all rows under a single draw."""
        weights = _draw_all(laws, noise)
        return self.run(weights, copy_rows(inputs)).reshape(-1, *self.output_shape)

    def fresh_draws(self, laws: Mapping[str, Gaussian], inputs: Any, noise: Noise, repeats: int = 1) -> Tensor:
        """Outputs of shape (rows, repeats, ...), each under a draw of its own."""
        outputs = self._vectorised(laws, inputs, noise, repeats, share=False)
        if outputs is None and repeats > 1:  # as when noise is added in place to something that the repeats share
            return torch.cat([self.fresh_draws(laws, inputs, noise) for _ in range(repeats)], dim=1)
        if outputs is None:
            rows = (copy_rows(inputs, row, row + 1) for row in range(count_rows(inputs)))
            outputs = torch.cat([self.one_draw(laws, row, noise) for row in rows])
        return outputs.reshape(-1, repeats, *self.output_shape)

    def cheap_draws(self, laws: Mapping[str, Gaussian], inputs: Any, noise: Noise) -> Tensor:
        """One output a row, for training: fresh draws in dense layers, and one draw for the batch elsewhere."""
        outputs = self._vectorised(laws, inputs, noise, 1, share=True)
        return self.one_draw(laws, inputs, noise) if outputs is None else outputs.reshape(-1, *self.output_shape)

    def dense_names(self, laws: Mapping[str, Gaussian]) -> list[str]:
        return [name for name, law in laws.items() if law.mean.ndim == 2 and name not in self.not_dense]

    def _vectorised(
        self, laws: Mapping[str, Gaussian], inputs: Any, noise: Noise, repeats: int, *, share: bool
    ) -> Tensor | None:
        """The outputs of all rows from one call under `vmap`, or None if the module cannot be run that way.

        With `share`, the rows have one draw in common outside the dense layers.
        """
        # This rebuilds any mapping as a plain dict, which vmap needs.
        inputs = keywords(self.module, inputs) or map_tensors(lambda tensor: tensor, inputs)
        if not self._may_vectorise(repeats) or has_text(inputs):
            return None
        dense = {name: _DenseWeight.of(laws[name], noise) for name in self.dense_names(laws)}
        others = {name: law for name, law in laws.items() if name not in dense}
        shared = _draw_all(others, noise) if share else None

        def run_row(row: Any) -> Tensor:
            drawn = shared or _draw_all(others, noise)
            return self.run(drawn | dense, map_tensors(_as_batch_of_one, row))

        try:
            outputs = _map_rows(run_row, inputs, repeats)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            # If the fault is the module's own and not a limit of vmap, a plain call raises it again.
            self.one_draw(laws, inputs, noise)
            # If repeats were asked for, they alone may be at fault, so single draws get another try.
            self.vectorises = repeats > 1
            self.vectorises_repeats = False
            return None
        inexact = {name for name, weight in dense.items() if not weight.was_exact()}
        if inexact:
            self.not_dense |= inexact
            return self._vectorised(laws, inputs, noise, repeats, share=share)
        return outputs

    def _may_vectorise(self, repeats: int) -> bool:
        if repeats > 1:
            return self.vectorises and self.vectorises_repeats
        return self.vectorises


def _draw_all(laws: Mapping[str, Gaussian], noise: Noise) -> dict[str, Tensor]:
    return {name: law.draw(noise) for name, law in laws.items()}


def _as_batch_of_one(part: Tensor) -> Tensor:
    return part[None].clone()


def _map_rows(run_row: Callable[[Any], Tensor], inputs: Any, repeats: int) -> Tensor:
    """Runs each row `repeats` times, with other noise every time."""

    def run_repeatedly(row: Any) -> Tensor:
        return vmap(lambda _: run_row(row), randomness="different")(torch.empty(repeats, device="cpu"))

    return vmap(run_row if repeats == 1 else run_repeatedly, randomness="different")(inputs)
