"""The best posteriors on a cloud: Gibbs, slab and single particle. They all rest on one event."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert.certificate import Measurement
from riskcert.checks import Floats, Indices, one_of
from riskcert.continuous.cloud import Cloud
from riskcert.posteriors import FiniteClass, Slabs, bin_of, minimise, objective
from riskcert.posteriors.finite import undominated
from riskcert.report import Curve
from riskcert.store.pickles import earlier_names

__getattr__ = earlier_names(__name__)

PARTICLES = "the particles"  # the event
_RULES = {"catoni": "catoni_mixture", "kl": "pac_bayes_kl", "mcallester": "mcallester"}
_NEGLIGIBLE = 1e-4  # the weight that a Gibbs posterior sheds with its lightest particles, and the nats that it costs


def rule_of(inequality: str) -> str:
    return _RULES[one_of("inequality", inequality, _RULES)]


@dataclass(frozen=True, eq=False)
class WeightedParticles(Cloud):
    """Some of a cloud's particles, with the weights with which they are drawn."""

    weights: Floats

    @classmethod
    def of(cls, cloud: Cloud, rows: Indices, weights: Floats) -> "WeightedParticles":
        return cls(cloud.particles[rows], cloud.losses[rows], cloud.log_mass[rows], weights / weights.sum())

    def measure(self, n: int, *, binary: bool = False) -> Measurement:
        """The divergence from the masses may be negative; 0 is then the safe side."""
        loss, divergence = FiniteClass(self.losses, self.log_mass).measure(self.weights)
        return Measurement(n, loss, max(divergence, 0.0), binary=binary)

    @property
    def evidence(self) -> dict[str, Any]:
        values = b"".join(np.asarray(part, "<f8").tobytes() for part in (self.particles, self.log_mass, self.weights))
        return {"particles": {"count": len(self.weights), "sha256": hashlib.sha256(values).hexdigest()}}


@dataclass(frozen=True)
class CloudBound:
    """One rule on n examples, as a bound for any posterior on this cloud."""

    cloud: Cloud
    rule: str
    n: int
    delta: float

    @property
    def hypotheses(self) -> FiniteClass:
        return FiniteClass(self.cloud.losses, self.cloud.log_mass)

    def gibbs(self) -> tuple[WeightedParticles, float]:
        """The posterior with the least bound, and its beta."""
        hypotheses = self.hypotheses
        beta = minimise(hypotheses, objective(self.rule, self.n, self.delta), gap=1e-7).point.beta
        weights = hypotheses.weights(beta)
        order = np.argsort(weights, kind="stable")
        rows = order[np.cumsum(weights[order]) > _NEGLIGIBLE][::-1]
        return WeightedParticles.of(self.cloud, rows, weights[rows]), beta

    def slab(self) -> WeightedParticles:
        """The best of the posteriors that restrict the masses to one bin of empirical loss."""
        hypotheses, n = self.hypotheses, self.n
        best = Slabs.of(hypotheses, n).best(self.rule, self.delta)
        weights = hypotheses.restricted(bin_of(hypotheses.losses, n) == best)
        rows = np.flatnonzero(weights)
        return WeightedParticles.of(self.cloud, rows, weights[rows])

    def single(self) -> WeightedParticles:
        """The particle with the least bound of its own."""
        losses, log_mass = self.cloud.losses, self.cloud.log_mass
        rows = undominated(losses, log_mass)  # where every bound is vacuous, the first has the least loss
        best = np.argmin(self.bound(losses[rows], -log_mass[rows]))
        return WeightedParticles.of(self.cloud, rows[[best]], np.ones(1))

    def bound(self, loss: Any, divergence: Any) -> Any:
        return Measurement(self.n, loss, np.maximum(divergence, 0)).bound(self.rule, self.delta)

    def curve(self, beta: float) -> Curve:
        """The random pick's bound around `beta`."""
        betas = max(beta, 1.0) * np.geomspace(1e-2, 10, 61)
        hypotheses = self.hypotheses
        points = [hypotheses.at(float(value)) for value in betas]
        return Curve(betas, self.bound([p.empirical_loss for p in points], [p.kl for p in points]), beta)
