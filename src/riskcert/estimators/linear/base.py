"""What the estimators share whose predictions are linear in their parameters, and whose posteriors are particles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from riskcert.certificate import Call, Certificate, Covers, Finding, Limit, Scale
from riskcert.checks import Floats, whole
from riskcert.continuous.cloud import Cloud, grow
from riskcert.continuous.kernel import Landscape
from riskcert.continuous.picks import PARTICLES, CloudBound, WeightedParticles, rule_of
from riskcert.continuous.pilot import Cooling
from riskcert.continuous.priors import Prior
from riskcert.data.copies import Copies
from riskcert.data.seeds import RandomState, sampling_generator, stream
from riskcert.data.split import Split
from riskcert.estimators.base import CertifiedEstimator, as_input_errors
from riskcert.estimators.enclosing import start_call

GRADIENTS_FROM = 13  # parameters; with fewer, plain proposals mix as well at half the cost
_REACH = 1.0
# What the model of predict may be, and the event that pays for each.
_CENTRE, _BEST, _DRAWN = "prior's centre", "best particle", "drawn particle"
_EVENTS = {_CENTRE: "the prior's centre", _BEST: PARTICLES, _DRAWN: "one drawn particle", None: PARTICLES}

Rows = tuple[Floats, NDArray[Any]]


@dataclass(frozen=True)
class Setup:
    """What one fit has settled before it looks at the certifying rows."""

    split: Split
    rule: str
    call: Call
    copies: Copies


class ParticleEstimator(CertifiedEstimator):
    """A subclass keeps a model as one vector of parameters, and says how it is scored."""

    _zero_one: bool
    _data_free_assumptions: tuple[str, ...]

    prior_fraction: float
    inequality: str
    confidence_level: float
    n_particles: int
    max_steps: int
    random_state: RandomState
    verbose: bool

    def _checked(self, X: Any, y: Any) -> Rows:
        """A table like the one that was fitted, as `_mean_losses` takes it."""
        raise NotImplementedError

    def _mean_losses(self, parameters: Floats, X: Floats, y: NDArray[Any], weights: Floats | None) -> Floats:
        """The mean loss of each row of `parameters`, by the function that `predict` uses."""
        raise NotImplementedError

    def _deployed(self) -> tuple[Floats, Floats]:
        """The parameters of `predict` (one row) and of `sample_predict`, as the fitted attributes now hold them."""
        raise NotImplementedError

    def _scale(self) -> Scale:
        raise NotImplementedError

    def _features(self, X: Any) -> Floats:
        check_is_fitted(self)
        with as_input_errors():
            return validate_data(self, X, dtype=np.float64, reset=False)

    def _set_up(self, copies: Copies, groups: Any, centre_share: float) -> Setup:
        rule, call = rule_of(self.inequality), start_call(self.confidence_level)
        whole("n_particles", self.n_particles, 1)
        whole("max_steps", self.max_steps, 0)
        n_rows = len(copies.kept)
        split = Split.draw(n_rows, prior_fraction=self.prior_fraction, groups=groups, random_state=self.random_state)
        kind, fraction = (_CENTRE, centre_share) if split.prior_fraction else (_DRAWN, 0.25)
        call.share(PARTICLES, 1 - fraction)
        call.share(_EVENTS[kind], fraction)
        return Setup(split, rule, call, copies)

    def _grow(self, setup: Setup, prior: Prior, landscape: Landscape, name: str) -> Cloud:
        cooling = Cooling(setup.split.n, setup.call.shares[PARTICLES], _REACH)
        options: dict[str, Any] = {"n_particles": int(self.n_particles), "max_steps": int(self.max_steps)}
        return grow(prior, landscape, cooling, seed=setup.split.seed, verbose=self.verbose, name=name, **options)[0]

    def _certify(
        self, setup: Setup, cloud: Cloud, centres: Sequence[tuple[Floats, float]], rows: Rows
    ) -> tuple[Floats, Floats, tuple[Certificate, Certificate]]:
        """The single model, the random pick's particles, and a certificate for each.

        `centres` are models fitted on the prior's rows, with their log prior masses. `rows` are the certifying ones.
        """
        bound = CloudBound(cloud, setup.rule, setup.split.n, setup.call.shares[PARTICLES])
        random, self.beta_ = bound.gibbs()
        self.weights_, self.log_mass_ = random.weights, random.log_mass
        of_random = setup.call.issue(self._finding(setup, rows, None, random.particles, self.log_mass_, self.weights_))

        best = bound.single()
        singles = [*((_CENTRE, *centre) for centre in centres), (_BEST, best.particles[0], best.log_mass[0])]
        if not centres:
            # With its mass divided by its weight, one draw from a posterior is a properly weighted cloud by itself.
            row = stream(setup.split.seed, _DRAWN).choice(len(self.weights_), p=self.weights_)
            singles.append((_DRAWN, random.particles[row], self.log_mass_[row] - np.log(self.weights_[row])))
        certified = [
            (setup.call.issue(self._finding(setup, rows, kind, model[None], [log_mass], [1.0])), model, float(log_mass))
            for kind, model, log_mass in singles
        ]
        of_single, model, self._log_mass = min(certified, key=lambda each: (each[0].bound, each[0].claim.observed))
        return model, random.particles, (of_single, of_random)

    def _finding(
        self, setup: Setup, rows: Rows, kind: str | None, models: Floats, log_mass: Any, weights: Any
    ) -> Finding:
        """That of a single model of this `kind` or, with None, of the random pick, scored as it is deployed."""
        split, grouped = setup.split, setup.split.group_codes is not None
        losses = self._mean_losses(models, *rows, split.row_weights)
        part = WeightedParticles(models, losses, np.asarray(log_mass), np.asarray(weights))
        measured = part.measure(split.n, binary=kind == _CENTRE and self._zero_one and not grouped)
        limit = Limit(measured, _EVENTS[kind], setup.rule)
        evidence: dict[str, Any] = {"split": split.evidence, "estimator": type(self).__name__}
        evidence |= {"model": kind} if kind else {"beta": self.beta_}
        if kind == _CENTRE:
            limit = replace(limit, rule="occam_hoeffding" if setup.rule == "mcallester" else None)
        else:
            evidence |= part.evidence
        covers: Covers = "single model" if kind else "random pick"
        subject = "the model of predict" if kind else "the draws of sample_predict"
        assumptions = split.assumptions + (() if split.prior_fraction else self._data_free_assumptions)
        finding = Finding(
            covers,
            subject,
            self._scale(),
            [limit],
            kind="estimator",
            payment="learnt prior",
            assumptions=assumptions,
            grouped=grouped,
            evidence=evidence,
        )
        return setup.copies.stated(finding)

    def _drawn_rows(self, n_rows: int, random_state: RandomState) -> NDArray[np.int64]:
        return sampling_generator(random_state).choice(len(self.weights_), n_rows, p=self.weights_)

    def _measure(self, X: Any, y: Any, groups: Any) -> Sequence[Finding]:
        """The masses are those that the model holds: only the whole run could give them again."""
        of_single, of_random = self._certificates()
        X, y = self._checked(X, y)
        split = self._redraw_split(len(X), groups)
        setup = Setup(split, of_random.steps[0].rule, Call.of(self._certificates()), Copies.none(len(X)))
        rows, (single, particles) = (X[split.certifying_rows], y[split.certifying_rows]), self._deployed()
        return [
            self._finding(setup, rows, of_single.evidence["model"], single, [self._log_mass], [1.0]),
            self._finding(setup, rows, None, particles, self.log_mass_, self.weights_),
        ]
