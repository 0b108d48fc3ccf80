"""The pilot run. It adapts freely, and so hands on a frozen schedule and never a particle."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np

from riskcert.checks import Floats
from riskcert.continuous.kernel import Kernel, Landscape, Shape, Swarm, effective_share, tilt
from riskcert.continuous.priors import Prior
from riskcert.posteriors import objective
from riskcert.progress import Progress

_EFFECTIVE_SHARE = 0.6  # of the particles, after each rise in beta
_MOST_STAGES = 400
_LARGEST_FULL_SHAPE = 256  # parameters; beyond it a covariance matrix costs more than it gives
_ENOUGH_JUMP = 4.0  # an independent draw jumps 2
_STEPS_PER_TUNING = 3


@dataclass(frozen=True)
class Stage:
    """A kernel, how often it is applied, and the pilot's estimate of ln Z at its beta."""

    kernel: Kernel
    steps: int
    log_z: float


@dataclass(frozen=True)
class Cooling:
    """How far to cool: to `reach` times the beta that the bounds on n examples ask for, and at least to `beta`."""

    n: int
    delta: float
    reach: float
    beta: float = 0.0

    def final_beta(self, loss: float, kl: float) -> float:
        # The best beta is a bound's rate of exchange between loss and KL; for Theorem 1 that is equation 2.
        n, loss, kl = self.n, min(max(loss, 1e-9), 1 - 1e-9), max(kl, 0.0)
        bound = min(objective("pac_bayes_kl", n, self.delta)(loss, kl), 1 - 1e-12)
        for_kl = n * min(math.log(bound * (1 - loss) / (loss * (1 - bound))), 10.0)
        for_theorem_1 = 2 * math.sqrt((2 * n - 1) * (kl + math.log(n / self.delta) + 2))
        return max(self.reach * max(for_kl, for_theorem_1), self.beta)


def tune(
    prior: Prior,
    landscape: Landscape,
    cooling: Cooling,
    *,
    size: int,
    max_steps: int,
    rng: np.random.Generator,
    bar: Progress,
) -> tuple[Stage, ...]:
    """Temperatures and kernels that lead from the prior to beyond the best Gibbs posterior."""
    swarm = Swarm.drawn(prior, landscape, size, rng)
    mean, covariance = prior_moments(prior, rng)
    seen, seen_losses, independent = swarm.parameters, swarm.losses, float(size)
    wanted_acceptance = 0.3 if swarm.gradients is None else 0.45
    stages: list[Stage] = []
    beta, log_z, angle, stride = 0.0, 0.0, 1.0, 2 / math.sqrt(len(mean))
    while len(stages) < _MOST_STAGES:
        loss = float(swarm.losses.mean())
        final = cooling.final_beta(loss, -log_z - beta * loss)
        if beta >= final:
            break
        rise = _rise(swarm.losses, 1.1 * final - beta)
        beta += rise
        swarm, log_mean, _ = swarm.cooled(rise, rng)
        log_z += log_mean
        weights = tilt(seen_losses, rise)
        shape = Shape(*_blend(mean, covariance, seen, weights, independent * effective_share(weights)))

        visited, steps, jump = [swarm], 0, 0.0
        while steps < max_steps / 2 and jump < _ENOUGH_JUMP:
            kernel = Kernel(beta, shape, angle, stride)
            moves = list(islice(kernel.moves(swarm, prior, landscape, rng), _STEPS_PER_TUNING))
            angle = _tuned(angle, [move.acceptance - wanted_acceptance for move in moves if not move.walked])
            stride = _tuned(stride, [move.acceptance - wanted_acceptance for move in moves if move.walked])
            swarm, steps, jump = moves[-1].swarm, steps + len(moves), jump + sum(move.jump for move in moves)
            visited.append(swarm)
        seen = np.concatenate([state.parameters for state in visited])
        seen_losses = np.concatenate([state.losses for state in visited])
        independent = size * (0.02 + jump / 3)
        mean, covariance = _blend(mean, covariance, seen, np.ones(len(seen)), independent)
        needed = math.ceil(_ENOUGH_JUMP * steps / jump) if jump > 0 else max_steps
        stages.append(Stage(Kernel(beta, Shape(mean, covariance), angle, stride), min(needed, max_steps), log_z))
        bar.expect(f"Pilot: beta {beta:,.1f} of about {final:,.0f}", len(stages))
    return tuple(stages)


def prior_moments(prior: Prior, rng: np.random.Generator) -> tuple[Floats, Floats]:
    known = prior._moments()
    if known is None:
        # Quartiles, since a prior may have no variance.
        low, middle, high = np.quantile(prior.sample(1000, rng), [0.25, 0.5, 0.75], axis=0)
        known = middle, ((high - low) / 1.349) ** 2
    mean, covariance = known
    full = len(mean) <= _LARGEST_FULL_SHAPE
    return mean, covariance if full == (covariance.ndim == 2) else np.diag(covariance)


def _tuned(length: float, surplus_acceptance: list[float]) -> float:
    if not surplus_acceptance:
        return length
    return min(max(length * math.exp(2 * sum(surplus_acceptance) / len(surplus_acceptance)), 1e-4), 3.0)


def _rise(losses: Floats, most: float) -> float:
    """The rise in beta, up to `most`, that leaves the wanted effective share of the particles."""
    high = most
    while effective_share(tilt(losses, high)) < _EFFECTIVE_SHARE:
        high /= 2
    if high == most:
        return most
    low, high = high, 2 * high
    for _ in range(4):
        middle = (low + high) / 2
        low, high = (low, middle) if effective_share(tilt(losses, middle)) < _EFFECTIVE_SHARE else (middle, high)
    return low


def _blend(
    mean: Floats, covariance: Floats, seen: Floats, weights: Floats, independent: float
) -> tuple[Floats, Floats]:
    """The moments of what was seen, shrunk towards the earlier covariance unless the draws outnumber the parameters."""
    weights = weights / weights.sum()
    centre = weights @ seen
    scaled = (seen - centre) * np.sqrt(weights)[:, None]
    spread = scaled.T @ scaled if covariance.ndim == 2 else np.einsum("ij,ij->j", scaled, scaled)
    trust = independent / (independent + (2 * len(mean) if covariance.ndim == 2 else 50))
    pull = independent / (independent + len(mean) / 4)
    return mean + pull * (centre - mean), covariance + trust * (spread - covariance)
