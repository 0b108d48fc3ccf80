"""The result of a certifying run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from riskcert.certificate import Call, Certificate, Covers, Finding, Limit, Scale
from riskcert.certificate.rules import all_rules
from riskcert.checks import Floats, positive, whole
from riskcert.continuous.cloud import Diagnostics
from riskcert.continuous.density import LossDensity, density_of
from riskcert.continuous.picks import PARTICLES, CloudBound, WeightedParticles, rule_of
from riskcert.continuous.user_loss import Function, UserLoss, columns_of, counted, data_sha256
from riskcert.data.copies import Copies
from riskcert.data.seeds import RandomState, resolve_seed, stream
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.report import Content
from riskcert.report.reportable import Result
from riskcert.store.pickles import earlier_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__getattr__ = earlier_names(__name__)

_DISAGREEMENT = 5.0  # nats between the two runs' ln Z


@dataclass(frozen=True)
class SamplerRun:
    """What all the posteriors of one call of `certify_gibbs` share."""

    call: Call
    diagnostics: Diagnostics
    assumptions: tuple[str, ...]
    grouped: bool
    evidence: Mapping[str, Any]
    loss: Function | None
    copies: Copies

    def __getstate__(self) -> dict[str, Any]:
        """A result can be pickled although its loss, often a lambda, cannot."""
        return vars(self) | {"loss": None}


class ParticlePosterior(Result):
    """A certified posterior on finitely many parameter vectors, as `certify_gibbs` returns it.

    Its certificates, and those of every posterior that `slab` and `under` give, hold together.

    Attributes
    ----------
    particles, weights : the parameter vectors, one a row, and the probabilities with which `sample` draws them.
    gibbs_certificate : covers `sample`, with a fresh draw for every prediction.
    best : the one parameter vector with the least bound of its own.
    certificate : covers `best`.
    beta : the Gibbs parameter; None for a slab.
    diagnostics : how the run went.
    """

    beta: float | None

    def __init__(self, run: SamplerRun, bound: CloudBound, *, slab: bool = False) -> None:
        self._run, self._bound, self.diagnostics = run, bound, run.diagnostics
        random, self.beta = (bound.slab(), None) if slab else bound.gibbs()
        self._parts = random, bound.single()
        self.particles, self.weights, self.best = random.particles, random.weights, self._parts[1].particles[0]
        for array in (self.particles, self.weights, self.best):
            array.flags.writeable = False
        self.gibbs_certificate, self.certificate = map(run.call.issue, self._findings(*self._parts, n=bound.n))

    def _findings(self, random: WeightedParticles, single: WeightedParticles, *, n: int) -> list[Finding]:
        run = self._run

        def finding(covers: Covers, subject: str, part: WeightedParticles, **more: Any) -> Finding:
            found = Finding(
                covers,
                subject,
                Scale(),
                [Limit(part.measure(n), PARTICLES, self._bound.rule)],
                kind="particles",
                payment="learnt prior",  # the particles' masses come from the run, and are too many to record
                assumptions=run.assumptions,
                grouped=run.grouped,
                evidence={**run.evidence, **more, **part.evidence},
            )
            return run.copies.stated(found)

        subject = f"a draw from the {'slab' if self.beta is None else 'Gibbs'} posterior"
        return [
            finding("random pick", subject, random, beta=self.beta),
            finding("single model", "the best particle", single, parameters=self.best),
        ]

    def _recount(self, data: Any, groups: Any) -> list[Finding] | None:
        """The findings of the deployed particles, scored again; None if the data are not those of the run."""
        if self._run.loss is None:
            raise InputError("A pickled or copied result has no loss. Verify the original, or leave out the data.")
        columns = columns_of(data)
        split = Split.draw(len(columns[0]), prior_fraction=0, groups=groups, random_state=0)
        if data_sha256(columns, split) != self._run.evidence["data_sha256"]:
            return None
        copies = self._run.copies
        columns = counted(columns, copies)
        split = Split.draw(len(copies.kept), prior_fraction=0, groups=copies.among(split.group_codes), random_state=0)
        score = UserLoss(self._run.loss, None, columns, split)

        def again(part: WeightedParticles, particles: Floats, weights: Floats) -> WeightedParticles:
            losses = score(particles)[0]
            # A loss in single precision rounds differently in a batch of another size.
            losses = np.where(np.abs(losses - part.losses) < 1e-6, part.losses, losses)
            return WeightedParticles(particles, losses, part.log_mass, weights)

        random, single = self._parts
        parts = again(random, self.particles, self.weights), again(single, self.best[None], single.weights)
        return self._findings(*parts, n=split.n)

    def sample(self, size: int = 1, random_state: RandomState = None) -> Floats:
        """Independent draws from the posterior, of shape (size, n_parameters). None takes fresh entropy."""
        rng = stream(resolve_seed(random_state), "sample")
        return self.particles[rng.choice(len(self.weights), whole("size", size, 0), p=self.weights)]

    def slab(self) -> "ParticlePosterior":
        """The best slab posterior of the same run: the prior, restricted to one band of empirical loss (Theorem 3)."""
        return ParticlePosterior(self._run, self._bound, slab=True)

    def under(self, inequality: str) -> "ParticlePosterior":
        """The best posterior of this kind from the same run, under "kl" or "mcallester" (Theorem 1).

        A "catoni" run cannot change its inequality.
        """
        bound = replace(self._bound, rule=rule_of(inequality))
        if all_rules()[bound.rule].family != all_rules()[self._bound.rule].family:
            raise InputError(
                "'catoni' rests on another event than 'kl' and 'mcallester', and this run has paid for one event only. "
                "Choose the inequality in certify_gibbs, before you see a result."
            )
        return ParticlePosterior(self._run, bound, slab=self.beta is None)

    @cached_property
    def density(self) -> LossDensity:
        """The density of empirical loss under the prior, with Theorems 3 and 4. `under` certifies their bounds."""
        return density_of(self._bound.hypotheses, self._bound.n, self._bound.delta)

    def log_z(self, beta: float) -> float:
        """An estimate of ln E exp(-beta * empirical loss) under the prior, good up to the run's last beta."""
        cloud = self._bound.cloud
        return float(np.logaddexp.reduce(cloud.log_mass - (positive("beta", beta) if beta else 0) * cloud.losses))

    def figures(self) -> dict[str, "Figure"]:
        """The result's plots, with that of `density` under "density"."""
        return {**super().figures(), "density": self.density.plot()}

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.gibbs_certificate, self.certificate

    def _content(self, *, detailed: bool) -> Content:
        run = self.diagnostics
        notes = [
            f"{len(self.weights):,} particles, from {len(run.beta) - 1} temperatures and {run.steps.sum():,.0f} "
            "Metropolis steps. The certificates cover these particles, whether or not the run has converged."
        ]
        gap = abs(run.log_z[-1] - run.pilot_log_z[-1])
        if gap > _DISAGREEMENT:
            notes.append(
                f"The pilot and the certifying run differ by {gap:,.0f} in ln Z. More particles, more steps or a "
                "gradient would probably tighten the bound."
            )
        curve = self._bound.curve(self.beta) if detailed and self.beta is not None else None
        return Content("A posterior over real parameters", self._certificates(), tuple(notes), curve=curve)
