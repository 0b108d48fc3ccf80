"""The loss on the certifying rows: of a fixed module exactly, and of a random one from independent draws."""

import math
from fractions import Fraction

import torch
from torch import nn

from riskcert.certificate import Measurement
from riskcert.checks import Floats, Indices, whole
from riskcert.data.seeds import stream
from riskcert.progress import tracked
from riskcert.torch._calling import call, without_autocast
from riskcert.torch._data import Split
from riskcert.torch._losses import Loss, row_losses
from riskcert.torch._modules import device_of
from riskcert.torch._posterior import RandomModule
from riskcert.torch._probe import probe
from riskcert.torch._sampling import Noise
from riskcert.torch._tensors import exact


@torch.no_grad()
@without_autocast()
def score(
    module: nn.Module, split: Split, loss: Loss | None, batch_size: int, *, progress: bool
) -> tuple[Floats, tuple[int, ...]]:
    """Each row's loss, and the shape of its output."""
    rows, size = split._certifying, whole("batch_size", batch_size)
    shape = probe(module, split, loss)
    batches = rows.batches(size, device_of(module))
    parts = [
        exact(row_losses(loss, call(module, inputs).reshape(-1, *shape), targets))
        for inputs, targets in tracked(batches, math.ceil(len(rows) / size), "Scoring", progress=progress)
    ]
    return torch.cat(parts).numpy(), shape


@torch.no_grad()
@without_autocast()
def estimate_loss(
    posterior: RandomModule,
    split: Split,
    loss: Loss | None,
    *,
    n_draws: int,
    rows_per_draw: int,
    batch_size: int,
    seed: int,
    progress: bool,
) -> Measurement:
    """The mean loss over enough whole passes to make `n_draws` independent draws. docs/networks.md has the count."""
    n = split.n_examples
    rows_per_draw = min(rows_per_draw, n)
    passes = math.ceil(Fraction(n_draws * rows_per_draw, n))
    positions, repeats = _rows_to_score(split, passes, seed)
    if rows_per_draw > 1:
        # A batch is the rows that share a draw.
        rows_at_once, repeats_at_once = rows_per_draw, 1
    else:
        rows_at_once, repeats_at_once = _largest_batch(posterior, split, len(positions), batch_size)

    repeat_counts = [min(repeats_at_once, repeats - done) for done in range(0, repeats, repeats_at_once)]
    batches = split._certifying.batches(rows_at_once, device_of(posterior), positions)
    steps = ((batch, count) for batch in batches for count in repeat_counts)
    n_steps = math.ceil(len(positions) / rows_at_once) * len(repeat_counts)

    sampler, laws = posterior.sampler, posterior.laws
    noise = Noise(seed, "Monte Carlo")
    sums = []
    for (inputs, targets), count in tracked(steps, n_steps, "Certifying", progress=progress):
        if rows_per_draw > 1:
            outputs = sampler.one_draw(laws, inputs, noise)
        else:
            outputs = sampler.fresh_draws(laws, inputs, noise, count).flatten(0, 1)
        losses = row_losses(loss, outputs, targets.repeat_interleave(count, dim=0))
        sums.append(float(exact(losses).sum()))

    n_losses = passes * n
    independent_draws = n_losses // rows_per_draw
    return Measurement(independent_draws, math.fsum(sums) / n_losses, further={"passes": passes})


def _rows_to_score(split: Split, passes: int, seed: int) -> tuple[Indices, int]:
    """The positions of the rows that make up these passes, and how often each is scored."""
    rng = stream(seed, "rows of groups")
    if split._plan.group_codes is None:
        # Every pass has the same rows, so each is read only once.
        return split._evenly_by_unit(1, rng), passes
    # Every pass picks its own row from each group.
    return split._evenly_by_unit(passes, rng), 1


def _largest_batch(posterior: RandomModule, split: Split, n_rows: int, batch_size: int) -> tuple[int, int]:
    """How many rows, and how many repeats of each, fit in memory at once if every one has a draw of its own."""
    one_input, _ = next(split._certifying.batches(1, device_of(posterior)))
    capacity = posterior.draws_at_once(one_input, batch_size)
    rows = min(batch_size, capacity, n_rows)
    return rows, capacity // rows
